from thrice.grading.checks import CHECKS


class NothingSent(CHECKS.load("not_called")):
    """A subclass of a bundled check."""
