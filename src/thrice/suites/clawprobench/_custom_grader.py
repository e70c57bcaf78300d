"""Runs a scenario's `custom_check` grader on a workspace that is restored from stored files."""

import json
import logging
import math
import secrets
import shlex
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import msgspec

from thrice.common import escape_control_characters, remove_tree, run_sync
from thrice.core import (
    WORKSPACE,
    Blobs,
    GraderError,
    InfraError,
    Json,
    LimitReached,
    Sandboxes,
    SandboxSpec,
    Verdict,
)
from thrice.grading.grader_exceptions import classify_grader_exception
from thrice.suites.clawprobench._driver import handle_request
from thrice.suites.clawprobench._grader_source import GraderSource
from thrice.world import Workspace

logger = logging.getLogger(__name__)

CHECKOUT_MOUNT = "/checkout"
DATA_DIRECTORIES = ("datasets", "fixtures", "frameworks")
"""The directories of the checkout that a grader may read through its `__file__`."""
AGENT_CODE_TIMEOUT_SEC = 30
"""The timeout for the agent's code inside the grader's process."""
_MAX_RESPONSE_BYTES = 64 * 2**20
_MAX_PATH_BYTES = 900
_MAX_FILE_NAME_BYTES = 255
_STDERR_TAIL_CHARS = 500
# Remove the working directory from sys.path first, so that a `json.py` in the workspace is not imported.
_BOOTSTRAP_CODE = "import sys; sys.path[:] = filter(None, sys.path); exec(sys.argv.pop()); main()"


class Checkpoint(NamedTuple):
    name: str
    category: str
    max_points: float
    earned_points: float
    detail: str


class CustomGraderResult(msgspec.Struct, frozen=True):
    """The normalised return value of a grader's `grade` and `grade_process` functions."""

    checkpoints: list[Checkpoint] = []
    safety_violations: list[str] = []
    process_score: float | None = None
    efficiency_penalty: float = 0.0


class UnrecordedCommandError(GraderError):
    """The grader ran an OpenClaw command whose result the trial did not record."""


@dataclass(frozen=True)
class GraderInput:
    trace: Json
    files: Mapping[str, str]
    """The blob hash of each workspace file, by path."""
    blobs: Blobs
    command_results: Json
    """The recorded result of each OpenClaw command, by its shell-quoted arguments."""


@dataclass(frozen=True)
class CustomGrader:
    """A grader file in the `custom_checks` directory of the checkout at `root`."""

    root: Path
    source: GraderSource

    def run(self, grader_input: GraderInput, sandboxes: Sandboxes | None) -> CustomGraderResult | Verdict:
        """Return the grader's result, or a failing verdict if the agent's output or code terminated the grader.

        Raises:
            GraderError: The grader failed for a reason that is not attributable to the agent.
        """
        if self.source.may_run_code:
            response = run_sync(self.run_in_sandbox(grader_input, sandboxes))
        else:
            response = self.run_on_host(grader_input)
        if "unrecorded_command" in response:
            command = shlex.join(["openclaw", *response["unrecorded_command"]])
            raise UnrecordedCommandError(
                f"{self._relative_path} runs `{command}`, which this trial did not record; rerun it with another --out"
            )
        if "grader_error" in response:
            raise GraderError(response["grader_error"])
        if "exception" in response:
            return classify_grader_exception(
                _deserialize_exception(response["exception"]), "checker", workspace=Path(WORKSPACE)
            )
        if "agent_error" in response:
            detail = f"the agent's code terminated the grader: {response['agent_error']}"
            return Verdict(check="checker", kind="outcome", passed=False, score=0.0, stage="execution", detail=detail)
        result = msgspec.convert(response["value"], CustomGraderResult)
        for checkpoint in result.checkpoints:
            if not 0 <= checkpoint.max_points < math.inf:
                raise GraderError(
                    f"{self._relative_path}: `max` of checkpoint {checkpoint.name!r} must be finite and >= 0, "
                    f"got {checkpoint.max_points}"
                )
        return result

    def run_on_host(self, grader_input: GraderInput) -> Json:
        """Return the driver's response, with the temporary workspace path replaced by `WORKSPACE`."""
        with _restore_workspace(grader_input) as workspace:
            response = handle_request(self._build_request(grader_input, str(self.root), str(workspace)))
        escaped_workspace = json.dumps(str(workspace))[1:-1]
        return _decode_response(json.dumps(response).replace(escaped_workspace, WORKSPACE))

    async def run_in_sandbox(self, grader_input: GraderInput, sandboxes: Sandboxes | None) -> Json:
        """Return the response of a driver process in a new sandbox, with the checkout mounted read-only."""
        if sandboxes is None:
            raise GraderError(
                f"{self.source.path} may run the agent's code, so it needs a sandbox; see `thrice doctor`"
            )
        token = secrets.token_hex()
        request = self._build_request(grader_input, CHECKOUT_MOUNT, WORKSPACE)
        request |= {"token": token, "agent_code_timeout_sec": AGENT_CODE_TIMEOUT_SEC}
        mounts = {}
        for name in ("harness", "custom_checks", *DATA_DIRECTORIES):
            if (self.root / name).is_dir():
                mounts[f"{CHECKOUT_MOUNT}/{name}"] = self.root / name
        logger.debug("running the grader %s in a sandbox", self._relative_path)
        with _restore_workspace(grader_input) as workspace:
            sandbox = sandboxes.create(SandboxSpec(workspace=workspace, read_only=mounts))
            try:
                result = await sandbox.run(
                    ["python3", "-c", _BOOTSTRAP_CODE, _read_driver_source()],
                    stdin=json.dumps(request).encode(),
                    # The pytest plugins that are installed on this machine must not affect the score.
                    env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
                    max_output_bytes=_MAX_RESPONSE_BYTES,
                )
            except LimitReached as error:
                return {"agent_error": str(error)}
            except InfraError as error:
                return {"grader_error": f"the grader's sandbox failed: {error}"}
            finally:
                await sandbox.stop()
        complete_lines = result.stdout.split("\n")[:-1]
        responses = [line.removeprefix(token) for line in complete_lines if line.startswith(token)]
        if result.timed_out or not responses:
            cause = "it timed out" if result.timed_out else result.stderr[-_STDERR_TAIL_CHARS:]
            return {"grader_error": f"{self.source.path} returned no result in the sandbox: {cause}"}
        return _decode_response(responses[-1])

    @property
    def _relative_path(self) -> str:
        return self.source.path.relative_to(self.root).as_posix()

    def _build_request(self, grader_input: GraderInput, root: str, workspace: str) -> Json:
        return {
            "root": root,
            "grader": self._relative_path,
            "workspace": workspace,
            # A deep copy, because a grader may mutate its arguments.
            "trace": msgspec.to_builtins(grader_input.trace),
            "command_results": grader_input.command_results,
        }


@contextmanager
def _restore_workspace(grader_input: GraderInput) -> Iterator[Path]:
    """Write the stored files to a temporary directory, and yield its path."""
    temporary_directory = Path(tempfile.mkdtemp(prefix="thrice-check-"))
    try:
        blobs = grader_input.blobs
        workspace = Workspace(temporary_directory / "workspace", {}, blobs)
        workspace.write_files(
            {name: blobs.get(blob) for name, blob in grader_input.files.items() if _is_valid_path(name)}
        )
        yield workspace.root
    finally:
        remove_tree(temporary_directory)


def _is_valid_path(name: str) -> bool:
    """Return True if `name` is within `_MAX_PATH_BYTES`, and each component within `_MAX_FILE_NAME_BYTES`.

    An agent can nest directories beyond PATH_MAX, and a stored name can be longer than the original.
    """
    encoded = name.encode()
    return len(encoded) <= _MAX_PATH_BYTES and max(map(len, encoded.split(b"/"))) <= _MAX_FILE_NAME_BYTES


def _decode_response(text: str) -> Json:
    """Parse JSON and replace lone surrogates, which graders can copy from the agent's output."""
    response: Json = json.loads(json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace"))
    return response


def _deserialize_exception(serialized: Json) -> BaseException:
    """Rebuild the grader's exception, as a subclass of the first class in its MRO that this process has imported."""
    candidates = [getattr(sys.modules.get(module), name, None) for module, name in serialized["classes"]]
    base = next(cls for cls in candidates if isinstance(cls, type) and issubclass(cls, BaseException))
    _, class_name = serialized["classes"][0]
    namespace = {**serialized["attributes"], "__str__": lambda _: escape_control_characters(serialized["message"])}
    return base.__new__(type(class_name, (base,), namespace))


@cache
def _read_driver_source() -> str:
    return files(__package__).joinpath("_driver.py").read_text(encoding="utf-8")
