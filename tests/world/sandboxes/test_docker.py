"""Behaviour specific to containers: the image, and an API service that may be unavailable."""

import os
import sys

import pytest

from support.machine import run_thrice
from support.podman import IMAGE
from thrice.common import InputError
from thrice.core import CannotRun, SandboxSettings, SandboxSpec
from thrice.world.sandboxes import build_image, find_sandboxes

pytestmark = pytest.mark.anyio


@pytest.fixture
def podman_docker_host(request, monkeypatch):
    if os.geteuid() == 0:
        pytest.skip("root runs this through test_ordinary_user.py")
    monkeypatch.setenv("DOCKER_HOST", request.getfixturevalue("podman_address"))


def test_unreachable_api_error_includes_the_fix():
    with pytest.raises(CannotRun, match="the Docker API is unreachable; start Docker"):
        find_sandboxes(SandboxSettings(kind="docker"))


def test_missing_docker_package_error_includes_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "docker", None)
    with pytest.raises(CannotRun, match=r"`docker` package is missing; run: .*pip install .*docker"):
        find_sandboxes(SandboxSettings(kind="docker"))


def test_missing_image_error_includes_the_build_command(podman_docker_host):
    with pytest.raises(CannotRun, match="thrice sandbox build"):
        find_sandboxes(SandboxSettings(kind="docker"))


async def test_a_built_image_is_used_and_recorded(podman_docker_host, tmp_path, workspace):
    dockerfile = tmp_path / "Dockerfile"
    dockerfile.write_bytes(f"\ufeffFROM {IMAGE}\r\nENV FLAVOUR=plum\r\n".encode())
    result = run_thrice("sandbox", "build", "--dockerfile", dockerfile, "--image", "localhost/plum:1")
    assert (result.stdout, "FLAVOUR" in result.stderr) == ("Built localhost/plum:1.\n", True)
    provider = find_sandboxes(SandboxSettings(image="localhost/plum:1"))
    sandbox = provider.create(SandboxSpec(workspace=workspace))
    assert (await sandbox.run(["sh", "-c", "echo $FLAVOUR"])).stdout == "plum\n"
    await sandbox.stop()
    assert provider.info.version != find_sandboxes(SandboxSettings(image=IMAGE)).info.version


def test_a_failed_build_names_the_file(podman_docker_host, tmp_path):
    (tmp_path / "Dockerfile").write_text(f"FROM {IMAGE}\nCOPY absent /\n")
    with pytest.raises(InputError, match=r"Dockerfile: the build failed: .*absent"):
        list(build_image("localhost/broken:1", tmp_path / "Dockerfile"))
