"""Decides which values in settings and environment variables are secrets. docs/secrets.md lists the rules."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

REDACTED = "[redacted-key]"
"""Replaces a secret in stored settings. It is the same for every value, so rotating a key changes no hash."""

_MIN_SECRET_LENGTH = 8
_MIN_WORD_SECRET_LENGTH = 16

_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_NAME = re.compile(
    r"(password|passwd|passphrase|secret|apikey|credential)s?\b|\b(authorization|cookie)\b"
    r"|\b(api|access|auth|private|subscription|license|bearer|refresh|session) ?(key|token)s?\b"
)
_AMBIGUOUS_NAME = re.compile(r"\b(keys?|auth|pass|pwd|pat|sig|signature)\b|tokens?\b")
_ORDINARY_NAME = re.compile(
    r"\b(cache|sort|partition|routing|idempotency|public|model|stop|eos|bos|pad|max|min) (key|token)s?\b"
    r"|\b(file|path|dir|directory|env|var|variable|name|url|uri|endpoint|host|id|ids|type|header|field|prefix|mode"
    r"|method|scheme|provider|region|version|user|username|model|limit|count|budget)$"
)
_ORDINARY_VALUE = re.compile(
    r"(~|\.{0,2})/(?![A-Za-z0-9+/]{39,}=*$).*"  # A path. A base64 key can also start with a slash.
    r"|[a-z][a-z0-9+.-]*://.*"
    r"|[A-Z]+(_[A-Z]+)+"  # The name of a variable.
    r"|.*\$\{\w+\}.*|\$[A-Za-z_]+"  # A template.
    r"|<.*>|\{.*\}|.*\[redacted-key[\]:].*",
    re.DOTALL,
)
_WORDS_OR_NUMBER = re.compile(r"[A-Za-z_-]+|[0-9]+")
_RANDOM_TEXT = re.compile(
    r"(?<![A-Za-z0-9])(?=[A-Za-z]*[0-9])(?=[0-9]*[A-Za-z])[A-Za-z0-9]{12}"
    r"|[A-Za-z]{24}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
)
_KNOWN_KEY_FORMAT = re.compile(
    r"(?<![\w/.-])(?:(?:sk-|[sr]k_(?:live|test)_|gh[opsu]_|github_pat_|glpat-|hf_|gsk_|xai-|xox[abp]-|tvly-|AIza)"
    r"[\w-]{16,}|AKIA[A-Z0-9]{16}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})"
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----\s*(.+?)\s*-----END ", re.DOTALL)
_AUTHORIZATION = re.compile(r"\b(?:Bearer|bearer|Basic|Token) +([\w.~+/=-]+)")
_URL_CREDENTIALS = re.compile(r"://([^\s/:@]*):([^\s/]+)@")
_ASSIGNMENT = re.compile(r"""(?<![\w-])(?=([\w-]+)["']?(?:=|: ?)["']?([^\s"'&;,]+))""")


def find_secrets(value: Any, path: str) -> dict[str, str]:
    """Find the secrets in the JSON-like `value`, such as a model's `extra_body` or a mapping of variables.

    Args:
        value: The data to search.
        path: The name of `value`, or an empty string.

    Returns:
        Each secret, under a unique name that starts with its key path, such as `extra_body.api_key`.
    """
    secrets = {}
    for key_path, name, text in _iter_strings(value, path, ""):
        parts = _find_secret_parts(name, text)
        for part in list(parts):
            parts += _list_derived_secrets(part, text)
        for index, part in enumerate(dict.fromkeys(parts)):
            secrets[f"{key_path}.{index + 1}" if index else key_path] = part
    return secrets


def find_header_secrets(headers: dict[str, str]) -> dict[str, str]:
    """Like `find_secrets` with the path `headers`, and with the wider rule of `is_secret_header`."""
    secrets = {}
    for name, value in headers.items():
        if is_secret_header(name, value) and _can_be_secret(value):
            secrets[f"headers.{name}"] = value
    return secrets | find_secrets(headers, "headers")


def redact_settings(value: Any, name: str = "") -> Any:
    """Return a copy of the JSON-like `value`, whose key is `name`, with `REDACTED` in place of each secret."""
    if isinstance(value, dict):
        return {key: redact_settings(item, str(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [redact_settings(item, _get_item_name(value, index, name)) for index, item in enumerate(value)]
    if isinstance(value, str):
        for part in sorted(_find_secret_parts(name, value), key=len, reverse=True):
            value = value.replace(part, f":{REDACTED}@" if _is_delimited_password(part) else REDACTED)
    return value


def find_redacted_paths(value: Any, path: str) -> list[str]:
    """Return the key path of each string in the JSON-like `value`, whose name is `path`, that was redacted."""
    return [key_path for key_path, _, text in _iter_strings(value, path, "") if re.search(r"\[redacted-key[\]:]", text)]


def is_secret_header(name: str, value: str) -> bool:
    """Return True if the whole `value` of an HTTP header is a secret.

    The rule is wider than for other settings, because gateways name their key headers freely.
    """
    words = _split_name(name)
    has_secret_name = _SECRET_NAME.search(words) or _AMBIGUOUS_NAME.search(words)
    return bool(value and has_secret_name and not _ORDINARY_NAME.search(words)) or _is_random_token(value)


def _split_name(name: str) -> str:
    """Return the words of `name` in lower case: `x api key` for `X-Api-Key` and for `xApiKey`."""
    return " ".join(_NAME_WORD.findall(name)).lower()


def _is_random_token(text: str) -> bool:
    """Return True if `text` is one token that looks generated, unlike a model name, a version, a path or a URL."""
    return _can_be_secret(text) and " " not in text and bool(_RANDOM_TEXT.search(text))


def _iter_strings(value: Any, path: str, name: str) -> Iterator[tuple[str, str, str]]:
    """Yield the key path, the name and the text of each string in `value`."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _iter_strings(item, f"{path}.{key}".removeprefix("."), str(key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _iter_strings(item, f"{path}.{index}", _get_item_name(value, index, name))
    elif isinstance(value, str):
        yield path, name, value


def _get_item_name(items: list[Any], index: int, list_name: str) -> str:
    """Return the flag before an item, as in `["--api-key", KEY]`, or else `list_name`."""
    previous_item = items[index - 1] if index else None
    if isinstance(previous_item, str) and re.fullmatch(r"--[\w-]+", previous_item) and str(items[index])[:1] != "-":
        return previous_item
    return list_name


def _find_secret_parts(name: str, text: str) -> list[str]:
    """Return the substrings of `text`, the value of `name`, that are secrets."""
    text = text.strip()
    parts = _PRIVATE_KEY.findall(text)
    for token in _AUTHORIZATION.findall(text):
        if _is_random_token(token) or (text.endswith(token) and _is_named_secret(name, token)):
            parts.append(token)
    if not parts and _is_named_secret(name, text):
        parts.append(text)
    for _, password in _URL_CREDENTIALS.findall(text):
        if _can_be_secret(password):
            parts.append(password)
        elif not _ORDINARY_VALUE.fullmatch(password):
            # A short password is also an ordinary word, so it is a secret only between its delimiters.
            parts.append(f":{password}@")
    for inner_name, inner_value in _ASSIGNMENT.findall(text):
        if _is_named_secret(inner_name, inner_value):
            parts.append(inner_value)
    for key in _KNOWN_KEY_FORMAT.findall(text):
        if re.search("[0-9A-Z]", key):
            parts.append(key)
    return parts


def _list_derived_secrets(secret: str, text: str) -> list[str]:
    """Return the other values that a program derives from `secret`, which is a substring of `text`."""
    derived = []
    for item in re.split(r"[,\n]", secret):
        if _is_random_token(item.strip()):
            derived.append(item.strip())
    for user, password in _URL_CREDENTIALS.findall(text):
        if secret in (password, f":{password}@"):
            derived.append(base64.b64encode(unquote(f"{user}:{password}").encode()).decode())
            derived.append(unquote(password))
    if f"Basic {secret}" in text:
        with suppress(ValueError):
            derived.append(base64.b64decode(secret).decode().partition(":")[2])
    return [value for value in derived if _can_be_secret(value)]


def _is_named_secret(name: str, text: str) -> bool:
    words = _split_name(name)
    if _ORDINARY_NAME.search(words) or not _can_be_secret(text):
        return False
    if _SECRET_NAME.search(words):
        return " " not in text or bool(re.search(r"(password|passphrase|cookie|authorization)$", words))
    if not _AMBIGUOUS_NAME.search(words) or " " in text:
        return False
    # `SERP_KEY` is an environment variable, and so a credential. An option such as `output_key` often names a field.
    if name.isupper() and words.endswith(("key", "token", "pass")):
        return True
    return _is_random_token(text) or (len(text) >= _MIN_WORD_SECRET_LENGTH and bool(re.search("[0-9]{3}", text)))


def _can_be_secret(text: str) -> bool:
    """Return False for a placeholder such as `EMPTY` or `lm-studio`, a number, a path, a URL or a template."""
    min_length = _MIN_WORD_SECRET_LENGTH if _WORDS_OR_NUMBER.fullmatch(text) else _MIN_SECRET_LENGTH
    return len(text) >= min_length and not _ORDINARY_VALUE.fullmatch(text)


def _is_delimited_password(part: str) -> bool:
    return part.startswith(":") and part.endswith("@")
