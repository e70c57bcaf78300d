"""Runs a mock service's FastAPI app inside the worker process, with no socket and no thread."""

import ast
import json
import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, chdir, contextmanager, nullcontext
from datetime import datetime
from functools import cached_property
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any
from urllib.parse import unquote, urlsplit

from thrice.common import ExecutionTimeoutError, describe_exception, enforce_timeout, get_install_command
from thrice.core import InfraError, Json
from thrice.suites.claw_eval._checkout import disable_bytecode_cache
from thrice.suites.claw_eval._server_source import ServerSource

logger = logging.getLogger(__name__)

SERVICE_TIMEOUT_SEC = 30
PINNED_TIME_VARIABLE = "THRICE_PINNED_TIME"
"""The key in a service's `env` that contains the ISO 8601 time at which its clock is frozen."""
_REQUEST_HEADERS = [(b"host", b"localhost"), (b"content-type", b"application/json")]


class InProcessServer:
    """One `server.py`. If `source.is_swappable`, a single module serves every trial of every task."""

    def __init__(self, source: ServerSource, root: Path) -> None:
        self.source = source
        self.root = root

    def preload(self) -> None:
        """Execute the shared definitions and compile the setup code, so that forked workers inherit them."""
        if self.source.is_swappable:
            with self.patch_process_state({}):
                _ = self._shared_namespace, self._setup_code

    def create_instance(self, env: Mapping[str, str]) -> ServiceInstance:
        """Return the service in the state that a new process with `env` would have. Raise `InfraError` on failure."""
        with self.patch_process_state(env):
            if not self.source.is_swappable:
                return ServiceInstance(self, env, self._execute_module(self._module_code), set())
            for name in self.source.state_names:
                self._shared_namespace.pop(name, None)
            exec(self._setup_code, self._shared_namespace)
            return ServiceInstance(self, env, self._shared_namespace, self.source.state_names)

    @contextmanager
    def patch_process_state(self, env: Mapping[str, str]) -> Iterator[None]:
        """Apply the service's `env`, working directory, clock and timeout, and convert exceptions to `InfraError`.

        The block must not await: these settings are process-global, so no other trial may run until it exits.
        """
        previous_env = {name: os.environ.get(name) for name in env}
        os.environ.update(env)
        try:
            with chdir(self.root), disable_bytecode_cache(), enforce_timeout(SERVICE_TIMEOUT_SEC), _freeze_clock(env):
                yield
        except (Exception, SystemExit, ExecutionTimeoutError) as error:
            message = f"the service {self.source.path.parent.name} failed: {describe_exception(error, self.root)}"
            if isinstance(error, ModuleNotFoundError):
                message += f"; install it, or run: {get_install_command('suites')}"
            raise InfraError(message) from error
        finally:
            for name, value in previous_env.items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value

    @cached_property
    def _shared_namespace(self) -> Json:
        return self._execute_module(self._compile_statements(self.source.definitions))

    @cached_property
    def _setup_code(self) -> CodeType:
        future_imports = [node for node in self.source.definitions if getattr(node, "module", "") == "__future__"]
        return self._compile_statements([*future_imports, *self.source.setup_statements])

    @cached_property
    def _module_code(self) -> CodeType:
        return self._compile_statements(self.source.tree.body)

    def _compile_statements(self, statements: list[ast.stmt]) -> CodeType:
        return compile(ast.Module(statements, []), self.source.path, "exec")

    def _execute_module(self, code: CodeType) -> Json:
        """Execute `code` in a new module, and return that module's globals."""
        logger.debug("executing the mock service %s in process", self.source.path)
        module = ModuleType(f"mock_service_{self.source.path.parent.name}")
        module.__file__ = str(self.source.path)
        previous_sys_path = sys.path.copy()
        previous_modules = set(sys.modules)
        sys.path.insert(0, str(self.source.path.parent))
        sys.modules[module.__name__] = module
        try:
            exec(code, vars(module))
        finally:
            sys.path[:] = previous_sys_path
            # Helper modules from the checkout may be stateful. Unload them, so that each instance imports its own.
            for name in sys.modules.keys() - previous_modules - {"mock_services._base"}:
                module_path = getattr(sys.modules[name], "__file__", None) or ""
                if module_path.startswith(str(self.root / "mock_services")):
                    del sys.modules[name]
        # The environment injects faults from the trial's seed, in place of this middleware.
        middleware = module.app.user_middleware
        middleware[:] = [entry for entry in middleware if entry.cls.__name__ != "ErrorInjectionMiddleware"]
        return vars(module)


class ServiceInstance:
    """One trial's service state: the values of `state_names`, which are in `namespace` only during a request."""

    def __init__(self, server: InProcessServer, env: Mapping[str, str], namespace: Json, state_names: set[str]) -> None:
        self._server = server
        self._env = env
        self._namespace = namespace
        self._state_names = state_names
        self._state = self._pop_state()

    def send_request(self, method: str, url: str, body: Json | None = None) -> tuple[int, bytes]:
        """Return the HTTP status and body of the response. Raise `InfraError` if the service hangs or exits."""
        content = b"" if body is None else json.dumps(body).encode()
        self._namespace.update(self._state)
        try:
            with self._server.patch_process_state(self._env), _disable_thread_pool():
                return _call_asgi_app(self._namespace["app"], method, url, content)
        finally:
            self._state = self._pop_state()

    def _pop_state(self) -> Json:
        return {name: self._namespace.pop(name) for name in self._state_names if name in self._namespace}


def _freeze_clock(env: Mapping[str, str]) -> AbstractContextManager[object]:
    if PINNED_TIME_VARIABLE not in env:
        return nullcontext()
    import time_machine

    return time_machine.travel(datetime.fromisoformat(env[PINNED_TIME_VARIABLE]).timestamp(), tick=False)


def _call_asgi_app(app: Any, method: str, url: str, content: bytes) -> tuple[int, bytes]:
    """Make one ASGI request without an event loop. Raise `RuntimeError` if the app's coroutine suspends."""
    sent_messages: list[Json] = []

    async def receive_message() -> Json:
        return {"type": "http.request", "body": content}

    async def send_message(message: Json) -> None:
        sent_messages.append(message)

    url_parts = urlsplit(url)
    scope = {
        "type": "http",
        "http_version": "1.1",
        "scheme": "http",
        "method": method.upper(),
        "path": unquote(url_parts.path),
        "query_string": url_parts.query.encode(),
        "headers": _REQUEST_HEADERS,
    }
    coroutine = app(scope, receive_message, send_message)
    try:
        coroutine.send(None)
    except StopIteration:
        pass
    except Exception as error:
        # Starlette sends a 500 response and then re-raises the exception for the server to log.
        if not sent_messages:
            raise
        logger.debug("%s %s raised %s", scope["method"], url_parts.path, type(error).__name__)
    else:
        coroutine.close()
        raise RuntimeError(f"the handler of {url_parts.path} requires an event loop")
    return sent_messages[0]["status"], b"".join(message.get("body", b"") for message in sent_messages[1:])


@contextmanager
def _disable_thread_pool() -> Iterator[None]:
    """Make FastAPI call synchronous handlers inline, so that they finish before the trial's state is swapped out."""
    from anyio import to_thread

    original_run_sync = to_thread.run_sync
    vars(to_thread)["run_sync"] = _run_inline
    try:
        yield
    finally:
        to_thread.run_sync = original_run_sync


async def _run_inline(function: Callable[..., Any], *args: Any, **_: Any) -> Any:
    return function(*args)
