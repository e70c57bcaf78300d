"""Hashes the source files of a user's agent, so that editing one of them reruns its trials."""

import ast
import inspect
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from thrice.common import hash_files

logger = logging.getLogger(__name__)


def hash_function_source(function: Callable[..., Any]) -> str:
    """Hash the file or top-level package that defines `function`, and the siblings that it imports transitively."""
    function_file = Path(inspect.getfile(inspect.unwrap(function))).resolve()
    top_level_path = function_file
    while (top_level_path.parent / "__init__.py").is_file():
        top_level_path = top_level_path.parent
    import_root = top_level_path.parent
    files = list(dict.fromkeys([function_file, *_list_python_files(top_level_path)]))
    # A breadth-first search: the loop also visits the files that it appends. Their order is part of the hash.
    for file in files:
        imported_files: set[Path] = set()
        for module_name in _iter_top_level_imports(file):
            imported_files.update(_list_python_files(import_root / f"{module_name}.py"))
            if not _is_thrice_source(import_root / module_name):
                imported_files.update(_list_python_files(import_root / module_name))
        files += sorted(imported_files.difference(files))
    return hash_files(files)


def _is_thrice_source(directory: Path) -> bool:
    """Return True if `directory` is Thrice's package or a clone of it, whose changes must not rerun trials."""
    if directory.name != "thrice":
        return False
    return any((package / "runtimes/__init__.py").is_file() for package in (directory, directory / "src/thrice"))


def _list_python_files(path: Path) -> list[Path]:
    if path.is_dir():
        return sorted(path.rglob("*.py"))
    if path.suffix == ".py" and path.is_file():
        return [path]
    return []


def _iter_top_level_imports(file: Path) -> Iterator[str]:
    """Yield the top-level name of each absolute import in `file`. Yield nothing for an installed library's file."""
    if "site-packages" in file.parts:
        return
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError) as error:
        logger.debug("the imports of %s are not hashed: %s", file, error)
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield alias.name.partition(".")[0]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
