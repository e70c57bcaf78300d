"""A full disk on the host is an infrastructure error, while exceeding the sandbox's own quota is a scored limit.

Each scenario runs in a child process, whose temporary directory is a small tmpfs in a private mount namespace.
"""

import asyncio
import errno
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support.machine import require_dependency
from thrice.core import AttemptContext, Blobs, InfraError, LimitReached, SandboxSettings, ToolCall, TraceRecorder
from thrice.world import TrialEnvironment
from thrice.world.sandboxes import find_sandboxes
from thrice.world.sandboxes._bubblewrap import BubblewrapSandboxKind
from thrice.world.sandboxes._inside import _monitor
from thrice.world.tools import Tools, verify

QUOTA_MB = 4
FILL_COMMAND = "head -c 3000000 /dev/zero > big"


class ThirdPartySandboxKind(BubblewrapSandboxKind):
    """A sandbox kind whose `stop` does not report a full disk."""

    def create(self, settings, spec):
        return ThirdPartySandbox(super().create(settings, spec))


class ThirdPartySandbox:
    def __init__(self, sandbox):
        self.run = sandbox.run
        self._sandbox = sandbox

    async def stop(self):
        with suppress(InfraError):
            await self._sandbox.stop()


@contextmanager
def fill_host_disk():
    """Use all free space in the temporary directory until the block exits, as another program might."""
    with tempfile.TemporaryFile(buffering=0) as file:
        with suppress(OSError):
            while True:
                file.write(bytes(2**20))
        yield


async def call_tool(environment, tool, **arguments):
    return await environment.call(ToolCall(id="1", name=tool, arguments=arguments))


async def fill_disk(environment):
    await call_tool(environment, "exec", command=FILL_COMMAND)


async def fill_disk_and_delete_silently(environment):
    await call_tool(environment, "exec", command=f"{FILL_COMMAND} 2> /dev/null; rm big")


async def preallocate_file(environment):
    await call_tool(environment, "exec", command="fallocate -l 3000000 big")


async def create_many_files(environment):
    await call_tool(environment, "exec", command="touch $(seq 300)")


async def fill_disk_between_commands(environment):
    await call_tool(environment, "exec", command="true")
    with fill_host_disk(), suppress(InfraError):
        await call_tool(environment, "exec", command="echo 42 > answer")


async def fill_disk_before_first_command(environment):
    assert environment.workspace.exists()
    with fill_host_disk(), suppress(InfraError):
        await call_tool(environment, "exec", command="echo 42 > answer")


async def fill_disk_under_background_process(environment):
    script = "until [ -e start ]; do sleep 0.01; done; echo 42 > answer; sleep 60"
    await call_tool(environment, "exec", command=f"({script}) &")
    with fill_host_disk():
        (environment.workspace / "start").touch()
        await asyncio.sleep(1.5)


async def fill_disk_under_installed_agent(environment):
    async with environment.equipped(read_only={}, writable={}, ports={}) as sandbox:
        process = await sandbox.spawn(["sleep", "60"])
        with fill_host_disk(), suppress(InfraError, TimeoutError):
            await asyncio.wait_for(process.wait(), 10)


async def fill_disk_under_write_tool(environment):
    assert environment.workspace.exists()
    with fill_host_disk(), suppress(InfraError):
        await call_tool(environment, "write", path="answer", content="42")


async def fill_disk_under_verifier(environment):
    async def run_verifier(snapshot):
        with fill_host_disk():
            await verify(environment, ["echo passed > verdict"])

    await call_tool(environment, "exec", command="echo 42 > answer")
    environment.collectors.append(run_verifier)


async def fill_disk_while_idle(environment):
    await call_tool(environment, "exec", command="echo 4 > answer")
    with fill_host_disk():
        await asyncio.sleep(0.3)
    await call_tool(environment, "exec", command="echo 2 >> answer")


async def fill_disk_after_last_command(environment):
    await call_tool(environment, "exec", command="true")
    with suppress(OSError):
        Path(tempfile.gettempdir(), "filler").write_bytes(bytes(2**24))


async def exceed_quota_with_one_file(environment):
    await call_tool(environment, "exec", command="head -c 20000000 /dev/zero > big")


async def exceed_quota_and_fill_disk(environment):
    await call_tool(environment, "exec", command="for n in 1 2 3 4; do head -c 3000000 /dev/zero > $n; done")


async def exceed_quota_in_tmp(environment):
    await call_tool(environment, "exec", command="head -c 20000000 /dev/zero > /tmp/big")


async def print_disk_full_message(environment):
    await call_tool(environment, "exec", command="echo No space left on device >&2; echo 42 > /dev/full")


async def run_scenario(scenario, provider, blob_directory):
    """Run `scenario` as one attempt, and return the resulting attempt status."""
    trace = TraceRecorder(Blobs(blob_directory))
    context = AttemptContext(trial=1, seed=1, trace=trace, scratch=Path(tempfile.mkdtemp()), sandboxes=provider)
    environment = TrialEnvironment(context, [])
    environment.toolsets.append(Tools(environment, ["exec", "write"]))
    status = "completed"
    try:
        try:
            await scenario(environment)
        except LimitReached:
            status = "limit"
        await environment.finish()
    except InfraError as error:
        status = "disk_full" if "disk is full" in str(error) else repr(error)
    await environment.close()
    return status


def run_on_small_disk(tmp_path, mount_options, *arguments):
    """Run this file with `arguments` and with TMPDIR on a new tmpfs, and return its output."""
    require_dependency(shutil.which("bwrap") and shutil.which("unshare"), "bubblewrap and unshare")
    (tmp_path / "disk").mkdir()
    user_flags = ["--map-root-user"] if os.geteuid() else []
    mount_script = f'mount -t tmpfs -o {mount_options} tmpfs "$TMPDIR" && exec "$@"'
    command = ["unshare", "--mount", *user_flags, "sh", "-c", mount_script, "sh", sys.executable, __file__, *arguments]
    env = {**os.environ, "TMPDIR": str(tmp_path / "disk"), "PYTHONPATH": str(Path(__file__).parents[2])}
    return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).strip()


@pytest.mark.parametrize(
    ("scenario", "mount_options", "expected_status"),
    [
        (fill_disk, "size=2m", "disk_full"),
        (fill_disk_and_delete_silently, "size=2m", "disk_full"),
        (preallocate_file, "size=2m", "disk_full"),
        (create_many_files, "size=8m,nr_inodes=200", "disk_full"),
        (fill_disk_between_commands, "size=8m", "disk_full"),
        (fill_disk_before_first_command, "size=8m", "disk_full"),
        (fill_disk_under_background_process, "size=8m", "disk_full"),
        (fill_disk_under_installed_agent, "size=8m", "disk_full"),
        (fill_disk_under_write_tool, "size=8m", "disk_full"),
        (fill_disk_under_verifier, "size=8m", "disk_full"),
        (fill_disk, "size=5m", "completed"),
        (fill_disk_while_idle, "size=8m", "completed"),
        (fill_disk_after_last_command, "size=8m", "completed"),
        (print_disk_full_message, "size=8m", "completed"),
        (exceed_quota_with_one_file, "size=8m", "limit"),
        (exceed_quota_and_fill_disk, "size=5m", "limit"),
        (exceed_quota_in_tmp, "size=8m", "limit"),
    ],
)
def test_attempt_is_scored_only_if_the_host_disk_had_space(tmp_path, scenario, mount_options, expected_status):
    assert run_on_small_disk(tmp_path, mount_options, "bubblewrap", scenario.__name__) == expected_status


@pytest.mark.parametrize(
    ("scenario", "expected_status"),
    [(fill_disk_after_last_command, "disk_full"), (fill_disk_while_idle, "completed")],
)
def test_full_disk_is_detected_for_a_third_party_sandbox_kind(tmp_path, scenario, expected_status):
    assert run_on_small_disk(tmp_path, "size=8m", "third-party", scenario.__name__) == expected_status


def test_full_temporary_directory_does_not_change_the_enforced_limits(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert {"memory", "disk"} <= set(run_on_small_disk(tmp_path, "size=1000k", "probe").split())


@pytest.mark.parametrize(
    ("error_number", "stored_bytes", "is_host_failure"),
    [(errno.EDQUOT, 0, True), (errno.ENOSPC, 0, True), (errno.EACCES, 0, False), (errno.EDQUOT, 2**21, False)],
)
def test_failed_test_write_is_a_host_failure_within_the_sandbox_quota(
    tmp_path, monkeypatch, error_number, stored_bytes, is_host_failure
):
    """The write is patched, since a user quota needs privileges and kernel support."""

    def fail_write(directory):
        raise OSError(error_number, os.strerror(error_number))

    monitor = _monitor.ResourceMonitor(64, 16, 1, [str(tmp_path)], [])
    monitor.check_host_writable()
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "file").write_bytes(b"x" * stored_bytes)
    monkeypatch.setattr(_monitor, "_write_unnamed_file", fail_write)
    has_raised = False
    try:
        monitor.check_host_writable()
    except _monitor.HostSpaceError:
        has_raised = True
    assert has_raised == is_host_failure


def main(mode, scenario_name=None):
    kind = f"{__file__}:ThirdPartySandboxKind" if mode == "third-party" else "bubblewrap"
    provider = find_sandboxes(SandboxSettings(kind=kind, disk_mb=QUOTA_MB))
    if mode == "probe":
        print(*provider.info.enforced)
    else:
        print(asyncio.run(run_scenario(globals()[scenario_name], provider, Path("blobs"))))


if __name__ == "__main__":
    main(*sys.argv[1:])
