"""The usage fields and the token data of responses."""

import pytest

from support.models import build_chat_response, build_responses_api_response, build_sse_response
from thrice.core import Message, TokenData
from thrice.models import get_codec

pytestmark = pytest.mark.anyio
PROMPT = [Message.of("user", "hi")]
LOGPROBS = [{"token": "a", "logprob": -0.5}, {"token": "b", "logprob": None}]


@pytest.mark.parametrize(
    ("fields", "name", "expected"),
    [
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, "cost", 2.25),
        ({"cost": 0, "is_byok": True}, "cost", None),
        ({"cost": 2, "is_byok": False, "cost_details": {"upstream_inference_cost": 2}}, "cost", 2),
        ({"prompt_cache_hit_tokens": 60}, "cache_read", 60),
        ({"cached_tokens": 60}, "cache_read", 60),
        ({"prompt_tokens_details": {"cache_creation_input_tokens": 30}}, "cache_write", 30),
        ({"completion_tokens_details": {"reasoning_tokens": 8}}, "output", 10),
        ({"completion_tokens_details": {"reasoning_tokens": 50}}, "output", 60),
        ({"total_tokens": 160}, "output", 60),
    ],
)
def test_provider_usage_fields_are_read(fields, name, expected):
    usage = {"prompt_tokens": 100, "completion_tokens": 10, **fields}
    response = get_codec("chat").read_response({"choices": [{"message": {"content": "a"}}], "usage": usage})
    assert getattr(response.usage, name) == expected


async def test_streamed_logprobs_and_token_ids_are_concatenated(endpoint, client_factory):
    chunks = [{"prompt_token_ids": [1, 2], "choices": [{"delta": {"role": "assistant"}}]}]
    for token_id, entry in enumerate(LOGPROBS):
        choice = {"delta": {"content": entry["token"]}, "logprobs": {"content": [entry]}, "token_ids": [token_id]}
        chunks.append({"prompt_token_ids": None, "choices": [choice]})
    endpoint.set_handler("agent", lambda _: build_sse_response(*chunks, {"choices": [{"finish_reason": "stop"}]}))
    assert (await client_factory(stream=True).complete(PROMPT)).token_data == TokenData(
        prompt_token_ids=[1, 2], completion_token_ids=[0, 1], logprobs=[-0.5, -9999], tokens=["a", "b"]
    )


@pytest.mark.parametrize(
    ("choice_fields", "expected"),
    [
        ({}, None),
        ({"logprobs": {"content": "invalid"}, "token_ids": [10**30]}, None),
        ({"token_ids": [7]}, TokenData(completion_token_ids=[7])),
        (
            {"logprobs": {"content": [{"id": 7, "token": "a", "logprob": -1}]}},
            TokenData(completion_token_ids=[7], logprobs=[-1], tokens=["a"]),
        ),
    ],
)
async def test_only_valid_token_data_is_kept(endpoint, client_factory, choice_fields, expected):
    endpoint.set_handler("agent", lambda _: build_chat_response(**choice_fields))
    assert (await client_factory().complete(PROMPT)).token_data == expected


@pytest.mark.parametrize("stream", [False, True])
async def test_responses_logprobs_are_kept_and_not_sent_back(endpoint, client_factory, stream):
    item = {"type": "message", "content": [{"type": "output_text", "text": "ab", "logprobs": LOGPROBS}]}
    endpoint.set_handler("agent", lambda request: build_responses_api_response(request, item))
    client = client_factory(format="responses", stream=stream)
    response = await client.complete(PROMPT)
    await client.complete([*PROMPT, response.message, *PROMPT])
    assert response.token_data == TokenData(logprobs=[-0.5, -9999], tokens=["a", "b"])
    assert (b"-0.5" in response.body, "-0.5" in str(endpoint.requests[1])) == (True, False)
