import os
import shutil
from contextlib import AsyncExitStack

import pytest

from support.machine import require_dependency
from support.podman import IMAGE, REQUIRED_PROGRAMS, run_podman_service
from thrice.core import SandboxSettings, SandboxSpec
from thrice.world.sandboxes import find_sandboxes

# As root, the Podman tests run through test_ordinary_user.py.
SANDBOX_KINDS = ["bubblewrap"] if os.geteuid() == 0 else ["bubblewrap", "docker"]


@pytest.fixture
def anyio_backend():
    return "asyncio", {"use_uvloop": True}


@pytest.fixture(autouse=True)
def _isolated_docker_host_and_cache(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path_factory.getbasetemp()}/none.sock")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(scope="session")
def podman_address():
    require_dependency(all(map(shutil.which, REQUIRED_PROGRAMS)), "podman, runc, busybox-static and python3")
    with run_podman_service() as address:
        yield address


@pytest.fixture(params=SANDBOX_KINDS)
def settings(request, monkeypatch, _isolated_docker_host_and_cache):
    """The settings for each sandbox kind."""
    if request.param == "docker":
        monkeypatch.setenv("DOCKER_HOST", request.getfixturevalue("podman_address"))
        return SandboxSettings(kind="docker", image=IMAGE)
    require_dependency(shutil.which("bwrap"), "bubblewrap")
    return SandboxSettings(kind="bubblewrap")


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "workspace").mkdir()
    return tmp_path / "workspace"


@pytest.fixture
async def sandbox_factory(settings, workspace):
    """A function that creates a sandbox from any fields of `SandboxSettings` and `SandboxSpec`."""
    async with AsyncExitStack() as cleanup:

        def create_sandbox(hidden=(), **fields):
            limits = {name: fields.pop(name) for name in list(fields) if name in SandboxSettings.model_fields}
            provider = find_sandboxes(settings.model_copy(update=limits), hidden)
            sandbox = provider.create(SandboxSpec(**{"workspace": workspace, **fields}))
            cleanup.push_async_callback(sandbox.stop)
            return sandbox

        yield create_sandbox
