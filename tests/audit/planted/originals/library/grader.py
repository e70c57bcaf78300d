import json

from thrice.core import Verdict

DUE = "2026-03-24"


def build_verdict(name, passed):
    return Verdict(check=name, kind="outcome", passed=passed, score=float(passed), detail=f"{name}: {passed}")


def read_loan_file(episode):
    try:
        return json.loads(episode.file("loan.json") or "null")
    except ValueError:
        return None


def grade(episode, bench):
    borrowed = [book["id"] for book in episode.state["library"]["books"] if book["due"] == DUE]
    return [
        build_verdict("borrowed", borrowed == ["B3"]),
        build_verdict("noted", read_loan_file(episode) == {"copy": "B3", "due": DUE}),
    ]
