"""Maps the tool types of OpenAI's Responses API to the flat list of functions that the other wire formats use.

| Responses | As a function |
|---|---|
| a tool in a namespace | `namespace__name` |
| a custom tool, whose input is free text | one argument, `input` |
| `tool_search`, executed by the agent | `tool_search`; the tools that it returns are added to the list |
| a tool that the provider executes | omitted |
"""

from collections.abc import Iterator

from thrice.common import hash_values
from thrice.core import Json, ToolCall, ToolSpec
from thrice.models._formats import _shared as shared

RESULT_ITEM_TYPES = ("function_call_output", "custom_tool_call_output", "tool_search_output")
_CALL_ITEM_TYPES = ("function_call", "custom_tool_call", "tool_search_call")
_STANDARD_CALL_FIELDS = {"type", "call_id", "name", "namespace", "arguments", "input", "execution", "status"}
_MAX_NAME_LENGTH = 64
_NAME_HASH_LENGTH = 8
_FREE_TEXT_SCHEMA = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


def collect_client_tools(request_body: Json) -> dict[str, Json]:
    """Return the declarations of the tools that the agent executes, by flat name. Each has a `namespace` field."""
    declarations = list(request_body.get("tools") or ())
    if isinstance(request_body.get("input"), list):
        for item in request_body["input"]:
            declarations.extend(item.get("tools") or ())
    return {_get_flat_name(tool): tool for tool in _iter_client_tools(declarations, None)}


def build_tool_spec(flat_name: str, declaration: Json) -> ToolSpec:
    description = declaration.get("description") or ""
    if declaration["type"] != "custom":
        return ToolSpec(flat_name, description, declaration.get("parameters") or shared.EMPTY_PARAMETERS_SCHEMA)
    description += "\n\nPass the raw text as the argument `input`."
    grammar = (declaration.get("format") or {}).get("definition")
    if grammar:
        description += f" It must follow this grammar:\n{grammar}"
    return ToolSpec(flat_name, description, _FREE_TEXT_SCHEMA)


def is_client_call(item: Json) -> bool:
    return item.get("type") in _CALL_ITEM_TYPES and item.get("execution") != "server"


def read_tool_call(item: Json, *, is_truncated: bool) -> ToolCall:
    wire_arguments = {"input": item.get("input")} if item["type"] == "custom_tool_call" else item.get("arguments")
    return shared.build_tool_call(
        item.get("call_id"),
        _get_flat_name(item),
        wire_arguments,
        shared.filter_fields(item, _STANDARD_CALL_FIELDS),
        is_truncated=is_truncated,
        expects_object=item["type"] != "function_call",
    )


def write_tool_call(call: ToolCall, declaration: Json | None = None, *, keep_invalid: bool = False) -> Json:
    """Return the item for `call`. `declaration` is the tool that has the flat name `call.name`, if it is known."""
    item = {**call.extra, "call_id": call.id}
    declaration = declaration or {"type": "function", "name": call.name}
    if declaration["type"] == "tool_search":
        return {**item, "type": "tool_search_call", "execution": "client", "arguments": call.arguments}
    item |= shared.filter_fields({"name": declaration["name"], "namespace": declaration.get("namespace")})
    arguments_json = shared.write_arguments(call, keep_invalid=keep_invalid)
    if declaration["type"] == "custom":
        free_text = call.arguments.get("input")
        return {
            **item,
            "type": "custom_tool_call",
            "input": free_text if isinstance(free_text, str) else arguments_json,
        }
    return {**item, "type": "function_call", "arguments": arguments_json}


def _iter_client_tools(declarations: list[Json], namespace: str | None) -> Iterator[Json]:
    for declaration in declarations:
        if declaration.get("type") == "namespace":
            yield from _iter_client_tools(declaration["tools"], declaration["name"])
        elif declaration.get("type") in ("function", "custom") or declaration.get("execution") == "client":
            yield {**declaration, "namespace": namespace}


def _get_flat_name(item: Json) -> str:
    """Return the function name for a declaration or a call. A name that is too long is prefixed by its hash."""
    name = "tool_search" if item["type"].startswith("tool_search") else (item.get("name") or "")
    namespace = item.get("namespace")
    if not namespace or namespace == "functions":
        return name
    qualified_name = f"{namespace.removesuffix('__')}__{name}"
    if len(qualified_name) <= _MAX_NAME_LENGTH:
        return qualified_name
    suffix_length = _MAX_NAME_LENGTH - _NAME_HASH_LENGTH - 1
    return f"{hash_values(qualified_name)[:_NAME_HASH_LENGTH]}_{qualified_name[-suffix_length:]}"
