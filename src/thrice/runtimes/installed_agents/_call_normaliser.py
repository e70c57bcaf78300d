"""Normalises the tool calls that installed agents report: no duplicates, and canonical shell and file tool names."""

import re
from collections import Counter
from collections.abc import Collection

from msgspec.structs import replace

from thrice.core import Called
from thrice.runtimes.installed_agents._profile import AgentProfile, ToolMapping

MCP_SERVER_NAME = "thrice"
"""The name of the tool server in an installed agent's MCP configuration."""
_MCP_PREFIX_PATTERN = re.compile(rf"(mcp[_.:-]*)?{MCP_SERVER_NAME}[_.:/-]+")
_PATCH_HEADER_PATTERN = re.compile(r"^\*\*\* (Add File|Update File|Delete File|Move to): (.+?)\s*$", re.MULTILINE)
_TRUNCATED_NAME_MATCH_CHARS = 32


class CallNormaliser:
    """The gateway's `naming` hook for one trial. `task_tool_names` are the tools that the tool server lists."""

    def __init__(self, profile: AgentProfile, task_tool_names: Collection[str]) -> None:
        self._profile = profile
        self._task_tool_names = task_tool_names
        self._unreported_calls: Counter[str] = Counter()
        """By normalised name, the calls that the environment has recorded and the agent has not yet reported."""

    def add_observed_call(self, tool_name: str) -> None:
        """Register a call that the environment records, so that the agent's report of it is dropped."""
        self._unreported_calls[_normalise_name(tool_name)] += 1

    def __call__(self, call: Called) -> Called | None:
        profile = self._profile
        prefix_match = _MCP_PREFIX_PATTERN.match(call.tool)
        has_prefix = prefix_match is not None
        name = call.tool[prefix_match.end() :] if prefix_match else call.tool
        is_task_tool = name in self._task_tool_names
        # A call to one of the agent's own tools is never dropped. Otherwise the agent could hide a shell call by
        # first calling a tool of the same name on the tool server.
        is_own_tool = profile.own_tools and not has_prefix and (not is_task_tool or name in profile.tools)
        if not is_own_tool:
            observed_name = self._find_observed_name(_normalise_name(name), may_be_truncated=has_prefix)
            if observed_name:
                self._unreported_calls -= Counter([observed_name])
                return None
        if has_prefix or (is_task_tool and not profile.own_tools):
            # The agent rejected the call, or stopped, before the call reached the environment.
            return replace(call, tool=name, status=max(call.status, 400))
        if call.ok and profile.failure and profile.failure.match(call.text):
            call = replace(call, status=500)
        if name in profile.tools:
            call = _apply_tool_mapping(call, profile.tools[name])
        if call.tool in self._task_tool_names:
            # For example, the agent's own `memory_search` must not satisfy a check on the task's tool of that name.
            return replace(call, tool=f"own.{call.tool}")
        return call

    def _find_observed_name(self, name: str, *, may_be_truncated: bool) -> str | None:
        if name in self._unreported_calls:
            return name
        # Agents truncate a prefixed name to 64 characters, and may replace its end with a hash.
        if may_be_truncated and len(name) > _TRUNCATED_NAME_MATCH_CHARS:
            for observed_name in self._unreported_calls:
                if observed_name.startswith(name[:_TRUNCATED_NAME_MATCH_CHARS]):
                    return observed_name
        return None


def _normalise_name(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _apply_tool_mapping(call: Called, mapping: ToolMapping) -> Called:
    name = mapping.name
    arguments = {mapping.rename.get(key, key): value for key, value in call.arguments.items()}
    patch_headers = _PATCH_HEADER_PATTERN.findall(str(call.arguments.get(mapping.patch))) if mapping.patch else []
    if patch_headers:
        paths = [path for _, path in patch_headers]
        arguments |= {"path": paths[0], "paths": paths}
        if all(action == "Add File" for action, _ in patch_headers):
            name = "write"
    return replace(call, tool=name, arguments=arguments)
