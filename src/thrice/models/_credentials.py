"""Builds an endpoint's request headers, and redacts their secret values from what the endpoint returns."""

import re

from thrice.core import Misconfigured, ModelSettings
from thrice.models._body_secrets import BodySecrets
from thrice.models._formats import get_codec
from thrice.models._json import encode_json
from thrice.models._providers import get_provider_profile

_MIN_SECRET_LENGTH = 8
_MIN_ALPHABETIC_SECRET_LENGTH = 16
_REDACTED_KEY = "[key]"
_AUTHORIZATION_SCHEME = re.compile(r"^(bearer|basic|token) +", re.IGNORECASE)
_CREDENTIAL_HEADER_NAME = re.compile(r"auth|key|token|secret|cookie|pass|credential|signature", re.IGNORECASE)


class Credentials:
    """The API key and the headers of one endpoint.

    Attributes:
        headers: The headers of every request. `settings.headers` override the profile's and the wire format's.
        has_key: Whether an API key is sent.

    Raises:
        Misconfigured: `api_key` cannot be sent in an HTTP request.
    """

    def __init__(self, settings: ModelSettings, api_key: str) -> None:
        if not (api_key.isascii() and api_key.isprintable()):
            raise Misconfigured(f"the API key for {settings.name!r} contains a line break or a non-ASCII character")
        self.has_key = bool(api_key)
        self._placeholder_key = "" if _is_secret(api_key) else api_key
        profile = get_provider_profile(settings)
        self.headers = get_codec(settings.format).build_headers(None if profile.key_header else api_key)
        if profile.key_header and api_key:
            self._set_header(profile.key_header, api_key)
        for name, value in profile.headers.items():
            self._set_header(name, value)

        self.body_secrets = BodySecrets(settings)
        secrets = {api_key, *settings.find_secrets().values()}
        response_secrets = set(secrets)
        for name, secret_value in settings.headers.items():
            value = secret_value.get_secret_value().strip()
            self._set_header(name, value)
            secret = _AUTHORIZATION_SCHEME.sub("", value)
            secrets.add(secret)
            # Redacting a value such as a date or a project name from the model's output could change its score.
            if _CREDENTIAL_HEADER_NAME.search(name) or _is_opaque_token(secret):
                response_secrets.add(secret)
        # Longest first, because one secret may contain another.
        self._secrets = sorted(filter(_is_secret, secrets), key=len, reverse=True)
        self._encoded_secrets = [encode_json(secret)[1:-1] for secret in self._secrets]
        self._encoded_response_secrets = [
            encode_json(secret)[1:-1] for secret in self._secrets if secret in response_secrets
        ]

    def redact_json(self, body: bytes, *, is_error: bool) -> bytes:
        """Redact the secrets in `body`, a JSON response in canonical encoding. In an error, redact all headers."""
        for secret in self._encoded_secrets if is_error else self._encoded_response_secrets:
            body = body.replace(secret, _REDACTED_KEY.encode())
        return body

    def redact_text(self, text: str) -> str:
        """Redact every secret in the error message `text`, and whole-word occurrences of a placeholder key."""
        for secret in self._secrets:
            text = text.replace(secret, _REDACTED_KEY)
        if self._placeholder_key:
            text = re.sub(rf"(?<![\w.\[-]){re.escape(self._placeholder_key)}(?![\w-])", _REDACTED_KEY, text)
        return text

    def _set_header(self, name: str, value: str) -> None:
        for existing_name in list(self.headers):
            if existing_name.lower() == name.lower():
                del self.headers[existing_name]
        self.headers[name] = value


def _is_secret(value: str) -> bool:
    """Return False for a placeholder such as `EMPTY` or `x`, whose redaction would alter the model's output."""
    min_length = _MIN_ALPHABETIC_SECRET_LENGTH if value.isalpha() else _MIN_SECRET_LENGTH
    return len(value) >= min_length


def _is_opaque_token(value: str) -> bool:
    """Return whether `value` is a long identifier with a digit, which a model does not write by coincidence."""
    is_identifier = len(value) >= _MIN_ALPHABETIC_SECRET_LENGTH and re.fullmatch(r"[\w.+/=-]+", value)
    return bool(is_identifier and re.search(r"\d", value))
