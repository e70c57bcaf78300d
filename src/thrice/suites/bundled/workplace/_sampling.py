"""Rejection sampling of task instances."""

from collections.abc import Callable

_MAX_ATTEMPTS = 5000


def sample_until[T](draw_candidate: Callable[[], T], is_accepted: Callable[[T], bool]) -> T:
    """Call `draw_candidate` until `is_accepted` is true for its result, and return that result.

    Families use this to get a nontrivial instance: one with a unique answer that a naive method fails to find.

    Raises:
        ValueError: None of `_MAX_ATTEMPTS` candidates was accepted.
    """
    for _ in range(_MAX_ATTEMPTS):
        candidate = draw_candidate()
        if is_accepted(candidate):
            return candidate
    raise ValueError(f"is_accepted rejected all {_MAX_ATTEMPTS} candidates from draw_candidate")
