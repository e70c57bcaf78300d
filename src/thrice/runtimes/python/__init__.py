"""The `python` runtime, which runs a user's async function as the agent."""

from thrice.runtimes.python._context import AgentContext, MediaAttachment, ModelConnection, ToolCallResult
from thrice.runtimes.python._runtime import PythonRuntime

__all__ = ["AgentContext", "MediaAttachment", "ModelConnection", "PythonRuntime", "ToolCallResult"]
