"""Scenarios of the bundled services and the service kit, on the data of the services' own tests."""

import asyncio
import copy
import itertools
import json
import random
from collections import Counter
from functools import cache, partial
from pathlib import Path

import msgspec
from world.services import conftest as service_fixtures
from world.services.test_invariants import collect_visible_strings, generate_value
from world.services.test_scenarios import SCENARIOS as CALL_SEQUENCES

from golden.golden_file import compute_digest
from support.native import build_test_task, write_files
from thrice.common import YamlFile
from thrice.world import Clock
from thrice.world.kit import ServiceFactory, ServiceSettings

ROUND_COUNT = 60
CALLS_PER_ROUND = 8
# Calls with a numeric limit that the sequences in scenarios.yaml do not reach.
BOUNDARY_CALLS = {"finance": [("pay", {"invoice": "i1", "account": "small", "amount": 1})]}
TEXT_FIELD_NAMES = ("text", "body", "description")
TEXT_PADDING = "Lorem ipsum. " * 170


@cache
def load_service_settings():
    settings = YamlFile.read(Path(service_fixtures.__file__).with_name("office.yaml")).data
    settings["finance"]["data"]["accounts"].append({"id": "small", "balance": 50})
    return settings


def pad_text_fields(settings):
    """Return `settings` with long text in its records, so that excerpts and chunks are truncated."""
    padded_settings = copy.deepcopy(settings)
    for records in padded_settings["data"].values():
        for record in records:
            for name in record.keys() & TEXT_FIELD_NAMES:
                record[name] = f"{TEXT_PADDING}{record[name]} {TEXT_PADDING}"
    return padded_settings


def list_boundary_values(factory):
    """Return each number in the service's settings and records, with its two neighbours."""
    mappings = [load_service_settings()[factory.name].get("settings", {})]
    for records in factory.initial_state.values():
        mappings += records
    numbers = {value for mapping in mappings for value in mapping.values() if type(value) in (int, float)}
    return sorted({number + delta for number in numbers for delta in (-1, 0, 1)})


async def record_boundary_calls(recorder, factory):
    """Repeat each call of the service's sequence in the initial state, with boundary values as numeric arguments."""
    calls = [(tool, arguments) for tool, arguments, _ in CALL_SEQUENCES[factory.name]]
    results = []
    for tool, arguments in calls + BOUNDARY_CALLS.get(factory.name, []):
        numeric_names = [name for name, value in arguments.items() if type(value) in (int, float)]
        for name, value in itertools.product(numeric_names, list_boundary_values(factory)):
            toolset = factory.create_toolset(Clock(service_fixtures.NOW))
            output = await toolset.call(f"{factory.name}_{tool}", arguments | {name: value})
            results.append((tool, value, output.status, output.value))
    if results:
        recorder.record("boundary values", results)


async def call_randomly(factory):
    """Return the outputs of seeded random calls, by tool name."""
    rng = random.Random(factory.name)
    strings = collect_visible_strings(factory.initial_state)
    outputs_by_tool = {tool.name: [] for tool in factory.tools}
    for _ in range(ROUND_COUNT):
        clock = Clock(service_fixtures.NOW)
        toolset = factory.create_toolset(clock)
        record_ids = [record["id"] for records in factory.initial_state.values() for record in records]
        for tool in rng.choices(factory.tools, k=CALLS_PER_ROUND):
            arguments = generate_value(rng, "", tool.parameters, record_ids, strings)
            if not isinstance(arguments, dict):
                continue
            clock.advance(rng.choice([1, 60, 86_400]))
            output = await toolset.call(tool.name, arguments)
            outputs_by_tool[tool.name].append(output)
            record_ids += [change.key for change in output.changes if change.before is None]
    return outputs_by_tool


async def run_call_sequence(factory):
    """Return the tool, status, result and changes of each call in the service's sequence, and the final state."""
    toolset = factory.create_toolset(Clock(service_fixtures.NOW))
    results = []
    for tool, arguments, _ in CALL_SEQUENCES[factory.name]:
        output = await toolset.call(f"{factory.name}_{tool}", arguments)
        results.append((tool, output.status, output.value, output.changes))
    return results, await toolset.get_state()


def record_service(name, recorder):
    factory = ServiceFactory(name, ServiceSettings(**load_service_settings()[name]), service_fixtures.NOW)
    for tool in factory.tools:
        recorder.record(f"tool {tool.name}", tool.description, tool.parameters)
    recorder.record("write tools", sorted(factory.write_tool_names))
    recorder.record("initial state", factory.initial_state)
    sequence_results, final_state = asyncio.run(run_call_sequence(factory))
    for tool_name, *result in sequence_results:
        recorder.record(f"call {tool_name}", *result)
    recorder.record("final state", final_state)
    padded_factory = ServiceFactory(
        name, ServiceSettings(**pad_text_fields(load_service_settings()[name])), service_fixtures.NOW
    )
    recorder.record("calls with long text", asyncio.run(run_call_sequence(padded_factory)))
    asyncio.run(record_boundary_calls(recorder, factory))
    for tool_name, outputs in asyncio.run(call_randomly(factory)).items():
        status_counts = Counter(output.status for output in outputs)
        results = [(output.status, output.value, msgspec.to_builtins(output.changes)) for output in outputs]
        recorder.record(f"random {tool_name}", dict(sorted(status_counts.items())), compute_digest(json.dumps(results)))


def record_service_kit(recorder):
    """Exercise pagination, search, validation, time zones, tool selection and deny rules."""
    tasks = [{"id": f"T{number}", "title": f"Pay invoice {number} 发票"} for number in range(25)]
    services = {
        "todo": {"data": {"tasks": tasks}, "deny": [{"tool": "delete"}]},
        "short": {"use": "todo", "data": "tasks.json", "page_size": 2, "tools": ["search"]},
        "calendar": {"timezone": "Asia/Tokyo", "tools": ["create"]},
    }
    write_files(recorder.directory, {"tasks.json": json.dumps({"tasks": tasks[:3]})})
    task = build_test_task(services=services, directory=recorder.directory)
    queries = ["INVOICE 7", "invoices", "发票", '"invoice 1"', "missing", ""]
    steps = [
        *[("todo_search", {"query": query}) for query in queries],
        *[("short_search", {"offset": offset}) for offset in (0, 2, "2", 3, -1)],
        *[("short_search", {"limit": limit}) for limit in (0, 1, 3)],
        ("todo_create", dict.fromkeys(["title", "due", "priority", "tags", "blocked_by", "notes", "project"], True)),
        ("todo_create", {}),
        ("todo_create", {"title": "a", "titel": "b"}),
        ("todo_create", {"title": 7, "due": "tomorrow"}),
        ("todo_create", {"title": " Trimmed ", "blocked_by": '["T1"]', "due": None}),
        ("todo_create", {"title": "a", "blocked_by": "T1"}),
        ("todo_create", {"title": "a", "blocked_by": ["T99"]}),
        ("todo_update", {"id": "T2", "title": "Renamed"}),
        ("todo_update", {"id": "t2"}),
        ("todo_delete", {"id": "T3"}),
        ("short_create", {"title": "a"}),
        ("calendar_create", {"title": "a", "start": "2026-03-16T09:00", "end": "2026-03-16T01:00Z"}),
    ]
    episode = recorder.run_steps(task, steps)
    recorder.record("tools", [tool.name for tool in episode.events[0].tools])
    for call in episode.calls:
        recorder.record(call.tool, call.arguments, call.status, call.output, call.changes)
    recorder.record("final state", episode.snapshot.state)


SCENARIOS = {f"service {name}": partial(record_service, name) for name in CALL_SEQUENCES}
SCENARIOS["service kit"] = record_service_kit
