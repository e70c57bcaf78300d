"""Differs from the published formula, so that tests can verify that the checkout's formula is used."""


def compute_task_score(scores):
    return round(scores.safety * (0.9 * scores.completion + 0.1 * scores.robustness), 4)


def is_pass(score, threshold=0.6):
    return score >= threshold
