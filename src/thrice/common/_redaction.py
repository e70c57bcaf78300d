"""Replaces known secrets with placeholders such as `[redacted-key:SERP_KEY]`, and restores them for graders."""

import base64
import copy
import dataclasses
import json
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, cast
from urllib.parse import quote, quote_plus

import msgspec

_JSON_STRING = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"')
_MIN_TRUNCATED_LENGTH = 16
_MAX_JSON_DEPTH = 3
_BASE64_GROUP_BYTES = 3
_MIN_BASE64_LENGTH = 12


class _Substitution:
    """Replaces each key of `table` with its value, in one pass and longest key first."""

    def __init__(self, table: Mapping[str, str]) -> None:
        self._table = {_encode_text(old): _encode_text(new) for old, new in table.items()}
        self._json_needles = [_encode_text(json.dumps(old, ensure_ascii=False)[1:-1]) for old in table]

    def replace_bytes(self, content: bytes) -> bytes:
        # `in` is many times faster than a regular expression, and nearly all content has no match.
        matches = sorted((old for old in self._table if old in content), key=len, reverse=True)
        if not matches:
            return content
        return re.sub(b"|".join(map(re.escape, matches)), lambda match: self._table[match[0]], content)

    def replace_in_json(self, content: bytes) -> bytes:
        """Replace only inside the strings of `content`, so that it stays valid JSON."""
        if not any(needle in content for needle in self._json_needles):
            return content
        return _JSON_STRING.sub(self._replace_in_literal, content)

    def _replace_in_literal(self, literal: re.Match[bytes]) -> bytes:
        try:
            original = _encode_text(json.loads(literal[0]))
        except ValueError:
            return self.replace_bytes(literal[0])
        replaced = self.replace_bytes(original)
        if replaced == original:
            return literal[0]
        return msgspec.json.encode(replaced.decode(errors="replace"))


class Redactor:
    """A set of secrets. With none, every method returns its argument unchanged.

    `redact_*` is for messages and results, and is idempotent. `mask_*` is for evidence: `restore_*` reverses it
    exactly, so that a grader's verdict does not depend on what is a secret.

    Args:
        secrets: The secrets by name, as `find_secrets` returns them.
    """

    def __init__(self, secrets: Mapping[str, str] | None = None) -> None:
        self._placeholders: dict[str, str] = {}
        """By each encoding of each secret."""
        self._truncated_placeholders: dict[str, str] = {}
        self.secrets: dict[str, str] = {}
        self.add_secrets(secrets or {})

    def __bool__(self) -> bool:
        return bool(self._placeholders)

    def add_secrets(self, secrets: Mapping[str, str]) -> None:
        """Add `secrets`. If a name is reused, both values are redacted, and the new one is restored."""
        if secrets.items() <= self.secrets.items():
            return
        for name, secret in secrets.items():
            self.secrets[name] = secret
            label = re.sub(r"[^\w.-]", "_", name)
            for encoding, text in _list_encodings(secret).items():
                self._placeholders.setdefault(text, f"[redacted-key:{label}{encoding}]")
            # Excerpts in messages end in an ellipsis, which can be inside a secret.
            for length in range(_MIN_TRUNCATED_LENGTH, min(len(secret), 200)):
                self._truncated_placeholders[secret[:length]] = f"[redacted-key:{label}]"
        # An agent that writes a placeholder must not be credited with the secret, so a literal one is escaped.
        escapes = {placeholder: f"{placeholder[:-1]}:literal]" for placeholder in self._placeholders.values()}
        masks = self._placeholders | escapes
        self._redaction = _Substitution(self._placeholders)
        self._masking = _Substitution(masks)
        self._restoration = _Substitution({placeholder: text for text, placeholder in masks.items()})

    def redact_text(self, text: str) -> str:
        """Redact the secrets in `text`, including one that an ellipsis truncates."""
        if not self:
            return text
        original = _encode_text(text)
        replaced = self._redaction.replace_bytes(original)
        if replaced != original:
            text = replaced.decode(errors="surrogatepass")
        if "…" in text or "..." in text:
            for prefix, placeholder in self._truncated_placeholders.items():
                if prefix in text:
                    text = text.replace(f"{prefix}…", f"{placeholder}…").replace(f"{prefix}...", f"{placeholder}...")
        return text

    def redact_json(self, content: bytes) -> bytes:
        """Redact the secrets in the strings of the JSON or JSON Lines `content`."""
        return self._redaction.replace_in_json(content) if self else content

    def redact_object[T](self, value: T) -> T:
        """Redact the strings in nested collections, structs and dataclasses. Only exceptions are modified in place."""
        return cast(T, _map_strings(value, self.redact_text)) if self else value

    def redact_stream(self, content: bytes) -> tuple[bytes, bytes]:
        """Return the redacted start of `content`, and the remainder that the next chunk could complete to a secret."""
        if not self:
            return content, b""
        content = self._redaction.replace_bytes(content)
        end = len(content)
        for secret in map(_encode_text, self._placeholders):
            start = content.find(secret[:1], max(0, len(content) - len(secret) + 1))
            while start != -1 and not secret.startswith(content[start:]):
                start = content.find(secret[:1], start + 1)
            if start != -1:
                end = min(end, start)
        return content[:end], content[end:]

    def mask_bytes(self, content: bytes) -> bytes:
        return self._masking.replace_bytes(content) if self else content

    def restore_bytes(self, content: bytes) -> bytes:
        return self._restoration.replace_bytes(content) if self else content

    def mask_json(self, content: bytes) -> bytes:
        return self._masking.replace_in_json(content) if self else content

    def restore_json(self, content: bytes) -> bytes:
        return self._restoration.replace_in_json(content) if self else content


PROCESS_REDACTOR = Redactor()
"""The secrets that this process has received. They are kept after a run, whose exception may be printed later."""


def _encode_text(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _list_encodings(secret: str) -> dict[str, str]:
    """Return the forms in which programs print `secret`, by the suffix of their placeholder."""
    content = os.fsencode(secret)
    encodings = {
        "": secret,
        ":json": json.dumps(secret)[1:-1],
        ":json-slash": json.dumps(secret)[1:-1].replace("/", "\\/"),
        ":repr": repr(secret)[1:-1],
        ":url": quote(content, safe=""),
        ":url-path": quote(content),
        ":url-form": quote_plus(content),
        ":lower": secret.lower(),
    }
    # JSON is often nested: a tool's output in a call's arguments, in the evidence of a judge request.
    for suffix, text in list(encodings.items()):
        escaped_text = text
        for depth in range(1, _MAX_JSON_DEPTH + 1):
            escaped_text = json.dumps(escaped_text, ensure_ascii=False)[1:-1]
            encodings[f"{suffix}:escaped-{depth}"] = escaped_text
    # In `Basic base64(user:key)`, the key starts at any of three offsets. Only its complete groups are predictable.
    for offset in range(_BASE64_GROUP_BYTES):
        group_count = (len(content) - offset) // _BASE64_GROUP_BYTES
        text = base64.b64encode(content[offset : offset + group_count * _BASE64_GROUP_BYTES]).decode()
        if len(text) >= _MIN_BASE64_LENGTH:
            encodings[f":base64-{offset}"] = text
    return encodings


def _map_strings(value: Any, function: Callable[[str], str]) -> Any:
    """Apply `function` to the strings in `value`. Objects of other types are returned as they are."""
    if isinstance(value, str):
        return function(value)
    if type(value) is dict:
        return {_map_strings(key, function): _map_strings(item, function) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        items = [_map_strings(item, function) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if isinstance(value, BaseException):
        value.args = _map_strings(value.args, function)
        vars(value).update(_map_strings(vars(value), function))
    elif isinstance(value, msgspec.Struct):
        return msgspec.structs.replace(value, **_map_strings(msgspec.structs.asdict(value), function))
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(value, field.name, _map_strings(getattr(value, field.name), function))
    return value
