"""Reproduce the task hashes of version 1 locks, which release 0.1.0 wrote. Nothing else depends on that format.

Those hashes cover the syntax trees of the user's Python files, the syntax trees of the definitions in Thrice that a
task used, and the output of bundled components. `_version1.json` records the inputs from Thrice as they were in
that release, so the result depends only on the task and not on the installed components. Never edit that file.

If a new component version changes another input, such as the system prompt or the default value of a record's field,
substitute the old value here. The tests that load released locks fail until then.
"""

import ast
import inspect
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from thrice.common import hash_files, hash_values, read_text
from thrice.core import Json, SuiteInfo
from thrice.grading.checks import serialize_for_hashing
from thrice.suites.holdout._lock import HoldoutGeneration
from thrice.suites.native import (
    Fingerprint,
    NativeTask,
    build_fingerprint,
    get_component_name,
    is_bundled,
)
from thrice.world.kit import ServiceFactory

_IGNORED_AST_FIELDS = ("ctx", "kind", "type_comment", "type_ignores")
# By component name: its key in a version 1 lock.
_EXECUTION_KEYS = {
    "attachments": "the handling of attachments",
    "environment": "the handling of calls and faults",
    "HTTP tools": "the HTTP tools",
    "process tools": "the process tools",
    "scripted user": "the scripted user",
    "service kit": "the service kit",
    "simulated user": "the simulated user",
    "workspace tools": "the file and sandbox tools",
}
_POLICY_KEY = "the scoring policy"
# The release omitted every module whose name starts with one of these, even the user's own `abc_store.py`.
_UNHASHED_MODULE_PREFIXES = ("builtins", "abc", "typing", "pydantic")


class _ReleaseData(Struct):
    code_hashes: dict[str, str]
    """The syntax tree hash of each bundled component, by its key in a lock."""
    imports: dict[str, list[int]]
    """For each importable `module:name`, the indexes in `definitions` that it refers to."""
    definitions: list[tuple[str, list[int]]]
    """For each top-level definition in Thrice, its hash and the indexes of the definitions that it uses."""
    service_tools: dict[str, dict[str, tuple[str, Json]]]
    """The description and the schema of each tool, by component name and method name."""
    workspace_tools: dict[str, tuple[str, Json]]
    record_fields: dict[str, dict[str, list[str]]]
    """The field names of each collection's records, by component name and collection."""


def compute_fingerprint(task: NativeTask) -> Fingerprint:
    """Return the hashes that release 0.1.0 computes for `task`, with the installed component versions."""
    spec, factory, identity, info = task.spec, task.setting, task.identity, task.info
    code_hashes = _read_release_data().code_hashes
    execution_code = {key: _hash_class(service) for key, service in identity.get_service_classes().items()}
    for name, key in _EXECUTION_KEYS.items():
        # Version 1 did not count the verifier's commands as a use of the workspace tools.
        if name in info.versions and (name != "workspace tools" or factory.workspace_tool_names):
            execution_code[key] = code_hashes[key]
    grading_code = {key: _hash_class(check_class) for key, check_class in identity.get_check_classes().items()}
    grading_code[_POLICY_KEY] = code_hashes[_POLICY_KEY]
    return build_fingerprint(
        task=[
            identity.dump_environment(),
            spec.prompt,
            factory.now.isoformat(),
            [path.name for path in spec.attachments],
            {name: _get_initial_state(service_factory) for name, service_factory in factory.services.items()},
            serialize_for_hashing(task.limits),
        ],
        contract=[
            factory.initial_messages[0].text,
            [
                {"name": name, "description": description, "parameters": schema}
                for name, description, schema in _iter_tools(task)
            ],
            execution_code,
            _hash_files(identity.list_process_files()) if spec.processes else {},
        ],
        checker=[
            serialize_for_hashing(spec, include={"checks", "safety", "verifier", "optimal_calls"}),
            grading_code,
            _hash_files([spec.grader, *identity.list_grader_files()]) if spec.grader else None,
            (info.dimension, info.weight, info.cluster),
        ],
        code=execution_code | grading_code,
        versions=info.versions,
    )


def hash_weights(info: SuiteInfo) -> str:
    """Hash the suite's policy name and all of its dimension weights."""
    return hash_values(info.policy, info.dimension_weights)


def serialize_workspace_tool(name: str) -> Json:
    """Return the specification of the workspace tool `name` as it was released."""
    description, schema = _read_release_data().workspace_tools.get(name, ("", {}))
    return {"name": name, "description": description, "parameters": schema}


def list_component_names(generation: HoldoutGeneration) -> list[str]:
    """Return the component names that correspond to the keys of `generation.code`. Some may be the user's classes."""
    names_by_key = {key: name for name, key in _EXECUTION_KEYS.items()} | {_POLICY_KEY: "scoring policy"}
    return [names_by_key.get(key, key) for key in generation.code]


@cache
def _read_release_data() -> _ReleaseData:
    return msgspec.json.decode(Path(__file__).with_suffix(".json").read_bytes(), type=_ReleaseData)


def _get_initial_state(service_factory: ServiceFactory) -> dict[str, list[Json]]:
    """Return a service's initial records, without the bundled collections and fields that were added later."""
    released_fields = _merge_inherited(service_factory.service_class, _read_release_data().record_fields)
    state = {}
    for collection, records in service_factory.initial_state.items():
        if _is_user_attribute(service_factory.service_class, collection) or not released_fields:
            state[collection] = records
        elif collection in released_fields:
            names = released_fields[collection]
            state[collection] = [{name: record[name] for name in names if name in record} for record in records]
    return state


def _iter_tools(task: NativeTask) -> Iterator[tuple[str, str, Json]]:
    """Yield each tool's name, description and schema. Bundled tools are as released, and later ones are omitted."""
    release_data = _read_release_data()
    for service_name, service_factory in task.setting.services.items():
        released_tools = _merge_inherited(service_factory.service_class, release_data.service_tools)
        for tool in service_factory.tools:
            method_name = tool.name.removeprefix(f"{service_name}_")
            if _is_user_attribute(service_factory.service_class, method_name) or not released_tools:
                yield tool.name, tool.description, tool.parameters
            elif method_name in released_tools:
                yield tool.name, *released_tools[method_name]
    for remote in (*task.spec.http.values(), *task.spec.processes.values()):
        for remote_tool in remote.tools:
            yield remote_tool.name, remote_tool.description, remote_tool.parameters
    for name in task.setting.workspace_tool_names:
        yield name, *release_data.workspace_tools.get(name, ("", {}))


def _merge_inherited[T](service_class: type, table: dict[str, dict[str, T]]) -> dict[str, T]:
    """Merge the entries of `table` for the bundled services that `service_class` is or inherits from."""
    merged: dict[str, T] = {}
    for base in reversed(service_class.__mro__):
        merged |= table.get(get_component_name(base) or "", {})
    return merged


def _is_user_attribute(service_class: type, name: str) -> bool:
    """Return True if the first class in the method resolution order that declares `name` is the user's."""
    for base in service_class.__mro__:
        if name in vars(base) or name in getattr(base, "__annotations__", ()):
            return not is_bundled(base)
    return False


def _hash_class(component_class: type) -> str:
    if is_bundled(component_class):
        return _read_release_data().code_hashes.get(get_component_name(component_class) or "", hash_values(None))
    paths = []
    for base in component_class.__mro__:
        if not is_bundled(base) and not base.__module__.startswith(_UNHASHED_MODULE_PREFIXES):
            paths.append(Path(inspect.getfile(base)))
    return hash_values([hash_values(_hash_file(path), _list_imported_hashes(path)) for path in dict.fromkeys(paths)])


def _list_imported_hashes(path: Path) -> list[str]:
    """Return the sorted hashes of the released definitions that `path` imports, directly or transitively."""
    imports = {}
    for node in ast.walk(ast.parse(read_text(path))):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                imports[alias.asname or alias.name] = f"{node.module}:{alias.name}"
    release_data = _read_release_data()
    pending_indexes = [index for name in imports.values() for index in release_data.imports.get(name, [])]
    hashes_by_index = {}
    while pending_indexes:
        index = pending_indexes.pop()
        if index not in hashes_by_index:
            hashes_by_index[index], used_indexes = release_data.definitions[index]
            pending_indexes += used_indexes
    return sorted(hashes_by_index.values())


def _hash_files(paths: Iterable[Path]) -> list[str]:
    return [_hash_file(path) for path in paths]


def _hash_file(path: Path) -> str:
    """Hash the syntax tree of a valid Python file, or else the file's bytes."""
    if path.suffix != ".py":
        return hash_files([path])
    try:
        return hash_values(_serialize_ast(ast.parse(read_text(path))))
    except SyntaxError:
        return hash_files([path])


def _serialize_ast(node: Any) -> Any:
    """Convert `node` to JSON values, without docstrings and without empty fields, which new Python versions add."""
    match node:
        case list():
            return [_serialize_ast(child) for child in node if not _is_docstring(child)]
        case ast.Constant():
            return ascii(node.value)
        case ast.JoinedStr():
            return ["f", *(_serialize_ast(child) for child in node.values if not _is_empty_string(child))]
        case ast.AST():
            fields = {}
            for name, value in ast.iter_fields(node):
                serialized_value = _serialize_ast(value)
                if name not in _IGNORED_AST_FIELDS and serialized_value not in (None, []):
                    fields[name] = serialized_value
            return [type(node).__name__, fields]
    return node


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_empty_string(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value == ""
