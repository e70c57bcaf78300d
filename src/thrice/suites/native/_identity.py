"""A task's identity: the hashes that decide what a resume reruns, and the fingerprint that a holdout freezes.

Both derive from the same three inputs: the parsed task, so that comments and line endings in YAML files have no
effect; the bytes of the user's files; and the declared versions of bundled components. Thrice's own source is never an
input. A fingerprint keeps the versions separate from its hashes, so that a holdout can distinguish an upgrade of Thrice
from an edit to a task.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from msgspec import Struct

from thrice.common import StrictModel, hash_files, hash_values
from thrice.core import Limits
from thrice.grading.checks import Check, serialize_for_hashing
from thrice.suites.native import _format1
from thrice.suites.native._components import (
    INITIAL_VERSION,
    get_component_name,
    get_execution_versions,
    get_grading_versions,
    get_user_file,
    is_bundled,
    list_checks,
)
from thrice.suites.native._environment_factory import EnvironmentFactory
from thrice.suites.native._spec import FAMILY_SUFFIX
from thrice.world.kit import Service
from thrice.world.users import Persona, get_simulator_version

SHORT_HASH_LENGTH = 16
# A longer command argument is not treated as a path, because the file system could reject it.
_MAX_PATH_ARGUMENT_LENGTH = 200
_ENVIRONMENT_FIELDS = {
    "attachments",
    "faults",
    "files",
    "http",
    "loop",
    "network",
    "processes",
    "services",
    "user",
    "workspace",
}
_BASE_CLASS_IDS: dict[type, str] = {
    Service: _format1.SERVICE_BASE_ID,
    Check: _format1.CHECK_BASE_ID,
    StrictModel: _format1.MODEL_BASE_ID,
}


class Fingerprint(Struct, frozen=True, kw_only=True):
    """The values that a holdout lock stores for one task."""

    task: str
    """Hash of the prompt, clock, data, files, faults, user and limits."""
    contract: str
    """Hash of the task's part of the system prompt, its choice of tools, and the user's code that serves them."""
    checker: str
    """Hash of the checks, the user's grading code, and the fields that determine the task's weight."""
    code: dict[str, str] = {}
    """Hash of each service or check class that the hashes above cover, by name. Used only in drift messages."""
    versions: dict[str, int] = {}
    """Version of each bundled component that the task uses, by name."""


def build_fingerprint(
    *, task: object, contract: object, checker: object, code: Mapping[str, str], versions: Mapping[str, int]
) -> Fingerprint:
    """Build a `Fingerprint` from the JSON-like values `task`, `contract` and `checker`, and the hashes in `code`."""
    return Fingerprint(
        task=hash_values(task)[:SHORT_HASH_LENGTH],
        contract=hash_values(contract)[:SHORT_HASH_LENGTH],
        checker=hash_values(checker)[:SHORT_HASH_LENGTH],
        code={name: code_hash[:SHORT_HASH_LENGTH] for name, code_hash in code.items()},
        versions=dict(versions),
    )


@dataclass(frozen=True)
class TaskIdentity:
    """Computes the hashes and the fingerprint of the task that `factory` prepared, under `limits`.

    Stored runs depend on the exact structure of the values that the three `compute_*_hash` methods hash, including the
    placeholders for unused features.
    """

    factory: EnvironmentFactory
    limits: Limits

    @property
    def versions(self) -> dict[str, int]:
        """The version of each bundled component that the task uses, sorted by name."""
        return dict(sorted((self._execution_versions | self._grading_versions).items()))

    def compute_execution_hash(self) -> str:
        """Hash everything that can affect the trace, including verifier commands, since only their output is stored."""
        factory, spec = self.factory, self.factory.spec
        services = {}
        for name, service_factory in factory.services.items():
            service_class: type = service_factory.service_class
            services[name] = (service_factory.initial_state, [_hash_class(service_class)])
        return hash_values(
            self.dump_environment(),
            list(factory.tools),
            factory.initial_messages,
            [path.name for path in spec.attachments],
            services,
            serialize_for_hashing(self.limits),
            (factory.commands, serialize_for_hashing(factory.verifier)) if factory.commands else [],
            _format1.SERVICE_KIT_ID if factory.services else {},
            _format1.WORKSPACE_TOOLS_ID if factory.workspace_tool_names else [],
            hash_files(self.list_process_files()) if spec.processes else {},
            get_simulator_version() if isinstance(spec.user, Persona) else False,
            *_list_incremented_versions(self._execution_versions),
        )

    def compute_grading_hash(self) -> str:
        """Hash everything that can affect the verdicts and the score of a stored trace."""
        spec = self.factory.spec
        check_classes = {type(check) for check in list_checks(spec)}
        return hash_values(
            serialize_for_hashing(spec, include={"checks", "safety", "grader", "optimal_calls"}),
            sorted(_hash_class(check_class) for check_class in check_classes if not is_bundled(check_class)),
            hash_files(self.list_grader_files()) if spec.grader else None,
            _format1.GRADING_ID,
            *_list_incremented_versions(self._grading_versions),
        )

    def compute_reference_hash(self) -> str:
        """Hash the reference solution. Return an empty string if the task has none."""
        reference = self.factory.spec.reference
        if self.factory.reference_file:
            return hash_values(reference, hash_files([self.factory.reference_file]))
        if isinstance(reference, StrictModel):
            return hash_values(serialize_for_hashing(reference))
        return ""

    def compute_fingerprint(self) -> Fingerprint:
        """Hash only what the task's author wrote, and list the component versions separately.

        Unlike the execution hash, this covers no output of a bundled component, such as tool descriptions, default
        values of records or the system prompt's template. The versions account for those.
        """
        factory, spec = self.factory, self.factory.spec
        service_code = _hash_user_classes(self.get_service_classes())
        check_code = _hash_user_classes(self.get_check_classes())
        task = {
            "environment": self.dump_environment(),
            "prompt": spec.prompt,
            "now": factory.now.isoformat(),
            "attachments": [path.name for path in spec.attachments],
            "data": {
                name: serialize_for_hashing(entry, include={"data"}) for name, entry in factory.service_entries.items()
            },
            "limits": serialize_for_hashing(self.limits),
        }
        contract = {
            "settings": serialize_for_hashing(spec, include={"system", "language", "timezone", "tools"}),
            "service_order": [*spec.services, *spec.http, *spec.processes],
            "code": service_code,
            "process_files": hash_files(self.list_process_files()),
        }
        checker = {
            "checks": serialize_for_hashing(spec, include={"checks", "safety", "grader", "verifier", "optimal_calls"}),
            "code": check_code,
            "grader_files": hash_files(self.list_grader_files()),
            "weight": [spec.dimension, spec.difficulty, spec.cluster],
        }
        return build_fingerprint(
            task=task, contract=contract, checker=checker, code=service_code | check_code, versions=self.versions
        )

    def dump_environment(self) -> object:
        """Return the task's environment fields as JSON values, without the services' data."""
        return serialize_for_hashing(
            self.factory.spec, include=_ENVIRONMENT_FIELDS, exclude={"services": {"__all__": {"data"}}}
        )

    def get_service_classes(self) -> dict[str, type]:
        """Return the service classes, keyed by `service` and the name that the task uses for the class."""
        entries = self.factory.spec.services
        return {
            f"service {entries[name].use or name}": service_factory.service_class
            for name, service_factory in self.factory.services.items()
        }

    def get_check_classes(self) -> dict[str, type]:
        """Return the check classes, keyed by `check` and the check's `type`."""
        return {f"check {check.type}": type(check) for check in list_checks(self.factory.spec)}

    def list_grader_files(self) -> list[Path]:
        """Return the files in the grader's directory, any of which it may read, except task definitions."""
        grader = self.factory.spec.grader
        if grader is None:
            return []
        return [path for path in sorted(grader.parent.iterdir()) if _is_grader_input(path)]

    def list_process_files(self) -> list[Path]:
        """Return the files that the commands of service processes name, and the Python files that they could import."""
        spec, directory = self.factory.spec, self.factory.directory
        if not spec.processes:
            return []
        paths = []
        for process in spec.processes.values():
            for argument in process.command:
                is_relative_path = len(argument) < _MAX_PATH_ARGUMENT_LENGTH and not Path(argument).is_absolute()
                if is_relative_path and (directory / argument).is_file():
                    paths.append(directory / argument)
        excluded_paths = {spec.grader, self.factory.reference_file}
        return paths + [path for path in sorted(directory.glob("*.py")) if path not in excluded_paths]

    @cached_property
    def _execution_versions(self) -> dict[str, int]:
        return get_execution_versions(self.factory)

    @cached_property
    def _grading_versions(self) -> dict[str, int]:
        return get_grading_versions(self.factory.spec)


def _list_incremented_versions(versions: Mapping[str, int]) -> list[tuple[str, int]]:
    """Return the versions to hash. The initial version is implicit, which preserves the hashes of run format 1."""
    return sorted((name, version) for name, version in versions.items() if version != INITIAL_VERSION)


@cache
def _hash_class(component_class: type) -> str:
    """Hash the user's files that define `component_class`, and the constant identifiers of its bundled base classes."""
    sources: list[Path | str] = []
    for base in component_class.__mro__:
        if path := get_user_file(base):
            if path not in sources:
                sources.append(path)
            continue
        for identifier in _get_class_ids(base):
            # A base class that two components share follows both of them in the method resolution order.
            if identifier in sources:
                sources.remove(identifier)
            sources.append(identifier)
    return hash_values([[(".", _hash_source(source))] for source in sources])


def _get_class_ids(bundled_class: type) -> list[str]:
    if bundled_class in _BASE_CLASS_IDS:
        return [_BASE_CLASS_IDS[bundled_class]]
    name = get_component_name(bundled_class)
    if name is None:
        return []
    return _format1.CLASS_IDS.get(name, [name])


def _hash_source(source: Path | str) -> str:
    return hashlib.sha256(source.read_bytes()).hexdigest() if isinstance(source, Path) else source


def _hash_user_classes(component_classes: Mapping[str, type]) -> dict[str, str]:
    hashes = {}
    for name, component_class in component_classes.items():
        if not is_bundled(component_class):
            hashes[name] = _hash_class(component_class)
    return hashes


def _is_grader_input(path: Path) -> bool:
    defines_tasks = path.stem.lower() in ("task", "suite") or path.name.lower().endswith(FAMILY_SUFFIX)
    return path.is_file() and not defines_tasks and not path.name.startswith(".")
