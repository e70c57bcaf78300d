"""Translates tool calls to HTTP requests."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

import msgspec

from thrice.core import InfraError, Json, ToolSpec
from thrice.world._toolset import ToolOutput, Toolset
from thrice.world.remote._settings import PLACEHOLDER_PATTERN, HttpSettings, HttpTool, RemoteSettings

if TYPE_CHECKING:
    import aiohttp

MAX_STATE_BYTES = 64 * 2**20
_READ_CHUNK_BYTES = 2**16


class RemoteToolset(Toolset):
    """The base class of toolsets that send each call to the HTTP server at `url`."""

    def __init__(self, name: str, settings: RemoteSettings, url: str) -> None:
        self.name = name
        self.url = url
        self.tools = [ToolSpec(tool.name, tool.description, tool.parameters) for tool in settings.tools]
        self._settings = settings
        self._session: aiohttp.ClientSession | None = None

    async def call(self, tool: str, arguments: Json) -> ToolOutput:
        """Validate `arguments`, send them to the route of `tool`, and return the response."""
        route = next(route for route in self._settings.tools if route.name == tool)
        error_message = _find_argument_error(route, arguments)
        if error_message:
            return ToolOutput.from_error(422, error_message)
        path = PLACEHOLDER_PATTERN.sub(lambda match: quote(_format_url_value(arguments[match[1]]), safe=""), route.path)
        if {".", ".."} & set(path.partition("?")[0].split("/")):
            return ToolOutput.from_error(422, "an argument in the path cannot be . or ..")
        remaining_arguments = {name: value for name, value in arguments.items() if f"{{{name}}}" not in route.path}
        if route.method in ("GET", "DELETE"):
            return await self.send_request(route.method, _append_query(path, remaining_arguments))
        return await self.send_request(route.method, path, remaining_arguments)

    async def send_request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        headers: Mapping[str, str] | None = None,
        max_bytes: int | None = None,
    ) -> ToolOutput:
        """Send one HTTP request, without recording it in the trace.

        Args:
            method: The HTTP method.
            path: The path and query string, relative to `url`.
            body: A value to send as JSON, or None for no body.
            headers: Headers to send in addition to those in the settings.
            max_bytes: The size limit of the response. Default: `max_response_kb` in the settings.

        Returns:
            The status and the response body, decoded as JSON if possible and otherwise as text. A timeout has
            status 504. A redirect or an oversized response has status 502.

        Raises:
            InfraError: The connection failed.
        """
        import aiohttp
        from yarl import URL

        settings = self._settings
        if self._session is None:
            self._session = aiohttp.ClientSession(
                headers=settings.headers,
                timeout=aiohttp.ClientTimeout(total=settings.timeout_sec),
                # No keep-alive: a server may close an idle connection as it is reused, and a retry repeats a write.
                connector=aiohttp.TCPConnector(force_close=True),
            )
        # `encoded=True` prevents yarl from decoding an escaped argument back into URL syntax.
        url = URL(str(URL(self.url)).rstrip("/") + quote(path, safe="/?%:@!$&'()*+,;="), encoded=True)
        try:
            async with self._session.request(
                method, url, json=body, headers=headers, allow_redirects=False
            ) as response:
                return await _read_response(response, max_bytes or settings.max_response_kb * 1024)
        except TimeoutError:
            return ToolOutput.from_error(504, f"no response within {settings.timeout_sec:g} s")
        except aiohttp.ClientError as error:
            raise await self._build_error(f"did not respond to {method} {url.path}: {error}") from error

    async def get_state(self) -> Any:
        """Return the JSON of the `state` route, or None if the settings have no such route.

        Raises:
            InfraError: The request failed, or the response is not a JSON object or array.
        """
        path = self._settings.state
        if path is None:
            return None
        output = await self.send_request("GET", path, max_bytes=MAX_STATE_BYTES)
        if output.status >= 400 or not isinstance(output.value, dict | list):
            raise await self._build_error(f"returned no JSON state at {path}: {output.status} {output.value!s:.200}")
        return output.value

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _build_error(self, description: str) -> InfraError:
        return InfraError(f"the service {self.name!r} {description}")


class HttpToolset(RemoteToolset):
    """Sends tool calls to an HTTP endpoint that is already running.

    Args:
        name: The service name in the trace and the snapshot.
        settings: The endpoint's base URL and its tools.
    """

    version = 1

    def __init__(self, name: str, settings: HttpSettings) -> None:
        super().__init__(name, settings, settings.url)


async def _read_response(response: aiohttp.ClientResponse, max_bytes: int) -> ToolOutput:
    if 300 <= response.status < 400:
        return ToolOutput.from_error(
            502, f"the service answered with a redirect ({response.status}), which is not followed"
        )
    content = bytearray()
    async for chunk in response.content.iter_chunked(_READ_CHUNK_BYTES):
        content += chunk
        if len(content) > max_bytes:
            return ToolOutput.from_error(502, f"the response is larger than the limit of {max_bytes // 1024:,} kB")
    try:
        return ToolOutput(msgspec.json.decode(content), response.status)
    except ValueError, RecursionError:
        return ToolOutput(content.decode(errors="replace"), response.status)


def _find_argument_error(route: HttpTool, arguments: Json) -> str | None:
    """Return the tool error message for the first invalid value in `arguments`, or None if all are valid."""
    from referencing.exceptions import Unresolvable

    try:
        schema_error = next(route.validator.iter_errors(arguments), None)
    except Unresolvable as error:
        raise InfraError(f"the schema of {route.name} has an unresolvable $ref {error.ref!r}") from error
    if schema_error:
        key_path = ".".join(map(str, schema_error.path)) or "arguments"
        return f"{key_path}: {schema_error.message:.300}"
    for name in PLACEHOLDER_PATTERN.findall(route.path):
        if arguments[name] == "":
            return f"{name} cannot be empty"
    return None


def _append_query(path: str, arguments: Json) -> str:
    """Append `arguments` to the query string of `path`. A list becomes a repeated parameter, and None is omitted."""
    parameters: list[tuple[str, str]] = []
    for name, value in arguments.items():
        if isinstance(value, list):
            parameters.extend((name, _format_url_value(item)) for item in value)
        elif value is not None:
            parameters.append((name, _format_url_value(value)))
    if not parameters:
        return path
    separator = "&" if "?" in path else "?"
    return f"{path}{separator}{urlencode(parameters)}"


def _format_url_value(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
