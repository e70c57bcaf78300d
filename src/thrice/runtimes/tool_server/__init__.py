"""The tool server: serves an environment's tools over MCP and plain HTTP, recorded like function calls."""

from thrice.runtimes.tool_server._server import Doors, ToolServerAddress

__all__ = ["Doors", "ToolServerAddress"]
