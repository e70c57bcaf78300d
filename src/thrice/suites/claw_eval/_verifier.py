"""Runs a task's snapshot commands, and stores the files that its grader reads."""

import logging
import re
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from thrice.core import WORKSPACE, CannotRun, Json, Snapshot
from thrice.suites.claw_eval._plan import TaskPlan
from thrice.world import ToolOutput, Toolset, TrialEnvironment
from thrice.world.tools import Computer, Refused, verify

logger = logging.getLogger(__name__)

MAX_GLOB_MATCHES = 50

# The inputs that are restored before verification, by task id. The task format does not distinguish them from files
# that the agent must modify, such as the databases of T101 and T103.
TRUSTED_INPUTS = {
    "T100_reverse_decoder": "fixtures/*",
    "T102_xss_filter": "fixtures/samples/*",
    "T104_packet_decoder": "fixtures/*",
}
_BROWSER_PROBE = "from playwright.sync_api import sync_playwright as s; s().start().chromium.launch().close()"
# For each program: a command that fails if the sandbox lacks the program, and an installation hint.
_PROGRAM_PROBES = {
    "python": ("command -v python", "install python-is-python3"),
    "ffmpeg": ("command -v ffmpeg", "install ffmpeg"),
    "ffprobe": ("command -v ffprobe", "install ffmpeg"),
    "playwright": (
        f"python -c '{_BROWSER_PROBE}'",
        "add the `browser` extra, and `playwright install chromium`",
    ),
}
_PROBE_TIMEOUT_SEC = 120


class SnapshotVerifier(Toolset):
    """A toolset with no tools. It probes for programs before the agent starts, and verifies after the agent stops."""

    name = "verifier"
    tools = ()

    def __init__(self, plan: TaskPlan, environment: TrialEnvironment) -> None:
        self._plan = plan
        self._environment = environment

    async def start(self) -> None:
        """Raise `CannotRun` if the sandbox lacks a required program, because a correct solution would then fail."""
        load_context = self._plan.load_context
        for program in sorted(_find_required_programs(self._plan) - load_context.available_programs):
            async with load_context.verifier_semaphore:
                if program not in load_context.available_programs:
                    await self._probe_program(program)
                    load_context.available_programs.add(program)

    async def call(self, tool: str, arguments: Json) -> ToolOutput:
        raise LookupError(tool)

    async def collect_results(self, snapshot: Snapshot) -> None:
        """Add the results of `env_snapshot_commands` and the files of `env_snapshot_files` to `snapshot`."""
        plan = self._plan
        definition = plan.definition
        trusted_pattern = TRUSTED_INPUTS.get(definition.task_id, "")
        trusted_inputs = {name: path for name, path in plan.sandbox_files.items() if fnmatchcase(name, trusted_pattern)}
        async with plan.load_context.verifier_semaphore:
            result = await verify(
                self._environment,
                definition.env_snapshot_commands,
                files=trusted_inputs | plan.grader_files,
                timeout_sec=definition.environment.env_snapshot_timeout,
            )
        snapshot.commands |= result.commands
        entries = snapshot.extra["files"] = {}
        for pattern in definition.env_snapshot_files:
            for path in await self._expand_pattern(pattern):
                name = str(PurePosixPath(WORKSPACE, path).relative_to(WORKSPACE))
                if name in result.files:
                    entries[path] = {"blob": result.files[name]}
                else:
                    entries[path] = {"error": result.unread_files.get(name, f"File not found: {path}")}

    async def _probe_program(self, program: str) -> None:
        command, hint = _PROGRAM_PROBES[program]
        result = await self._environment.sandbox.run(["bash", "-c", command], timeout_sec=_PROBE_TIMEOUT_SEC)
        logger.debug("the sandbox probe for %s exited with status %s", program, result.exit_code)
        if result.exit_code != 0:
            raise CannotRun(f"needs a working {program} in the sandbox, for its verifier: {hint}")

    async def _expand_pattern(self, pattern: str) -> list[str]:
        if "*" not in pattern and "?" not in pattern:
            return [pattern]
        try:
            result = await Computer(self._environment, sandboxed=False).glob(pattern, max_files=MAX_GLOB_MATCHES)
        except Refused as error:
            logger.debug("the snapshot pattern %r matches no files: %s", pattern, error)
            return []
        return [file.path for file in result.files]


def _find_required_programs(plan: TaskPlan) -> set[str]:
    """Return the keys of `_PROGRAM_PROBES` that a snapshot command mentions or a grader script imports."""
    scripts = [path.read_text(errors="replace") for path in plan.grader_files.values() if path.suffix == ".py"]
    imported_modules = re.findall(r"^\s*(?:from|import) (playwright)\b", "\n".join(scripts), re.MULTILINE)
    command_words = re.findall(r"\w+", " ".join(plan.definition.env_snapshot_commands))
    return {*command_words, *imported_modules} & _PROGRAM_PROBES.keys()
