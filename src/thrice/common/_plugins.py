import hashlib
import importlib.util
import pkgutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from thrice.common._errors import InputError, describe_exception, format_unknown_name


def get_module_name(path: Path, source: bytes) -> str:
    """Return the unique name under which `import_file` imports the resolved `path` with the content `source`."""
    return f"{path.stem}_{hashlib.sha256(bytes(path) + source).hexdigest()[:12]}"


def import_file(path: Path) -> ModuleType:
    """Import the Python file at `path` under a unique module name, once per content. No bytecode is written."""
    path = path.resolve()
    source = path.read_bytes()
    name = get_module_name(path, source)
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        if spec is None:
            raise InputError(f"{path}: not a Python file")
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def import_object(reference: str, directory: Path | None = None) -> Any:
    """Load `package.module:name`, or `file.py:name` with the file relative to `directory`."""
    module_path, _, name = reference.rpartition(":")
    try:
        if module_path.endswith(".py"):
            return getattr(import_file((directory or Path()) / module_path), name)
        return pkgutil.resolve_name(reference)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load {reference!r}: {describe_exception(error, directory)}") from error


@dataclass(frozen=True)
class Registry[T]:
    """Loads one kind of component lazily: by bundled name, by entry point in `group`, or by import path."""

    kind: str
    group: str
    bundled: Mapping[str, str]

    def list_names(self) -> list[str]:
        return sorted({*self.bundled, *self.get_entry_points()})

    def load(self, name: str, directory: Path | None = None) -> T:
        reference = name if ":" in name else self.bundled.get(name) or self.get_entry_points().get(name)
        if reference is None:
            raise InputError(format_unknown_name(self.kind, name, self.list_names()))
        return cast(T, import_object(reference, directory))

    def get_entry_points(self) -> dict[str, str]:
        from importlib.metadata import entry_points

        return {entry_point.name: entry_point.value for entry_point in entry_points(group=self.group)}
