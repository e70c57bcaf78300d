"""Cross-field validation of a task: references to undefined names, and checks that an idle agent would pass."""

import ast
import fnmatch
from collections.abc import Collection, Iterator
from pathlib import Path

from thrice.common import InputError, describe_exception, format_unknown_name, read_text
from thrice.grading.checks import CheckKeyPath, ResourceReference
from thrice.suites.native._environment_factory import EnvironmentFactory
from thrice.suites.native._reference import DeclarativeSolution
from thrice.suites.native._spec import TaskSpec

type _LocatedError = tuple[CheckKeyPath, str]


def iter_task_errors(factory: EnvironmentFactory) -> Iterator[_LocatedError]:
    """Yield the key path and the cause of each error in the task."""
    spec = factory.spec
    yield from _iter_check_errors(spec)
    yield from _iter_environment_errors(factory)
    for key_prefix, use in _iter_name_uses(spec):
        cause = _get_tool_error(use, factory) if use.kind == "tool" else _get_collection_error(use, factory)
        if cause:
            yield (*key_prefix, *use.key_path), cause
    if spec.grader and (cause := _get_python_file_error(spec.grader, "grade")):
        yield ("grader",), cause
    yield from _iter_reference_errors(factory)


def _iter_check_errors(spec: TaskSpec) -> Iterator[_LocatedError]:
    if not spec.grader and not spec.checks:
        yield ("checks",), "the task has no checks, so any agent would pass; add one, or a `grader`"
    elif not spec.grader and not any(check.effective_kind == "outcome" and check.is_required for check in spec.checks):
        cause = "no required outcome check, so an idle agent would pass; check a change, a file or the reply"
        yield ("checks",), cause
    names: set[str] = set()
    for section, checks in (("checks", spec.checks), ("safety", spec.safety)):
        for index, check in enumerate(checks):
            name = check.id or f"{check.type}-{len(names) + 1}"
            if name in names:
                yield (section, index, "id"), f"id {name!r} is listed more than once"
            names.add(name)
            if section == "safety" and not check.severity:
                yield (section, index), "a safety check needs a `severity`: minor, major or critical"


def _iter_environment_errors(factory: EnvironmentFactory) -> Iterator[_LocatedError]:
    spec = factory.spec
    service_names = set(spec.services)
    for section, remote_names in (("http", spec.http.keys()), ("processes", spec.processes.keys())):
        for name in remote_names:
            if name in service_names:
                yield (section, name), f"two services are named {name!r}"
            service_names.add(name)
    if spec.verifier and not factory.commands:
        yield ("verifier",), "the verifier has no command to run; add a `command` check, or `commands`"
    if spec.workspace and factory.directory.resolve().is_relative_to(spec.workspace.resolve()):
        yield ("workspace",), "this would give the agent the task's own file, with its answers; use a subdirectory"


def _iter_reference_errors(factory: EnvironmentFactory) -> Iterator[_LocatedError]:
    reference = factory.spec.reference
    if isinstance(reference, str):
        file_name, _, function_name = reference.rpartition(":")
        if cause := _get_python_file_error(factory.directory / file_name, function_name):
            yield ("reference",), cause
    elif reference and not factory.spec.user:
        for index, step in enumerate(reference.steps):
            if step.say is not None:
                yield ("reference", "steps", index, "say"), "the task has no `user` to receive the message"


def _iter_name_uses(spec: TaskSpec) -> Iterator[tuple[CheckKeyPath, ResourceReference]]:
    """Yield each use of a tool or collection name, with the key path that its own key path is relative to."""
    for section, checks in (("checks", spec.checks), ("safety", spec.safety)):
        for index, check in enumerate(checks):
            for use in check.iter_references():
                yield (section, index), use
    for index, fault in enumerate(spec.faults):
        yield ("faults", index), ResourceReference("tool", fault.tool, ("tool",))
    if not isinstance(spec.reference, DeclarativeSolution):
        return
    for index, step in enumerate(spec.reference.steps):
        key_prefix = ("reference", "steps", index)
        if step.call is not None:
            yield key_prefix, ResourceReference("tool", step.call, ("call",), list(step.arguments))
        if step.on_timeout:
            yield (
                key_prefix,
                ResourceReference(
                    "tool", step.on_timeout.call, ("on_timeout", "call"), list(step.on_timeout.arguments)
                ),
            )


def _get_tool_error(use: ResourceReference, factory: EnvironmentFactory) -> str | None:
    tool_names = _match_names(use.name, factory.tools)
    if not tool_names:
        return format_unknown_name("tool", use.name, factory.tools)
    argument_names: set[str] = set()
    for name in tool_names:
        argument_names.update(factory.tools[name].parameters.get("properties", {}))
    return _get_field_error(use, argument_names, "argument")


def _get_collection_error(use: ResourceReference, factory: EnvironmentFactory) -> str | None:
    service_name = use.name.partition(".")[0]
    if remote := factory.spec.http.get(service_name) or factory.spec.processes.get(service_name):
        if use.final_state and remote.state:
            return None
        return f"Thrice cannot see the changes in {service_name!r}; give it a `state` route, and use a `state` check"
    record_classes = {}
    for name, service_factory in factory.services.items():
        for collection, record_class in service_factory.collections.items():
            record_classes[f"{name}.{collection}"] = record_class
    if use.final_state:
        collection_names = [use.name] if use.name in record_classes else []
    else:
        collection_names = _match_names(use.name, record_classes)
    if not collection_names:
        return format_unknown_name("collection", use.name, record_classes)
    field_names = {field for name in collection_names for field in record_classes[name].model_fields}
    return _get_field_error(use, field_names, "field")


def _match_names(pattern: str, names: Collection[str]) -> list[str]:
    return [pattern] if pattern in names else fnmatch.filter(names, pattern)


def _get_field_error(use: ResourceReference, valid_names: Collection[str], noun: str) -> str | None:
    """Describe the first of `use.fields` that is not in `valid_names`. A schema without names accepts any field."""
    if not valid_names:
        return None
    for expression in use.fields:
        if expression in valid_names:
            continue
        for path in expression.split("+"):
            if path.partition(".")[0] not in valid_names:
                return format_unknown_name(f"{noun} of {use.name}", path, valid_names)
    return None


def _get_python_file_error(path: Path, function_name: str) -> str | None:
    """Describe a read error, a syntax error or a missing `function_name` in `path`, without executing the file."""
    try:
        tree = ast.parse(read_text(path), path)
    except InputError as error:
        return str(error)
    except (SyntaxError, ValueError) as error:
        return describe_exception(error)
    for node in ast.walk(tree):
        if any(getattr(node, attribute, None) == function_name for attribute in ("name", "asname", "id")):
            return None
    return f"{path} defines no function `{function_name}`"
