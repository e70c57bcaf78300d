"""Finds the sandbox paths that must be masked so that hidden host paths are not visible through a mount."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path


def find_masks(hidden_paths: Sequence[Path], mounts: Mapping[str, Path]) -> dict[str, bool]:
    """Return each sandbox path at which `mounts` expose one of `hidden_paths`, and whether it is a directory.

    The host paths in `mounts` must contain no symlinks. Call this at every sandbox start, since the run directory is
    created after `find_sandboxes`.
    """
    real_paths = {os.path.realpath(path) for path in hidden_paths if os.access(path, os.F_OK)}
    exposed_paths = {}
    for sandbox_path, host_path in mounts.items():
        for real_path in real_paths:
            if real_path.startswith(f"{host_path}/"):
                exposed_paths[sandbox_path + real_path.removeprefix(str(host_path))] = Path(real_path).is_dir()
    masks: dict[str, bool] = {}
    # Parents sort first. A path under a mask needs no mask of its own, unless a deeper mount exposes it again.
    for sandbox_path in sorted(exposed_paths):
        if _find_nearest_ancestor(sandbox_path, [*masks, *mounts]) not in masks:
            masks[sandbox_path] = exposed_paths[sandbox_path]
    return masks


def _find_nearest_ancestor(path: str, directories: Sequence[str]) -> str:
    ancestors = [directory for directory in directories if path.startswith(f"{directory}/")]
    return max(ancestors, key=len, default="")
