"""Runs attempts and grades trials in processes that have no API keys, locally or on Ray."""

from thrice.execution._attempt import derive_trial_seed, execute_attempt
from thrice.execution._executor import Executor, LocalExecutor
from thrice.execution._grading_coordinator import GradingCoordinator, get_judge_identity
from thrice.execution._loaded_suite import LoadedSuite, RuntimeModelPair, SuiteManifest
from thrice.execution._messages import AttemptRequest, Grade, GradeRequest, ModelRelay, ModelRequest, ModelRole
from thrice.execution._pools import GraderPool
from thrice.execution._process_manager import ProcessManager, load_suite_manifest
from thrice.execution._rpc import ProcessLostError
from thrice.execution._scripted import ScriptedTrialRunner
from thrice.execution._settings import ExecutionSettings, RuntimeSettings, parse_options

__all__ = [
    "AttemptRequest",
    "ExecutionSettings",
    "Executor",
    "Grade",
    "GradeRequest",
    "GraderPool",
    "GradingCoordinator",
    "LoadedSuite",
    "LocalExecutor",
    "ModelRelay",
    "ModelRequest",
    "ModelRole",
    "ProcessLostError",
    "ProcessManager",
    "RuntimeModelPair",
    "RuntimeSettings",
    "ScriptedTrialRunner",
    "SuiteManifest",
    "derive_trial_seed",
    "execute_attempt",
    "get_judge_identity",
    "load_suite_manifest",
    "parse_options",
]
