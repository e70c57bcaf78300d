from typing import Any

from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema


class StrictModel(BaseModel):
    """Base class of user-written formats. Unknown keys are errors, and field docstrings go into the JSON Schema.

    A choice from a `Literal` may be in any letter case, with a space, `-` or `_` between its words.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, use_attribute_docstrings=True, allow_inf_nan=False
    )

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler, /) -> CoreSchema:
        schema = handler(source)
        inner: Any = schema
        while inner["type"] != "model-fields" and "schema" in inner:
            inner = inner["schema"]
        for field in inner.get("fields", {}).values():
            field["schema"] = _allow_case_insensitive_literals(field["schema"])
        return schema


def _allow_case_insensitive_literals(schema: Any) -> Any:
    if schema["type"] == "literal" and len(schema["expected"]) > 1:
        choices = {_normalize_choice(choice): choice for choice in schema["expected"] if isinstance(choice, str)}
        return core_schema.no_info_before_validator_function(
            lambda value: choices.get(_normalize_choice(value), value) if isinstance(value, str) else value, schema
        )
    if schema["type"] == "model":
        return schema
    parts = [part for part in ("schema", "items_schema", "keys_schema", "values_schema") if part in schema]
    return schema | {
        part: _allow_case_insensitive_literals(schema[part]) for part in parts if isinstance(schema[part], dict)
    }


def _normalize_choice(text: str) -> str:
    return text.strip().lower().replace("-", " ").replace("_", " ")
