"""Runtimes for installed agents. Each is a profile that specifies how to start a program in the trial's sandbox."""

from thrice.runtimes.installed_agents._profile import AgentProfile
from thrice.runtimes.installed_agents._runtime import (
    CommandRuntime,
    create_acp_runtime,
    create_codex_runtime,
    create_ironclaw_runtime,
    create_nanoclaw_runtime,
    create_openclaw_runtime,
    create_opencode_runtime,
    get_unavailable_reason,
    open_agent_cli,
)

__all__ = [
    "AgentProfile",
    "CommandRuntime",
    "create_acp_runtime",
    "create_codex_runtime",
    "create_ironclaw_runtime",
    "create_nanoclaw_runtime",
    "create_openclaw_runtime",
    "create_opencode_runtime",
    "get_unavailable_reason",
    "open_agent_cli",
]
