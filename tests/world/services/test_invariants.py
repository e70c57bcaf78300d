"""Invariants that every bundled service satisfies for arbitrary tool calls."""

import json
import random
import re
from pathlib import Path

import pytest

from thrice.world.kit import SERVICES, ServiceFactory
from thrice.world.kit._definition import inspect_service

pytestmark = pytest.mark.anyio
SERVICE_NAMES = sorted(SERVICES.bundled)
DOCUMENTATION_PATH = Path(__file__).parents[3] / "docs" / "services.md"
EDGE_CASE_VALUES = [
    None,
    "",
    " ",
    -1,
    0,
    10**400,
    1e308,
    0.001,
    [],
    [[]],
    [""],
    {},
    True,
    "x" * 600,
    "预算\n",
    "http://[",
    "%",
    "0001-01-01",
]
TIMES = ["2026-03-16T10:00", "2026-03-16T16:00Z", "2026-03-29T02:30", "2199-12-31T23:59-23:00", "1900-01-01T00:00"]
VALUES_BY_PARAMETER_PATTERN = {
    "to|cc|bcc|people|attendees|add|email|owner|requester": ["bo@example.com", "ny@example.com"],
    "start|end|at": TIMES,
    "since|until|due|due_by|date|expires|renewal|close_date": ["2026-03-05"],
    "timezone": ["Asia/Tokyo"],
    "schedule": ["*/5 * * * *", "0 0 31 2 *", "0 0 L * 5#5"],
    "warehouse|source|destination": ["main", "east"],
    "url": ["example.com/news", "example.com/old"],
    "link|form|column|environment": ["News", "poll", "cost", "production"],
    "value": ["7"],
}
PORTABLE_KEYWORDS = {
    *("type", "description", "enum", "properties", "required", "items"),
    *("minimum", "maximum", "minItems", "maxItems"),
}
# After MIN_ROUNDS, the fuzzer calls only the tools that have not yet succeeded.
MIN_ROUNDS = 100
MAX_ROUNDS = 3000
CALLS_PER_ROUND = 8


def collect_visible_strings(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [string for item in value for string in collect_visible_strings(item)]
    return [value] if isinstance(value, str) and "UNSEEN" not in value else []


def generate_value(rng, name, schema, record_ids, strings):
    """Return a random value for the parameter `name`. Most values are valid for `schema`."""
    if rng.random() < 0.06:
        return rng.choice(EDGE_CASE_VALUES)
    if "enum" in schema:
        return rng.choice(schema["enum"])
    match schema.get("type"):
        case "object":
            keys = [key for key in schema["properties"] if key in schema.get("required", ()) or rng.random() < 0.2]
            return {key: generate_value(rng, key, schema["properties"][key], record_ids, strings) for key in keys}
        case "array":
            return [generate_value(rng, name, schema["items"], record_ids, strings) for _ in range(rng.randint(1, 2))]
        case "integer" | "number":
            return rng.choice([1, 1, 3, 10])
        case "boolean":
            return rng.random() < 0.5
    candidates = record_ids
    for pattern, values in VALUES_BY_PARAMETER_PATTERN.items():
        if re.fullmatch(pattern, name):
            candidates = values
            break
    return rng.choice(candidates if rng.random() < 0.9 else strings)


def index_records(state):
    return {(collection, record["id"]): record for collection, records in state.items() for record in records}


@pytest.mark.parametrize("name", SERVICE_NAMES)
async def test_random_calls_preserve_invariants(service_factories, toolset_factory, name):
    """No call raises or leaks a hidden field, replaying the changes yields the state, and each tool can succeed."""
    rng = random.Random(name)
    factory: ServiceFactory = service_factories[name]
    initial_json = json.dumps(factory.initial_state)
    strings = collect_visible_strings(factory.initial_state)
    tools_without_success = {tool.name for tool in factory.tools}
    for round_index in range(MAX_ROUNDS):
        tools = factory.tools
        if round_index >= MIN_ROUNDS:
            tools = [tool for tool in tools if tool.name in tools_without_success]
        if not tools:
            break
        toolset = toolset_factory(name)
        expected_state = index_records(factory.initial_state)
        for tool in rng.choices(tools, k=CALLS_PER_ROUND):
            record_ids = [record_id for _, record_id in expected_state] or ["x"]
            arguments = generate_value(rng, "", tool.parameters, record_ids, strings)
            if not isinstance(arguments, dict):
                continue
            output = await toolset.call(tool.name, arguments)
            assert "UNSEEN" not in json.dumps(output.value, allow_nan=False) or tool.name == "config_reveal"
            assert not output.changes or (output.status == 200 and tool.name in factory.write_tool_names)
            for change in output.changes:
                assert expected_state.pop((change.collection, change.key), None) == change.before
                if change.after:
                    expected_state[change.collection, change.key] = change.after
            if output.status == 200:
                tools_without_success.discard(tool.name)
        assert index_records(await toolset.get_state()) == expected_state
    assert tools_without_success == set()
    assert json.dumps(factory.initial_state) == initial_json


def assert_portable_schema(schema):
    assert schema.keys() <= PORTABLE_KEYWORDS
    assert isinstance(schema["type"], str)
    assert schema["type"] != "object" or "properties" in schema
    for property_schema in schema.get("properties", {}).values():
        assert_portable_schema(property_schema)
    if schema.get("items"):
        assert_portable_schema(schema["items"])


@pytest.mark.parametrize("name", SERVICE_NAMES)
def test_tool_schemas_use_only_portable_keywords(service_factories, name):
    for tool in service_factories[name].tools:
        assert tool.description
        assert_portable_schema(tool.parameters)


def format_field_name(name, field_info):
    if field_info.is_required():
        return f"**{name}**"
    return f"_{name}_" if "hidden" in field_info.metadata else name


def format_documentation_table(factory: ServiceFactory):
    rows = {"Reads": [], "Writes": [], "Settings": inspect_service(factory.service_class).setting_names}
    for tool in factory.tools:
        label = "Writes" if tool.name in factory.write_tool_names else "Reads"
        method_name = tool.name.removeprefix(f"{factory.name}_")
        rows[label].append(f"`{method_name}`")
    for collection, record_class in factory.collections.items():
        fields = record_class.model_fields
        rows[f"`{collection}`"] = [format_field_name(name, info) for name, info in fields.items() if name != "id"]
    lines = [f"| {label} | {', '.join(values)} |\n" for label, values in rows.items() if values]
    return "| | |\n|---|---|\n" + "".join(lines)


@pytest.mark.parametrize("name", SERVICE_NAMES)
def test_documentation_table_matches_service(service_factories, name):
    section = DOCUMENTATION_PATH.read_text(encoding="utf-8").partition(f"\n### {name}\n")[2].partition("\n#")[0]
    assert section[section.find("| | |") :] == format_documentation_table(service_factories[name])
