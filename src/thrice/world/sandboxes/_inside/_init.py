"""The init process: starts commands, multiplexes their streams and forwarded ports, and exits on host disconnect.

PID 1 ignores signals from inside its namespace, so `pkill python` cannot stop it. When it exits, the kernel kills every
other process in the sandbox.
"""

# ruff: noqa: PTH118
from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import resource
import select
import sys
import time

from thrice.world.sandboxes._inside._frames import (
    CONNECTED,
    CRASHED,
    CREDIT,
    DATA,
    END,
    EXITED,
    FIRST_CONNECTION_CHANNEL,
    HEADER_BYTES,
    HOST_DISK_FULL,
    KILL,
    LIMIT_EXCEEDED,
    MAX_BODY_BYTES,
    MAX_CONNECTIONS,
    READY,
    SETUP,
    START,
    STDERR,
    WINDOW_BYTES,
    encode_header,
    parse_header,
)
from thrice.world.sandboxes._inside._monitor import (
    HostSpaceError,
    ResourceLimitError,
    ResourceMonitor,
    find_session_pids,
)

_NO_DEADLINE = float("inf")
_MIN_CHECK_INTERVAL_SEC = 0.05
_MAX_CHECK_INTERVAL_SEC = 0.25
# The delay before the next resource check, as a multiple of the CPU time that the last check took.
_CHECK_DELAY_FACTOR = 10
_MAX_POLL_TIMEOUT_SEC = 3600
_READ_BYTES = 2**16
_LISTEN_BACKLOG = 1024
_COMMAND_NICENESS = 5
_MAX_PROGRAM_NAME_BYTES = 200
# Exit codes as a shell reports them.
_EXIT_CANNOT_EXECUTE = 126
_EXIT_MISSING_COMMAND = 127
_EXIT_SIGNAL_BASE = 128


class OutputStream:
    """A pipe or connection whose data is sent to the host.

    After `remaining_bytes`, it waits for a `CREDIT` frame or, if `discards_excess`, drops further data.
    """

    def __init__(self, fd: int, frame_kind: int, channel: int, remaining_bytes: int, discards_excess: bool) -> None:
        os.set_blocking(fd, False)
        self.fd = fd
        self.frame_kind = frame_kind
        self.channel = channel
        self.remaining_bytes = remaining_bytes
        self.discards_excess = discards_excess


class InputStream:
    """A pipe or connection that receives data from the host."""

    def __init__(self, fd: int, connection: _socket.socket | None = None) -> None:
        os.set_blocking(fd, False)
        self.fd = fd
        self.connection = connection
        self.buffer = bytearray()
        self.at_eof = False


class RunningCommand:
    def __init__(self, channel: int, timeout_sec: float) -> None:
        self.channel = channel
        self.deadline = time.monotonic() + timeout_sec
        self.timed_out = False


class InitProcess:
    """A single-threaded `poll` loop that serves the host's frames on stdin and stdout."""

    def __init__(self) -> None:
        self.host_read_fd = os.dup(0)
        self.host_write_fd = os.dup(1)
        self.receive_buffer = bytearray()
        self.send_buffer = bytearray()
        self.outputs_by_fd: dict[int, OutputStream] = {}
        self.inputs_by_channel: dict[int, InputStream] = {}
        self.commands_by_pid: dict[int, RunningCommand] = {}
        self.listeners_by_fd: dict[int, _socket.socket] = {}
        self.last_connection_channel = FIRST_CONNECTION_CHANNEL
        self.next_check_time = _NO_DEADLINE
        self.signal_read_fd, signal_write_fd = os.pipe()
        os.set_blocking(signal_write_fd, False)
        os.set_blocking(self.host_write_fd, False)
        _signal.set_wakeup_fd(signal_write_fd, warn_on_full_buffer=False)
        _signal.signal(_signal.SIGCHLD, lambda *_: None)
        _signal.signal(_signal.SIGINT, _signal.SIG_DFL)

    def serve_forever(self) -> None:
        while True:
            for fd in self.poll_descriptors():
                if fd == self.host_read_fd:
                    self.receive_frames()
                elif fd == self.signal_read_fd:
                    os.read(fd, _READ_BYTES)
                    self.reap_children()
                elif fd in self.outputs_by_fd:
                    self.forward_output(self.outputs_by_fd[fd])
                elif fd in self.listeners_by_fd:
                    self.accept_connection(self.listeners_by_fd[fd])
            self.handle_deadlines()
            for channel in list(self.inputs_by_channel):
                self.flush_input(channel)
            _write_nonblocking(self.host_write_fd, self.send_buffer)

    def poll_descriptors(self) -> list[int]:
        """Wait until a descriptor is ready or the next deadline passes, and return the ready descriptors."""
        poller = select.poll()
        poller.register(self.host_read_fd, select.POLLIN)
        poller.register(self.signal_read_fd, select.POLLIN)
        open_channels = set(self.inputs_by_channel)
        for output in self.outputs_by_fd.values():
            open_channels.add(output.channel)
            if output.discards_excess or output.remaining_bytes > 0:
                poller.register(output.fd, select.POLLIN)
        if sum(channel >= FIRST_CONNECTION_CHANNEL for channel in open_channels) < MAX_CONNECTIONS:
            for fd in self.listeners_by_fd:
                poller.register(fd, select.POLLIN)
        for stream in self.inputs_by_channel.values():
            if stream.buffer:
                poller.register(stream.fd, select.POLLOUT)
        if self.send_buffer:
            poller.register(self.host_write_fd, select.POLLOUT)
        deadline = min([self.next_check_time, *(command.deadline for command in self.commands_by_pid.values())])
        timeout_sec = min(max(deadline - time.monotonic(), 0), _MAX_POLL_TIMEOUT_SEC)
        return [fd for fd, _ in poller.poll(timeout_sec * 1000)]

    def send_frame(self, kind: int, channel: int = 0, body: bytes = b"") -> None:
        self.send_buffer += encode_header(kind, channel, len(body))
        self.send_buffer += body

    def receive_frames(self) -> None:
        try:
            data = os.read(self.host_read_fd, MAX_BODY_BYTES)
        except ConnectionError:
            data = b""
        if not data:
            os._exit(0)
        self.receive_buffer += data
        while len(self.receive_buffer) >= HEADER_BYTES:
            kind, channel, length = parse_header(self.receive_buffer)
            frame_bytes = HEADER_BYTES + length
            if len(self.receive_buffer) < frame_bytes:
                return
            body = self.receive_buffer[HEADER_BYTES:frame_bytes]
            del self.receive_buffer[:frame_bytes]
            self.handle_frame(kind, channel, body)

    def handle_frame(self, kind: int, channel: int, body: bytearray) -> None:
        if kind == SETUP:
            self.apply_setup(**marshal.loads(body))
        elif kind == START:
            self.start_command(channel, **marshal.loads(body))
        elif kind == KILL:
            self.kill_channel(channel)
        elif kind == CREDIT:
            for output in self.find_outputs(channel):
                if not output.discards_excess:
                    output.remaining_bytes += int(body)
        elif channel in self.inputs_by_channel:
            stream = self.inputs_by_channel[channel]
            stream.buffer += body
            stream.at_eof = kind == END

    def apply_setup(
        self,
        limits: dict[str, int],
        host_directories: list[str],
        tmpfs_directories: list[str],
        ports: list[int],
        cgroup_fds: list[int],
    ) -> None:
        for fd in cgroup_fds:
            os.write(fd, b"0")
            os.close(fd)
        shuffled_cores = sorted(os.sched_getaffinity(0), key=lambda _: os.urandom(4))
        os.sched_setaffinity(0, shuffled_cores[: limits["core_count"]])
        self.rlimits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: (limits["disk_mb"] + 1) << 20}
        if "user_processes" in limits:
            self.rlimits[resource.RLIMIT_NPROC] = limits["user_processes"]
        self.monitor = ResourceMonitor(
            limits["memory_mb"], limits["processes"], limits["disk_mb"], host_directories, tmpfs_directories
        )
        for port in ports:
            listener = _socket.socket()
            listener.setsockopt(_socket.SOL_SOCKET, _socket.SO_REUSEADDR, 1)
            listener.bind(("127.0.0.1", port))
            listener.listen(_LISTEN_BACKLOG)
            self.listeners_by_fd[listener.fileno()] = listener
        null_fd = os.open(os.devnull, os.O_RDWR)
        for standard_fd in range(3):
            os.dup2(null_fd, standard_fd)
        self.send_frame(READY)

    def start_command(
        self,
        channel: int,
        argv: list[bytes],
        env: dict[bytes, bytes],
        timeout_sec: float,
        max_output_bytes: int,
        has_stdin: bool,
        streams_stdout: bool,
    ) -> None:
        # No check runs while the sandbox has no processes, so the host's disk may have filled since the last one.
        self.monitor.check_host_space()
        try:
            stdin_read_fd, stdin_write_fd = os.pipe() if has_stdin else (os.dup(0), -1)
            stdout_read_fd, stdout_write_fd = os.pipe()
            stderr_read_fd, stderr_write_fd = os.pipe()
            pid = os.fork()
        except OSError as error:
            raise ResourceLimitError(f"cannot create a process: {error}") from error
        child_fds = [stdin_read_fd, stdout_write_fd, stderr_write_fd]
        if pid == 0:
            _exec_command(argv, {**os.environb, **env}, child_fds, self.rlimits)
        for fd in child_fds:
            os.close(fd)
        if has_stdin:
            self.inputs_by_channel[channel] = InputStream(stdin_write_fd)
        stdout_bytes = WINDOW_BYTES if streams_stdout else max_output_bytes
        self.outputs_by_fd[stdout_read_fd] = OutputStream(
            stdout_read_fd, DATA, channel, stdout_bytes, discards_excess=not streams_stdout
        )
        self.outputs_by_fd[stderr_read_fd] = OutputStream(
            stderr_read_fd, STDERR, channel, max_output_bytes, discards_excess=True
        )
        self.commands_by_pid[pid] = RunningCommand(channel, timeout_sec)
        self.next_check_time = min(self.next_check_time, time.monotonic() + _MIN_CHECK_INTERVAL_SEC)

    def kill_channel(self, channel: int) -> None:
        """Kill the command on `channel`, or stop reading the connection on it."""
        for pid, command in self.commands_by_pid.items():
            if command.channel == channel:
                _kill_session(pid)
        if channel >= FIRST_CONNECTION_CHANNEL:
            for output in self.find_outputs(channel):
                self.close_output(output)

    def accept_connection(self, listener: _socket.socket) -> None:
        fd, _ = listener._accept()  # type: ignore[attr-defined]
        connection = _socket.socket(fileno=os.dup(fd))
        connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        self.last_connection_channel += 1
        channel = self.last_connection_channel
        self.outputs_by_fd[fd] = OutputStream(fd, DATA, channel, WINDOW_BYTES, discards_excess=False)
        self.inputs_by_channel[channel] = InputStream(connection.fileno(), connection)
        self.send_frame(CONNECTED, channel, b"%d" % listener.getsockname()[1])

    def find_outputs(self, channel: int) -> list[OutputStream]:
        return [output for output in self.outputs_by_fd.values() if output.channel == channel]

    def forward_output(self, output: OutputStream, max_bytes: int = _READ_BYTES) -> None:
        try:
            data = os.read(output.fd, max_bytes)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self.close_output(output)
            return
        if output.discards_excess:
            data = data[: output.remaining_bytes]
        if data:
            output.remaining_bytes -= len(data)
            self.send_frame(output.frame_kind, output.channel, data)

    def close_output(self, output: OutputStream) -> None:
        del self.outputs_by_fd[output.fd]
        os.close(output.fd)
        if output.frame_kind == DATA:
            self.send_frame(END, output.channel)

    def flush_input(self, channel: int) -> None:
        """Write the buffered input of `channel`, and close the stream at EOF or when its reader has closed it."""
        stream = self.inputs_by_channel[channel]
        try:
            _write_nonblocking(stream.fd, stream.buffer)
            if stream.buffer or not stream.at_eof:
                return
            if stream.connection:
                stream.connection.shutdown(_socket.SHUT_WR)
        except OSError:
            pass
        del self.inputs_by_channel[channel]
        os.close(stream.connection.detach() if stream.connection else stream.fd)

    def reap_children(self) -> None:
        wait_statuses = {}
        has_children = True
        try:
            while True:
                pid, wait_status = os.waitpid(-1, os.WNOHANG)
                if not pid:
                    break
                wait_statuses[pid] = wait_status
        except ChildProcessError:
            has_children = False
        if not has_children or any(pid in self.commands_by_pid for pid in wait_statuses):
            # Check before reporting an exit, so that the result of a command that failed on a full disk is never sent.
            self.monitor.check_host_writable()
            self.check_resources()
        if not has_children:
            self.next_check_time = _NO_DEADLINE
        for pid, wait_status in wait_statuses.items():
            if pid in self.commands_by_pid:
                self.report_exit(self.commands_by_pid.pop(pid), _get_exit_code(wait_status))

    def report_exit(self, command: RunningCommand, exit_code: int) -> None:
        for output in self.find_outputs(command.channel):
            self.forward_output(output, MAX_BODY_BYTES)
            # A background child may still have the pipe open. Closing the read end would kill that child with SIGPIPE.
            output.remaining_bytes = 0
            output.discards_excess = True
        if command.channel in self.inputs_by_channel:
            os.close(self.inputs_by_channel.pop(command.channel).fd)
        self.send_frame(EXITED, command.channel, bytes([exit_code, command.timed_out]))

    def handle_deadlines(self) -> None:
        now = time.monotonic()
        for pid, command in self.commands_by_pid.items():
            if now >= command.deadline:
                command.deadline = _NO_DEADLINE
                command.timed_out = True
                _kill_session(pid)
        if now >= self.next_check_time:
            self.check_resources()

    def check_resources(self) -> None:
        start_cpu_sec = time.process_time()
        self.monitor.check_host_space()
        self.monitor.check_limits()
        interval_sec = min(_CHECK_DELAY_FACTOR * (time.process_time() - start_cpu_sec), _MAX_CHECK_INTERVAL_SEC)
        self.next_check_time = time.monotonic() + max(_MIN_CHECK_INTERVAL_SEC, interval_sec)

    def abort_sandbox(self, frame_kind: int, reason: str) -> None:
        """Kill every other process, and send `reason` to the host in a last frame."""
        _send_sigkill(-1)
        self.send_frame(frame_kind, 0, reason.encode(errors="replace"))
        os.set_blocking(self.host_write_fd, True)
        while self.send_buffer:
            _write_nonblocking(self.host_write_fd, self.send_buffer)


def _write_nonblocking(fd: int, buffer: bytearray) -> None:
    """Write as much of `buffer` as `fd` accepts, and remove those bytes from it."""
    try:
        if buffer:
            del buffer[: os.write(fd, buffer)]
    except BlockingIOError:
        pass


def _get_exit_code(wait_status: int) -> int:
    if os.WIFSIGNALED(wait_status):
        return _EXIT_SIGNAL_BASE + os.WTERMSIG(wait_status)
    return os.WEXITSTATUS(wait_status)


def _exec_command(argv: list[bytes], env: dict[bytes, bytes], stdio_fds: list[int], rlimits: dict[int, int]) -> None:
    """Replace the forked child with the program `argv`. Never returns."""
    try:
        os.setsid()
        for standard_fd, fd in enumerate(stdio_fds):
            os.dup2(fd, standard_fd)
        for ignored_signal in (_signal.SIGPIPE, _signal.SIGXFSZ):
            _signal.signal(ignored_signal, _signal.SIG_DFL)
        for resource_id, limit in rlimits.items():
            hard_limit = resource.getrlimit(resource_id)[1]
            if hard_limit != resource.RLIM_INFINITY:
                limit = min(limit, hard_limit)
            resource.setrlimit(resource_id, (limit, limit))
        # Under load, the kernel should throttle and kill the agent's programs before the init process or Thrice.
        os.nice(_COMMAND_NICENESS)
        os.write(os.open("/proc/self/oom_score_adj", os.O_WRONLY), b"1000")
        os.execve(_find_executable(argv[0], env.get(b"PATH", b"")), argv, env)
    except (OSError, ValueError) as error:
        os.write(2, argv[0][:_MAX_PROGRAM_NAME_BYTES] + f": {getattr(error, 'strerror', error)}\n".encode())
        os._exit(_EXIT_MISSING_COMMAND if isinstance(error, FileNotFoundError) else _EXIT_CANNOT_EXECUTE)
    finally:
        os._exit(_EXIT_CANNOT_EXECUTE)


def _find_executable(program: bytes, search_path: bytes) -> bytes:
    """Return the path of `program`, or the first candidate if none is executable, so that `execve` sets `errno`."""
    if b"/" in program:
        return program
    candidates = [os.path.join(directory, program) for directory in search_path.split(b":")]
    for candidate in candidates:
        if os.access(candidate, os.X_OK):
            return candidate
    return candidates[0]


def _kill_session(leader_pid: int) -> None:
    for pid in find_session_pids(leader_pid):
        _send_sigkill(pid)
    _send_sigkill(-leader_pid)


def _send_sigkill(pid: int) -> None:
    """Send SIGKILL to `pid`, ignoring a process that has already exited."""
    try:
        os.kill(pid, _signal.SIGKILL)
    except OSError:
        return


def main() -> None:
    if os.getpid() != 1:
        sys.exit(f"the sandbox's init process must have PID 1, not {os.getpid()}")
    init_process = InitProcess()
    try:
        init_process.serve_forever()
    except ResourceLimitError as error:
        init_process.abort_sandbox(LIMIT_EXCEEDED, str(error))
    except HostSpaceError as error:
        init_process.abort_sandbox(HOST_DISK_FULL, str(error))
    except Exception as error:  # noqa: BLE001
        init_process.abort_sandbox(CRASHED, f"{type(error).__name__}: {error}")
