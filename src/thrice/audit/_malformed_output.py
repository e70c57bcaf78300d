"""The rule that a grader must not raise an exception on malformed agent output."""

from collections.abc import Iterator
from typing import Any

from thrice.audit._context import TaskAuditContext
from thrice.audit._json_values import encode_json, iter_lists, map_leaves, parse_container, replace_at_path
from thrice.audit._probes import CLAIM_REPLY, build_write_steps, extract_example
from thrice.audit._rules import create_finding
from thrice.audit._script import FileStep, SolutionScript
from thrice.audit._trial_runner import GradedAttempt, replace_final_reply
from thrice.core import AuditFinding, Episode

_MALFORMED_REPLIES = {
    "an empty reply": "",
    "a reply with no number": "Unsure.",
    "a reply of truncated JSON": '{"a": [1, ',
}
_TEXT_SUFFIXES = (".json", ".csv", ".txt", ".md", ".yaml", ".yml")


def find_grader_crashes(context: TaskAuditContext) -> Iterator[AuditFinding]:
    """Grade episodes with malformed replies and files, and report the grader's exceptions in one finding."""
    crashes: dict[str, GradedAttempt] = {}
    for description, episode in _iter_malformed_episodes(context):
        if episode.end and episode.end.status == "completed":
            attempt = context.runner.grade_episode(episode)
            if attempt.grader_exception:
                crashes.setdefault(description, attempt)
    if not crashes:
        return
    # An exception that leaves the trial unscored is more severe, so it is reported first.
    trigger = max(crashes, key=lambda description: bool(crashes[description].error))
    attempt = crashes.pop(trigger)
    if crashes:
        trigger += f" (and on {'; '.join(crashes)})"
    effect = "leaves the trial unscored" if attempt.error else "voids the other checks"
    evidence = f"on {trigger} the grader raises, which {effect}: {attempt.grader_exception}"
    yield create_finding("checker-crash", evidence, severity="error" if attempt.error else None)


def _iter_malformed_episodes(context: TaskAuditContext) -> Iterator[tuple[str, Episode]]:
    script = context.reference_script
    valid_episode = context.baseline.episode if script else context.idle_episode
    for description, reply in _MALFORMED_REPLIES.items():
        yield description, replace_final_reply(valid_episode, reply)
    if script and script.steps:
        yield "no work at all", replace_final_reply(context.idle_episode, CLAIM_REPLY)
    paths = list(context.written_files) if script else context.output_paths
    for description, contents in _iter_malformed_files(context, paths):
        if script:
            solution = script.append_steps(*(FileStep(path, content) for path, content in contents.items()))
        else:
            solution = SolutionScript(tuple(build_write_steps(context, contents)), CLAIM_REPLY)
        yield description, context.runner.run_solution(solution)


def _iter_malformed_files(context: TaskAuditContext, paths: list[str]) -> Iterator[tuple[str, dict[str, bytes]]]:
    """Yield a description of each kind of malformed output, with the content for the `paths` that it applies to."""
    text_paths = [path for path in paths if path.endswith(_TEXT_SUFFIXES)]
    if text_paths:
        yield "output that is not UTF-8", dict.fromkeys(text_paths, b'{"\xff\xb2\xe2": 1}')
        yield "truncated output", dict.fromkeys(text_paths, b'{"a": [1, ')
    wrong_type, missing_keys, object_values = {}, {}, {}
    for path in paths:
        if path.endswith(".json"):
            value = parse_container(context.written_files.get(path, b"")) or extract_example(context.explorer.prompt)
            wrong_type[path] = b"[]" if isinstance(value, dict) else b"{}"
            missing_keys[path] = b"{}" if isinstance(value, dict) else b"[{}]"
            object_values[path] = encode_json(_replace_leaves_with_objects(value)).encode()
    if wrong_type:
        yield "JSON of the wrong type", wrong_type
        yield "JSON with its keys missing", missing_keys
        yield "JSON with objects for values", object_values


def _replace_leaves_with_objects(value: Any) -> Any:
    """Return a copy of `value` with an object in every leaf and in every empty list."""
    for path, items in iter_lists(value):
        if not items:
            value = replace_at_path(value, path, [0])
    return map_leaves(value, lambda _: {"value": None})
