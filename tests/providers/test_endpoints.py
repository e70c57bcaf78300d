"""Single requests to each provider: settings, streams and documented errors."""

import pytest

from providers.mocks import errors
from providers.mocks.catalog import PROVIDERS
from providers.mocks.model import REASONING_TEXT, Turn, get_nested_value
from thrice.core import LimitKind, LimitReached, Message, Misconfigured, Text, ToolSpec

pytestmark = pytest.mark.anyio

MESSAGES = [Message.of("user", "Hello")]
TOOLS = [ToolSpec(name="search", description="Search.", parameters={"type": "object", "properties": {}})]


def get_provider_name(case):
    return case.partition("-")[0]


@pytest.mark.parametrize("name", PROVIDERS)
async def test_reasoning_effort_is_sent_in_the_documented_field(name, start_mock, create_client):
    mock = start_mock(name)

    for effort in ("low", "high"):
        await create_client(mock, reasoning_effort=effort).complete(MESSAGES, TOOLS)

    assert mock.rejections == []
    low_body, high_body = [request.body for request in mock.list_valid_requests()]
    if budget_path := mock.provider.effort_budget_path:
        assert 0 < get_nested_value(low_body, budget_path) < get_nested_value(high_body, budget_path)
    else:
        for effort, body in (("low", low_body), ("high", high_body)):
            assert effort in [get_nested_value(body, path) for path in mock.provider.effort_paths], body


@pytest.mark.parametrize("name", PROVIDERS)
async def test_output_limit_is_sent_in_an_accepted_field(name, start_mock, create_client):
    mock = start_mock(name)

    await create_client(mock, max_output_tokens=1234).complete(MESSAGES, TOOLS)

    assert mock.rejections == []
    (request,) = mock.list_valid_requests()
    assert 1234 in request.body.values()


@pytest.mark.parametrize("name", PROVIDERS)
async def test_streamed_turn_can_be_sent_back(name, start_mock, create_client):
    mock = start_mock(name)
    mock.set_script(Turn("Searching.", [("search", {"query": "milk"}), ("search", {})]), Turn("Done."))
    client = create_client(mock, stream=True)

    response = await client.complete(MESSAGES, TOOLS)
    results = [Message(role="tool", content=[Text("None.")], call_id=call.id) for call in response.message.calls]
    final_response = await client.complete([*MESSAGES, response.message, *results], TOOLS)

    assert mock.rejections == []
    assert (response.message.text, response.finish) == ("Searching.", "tool_calls")
    assert [call.arguments for call in response.message.calls] == [{"query": "milk"}, {}]
    tokens = mock.list_token_counts()[0]
    usage = response.usage
    assert (usage.input, usage.output, usage.cache_read) == (tokens.input, tokens.output, tokens.cache_read)
    assert final_response.message.text == "Done."
    # These APIs also accept a history without reasoning, but the model then loses it.
    if name in ("openai", "azure", "anthropic"):
        assert REASONING_TEXT in str(mock.requests[-1].body)


@pytest.mark.parametrize("case", errors.THROTTLES)
async def test_throttled_request_is_repeated_unchanged(case, start_mock, create_client):
    mock = start_mock(get_provider_name(case))
    mock.set_script(errors.THROTTLES[case], Turn("Hello."))

    response = await create_client(mock).complete(MESSAGES)

    assert (response.message.text, len(response.retried)) == ("Hello.", 1)
    first_request, second_request = mock.list_valid_requests()
    assert first_request.body == second_request.body


@pytest.mark.parametrize("name", errors.INTERRUPTIONS)
async def test_interrupted_generation_is_not_an_answer(name, start_mock, create_client):
    mock = start_mock(name)
    mock.set_script(errors.INTERRUPTIONS[name], Turn("Hello."))

    response = await create_client(mock).complete(MESSAGES)

    assert (response.message.text, len(response.retried)) == ("Hello.", 1)


@pytest.mark.parametrize("case", errors.SPEND_LIMITS)
async def test_spend_limit_stops_the_run(case, start_mock, create_client):
    mock = start_mock(get_provider_name(case))
    mock.set_script(Turn("Hello."), errors.SPEND_LIMITS[case])
    # The short timeout makes the test fail quickly if the error is classified as an outage.
    client = create_client(mock, outage_timeout_sec=1)
    await client.complete(MESSAGES)

    with pytest.raises(Misconfigured):
        await client.complete(MESSAGES)

    assert len(mock.list_valid_requests()) == 2


@pytest.mark.parametrize("case", errors.SAFETY_BLOCKS)
async def test_safety_block_is_a_filtered_turn_and_is_not_resampled(case, start_mock, create_client):
    mock = start_mock(get_provider_name(case))
    mock.set_script(errors.SAFETY_BLOCKS[case], Turn("A second sample."))

    response = await create_client(mock).complete(MESSAGES)

    assert (response.finish, len(mock.list_valid_requests())) == ("filtered", 1)


@pytest.mark.parametrize("name", errors.OVERFLOWS)
async def test_context_overflow_is_the_context_limit(name, start_mock, create_client):
    mock = start_mock(name)
    mock.set_script(Turn("Hello."), errors.OVERFLOWS[name])
    client = create_client(mock)
    response = await client.complete(MESSAGES)

    with pytest.raises(LimitReached) as raised:
        await client.complete([*MESSAGES, response.message, Message.of("user", "A long document.")])

    assert (raised.value.limit, len(mock.list_valid_requests())) == (LimitKind.CONTEXT, 2)
