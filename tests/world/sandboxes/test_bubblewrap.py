"""Behaviour specific to bubblewrap: the host's programs, mounted through a restricted file system view."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import thrice
from support.machine import require_dependency
from thrice.common import InputError
from thrice.core import CannotRun, InfraError, SandboxSettings, SandboxSpec
from thrice.world.sandboxes import find_sandboxes

pytestmark = pytest.mark.anyio

MEDIA_SCRIPT = """
import av, pypdfium2, pytest, subprocess
from PIL import Image
from playwright.sync_api import sync_playwright
with sync_playwright() as playwright:
    page = playwright.chromium.launch().new_page()
    page.set_content("<h1>Plum</h1>")
    page.screenshot(path="page.png"), page.pdf(path="page.pdf")
subprocess.run("ffmpeg -v error -i page.png page.mp4 && pdftotext page.pdf", shell=True, check=True)
print(Image.open("page.png").convert("L").getextrema(), av.open("page.mp4").streams.video[0].width)
print(len(pypdfium2.PdfDocument("page.pdf")), open("page.txt").read().strip())
"""

RUN_IN_SANDBOX_SCRIPT = """
import asyncio, pathlib, sys
from thrice.core import SandboxSettings, SandboxSpec
from thrice.world.sandboxes import find_sandboxes
spec = SandboxSpec(workspace=pathlib.Path.cwd(), network={network})
result = asyncio.run(find_sandboxes(SandboxSettings()).create(spec).run(sys.argv[1:]))
print(result.stdout + result.stderr, end="")
"""


@pytest.fixture
def settings():
    require_dependency(shutil.which("bwrap"), "bubblewrap")
    return SandboxSettings()


async def test_chromium_ffmpeg_poppler_and_python_libraries_work(sandbox_factory):
    require_dependency(
        all(map(shutil.which, ("chromium", "ffmpeg", "pdftotext"))), "chromium, ffmpeg and poppler-utils"
    )
    result = await sandbox_factory(memory_mb=1024).run(["python", "-c", MEDIA_SCRIPT])
    assert result.stdout == "(0, 255) 1280\n1 Plum\n", result.stderr


def test_virtualenv_under_home_exposes_its_libraries_but_not_thrice(settings, tmp_path, workspace):
    home = tmp_path / "home"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home / "project"], check=True)
    (site_packages,) = home.glob("project/lib/*/site-packages")
    shutil.copytree(Path(thrice.__file__).parent, site_packages / "thrice", ignore=shutil.ignore_patterns("bundled"))
    (site_packages / "parent_environment.pth").write_text(
        "\n".join(path for path in sys.path if path.endswith("site-packages"))
    )
    (site_packages / "plum.py").write_text("print('plum')")
    (home / ".cache/ms-playwright/firefox-1").mkdir(parents=True)
    for name in (".netrc", "project/.env", ".cache/ms-playwright/firefox-1/browser"):
        (home / name).touch()
    script = f"python -c 'import plum'; ls -A {home} {home}/project {site_packages}/thrice $PLAYWRIGHT_BROWSERS_PATH/f*"
    command = [home / "project/bin/python", "-c", RUN_IN_SANDBOX_SCRIPT.format(network=False), "sh", "-c", script]
    env = {"PATH": os.environ["PATH"], "HOME": str(home)}
    output_words = subprocess.check_output(command, cwd=workspace, env=env, text=True).split()
    assert {word for word in output_words if word[0] != "/"} - {"lib64"} == {
        *("plum", "browser", "project", "bin", "lib", "pyvenv.cfg")
    }


def test_network_allows_outbound_connections_but_not_host_loopback(settings, workspace):
    """The host side runs in a private network namespace that has no external route."""
    require_dependency(shutil.which("slirp4netns") and shutil.which("ip"), "slirp4netns and iproute2")
    if not os.access("/dev/net/tun", os.W_OK):
        pytest.skip("needs /dev/net/tun")
    host_script = "import socket; server = socket.create_server(('', 8123))" + RUN_IN_SANDBOX_SCRIPT.format(
        network=True
    )
    guest_script = """
import socket
print([socket.socket().connect_ex((ip, 8123)) == 0 for ip in ("192.0.2.1", "10.0.2.2")])
socket.create_server(("", 8123))
"""
    setup_script = 'ip link set lo up && ip address add 192.0.2.1/32 dev lo && exec "$@"'
    user_flags = ["--map-root-user"] if os.geteuid() else []
    unshare_command = ["unshare", "--net", *user_flags, "sh", "-c", setup_script, "sh"]
    command = [*unshare_command, sys.executable, "-c", host_script, "python", "-c", guest_script]
    assert subprocess.check_output(command, cwd=workspace, text=True) == "[True, False]\n"


async def test_externally_killed_sandbox_raises_infra_error(sandbox_factory):
    sandbox = sandbox_factory()
    initial_children = set(psutil.Process().children())
    process = await sandbox.spawn(["sleep", "60"])
    (bubblewrap,) = set(psutil.Process().children()) - initial_children
    bubblewrap.children()[0].kill()
    with pytest.raises(InfraError, match="status 137"):
        await process.wait()
    process.stdin.close()


async def test_stop_leaks_no_descriptors_processes_or_cgroups(sandbox_factory):
    sandbox = sandbox_factory()
    resource_counts = []
    for _ in range(3):
        await sandbox.run(["cat"], stdin=b"x")
        await sandbox.stop()
        resource_counts.append((psutil.Process().num_fds(), len(psutil.Process().children())))
    assert resource_counts[2] <= resource_counts[0]
    assert not list(Path("/sys/fs/cgroup").glob(f"*/thrice-*-{os.getpid()}-*"))


def test_probe_results_are_cached_and_a_corrupt_cache_is_rebuilt(settings, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    info = find_sandboxes(settings).info
    (cache_file,) = tmp_path.glob("thrice/*.json")
    cache_file.write_text(json.dumps({"version": "cached", "probe_results": []}))
    assert find_sandboxes(settings).info.version == "cached"
    cache_file.write_text("{")
    assert find_sandboxes(settings).info == info


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
def test_unavailable_sandbox_raises_without_falling_back_to_the_host(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CannotRun, match="apt-get install bubblewrap"):
        find_sandboxes(SandboxSettings())
    with pytest.raises(CannotRun, match="--sandbox none"):
        find_sandboxes(SandboxSettings(kind="none"))
    with pytest.raises(InputError, match="unknown sandbox 'dokcer'; choose from bubblewrap, docker"):
        find_sandboxes(SandboxSettings(kind="dokcer"))
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'No permissions to create new namespace' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    with pytest.raises(CannotRun, match=r"failed on this host.*No permissions"):
        find_sandboxes(SandboxSettings())


def test_missing_slirp4netns_error_includes_the_install_command(settings, workspace, monkeypatch):
    provider = find_sandboxes(settings)
    monkeypatch.setenv("PATH", str(workspace))
    with pytest.raises(CannotRun, match="apt-get install slirp4netns"):
        provider.create(SandboxSpec(workspace=workspace, network=True))


async def test_sandbox_starts_without_memfd_create(sandboxes, workspace, monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    sandbox = sandboxes.create(SandboxSpec(workspace=workspace))
    try:
        assert (await sandbox.run(["whoami"])).stdout == "agent\n"
    finally:
        await sandbox.stop()
