"""Runs a task's verifier commands on the agent's final workspace."""

from collections.abc import Sequence
from dataclasses import dataclass

from thrice.core import ExecResult, LimitReached
from thrice.world._environment import TrialEnvironment
from thrice.world._workspace import FileSources

_SIGKILL_EXIT_CODE = 137


@dataclass(frozen=True)
class VerifierResult:
    """The result of each verifier command, and the state of the workspace afterwards."""

    commands: dict[str, ExecResult]
    files: dict[str, str]
    """Maps the relative path of each file in the workspace to its blob hash."""
    unread_files: dict[str, str]
    """Maps each path that was not stored to the reason."""


async def verify(
    world: TrialEnvironment, commands: Sequence[str], *, files: FileSources | None = None, timeout_sec: float = 120
) -> VerifierResult:
    """Write `files` into the workspace, run `commands` in the sandbox, and store the workspace again.

    Call it from a collector: by then the agent's processes have ended, and its files are in the snapshot.

    Args:
        world: The attempt's environment.
        commands: Bash commands, run in order. One that exceeds a sandbox limit gets exit code 137.
        files: The graders' files, which overwrite any of the agent's files at the same paths.
        timeout_sec: The timeout of each command.

    Returns:
        The result of each command, and the stored files.

    Raises:
        InfraError: The sandbox failed, or the host's disk is full.
        CannotRun: There are commands, and the run has no sandbox.
    """
    world.files.write_files(files or {})
    results = {}
    for command in commands:
        try:
            results[command] = await world.sandbox.run(["bash", "-c", command], timeout_sec=timeout_sec)
        except LimitReached as error:
            # The command ran the agent's code, so an exceeded limit is a result to grade.
            results[command] = ExecResult(exit_code=_SIGKILL_EXIT_CODE, stderr=str(error))
            await world.sandbox.stop()
    if commands:
        await world.sandbox.stop()
    return VerifierResult(results, *world.files.store_files())
