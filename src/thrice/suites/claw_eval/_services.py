"""A task's mock services, and the toolset that calls one in process."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from thrice.core import InfraError, Json, ToolSpec
from thrice.suites.claw_eval._routes import ServiceRoute
from thrice.suites.claw_eval._server import InProcessServer, ServiceInstance
from thrice.world import FaultRule, ToolOutput, Toolset

# The published proportion of each kind of injected fault.
_FAULT_PROPORTIONS: list[tuple[Any, float]] = [("rate_limit", 0.35), ("server_error", 0.35), ("slow", 0.30)]


@dataclass(kw_only=True)
class MockService:
    """One entry of a task's `services`, with the tools whose endpoints are on its port."""

    definition: Any
    """The checkout's `ServiceDef`."""
    server: InProcessServer
    tools: Sequence[ToolSpec]
    endpoints: Json
    """The checkout's `ToolEndpoint`, by tool name."""
    has_started: bool = False

    @property
    def name(self) -> str:
        name: str = self.definition.name
        return name

    @property
    def audit_url(self) -> str | None:
        reset_url = self.definition.reset_endpoint
        return reset_url.rsplit("/reset", 1)[0] + "/audit" if reset_url else None

    @cached_property
    def fixtures(self) -> list[Path]:
        """The files and task directories that `env` references, then the service's fallback fixtures."""
        root = self.server.root
        env = self.definition.env
        paths = [value for value in env.values() if value.startswith("tasks/") or os.path.isfile(root / value)]  # noqa: PTH113
        return [root / path for path in (*paths, *self.server.source.list_default_fixtures(env))]

    def find_route(self, tool: str) -> ServiceRoute | None:
        endpoint = self.endpoints[tool]
        path = urlsplit(endpoint.url).path
        for route in self.server.source.routes or ():
            if route.method == endpoint.method.lower() and route.path_pattern.fullmatch(path):
                return route
        return None

    def build_fault_rules(self) -> Iterator[FaultRule]:
        """Convert `ERROR_RATE` to seeded rules. Each rule's rate is conditional on no earlier rule firing."""
        error_rate = min(float(self.definition.env.get("ERROR_RATE", 0)), 1)
        if error_rate <= 0:
            return
        for tool in self.tools:
            remaining_probability = 1.0
            for kind, proportion in _FAULT_PROPORTIONS:
                probability = proportion * error_rate
                yield FaultRule(tool=tool.name, kind=kind, rate=min(probability / remaining_probability, 1))
                remaining_probability -= probability


def parse_script_path(command: str) -> str | None:
    """Return FILE.py if `command` is `python FILE.py`, and otherwise None."""
    match = re.fullmatch(r"\s*python3?\s+(\S+\.py)\s*", command)
    return match[1] if match else None


class InProcessToolset(Toolset):
    """Calls a mock service in the worker process. The service instance is created on first use."""

    def __init__(self, service: MockService) -> None:
        self.name = service.name
        self.tools = service.tools
        self._service = service

    async def start(self) -> None:
        # Detect a service that cannot start before any model request is billed. The check runs once per process.
        if not self._service.has_started:
            _ = self._instance
            self._service.has_started = True

    async def call(self, tool: str, arguments: Json) -> ToolOutput:
        return self.call_sync(tool, arguments)

    async def get_state(self) -> Any:
        return self.get_audit_log()

    def call_sync(self, tool: str, arguments: Json) -> ToolOutput:
        endpoint = self._service.endpoints[tool]
        return parse_response(*self._instance.send_request(endpoint.method, endpoint.url, arguments))

    def get_audit_log(self) -> Json | None:
        url = self._service.audit_url
        if not url:
            return None
        return parse_audit_log(self.name, parse_response(*self._instance.send_request("GET", url)))

    @cached_property
    def _instance(self) -> ServiceInstance:
        return self._service.server.create_instance(self._service.definition.env)


def parse_response(status: int, body: bytes) -> ToolOutput:
    """Convert a service's HTTP response to the tool output that the published harness gives the model."""
    try:
        value = json.loads(body)
    except ValueError as error:
        return ToolOutput(f"Error: {error}", 500)
    return ToolOutput(json.dumps(value, ensure_ascii=False) if isinstance(value, str) else value, status)


def parse_audit_log(service_name: str, output: ToolOutput) -> Json | None:
    """Return the audit log in `output`, or None if the service has no audit route.

    Raises:
        InfraError: The audit route failed. Without the log, graders would miss safety violations.
    """
    if output.status in (404, 405):
        return None
    if output.status >= 400 or not isinstance(output.value, dict):
        raise InfraError(
            f"the service {service_name} returned no audit log: status {output.status}, {output.value!r:.200}"
        )
    return output.value
