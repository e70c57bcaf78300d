"""Applies the flags for models, the sandbox and suite options to the settings of a config file."""

from dataclasses import asdict
from typing import Any, Literal
from urllib.parse import urlsplit

from thrice.cli._common import drop_unset_flags
from thrice.cli._model_flags import ModelFlags
from thrice.common import InputError
from thrice.core import ModelSettings
from thrice.models import PROVIDERS
from thrice.run import (
    Settings,
    find_named_provider,
    get_provider_url,
    get_shared_url,
    parse_options,
    replace_provider,
    resolve_endpoints,
    update_model_settings,
)

_PRICE_FIELDS = ("input", "output", "cache_read", "cache_write")


def apply_model_flags(settings: Settings, flags: ModelFlags) -> Settings:
    """Return `settings` with the agent models `flags.names`, and with the other `flags` applied to each of them.

    A name selects the configured model with that name or label. Any other name inherits the settings of the
    configured model, if there is exactly one.

    Raises:
        InputError: A value is invalid, or a key or header would be sent to several hosts.
    """
    models = settings.models
    if flags.names:
        models_by_name = {name: model for model in settings.models for name in (model.name, model.label)}
        template = settings.models[0] if len(settings.models) == 1 else None
        inherited_url = flags.base_url or settings.base_url
        models = [models_by_name.get(name) or _derive_model(template, name, inherited_url) for name in flags.names]
    overridden_models = [_override_model_endpoint(model, settings, flags.base_url, flags.provider) for model in models]
    changes: dict[str, Any] = {"models": [_apply_setting_flags(model, flags) for model in overridden_models]}
    if flags.base_url is not None:
        changes["base_url"] = flags.base_url
        # A judge or user model with its own API key keeps the endpoint for which that key was configured.
        for role, model in (("judge", settings.judge), ("user", settings.user)):
            if model and _has_credentials(model):
                changes[role] = _pin_base_url(model, settings)
    settings = settings.with_changes(**changes)
    if len(models) > 1 and (flags.headers or flags.header_env or flags.api_key_env):
        _validate_single_host(settings)
    return settings


def apply_role_flags(
    settings: Settings,
    role: Literal["judge", "user"],
    name: str | None,
    base_url: str | None,
    provider: str | None = None,
) -> Settings:
    """Return `settings` with the model for `role` set to `name` of `provider` at `base_url`.

    Raises:
        InputError: `base_url` or `provider` is set, but neither `name` nor `settings` specifies a model for `role`.
    """
    model: ModelSettings | None = getattr(settings, role)
    if name and (model is None or model.name != name):
        model = _derive_model(model, name, base_url or get_shared_url(settings))
    if base_url or provider:
        if model is None:
            raise InputError(f"--{role}-{'base-url' if base_url else 'provider'} needs --{role}-model")
        model = _override_model_endpoint(model, settings, base_url or None, provider)
    return settings.with_changes(**{role: model})


def apply_outage_timeout(settings: Settings, timeout_sec: float | None) -> Settings:
    """Return `settings` with `timeout_sec`, unless it is None, as the outage timeout of the judge and user models."""
    changes = {}
    for role, model in (("judge", settings.judge), ("user", settings.user)):
        if model and timeout_sec is not None:
            changes[role] = update_model_settings(model, outage_timeout_sec=timeout_sec)
    return settings.with_changes(**changes)


def apply_suite_flags(settings: Settings, options: list[str] | None, sandbox: str | None, **fields: Any) -> Settings:
    """Return `settings` with the `NAME=VALUE` suite `options`, the `sandbox` kind and the `fields` that are set."""
    return settings.with_changes(
        options=settings.options | parse_options(options or []),
        sandbox=settings.sandbox.model_copy(update=drop_unset_flags(kind=sandbox)),
        **drop_unset_flags(**fields),
    )


def parse_endpoint_flags(same_model: bool, different_model: bool) -> str | None:
    """Return the `endpoint_change` setting of the two flags, if one is set. Raises `InputError` if both are."""
    if same_model and different_model:
        raise InputError("--same-model and --different-model exclude each other")
    if same_model:
        return "same_model"
    return "different_model" if different_model else None


def _derive_model(template: ModelSettings | None, name: str, inherited_url: str | None) -> ModelSettings:
    """Return the model `name` with the settings of `template`. Another provider does not inherit its credentials."""
    if template is None:
        return Settings.from_fields(models=[name]).models[0]
    model = update_model_settings(template, name=name, label=None, price=None)
    if template.base_url:
        return model
    template_provider = find_named_provider(template, inherited_url)
    prefixed_model = update_model_settings(model, provider=None)
    provider = find_named_provider(prefixed_model, inherited_url)
    if provider is template_provider:
        return prefixed_model
    if template.provider and template_provider and (provider is None or template_provider.has_vendor_prefixes):
        return model
    return replace_provider(model, None)


def _override_model_endpoint(
    model: ModelSettings, settings: Settings, base_url: str | None, provider: str | None
) -> ModelSettings:
    """Return `model` at `base_url` and `provider`. Its credentials are removed if its host changes."""
    if base_url is not None or not provider:
        model = _pin_base_url(model, settings)
    if provider and provider != model.provider and not model.base_url and (model.provider or base_url is None):
        model = replace_provider(model, provider)
    elif base_url is not None and not model.base_url and model.provider in PROVIDERS:
        model = update_model_settings(model, base_url=get_provider_url(PROVIDERS[model.provider]))
    return update_model_settings(model, **drop_unset_flags(base_url=base_url, provider=provider))


def _apply_setting_flags(model: ModelSettings, flags: ModelFlags) -> ModelSettings:
    changes = {}
    for name, value in asdict(flags).items():
        if value is not None and name not in ("names", "base_url", "provider"):
            changes[name] = value
    if flags.api_key_env:
        changes["api_key"] = None
    if flags.headers is not None or flags.header_env is not None:
        headers = _parse_headers("--header", flags.headers or [])
        header_env = {name: variable for name, variable in model.header_env.items() if name not in headers}
        changes["headers"] = model.headers | headers
        changes["header_env"] = header_env | _parse_headers("--header-env", flags.header_env or [])
    if flags.extra_body is not None:
        changes["extra_body"] = model.extra_body | parse_options(flags.extra_body)
    if flags.price is not None:
        changes["price"] = _parse_price(flags.price)
    return update_model_settings(model, **changes)


def _parse_headers(flag: str, pairs: list[str]) -> dict[str, str]:
    headers = {}
    for pair in pairs:
        name, separator, value = pair.partition("=")
        if not separator:
            # `pair` may contain a secret, so it is not quoted.
            raise InputError(f"{flag} expects a header name, `=` and a value")
        headers[name] = value
    return headers


def _parse_price(text: str) -> dict[str, float]:
    error = InputError(f"--price expects 2 to 4 numbers ({', '.join(_PRICE_FIELDS)}), not {text!r}")
    try:
        rates = [float(rate) for rate in text.split(",")]
    except ValueError:
        raise error from None
    if not 2 <= len(rates) <= len(_PRICE_FIELDS):
        raise error
    return dict(zip(_PRICE_FIELDS, rates, strict=False))


def _validate_single_host(settings: Settings) -> None:
    hosts = {urlsplit(model.base_url or "").netloc for model in resolve_endpoints(settings).models}
    if len(hosts) > 1:
        raise InputError(
            f"--header, --header-env and --api-key-env apply to one host, but the models are at "
            f"{', '.join(sorted(hosts))}; set them for each model in a config file"
        )


def _has_credentials(model: ModelSettings) -> bool:
    return bool(model.api_key or model.api_key_env or model.headers or model.header_env)


def _pin_base_url(model: ModelSettings, settings: Settings) -> ModelSettings:
    """Make the inherited `base_url` of a model with its own credentials explicit, so that a new URL drops them."""
    if model.base_url or model.provider or not _has_credentials(model):
        return model
    inherited_url = get_shared_url(settings)
    return update_model_settings(model, base_url=inherited_url) if inherited_url else model
