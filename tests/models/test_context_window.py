"""Silent truncation, and overflows of a window that is too small."""

import json

import pytest
from aiohttp import web

from support.endpoint import build_error_response, build_text_message
from thrice.core import LimitReached, Message, Misconfigured
from thrice.models._http import HttpTransport

pytestmark = pytest.mark.anyio
WINDOW = 4096


def count_tokens(messages):
    return sum(len(message["content"]) + 16 for message in messages) // 4


def count_after_dropping_messages(messages):
    while len(messages) > 1 and count_tokens(messages) > WINDOW:
        messages = messages[1:]
    return min(count_tokens(messages), WINDOW)


@pytest.fixture
def set_token_counter(endpoint):
    """A function that makes the endpoint report `counter(messages)` prompt tokens, to probes too."""

    def set_counter(counter, **fields):
        def handle_request(request):
            choice = {"message": build_text_message("ok"), "finish_reason": "stop"}
            usage = {"prompt_tokens": counter(request["messages"]), "completion_tokens": 1}
            return web.json_response({"choices": [choice], "usage": usage, **fields})

        endpoint.answers_probes = False
        endpoint.set_handler("agent", handle_request)

    return set_counter


async def run_conversation(client, *token_counts):
    """Send one request for each of `token_counts`, which is the size of its new user message."""
    history = []
    for token_count in token_counts:
        history.append(Message.of("user", "abc " * token_count))
        history.append((await client.complete(history)).message)


@pytest.mark.parametrize("token_counts", [(5000,), (50, 1500, 1500, 1500)], ids=["first request", "later request"])
async def test_silent_truncation_is_a_configuration_error(client_factory, set_token_counter, token_counts):
    set_token_counter(count_after_dropping_messages)
    await run_conversation(client_factory(), *token_counts[:-1])
    with pytest.raises(Misconfigured, match=r"silently truncated.*context window.*OLLAMA_CONTEXT_LENGTH"):
        await run_conversation(client_factory(), *token_counts)


async def test_ollamas_window_reveals_the_loss_of_one_short_message(client_factory, set_token_counter, monkeypatch):
    async def fetch_metadata(self, path, headers):
        return json.dumps({"models": [{"name": "agent:latest", "context_length": WINDOW}]}).encode()

    monkeypatch.setattr(HttpTransport, "fetch_metadata", fetch_metadata)
    set_token_counter(count_after_dropping_messages, system_fingerprint="fp_ollama")
    await run_conversation(client_factory(), 50, 3000, 900)
    with pytest.raises(Misconfigured, match="window of 4,096 tokens"):
        await run_conversation(client_factory(), 50, 3000, 1050)


@pytest.mark.parametrize(
    ("counter", "max_extra_request_count"),
    [
        (count_tokens, 0),
        (lambda _: 100, 0),
        (lambda _: 2048, 2),
        (lambda messages: count_tokens(messages) // 3 + len(messages[0]["content"]) % 100, 4),
        (lambda messages: count_tokens(messages if messages[0]["content"].endswith("4") else messages[-1:]), 4),
    ],
    ids=["exact", "small constant", "large constant", "dense tokenizer", "cached tokens omitted"],
)
async def test_complete_prompt_raises_no_alarm(
    endpoint, client_factory, set_token_counter, counter, max_extra_request_count
):
    set_token_counter(counter)
    await run_conversation(client_factory(), 2000, 3000, 1500, 9000)
    assert len(endpoint.requests) <= 4 + max_extra_request_count


@pytest.mark.parametrize(
    ("window", "settings", "expected_error"),
    [
        (4096, {}, Misconfigured),
        (4096, {"context_window": 4096}, LimitReached),
        (4096, {"context_window": 16384}, Misconfigured),
        (32768, {}, LimitReached),
        (4096, {"provider": "deepseek"}, LimitReached),
        (None, {"provider": "ollama"}, Misconfigured),
        (None, {}, LimitReached),
    ],
)
async def test_overflow_is_scored_only_in_a_large_or_declared_window(
    endpoint, client_factory, window, settings, expected_error
):
    message = f"This model's maximum context length is {window} tokens." if window else "The prompt is too long."
    endpoint.set_handler("agent", lambda _: build_error_response(400, message))
    with pytest.raises(expected_error):
        await run_conversation(client_factory(**settings), 10)
