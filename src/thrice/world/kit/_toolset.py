"""The toolset that executes tool calls on a service instance. Each call is a transaction."""

import inspect
import threading
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from thrice.common import ExecutionTimeoutError, describe_exception, enforce_timeout
from thrice.core import Change, InfraError, Json, ToolSpec
from thrice.world._toolset import ToolOutput, Toolset
from thrice.world.kit._errors import ServiceError, format_error_for_agent
from thrice.world.kit._pagination import build_page
from thrice.world.kit._records import serialize_result
from thrice.world.kit._service import Service
from thrice.world.kit._tool_method import ToolMethod

CALL_TIMEOUT_SEC = 10


@dataclass
class ServiceToolset(Toolset):
    """Exposes the `@tool` methods of one service instance for one attempt."""

    name: str
    tools: Sequence[ToolSpec]
    service: Service
    methods: Mapping[str, ToolMethod]
    denied_tool_messages: Mapping[str, str]
    page_size: int

    async def call(self, tool: str, arguments: Json) -> ToolOutput:
        """Execute `tool` with `arguments`. Commit its changes if it succeeds, and roll them back otherwise.

        Raises:
            InfraError: The service's code raised an unexpected exception or timed out, so the attempt is not scored.
        """
        if tool in self.denied_tool_messages:
            return ToolOutput.from_error(403, self.denied_tool_messages[tool])
        method = self.methods[tool]
        # The timeout uses a signal handler, which only the main thread can install.
        is_main_thread = threading.current_thread() is threading.main_thread()
        try:
            with enforce_timeout(CALL_TIMEOUT_SEC) if is_main_thread else nullcontext():
                result = self._invoke_method(method, arguments)
                changes = self._commit_changes(method)
            return ToolOutput(result, changes=changes)
        except ServiceError as error:
            return ToolOutput.from_error(error.status, error.message)
        except ValidationError as error:
            return ToolOutput.from_error(422, format_error_for_agent(error))
        except (Exception, SystemExit, ExecutionTimeoutError) as error:
            source_directory = Path(inspect.unwrap(method.function).__code__.co_filename).parent
            raise InfraError(f"the tool {tool} failed: {describe_exception(error, source_directory)}") from error
        finally:
            # This has no effect after a commit.
            for table in self.service._tables.values():
                table._roll_back()

    async def get_state(self) -> Json:
        """Return all records with all their fields, by collection name."""
        return {name: [record._json for record in table.unrestricted()] for name, table in self.service._tables.items()}

    def _invoke_method(self, method: ToolMethod, arguments: Json) -> Any:
        validated_arguments = method.validate_arguments(arguments, self.service._time_context)
        if method.options.paged:
            offset = validated_arguments.pop("offset", 0)
            limit = min(validated_arguments.pop("limit", self.page_size), self.page_size)
            return build_page(method.function(self.service, **validated_arguments), offset, limit)
        result = method.function(self.service, **validated_arguments)
        return {"ok": True} if result is None else serialize_result(result)

    def _commit_changes(self, method: ToolMethod) -> list[Change]:
        tables = self.service._tables
        if not method.options.writes and any(table._dirty_ids for table in tables.values()):
            raise TypeError("the method modified a record, but is not decorated with @tool(writes=True)")
        changes = []
        for collection, table in tables.items():
            for key, before, after in table._commit():
                changes.append(Change(service=self.name, collection=collection, key=key, before=before, after=after))
        return changes
