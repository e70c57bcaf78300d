"""Inserts the secrets of `extra_body` into request bodies, which workers build with placeholders."""

from typing import Any

from thrice.common import InputError, redact_settings
from thrice.core import Json, ModelSettings
from thrice.models._json import decode_json, encode_json


class BodySecrets:
    """The fields of a model's `extra_body` that contain secrets.

    Raises:
        InputError: `settings` were read from a stored run, and have a placeholder in `extra_body` or `headers`.
    """

    def __init__(self, settings: ModelSettings) -> None:
        if redacted_paths := settings.find_redacted_paths():
            raise InputError(
                f"model {settings.name!r} needs {', '.join(redacted_paths)}, which a run does not store because it is "
                "a secret; pass a file with this model's settings with --config FILE"
            )
        self._fields = _select_secret_fields(settings.extra_body)

    def insert_into(self, body: bytes) -> bytes:
        """Return the JSON `body` with the secret fields set. A placeholder elsewhere, as in a message, is kept."""
        if not self._fields:
            return body
        return encode_json(_merge_fields(decode_json(body), self._fields))


def _select_secret_fields(fields: Json) -> Json:
    secret_fields = {}
    for name, value in fields.items():
        if redact_settings(value, str(name)) != value:
            secret_fields[name] = _select_secret_fields(value) if isinstance(value, dict) else value
    return secret_fields


def _merge_fields(base: Any, overrides: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(overrides, dict)):
        return overrides
    return base | {name: _merge_fields(base.get(name), value) for name, value in overrides.items()}
