"""Parses the suite options, which are the `prompt` and `media` sections of a Claw-Eval config."""

from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from thrice.common import InputError, format_unknown_name
from thrice.core import Json
from thrice.suites.claw_eval._checkout import Checkout

_SECTION_CLASS_NAMES = {"prompt": "PromptConfig", "media": "MediaConfig"}


@dataclass(frozen=True)
class ClawEvalOptions:
    """Instances of the checkout's `PromptConfig` and `MediaConfig`."""

    prompt: Any
    media: Any

    @classmethod
    def parse(cls, checkout: Checkout, options: Json) -> ClawEvalOptions:
        """Validate `options`. Raise `InputError` for an unknown key or an invalid value."""
        for name in options:
            if name not in _SECTION_CLASS_NAMES:
                raise InputError(format_unknown_name("Claw-Eval option", name, _SECTION_CLASS_NAMES))
        return cls(
            prompt=_parse_section(checkout, "prompt", options.get("prompt") or {}),
            media=_parse_section(checkout, "media", options.get("media") or {}),
        )

    def list_protocol_deviations(self) -> list[str]:
        """Describe each section that differs from the checkout's defaults."""
        sections = {"prompt": self.prompt, "media": self.media}
        return [f"custom `{name}` settings" for name, section in sections.items() if section != type(section)()]


def _parse_section(checkout: Checkout, name: str, values: Any) -> Any:
    section_class = getattr(checkout.config, _SECTION_CLASS_NAMES[name])
    try:
        section = section_class.model_validate(values)
    except ValidationError as error:
        first_error = error.errors()[0]
        key_path = ".".join(map(str, (name, *first_error["loc"])))
        raise InputError(f"options.{key_path}: {first_error['msg']}") from error
    for key in values:
        if key not in section_class.model_fields:
            raise InputError(f"options.{name}: {format_unknown_name('key', key, section_class.model_fields)}")
    return section
