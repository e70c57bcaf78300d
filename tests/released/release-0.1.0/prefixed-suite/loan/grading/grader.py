from thrice.core import Verdict


def grade(episode, bench):
    passed = len(episode.calls) == 1
    return [Verdict(check="one-call", kind="outcome", passed=passed, score=float(passed))]
