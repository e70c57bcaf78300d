import asyncio
from itertools import pairwise

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thrice.core import CompactionEvent, CompactionSettings, InfoEvent, Media

pytestmark = pytest.mark.anyio
SUMMARIES_ONLY = CompactionSettings(keep_results=1000)
SMALL_WINDOW = {"context_window": 4000}


def build_read_steps(step_count, size=600):
    return [[("read", {"size": size, "mark": f"<{index}>"})] for index in range(step_count)]


def get_compaction_layers(outcome):
    return [event.layer for event in outcome.episode.get_events(CompactionEvent)]


def join_message_text(request):
    return "\n".join(message.text for message in request)


def get_image_sources(request):
    return [block.source for message in request for block in message.content if isinstance(block, Media)]


async def test_compaction_is_off_by_default(loop_runner):
    outcome = await loop_runner(build_read_steps(60), model_settings=SMALL_WINDOW, max_input_tokens=12_000)
    assert (outcome.stop_reason, get_compaction_layers(outcome), outcome.model.summary_requests) == ("context", [], [])


async def test_requests_share_a_prefix_between_trim_batches(loop_runner):
    outcome = await loop_runner(build_read_steps(100), compaction=CompactionSettings())
    bodies = [msgspec.json.encode(request)[:-1] for request in outcome.model.requests]
    prefix_break_turns = [
        turn for turn, (previous_body, body) in enumerate(pairwise(bodies), 1) if not body.startswith(previous_body)
    ]
    assert prefix_break_turns == [40, 60, 80, 100]
    assert get_compaction_layers(outcome) == ["trim"] * 4
    assert all(event.tokens_after < event.tokens_before for event in outcome.episode.get_events(CompactionEvent))
    results = [message.text for message in outcome.model.requests[-1] if message.role == "tool"]
    assert ["trimmed" in result for result in results] == [True] * 80 + [False] * 20
    assert all(len(call.text) > 600 for call in outcome.episode.calls)


async def test_short_and_unread_results_are_not_trimmed(loop_runner):
    short_results = await loop_runner(build_read_steps(50, size=100), compaction=CompactionSettings())
    unread_results = await loop_runner([[("read", {"size": 900})] * 50], compaction=CompactionSettings())
    assert get_compaction_layers(short_results) == get_compaction_layers(unread_results) == []


async def test_summary_starts_at_seventy_percent_of_the_window(loop_runner):
    outcome = await loop_runner(build_read_steps(14), compaction=SUMMARIES_ONLY, model_settings=SMALL_WINDOW)
    [event] = outcome.episode.get_events(CompactionEvent)
    assert 2800 <= event.tokens_before < 3100
    assert max(reply.usage.input for reply in outcome.episode.replies) > 2600
    assert (event.layer, event.summary, event.tokens_after < 1000) == ("summary", "NOTES", True)
    assert outcome.meter.turns == 15
    assert outcome.meter.usage == sum((reply.usage for reply in outcome.episode.replies), event.usage)
    assert [block.text[-8:] for block in outcome.model.requests[-1][1].content] == ["THE TASK", "s]\nNOTES"]


async def test_model_context_window_overrides_the_task_setting(loop_runner):
    with_task_window = await loop_runner(build_read_steps(14), compaction=SUMMARIES_ONLY, context_window=4000)
    with_model_window = await loop_runner(
        build_read_steps(14), compaction=SUMMARIES_ONLY, context_window=4000, model_settings={"context_window": 10**6}
    )
    assert (get_compaction_layers(with_task_window), get_compaction_layers(with_model_window)) == (["summary"], [])


@pytest.mark.parametrize("model_settings", [{}, {"context_window": 10**6}])
async def test_overflow_recovery_summarises_every_old_turn(loop_runner, model_settings):
    outcome = await loop_runner(
        build_read_steps(20), compaction=SUMMARIES_ONLY, model_settings=model_settings, max_input_tokens=4000
    )
    assert (outcome.stop_reason, get_compaction_layers(outcome)) == ("completed", ["summary"])
    request_text = "".join(map(join_message_text, [*outcome.model.summary_requests, outcome.model.requests[-1]]))
    assert all(f"<{index}>" in request_text for index in range(20))


@pytest.mark.parametrize("model_settings", [{}, SMALL_WINDOW])
async def test_result_larger_than_the_window_is_truncated_for_the_summary(loop_runner, model_settings):
    outcome = await loop_runner(
        build_read_steps(1, size=1_000_000),
        compaction=SUMMARIES_ONLY,
        model_settings=model_settings,
        max_input_tokens=4000,
    )
    assert outcome.stop_reason == "completed"
    assert "bytes left out" in join_message_text(outcome.model.summary_requests[-1])


async def test_unrecoverable_overflow_is_a_context_limit(loop_runner):
    tiny_window = await loop_runner(build_read_steps(9), compaction=SUMMARIES_ONLY, max_input_tokens=30)
    long_summary = await loop_runner(
        build_read_steps(30), compaction=SUMMARIES_ONLY, max_input_tokens=4000, summary="word " * 9000
    )
    one_summary_allowed = await loop_runner(
        build_read_steps(60), compaction=CompactionSettings(keep_results=1000, max_summaries=1), max_input_tokens=4000
    )
    assert tiny_window.stop_reason == long_summary.stop_reason == one_summary_allowed.stop_reason == "context"
    assert get_compaction_layers(one_summary_allowed) == ["summary"]


async def test_empty_summary_replaces_nothing_and_is_not_retried(loop_runner):
    outcome = await loop_runner(
        build_read_steps(20), compaction=SUMMARIES_ONLY, model_settings=SMALL_WINDOW, summary=" "
    )
    assert (get_compaction_layers(outcome), len(outcome.model.summary_requests)) == ([], 1)
    assert "<0>" in join_message_text(outcome.model.requests[-1])
    assert "empty summary" in [note.topic for note in outcome.episode.get_events(InfoEvent)]


async def test_large_prompt_does_not_trigger_a_summary_every_turn(loop_runner):
    attachments = [Media("audio", "audio/wav", "ab", "x" * 9000)]
    outcome = await loop_runner(
        build_read_steps(20, size=1), compaction=SUMMARIES_ONLY, model_settings=SMALL_WINDOW, attachments=attachments
    )
    assert 0 < len(get_compaction_layers(outcome)) < 5


async def test_compact_tool_keeps_the_checklist_and_the_current_turn(loop_runner):
    todo = [("todo", {"items": [{"id": 1, "content": "Pay the invoice", "status": "in_progress"}]})]
    compact = [("compact", {"focus": "invoice numbers"}), ("read", {"mark": "LAST"})]
    outcome = await loop_runner([todo, *build_read_steps(5), compact], compaction=CompactionSettings(), todo=True)
    last_request_text = join_message_text(outcome.model.requests[-1])
    assert get_compaction_layers(outcome) == ["tool"]
    assert "invoice numbers" in join_message_text(outcome.model.summary_requests[0])
    assert ("[>] 1. Pay the invoice" in last_request_text, "LAST" in last_request_text, "<0>" in last_request_text) == (
        True,
        True,
        False,
    )


async def test_oldest_images_are_replaced_except_in_the_prompt(loop_runner):
    script = [[("look", {"images": ["a", "b"]})], [("look", {"images": ["c"]})]]
    outcome = await loop_runner(script, attachments=[Media("image", "image/png", "ab", "prompt")], max_images=3)
    assert [get_image_sources(request) for request in outcome.model.requests[1:]] == [
        ["prompt", "a", "b"],
        ["prompt", "b", "c"],
    ]
    assert "image budget: a]" in join_message_text(outcome.model.requests[-1])
    assert get_compaction_layers(outcome) == ["images"]
    assert [len(call.media) for call in outcome.episode.calls] == [2, 1]


async def test_images_expire_after_image_turns(loop_runner):
    script = [[("look", {"images": [name]})] for name in "abc"] + build_read_steps(2)
    outcome = await loop_runner(script, attachments=[Media("image", "image/png", "ab", "P")], image_turns=2)
    assert ["".join(get_image_sources(request)) for request in outcome.model.requests] == [
        "P",
        "Pa",
        "Pab",
        "Pbc",
        "Pc",
        "P",
    ]


CALL_STRATEGY = st.one_of(
    st.tuples(st.just("read"), st.fixed_dictionaries({"size": st.sampled_from([1, 700, 3000, 40_000])})),
    st.tuples(st.just("look"), st.fixed_dictionaries({"images": st.lists(st.just("i"), max_size=4)})),
    st.sampled_from([("compact", {}), ("todo", {"items": [{"content": "a"}]}), ("nothing", {})]),
)


@given(
    script=st.lists(st.lists(CALL_STRATEGY, min_size=1, max_size=5), min_size=3, max_size=25),
    compaction=st.builds(CompactionSettings, keep_results=st.integers(1, 5), keep_messages=st.integers(1, 9)),
    window=st.sampled_from([None, 2000, 9000]),
    max_images=st.integers(1, 5),
    image_turns=st.sampled_from([None, 1, 3]),
)
def test_compaction_preserves_call_pairing_prompt_and_trace(loop_runner, script, window, **loop_config):
    outcome = asyncio.run(loop_runner(script, max_input_tokens=5000, todo=True, context_window=window, **loop_config))
    assert outcome.stop_reason == "completed"
    for system, prompt, *turn_messages in outcome.model.requests:
        assert (system.text, prompt.content[0].text) == ("Be useful.", "THE TASK")
        assert len(get_image_sources(turn_messages)) <= loop_config["max_images"]
        pending_call_ids = []
        for message in turn_messages:
            if message.role == "tool":
                assert message.call_id == pending_call_ids.pop(0)
            else:
                assert not pending_call_ids
                pending_call_ids = [call.id for call in message.calls]
        assert not pending_call_ids
    expected_tools = [name for step in script for name, _ in step if name not in ("todo", "compact")]
    assert [call.tool for call in outcome.episode.calls] == expected_tools
    assert not any("trimmed" in call.text for call in outcome.episode.calls)
