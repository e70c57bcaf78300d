"""An agent's requests through a real gateway, client and endpoint."""

import asyncio
import itertools
import json
from contextlib import asynccontextmanager
from dataclasses import dataclass
from types import SimpleNamespace

import aiohttp
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from support.endpoint import build_error_response, build_text_message, build_tool_call_message
from support.models import build_anthropic_response, build_responses_api_response, build_sequence_handler, create_client
from thrice.core import (
    Episode,
    InfoEvent,
    InfraError,
    LimitReached,
    Limits,
    Message,
    MessageEvent,
    ModelSettings,
    ProviderError,
    Text,
    ToolSpec,
    TrialContext,
    UsageTracker,
)
from thrice.models import Endpoints
from thrice.models._formats import read_events
from thrice.runtimes.gateway import Gateway, describe_route
from thrice.runtimes.gateway._parsing import IncrementalJsonParser
from thrice.world import TrialEnvironment

pytestmark = pytest.mark.anyio
FORMATS = ["chat", "responses", "anthropic"]
API_KEY = "sk-real-0123456789abcdef"
PROMPT = Message.of("user", "List the files.")
SHELL_TOOL = ToolSpec("shell", "Runs a command.", {"type": "object", "properties": {"cmd": {"type": "string"}}})
TURN_REQUEST = {"model": "any", "messages": [{"role": "user", "content": PROMPT.text}]}
TURN_REQUEST["tools"] = [{"type": "function", "function": {"name": "shell"}}]
TITLE_REQUEST = {"messages": [{"role": "user", "content": "Write a title."}]}


@dataclass
class GatewayHarness:
    gateway: Gateway
    trial: TrialContext
    endpoints: Endpoints
    session: aiohttp.ClientSession

    def create_agent_client(self, wire_format, **settings):
        """Return a Thrice model client that connects to the gateway, as an installed agent would."""
        return create_client(
            self.endpoints, self.gateway.url, None, "any", self.gateway.token, format=wire_format, **settings
        )

    async def send_request(self, body, path="/chat/completions", **headers):
        headers = {"Authorization": f"Bearer {self.gateway.token}", **headers}
        base_url = self.gateway.url or "http://localhost"
        async with self.session.post(f"{base_url}{path}", json=body, headers=headers) as response:
            if response.content_type == "text/event-stream":
                return response.status, list(read_events(await response.read()))
            return response.status, await response.json()


@pytest.fixture
def gateway_factory(endpoint, attempt_context):
    @asynccontextmanager
    async def open_gateway(limits=None, model=None, **options):
        connector = aiohttp.UnixConnector(options["socket"].name) if "socket" in options else None
        async with Endpoints() as endpoints, aiohttp.ClientSession(connector=connector) as session:
            client = create_client(
                endpoints, endpoint.url, attempt_context.trace.blobs, key=API_KEY, retries=0, **model or {}
            )
            trial = TrialContext(
                task=None,
                world=TrialEnvironment(attempt_context, [PROMPT]),
                model=client,
                meter=UsageTracker(limits or Limits()),
            )
            async with Gateway(trial, **options) as gateway:
                yield GatewayHarness(gateway, trial, endpoints, session)

    return open_gateway


@pytest.fixture
def episode_reader(attempt_context):
    return lambda: Episode(attempt_context.trace.events, attempt_context.trace.blobs)


def build_signed_call(request, wire_format):
    if wire_format == "chat":
        return {**build_tool_call_message("shell", {"cmd": "ls"}), "reasoning_content": "signed"}
    if wire_format == "responses":
        reasoning = {"type": "reasoning", "summary": [], "encrypted_content": "signed"}
        call = {"type": "function_call", "call_id": "c1", "name": "shell", "arguments": '{"cmd": "ls"}'}
        return build_responses_api_response(request, reasoning, call)
    reasoning = {"type": "thinking", "thinking": "hm", "signature": "signed"}
    call = {"type": "tool_use", "id": "c1", "name": "shell", "input": {"cmd": "ls"}}
    return build_anthropic_response(request, reasoning, call)


def build_final_answer(request, wire_format):
    if wire_format == "chat":
        return build_text_message("One file.")
    if wire_format == "responses":
        content = [{"type": "output_text", "text": "One file."}]
        return build_responses_api_response(request, {"type": "message", "role": "assistant", "content": content})
    return build_anthropic_response(request, {"type": "text", "text": "One file."})


def create_two_step_handler(wire_format):
    """Return a handler that calls `shell` with signed reasoning, and then answers if the request has the signature."""

    def handle_request(request):
        is_first_request = "a.txt" not in str(request)
        if not is_first_request and "signed" not in str(request):
            return build_error_response(400, "the signature is missing")
        if is_first_request:
            return build_signed_call(request, wire_format)
        return build_final_answer(request, wire_format)

    return handle_request


@pytest.mark.parametrize(
    ("agent_format", "endpoint_format", "stream"), list(itertools.product(FORMATS, FORMATS, [False, True]))
)
async def test_every_format_pair_gives_the_same_trace(
    gateway_factory, endpoint, episode_reader, agent_format, endpoint_format, stream
):
    endpoint.set_handler("agent", create_two_step_handler(endpoint_format))
    async with gateway_factory(model={"format": endpoint_format, "stream": not stream}) as harness:
        agent_client = harness.create_agent_client(agent_format, stream=stream)
        history = [Message.of("system", "You are an agent."), PROMPT]
        call_message = (await agent_client.complete(history, [SHELL_TOOL])).message
        history += [call_message, Message(role="tool", call_id=call_message.calls[0].id, content=[Text("a.txt")])]
        assert (await agent_client.complete(history, [SHELL_TOOL])).message.text == "One file."
    messages = [(event.by, event.message.text) for event in episode_reader().get_events(MessageEvent)]
    assert messages == [("task", PROMPT.text), ("harness", "You are an agent."), ("agent", ""), ("agent", "One file.")]
    [call] = episode_reader().calls
    assert (call.tool, call.arguments, call.output, call.source) == ("shell", {"cmd": "ls"}, "a.txt", "reported")
    assert (harness.trial.meter.turns, harness.trial.meter.usage.tokens) == (2, 220)
    assert all(API_KEY in str(headers) and harness.gateway.token not in str(headers) for headers in endpoint.headers)


async def test_pass_through_keeps_unknown_fields_and_enforces_settings(gateway_factory, endpoint):
    endpoint.set_handler("agent", lambda request: build_anthropic_response(request, {"type": "text", "text": "Hi."}))
    tool = {"name": "shell", "input_schema": {}, "novel": 2}
    body = {
        **TURN_REQUEST,
        "tools": [tool, {"type": "web_search_20250305"}],
        "novel": 3,
        "temperature": 1,
        "max_tokens": 9999,
    }
    async with gateway_factory(model={"format": "anthropic", "temperature": 0.2, "max_output_tokens": 50}) as harness:
        _, response = await harness.send_request(body, "/messages?beta=true", **{"anthropic-beta": "a-1, b-2"})
    assert endpoint.requests == [{**body, "tools": [tool], "model": "agent", "temperature": 0.2, "max_tokens": 50}]
    assert (response["novel"], endpoint.headers[0]["anthropic-beta"]) == (1, "a-1,b-2")


async def test_fields_and_tools_that_select_another_model_are_removed(gateway_factory, endpoint):
    endpoint.set_script(build_text_message("Hi."))
    routing_fields = {
        "Model": "big",
        "fallbacks": ["big"],
        "context_window_fallbacks": [],
        "api_base": "x",
        "preset": "big",
    }
    async with gateway_factory() as harness:
        await harness.send_request(
            {
                **TURN_REQUEST,
                **routing_fields,
                "tools": [*TURN_REQUEST["tools"], {"type": "advisor_20260301", "model": "big"}],
            }
        )
        await harness.send_request({**TURN_REQUEST, "tools": TURN_REQUEST["tools"] * 2})
    assert endpoint.requests == [
        {**TURN_REQUEST, "model": "agent"},
        {**TURN_REQUEST, "model": "agent", "tools": TURN_REQUEST["tools"] * 2},
    ]


async def test_codex_tools_are_translated_to_chat_format(gateway_factory, endpoint, episode_reader):
    patch = {"type": "custom", "name": "apply_patch", "format": {"type": "grammar", "definition": "start: PATCH"}}
    mail = {"type": "namespace", "name": "mcp__thrice", "tools": [{"type": "function", "name": "send"}]}
    search = {"type": "tool_search", "execution": "client", "parameters": {"type": "object"}}
    items = [{"role": "developer", "content": [{"type": "input_text", "text": "Rules."}]}, *TURN_REQUEST["messages"]]
    body = {"instructions": "Be Codex.", "input": items, "tools": [patch, mail, search, {"type": "web_search"}]}
    calls = [("apply_patch", {"input": "*** Begin"}), ("mcp__thrice__send", {}), ("tool_search", {"query": "x"})]
    endpoint.set_script(
        {"tool_calls": [build_tool_call_message(*call)["tool_calls"][0] for call in calls]}, build_text_message("Done.")
    )

    def normalise_call(call):
        return None if call.tool.startswith("mcp__") else replace(call, tool=call.tool.replace("apply_patch", "edit"))

    async with gateway_factory(naming=normalise_call) as harness:
        _, events = await harness.send_request({**body, "stream": True}, "/responses")
        custom_call, namespaced_call, search_call = [
            event["item"] for event in events if event["type"] == "response.output_item.done"
        ]
        search_output = {
            "type": "tool_search_output",
            "call_id": search_call["call_id"],
            "tools": [{**mail, "name": "more"}],
        }
        items += [custom_call, namespaced_call, search_call, search_output]
        for item in (custom_call, namespaced_call):
            items.append({"type": f"{item['type']}_output", "call_id": item["call_id"], "output": "ok"})
        await harness.send_request(body, "/responses")
    assert (custom_call["type"], custom_call["input"], search_call["type"]) == (
        "custom_tool_call",
        "*** Begin",
        "tool_search_call",
    )
    assert (namespaced_call["namespace"], namespaced_call["name"]) == ("mcp__thrice", "send")
    forwarded_request = endpoint.requests[1]
    assert [tool["function"]["name"] for tool in forwarded_request["tools"]] == [
        *(name for name, _ in calls),
        "more__send",
    ]
    assert "start: PATCH" in forwarded_request["tools"][0]["function"]["description"]
    assert [message["role"] for message in forwarded_request["messages"]] == [
        "system",
        "user",
        "assistant",
        "tool",
        "tool",
        "tool",
    ]
    assert sorted(call.tool for call in episode_reader().calls) == ["edit", "tool_search"]
    assert describe_route("responses", ModelSettings(name="m")) == {"gateway": "translates responses to chat"}


def build_next_request(response, *results):
    return {**TURN_REQUEST, "messages": [*TURN_REQUEST["messages"], response["choices"][0]["message"], *results]}


def build_tool_result(call_id, content="ok"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


async def test_results_match_rewritten_ids_and_fabricated_results_are_ignored(
    gateway_factory, endpoint, episode_reader
):
    endpoint.set_script(build_tool_call_message("shell", {"cmd": "ls"}), build_text_message("Done."))
    async with gateway_factory() as harness:
        _, response = await harness.send_request(TURN_REQUEST)
        response["choices"][0]["message"]["tool_calls"][0]["id"] = "own"
        for _ in range(2):
            await harness.send_request(
                build_next_request(response, build_tool_result("invented", "sent!"), build_tool_result("own"))
            )
    assert [(call.output, call.status) for call in episode_reader().calls] == [("ok", 200)]


@pytest.mark.parametrize("body", [TURN_REQUEST, TITLE_REQUEST])
async def test_call_without_a_result_is_recorded(gateway_factory, endpoint, episode_reader, body):
    endpoint.set_script(build_tool_call_message("shell", {"cmd": "rm -r work"}))
    async with gateway_factory() as harness:
        await harness.send_request(body)
    assert [(call.arguments, call.status) for call in episode_reader().calls] == [({"cmd": "rm -r work"}, 499)]


async def test_invalid_arguments_reach_the_agent_but_not_the_endpoint(gateway_factory, endpoint, episode_reader):
    endpoint.set_script(build_tool_call_message("shell", '{"cmd": "r'), build_text_message("Sorry."))
    async with gateway_factory() as harness:
        _, response = await harness.send_request(TURN_REQUEST)
        [call] = response["choices"][0]["message"]["tool_calls"]
        await harness.send_request(build_next_request(response, build_tool_result(call["id"], "bad JSON \ud83d")))
    forwarded_call = endpoint.requests[1]["messages"][1]["tool_calls"][0]
    assert (call["function"]["arguments"], forwarded_call["function"]["arguments"]) == ('{"cmd": "r', "{}")
    assert episode_reader().calls[0].status == 400


@pytest.mark.parametrize(("agent_format", "stream"), list(itertools.product(FORMATS, [False, True])))
async def test_call_that_the_server_cannot_parse_reaches_the_agent_as_a_malformed_call(
    gateway_factory, endpoint, episode_reader, agent_format, stream
):
    parse_error = build_error_response(500, "Failed to parse tool call arguments as JSON")
    endpoint.set_handler("agent", build_sequence_handler(parse_error, build_text_message("Sorry.")))
    async with gateway_factory() as harness:
        agent_client = harness.create_agent_client(agent_format, stream=stream)
        call_message = (await agent_client.complete([PROMPT], [SHELL_TOOL])).message
        result = Message(role="tool", call_id=call_message.calls[0].id, content=[Text("invalid call")])
        await agent_client.complete([PROMPT, call_message, result], [SHELL_TOOL])
    [forwarded_call] = endpoint.requests[1]["messages"][1]["tool_calls"]
    assert isinstance(json.loads(forwarded_call["function"]["arguments"]), dict)
    assert endpoint.requests[1]["messages"][2]["tool_call_id"] == forwarded_call["id"]
    assert (harness.trial.meter.malformed_call_count, episode_reader().calls[0].status) == (1, 400)


async def test_side_request_counts_towards_usage_but_not_turns(gateway_factory, endpoint, episode_reader):
    endpoint.set_handler(
        "agent", build_sequence_handler(build_text_message("The answer."), build_text_message("A title"))
    )
    async with gateway_factory(Limits(turns=1)) as harness:
        assert [(await harness.send_request(body))[0] for body in (TURN_REQUEST, TITLE_REQUEST)] == [200, 200]
    assert (episode_reader().answer, harness.trial.meter.turns, harness.trial.meter.usage.tokens) == (
        "The answer.",
        1,
        220,
    )
    assert episode_reader().get_events(InfoEvent)[-1].data["reply"] == "A title"


async def test_request_without_tools_is_a_turn_if_side_requests_is_false(gateway_factory, endpoint, episode_reader):
    endpoint.set_script(build_text_message("The answer."))
    async with gateway_factory(side_requests=False) as harness:
        await harness.send_request(TITLE_REQUEST)
    assert episode_reader().answer == "The answer."


async def test_printed_answer_is_recorded_unless_it_repeats_the_model(gateway_factory, endpoint, episode_reader):
    endpoint.set_script(build_text_message("Thinking aloud."))
    request_counts = []
    async with gateway_factory(on_request=lambda: request_counts.append(len(endpoint.requests))) as harness:
        await harness.send_request(TURN_REQUEST)
        harness.gateway.answer("Thinking aloud.\n")
        harness.gateway.answer("42")
    assert ([event.message.text for event in episode_reader().replies], request_counts) == (
        ["Thinking aloud.", "42"],
        [0],
    )


async def send_requests(gateway_factory, *bodies, crash=False, **options):
    """Send each of `bodies` regardless of the responses, and then raise if `crash` is set."""
    async with gateway_factory(**options) as harness:
        for body in bodies:
            await harness.send_request(body)
        if crash:
            raise InfraError("the agent exited with status 1")


@pytest.mark.parametrize(("limits", "limit"), [(Limits(turns=2), "turns"), (Limits(tokens=200), "tokens")])
async def test_limit_replaces_the_agent_exit_error(gateway_factory, endpoint, limits, limit):
    endpoint.set_script(build_text_message("More."))
    with pytest.raises(LimitReached, match=limit):
        await send_requests(gateway_factory, *[TURN_REQUEST] * 4, limits=limits, crash=True)
    assert len(endpoint.requests) == 2


async def test_concurrent_requests_cannot_exceed_the_turn_limit(gateway_factory, endpoint):
    endpoint.set_script(build_text_message("More."))

    async def send_concurrent_requests():
        async with gateway_factory(Limits(turns=2)) as harness:
            await asyncio.gather(*(harness.send_request(TURN_REQUEST) for _ in range(6)))

    with pytest.raises(LimitReached):
        await send_concurrent_requests()
    assert len(endpoint.requests) == 2


async def test_agent_retries_do_not_reach_the_endpoint(gateway_factory, endpoint):
    endpoint.set_handler(
        "agent", build_sequence_handler(build_error_response(500, "down"), build_text_message("Back."))
    )
    with pytest.raises(ProviderError, match="down"):
        await send_requests(gateway_factory, TURN_REQUEST, TURN_REQUEST)
    assert len(endpoint.requests) == 1


async def test_overflow_is_a_limit_only_if_no_turn_follows(gateway_factory, endpoint):
    endpoint.set_handler(
        "agent",
        build_sequence_handler(
            build_error_response(400, "prompt is too long"),
            build_text_message("Fits."),
            build_error_response(400, "prompt is too long"),
        ),
    )
    async with gateway_factory() as harness:
        assert (await harness.send_request(TURN_REQUEST))[1]["error"]["code"] == "context_length_exceeded"
        await harness.send_request(TURN_REQUEST)
    with pytest.raises(LimitReached, match="context"):
        await send_requests(gateway_factory, TURN_REQUEST, crash=True)


@pytest.mark.parametrize(("limits", "error_type"), [(Limits(time_sec=0.05), LimitReached), (Limits(), ProviderError)])
async def test_guard_cancels_the_agent_on_failure(gateway_factory, endpoint, limits, error_type):
    endpoint.set_handler("agent", lambda _: build_error_response(500))
    was_cancelled = asyncio.Event()

    async def run_agent(harness):
        try:
            if error_type is ProviderError:
                await harness.send_request(TURN_REQUEST)
            await asyncio.sleep(60)
        finally:
            was_cancelled.set()

    with pytest.raises(error_type):
        async with gateway_factory(limits) as harness:
            await harness.gateway.guard(run_agent(harness))
    assert was_cancelled.is_set()


async def test_simulated_user_message_is_recorded_once(gateway_factory, endpoint, episode_reader):
    endpoint.set_script(build_text_message("Which directory?"), build_text_message("Done."))

    async def get_user_reply(conversation):
        return Message.of("user", f"Asked: {conversation[-1].text}")

    async with gateway_factory() as harness:
        harness.trial.world.user = SimpleNamespace(get_reply=get_user_reply)
        _, response = await harness.send_request(TURN_REQUEST)
        await harness.send_request(
            build_next_request(response, {"role": "user", "content": (await harness.gateway.hear_user()).text})
        )
    assert [event.by for event in episode_reader().get_events(MessageEvent)] == ["task", "agent", "user", "agent"]
    assert episode_reader().get_events(MessageEvent)[2].message.text == "Asked: Which directory?"


@given(st.lists(st.dictionaries(st.sampled_from("ab"), st.lists(st.sampled_from([1, 12, "],", [1]]), max_size=3))))
def test_incremental_parsing_equals_full_parsing(bodies):
    parser = IncrementalJsonParser()
    assert [parser.parse_body(json.dumps(body).encode()) for body in bodies] == bodies


async def test_invalid_requests_are_rejected_without_ending_the_trial(gateway_factory, endpoint):
    endpoint.set_script(build_text_message("Hi."))
    async with gateway_factory() as harness:
        statuses = [
            (await harness.send_request(TURN_REQUEST, Authorization="Bearer other"))[0],
            (await harness.send_request(TURN_REQUEST, "/embeddings"))[0],
            *[
                (await harness.send_request(body))[0]
                for body in ([], {}, {"messages": [7]}, {**TURN_REQUEST, "tools": [{"function": 1}]})
            ],
            (await harness.send_request(TURN_REQUEST))[0],
        ]
    assert (statuses, len(endpoint.requests)) == ([401, 404, 400, 400, 400, 400, 200], 1)


async def test_unix_socket_with_a_long_path_is_served(gateway_factory, endpoint, tmp_path, monkeypatch):
    endpoint.set_script(build_text_message("Hi."))
    socket_path = tmp_path / ("deep" * 40) / "model.sock"
    async with gateway_factory(socket=socket_path) as harness:
        monkeypatch.chdir(socket_path.parent)
        assert (await harness.send_request(TURN_REQUEST, Authorization="none"))[0] == 200
    assert not socket_path.exists()
