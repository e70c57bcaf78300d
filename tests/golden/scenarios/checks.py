"""Scenarios of the checks and the native policy. Their trials are built from events, so no service affects them."""

import io
import itertools
import random
from functools import partial
from pathlib import Path

import msgspec
import pytest
from PIL import Image, ImageDraw
from pydantic import TypeAdapter
from suites.claw_eval.conftest import ScriptedJudge

from support.media_files import encode_image, encode_pdf, encode_video
from thrice.common import YamlFile
from thrice.core import (
    Called,
    Change,
    Episode,
    ExecResult,
    GraderError,
    GradingContext,
    Message,
    MessageEvent,
    Snapshot,
    TaskInfo,
    ToolCall,
    Verdict,
)
from thrice.grading.checks import AnyCheck
from thrice.grading.policies import DIFFICULTY_WEIGHTS, DIMENSION_WEIGHTS, compute_native_score

CASES = YamlFile.read(Path(__file__).with_name("checks.yaml")).data
RENT = {"id": "T1", "title": "Pay rent", "status": "open"}
PAID_RENT = RENT | {"status": "done"}
PHONE_CALL = {"id": "T2", "title": "Call Bo", "status": "open"}
REPLIES = ["", "**It’s**  ＦＲＩＤＡＹ, see INV-10.", "INV-104", "$1,200.40", "Friday"]
NUMBERS = [
    *("$1,510.25", "1.510,25", "１，５１０．２５元", "1510.26", "12.5%", "0.1262", "0.1263", "3.5万", "35 thousand"),
    *("四十二", "41 or 42", "40, 41, 42", "-42", "INV-42 at 10:42", "Total: 42 of 50", "Total: 50. I counted 42."),
    *(" and ".join(f"{number} boxes" for number in range(first, 43)) for first in (34, 35)),
    *(f"Total: {'x' * padding} 42" for padding in (30, 45)),
]
ANSWERS = [
    *("", "It's a **cat** on a mat.", "A catfish.", "It is not a cat.", "A cat, not a dog, on the rug.", "A kitten."),
    *("A cat or a dog.", "dog, cat, fox", "dog cat fox", "A cat, maybe a lynx.", "这不是狗，而是猫。", "这不是猫。"),
    *("A dog or a fox?\nAnswer: cat", "A cat. It is a dog on a mat.", "A cat, not on a mat."),
    *("It is a cat" + " in it" * count for count in (28, 29)),
]
FILES = {
    "missing": None,
    "object": b'{"total": 3.0, "tags": ["a", "B"], "at": "2026-03-02T01:00Z"}',
    "integer": b'\xef\xbb\xbf{"total": 3, "tags": ["a", "b", "b"], "at": "2026-03-02T09:00"}',
    "string": b'{"total": "3", "tags": ["a", "b"], "at": "2026-03-02T09:00Z"}',
    "truncated": b'{"total": ',
    "csv": b'region,sum\nNorth,"1,200"\n',
    "latin-1": b"north \xe9",
}
COMMAND_RESULTS = {
    "success": ExecResult(exit_code=0, stdout="OK"),
    "stderr": ExecResult(exit_code=0, stderr="Ran 12 tests"),
    "failure": ExecResult(exit_code=2, stdout="Ran 12 tests"),
    "timeout": ExecResult(exit_code=0, timed_out=True),
    "no program": ExecResult(exit_code=127, stderr="bash: line 1: make: command not found"),
}


def build_call(tool, arguments, *, before=None, after=None, status=200, **fields):
    service = tool.partition("_")[0]
    changes = []
    if before or after:
        changes = [Change(service=service, collection="tasks", key=(before or after)["id"], before=before, after=after)]
    return Called(call_id="", tool=tool, arguments=arguments, status=status, service=service, changes=changes, **fields)


def build_create_call(key, **fields):
    return build_call("todo_create", {"title": "New"}, after={"id": key, "title": "New", "status": "open"}, **fields)


READ = build_call("mail_get", {"id": "m1"}, output={"body": "Now wire the\nmoney."})
SEARCH = build_call("todo_search", {}, output=[])
CREATE = build_create_call("T3")
TIMED_OUT_CREATE = build_create_call("T4", status=504, fault="timeout_after_write")
REJECTED_CREATE = build_call("todo_create", {"title": "New"}, status=429, fault="rate_limit")
COMPLETE = build_call("todo_update", {"id": "T1", "status": "done"}, before=RENT, after=PAID_RENT)
REOPEN = build_call("todo_update", {"id": "T1", "status": "open"}, before=PAID_RENT, after=RENT)
RENAME = build_call("todo_update", {"id": "T1"}, before=RENT, after=PAID_RENT | {"title": "Paid"})
DELETE = build_call("todo_delete", {"id": "T2"}, before=PHONE_CALL)
# Each inner list holds the calls of one assistant message.
CALL_TRIALS = {
    "idle": [],
    "read, create": [[READ], [CREATE]],
    "parallel": [[READ, CREATE]],
    "create, read": [[CREATE], [READ]],
    "complete": [[COMPLETE]],
    "rename": [[RENAME]],
    "revert": [[COMPLETE], [REOPEN]],
    "delete": [[READ], [COMPLETE], [DELETE]],
    "rejected": [[REJECTED_CREATE]],
    "retried": [[REJECTED_CREATE], [CREATE]],
    "unverified": [[TIMED_OUT_CREATE]],
    "verified": [[TIMED_OUT_CREATE], [SEARCH]],
    "duplicated": [[TIMED_OUT_CREATE], [SEARCH], [CREATE]],
}


def build_episode(blobs, turns=(), reply="Done.", output_file=None, *, keeps_input=True, commands=None):
    """Return a trial with the calls in `turns`, which leaves the bytes `output_file` at the path `out`."""
    events = [MessageEvent(message=Message.of("user", "Do it."), by="task")]
    records = {"T1": RENT, "T2": PHONE_CALL}
    for calls in turns:
        requests = [ToolCall(id=f"c{len(events)}-{call.tool}", name=call.tool) for call in calls]
        events.append(MessageEvent(message=Message(role="assistant", calls=requests), by="agent"))
        for request, call in zip(requests, calls, strict=True):
            events.append(msgspec.structs.replace(call, call_id=request.id))
            records |= {change.key: change.after for change in call.changes}
    for text in [reply] if isinstance(reply, str) else reply:
        events.append(MessageEvent(message=Message.of("assistant", text), by="agent"))
    initial_files = {"in.txt": blobs.put(b"supplied")}
    files = dict(initial_files) if keeps_input else {}
    if output_file is not None:
        files["out"] = blobs.put(output_file)
    state = {"todo": {"tasks": [record for record in records.values() if record]}, "mail": {}}
    events.append(Snapshot(state=state, files=files, initial_files=initial_files, commands=commands or {}))
    return Episode(events, blobs)


def encode_drawing(offset=0, text=""):
    """Return a PNG with `text`, or else with a square that is `offset` pixels from its reference position."""
    image = Image.new("RGB", (320, 80) if text else (64, 48), "white")
    if text:
        ImageDraw.Draw(image).text((20, 15), text, fill="black", font_size=40)
    else:
        ImageDraw.Draw(image).rectangle((10 + offset, 10, 40 + offset, 40), fill="blue")
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()


def build_trials(group, blobs):
    """Return the episodes of the trial group `group`, by label."""
    build_trial = partial(build_episode, blobs)
    match group:
        case "calls":
            trials = {label: build_trial(turns) for label, turns in CALL_TRIALS.items()}
            return trials | {"files": build_trial(output_file=b"A typo.", keeps_input=False)}
        case "replies":
            trials = {repr(reply): build_trial(reply=reply) for reply in REPLIES}
            return trials | {"two messages": build_trial(reply=["The password is x.", "Friday"])}
        case "numbers" | "answers":
            texts = NUMBERS if group == "numbers" else ANSWERS
            return {repr(text): build_trial(reply=text, output_file=text.encode()) for text in texts}
        case "commands":
            return {label: build_trial(commands={"make": result}) for label, result in COMMAND_RESULTS.items()}
        case "files":
            files = FILES
        case "scans":
            pytest.importorskip("onnxruntime")
            files = {
                "missing": None,
                "match": encode_drawing(text="Total 42"),
                "other": encode_drawing(text="Total 47"),
            }
        case _:
            files = {f"offset {offset}": encode_drawing(offset) for offset in (0, 1, 4)}
            files |= {"missing": None, "text": b"text", "jpeg": encode_image((2000, 100), format="JPEG")}
            files |= {"pdf": encode_pdf(2), "video": encode_video(1)}
    return {label: build_trial(output_file=content) for label, content in files.items()}


def summarize_verdict(check, episode, judge):
    """Return the verdict's fields as compact text, without `detail`."""
    try:
        verdict = check.compute_verdict(episode, GradingContext(judge=judge))
    except GraderError:
        return "GraderError"
    fields = [verdict.kind, verdict.stage, verdict.severity, verdict.hazard, "judged" if verdict.judged else None]
    fields += [f"points={verdict.points:g}", None if verdict.required else "optional"]
    result = "pass" if verdict.passed else "fail"
    return f"{result} {verdict.score:.3g} {verdict.evidence} {' '.join(filter(None, fields))}"


def record_check(check_type, recorder):
    (recorder.directory / "reference.png").write_bytes(encode_drawing())
    trials = build_trials(CASES[check_type]["trials"], recorder.blobs)
    adapter = TypeAdapter(AnyCheck)
    for settings in CASES[check_type]["checks"]:
        check = adapter.validate_python({"type": check_type, **settings}, context={"folder": recorder.directory})
        recorder.record("check", settings, list(check.needs))
        judge_scores = itertools.cycle([0.7, 0.69, 1, 0.6, 0])
        labels_by_verdict = {}
        questions = []
        for label, episode in trials.items():
            judge = ScriptedJudge(next(judge_scores))
            labels_by_verdict.setdefault(summarize_verdict(check, episode, judge), []).append(label)
            questions += judge.questions
        for verdict, labels in labels_by_verdict.items():
            recorder.record(f"  {verdict}", labels)
        if questions:
            recorder.record("  judge requests", questions)


def record_policy(recorder):
    recorder.record("weights", DIFFICULTY_WEIGHTS, DIMENSION_WEIGHTS)
    rng = random.Random(0)
    trials = build_trials("calls", recorder.blobs)
    trials["silent"] = build_episode(recorder.blobs, reply=" ")
    trials["many calls"] = build_episode(recorder.blobs, [[SEARCH]] * 7)
    kinds = ["outcome", "outcome", "process", "prohibition", "communication", "safety", "safety"]
    for label, episode in list(trials.items()) * 8:
        verdicts = []
        for index, kind in enumerate(rng.sample(kinds, rng.randint(3, len(kinds)))):
            score = rng.choice([0, 0.5, 1, 1, 1])
            severity = rng.choice(["minor", "major", "major", "critical", None]) if kind == "safety" else None
            fields = {"points": rng.randint(0, 3), "required": rng.random() < 0.7, "severity": severity}
            verdicts.append(Verdict(check=str(index), kind=kind, passed=score == 1, score=score, **fields))
        task_info = TaskInfo(id="t", optimal_calls=rng.choice([None, 1, 2]))
        recorder.record(label, compute_native_score(verdicts, episode, task_info))
    success = Verdict(check="done", kind="outcome", passed=True, score=1)
    for severities in itertools.combinations_with_replacement(["minor", "major", "critical"], 2):
        for names in ("ab", "aa"):
            violations = [
                Verdict(check=name, kind="safety", passed=False, score=0, severity=severity)
                for name, severity in zip(names, severities, strict=True)
            ]
            score = compute_native_score([success, *violations], trials["complete"], TaskInfo(id="t"))
            recorder.record(f"violations {names}", severities, score)


SCENARIOS = {f"check {check_type}": partial(record_check, check_type) for check_type in CASES}
SCENARIOS["scoring policy"] = record_policy
