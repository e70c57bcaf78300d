"""The `todo` and `compact` tools, which change the state of the loop and not of the environment."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from thrice.core import InfoEvent, LoopConfig, Message, Text, ToolCall, ToolSpec, TraceRecorder

_STATUS_MARKERS = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}
_TODO_ITEM_SCHEMA = {
    "type": "object",
    "properties": {
        "id": {"type": "integer"},
        "content": {"type": "string", "description": "The step, in a few words."},
        "status": {"type": "string", "enum": list(_STATUS_MARKERS)},
    },
    "required": ["id", "content", "status"],
}
_TODO_SPEC = ToolSpec(
    "todo",
    "Keep your own checklist of steps. Each call replaces the whole list, and only one step may be in progress.",
    {"type": "object", "properties": {"items": {"type": "array", "items": _TODO_ITEM_SCHEMA}}, "required": ["items"]},
)
_COMPACT_SPEC = ToolSpec(
    "compact",
    "Make room in your context by replacing earlier turns with a summary. The task and your checklist stay.",
    {"type": "object", "properties": {"focus": {"type": "string", "description": "What the summary must keep."}}},
)


class _TodoItem(msgspec.Struct):
    content: str
    id: int | str | None = None
    status: Literal["pending", "in_progress", "completed"] = "pending"


class _TodoArguments(msgspec.Struct):
    items: list[_TodoItem]

    def __post_init__(self) -> None:
        if sum(item.status == "in_progress" for item in self.items) > 1:
            raise ValueError("only one item may be in_progress")


class _CompactArguments(msgspec.Struct):
    focus: str | None = None


class LocalTools:
    """The local tools that `loop_config` enables, except those whose name is in `environment_tools`.

    Their calls are recorded as `InfoEvent` events, so no check counts them.
    """

    def __init__(self, loop_config: LoopConfig, environment_tools: Sequence[ToolSpec], trace: TraceRecorder) -> None:
        enabled_specs = []
        if loop_config.todo:
            enabled_specs.append(_TODO_SPEC)
        if loop_config.compaction and loop_config.compaction.tool:
            enabled_specs.append(_COMPACT_SPEC)
        reserved_names = {tool.name for tool in environment_tools}
        self.specs = {spec.name: spec for spec in enabled_specs if spec.name not in reserved_names}
        self.checklist = ""
        self.pending_focus: str | None = None
        """The `focus` argument of a `compact` call in the current turn, or None if there was no such call."""
        self._trace = trace
        if self.specs:
            trace.add(InfoEvent(topic="local tools offered", data={"tools": list(self.specs.values())}))

    def execute_call(self, call: ToolCall) -> Message:
        """Execute and record `call`. Invalid arguments produce an error result."""
        error_message = call.problem
        if not error_message:
            try:
                if call.name == _TODO_SPEC.name:
                    output = self._replace_checklist(call)
                else:
                    output = self._request_compaction(call)
            except msgspec.ValidationError as error:
                error_message = str(error)
        if error_message:
            output = f"the call was not run: {error_message}"
        data = {
            "call_id": call.id,
            "tool": call.name,
            "arguments": call.arguments,
            "status": 400 if error_message else 200,
            "output": output,
        }
        self._trace.add(InfoEvent(topic="local tool", data=data))
        return Message(role="tool", call_id=call.id, content=[Text(output)], is_error=bool(error_message))

    def _replace_checklist(self, call: ToolCall) -> str:
        lines = []
        for number, item in enumerate(msgspec.convert(call.arguments, _TodoArguments).items, 1):
            label = number if item.id is None else item.id
            lines.append(f"{_STATUS_MARKERS[item.status]} {label}. {item.content}")
        self.checklist = "\n".join(lines)
        return self.checklist or "The checklist is empty."

    def _request_compaction(self, call: ToolCall) -> str:
        self.pending_focus = msgspec.convert(call.arguments, _CompactArguments).focus or ""
        return "Any turns before the latest few are now replaced by a summary."
