"""Reloads the viewer's data when the files of a run change."""

import gc
import logging
import threading
import time
from collections.abc import Mapping
from pathlib import Path

from thrice.report.viewer._site import ViewerSnapshot

logger = logging.getLogger(__name__)

_RELOAD_DELAY_FACTOR = 4
"""The minimum delay before a reload, as a multiple of the last load's duration. It leaves CPU time for the run."""


class SiteCache:
    """Caches the most recent `ViewerSnapshot` of a set of run directories. It is thread-safe."""

    def __init__(self, directories: Mapping[str, Path], ranking_metric: str | None) -> None:
        self._directories = directories
        self._ranking_metric = ranking_metric
        self._lock = threading.Lock()
        self._load_site()

    def get_site(self) -> ViewerSnapshot:
        """Return the site, after reloading it if a file has changed and the reload delay has passed. This blocks."""
        with self._lock:
            if time.monotonic() >= self._earliest_reload_time and self._stat_files() != self._file_stats:
                self._load_site()
            return self._site

    def _stat_files(self) -> list[tuple[int, int]]:
        """Return the modification time and size of each JSON or JSON Lines file at the top of a directory."""
        file_stats = []
        for directory in self._directories.values():
            for path in sorted(directory.glob("[!.]*.json*")):
                stat = path.stat()
                file_stats.append((stat.st_mtime_ns, stat.st_size))
        return file_stats

    def _load_site(self) -> None:
        start_time = time.monotonic()
        file_stats = self._stat_files()
        gc_was_enabled = gc.isenabled()
        # Results have no reference cycles, and on a large run the cycle collector takes half of the time.
        gc.disable()
        try:
            self._site = ViewerSnapshot(self._directories, self._ranking_metric)
        finally:
            if gc_was_enabled:
                gc.enable()
        self._file_stats = file_stats
        duration_sec = time.monotonic() - start_time
        self._earliest_reload_time = time.monotonic() + _RELOAD_DELAY_FACTOR * duration_sec
        logger.debug("loaded %s in %.3f s", ", ".join(self._directories), duration_sec)
