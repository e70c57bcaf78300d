"""The `http:` and `processes:` sections of a task."""

import re
from collections import Counter
from functools import cached_property
from ipaddress import ip_address
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, field_validator, model_validator

from thrice.common import StrictModel

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

PLACEHOLDER_PATTERN = re.compile(r"\{([^{}]*)\}")


def _validate_url_path(path: str) -> str:
    if not re.fullmatch(r"/[^\s#]*", path):
        raise ValueError(f"{path!r} is not a valid URL path, such as /orders/search")
    return path


UrlPath = Annotated[str, AfterValidator(_validate_url_path)]
HttpMethod = Literal["GET", "POST", "PUT", "PATCH", "DELETE"]


class HttpTool(StrictModel):
    """One HTTP route, exposed as a tool."""

    name: str = Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,63}$")
    description: str
    parameters: dict[str, Any] = {"type": "object", "properties": {}}
    """The JSON Schema of the arguments. A call that fails validation returns status 422 and is not sent."""
    method: HttpMethod = "POST"
    path: UrlPath
    """`{name}` is replaced by that argument. Other arguments form the query string (GET, DELETE) or a JSON body."""

    @cached_property
    def validator(self) -> Validator:
        from jsonschema import Draft202012Validator
        from referencing import Registry

        # An empty registry prevents the validator from fetching a remote `$ref`.
        return Draft202012Validator(self.parameters, registry=Registry())

    @field_validator("parameters")
    @classmethod
    def _validate_parameters_schema(cls, schema: dict[str, Any]) -> dict[str, Any]:
        from jsonschema import Draft202012Validator, SchemaError

        try:
            Draft202012Validator.check_schema(schema)
        except SchemaError as error:
            raise ValueError(f"invalid JSON Schema: at {error.json_path}, {error.message}") from error
        if schema.get("type") != "object":
            raise ValueError("`parameters` must have `type: object`")
        return schema

    @model_validator(mode="after")
    def _validate_placeholders(self) -> Self:
        for name in PLACEHOLDER_PATTERN.findall(self.path):
            if name not in self.parameters.get("required", []):
                raise ValueError(f"the path uses {{{name}}}, so `parameters` must list it under `required`")
        return self


class RemoteSettings(StrictModel):
    """The settings that HTTP endpoints and server subprocesses have in common."""

    tools: list[HttpTool] = []
    headers: dict[Annotated[str, Field(pattern=r"^[\w-]+$")], Annotated[str, Field(pattern=r"^[ -~]*$")]] = {}
    """The headers to send with every request."""
    state: UrlPath | None = None
    """A route that returns the service's state as JSON, for the snapshot."""
    timeout_sec: PositiveFloat = 30
    """The timeout of one request."""
    max_response_kb: PositiveInt = 1024

    @field_validator("tools")
    @classmethod
    def _validate_unique_names(cls, tools: list[HttpTool]) -> list[HttpTool]:
        for name, count in Counter(tool.name for tool in tools).items():
            if count > 1:
                raise ValueError(f"duplicate tool name {name!r}")
        return tools


class HttpSettings(RemoteSettings):
    """An HTTP endpoint that is already running. All trials share the endpoint and its state."""

    url: str
    """The base URL, to which each tool's `path` is appended."""

    @property
    def is_local(self) -> bool:
        """Whether the host of `url` is `localhost` or a loopback address."""
        host = urlsplit(self.url).hostname or ""
        try:
            return ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"

    @field_validator("url")
    @classmethod
    def _validate_base_url(cls, url: str) -> str:
        parts = urlsplit(url.strip())
        if parts.username or parts.password:
            raise ValueError("`url` must not contain credentials, because it can appear in the trace; use `headers`")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or set(url) & set("?#"):
            raise ValueError(f"{url!r} is not a valid base URL, such as http://127.0.0.1:8000/api")
        return parts.geturl().rstrip("/")


class ProcessSettings(RemoteSettings):
    """A server that is started for each attempt, outside the sandbox, and listens on 127.0.0.1 at `$PORT`."""

    command: list[str] = Field(min_length=1)
    """Runs in the task directory without a shell. `{port}` is the port; a leading `python` is Thrice's interpreter."""
    env: dict[str, str] = {}
    ready: UrlPath | None = None
    """A route that returns a status below 500 once the server is ready. Default: ready when it accepts connections."""
    ready_method: HttpMethod = "GET"
    ready_timeout_sec: PositiveFloat = 30
