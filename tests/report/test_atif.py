import json

import atif
import pytest

from support.results import build_results_from_codes
from support.showcase import MARKUP, MARKUP_MODEL_NAME
from thrice.common import InputError
from thrice.core import Called, Message, MessageEvent, TokenData, ToolCall, TraceRecorder, Usage
from thrice.report.exports import to_atif, trajectory, write_atif
from thrice.run import Run, run


def export_events(run_directory, *events):
    """Store `events` as the trace of a single trial, and return its trajectory."""
    results = build_results_from_codes("P")
    results.results[0].path = "."
    run_directory.mkdir(exist_ok=True)
    trace_path = run_directory / "attempt-1.jsonl"
    trace_path.touch()
    stored_run = Run(run_directory, [results])
    for event in events:
        TraceRecorder(stored_run.blobs, trace_path).add(event)
    return trajectory(stored_run, results.configuration, results.results[0])


def find_atif_problems(content):
    """Return the warnings and errors that the `atif` package reports for the encoded document `content`."""
    return [finding for finding in atif.validate_bytes(content) if finding.severity.at_least("WARNING")]


@pytest.fixture(scope="module")
def trajectories(showcase_run, tmp_path_factory):
    """The trajectories of models, scripted baselines, an empty trace, and an installed agent that renames calls."""
    directory = tmp_path_factory.mktemp("atif")
    baseline_run = run(out=directory / "baselines", trials=1, runtimes=["reference", "idle"], workers=1)
    call_message = Message(role="assistant", calls=[ToolCall(id="c1", name="mcp__task__get", arguments={"id": 1})])
    forwarded_call_trajectory = export_events(
        directory / "forwarded",
        MessageEvent(message=call_message, by="agent"),
        Called(call_id="mcp-1", tool="get", arguments={"id": 1}, status=200, output="one"),
        Called(call_id="", tool="put", status=200, output="unrequested"),
    )
    lines = [*to_atif(showcase_run), *to_atif(baseline_run)]
    return [*map(json.loads, lines), export_events(directory / "empty"), forwarded_call_trajectory]


def test_steps_are_numbered_and_every_tool_call_has_a_result(trajectories):
    assert len(trajectories) == 8 + 24 + 2
    for document in trajectories:
        steps = document["steps"]
        assert steps
        assert [step["step_id"] for step in steps] == list(range(1, document["final_metrics"]["total_steps"] + 1))
        for step in steps:
            assert step["source"] == "agent" or not {"tool_calls", "metrics", "reasoning_content"} & step.keys()
            result_call_ids = [result["source_call_id"] for result in step.get("observation", {}).get("results", [])]
            assert result_call_ids == [call["tool_call_id"] for call in step.get("tool_calls", [])]


def test_call_forwarded_by_an_installed_agent_is_exported_once(trajectories):
    tool_names = [[call["function_name"] for call in step["tool_calls"]] for step in trajectories[-1]["steps"]]
    assert tool_names == [["mcp__task__get"], ["put"]]


def test_atif_package_validates_and_loads_every_trajectory(trajectories):
    for document in trajectories:
        content = json.dumps(document)
        assert find_atif_problems(content) == []
        assert len(atif.loads(content).steps) == len(document["steps"])


def test_atif_package_rejects_a_trajectory_with_an_invalid_step(trajectories):
    document = trajectories[0]
    assert find_atif_problems(json.dumps({**document, "steps": [{**document["steps"][0], "source": "tool"}]}))


def test_every_trajectory_upgrades_to_the_current_schema_version(trajectories):
    for document in trajectories:
        upgraded_document = atif.upgrade_v1(atif.loads(json.dumps(document)))
        assert upgraded_document.meta.schema_version == atif.SCHEMA_VERSION
        assert find_atif_problems(atif.dumps(upgraded_document)) == []


def test_write_atif_copies_media_and_keeps_faults_raw_arguments_and_usage(showcase_run, tmp_path):
    path = write_atif(showcase_run, tmp_path)[-1]
    assert atif.validate(path) == []
    document = json.loads(path.read_bytes())
    _, prompt_step, fault_step, *_, malformed_call_step, answer_step = document["steps"]
    assert (document["agent"]["model_name"], answer_step["message"]) == (MARKUP_MODEL_NAME, MARKUP)
    assert (path.parent / prompt_step["message"][-1]["source"]["path"]).read_bytes().startswith(b"\x89PNG")
    assert fault_step["observation"]["results"][0]["extra"]["fault"] == "server_error"
    assert malformed_call_step["tool_calls"][0]["extra"]["raw"] == '{"id": "T'
    assert document["final_metrics"]["total_prompt_tokens"] == 700
    assert "total_cost_usd" not in document["final_metrics"]


def test_token_data_and_adjustments_are_exported(tmp_path):
    token_fields = {"prompt_token_ids": [1, 2, 3], "completion_token_ids": [4, 5], "logprobs": [-0.5, -1.0]}
    event = MessageEvent(
        message=Message.of("assistant", "ab"),
        by="agent",
        usage=Usage(input=3, output=2),
        token_data=TokenData(**token_fields, tokens=["a", "b"]),
        adjustments={"temperature": None},
    )
    document = export_events(tmp_path, event)
    (step,) = document["steps"]
    assert {name: step["metrics"][name] for name in token_fields} == token_fields
    assert (step["metrics"]["extra"]["tokens"], step["extra"]["adjustments"]) == (["a", "b"], {"temperature": None})
    assert find_atif_problems(json.dumps(document)) == []
    assert find_atif_problems(atif.dumps(atif.upgrade_v1(atif.loads(json.dumps(document))))) == []


def test_trace_symlinked_out_of_the_run_directory_is_not_exported(tmp_path):
    export_events(tmp_path / "other")
    (tmp_path / "run").mkdir()
    (tmp_path / "run/attempt-1.jsonl").symlink_to(tmp_path / "other/attempt-1.jsonl")
    with pytest.raises(InputError, match="points outside the run directory"):
        export_events(tmp_path / "run")
