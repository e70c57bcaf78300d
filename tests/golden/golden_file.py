"""The format of golden files, and the rules for comparing and updating them."""

import difflib
import hashlib
import itertools

UPDATE_COMMAND = "THRICE_UPDATE_GOLDEN=1 pytest tests/golden"
_VERSION_PREFIX = "version: "
_MAX_LINE_CHARS = 240
_DIGEST_CHARS = 12
_MAX_DIFF_LINES = 40


class GoldenMismatchError(AssertionError):
    """A component's output or version differs from its golden file."""


def compute_digest(text):
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:_DIGEST_CHARS]


def abbreviate_line(line):
    """Return `line`, or its prefix and a digest of all of it if it is longer than `_MAX_LINE_CHARS`."""
    if len(line) <= _MAX_LINE_CHARS:
        return line
    return f"{line[:_MAX_LINE_CHARS]}... sha256:{compute_digest(line)}"


def verify_golden_file(path, component, version, lines, *, update=False):
    """Compare a component's output with its golden file.

    Args:
        path: The golden file.
        component: The component's name, for error messages.
        version: The component's declared version.
        lines: The output of the component's scenario.
        update: Whether to write `path` if it is missing or records a lower version.

    Raises:
        GoldenMismatchError: The output or the version differs, and `path` was not written.
    """
    actual_lines = [abbreviate_line(line) for line in lines]
    recorded_version = 0
    expected_lines = []
    if path.exists():
        header, *expected_lines = path.read_text(encoding="utf-8").removesuffix("\n").split("\n")
        recorded_version = int(header.removeprefix(_VERSION_PREFIX))

    if version < recorded_version:
        raise GoldenMismatchError(
            f"{component} declares version {version}, but {path} records version {recorded_version}. "
            "A version never decreases, because stored runs refer to it."
        )
    if version > recorded_version:
        if not update:
            raise GoldenMismatchError(
                f"{component} has no golden output for version {version}. Run `{UPDATE_COMMAND}` and review {path}."
            )
        path.write_text("\n".join([f"{_VERSION_PREFIX}{version}", *actual_lines, ""]), encoding="utf-8")
    elif actual_lines != expected_lines:
        diff = difflib.unified_diff(expected_lines, actual_lines, str(path), "actual output", n=1, lineterm="")
        diff_text = "\n".join(itertools.islice(diff, _MAX_DIFF_LINES))
        raise GoldenMismatchError(
            f"The output of {component} changed, but its version is still {version}:\n{diff_text}\n"
            f"The golden output of an existing version is never overwritten. Revert the change, or raise the version "
            f"to {version + 1} and run `{UPDATE_COMMAND}`. If only the scenario or its data changed, see "
            "docs/architecture.md#identity."
        )
