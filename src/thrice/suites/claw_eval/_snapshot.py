"""Converts a stored snapshot to the `env_snapshot` argument of graders, without a sandbox."""

import base64
import logging
import tempfile
from pathlib import Path, PurePosixPath

from thrice.common import get_install_command
from thrice.core import Episode, ExecResult, GraderError, Json
from thrice.suites.claw_eval._plan import TaskPlan

logger = logging.getLogger(__name__)


def build_env_snapshot(plan: TaskPlan, episode: Episode) -> Json | None:
    timeout_sec = plan.definition.environment.env_snapshot_timeout
    entries = {}
    for command, result in episode.snapshot.commands.items():
        entries[f"cmd:{command}"] = format_command_result(result, timeout_sec)
    for path, entry in episode.snapshot.extra.get("files", {}).items():
        if "blob" in entry:
            entries[f"file:{path}"] = _decode_file(plan, path, episode.blobs.get(entry["blob"]))
        else:
            entries[f"file:{path}"] = entry
    for name, file in plan.local_files.items():
        entries[f"local_file:{name}"] = {"encoding": "base64", "content": base64.b64encode(file.read_bytes()).decode()}
    return entries if entries or plan.takes_snapshot else None


def format_command_result(result: ExecResult, timeout_sec: float) -> Json:
    """Return `result` in the response format of the checkout's sandbox server."""
    if result.timed_out:
        return {"exit_code": -1, "stdout": "", "stderr": f"Timed out after {timeout_sec:g}s"}
    return {"exit_code": result.exit_code, "stdout": result.stdout, "stderr": result.stderr}


def _decode_file(plan: TaskPlan, path: str, content: bytes) -> Json:
    """Read a stored file with the checkout's sandbox server, which returns text, base64, or an image as PNG."""
    with tempfile.TemporaryDirectory() as directory:
        copy_path = Path(directory, PurePosixPath(path).name)
        copy_path.write_bytes(content)
        try:
            server = plan.checkout.import_module("sandbox.server")
            server.WORKSPACE_ROOT = Path(directory).resolve()
            response: Json = server.read_file(server.FileReadRequest(path=str(copy_path)))
        except ImportError as error:
            raise GraderError(f"cannot read {path}: {error}; run: {get_install_command('suites')}") from error
        except Exception as error:  # noqa: BLE001
            # Decoders raise arbitrary exceptions on a corrupt file, and graders expect an `error` entry.
            logger.debug("cannot decode the snapshot file %s: %s", path, type(error).__name__)
            return {"error": f"{path} cannot be read: {type(error).__name__}"}
    frames = response.get("frames")
    if frames:
        return {"content": frames[0]["image_b64"], "encoding": "base64", "mime_type": frames[0]["mime_type"]}
    return response
