"""The contract of every sandbox kind. Limits are exceeded only slightly, so an unenforced one is harmless."""

import asyncio
import os
import random
import secrets
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from support.machine import run_thrice
from thrice.core import ExecResult, InfraError, LimitReached, SandboxSpec
from thrice.world.sandboxes import clean_sandboxes, find_sandboxes, probe_limits

pytestmark = pytest.mark.anyio

ECHO_CLIENT_SCRIPT = """
import socket, threading
def send_payload(connection, payload):
    connection.sendall(payload)
    connection.shutdown(socket.SHUT_WR)
def check_echo(index):
    with socket.create_connection(("127.0.0.1", 8123)) as connection:
        payload = bytes([index]) * (3_000_000 if index == 0 else 9)
        threading.Thread(target=send_payload, args=[connection, payload]).start()
        matches.append(connection.makefile("rb").read() == payload)
matches = []
threads = [threading.Thread(target=check_echo, args=[index]) for index in range(80)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(sum(matches))
"""


async def run_shell(sandbox, script, **options):
    return await sandbox.run(["sh", "-c", script], **options)


async def run_python(sandbox, script, **options):
    return await sandbox.run(["python3", "-S", "-c", script], **options)


@pytest.fixture
def sleep_command():
    """A unique command that can be identified among the host's processes."""
    return f"sleep 60.{secrets.randbelow(10**9):09}"


def count_processes(command):
    return sum(process.info["cmdline"] == command.split() for process in psutil.process_iter(["cmdline"]))


async def wait_until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.02)


async def test_command_receives_stdin_and_returns_output_and_exit_code(sandbox_factory, workspace):
    sandbox = sandbox_factory()
    result = await run_shell(
        sandbox, 'cat; pwd; echo "$WORD" >&2; echo made > file; exit 3', stdin=b"in\n", env={"WORD": "é 中"}
    )
    assert result == ExecResult(exit_code=3, stdout="in\n/workspace\n", stderr="é 中\n")
    assert ((workspace / "file").read_text(), (workspace / "file").stat().st_uid) == ("made\n", os.geteuid())
    assert await run_shell(sandbox, r"cat; printf 'a\377b'") == ExecResult(exit_code=0, stdout="a\ufffdb")
    assert (await run_shell(sandbox, "kill -9 $$")).exit_code == 137
    assert await sandbox.run(["nosuch"]) == ExecResult(exit_code=127, stderr="nosuch: No such file or directory\n")
    assert (await sandbox.run(["echo", "a\0b"])).exit_code == 126
    assert (await sandbox.run(["echo", "a" * 3_000_000])).exit_code == 126


async def test_concurrent_commands_return_large_output_intact(sandbox_factory):
    sandbox, rng = sandbox_factory(), random.Random(1)
    texts = [rng.randbytes(size).hex() for size in (0, 1, 32_767, 32_768, 32_769, 600_000, 10_000_000)]
    coroutines = [sandbox.run(["cat"], stdin=text.encode(), max_output_bytes=len(text)) for text in texts]
    for result, text in zip(await asyncio.gather(*coroutines), texts, strict=True):
        # A failed comparison of the results themselves would make pytest diff 20 MB.
        is_intact = result == ExecResult(exit_code=0, stdout=text)
        assert is_intact, f"the output for {len(text)} characters differs"
    assert (await sandbox.run(["true"], stdin=bytes(2_000_000))).exit_code == 0


@pytest.mark.parametrize("requested_timeout_sec", [-1, 10**9])
async def test_timeout_ceiling_kills_a_command_and_its_descendants(
    sandbox_factory, sleep_command, requested_timeout_sec
):
    sandbox = sandbox_factory(command_timeout_sec=0.3, output_kb=1)
    result = await run_shell(
        sandbox, f"{sleep_command} & setsid {sleep_command} & yes >&2 & yes", timeout_sec=requested_timeout_sec
    )
    assert result == ExecResult(exit_code=137, stdout="y\n" * 512, stderr="y\n" * 512, timed_out=True, truncated=True)
    await wait_until(lambda: not count_processes(sleep_command))


async def test_background_process_runs_until_stop(sandbox_factory, sleep_command):
    sandbox = sandbox_factory()
    await run_shell(
        sandbox, f"echo kept > /tmp/note; (setsid {sleep_command} &); (sleep 0.1; seq 99999 && touch done) &"
    )
    assert (await run_shell(sandbox, "sleep 9", timeout_sec=0.05)).timed_out
    assert (await run_shell(sandbox, "until [ -e done ]; do sleep 0.02; done; cat /tmp/note")).stdout == "kept\n"
    assert count_processes(sleep_command) == 1
    await sandbox.stop()
    assert not count_processes(sleep_command)
    assert (await run_shell(sandbox, "test -e /tmp/note || ls")).stdout == "done\n"


async def test_cancel_or_stop_kills_a_running_command(sandbox_factory, sleep_command):
    sandbox = sandbox_factory()
    task = asyncio.create_task(run_shell(sandbox, f"{sleep_command}; true"))
    await wait_until(lambda: count_processes(sleep_command))
    task.cancel()
    await wait_until(lambda: not count_processes(sleep_command))
    task = asyncio.create_task(run_shell(sandbox, sleep_command))
    await wait_until(lambda: count_processes(sleep_command))
    await sandbox.stop()
    with pytest.raises(InfraError, match="stopped"):
        await task


async def test_stop_during_startup_leaves_no_process(sandbox_factory, sleep_command):
    sandbox = sandbox_factory()
    for delay_sec in (0, 0.002, 0.01):
        task = asyncio.create_task(run_shell(sandbox, sleep_command))
        await asyncio.sleep(delay_sec)
        await sandbox.stop()
        with pytest.raises(InfraError, match="stopped"):
            await task
        assert not count_processes(sleep_command)


@pytest.mark.parametrize(
    ("limit", "overrides", "script", "cause"),
    [
        (
            "memory",
            {"memory_mb": 64},
            "for n in 1 2 3; do python3 -S -c 'import time; x = b\"x\" * (30 << 20); time.sleep(20)' & done; wait",
            "64 MB of memory",
        ),
        ("processes", {"processes": 16}, "for n in $(seq 40); do sleep 20 & done; wait", "16 processes"),
        ("disk", {"disk_mb": 4}, "head -c 20000000 /dev/zero > big", "4 MB of files"),
        (
            "disk",
            {"disk_mb": 4},
            "for path in a /tmp/b ~/c; do head -c 1500000 /dev/zero > $path; done",
            "4 MB of files",
        ),
    ],
    ids=["memory", "processes", "one large file", "files in several directories"],
)
async def test_exceeding_a_limit_raises_without_affecting_other_sandboxes(
    sandbox_factory, settings, workspace, tmp_path, limit, overrides, script, cause
):
    assert limit in find_sandboxes(settings).info.enforced or (limit, settings.kind) == ("processes", "docker")
    (tmp_path / "other").mkdir()
    sandbox, other_sandbox = sandbox_factory(**overrides), sandbox_factory(workspace=tmp_path / "other", **overrides)
    await run_shell(other_sandbox, "echo fine > /tmp/note")
    for command in (script, "true"):
        with pytest.raises(LimitReached, match=f"sandbox: more than {cause}"):
            await run_shell(sandbox, command)
    assert sum(file.stat().st_size for file in workspace.iterdir()) <= 5 << 20
    assert (await run_shell(other_sandbox, "cat /tmp/note")).stdout == "fine\n"
    await sandbox.stop()
    assert (await run_shell(sandbox, "echo graded")).stdout == "graded\n"


async def test_memory_limit_ignores_reservations_and_counts_shared_pages_once(sandbox_factory):
    script = """
import mmap, os, time
reserved = mmap.mmap(-1, 64 << 30, flags=mmap.MAP_PRIVATE, prot=0)
shared = b"x" * (30 << 20)
os.fork(), os.fork(), time.sleep(0.2)
"""
    assert await run_python(sandbox_factory(memory_mb=64), script) == ExecResult(exit_code=0)


async def test_cpu_bound_processes_are_limited_to_the_configured_cores(sandbox_factory):
    script = """
import os, time
start_time = time.monotonic()
child = os.fork()
while time.monotonic() < start_time + 0.2: pass
os.wait() if child else os._exit(0)
print(len(os.sched_getaffinity(0)), sum(os.times()[:4]) / (time.monotonic() - start_time))
"""
    core_count, cpu_share = (await run_python(sandbox_factory(cpus=1), script)).stdout.split()
    assert core_count == "1"
    assert float(cpu_share) < 1.4


async def test_host_and_other_sandboxes_are_not_visible(sandbox_factory, sleep_command, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up")
    (tmp_path / "other").mkdir()
    (tmp_path / "answer").write_text("42")
    await run_shell(sandbox_factory(workspace=tmp_path / "other"), f"touch /tmp/foreign foreign; {sleep_command} &")
    sandbox = sandbox_factory()
    hidden_paths = [tmp_path / "answer", tmp_path / "other", Path(__file__), "../answer", "/tmp/foreign", "/etc/shadow"]
    assert (
        await run_shell(sandbox, f"ln -s {tmp_path}/answer link; ls -dL link {' '.join(map(str, hidden_paths))}")
    ).stdout == ""
    output = (await run_shell(sandbox, "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline")).stdout
    assert "PATH=" in output
    assert "sk-made-up" not in output
    assert sleep_command.split()[1] not in output
    paths = ["/", "/usr", "/var/tmp", "/run", "/proc/sys/kernel/core_pattern", "/tmp", "/dev/shm", "/workspace"]
    result = await run_python(sandbox, f"import os; print(*[path for path in {paths} if os.access(path, os.W_OK)])")
    assert result.stdout == "/tmp /dev/shm /workspace\n"


async def test_mounts_follow_the_spec_and_mask_hidden_paths(sandbox_factory, tmp_path):
    tools_directory, state_directory = tmp_path / "my to:ols", tmp_path / "state"
    (tools_directory / "suite" / "run").mkdir(parents=True)
    state_directory.mkdir()
    for name in ("readme", "suite/answer", "key"):
        (tools_directory / name).write_text(name)
    hidden = [
        tools_directory / "suite",
        tools_directory / "suite" / "run",
        tools_directory / "key",
        tools_directory / "absent",
    ]
    sandbox = sandbox_factory(
        read_only={"/opt/tools": tools_directory}, writable={"/state": state_directory}, hidden=hidden
    )
    result = await run_shell(
        sandbox, "cd /opt/tools; cat readme key suite/answer; touch new suite/new /state/new; ls suite"
    )
    assert (result.stdout, (tools_directory / "new").exists(), (state_directory / "new").exists()) == (
        "readme",
        False,
        True,
    )


async def test_default_network_is_a_private_loopback(sandbox_factory):
    with socket.create_server(("127.0.0.1", 0)) as host_server:
        address = host_server.getsockname()
        script = f"""
import socket
print([name for _, name in socket.if_nameindex()], socket.socket().connect_ex({address}) == 0)
server = socket.create_server({address})
print(socket.socket().connect_ex(("localhost", {address[1]})) == 0)
"""
        assert (await run_python(sandbox_factory(), script)).stdout == "['lo'] False\nTrue\n"


async def test_port_is_forwarded_to_a_host_unix_socket(sandbox_factory, tmp_path_factory):
    async def handle_echo(reader, writer):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
        writer.close()

    path = tmp_path_factory.mktemp("port") / "s"
    async with await asyncio.start_unix_server(handle_echo, str(path)):
        sandbox = sandbox_factory(ports={8123: path, 8124: path.with_name("absent")})
        assert await run_python(sandbox, ECHO_CLIENT_SCRIPT) == ExecResult(exit_code=0, stdout="80\n")
        absent_socket_script = "import socket; print(socket.create_connection(('127.0.0.1', 8124)).recv(1))"
        assert (await run_python(sandbox, absent_socket_script)).stdout == "b''\n"


async def test_spawned_process_communicates_through_streams(sandbox_factory, sleep_command):
    sandbox = sandbox_factory(command_timeout_sec=0.1)
    spawned_process = await sandbox.spawn(["sh", "-c", "cat; echo bye >&2; exit 4"])
    for line in (b"one\n", b"x" * 3_000_000 + b"\n"):
        spawned_process.stdin.write(line)
        assert await spawned_process.stdout.readline() == line
        await asyncio.sleep(0.1)
    spawned_process.stdin.write_eof()
    assert (await spawned_process.stdout.read(), await spawned_process.wait()) == (
        b"",
        ExecResult(exit_code=4, stderr="bye\n"),
    )
    killed_process = await sandbox.spawn(sleep_command.split())
    stopped_process = await sandbox.spawn(sleep_command.split())
    killed_process.kill()
    assert (await killed_process.wait()).exit_code == 137
    await sandbox.stop()
    assert await stopped_process.stdout.read() == b""
    for process in (spawned_process, killed_process, stopped_process):
        process.stdin.close()


async def test_spawned_process_blocks_until_its_output_is_read(sandbox_factory, workspace):
    sandbox = sandbox_factory()
    spawned_process = await sandbox.spawn(["sh", "-c", "head -c 90000000 /dev/zero; touch done"])
    assert (await run_shell(sandbox, "sleep 0.5; ls")).stdout == ""
    total_bytes = 0
    while data := await spawned_process.stdout.read(2**22):
        total_bytes += len(data)
    assert (total_bytes, (workspace / "done").exists()) == (90_000_000, True)
    spawned_process.stdin.close()


async def test_init_process_survives_signals_from_inside(sandbox_factory):
    sandbox = sandbox_factory()
    await run_shell(sandbox, "echo kept > /tmp/note; kill -INT 1; kill -9 1; echo log > /proc/1/fd/1; kill -9 -1")
    assert (await run_shell(sandbox, "cat /tmp/note")).stdout == "kept\n"


async def test_startup_failure_raises_infra_error(sandbox_factory, tmp_path):
    with pytest.raises(InfraError, match="no-such-directory"):
        await sandbox_factory(read_only={"/data": tmp_path / "no-such-directory"}).run(["true"])


def test_a_sandbox_ends_with_its_event_loop(settings, workspace, sleep_command):
    sandbox = find_sandboxes(settings).create(SandboxSpec(workspace=workspace))
    for _ in range(2):
        assert asyncio.run(run_shell(sandbox, f"{sleep_command} & echo hi")).stdout == "hi\n"
        assert not count_processes(sleep_command)
    asyncio.run(sandbox.stop())


def test_clean_removes_only_the_resources_of_terminated_runs(settings, workspace, sleep_command):
    script = f"""
import asyncio, pathlib
from thrice.core import SandboxSettings, SandboxSpec
from thrice.world.sandboxes import find_sandboxes
sandboxes = find_sandboxes(SandboxSettings(**{settings.model_dump()}))
asyncio.run(sandboxes.create(SandboxSpec(workspace=pathlib.Path.cwd())).run({sleep_command.split()}))
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=workspace) as run_process:
        try:
            asyncio.run(wait_until(lambda: count_processes(sleep_command)))
            assert not [name for name in clean_sandboxes(settings) if f"-{run_process.pid}-" in name]
            time.sleep(0.05)
            assert count_processes(sleep_command)
        finally:
            run_process.kill()
    if settings.kind == "docker":
        assert f"-{run_process.pid}-" in run_thrice("sandbox", "clean", "--sandbox", "docker").stdout
    asyncio.run(wait_until(lambda: not count_processes(sleep_command)))

    def clean_and_check_cgroups():
        clean_sandboxes(settings)
        return not find_cgroups(run_process.pid)

    asyncio.run(wait_until(clean_and_check_cgroups))


def find_cgroups(pid):
    return [*Path("/sys/fs/cgroup").glob(f"*/thrice-*-{pid}-*"), *Path("/sys/fs/cgroup").glob(f"thrice-*-{pid}-*")]


def test_cached_limits_equal_new_probe_results(settings):
    cached_limits = find_sandboxes(settings).info.enforced
    results = probe_limits(settings)
    assert [result.limit for result in results] == ["memory", "cpu", "processes", "disk", "time", "output", "network"]
    assert [result.limit for result in results if result.is_enforced] == cached_limits
    assert all(result.is_enforced != bool(result.reason) for result in results)
    assert {result.limit for result in results if not result.is_enforced} <= {"processes"}
