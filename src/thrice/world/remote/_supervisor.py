"""A script that runs a command until it exits or stdin closes, then kills all its descendants.

The worker owns the write end of the stdin pipe, so the cleanup also runs if the worker is killed.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading

_PR_SET_CHILD_SUBREAPER = 36
# The exit status conventions of POSIX shells.
_EXEC_FAILURE_STATUS = 127
_SIGNAL_STATUS_BASE = 128


def main(command: list[str]) -> int:
    if sys.platform == "linux":
        # Orphaned descendants are reparented to this process, so `_kill_orphans` also finds daemonized ones.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}")
        return _EXEC_FAILURE_STATUS

    def kill_server_on_stdin_eof() -> None:
        with contextlib.suppress(OSError):
            os.read(0, 1)
        server.kill()

    threading.Thread(target=kill_server_on_stdin_eof, daemon=True).start()
    signal.signal(signal.SIGTERM, lambda *_: server.kill())
    status = server.wait()
    with contextlib.suppress(OSError):
        os.killpg(server.pid, signal.SIGKILL)
    _kill_orphans()
    return status if status >= 0 else _SIGNAL_STATUS_BASE - status


def _kill_orphans() -> None:
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG) == (0, 0):
                import psutil

                for child in psutil.Process().children(recursive=True):
                    with contextlib.suppress(psutil.NoSuchProcess):
                        child.kill()
                os.wait()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
