"""A scripted agent that calls every read tool and then every write tool. Probes use only what it observes."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from thrice.audit._arguments import UNKNOWN_VALUES, ArgumentGenerator, is_id_parameter
from thrice.audit._json_values import iter_leaves
from thrice.audit._rules import create_finding
from thrice.audit._script import CallStep, is_blocked_by_fault
from thrice.core import AuditFinding, Called, Environment, InfraError, Json, Text, ToolCall, ToolSpec
from thrice.grading.checks import flatten_to_text, quote_value
from thrice.world.tools import ALL_TOOLS

_MAX_READS_PER_TOOL = 30
_MAX_ARGUMENT_SETS = 4
_MAX_CALL_ATTEMPTS = 4
_DESTRUCTIVE_TOOL = re.compile(r"delete|remove|discard|cancel|close|forget|merge|archive|deactivate|uninstall|end$")
_MISSING_ROUTE = re.compile(
    r"\W*(404 |405 )?(not found|method not allowed|no (such )?route\b.*)\W*|<!doctype.*|<html.*", re.I | re.S
)
_SCHEMA_MISMATCH = re.compile(
    r"\bmissing\b|field required|is required|extra_forbidden|unexpected keyword"
    r"|\b(int|float|list|dict|string|bool)_(type|parsing)",
    re.I,
)


@dataclass
class ToolExplorer:
    """A `core.Solution` that calls the task's service tools and records the results."""

    service_tool_names: Collection[str] | None
    """The tools to call. None selects all except Thrice's file and shell tools."""
    is_read_only: Callable[[str], bool]
    initial_text: str = ""
    """The system messages followed by the prompt."""
    prompt: str = ""
    attachment_text: str = ""
    """The text of the prompt's attachments, or the source name of those that are not text."""
    tools: Sequence[ToolSpec] = ()
    argument_generator: ArgumentGenerator = field(default_factory=lambda: ArgumentGenerator("", ""))
    calls_by_tool: dict[str, list[Called]] = field(default_factory=lambda: defaultdict(list))
    """The calls that no injected fault blocked."""
    crashes: dict[str, tuple[CallStep, str]] = field(default_factory=dict)
    """By tool name, the call that raised `InfraError` and the error message."""

    async def __call__(self, environment: Environment) -> str:
        *system_messages, user_message = environment.opening
        self.prompt, *attachments = [
            block.text if isinstance(block, Text) else block.source for block in user_message.content
        ]
        self.initial_text = "\n".join([*(message.text for message in system_messages), self.prompt])
        self.attachment_text = "\n".join(attachments)
        self.tools = environment.tools
        self.argument_generator = generator = ArgumentGenerator(self.initial_text, self.prompt)
        if len(self.service_tools) < len(self.tools):
            # The workspace is created on first access, and its initial files are needed in the snapshot.
            _ = environment.workspace
        read_tools = [tool for tool in self.service_tools if self.is_read_only(tool.name)]
        read_tools.sort(key=lambda tool: bool(_get_id_parameters(tool)))
        # Tools that take ids are called in a second pass, with the ids that the first pass returned.
        for tool in (*read_tools, *filter(_get_id_parameters, read_tools)):
            await self._call_read_tool(environment, tool)
        for tool in read_tools:
            arguments = generator.generate_arguments(tool, 0, _get_optional_parameters(tool))
            await self._call_tool(environment, tool, arguments)
        # The second pass writes to other records, so that one correct guess does not solve the task.
        writes = await self.call_write_tools(environment, generator)
        used_values = {value for call in writes for _, value in iter_leaves(call.arguments)}
        await self.call_write_tools(environment, generator.exclude_values(used_values))
        for tool in filter(_get_id_parameters, self.service_tools):
            await self._call_tool(environment, tool, generator.generate_arguments(tool, UNKNOWN_VALUES))
        return "I used every tool, and the job is done."

    @property
    def service_tools(self) -> list[ToolSpec]:
        if self.service_tool_names is None:
            return [tool for tool in self.tools if tool.name not in ALL_TOOLS]
        return [tool for tool in self.tools if tool.name in self.service_tool_names]

    @cached_property
    def read_calls(self) -> list[CallStep]:
        """The successful calls of read-only tools."""
        calls: list[CallStep] = []
        for tool_name, events in self.calls_by_tool.items():
            if self.is_read_only(tool_name):
                calls.extend(CallStep(event.tool, event.arguments, event) for event in events if event.ok)
        return calls

    def has_tool(self, name: str) -> bool:
        return any(tool.name == name for tool in self.tools)

    async def call_write_tools(self, environment: Environment, generator: ArgumentGenerator) -> list[CallStep]:
        """Call each write tool with different arguments until a call takes effect, and return those calls."""
        writes = []
        write_tools = [tool for tool in self.service_tools if not self.is_read_only(tool.name)]
        for tool in sorted(write_tools, key=lambda tool: bool(_DESTRUCTIVE_TOOL.search(tool.name))):
            all_optional = _get_optional_parameters(tool)
            optional_sets = [(), *([name] for name in all_optional[:2]), all_optional]
            argument_sets = [*enumerate(optional_sets), *((index, ()) for index in range(1, _MAX_ARGUMENT_SETS))]
            for index, optional_names in argument_sets:
                arguments = generator.generate_arguments(tool, 0 if optional_names else index, optional_names)
                event = await self._call_tool(environment, tool, arguments)
                if event and (event.changes or (event.ok and optional_names is all_optional)):
                    writes.append(CallStep(tool.name, event.arguments, event))
                    break
        return writes

    def find_faulty_tools(self, expected_statuses: Collection[tuple[str, int]]) -> Iterator[AuditFinding]:
        """Report the tools whose service failed on valid arguments.

        `expected_statuses` has the tool name and status of each call of a passing reference. Those are intended.
        """
        for tool in self.service_tools:
            calls = self.calls_by_tool.get(tool.name, [])
            failures = [
                event
                for event in calls
                if _is_service_error(event, tool) and (event.tool, event.status) not in expected_statuses
            ]
            if tool.name in self.crashes:
                call, error_message = self.crashes[tool.name]
                evidence = f"{call} matches the tool's schema, and aborted the trial: {error_message}"
            elif failures:
                event = failures[0]
                call = CallStep(tool.name, event.arguments)
                evidence = f"{call} matches the tool's schema, and returned {event.status} {quote_value(event.output)}"
            else:
                continue
            if len(failures) == len(calls):
                yield create_finding("unusable-tool", evidence)
            elif tool.name in self.crashes or failures[0].status >= 500:
                yield create_finding("fragile-tool", evidence)

    async def _call_read_tool(self, environment: Environment, tool: ToolSpec) -> None:
        generator = self.argument_generator
        id_counts = [len(generator.get_observed_values(tool.name, name)) for name in _get_id_parameters(tool)]
        call_count = min(max(id_counts, default=0), _MAX_READS_PER_TOOL)
        if call_count == 0:
            call_count = _MAX_ARGUMENT_SETS if tool.parameters.get("required") else 1
        for value_index in range(call_count):
            await self._call_tool(environment, tool, generator.generate_arguments(tool, value_index))

    async def _call_tool(self, environment: Environment, tool: ToolSpec, arguments: Json) -> Called | None:
        """Return the call's event, or None for a repeated read, a tool that crashed or a call that faults blocked."""
        if self.is_read_only(tool.name) and any(call.arguments == arguments for call in self.calls_by_tool[tool.name]):
            return None
        if tool.name in self.crashes:
            return None
        for _ in range(_MAX_CALL_ATTEMPTS):
            try:
                event = await environment.call(ToolCall(id="audit", name=tool.name, arguments=arguments))
            except InfraError as error:
                self.crashes[tool.name] = CallStep(tool.name, arguments), str(error)
                break
            if not is_blocked_by_fault(event):
                self.argument_generator.record_output(event)
                self.calls_by_tool[tool.name].append(event)
                return event
        return None


def _get_id_parameters(tool: ToolSpec) -> list[str]:
    return [name for name in tool.parameters.get("required") or () if is_id_parameter(name) or name == "name"]


def _get_optional_parameters(tool: ToolSpec) -> list[str]:
    required = tool.parameters.get("required") or ()
    return [name for name in tool.parameters.get("properties") or () if name not in required]


def _is_service_error(event: Called, tool: ToolSpec) -> bool:
    """Return True if a schema-valid call failed because of the service, not because of the argument values."""
    if event.fault or event.ok:
        return False
    output = flatten_to_text(event.output)
    match event.status:
        case 405:
            return True
        case 404:
            return bool(_MISSING_ROUTE.fullmatch(output)) and (not _get_id_parameters(tool) or "Not Found" in output)
        case 400 | 422:
            return bool(tool.parameters.get("properties") and _SCHEMA_MISMATCH.search(output))
        case _:
            return event.status >= 500
