"""The log of runs of a holdout. Each run lets the holdout's tasks influence the next choice of model or prompt."""

import logging
import os
from datetime import date
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from thrice.common import hash_values, make_slug
from thrice.core import Configuration, append_line, read_lines
from thrice.suites._find import BUNDLED_SUITES_DIRECTORY
from thrice.suites.holdout._lock import Holdout
from thrice.suites.holdout._seeds import get_data_directory

logger = logging.getLogger(__name__)

_LOG_FILE_NAME = "consultations.jsonl"
_KEY_LENGTH = 16
_HOLDOUT_ID_LENGTH = 12


class HoldoutAccess(Struct, frozen=True):
    """A run of one model and runtime into one output directory. Resuming that run is the same access."""

    key: str
    generation: int
    day: date
    configuration: str


def list_accesses(holdout: Holdout, generation_number: int) -> list[HoldoutAccess]:
    """Return the accesses to one generation of `holdout`, oldest first."""
    decoder = msgspec.json.Decoder(HoldoutAccess)
    accesses = {}
    for path in (_get_shared_log_path(holdout), _get_user_log_path(holdout)):
        if not path.exists():
            continue
        for access in read_lines(path, decoder):
            if access.generation == generation_number:
                accesses[access.key] = access
    return list(accesses.values())


def get_current_date() -> date:
    """Return today's date in the local time zone."""
    return date.today()  # noqa: DTZ011


def record_access(holdout: Holdout, output_directory: Path, configuration: Configuration) -> Configuration:
    """Log a run of `configuration` into `output_directory`, unless it is a baseline or is already logged.

    Returns:
        `configuration` with the generation number in its settings, and the access number in its exposure label.
    """
    number = holdout.resolve_generation_number(configuration.settings.get("options", {}).get("generation"))
    # Storing the generation number lets the run be regraded after a rotation.
    configuration = replace(configuration, settings=configuration.settings | {"options": {"generation": number}})
    if configuration.agent.runtime.baseline:
        return configuration
    key = hash_values(str(output_directory.resolve()), configuration.directory, number)[:_KEY_LENGTH]
    if key not in _list_access_keys(holdout, number):
        is_shared = os.access(holdout.directory, os.W_OK) and holdout.directory.parent != BUNDLED_SUITES_DIRECTORY
        path = _get_shared_log_path(holdout) if is_shared else _get_user_log_path(holdout)
        logger.debug("recording an access by %s in %s", configuration.name, path)
        path.parent.mkdir(parents=True, exist_ok=True)
        append_line(path, HoldoutAccess(key, number, get_current_date(), configuration.name))
    exposure = f"{configuration.suite.exposure}, access {_list_access_keys(holdout, number).index(key) + 1}"
    return replace(configuration, suite=replace(configuration.suite, exposure=exposure))


def _list_access_keys(holdout: Holdout, generation_number: int) -> list[str]:
    return [access.key for access in list_accesses(holdout, generation_number)]


def _get_shared_log_path(holdout: Holdout) -> Path:
    return holdout.directory / _LOG_FILE_NAME


def _get_user_log_path(holdout: Holdout) -> Path:
    """Return the log path for a holdout that is bundled or read-only."""
    generation = holdout.lock.generations[0]
    task_ids = [entry.id for entry in generation.tasks]
    commitments = [stage.commitment for stage in generation.stages]
    holdout_id = hash_values(holdout.lock.name, task_ids, commitments)[:_HOLDOUT_ID_LENGTH]
    return get_data_directory() / "consultations" / f"{make_slug(holdout.lock.name)}-{holdout_id}.jsonl"
