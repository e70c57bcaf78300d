"""Runs a mock service that blocks or uses the network as a subprocess, listening on loopback."""

from typing import Any
from urllib.parse import urlsplit

from thrice.core import AttemptContext, Json
from thrice.suites.claw_eval._server import SERVICE_TIMEOUT_SEC
from thrice.suites.claw_eval._services import MockService, parse_audit_log, parse_response
from thrice.world import ToolOutput
from thrice.world.remote import ProcessSettings, ProcessToolset

_MAX_RESPONSE_KB = 64 * 1024


class SubprocessToolset(ProcessToolset):
    """Serves the service's `app` with uvicorn, because its own `__main__` listens on every interface."""

    def __init__(self, service: MockService, context: AttemptContext) -> None:
        path = service.server.source.path
        command = ["python", "-m", "uvicorn", "--app-dir", str(path.parent), f"{path.stem}:app"]
        command += ["--host", "127.0.0.1", "--port", "{port}", "--no-access-log"]
        settings = ProcessSettings(
            command=command,
            # Each trial has its own page cache. The environment injects seeded faults in place of `ERROR_RATE`.
            env={"WEB_REAL_CACHE_DIR": str(context.scratch / "web-cache"), **service.definition.env, "ERROR_RATE": "0"},
            timeout_sec=SERVICE_TIMEOUT_SEC,
            max_response_kb=_MAX_RESPONSE_KB,
        )
        super().__init__(service.name, settings, service.server.root)
        self.tools = list(service.tools)
        self._service = service

    async def call(self, tool: str, arguments: Json) -> ToolOutput:
        endpoint = self._service.endpoints[tool]
        output = await self.send_request(endpoint.method.upper(), _strip_origin(endpoint.url), arguments)
        # `request` returns a body that is not JSON as a string.
        if isinstance(output.value, str):
            return parse_response(output.status, output.value.encode())
        return output

    async def get_state(self) -> Any:
        url = self._service.audit_url
        if not url:
            return None
        return parse_audit_log(self.name, await self.send_request("GET", _strip_origin(url)))


def _strip_origin(url: str) -> str:
    return urlsplit(url)._replace(scheme="", netloc="").geturl()
