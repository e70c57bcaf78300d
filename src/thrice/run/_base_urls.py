"""Resolves the provider, the base URL and the wire format of a model."""

import os
import re
from typing import Any
from urllib.parse import urlsplit

from thrice.common import InputError
from thrice.core import ModelSettings
from thrice.models import PROVIDERS, ProviderProfile, find_provider_by_prefix, find_provider_by_url

_KEY_IN_QUERY = re.compile(r"[?&]([\w-]*(?:key|token|secret|password))=", re.IGNORECASE)
_VERSION_SEGMENT = re.compile(r"/v\d")
_PROVIDER_NAMES = ", ".join(PROVIDERS)


def find_named_provider(model: ModelSettings, inherited_url: str | None) -> ProviderProfile | None:
    """Return the provider that `model.provider` names, or else the prefix of its name if no base URL is set.

    Args:
        model: The unresolved settings.
        inherited_url: The URL that the user set for models that have none.

    Raises:
        InputError: `model.provider` is unknown.
    """
    if model.provider is not None:
        if model.provider not in PROVIDERS:
            raise InputError(f"unknown provider {model.provider!r}; choose from {_PROVIDER_NAMES}")
        return PROVIDERS[model.provider]
    profile = find_provider_by_prefix(model.name)
    if profile is None or model.base_url or inherited_url:
        return None
    ambient_url = _get_ambient_url(model)
    if not ambient_url or os.environ.get(profile.base_url_variable):
        return profile
    # The variable sets a base URL, where `anthropic/x` or `openai/x` may be the full name of a model.
    # The exception is the API of OpenAI or Anthropic, which has no such names.
    return profile if find_provider_by_url(ambient_url) is get_default_provider(model) else None


def resolve_location(model: ModelSettings, named_provider: ProviderProfile | None, url: str | None) -> dict[str, Any]:
    """Return the resolved `name`, `provider` and `base_url` of `model`, and the provider's defaults that apply to it.

    Args:
        model: The unresolved settings.
        named_provider: The result of `find_named_provider`.
        url: The base URL, or None for the default of the provider.

    Raises:
        InputError: There is no URL, the URL contains a key, or the name is invalid for the provider.
    """
    name = model.name
    if named_provider and model.provider is None:
        name = name.partition("/")[2]
        if not name:
            raise InputError(f"model {model.name!r} has no name after the provider; expected PROVIDER/NAME")
    url = url or _get_default_url(model, named_provider)
    if match := _KEY_IN_QUERY.search(url):
        raise InputError(f"a URL is stored with the run, so it must not contain `{match[1]}=`; use api_key_env")
    fields: dict[str, Any] = {"name": name, "base_url": url}
    profile = named_provider or find_provider_by_url(url)
    if profile is None:
        return fields
    fields["provider"] = profile.name
    defaults = {"format": model.format, "stream": model.stream}
    if named_provider or _accepts_provider_defaults(model, profile, url):
        defaults = {"format": profile.format, "stream": profile.stream}
    if {"audio", "video"} & set(model.modalities or ()) and defaults["format"] == "responses":
        # Only the `chat` format carries audio and video.
        defaults["format"] = "chat"
    for field_name, default in defaults.items():
        fields[field_name] = getattr(model, field_name) if field_name in model.model_fields_set else default
    return fields


def get_default_provider(model: ModelSettings) -> ProviderProfile:
    """Return the provider whose URL and key variables apply to a `model` that names no provider."""
    return PROVIDERS["anthropic" if model.format == "anthropic" else "openai"]


def get_provider_url(profile: ProviderProfile) -> str | None:
    """Return the base URL in the environment variables of `profile`, or else its default, if it has one."""
    for variable in (profile.base_url_variable, profile.url_variable):
        url = os.environ.get(variable or "", "").strip().rstrip("/")
        if not url:
            continue
        if profile.name == "dashscope":
            # dashscope 2.2.0, _config.py: the SDK expects the path of its native API in the same variable.
            url = url.removesuffix("/api/v1")
        return url if urlsplit(url).path else url + profile.api_path
    origin = os.environ.get(profile.origin_variable or "", "").strip().rstrip("/")
    if not origin:
        return profile.base_url
    if "://" not in origin and profile.is_local:
        # ollama 0.6.5, _client.py, `_parse_host`: the scheme, the host and the port are optional.
        default = urlsplit(profile.base_url or "")
        host, port = re.split(r":(?=\d+$)|$", origin)[:2]
        origin = f"http://{host or default.hostname}:{port or default.port}"
    return origin if _VERSION_SEGMENT.search(urlsplit(origin).path) else origin + profile.api_path


def _get_default_url(model: ModelSettings, named_provider: ProviderProfile | None) -> str:
    if named_provider:
        url = get_provider_url(named_provider)
        if url is None:
            variable = named_provider.origin_variable
            raise InputError(f"provider {named_provider.name} has no default URL; set {variable} or pass --base-url")
        return url
    ambient_url = _get_ambient_url(model)
    if ambient_url:
        return ambient_url
    if "/" in model.name:
        raise InputError(
            f"model {model.name!r} has no known provider; pass --base-url, or use one of the prefixes {_PROVIDER_NAMES}"
        )
    return _get_default_url(model, get_default_provider(model))


def _get_ambient_url(model: ModelSettings) -> str | None:
    return os.environ.get("ANTHROPIC_BASE_URL" if model.format == "anthropic" else "OPENAI_BASE_URL")


def _accepts_provider_defaults(model: ModelSettings, profile: ProviderProfile, url: str) -> bool:
    """Return whether the format and streaming of `profile` apply to a `model` that only has its `url`."""
    # `extra_body` is written for one format, and another path on the host is another API.
    return not model.extra_body and urlsplit(url).path.rstrip("/") == profile.api_path
