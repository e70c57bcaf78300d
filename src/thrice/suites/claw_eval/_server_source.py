"""Static analysis of a mock service's source, which decides how the service is run."""

import ast
from collections.abc import Iterable, Mapping
from datetime import timedelta
from functools import cached_property
from pathlib import Path

from thrice.common import InputError, describe_exception, read_text
from thrice.suites.claw_eval._routes import ServiceRoute, extract_routes

_NETWORK_MODULES = {"aiohttp", "http.client", "httpx", "requests", "socket", "urllib.request", "urllib3"}
_CONCURRENCY_MODULES = {"anyio", "asyncio", "concurrent.futures", "multiprocessing", "subprocess", "threading"}
_SERVER_FEATURES = {"BackgroundTasks", "StreamingResponse", "add_middleware", "lifespan", "middleware", "on_event"}
# Importing these modules shares no state between trials.
_STATELESS_MODULES = {
    *("__future__", "base64", "collections", "copy", "csv", "datetime", "decimal", "fastapi", "fastapi.responses"),
    *("hashlib", "itertools", "json", "math", "mock_services._base", "os", "pathlib", "pydantic", "pypdf", "re"),
    *("sys", "time", "typing", "uuid", "uvicorn"),
}
_IMPORT_NODES = (ast.Import, ast.ImportFrom)
_FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITION_NODES = (*_FUNCTION_NODES, ast.ClassDef)


class ServerSource:
    """A `server.py`, split into `definitions` and the `setup_statements` that initialise its state.

    Raises:
        InputError: The file is unreadable or has a syntax error.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.tree = ast.parse(read_text(path), path)
        except SyntaxError as error:
            raise InputError(describe_exception(error)) from error
        body = [statement for statement in self.tree.body if not _is_main_guard(statement)]
        self.definitions = [statement for statement in body if _is_definition(statement)]
        self.setup_statements = [statement for statement in body if statement not in self.definitions]
        self._nodes = _walk_statements(body)
        self._import_nodes = [node for node in self._nodes if isinstance(node, _IMPORT_NODES)]
        self._imported_names = {name for node in self._import_nodes for name in _list_imported_names(node)}

    @cached_property
    def uses_network(self) -> bool:
        return not _NETWORK_MODULES.isdisjoint(self._imported_names)

    @cached_property
    def needs_process(self) -> bool:
        """Whether the service blocks, uses concurrency or the network, or depends on a real ASGI server."""
        identifiers = {_get_identifier(node) for node in self._nodes}
        return (
            self.uses_network
            or "sleep" in identifiers
            or any(isinstance(node, ast.Await) for node in self._nodes)
            or not _CONCURRENCY_MODULES.isdisjoint(self._imported_names)
            or not _SERVER_FEATURES.isdisjoint(identifiers)
        )

    @cached_property
    def state_names(self) -> set[str]:
        """The module globals that a function declares `global` or a setup statement assigns."""
        names = {name for node in self._nodes if isinstance(node, ast.Global) for name in node.names}
        for statement in self.setup_statements:
            names |= _collect_variables(statement, ast.Store)
        return names

    @cached_property
    def is_swappable(self) -> bool:
        """Whether `state_names` covers all of the service's state, and no definition depends on that state."""
        shared_names = {"app"}
        shared_names.update(node.name for node in self.definitions if isinstance(node, _DEFINITION_NODES))
        for import_node in self._import_nodes:
            if not _STATELESS_MODULES.issuperset(_list_imported_modules(import_node)):
                return False
            shared_names.update(alias.asname or alias.name for alias in import_node.names)
        function_names = {node.name for node in self.definitions if isinstance(node, _FUNCTION_NODES)}
        trial_dependent_names = self.state_names | function_names
        return (
            shared_names.isdisjoint(self.state_names)
            and not any(_may_store_untracked_state(node, shared_names) for node in self._nodes)
            and not any(isinstance(node, _DEFINITION_NODES) for node in _walk_statements(self.setup_statements))
            and all(_is_stateless_definition(statement, trial_dependent_names) for statement in self.definitions)
        )

    def list_default_fixtures(self, env: Mapping[str, str]) -> list[str]:
        """Return the fallback paths under `tasks/` that the service uses with `env`, relative to the checkout."""
        is_configured = not self._env_lookups.keys().isdisjoint(env.keys() - {"PORT", "ERROR_RATE"})
        paths = []
        for path in self._task_paths:
            variable = self.fixture_variables.get(path)
            is_overridden = is_configured if variable is None else variable in env
            if not is_overridden:
                paths.append(path)
        return paths

    @cached_property
    def fixture_variables(self) -> dict[str, str]:
        """The environment variable that overrides each fallback path under `tasks/`."""
        variables = {}
        for name, call in self._env_lookups.items():
            for path in _extract_task_paths(ast.walk(call)):
                variables[path] = name
        return variables

    @cached_property
    def routes(self) -> list[ServiceRoute] | None:
        return extract_routes(self.tree)

    @cached_property
    def date_shift(self) -> timedelta | None:
        """The offset from the current time to which setup moves the data: 1 day for `now() + timedelta(days=1)`."""
        setup_names = {name for statement in self.setup_statements for name in _collect_variables(statement)}
        loaders = [node for node in self.definitions if isinstance(node, _FUNCTION_NODES) and node.name in setup_names]
        for node in _walk_statements([*self.setup_statements, *loaders]):
            match node:
                case ast.BinOp(
                    left=ast.Call(func=ast.Attribute(attr="now" | "utcnow" | "today")),
                    right=ast.Call(keywords=[ast.keyword(arg="days", value=ast.Constant(value=int(days)))]),
                ):
                    return timedelta(days=-days if isinstance(node.op, ast.Sub) else days)
        return None

    @cached_property
    def _task_paths(self) -> list[str]:
        return _extract_task_paths(self._nodes)

    @cached_property
    def _env_lookups(self) -> dict[str, ast.Call]:
        """Each call such as `os.environ.get(NAME, ...)` or `os.getenv(NAME)`, by NAME."""
        lookups = {}
        for node in self._nodes:
            if not (isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant)):
                continue
            if any(_get_identifier(part) in ("environ", "getenv") for part in ast.walk(node.func)):
                lookups[str(node.args[0].value)] = node
        return lookups


def _walk_statements(statements: Iterable[ast.stmt]) -> list[ast.AST]:
    return [node for statement in statements for node in ast.walk(statement)]


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "__name__" in _collect_variables(statement.test)


def _is_definition(statement: ast.stmt) -> bool:
    if isinstance(statement, (*_IMPORT_NODES, *_DEFINITION_NODES)):
        return True
    return not _collect_variables(statement).isdisjoint({"app", "sys"})


def _is_stateless_definition(definition: ast.stmt, trial_dependent_names: set[str]) -> bool:
    """Return True if `definition` evaluates to the same object for every trial, and that object is stateless."""
    evaluated_nodes: list[ast.AST] = [definition]
    if isinstance(definition, _FUNCTION_NODES):
        defaults = [*definition.args.defaults, *filter(None, definition.args.kw_defaults)]
        if not all(isinstance(default, ast.Constant) for default in defaults):
            return False
        if not all(ast.unparse(decorator).startswith("app.") for decorator in definition.decorator_list):
            return False
        evaluated_nodes = [definition.args, *definition.decorator_list]
    elif isinstance(definition, ast.ClassDef):
        has_only_fields = all(isinstance(member, ast.AnnAssign | ast.Expr | ast.Pass) for member in definition.body)
        if not has_only_fields or list(map(ast.unparse, definition.bases)) != ["BaseModel"]:
            return False
    elif _collect_variables(definition, ast.Store) - {"app"}:
        return False
    loaded_names = {name for node in evaluated_nodes for name in _collect_variables(node, ast.Load)}
    return loaded_names.isdisjoint({*trial_dependent_names, "os", "environ", "getenv", "datetime", "ClassVar"})


def _may_store_untracked_state(node: ast.AST, shared_names: set[str]) -> bool:
    """Return True if `node` assigns into an object in `shared_names`, uses reflection, or accesses `app.state`."""
    if isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
        base = node.value
        while isinstance(base, ast.Attribute | ast.Subscript):
            base = base.value
        return isinstance(base, ast.Name) and base.id in shared_names
    if _get_identifier(node) in ("globals", "setattr", "vars", "__dict__"):
        return True
    return isinstance(node, ast.Attribute) and node.attr == "state" and _get_identifier(node.value) == "app"


def _collect_variables(tree: ast.AST, context_type: type = ast.expr_context) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, context_type)}


def _get_identifier(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=identifier) | ast.Attribute(attr=identifier) | ast.keyword(arg=str(identifier)):
            return identifier
    return None


def _list_imported_modules(node: ast.Import | ast.ImportFrom) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    return [node.module or ""]


def _list_imported_names(node: ast.Import | ast.ImportFrom) -> list[str]:
    """Return the imported modules and, for `from a import b`, also `a.b`, which may be a submodule."""
    names = _list_imported_modules(node)
    if isinstance(node, ast.ImportFrom):
        names += [f"{node.module}.{alias.name}" for alias in node.names]
    return names


def _extract_task_paths(nodes: Iterable[ast.AST]) -> list[str]:
    """Return `tasks/a/b` for each outermost expression of the form `... / "tasks" / "a" / "b"`."""
    paths = []
    visited_nodes = set()
    for node in nodes:
        parts: list[str] = []
        while isinstance(node, ast.BinOp) and isinstance(node.right, ast.Constant) and node not in visited_nodes:
            visited_nodes.add(node)
            parts.insert(0, str(node.right.value))
            node = node.left
        if parts[:1] == ["tasks"]:
            paths.append("/".join(parts))
    return paths
