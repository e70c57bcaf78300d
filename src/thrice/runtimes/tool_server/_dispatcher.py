"""The interface between the tool server and its HTTP and MCP request handlers."""

from collections.abc import Coroutine, Sequence
from typing import Any, Literal, Protocol

from thrice.core import Blobs, Called, Json, ToolSpec

MAX_REQUEST_BYTES = 16 * 2**20

type Transport = Literal["function", "mcp", "http"]


class ToolDispatcher(Protocol):
    """The members of `Doors` that the request handlers use."""

    @property
    def tools(self) -> Sequence[ToolSpec]: ...

    @property
    def blobs(self) -> Blobs: ...

    async def call_tool(self, tool_name: str, arguments: Json | str | bytes, transport: Transport) -> Called: ...

    async def run_operation[T](self, operation: Coroutine[Any, Any, T]) -> T: ...
