"""The native suite format: a directory of task.yaml files and task families."""

from thrice.suites.native._components import (
    INITIAL_VERSION,
    get_component_name,
    get_native_component_version,
    is_bundled,
)
from thrice.suites.native._identity import SHORT_HASH_LENGTH, Fingerprint, build_fingerprint
from thrice.suites.native._load import can_load, find_families, load
from thrice.suites.native._reference import DeclarativeSolution, SolutionStep, use_tool
from thrice.suites.native._schemas import build_schemas, write_schemas
from thrice.suites.native._spec import SuiteSpec, TaskSpec
from thrice.suites.native._task import NativeTask, build_task
from thrice.suites.native._variants import Variant

__all__ = [
    "INITIAL_VERSION",
    "SHORT_HASH_LENGTH",
    "DeclarativeSolution",
    "Fingerprint",
    "NativeTask",
    "SolutionStep",
    "SuiteSpec",
    "TaskSpec",
    "Variant",
    "build_fingerprint",
    "build_schemas",
    "build_task",
    "can_load",
    "find_families",
    "get_component_name",
    "get_native_component_version",
    "is_bundled",
    "load",
    "use_tool",
    "write_schemas",
]
