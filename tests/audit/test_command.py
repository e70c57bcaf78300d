import json

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from support.machine import run_thrice
from support.native import write_files
from thrice.audit import audit, read_audit
from thrice.audit._arguments import ArgumentGenerator
from thrice.audit._facts import extract_facts, falsify_facts
from thrice.core import ToolSpec

TASK = """
version: 1
dimension: tool_use
prompt: Tick off the rent.
services: {todo: {data: {tasks: [{id: T1, title: Rent}, {id: T2, title: "Lease \\e[31m"}]}}}
checks: [{type: changed, collection: todo.tasks, where: {id: T1, status: done}}]
reference: {steps: [{call: todo_update, with: {id: T1, status: done}}], reply: Ticked.}
"""


@pytest.fixture
def lenient_suite(tmp_path):
    """A suite whose checks do not detect changes to the second to-do."""
    return write_files(
        tmp_path / "suite", {"rent/task.yaml": TASK.replace("Tick off the rent.", "Tick off the rent, T1.")}
    )


def test_starter_suite_has_no_findings():
    result = audit()
    assert (result.findings, result.killed) == ([], 1)


def test_findings_are_printed_stored_and_set_the_exit_status(lenient_suite, tmp_path):
    process = run_thrice("audit", lenient_suite, "--out", tmp_path / "out")
    assert process.returncode == 1
    assert "warning unrelated-write: 1 task" in process.stdout
    assert "\x1b" not in process.stdout
    assert "unrelated-write" in {finding.rule for finding in read_audit(tmp_path / "out").findings}


def test_json_output_and_fail_on_threshold(lenient_suite):
    process = run_thrice("audit", lenient_suite, "--json", "--fail-on", "error", "--select", "r*")
    findings = json.loads(process.stdout)["findings"]
    assert {"task", "rule", "severity", "evidence", "fix", "file"} <= findings[0].keys()
    assert process.returncode == any(finding["severity"] == "error" for finding in findings)


def test_empty_selection_is_a_usage_error(lenient_suite):
    process = run_thrice("audit", lenient_suite, "--select", "nothing")
    assert (process.returncode, "nothing" in process.stderr) == (2, True)


SCALAR_SCHEMAS = st.sampled_from(
    [
        {"type": "string", "minLength": 12},
        {"type": "string", "maxLength": 3},
        {"type": "integer", "minimum": 5},
        {"type": "number", "exclusiveMinimum": 2, "maximum": 9},
        {"type": ["null", "boolean"]},
        {"anyOf": [{"type": "null"}, {"enum": ["a", "b"]}]},
    ]
)
PARAMETER_NAMES = st.sampled_from(["id", "to", "start", "query", "due", "count"])


def build_object_schemas(values):
    return st.dictionaries(PARAMETER_NAMES, values).map(
        lambda properties: {"type": "object", "properties": properties, "required": [*properties]}
    )


def build_container_schemas(children):
    return build_object_schemas(children) | children.map(lambda items: {"type": "array", "items": items})


@seed(1)
@settings(max_examples=60, deadline=None)
@given(build_object_schemas(st.recursive(SCALAR_SCHEMAS, build_container_schemas, max_leaves=4)))
def test_generated_arguments_match_the_schema(schema):
    Draft202012Validator(schema).validate(ArgumentGenerator("", "Do it.").generate_arguments(ToolSpec("t", "", schema)))


@seed(1)
@given(
    st.integers(0, 10**9)
    | st.decimals(0, 10**6, places=2)
    | st.dates().map(str)
    | st.integers(0, 999).map("A-{}".format)
)
def test_falsify_facts_changes_the_fact(value):
    assert extract_facts(falsify_facts(f"It is {value}.")) != extract_facts(f"It is {value}.")
