"""Parsing of a server's type, slot count and processing times."""

import json

import pytest

from thrice.core import ModelSettings
from thrice.models._server_info import ServerInfo, ServerKind, get_server_info, identify_server, read_server_timings
from thrice.models._service_time import ServerTimings

TIMED_BODY = b'{"choices":[],"timings":{"prompt_n":31,"prompt_ms":500.0,"predicted_n":2,"predicted_ms":25}}'


@pytest.mark.parametrize(
    ("settings", "expected_info"),
    [
        ({"provider": "openai", "base_url": "https://api.openai.com/v1"}, ServerInfo(ServerKind.HOSTED)),
        ({"provider": "openai", "base_url": "http://127.0.0.1:8000/v1"}, ServerInfo(ServerKind.UNKNOWN)),
        ({"base_url": "https://example.com/v1"}, ServerInfo(ServerKind.UNKNOWN)),
        ({"provider": "vllm"}, ServerInfo(ServerKind.LOCAL)),
        ({"provider": "ollama"}, ServerInfo(ServerKind.LOCAL, 1)),
        ({"provider": "ollama", "max_in_flight": 4}, ServerInfo(ServerKind.LOCAL, 4)),
    ],
)
def test_settings_determine_the_server_kind(settings, expected_info):
    assert get_server_info(ModelSettings(name="agent", **settings)) == expected_info


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("documents", "expected_info"),
    [
        ({}, ServerInfo(ServerKind.UNKNOWN)),
        ({"v1/models": {"data": [{"owned_by": "acme"}]}}, ServerInfo(ServerKind.UNKNOWN)),
        ({"v1/models": {"data": [{"owned_by": "library"}]}}, ServerInfo(ServerKind.LOCAL, 1)),
        ({"v1/models": {"data": [{"owned_by": "llamacpp"}]}}, ServerInfo(ServerKind.LOCAL)),
        (
            {"v1/models": {"data": [{"owned_by": "llamacpp"}]}, "props": {"total_slots": 2}},
            ServerInfo(ServerKind.LOCAL, 2),
        ),
    ],
)
async def test_server_is_identified_by_its_metadata(documents, expected_info):
    async def fetch_metadata(path):
        return json.dumps(documents[path]).encode() if path in documents else b"<html>"

    assert await identify_server(ModelSettings(name="agent"), fetch_metadata) == expected_info


@pytest.mark.parametrize("body", [TIMED_BODY, b"data: {}\n\ndata: " + TIMED_BODY + b"\n\ndata: [DONE]\n\n"])
def test_timings_are_read_from_responses_and_streams(body):
    assert read_server_timings(body) == ServerTimings(31, 0.5, 2, 0.025)


@pytest.mark.parametrize("body", [b"{}", b'{"timings":null}', TIMED_BODY.replace(b"500.0", b"-1"), TIMED_BODY[:-5]])
def test_invalid_timings_are_ignored(body):
    assert read_server_timings(body) is None
