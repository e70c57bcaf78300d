"""Request headers, and the redaction of their values."""

import pytest

from support.endpoint import build_error_response, build_text_message
from thrice.core import Message, Misconfigured
from thrice.models import ProviderProfile
from thrice.models._providers import PROVIDERS

pytestmark = pytest.mark.anyio
PROMPT = [Message.of("user", "hi")]
TOKEN = "gw-0123456789"


async def test_profile_and_user_headers_are_sent(endpoint, client_factory, monkeypatch):
    profile = ProviderProfile(name="test", key_header="api-key", headers={"X-Title": "Thrice", "X-Tier": "default"})
    monkeypatch.setitem(PROVIDERS, "test", profile)
    endpoint.set_script(build_text_message("ok"))
    await client_factory(provider="test", key="k", headers={"x-tier": "flex"}).complete(PROMPT)
    (headers,) = endpoint.headers
    assert (headers["api-key"], headers["X-Title"], headers.getall("X-Tier")) == ("k", "Thrice", ["flex"])
    assert "Authorization" not in headers


async def test_header_values_are_redacted_from_errors(endpoint, client_factory):
    endpoint.set_handler("agent", lambda _: build_error_response(401, f"{TOKEN} is invalid for project-12"))
    with pytest.raises(Misconfigured, match=r"\[key\] is invalid for \[key\]"):
        await client_factory(headers={"Authorization": f"Bearer {TOKEN}", "X-Project": "project-12"}).complete(PROMPT)


async def test_only_credentials_are_redacted_from_the_models_output(endpoint, client_factory):
    endpoint.set_script(build_text_message(f"{TOKEN} on 2026-01-01"))
    response = await client_factory(headers={"X-Auth": TOKEN, "X-Version": "2026-01-01"}).complete(PROMPT)
    assert response.message.text == "[key] on 2026-01-01"
