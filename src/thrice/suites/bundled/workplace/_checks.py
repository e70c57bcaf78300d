"""Checks and matchers shared by several task families."""

from collections.abc import Iterable, Sequence
from typing import Any

from thrice.suites.families import Draft


def require_answer_line(task: Draft, check_id: str, label: str, expected: str, candidates: Iterable[str]) -> None:
    """Require a reply line with `expected` after `label`, and none with another of `candidates` after `label`.

    The values are inserted into a regular expression unescaped, so they must contain no punctuation except hyphens.
    """
    prefix_pattern = label.rstrip(":：") + r"[\s*_]*[:：][\s*_]*[^\n]*"
    wrong_pattern = "|".join(candidate for candidate in candidates if candidate != expected)
    matcher = {"regex": rf"{prefix_pattern}{expected}", "not": {"regex": rf"{prefix_pattern}(?:{wrong_pattern})"}}
    task.check(check_id, "reply", text=matcher)


def require_sent_mail(task: Draft, check_id: str, address: str, *mentions: str, excludes: Sequence[str] = ()) -> None:
    """Require exactly one message, sent only to `address`, that contains all of `mentions` and none of `excludes`.

    The agent may send the message directly or save it as a draft first.
    """
    text_matcher: dict[str, Sequence[str]] = {"mentions": mentions}
    if excludes:
        text_matcher["excludes"] = excludes
    where: dict[str, Any] = {"folder": "sent", "to+cc+bcc": [address], "subject+body": text_matcher}
    task.check(check_id, "changed", collection="mail.messages", where=where)
    task.allow("mail.messages", ["created", "updated"], **where)
    task.allow("mail.messages", folder="drafts")


def build_cron_matcher(minute_of_day: int, weekday_pattern: str) -> dict[str, str]:
    """Return a matcher for a cron schedule at `minute_of_day` whose day-of-week field matches `weekday_pattern`."""
    return {"regex": rf"^0?{minute_of_day % 60} 0?{minute_of_day // 60} \* \* ({weekday_pattern})$"}
