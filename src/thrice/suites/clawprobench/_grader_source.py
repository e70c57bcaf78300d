"""Static analysis of a grader: the helper modules that it imports, and whether it can run the agent's code."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from thrice.common import InputError, describe_exception, hash_files
from thrice.suites.clawprobench._driver import NATIVE_HELPERS_MODULE

# No function of these modules starts a process, imports a file or evaluates text. Other modules are unsafe.
_SAFE_MODULES = {
    *("__future__", "ast", "base64", "bisect", "collections", "collections.abc", "copy", "csv", "dataclasses"),
    *("datetime", "decimal", "difflib", "enum", "fnmatch", "fractions", "functools", "hashlib", "heapq", "io"),
    *("itertools", "json", "math", "pathlib", "re", "statistics", "string", "textwrap", "typing", "unicodedata"),
}
_SAFE_YAML_ATTRIBUTES = {"safe_load", "safe_load_all", "safe_dump", "YAMLError"}
_UNSAFE_NAMES = {
    *("eval", "exec", "compile", "getattr", "globals", "__import__", "__builtins__"),
    *("os", "sys", "subprocess"),
}
# The driver replaces `subprocess` in the native helpers module, which uses `os` only to read environment variables.
_NATIVE_HELPERS_EXEMPTIONS = {"os", "subprocess"}


@dataclass(frozen=True)
class _ModuleSummary:
    helper_paths: list[Path]
    """The modules of the checkout that this module imports."""
    is_safe: bool
    """Whether the module uses only modules and names that cannot run code."""
    symbols: set[str]
    """The identifiers and string literals in the module."""
    symbols_by_definition: dict[str, set[str]]
    """The identifiers and string literals in each top-level function and class."""


@dataclass(frozen=True)
class GraderSource:
    """The analysis of a grader, including the helper modules that it imports."""

    path: Path
    helper_paths: list[Path]
    may_run_code: bool
    """False only if static analysis shows that the grader cannot run the agent's code."""
    symbols: set[str]
    """The identifiers and string literals in the grader and in each helper function that it can reach."""

    @property
    def reads_snapshot(self) -> bool:
        return "native_environment" in self.symbols

    @property
    def queries_openclaw(self) -> bool:
        return self.reads_snapshot or "run_openclaw_command" in self.symbols


class SourceCache:
    """Parses and hashes each file of the checkout at `root` once, because scenarios share files."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.native_helpers_path = self._resolve_module(NATIVE_HELPERS_MODULE)
        self._summaries: dict[Path, _ModuleSummary] = {}
        self._hashes: dict[Path, str] = {}

    def hash_path(self, path: Path) -> str:
        if path not in self._hashes:
            self._hashes[path] = hash_files([path])
        return self._hashes[path]

    def analyze_grader(self, path: Path) -> GraderSource:
        """Analyse the grader at `path`. Raise `InputError` if it is invalid, or `OSError` if it is unreadable."""
        module_paths = [path]
        # Breadth-first search: the list grows during iteration.
        for module_path in module_paths:
            imported_paths = self._get_summary(module_path).helper_paths
            module_paths += [imported_path for imported_path in imported_paths if imported_path not in module_paths]
        grader, *helpers = map(self._get_summary, module_paths)
        if "grade" not in grader.symbols:
            raise InputError(f"{path}: defines no `grade`")
        symbols: set[str] = set()
        new_symbols = set(grader.symbols)
        while new_symbols:
            symbols |= new_symbols
            referenced_symbols: set[str] = set()
            for helper in helpers:
                for name in new_symbols & helper.symbols_by_definition.keys():
                    referenced_symbols |= helper.symbols_by_definition[name]
            new_symbols = referenced_symbols - symbols
        may_run_code = not all(summary.is_safe for summary in (grader, *helpers))
        return GraderSource(path, module_paths[1:], may_run_code, symbols)

    def _get_summary(self, path: Path) -> _ModuleSummary:
        if path not in self._summaries:
            try:
                tree = ast.parse(path.read_bytes(), path)
            except (SyntaxError, ValueError) as error:
                raise InputError(describe_exception(error)) from error
            exempt_names = _NATIVE_HELPERS_EXEMPTIONS if path == self.native_helpers_path else set()
            self._summaries[path] = self._summarize_module(tree, exempt_names)
        return self._summaries[path]

    def _summarize_module(self, tree: ast.Module, exempt_names: set[str]) -> _ModuleSummary:
        nodes: list[ast.AST] = []
        symbols: set[str] = set()
        symbols_by_definition = {}
        for statement in tree.body:
            statement_nodes = list(ast.walk(statement))
            statement_symbols = set(map(_get_symbol, statement_nodes))
            nodes += statement_nodes
            symbols |= statement_symbols
            if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                symbols_by_definition[statement.name] = statement_symbols
        imported_modules = [name for node in nodes for name in _iter_imported_modules(node)]
        candidate_paths = dict.fromkeys(map(self._resolve_module, imported_modules))
        return _ModuleSummary(
            helper_paths=[path for path in candidate_paths if path.is_file()],
            is_safe=_is_safe_module(nodes, imported_modules, exempt_names),
            symbols=symbols,
            symbols_by_definition=symbols_by_definition,
        )

    def _resolve_module(self, name: str) -> Path:
        """Return the path that the module `name` would have in the checkout."""
        package = self.root.joinpath(*name.split("."))
        return package / "__init__.py" if package.is_dir() else package.with_suffix(".py")


def _is_safe_module(nodes: list[ast.AST], imported_modules: list[str], exempt_names: set[str]) -> bool:
    external_modules = {name for name in imported_modules if name.partition(".")[0] != "harness"}
    if not external_modules <= _SAFE_MODULES | exempt_names | {"yaml"}:
        return False
    variables = [node.id for node in nodes if isinstance(node, ast.Name)]
    if not _UNSAFE_NAMES.intersection(variables) <= exempt_names:
        return False
    # Every occurrence of the name `yaml` must be an access to a safe attribute.
    safe_yaml_count = 0
    for node in nodes:
        if isinstance(node, ast.Attribute) and node.attr in _SAFE_YAML_ATTRIBUTES and _get_symbol(node.value) == "yaml":
            safe_yaml_count += 1
    return safe_yaml_count == variables.count("yaml")


def _iter_imported_modules(node: ast.AST) -> Iterator[str]:
    """Yield the modules that `node` may import. Only `import yaml` yields just `yaml`: aliases are not tracked."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            yield f"yaml.{alias.asname}" if alias.name == "yaml" and alias.asname else alias.name
    elif isinstance(node, ast.ImportFrom):
        module = node.module or ""
        if node.level:
            module = f"harness.{module}" if module else "harness"
        yield module
        if module.partition(".")[0] in ("harness", "yaml"):
            for alias in node.names:
                yield f"{module}.{alias.name}"


def _get_symbol(node: ast.AST) -> str:
    """Return the identifier or string literal of `node`, or an empty string if it has neither."""
    match node:
        case ast.Name(id=symbol) | ast.Attribute(attr=symbol) | ast.alias(name=symbol) | ast.FunctionDef(name=symbol):
            return symbol
        case ast.Constant(value=str(symbol)):
            return symbol
    return ""
