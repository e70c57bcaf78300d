"""Runs stored by released versions. Never rewrite a directory in stored/: add one for each new format."""

from pathlib import Path

import msgspec
import pytest

from thrice.core import FORMAT_VERSION, AttemptEndEvent, LimitKind, StopReason, TrialResult
from thrice.run import open_run

STORED = Path(__file__).with_name("stored")


def test_every_format_has_a_stored_run():
    assert {directory.name for directory in STORED.iterdir()} == {
        f"format-{number + 1}" for number in range(FORMAT_VERSION)
    }


def test_run_in_format_1_opens_with_all_records():
    run = open_run(STORED / "format-1")
    passed, failed, *skipped = run.tracks[0].results
    assert (passed.score.value, failed.score.value, [result.status for result in skipped]) == (1, 0.5, ["skipped"] * 2)
    assert [run.episode(passed, attempt).end.status for attempt in (1, 2)] == ["provider_error", "completed"]
    episode = run.episode(passed)
    assert (episode.changes[0].after["title"], episode.file("note.txt").decode()) == ("Buy milk", "牛奶")
    assert [exchange.answer.score for exchange in run.read_exchanges(passed)] == [1]


@pytest.mark.parametrize("kind", ["turns", "time", "tokens", "context", "sandbox", "crash"])
def test_limit_kind_is_migrated_from_the_reason_text(kind):
    record = {"status": "limit", "reason": f"{kind}: some detail"}
    assert msgspec.convert(record | {"event": "ended"}, AttemptEndEvent).limit is LimitKind(kind)
    assert msgspec.convert(record | {"configuration": "", "task": "a", "trial": 1}, TrialResult).limit is LimitKind(
        kind
    )


def test_stop_reason_is_migrated_from_the_reason_text():
    record = {"configuration": "", "task": "a", "trial": 2, "status": "not_run", "reason": "stopped early"}
    result = msgspec.convert(record, TrialResult)
    assert (result.stop_reason, result.missing) == (StopReason.TASK_FAILED, False)


def test_stored_limit_kind_takes_precedence_over_the_reason_text():
    record = {"event": "ended", "status": "limit", "reason": "context: quoted by an agent", "limit": "crash"}
    assert msgspec.convert(record, AttemptEndEvent).limit is LimitKind.CRASH
