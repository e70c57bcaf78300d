"""Resolves each model's endpoint, and the API key and headers that may be sent to it."""

import os
from typing import Any
from urllib.parse import urlsplit

from thrice.common import InputError, is_secret_header
from thrice.core import Json, ModelSettings
from thrice.models import (
    PROVIDERS,
    ProviderProfile,
    find_provider_by_prefix,
    find_provider_by_url,
    get_catalog_context_window,
)
from thrice.run._base_urls import find_named_provider, get_default_provider, get_provider_url, resolve_location
from thrice.run._settings import Settings
from thrice.run._stored_formats import keep_stored_format

JUDGE_KEY_ENV = "THRICE_JUDGE_API_KEY"
USER_KEY_ENV = "THRICE_USER_API_KEY"
_OPTIONAL_KEY_VARIABLES = {"OPENAI_API_KEY", "ANTHROPIC_API_KEY", JUDGE_KEY_ENV, USER_KEY_ENV}
_CREDENTIAL_FIELDS = ("api_key", "api_key_env", "headers", "header_env")
_ENDPOINT_FIELDS = (*_CREDENTIAL_FIELDS, "base_url", "format", "stream", "catalog_context_window")


def resolve_endpoints(settings: Settings) -> Settings:
    """Return `settings` with a `base_url` for every model, and a key only where one is configured for that host.

    A model of a known provider also gets `provider`, `format`, `stream` and `catalog_context_window`. Resolving the
    result again does not change it.

    Raises:
        InputError: A provider is unknown or has no URL, a URL is invalid, or a header variable is not set.
    """
    named_providers = [find_named_provider(model, settings.base_url) for model in settings.models]
    models = []
    for model, profile in zip(settings.models, named_providers, strict=True):
        # The key of a hosted provider must not be sent to the URL of the other models.
        shared_url = settings.base_url if profile is None or profile.is_local else None
        models.append(_locate_model(model, profile, model.base_url or shared_url))
        models[-1] = keep_stored_format(model, models[-1], settings.out)
    has_single_host = len({_get_origin(model.base_url) for model in models}) == 1
    for index, (requested_model, profile) in enumerate(zip(settings.models, named_providers, strict=True)):
        if _has_key(requested_model):
            continue
        default_variable = None
        if profile is None and (has_single_host or not requested_model.base_url):
            default_variable = get_default_provider(requested_model).key_variable
        models[index] = _assign_key_variable(models[index], default_variable)
    shared_url = get_shared_url(settings)
    judge = user = None
    if settings.judge:
        judge = _resolve_auxiliary_model(settings.judge, models, shared_url, JUDGE_KEY_ENV)
        judge = keep_stored_format(settings.judge, judge, settings.out)
    if settings.user:
        if settings.judge and not settings.models:
            shared_url = shared_url or settings.judge.base_url
        user = _resolve_auxiliary_model(settings.user, [*models, judge] if judge else models, shared_url, USER_KEY_ENV)
        user = keep_stored_format(settings.user, user, settings.out)
    return settings.model_copy(update={"models": models, "judge": judge, "user": user or judge})


def resolve_second_judge(settings: Settings, judge: ModelSettings | Json | str) -> ModelSettings:
    """Resolve an additional `judge` against the resolved `settings`. On an unknown host, its key is `USER_KEY_ENV`."""
    (model,) = Settings.from_fields(models=[judge]).models
    others = [*settings.models, settings.judge] if settings.judge else settings.models
    shared_url = settings.base_url
    if others and not shared_url:
        shared_url = _remove_provider_url(others[0]).base_url
    return _resolve_auxiliary_model(model, others, shared_url, USER_KEY_ENV)


def restore_stored_settings(stored: Settings, new_judge_name: str | None = None) -> Settings:
    """Prepare `stored` settings for regrading, so that each model resolves to its stored endpoint and format.

    A host that had a literal key, or none, does not get the default key.

    Args:
        stored: The settings of a stored configuration.
        new_judge_name: The name of the model that will replace the judge. It may have a provider prefix.
    """
    models = []
    for model in stored.models:
        # Regrading calls no agent model, so its header variables are optional.
        header_env = {name: variable for name, variable in model.header_env.items() if os.environ.get(variable)}
        key_variable = model.api_key_env or JUDGE_KEY_ENV
        restored_model = update_model_settings(_pin_format(model), api_key_env=key_variable, header_env=header_env)
        models.append(restored_model if stored.base_url else _remove_provider_url(restored_model))
    judge = stored.judge and _pin_format(stored.judge)
    if judge and not stored.base_url and find_provider_by_prefix(new_judge_name or ""):
        judge = _remove_provider_url(judge)
    user = stored.user and update_model_settings(_pin_format(stored.user), header_env={})
    return stored.model_copy(update={"models": models, "judge": judge, "user": user})


def get_shared_url(settings: Settings) -> str | None:
    """Return the URL that the user set for a judge or user model that has none, if any."""
    if settings.base_url or not settings.models:
        return settings.base_url
    return settings.models[0].base_url


def update_model_settings(model: ModelSettings, **fields: Any) -> ModelSettings:
    """Return `model` with `fields` replaced. If the host changes, its API key and headers are removed."""
    current_fields = {name: getattr(model, name) for name in model.model_fields_set}
    removed_names: list[str] = []
    if model.base_url and _get_origin(fields.get("base_url", model.base_url)) != _get_origin(model.base_url):
        removed_names += _CREDENTIAL_FIELDS
        if model.provider in PROVIDERS and not PROVIDERS[model.provider].is_local:
            # Otherwise the provider's key variable would apply to the new host.
            removed_names += ["provider", "catalog_context_window"]
    if fields.get("name", model.name) != model.name:
        removed_names.append("catalog_context_window")
    for name in removed_names:
        current_fields.pop(name, None)
    return Settings.from_fields(models=[current_fields | fields]).models[0]


def replace_provider(model: ModelSettings, provider: str | None) -> ModelSettings:
    """Return `model` for another `provider`, without the URL, credentials and format of its current one."""
    fields = {name: getattr(model, name) for name in model.model_fields_set.difference(_ENDPOINT_FIELDS)}
    return Settings.from_fields(models=[fields | {"provider": provider}]).models[0]


def get_api_key(model: ModelSettings) -> str | None:
    """Return the API key of the resolved `model`, or None if its server may not require one.

    Raises:
        InputError: The key is invalid, its variable is not set, or the provider is hosted and there is no key.
    """
    profile = PROVIDERS.get(model.provider or "")
    if model.api_key:
        key = model.api_key.get_secret_value().strip()
    else:
        key = os.environ.get(model.api_key_env or "", "").strip()
    if not key and model.api_key_env:
        is_conventional = model.api_key_env in (*_OPTIONAL_KEY_VARIABLES, profile and profile.key_variable)
        requires_key = profile is not None and not profile.is_local and not _has_secret_header(model)
        if requires_key or not is_conventional:
            raise InputError(f"model {model.name!r} takes its key from {model.api_key_env}, which is not set")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"the key for model {model.name!r} contains a line break or a character outside ASCII")
    return key or None


def _locate_model(model: ModelSettings, named_provider: ProviderProfile | None, url: str | None) -> ModelSettings:
    model = update_model_settings(model, **resolve_location(model, named_provider, url))
    if model.header_env:
        model = update_model_settings(model, headers=model.headers | _read_header_variables(model))
    context_window = model.catalog_context_window or get_catalog_context_window(model)
    return update_model_settings(model, catalog_context_window=context_window) if context_window else model


def _read_header_variables(model: ModelSettings) -> dict[str, str]:
    headers = {}
    for name, variable in model.header_env.items():
        headers[name] = os.environ.get(variable, "").strip()
        if not headers[name]:
            raise InputError(f"model {model.name!r} takes its header {name} from {variable}, which is not set")
    return headers


def _resolve_auxiliary_model(
    model: ModelSettings, others: list[ModelSettings], shared_url: str | None, key_variable: str
) -> ModelSettings:
    """Resolve the judge or user `model`. It defaults to the agent's endpoint, and shares a key only with its host."""
    profile = find_named_provider(model, shared_url)
    default_variable: str | None = key_variable
    if model.base_url:
        model = _locate_model(model, profile, model.base_url)
    elif others and (profile is None or (model.provider and model.provider == others[0].provider)):
        model = _inherit_endpoint(model, others[0])
    elif profile:
        model = _locate_model(model, profile, None)
    else:
        default_variable = get_default_provider(model).key_variable
        model = _locate_model(model, None, shared_url)
    peer = _find_credential_peer(model, others)
    if peer and peer.headers and not model.headers:
        model = update_model_settings(model, headers=peer.headers, header_env=peer.header_env)
    if _has_key(model):
        return model
    if os.environ.get(key_variable):
        return update_model_settings(model, api_key_env=key_variable)
    # A stored model that had a literal key has `JUDGE_KEY_ENV`. If that is not set, the provider's variable applies.
    if peer and (peer.api_key_env != JUDGE_KEY_ENV or os.environ.get(JUDGE_KEY_ENV) or not model.provider):
        return update_model_settings(model, api_key=peer.api_key, api_key_env=peer.api_key_env)
    return _assign_key_variable(model, default_variable)


def _inherit_endpoint(model: ModelSettings, source: ModelSettings) -> ModelSettings:
    """Return `model` with the base URL, provider and wire format of the resolved `source`."""
    if "format" not in model.model_fields_set:
        model = update_model_settings(model, format=source.format)
    if source.provider and not find_provider_by_url(source.base_url or ""):
        model = update_model_settings(model, provider=source.provider)
    return _locate_model(model, PROVIDERS.get(model.provider or ""), source.base_url)


def _find_credential_peer(model: ModelSettings, others: list[ModelSettings]) -> ModelSettings | None:
    """Return the first of `others` at the host of `model`, unless it belongs to another provider behind that host."""
    for other in others:
        is_other_provider = model.provider and other.provider and model.provider != other.provider
        if _get_origin(other.base_url) == _get_origin(model.base_url) and not is_other_provider:
            return other
    return None


def _assign_key_variable(model: ModelSettings, default_variable: str | None) -> ModelSettings:
    """Assign the provider's key variable, or `default_variable` if there is no provider or only the default is set."""
    host_provider = find_provider_by_url(model.base_url or "")
    profile = host_provider or PROVIDERS.get(model.provider or "")
    if profile is None:
        return update_model_settings(model, api_key_env=default_variable)
    for variable in (profile.key_variable, profile.fallback_key_variable, default_variable):
        if variable and os.environ.get(variable):
            return update_model_settings(model, api_key_env=variable)
    return update_model_settings(model, api_key_env=profile.key_variable)


def _remove_provider_url(model: ModelSettings) -> ModelSettings:
    """Remove the `base_url` of the resolved `model` if its provider implies it, so that prefixes are read again."""
    profile = PROVIDERS.get(model.provider or "")
    if profile is None or profile.has_vendor_prefixes or model.base_url != get_provider_url(profile):
        return model
    return model.model_copy(update={"base_url": None})


def _pin_format(model: ModelSettings) -> ModelSettings:
    return update_model_settings(model, format=model.format, stream=model.stream)


def _has_secret_header(model: ModelSettings) -> bool:
    """Return whether a header of `model` may authenticate its requests in place of an API key."""
    return any(is_secret_header(name, value.get_secret_value()) for name, value in model.headers.items())


def _has_key(model: ModelSettings) -> bool:
    return bool(model.api_key or model.api_key_env)


def _get_origin(url: str | None) -> tuple[str, str]:
    parts = urlsplit(url or "")
    return parts.scheme, parts.netloc.lower()
