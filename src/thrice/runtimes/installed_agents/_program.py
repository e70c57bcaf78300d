"""Locates an installed agent's program, and determines its mounts, version and digest without running it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import msgspec

from thrice.common import InputError, get_cache_directory, hash_files, hash_values, read_text, write_atomically
from thrice.core import WORKSPACE
from thrice.runtimes.installed_agents._profile import AgentProfile

_SYSTEM_DIRECTORIES = ("usr", "bin", "sbin", "lib", "lib64")
# A prefix may be `~/.local` or a project's root, so only these entries of it are mounted.
_MOUNTED_PREFIX_ENTRIES = ("bin", "lib", "lib64", "pyvenv.cfg", "ssl")
_FINGERPRINT_CHARS = 24
_MAX_SHEBANG_BYTES = 4096


class _NpmManifest(msgspec.Struct):
    version: str = ""


@dataclass(frozen=True)
class InstalledProgram:
    """The files on the host that an installed agent needs."""

    executable: Path
    """The program's path, with symlinks resolved."""
    commands: dict[str, Path]
    """The commands to prepend to the sandbox's `PATH`: the program under its usual name, and its interpreter."""
    interpreter_prefixes: list[Path]
    """The installation prefixes of the interpreter, other than the system's."""
    profile_mounts: dict[str, Path]
    """The profile's `mounts`, from sandbox path to host path."""

    @classmethod
    def from_profile(cls, profile: AgentProfile) -> Self:
        """Locate `profile.program`. If a file is missing, raise `InputError` with the install command."""
        command_path = _find_executable(profile.program, profile)
        executable = command_path.resolve()
        commands = {command_path.name: executable}
        interpreter = None
        match _read_shebang(executable):
            case ["/usr/bin/env", "-S", name, *_] | ["/usr/bin/env", name, *_]:
                # `python3` on the host is often a version manager's shim, so the sandbox's own is used by default.
                if profile.interpreter or not name.startswith("python"):
                    sibling_path = shutil.which(name, path=command_path.parent)
                    interpreter = _find_executable(profile.interpreter or sibling_path or name, profile)
                    commands[name] = interpreter
            case [interpreter_path, *_]:
                interpreter = Path(interpreter_path)
        prefixes = _find_prefixes(interpreter) if interpreter else []
        program = cls(executable, commands, prefixes, _resolve_profile_mounts(profile))
        for sandbox_path in program.mounts:
            if Path(sandbox_path).is_relative_to(WORKSPACE):
                raise InputError(
                    f"runtime {profile.name!r}: cannot mount {sandbox_path}, because {WORKSPACE} is reserved for the "
                    "trial's workspace in a sandbox; move it to another path"
                )
        return program

    @cached_property
    def mounts(self) -> dict[str, Path]:
        """The read-only mounts, from sandbox path to host path.

        Files keep their host paths, because scripts and virtual environments refer to each other by absolute path.
        """
        candidates = [self.executable]
        node_modules = [directory for directory in self.executable.parents if directory.name == "node_modules"]
        if node_modules:
            candidates.append(node_modules[-1])
        for command_path in self.commands.values():
            if not _is_system_path(command_path.resolve()):
                candidates.append(command_path.resolve())
        for prefix in self.interpreter_prefixes:
            candidates += [prefix / entry for entry in _MOUNTED_PREFIX_ENTRIES]
        existing_paths = {path for path in candidates if path.exists()}
        outermost_paths = [path for path in sorted(existing_paths) if existing_paths.isdisjoint(path.parents)]
        return {str(path): path for path in outermost_paths} | self.profile_mounts

    @cached_property
    def version(self) -> str:
        """The version of the program's npm package. Empty for other programs, which only `digest` identifies."""
        return read_npm_version(self._npm_package_directory) if self._npm_package_directory else ""

    @cached_property
    def digest(self) -> str:
        """A content hash of the program or its npm package, the profile's mounts and the Python library versions."""
        # Cached on disk, because an installation can be hundreds of megabytes.
        cache_file = get_agent_cache_root() / f"{self.fingerprint}.digest"
        with suppress(OSError):
            return cache_file.read_text("ascii")
        content_hash = hash_values(hash_files(self._hashed_paths), self._python_distributions)
        with suppress(OSError):
            cache_file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(cache_file, content_hash.encode())
        return content_hash

    @cached_property
    def fingerprint(self) -> str:
        """A cache key that changes with the path, size or timestamps of any file in the installation."""
        # Strings are used instead of `Path` objects for speed: a package can have tens of thousands of files.
        files = set()
        for path in [*self._hashed_paths, *self.commands.values()]:
            files.add(str(path))
            for directory, _, names in os.walk(path):
                files.update(os.path.join(directory, name) for name in names)  # noqa: PTH118
        file_stats = []
        for file in sorted(files):
            with suppress(FileNotFoundError):
                stat = os.stat(file)  # noqa: PTH116
                file_stats.append((ascii(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
        return hash_values(file_stats, self._python_distributions)[:_FINGERPRINT_CHARS]

    @cached_property
    def _hashed_paths(self) -> list[Path]:
        package_directory = self._npm_package_directory
        paths = sorted(package_directory.iterdir()) if package_directory else [self.executable]
        return [path for path in paths if path.name != "node_modules"] + list(self.profile_mounts.values())

    @cached_property
    def _python_distributions(self) -> list[str]:
        """The names of the `.dist-info` directories in the interpreter's environment, which include versions."""
        names: set[str] = set()
        for prefix in self.interpreter_prefixes:
            names.update(path.name for path in prefix.glob("lib/*/site-packages/*.dist-info"))
        return sorted(names)

    @cached_property
    def _npm_package_directory(self) -> Path | None:
        """The outermost npm package that contains the executable, if there is one."""
        for directory in reversed(self.executable.parents):
            if "node_modules" in directory.parts[:-1] and (directory / "package.json").is_file():
                return directory
        return None


def get_agent_cache_root() -> Path:
    """Return the directory for the cached digests and the `$cache` directories of installed agents."""
    return get_cache_directory() / "products"


def read_npm_version(package_directory: Path) -> str:
    manifest_path = package_directory / "package.json"
    try:
        return msgspec.json.decode(read_text(manifest_path), type=_NpmManifest).version
    except msgspec.DecodeError as error:
        raise InputError(f"{manifest_path}: {error}") from error


def _resolve_profile_mounts(profile: AgentProfile) -> dict[str, Path]:
    mounts = {}
    for sandbox_path, source in profile.mounts.items():
        mounts[sandbox_path] = Path(source) if "/" in source else _find_executable(source, profile)
    for host_path in mounts.values():
        if not host_path.exists():
            raise InputError(f"runtime {profile.name!r}: cannot mount {host_path}: no such file or directory")
    return mounts


def _find_executable(name: str, profile: AgentProfile) -> Path:
    path = shutil.which(name)
    if path:
        return Path(path).absolute()
    if "/" in name and Path(name).is_file():
        raise InputError(f"runtime {profile.name!r}: {name} is not executable; run `chmod +x` on it")
    cause = "does not exist" if "/" in name else "is not on PATH"
    message = f"runtime {profile.name!r} needs {name}, which {cause}"
    if profile.install:
        message += f"; install it with: {profile.install}"
    raise InputError(message)


def _read_shebang(executable: Path) -> list[str]:
    with executable.open("rb") as stream:
        first_line = stream.readline(_MAX_SHEBANG_BYTES)
    return os.fsdecode(first_line[2:]).split() if first_line.startswith(b"#!") else []


def _find_prefixes(interpreter: Path) -> list[Path]:
    prefixes = []
    for path in _iter_symlink_chain(interpreter):
        if path.parent.name == "bin" and not _is_system_path(path):
            prefixes.append(path.parent.parent)
    return prefixes


def _iter_symlink_chain(path: Path) -> Iterator[Path]:
    """Yield `path`, the target of each symlink in turn, and the fully resolved path."""
    yield path
    while path.is_symlink():
        path = Path(os.path.normpath(path.parent / path.readlink()))
        yield path
    yield path.resolve()


def _is_system_path(path: Path) -> bool:
    return path.parts[1] in _SYSTEM_DIRECTORIES
