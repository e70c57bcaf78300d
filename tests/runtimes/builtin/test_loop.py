import asyncio

import pytest

from thrice.core import (
    CompactionSettings,
    InfoEvent,
    InfraError,
    Message,
    MessageEvent,
    ModelResponse,
    ProviderError,
    Text,
    ToolCall,
    Usage,
)
from thrice.world.users import ScriptedUser, UserScript

pytestmark = pytest.mark.anyio
READ_STEP = [("read", {})]


async def test_initial_messages_and_responses_are_recorded(loop_runner):
    last_response = ModelResponse(
        message=Message.of("assistant", "Hi."), usage=Usage(input=7, output=2), seconds=1.5, retried=["429"]
    )
    outcome = await loop_runner([READ_STEP, last_response], model_settings={"system_prefix": "Think."}, temperature=0.3)
    message_events = outcome.episode.get_events(MessageEvent)
    assert [(event.by, event.message.text) for event in message_events] == [
        ("task", "Think.\n\nBe useful."),
        ("task", "THE TASK"),
        ("agent", ""),
        ("agent", "Hi."),
    ]
    assert (
        message_events[-1].usage,
        message_events[-1].seconds,
        message_events[-1].finish,
        message_events[-1].retried,
    ) == (last_response.usage, 1.5, "stop", ["429"])
    assert [message.role for message in outcome.model.requests[-1]] == ["system", "user", "assistant", "tool"]
    assert (outcome.stop_reason, outcome.meter.turns, outcome.model.temperature) == ("completed", 2, 0.3)


@pytest.mark.parametrize(("parallel", "completion_order"), [(True, "bdca"), (False, "abcd")])
async def test_results_are_returned_in_call_order(loop_runner, parallel, completion_order):
    calls = [
        ("wait", {"seconds": 0.05, "mark": "a"}),
        ("read", {"mark": "b"}),
        ("wait", {"seconds": 0, "mark": "c"}),
        ("read", {"mark": "d"}),
    ]
    outcome = await loop_runner([calls], parallel_calls=parallel)
    assert "".join(outcome.toolset.completed_markers) == completion_order
    assert [(result.call_id, result.text) for result in outcome.model.requests[-1][3:]] == [
        (f"c{index}", f"{marker}x") for index, marker in enumerate("abcd")
    ]


async def test_single_call_creates_no_asyncio_task(loop_runner):
    created_coroutines = []
    loop = asyncio.get_running_loop()

    def create_task(loop, coroutine, **options):
        created_coroutines.append(coroutine)
        return asyncio.Task(coroutine, **options)

    loop.set_task_factory(create_task)
    try:
        await loop_runner([READ_STEP, READ_STEP], limits={"time_sec": 60})
        single_call_task_count = len(created_coroutines)
        await loop_runner([READ_STEP * 2])
    finally:
        loop.set_task_factory(None)
    assert (single_call_task_count, len(created_coroutines)) == (0, 2)


@pytest.mark.parametrize(
    ("last_step", "stop_reason", "call_count"), [(READ_STEP, "turns", 2), ("Done.", "completed", 1)]
)
async def test_last_allowed_turn_is_fully_executed(loop_runner, last_step, stop_reason, call_count):
    outcome = await loop_runner([READ_STEP, last_step, READ_STEP], limits={"turns": 2})
    assert (outcome.stop_reason, len(outcome.episode.calls), outcome.meter.turns) == (stop_reason, call_count, 2)


async def test_token_limit_prevents_the_next_turn(loop_runner):
    outcome = await loop_runner([READ_STEP] * 5, limits={"tokens": 10})
    assert (outcome.stop_reason, outcome.meter.turns) == ("tokens", 1)


@pytest.mark.parametrize(("step", "stop_reason", "call_count"), [("Late.", "completed", 0), (READ_STEP * 2, "time", 2)])
async def test_time_limit_does_not_cancel_a_model_request(loop_runner, step, stop_reason, call_count):
    outcome = await loop_runner([step], limits={"time_sec": 0.3}, delay_sec=0.35)
    assert (outcome.stop_reason, len(outcome.episode.replies), len(outcome.episode.calls)) == (
        stop_reason,
        1,
        call_count,
    )


@pytest.mark.parametrize("call_count", [1, 3])
async def test_time_limit_cancels_tool_calls(loop_runner, call_count):
    tasks_before = asyncio.all_tasks()
    outcome = await loop_runner([[("wait", {"seconds": 600})] * call_count], limits={"time_sec": 0.1})
    assert (outcome.stop_reason, outcome.toolset.completed_markers) == ("time", [])
    assert asyncio.all_tasks() == tasks_before


@pytest.mark.parametrize("error_type", [InfraError, TimeoutError])
async def test_environment_error_propagates_and_cancels_other_calls(loop_runner, error_type):
    tasks_before = asyncio.all_tasks()
    with pytest.raises(error_type):
        await loop_runner(
            [[("wait", {"seconds": 600}), ("crash", {"error": error_type.__name__})]], limits={"time_sec": 60}
        )
    assert asyncio.all_tasks() == tasks_before


async def test_truncated_response_is_a_limit_unless_it_has_a_tool_call(loop_runner):
    without_call = await loop_runner([ModelResponse(message=Message.of("assistant", "The ans"), finish="length")])
    assert (without_call.stop_reason, without_call.episode.answer) == ("tokens", "The ans")
    call = ToolCall(id="1", name="read", problem="the arguments end early")
    with_call = await loop_runner([ModelResponse(message=Message(role="assistant", calls=[call]), finish="length")])
    assert (with_call.stop_reason, with_call.episode.calls[0].status) == ("completed", 400)


@pytest.mark.parametrize("calls", [[], [ToolCall(id="1", name="read")]])
async def test_blocked_response_ends_the_trial_without_a_call_or_a_user_turn(loop_runner, calls):
    response = ModelResponse(message=Message(role="assistant", calls=calls), finish="filtered")
    outcome = await loop_runner([response], user=ScriptedUser(UserScript(replies=["Try again."])))
    assert (outcome.stop_reason, outcome.episode.calls, len(outcome.model.requests)) == ("blocked", [], 1)
    assert outcome.meter.blocked_response_count == 1


async def test_malformed_call_is_counted_and_the_loop_continues(loop_runner):
    call = ToolCall(id="1", name="unnamed", problem="the server could not parse the call")
    outcome = await loop_runner([ModelResponse(message=Message(role="assistant", calls=[call]))])
    assert (outcome.stop_reason, outcome.meter.malformed_call_count) == ("completed", 1)
    assert outcome.model.requests[-1][-1].is_error


async def test_invalid_tool_name_is_replaced_in_the_history_but_not_in_the_trace(loop_runner):
    outcome = await loop_runner([[("read file", {}), ("own.tool", {})]], extra_tool_names=["own.tool"])
    assert [call.name for call in outcome.model.requests[-1][2].calls] == ["invalid_tool_name", "own.tool"]
    assert [(call.tool, call.status) for call in outcome.episode.calls] == [("read file", 404), ("own.tool", 200)]


async def test_blocked_summary_is_not_scored(loop_runner):
    summary = ModelResponse(message=Message(role="assistant"), finish="filtered")
    with pytest.raises(ProviderError, match="summary"):
        await loop_runner([*[READ_STEP] * 3, [("compact", {})]], summary=summary, compaction=CompactionSettings())


async def test_summary_length_fits_the_output_limit(loop_runner):
    outcome = await loop_runner(
        [*[READ_STEP] * 3, [("compact", {})]],
        compaction=CompactionSettings(),
        model_settings={"max_output_tokens": 200, "context_window": 100_000},
    )
    assert "at most 100 words" in outcome.model.summary_requests[0][0].text


async def test_waiting_for_the_user_is_excluded_from_the_time_limit(loop_runner):
    class SlowUser(ScriptedUser):
        async def get_reply(self, conversation):
            await asyncio.sleep(0.3)
            return await super().get_reply(conversation)

    outcome = await loop_runner(
        ["When?", READ_STEP], user=SlowUser(UserScript(replies=["Monday."])), limits={"time_sec": 0.25}
    )
    assert (outcome.stop_reason, outcome.model.requests[1][-1].text) == ("completed", "Monday.")


async def test_user_receives_the_uncompacted_conversation_without_tool_messages(loop_runner):
    received_texts = []

    class RecordingUser(ScriptedUser):
        async def get_reply(self, conversation):
            received_texts[:] = [message.text for message in conversation]
            return await super().get_reply(conversation)

    script = ["When?", READ_STEP, READ_STEP, READ_STEP, [("compact", {})]]
    outcome = await loop_runner(
        script, user=RecordingUser(UserScript(replies=["Monday."])), compaction=CompactionSettings()
    )
    assert "Monday." not in [message.text for message in outcome.model.requests[-1]]
    assert received_texts == ["Be useful.", "THE TASK", "When?", "Monday.", "Done."]


async def test_local_tools_are_listed_last_and_not_recorded_as_calls(loop_runner):
    items = [{"id": 1, "content": "Read", "status": "completed"}, {"content": "Write"}]
    outcome = await loop_runner([[("todo", {"items": items}), *READ_STEP]], todo=True, compaction=CompactionSettings())
    assert outcome.model.tool_names[-3:] == ["crash", "todo", "compact"]
    assert [call.tool for call in outcome.episode.calls] == ["read"]
    assert outcome.model.requests[-1][3].content == [Text("[x] 1. Read\n[ ] 2. Write")]
    assert [note.data["tool"] for note in outcome.episode.get_events(InfoEvent) if note.topic == "local tool"] == [
        "todo"
    ]


async def test_local_tools_are_opt_in_and_shadowed_by_environment_tools(loop_runner):
    disabled = await loop_runner([[("todo", {"items": []})]], compaction=CompactionSettings(tool=False))
    assert (disabled.model.tool_names[-1], disabled.episode.calls[0].status) == ("crash", 404)
    shadowed = await loop_runner([[("todo", {})]], todo=True, extra_tool_names=["todo"])
    assert (shadowed.model.tool_names.count("todo"), shadowed.episode.calls[0].status) == (1, 200)


@pytest.mark.parametrize(
    ("tool", "arguments", "expected_text"),
    [
        ("todo", {}, "items"),
        ("todo", {"items": "all"}, "array"),
        ("todo", {"items": [{"content": "a", "status": "started"}]}, "started"),
        ("todo", {"items": [{"content": "a", "status": "in_progress"}] * 2}, "only one"),
        ("compact", {"focus": 3}, "focus"),
    ],
)
async def test_invalid_local_tool_arguments_give_an_error_result(loop_runner, tool, arguments, expected_text):
    outcome = await loop_runner([[(tool, arguments)]], todo=True, compaction=CompactionSettings())
    result = outcome.model.requests[-1][-1]
    assert result.is_error
    assert expected_text in result.text
