"""Hides the Python libraries that a scenario assumes are not installed.

A bubblewrap sandbox uses Thrice's own Python environment. If pandas were installed there, a scenario about a script
that fails to import pandas would have no error to recover from, and an idle agent would earn its points.
"""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

from thrice.common import read_text
from thrice.core import Sandbox, Sandboxes, SandboxInfo, SandboxSpec

_IMPORT_PATTERN = re.compile(rb"^[ \t]*(?:import|from)[ \t]+([A-Za-z]\w*)", re.MULTILINE)
_GRADER_LIBRARIES = {"yaml", "pytest"}
_STUB_SOURCE = "raise ModuleNotFoundError(f'No module named {__name__!r}', name=__name__)\n"


def find_undeclared_libraries(root: Path, seed_files: Mapping[str, Path | bytes]) -> list[str]:
    """Return the libraries that seeded scripts import and the checkout's `requirements.txt` does not list."""
    imported_modules: set[str] = set()
    for name, source in seed_files.items():
        if name.endswith(".py"):
            content = source if isinstance(source, bytes) else source.read_bytes()
            imported_modules.update(module.decode() for module in _IMPORT_PATTERN.findall(content))
    local_modules = {part.removesuffix(".py") for name in seed_files for part in PurePosixPath(name).parts}
    libraries = imported_modules - local_modules - sys.stdlib_module_names - _GRADER_LIBRARIES
    requirements_path = root / "requirements.txt"
    if libraries and requirements_path.is_file():
        requirements = read_text(requirements_path).lower().replace("-", "_")
        libraries -= set(re.findall(r"^\w+", requirements, re.MULTILINE))
    return sorted(libraries)


def hide_libraries(libraries: Sequence[str], sandboxes: Sandboxes | None) -> Sandboxes | None:
    """Wrap bubblewrap `sandboxes` so that `libraries` cannot be imported. A container sees only its own image."""
    if libraries and sandboxes and sandboxes.info.kind == "bubblewrap":
        return _LibraryMaskingProvider(sandboxes, libraries)
    return sandboxes


@dataclass(frozen=True)
class _LibraryMaskingProvider:
    """A sandbox provider that mounts a stub, which raises `ModuleNotFoundError`, over each of `_libraries`."""

    _sandboxes: Sandboxes
    _libraries: Sequence[str]

    @property
    def info(self) -> SandboxInfo:
        return self._sandboxes.info

    def create(self, spec: SandboxSpec) -> Sandbox:
        stub_path = spec.workspace.with_name("absent") / "__init__.py"
        stub_path.parent.mkdir(exist_ok=True)
        stub_path.write_text(_STUB_SOURCE)
        mounts = dict(spec.read_only)
        for library in self._libraries:
            module_spec = find_spec(library)
            if module_spec is None or "-packages/" not in (module_spec.origin or ""):
                continue
            origin = Path(str(module_spec.origin))
            if origin.name == "__init__.py":
                mounts[str(origin.parent)] = stub_path.parent
            else:
                mounts[str(origin)] = stub_path
        return self._sandboxes.create(replace(spec, read_only=mounts))
