"""Copies the output of the suite's processes to a log file, with secrets redacted."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from thrice.common import PROCESS_REDACTOR

_CHUNK_BYTES = 2**16
# A pipe buffers at most 1 MiB by default. The bound stops a process that never stops writing from blocking the caller.
_MAX_CHUNKS_PER_CALL = 16


class OutputFilter:
    """Appends what is written to the pipe `read_descriptor` to `path`, on the running event loop, until `close`."""

    def __init__(self, read_descriptor: int, path: Path) -> None:
        self._descriptor = read_descriptor
        self._file = path.open("ab", buffering=0)
        self._remainder = b""
        self._loop = asyncio.get_running_loop()
        os.set_blocking(read_descriptor, False)
        self._loop.add_reader(read_descriptor, self.copy_available_output)

    def copy_available_output(self) -> None:
        for _ in range(_MAX_CHUNKS_PER_CALL):
            try:
                chunk = os.read(self._descriptor, _CHUNK_BYTES)
            except BlockingIOError:
                return
            if not chunk:
                self._loop.remove_reader(self._descriptor)
                return
            redacted, self._remainder = PROCESS_REDACTOR.redact_stream(self._remainder + chunk)
            self._write_output(redacted)

    def close(self) -> None:
        self.copy_available_output()
        self._write_output(self._remainder)
        self._loop.remove_reader(self._descriptor)
        os.close(self._descriptor)
        self._file.close()

    def _write_output(self, content: bytes) -> None:
        # A full disk is reported by the next write of a trace or a result.
        with suppress(OSError):
            self._file.write(content)
