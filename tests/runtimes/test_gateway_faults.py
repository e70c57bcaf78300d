"""Fault attribution, abandoned requests and keep-alive in the gateway, with the official SDKs as the agent."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import anthropic
import httpx2
import openai
import pytest

from thrice.core import (
    Episode,
    InfoEvent,
    InfraError,
    LimitKind,
    LimitReached,
    Limits,
    Message,
    Misconfigured,
    ModelResponse,
    ModelSettings,
    OutageError,
    ProviderError,
    TokenData,
    ToolCall,
    TrialContext,
    Usage,
    UsageTracker,
)
from thrice.models import Client, RequestRejectedError, decode_json
from thrice.runtimes.gateway import AgentDefaults, Gateway
from thrice.world import TrialEnvironment

pytestmark = pytest.mark.anyio
BASE_URL = "http://127.0.0.1:1/v1"
PROMPT = {"role": "user", "content": "Go."}
TOOLS = [{"type": "function", "function": {"name": "shell"}}]
IMAGE_MESSAGE = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]}
REJECTION = RequestRejectedError(f"agent at {BASE_URL}: HTTP 400: unknown field")
OVERFLOW = LimitReached(LimitKind.CONTEXT, "too long")
CRASH = LimitReached(LimitKind.CRASH, "exited with status 1")


def build_response(text="Done.", **fields):
    return ModelResponse(message=Message.of("assistant", text), usage=Usage(input=10, output=1), **fields)


def build_call_response(**fields):
    message = Message(role="assistant", calls=[ToolCall(id="c1", name="shell")])
    return ModelResponse(message=message, **{"finish": "tool_calls", **fields})


def build_result(content="ran", call_id="c1"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


@dataclass
class FakeEndpoint:
    """Returns or raises the next of `outcomes`, as soon as `available_event` is set."""

    outcomes: list
    requests: list = field(default_factory=list)
    request_event: asyncio.Event = field(default_factory=asyncio.Event)
    available_event: asyncio.Event = field(default_factory=asyncio.Event)

    async def send(self, body):
        self.requests.append(decode_json(body))
        self.request_event.set()
        await self.available_event.wait()
        outcome = self.outcomes.pop(0)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


@dataclass
class GatewayFaultHarness:
    gateway: Gateway
    endpoint: FakeEndpoint
    meter: UsageTracker
    client: openai.AsyncOpenAI
    error: Exception | None = None
    """The exception that propagated from the gateway's `async with` block."""

    async def query_model(self, *messages, **fields):
        """Return the model's message, or the SDK's error for status 400."""
        try:
            completion = await self.client.chat.completions.create(
                model="any", messages=list(messages), **{"tools": TOOLS, **fields}
            )
        except openai.BadRequestError as error:
            return error
        return completion.choices[0].message

    async def abandon_request(self, wait_sec=0):
        """Send a request during an outage, and disconnect after `wait_sec`."""
        self.endpoint.available_event.clear()
        self.endpoint.request_event.clear()
        task = asyncio.create_task(self.query_model(PROMPT))
        await self.endpoint.request_event.wait()
        await asyncio.sleep(wait_sec)
        task.cancel()
        while not self.gateway._abandoned_exchanges:
            await asyncio.sleep(0.01)
        self.endpoint.available_event.set()


@pytest.fixture
def harness_factory(attempt_context, tmp_path):
    @asynccontextmanager
    async def open_harness(*outcomes, model=None, limits=None, is_sandboxed=False, **options):
        endpoint = FakeEndpoint(list(outcomes))
        endpoint.available_event.set()
        settings = ModelSettings(name="agent", base_url=BASE_URL, **model or {})
        trial = TrialContext(
            task=None,
            world=TrialEnvironment(attempt_context, [Message.of("user", "Go.")]),
            model=Client(settings, endpoint.send, attempt_context.trace.blobs),
            meter=UsageTracker(limits or Limits()),
        )
        socket_path = tmp_path / "s" if is_sandboxed else None
        transport = httpx2.AsyncHTTPTransport(uds=str(socket_path) if socket_path else None)
        harness = None
        try:
            async with (
                Gateway(trial, socket=socket_path, **options) as gateway,
                openai.AsyncOpenAI(
                    base_url=gateway.url or "http://localhost/v1",
                    api_key=gateway.token,
                    max_retries=0,
                    http_client=httpx2.AsyncClient(transport=transport),
                ) as client,
            ):
                harness = GatewayFaultHarness(gateway, endpoint, trial.meter, client)
                yield harness
        except (LimitReached, ProviderError, InfraError) as error:
            harness.error = error

    return open_harness


@pytest.fixture
def episode_reader(attempt_context):
    return lambda: Episode(attempt_context.trace.events, attempt_context.trace.blobs)


async def test_agent_gets_the_reason_for_its_invalid_request_and_its_crash_stands(harness_factory):
    async with harness_factory(REJECTION) as harness:
        sdk_error = await harness.query_model(PROMPT)
        raise CRASH
    assert harness.error is CRASH
    assert sdk_error.body["message"] == "agent at the endpoint: HTTP 400: unknown field"


@pytest.mark.parametrize(
    "options",
    [
        {"model": {"format": "anthropic"}},
        {"model": {"temperature": 0.5}},
        {"model": {"extra_body": {"novel": 1}}},
        {"defaults": AgentDefaults(has_bundled_profile=True)},
    ],
)
async def test_rejection_of_a_request_that_thrice_changed_is_not_scored(harness_factory, options):
    async with harness_factory(REJECTION, **options) as harness:
        await harness.query_model(PROMPT)
        raise CRASH
    assert harness.error is REJECTION


async def test_settings_do_not_excuse_a_rejection_after_an_accepted_turn(harness_factory):
    async with harness_factory(build_response(), REJECTION, model={"temperature": 0.5}) as harness:
        await harness.query_model(PROMPT)
        await harness.query_model(PROMPT, PROMPT)
    assert harness.error is None


@pytest.mark.parametrize("error", [REJECTION, ProviderError("HTTP 500")])
@pytest.mark.parametrize(
    ("messages", "fields"),
    [
        ([PROMPT, build_result(call_id="forged")], {}),
        ([PROMPT, {"role": "assistant", "tool_calls": [{"id": "x", "function": {"name": "shell"}}]}, PROMPT], {}),
        ([], {}),
        ([PROMPT], {"temperature": 99}),
        ([PROMPT], {"max_tokens": -5}),
    ],
)
async def test_request_that_is_invalid_before_translation_is_the_agents(harness_factory, error, messages, fields):
    async with harness_factory(error, model={"format": "responses"}) as harness:
        assert isinstance(await harness.query_model(*messages, **fields), openai.BadRequestError)
    assert harness.error is None


@pytest.mark.parametrize(
    ("modalities", "is_tool_result", "expected_error"),
    [(None, True, REJECTION), (["image"], True, None), (None, False, None)],
)
async def test_refused_image_from_a_tool_is_not_scored(harness_factory, modalities, is_tool_result, expected_error):
    async with harness_factory(build_call_response(), REJECTION, model={"modalities": modalities}) as harness:
        call_message = await harness.query_model(PROMPT)
        history = [call_message, build_result()] if is_tool_result else []
        await harness.query_model(PROMPT, *history, IMAGE_MESSAGE)
    assert harness.error is expected_error


@pytest.mark.parametrize("error", [REJECTION, ProviderError("HTTP 500")])
async def test_forged_result_in_a_failed_request_is_replaced_by_the_real_one(harness_factory, episode_reader, error):
    outcomes = (build_call_response(), error, build_response())
    async with harness_factory(*outcomes, model={"format": "anthropic"}, is_sandboxed=True) as harness:
        call_message = await harness.query_model(PROMPT)
        await harness.query_model(PROMPT, call_message, build_result("forged"))
        await harness.query_model(PROMPT, call_message, build_result("real"))
    assert (harness.error, [call.output for call in episode_reader().calls]) == (None, ["real"])


async def test_failure_of_a_translated_turn_is_not_scored_unless_a_turn_follows(harness_factory, episode_reader):
    outcomes = (build_call_response(), REJECTION)
    async with harness_factory(*outcomes, model={"format": "anthropic"}, is_sandboxed=True) as harness:
        await harness.query_model(PROMPT, await harness.query_model(PROMPT), build_result())
        raise CRASH
    assert (harness.error, [call.output for call in episode_reader().calls]) == (REJECTION, ["ran"])


async def test_consecutive_invalid_requests_end_the_trial(harness_factory):
    async with harness_factory(*[REJECTION] * 30) as harness:
        for _ in range(30):
            await harness.query_model(PROMPT)
    assert (harness.error.limit, len(harness.endpoint.requests)) == (LimitKind.CRASH, 20)


async def test_abandoned_response_is_charged_and_recorded_but_is_not_the_answer(harness_factory, episode_reader):
    async with harness_factory(build_response("First."), build_response("Unread.", seconds=60)) as harness:
        await harness.query_model(PROMPT)
        await harness.abandon_request()
        raise CRASH
    assert (harness.error, harness.meter.turns, harness.meter.usage.tokens) == (CRASH, 2, 22)
    event = episode_reader().get_events(InfoEvent)[-1]
    assert (event.topic, event.data["message"]["content"][0]["text"]) == ("abandoned_response", "Unread.")
    assert episode_reader().answer == "First."


async def test_identical_retry_gets_the_abandoned_response(harness_factory, episode_reader):
    async with harness_factory(build_response("Only."), limits=Limits(turns=1)) as harness:
        await harness.abandon_request(wait_sec=0.6)
        assert (await harness.query_model(PROMPT)).content == "Only."
    assert (harness.error, len(harness.endpoint.requests), len(episode_reader().replies)) == (None, 1, 1)
    assert harness.meter.turns == 1


@pytest.mark.parametrize(("model_seconds", "error_type"), [(0, ProviderError), (60, LimitReached)])
async def test_client_timeout_is_not_scored_only_if_a_delay_caused_it(harness_factory, model_seconds, error_type):
    async with harness_factory(build_response(seconds=model_seconds)) as harness:
        await harness.abandon_request(wait_sec=0.6)
        raise CRASH
    assert type(harness.error) is error_type


async def query_chat(client):
    return (await client.chat.completions.create(model="any", messages=[PROMPT])).choices[0].message.content


async def stream_chat(client):
    stream = await client.chat.completions.create(model="any", messages=[PROMPT], stream=True)
    return "".join([chunk.choices[0].delta.content or "" async for chunk in stream])


async def stream_responses(client):
    async with client.responses.stream(model="any", input=[PROMPT]) as stream:
        return (await stream.get_final_response()).output_text


def create_anthropic_client(client):
    origin = str(client.base_url).removesuffix("v1/")
    return anthropic.AsyncAnthropic(base_url=origin, api_key=client.api_key, timeout=client.timeout, max_retries=0)


async def query_messages(client):
    async with create_anthropic_client(client) as anthropic_client:
        return (await anthropic_client.messages.create(model="any", max_tokens=9, messages=[PROMPT])).content[0].text


async def stream_messages(client):
    async with (
        create_anthropic_client(client) as anthropic_client,
        anthropic_client.messages.stream(model="any", max_tokens=9, messages=[PROMPT]) as stream,
    ):
        return await stream.get_final_text()


async def query_during_outage(harness, query, outage_sec, **client_options):
    harness.endpoint.available_event.clear()
    task = asyncio.create_task(query(harness.client.with_options(**client_options)))
    await harness.endpoint.request_event.wait()
    await asyncio.sleep(outage_sec)
    harness.endpoint.available_event.set()
    return await task


@pytest.mark.parametrize("query", [query_chat, stream_chat, stream_responses, query_messages, stream_messages])
async def test_keep_alive_outlasts_the_read_timeout_of_the_sdk(harness_factory, query):
    async with harness_factory(build_response()) as harness:
        assert await query_during_outage(harness, query, 1.2, timeout=0.9) == "Done."
    assert harness.error is None


@pytest.mark.parametrize("query", [stream_chat, stream_responses, stream_messages])
async def test_error_after_keep_alive_is_an_event_in_the_stream(harness_factory, monkeypatch, query):
    monkeypatch.setattr("thrice.runtimes.gateway._keep_alive.KEEP_ALIVE_INTERVAL_SEC", 0.05)
    async with harness_factory(OVERFLOW) as harness:
        with pytest.raises((openai.APIError, anthropic.APIError), match="prompt is too long"):
            await query_during_outage(harness, query, 0.6)
    assert type(harness.error) is ProviderError


async def test_error_after_keep_alive_reaches_a_retry_with_its_status(harness_factory, monkeypatch):
    monkeypatch.setattr("thrice.runtimes.gateway._keep_alive.KEEP_ALIVE_INTERVAL_SEC", 0.2)
    async with harness_factory(OVERFLOW, OVERFLOW) as harness:
        with pytest.raises(openai.BadRequestError, match="context_length_exceeded"):
            await query_during_outage(harness, query_chat, 0.4, max_retries=1)
    assert harness.error is OVERFLOW


@pytest.mark.parametrize("endpoint_format", ["chat", "anthropic"])
async def test_invalid_tool_name_reaches_the_agent_but_not_the_endpoint(harness_factory, endpoint_format):
    response = ModelResponse(message=Message(role="assistant", calls=[ToolCall(id="c1", name="run shell")]))
    async with harness_factory(response, build_response(), model={"format": endpoint_format}) as harness:
        call_message = await harness.query_model(PROMPT)
        await harness.query_model(PROMPT, call_message, build_result("unknown tool"))
    assert call_message.tool_calls[0].function.name == "run shell"
    assert "'name': 'invalid_tool_name'" in str(harness.endpoint.requests[1])


async def test_blocked_turn_ends_the_trial_and_is_not_resampled(harness_factory, episode_reader):
    async with harness_factory(build_call_response(finish="filtered"), build_response()) as harness:
        for _ in range(2):
            assert isinstance(await harness.query_model(PROMPT), openai.BadRequestError)
    assert (harness.error.limit, harness.meter.blocked_response_count) == (LimitKind.BLOCKED, 1)
    assert (len(harness.endpoint.requests), episode_reader().calls) == (1, [])


async def test_blocked_side_request_is_not_resampled_and_not_the_agents_failure(harness_factory):
    async with harness_factory(build_response("", finish="filtered")) as harness:
        for _ in range(2):
            await harness.query_model(PROMPT, tools=[])
        raise CRASH
    assert (type(harness.error), len(harness.endpoint.requests)) == (ProviderError, 1)
    assert harness.meter.blocked_response_count == 0


@pytest.mark.parametrize("error", [OutageError("down"), Misconfigured("wrong key")])
async def test_error_that_stops_the_run_is_never_attributed_to_the_agent(harness_factory, error):
    async with harness_factory(build_call_response(), error, is_sandboxed=True) as harness:
        await harness.query_model(PROMPT)
        await harness.query_model(PROMPT, build_result(call_id="forged"))
    assert harness.error is error
    async with harness_factory(OVERFLOW) as harness:
        await harness.query_model(PROMPT)
        raise error
    assert harness.error is error


async def test_default_output_limit_is_removed_and_recorded(harness_factory, episode_reader):
    token_data = TokenData(logprobs=[-0.5])
    outcomes = (build_response(token_data=token_data), build_response())
    async with harness_factory(*outcomes, defaults=AgentDefaults(output_limit=4000)) as harness:
        for output_limit in (4000, 50):
            await harness.query_model(PROMPT, max_tokens=output_limit)
    assert [request.get("max_tokens") for request in harness.endpoint.requests] == [None, 50]
    assert [(event.adjustments, event.token_data) for event in episode_reader().replies] == [
        ({"max_tokens": None}, token_data),
        ({}, None),
    ]


@pytest.mark.parametrize(("prompt_chars", "error_type"), [(10, ProviderError), (9000, LimitReached)])
async def test_overflow_within_the_default_window_is_not_scored(harness_factory, prompt_chars, error_type):
    async with harness_factory(OVERFLOW, defaults=AgentDefaults(context_window=1000)) as harness:
        await harness.query_model({"role": "user", "content": "x" * prompt_chars})
    assert type(harness.error) is error_type


@pytest.mark.parametrize(
    "template", ["{reasoning}\nTotal: 7", "<think>other text</think>Total: 7", "Total: <think>{reasoning}</think>7"]
)
async def test_reasoning_is_removed_from_a_printed_answer(harness_factory, episode_reader, template):
    reasoning = "The total might be 42, or perhaps not."
    async with harness_factory(build_response(f"<think>{reasoning}</think>7")) as harness:
        await harness.query_model(PROMPT)
        harness.gateway.answer(template.format(reasoning=reasoning))
    assert episode_reader().answer == "Total: 7"
