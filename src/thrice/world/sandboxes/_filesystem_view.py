"""The host files that are mounted into a bubblewrap sandbox. Any path that is not listed here is absent."""

import os
import site
import sys
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from thrice.core import WORKSPACE, SandboxSpec
from thrice.world.sandboxes._backend import BASE_ENV, TMPFS_DIRECTORIES
from thrice.world.sandboxes._browsers import BROWSERS_DIRECTORY, build_chromium_symlinks, find_downloaded_browsers
from thrice.world.sandboxes._masks import find_masks

_SYSTEM_DIRECTORY_NAMES = ("usr", "bin", "sbin", "lib", "lib32", "lib64")
_SYSTEM_SEARCH_PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin")
_PUBLIC_ETC_GLOBS = (
    *("alternatives", "ld.so.cache", "os-release", "mime.types", "protocols", "services", "fonts"),
    *("ssl/certs", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust", "ca-certificates/extracted"),
    *("chromium.d", "java-*", "ImageMagick-*", "libreoffice", "texmf"),
)
_PRIVATE_USR_DIRECTORIES = ("/usr/src", "/usr/etc", "/usr/local/src", "/usr/local/etc")
# A Python prefix may be a project's root or `~/.local`, so only these entries of it are mounted.
_PREFIX_ENTRIES = ("bin", "lib", "lib64", "pyvenv.cfg", "ssl")


class FilesystemView:
    """Builds bubblewrap's mount arguments, with masks over `hidden_paths`."""

    def __init__(self, hidden_paths: Sequence[Path]) -> None:
        self._hidden_paths = [*map(Path, _PRIVATE_USR_DIRECTORIES), *hidden_paths]

    @cached_property
    def env(self) -> dict[str, str]:
        """The environment variables of every process in the sandbox."""
        search_path = dict.fromkeys([str(Path(sys.executable).parent), *_SYSTEM_SEARCH_PATH])
        env = {**BASE_ENV, "PATH": ":".join(search_path), "PLAYWRIGHT_BROWSERS_PATH": BROWSERS_DIRECTORY}
        if site.getusersitepackages() in self._base_mounts:
            env["PYTHONUSERBASE"] = site.getuserbase()
        return env

    def build_mount_arguments(self, spec: SandboxSpec, tmpfs_bytes: int) -> list[str]:
        """Return the arguments for the base mounts and those in `spec`, with parent directories first."""
        read_only = dict(self._base_mounts)
        for sandbox_path, host_path in spec.read_only.items():
            read_only[sandbox_path] = host_path.resolve()

        # The last argument of each mount is its path in the sandbox.
        mounts = [["--size", str(tmpfs_bytes), "--tmpfs", sandbox_path] for sandbox_path in TMPFS_DIRECTORIES]
        for sandbox_path, host_path in read_only.items():
            mounts.append(["--ro-bind", str(host_path), sandbox_path])
        for sandbox_path, host_path in {WORKSPACE: spec.workspace, **spec.writable}.items():
            mounts.append(["--bind", str(host_path), sandbox_path])
        remount_arguments = []
        for sandbox_path, is_directory in find_masks(self._hidden_paths, read_only).items():
            if is_directory:
                mounts.append(["--tmpfs", sandbox_path])
                remount_arguments += ["--remount-ro", sandbox_path]
            else:
                mounts.append(["--ro-bind", os.devnull, sandbox_path])
        mounts.sort(key=lambda mount: mount[-1].count("/"))

        arguments = list(self._symlink_arguments)
        for mount in mounts:
            arguments += mount
        return arguments + remount_arguments

    @cached_property
    def _symlink_arguments(self) -> list[str]:
        symlinks = {str(path): str(path.readlink()) for path in _list_system_paths() if path.is_symlink()}
        arguments = []
        for link_path, target in (symlinks | build_chromium_symlinks()).items():
            arguments += ["--symlink", target, link_path]
        return arguments

    @cached_property
    def _base_mounts(self) -> dict[str, Path]:
        """The read-only mounts that every sandbox has, as a map from sandbox path to host path."""
        paths = [path for path in _list_system_paths() if not path.is_symlink()]
        for pattern in _PUBLIC_ETC_GLOBS:
            paths += Path("/etc").glob(pattern)
        hidden_paths = [path.resolve() for path in self._hidden_paths]
        for path in _iter_python_paths():
            is_masked = any(path.is_relative_to(hidden_path) for hidden_path in hidden_paths)
            if path.parts[1] not in _SYSTEM_DIRECTORY_NAMES or is_masked:
                paths.append(path)
        mounts = {str(path): path for path in paths} | find_downloaded_browsers()
        return {
            sandbox_path: host_path.resolve()
            for sandbox_path, host_path in mounts.items()
            if os.access(host_path, os.R_OK)
        }


def _list_system_paths() -> list[Path]:
    return [Path("/", name) for name in _SYSTEM_DIRECTORY_NAMES]


def _iter_python_paths() -> Iterator[Path]:
    """Yield the paths of the interpreter and its libraries, under every prefix in the executable's symlink chain."""
    prefixes = {Path(sys.prefix), Path(sys.base_prefix), Path(sys.executable).resolve().parent.parent}
    executable = Path(sys.executable)
    while executable.is_symlink():
        executable = Path(os.path.normpath(executable.parent / executable.readlink()))
        if not any(executable.is_relative_to(prefix) for prefix in prefixes):
            prefixes.add(executable.parent.parent)
    for prefix in sorted(prefixes):
        for entry in _PREFIX_ENTRIES:
            yield prefix / entry
    if site.ENABLE_USER_SITE:
        yield Path(site.getusersitepackages())
