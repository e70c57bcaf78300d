"""The JSON Schemas of task.yaml and suite.yaml, for editors."""

import json
from pathlib import Path

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from thrice.core import Json
from thrice.grading.checks import CHECKS
from thrice.suites.native._spec import SuiteSpec, TaskSpec


class _SchemaGenerator(GenerateJsonSchema):
    """Omits the `title` of each field."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def build_schemas() -> dict[str, Json]:
    """Return the JSON Schemas of task.yaml and suite.yaml, by file name."""
    dialect = {"$schema": _SchemaGenerator.schema_dialect}
    return {
        "task.schema.json": dialect | _build_task_schema(),
        "suite.schema.json": dialect | SuiteSpec.model_json_schema(schema_generator=_SchemaGenerator),
    }


def write_schemas(directory: Path) -> None:
    """Write the schemas from `build_schemas` to files in `directory`, which must exist."""
    for name, schema in build_schemas().items():
        (directory / name).write_text(json.dumps(schema, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def _build_task_schema() -> Json:
    check_classes = {name: CHECKS.load(name) for name in CHECKS.bundled}
    models: list[type[BaseModel]] = [TaskSpec, *check_classes.values()]
    references, combined_schema = models_json_schema(
        [(model, "validation") for model in models], schema_generator=_SchemaGenerator
    )
    definitions = combined_schema["$defs"]
    definitions["Check"] = {
        "type": "object",
        "required": ["type"],
        "properties": {"type": {"type": "string", "examples": list(check_classes)}},
        "allOf": [
            {"if": {"properties": {"type": {"const": name}}}, "then": references[check_class, "validation"]}
            for name, check_class in check_classes.items()
        ],
    }
    return {**definitions.pop(TaskSpec.__name__), "$defs": definitions}
