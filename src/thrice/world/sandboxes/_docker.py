"""Sandboxes as containers, through the API that Docker and Podman both implement."""

import asyncio
import logging
import os
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from thrice.common import get_cache_directory
from thrice.core import WORKSPACE, CannotRun, InfraError, LimitKind, LimitReached, Sandbox, SandboxSettings, SandboxSpec
from thrice.world.sandboxes._backend import (
    BASE_ENV,
    MAX_STDERR_BYTES,
    TMPFS_DIRECTORIES,
    ByteReader,
    build_exit_error,
    build_init_arguments,
    build_setup_message,
    get_kernel_process_limit,
    read_init_sources,
)
from thrice.world.sandboxes._image import DEFAULT_IMAGE, open_docker_api
from thrice.world.sandboxes._masks import find_masks
from thrice.world.sandboxes._ownership import generate_resource_name, is_orphaned
from thrice.world.sandboxes._sandbox import ManagedSandbox

logger = logging.getLogger(__name__)

_LABEL = "thrice.sandbox"
# The kernel limit is above `memory_mb`, so that the init process usually observes the excess first and reports it.
_MEMORY_MARGIN_MB = 256
_REMOVE_RETRY_COUNT = 2
_STREAM_HEADER_BYTES = 8
_STDOUT_STREAM_ID = 1
_FINGERPRINT_KEYS = ("ServerVersion", "KernelVersion", "CgroupDriver", "CgroupVersion", "SecurityOptions", "PidsLimit")


class DockerSandboxKind:
    """The `SandboxKind` for Docker and Podman."""

    name = "docker"

    def __init__(self, settings: SandboxSettings, hidden: Sequence[Path]) -> None:
        self._hidden_paths = hidden
        self._image_tag = settings.image or DEFAULT_IMAGE
        self._image_id: str | None = None
        with open_docker_api() as api:
            if not api.base_url.startswith("http+docker://localhost"):
                raise CannotRun("the Docker API must be on a local unix socket, since workspaces are bind mounts")
            self.api_version: str = api.api_version
            self._engine_info = api.info()
            with suppress(_import_http_404_error()):
                self._image_id = api.inspect_image(self._image_tag)["Id"]  # type: ignore[no-untyped-call]
        # Podman reports rootless mode in `Rootless`, and Docker in `SecurityOptions`.
        security_options = self._engine_info.get("SecurityOptions") or []
        self._is_rootless = bool(self._engine_info.get("Rootless")) or "name=rootless" in security_options

    @property
    def image_id(self) -> str:
        """The image ID. Containers are created from the ID, so that retagging during a run has no effect."""
        if self._image_id is None:
            raise CannotRun(
                f"needs a sandbox, and image {self._image_tag} is missing; run `thrice sandbox build` or pull it"
            )
        return self._image_id

    def version(self) -> str:
        return f"{self._engine_info['ServerVersion']}, image {self.image_id.removeprefix('sha256:')[:12]}"

    def fingerprint(self) -> object:
        return [os.environ.get("DOCKER_HOST"), self.image_id, [self._engine_info.get(key) for key in _FINGERPRINT_KEYS]]

    def create(self, settings: SandboxSettings, spec: SandboxSpec) -> Sandbox:
        return ManagedSandbox(settings, spec, lambda: _ContainerBackend(self, settings, spec))

    def clean(self) -> list[str]:
        with open_docker_api(self.api_version) as api:
            names = [container["Labels"][_LABEL] for container in api.containers(all=True, filters={"label": _LABEL})]
            orphaned_names = [name for name in names if is_orphaned(name)]
            for name in orphaned_names:
                # Another run may be removing the same container.
                with suppress(OSError):
                    api.remove_container(name, force=True, v=True)
        return orphaned_names

    def build_container_config(self, name: str, settings: SandboxSettings, spec: SandboxSpec) -> dict[str, Any]:
        """Return the body of the request that creates the container `name`."""
        env = {**BASE_ENV, "THRICE_INIT": ascii(read_init_sources())}
        return {
            "Image": self.image_id,
            "Entrypoint": ["python3"],
            "Cmd": build_init_arguments("eval(os.environ.pop('THRICE_INIT'))"),
            "Env": [f"{key}={value}" for key, value in env.items()],
            # In both cases, the agent's files belong to the current user on the host.
            "User": "0:0" if self._is_rootless else f"{os.getuid()}:{os.getgid()}",
            "WorkingDir": WORKSPACE,
            "Hostname": "sandbox",
            "Labels": {_LABEL: name},
            "Healthcheck": {"Test": ["NONE"]},
            **dict.fromkeys(("OpenStdin", "StdinOnce", "AttachStdin", "AttachStdout", "AttachStderr"), True),
            "HostConfig": {
                "Mounts": self._build_mounts(spec),
                "Tmpfs": {
                    **dict.fromkeys(TMPFS_DIRECTORIES, f"rw,exec,nosuid,nodev,mode=1777,size={settings.disk_mb}m"),
                    # By default, Podman makes these directories writable, with no size limit.
                    **dict.fromkeys(("/run", "/var/tmp"), "mode=555,size=16m"),
                },
                "ReadonlyRootfs": True,
                "NetworkMode": "default" if spec.network else "none",
                "CapDrop": ["ALL"],
                # SELinux labels would make every mount unreadable, unless the user's files were relabelled.
                "SecurityOpt": ["no-new-privileges", "label=disable"],
                "Init": False,
                "LogConfig": {"Type": "none"},
                **self._build_kernel_limits(settings),
            },
        }

    def _build_kernel_limits(self, settings: SandboxSettings) -> dict[str, int]:
        limits = {"PidsLimit": get_kernel_process_limit(settings)}
        if self._engine_info.get("MemoryLimit"):
            limits["Memory"] = limits["MemorySwap"] = (settings.memory_mb + _MEMORY_MARGIN_MB) << 20
        # The CPU controller is seldom delegated to an unprivileged user, and without it a CPU limit fails at startup.
        if self._engine_info.get("CpuCfsQuota") and not self._is_rootless:
            limits["NanoCpus"] = round(min(settings.cpus, self._engine_info["NCPU"]) * 1e9)
        return limits

    def _build_mounts(self, spec: SandboxSpec) -> list[dict[str, object]]:
        read_only = {sandbox_path: host_path.resolve() for sandbox_path, host_path in spec.read_only.items()}
        for sandbox_path, is_directory in find_masks(self._hidden_paths, read_only).items():
            read_only[sandbox_path] = _create_empty_directory() if is_directory else Path(os.devnull)
        writable = {WORKSPACE: spec.workspace, **spec.writable}
        mounts: list[dict[str, object]] = []
        for sandbox_path, host_path in {**read_only, **writable}.items():
            # Podman would create a missing source as an empty directory.
            source = str(host_path.resolve(strict=True))
            is_read_only = sandbox_path not in writable
            mounts.append({"Type": "bind", "Source": source, "Target": sandbox_path, "ReadOnly": is_read_only})
        return mounts


class _ContainerBackend:
    def __init__(self, docker: DockerSandboxKind, settings: SandboxSettings, spec: SandboxSpec) -> None:
        self._docker = docker
        self._settings = settings
        self._spec = spec
        self._name = generate_resource_name()
        self._demultiplexer: _StreamDemultiplexer | None = None

    async def open(self) -> tuple[ByteReader, asyncio.StreamWriter]:
        self._start_future = asyncio.get_running_loop().run_in_executor(None, self._start_container)
        try:
            attach_socket = await asyncio.shield(self._start_future)
        except CannotRun as error:
            raise InfraError(f"the sandbox did not start: {error}") from error
        logger.debug("started container %s for workspace %s", self._name, self._spec.workspace)
        reader, writer = await asyncio.open_unix_connection(sock=attach_socket)
        self._demultiplexer = _StreamDemultiplexer(reader)
        return self._demultiplexer, writer

    def get_setup_message(self) -> dict[str, object]:
        return build_setup_message(self._settings, self._spec, use_rlimit_nproc=False)

    async def finish_startup(self) -> None:
        pass

    async def close(self) -> Exception:
        # A thread cannot be cancelled, and the container that it is creating must be removed too.
        await asyncio.wait([self._start_future])
        if self._demultiplexer is None and not self._start_future.exception():
            self._start_future.result().close()
        try:
            state = await asyncio.to_thread(self._remove_container)
        except CannotRun as error:
            raise InfraError(f"cannot remove container {self._name}: {error}") from error
        if state.get("OOMKilled"):
            return LimitReached(LimitKind.SANDBOX, f"more than {self._settings.memory_mb} MB of memory")
        return build_exit_error(state.get("ExitCode"), self._demultiplexer.stderr if self._demultiplexer else b"")

    def _start_container(self) -> socket.socket:
        config = self._docker.build_container_config(self._name, self._settings, self._spec)
        with open_docker_api(self._docker.api_version) as api:
            api.create_container_from_config(config, self._name)  # type: ignore[no-untyped-call]
            with api.attach_socket(self._name, dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)) as stream:
                api.start(self._name)
                return socket.socket(fileno=os.dup(stream.fileno()))

    def _remove_container(self) -> dict[str, Any]:
        """Remove the container, and return its last state, which is empty if it does not exist."""
        state: dict[str, Any] = {}
        with open_docker_api(self._docker.api_version) as api, suppress(_import_http_404_error()):
            state = api.inspect_container(self._name)["State"]
            # Podman fails to remove a container that is exiting at the same time.
            for _ in range(_REMOVE_RETRY_COUNT):
                try:
                    api.remove_container(self._name, force=True, v=True)
                    return state
                except OSError as error:
                    logger.debug("retrying the removal of container %s: %s", self._name, error)
            api.remove_container(self._name, force=True, v=True)
        return state


class _StreamDemultiplexer:
    """Reads stdout from a container's attach stream, in which each chunk has a header with its stream ID and size."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader = reader
        self._stdout = bytearray()
        self.stderr = b""

    async def readexactly(self, n: int, /) -> bytes:
        while len(self._stdout) < n:
            header = await self._reader.readexactly(_STREAM_HEADER_BYTES)
            chunk = await self._reader.readexactly(int.from_bytes(header[4:]))
            if header[0] == _STDOUT_STREAM_ID:
                self._stdout += chunk
            else:
                self.stderr = (self.stderr + chunk)[-MAX_STDERR_BYTES:]
        data = bytes(self._stdout[:n])
        del self._stdout[:n]
        return data


def _import_http_404_error() -> type[Exception]:
    from docker.errors import NotFound

    return NotFound


def _create_empty_directory() -> Path:
    """Return an empty directory to bind-mount as a mask. Podman would copy the masked files into a tmpfs."""
    directory = get_cache_directory() / "empty"
    directory.mkdir(parents=True, exist_ok=True)
    return directory
