"""Makes a runtime's Python file and its sibling modules importable."""

import sys
from contextlib import suppress
from pathlib import Path

from thrice.common import get_cache_directory, get_module_name, write_atomically

_LOADER_SOURCE = """\
import pathlib, sys, thrice.common
del sys.modules[__name__]
sys.modules[__name__] = thrice.common.import_file(pathlib.Path({path!r}))
"""


def extend_sys_path(reference: str) -> None:
    """If `reference` has the form `file.py:name`, make the file and its sibling modules importable.

    The file's module has a generated name. Processes that it starts with `multiprocessing` import it by that name to
    unpickle its functions, so a loader with that name is written to the cache directory.
    """
    file = reference.rpartition(":")[0]
    if not file.endswith(".py"):
        return
    path = Path(file).resolve()
    if not path.is_file():
        return
    loader_directory = get_cache_directory() / "modules"
    loader_path = loader_directory / f"{get_module_name(path, path.read_bytes())}.py"
    # A read-only cache directory must not stop the agents that start no process.
    with suppress(OSError):
        loader_directory.mkdir(parents=True, exist_ok=True)
        write_atomically(loader_path, _LOADER_SOURCE.format(path=str(path)).encode())
    for directory in map(str, (path.parent, loader_directory)):
        if directory not in sys.path:
            sys.path.append(directory)
