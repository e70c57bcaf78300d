"""Validates a scenario, and resolves its inputs, tools and grader."""

from importlib.util import find_spec
from pathlib import Path

from thrice.common import YamlFile, get_install_command
from thrice.core import CannotRun, SuiteLoadOptions
from thrice.suites.clawprobench._custom_grader import CustomGrader
from thrice.suites.clawprobench._declarative_checks import AuditStateCheck, parse_checks
from thrice.suites.clawprobench._grader_source import SourceCache
from thrice.suites.clawprobench._inputs import ScenarioInputs
from thrice.suites.clawprobench._libraries import find_undeclared_libraries
from thrice.suites.clawprobench._openclaw_state import StateQueries
from thrice.suites.clawprobench._scenario import Scenario
from thrice.world.tools import FILE_TOOLS

_DEFAULT_SANDBOX_TOOLS = ("read", "write", "edit", "exec")


class ScenarioPlan:
    """Everything that is derived from one scenario file at load time.

    Raises:
        InputError: The scenario or its grader is invalid.
        OSError: One of the scenario's files is unreadable.
        CannotRun: The scenario is not live, or its grader needs pytest, which is not installed.
    """

    def __init__(
        self, source_cache: SourceCache, file: YamlFile, scenario: Scenario, selection: SuiteLoadOptions
    ) -> None:
        if scenario.execution_mode.strip() != "live":
            raise CannotRun("the scenario replays a recorded trace; set `execution_mode: live` to run it with an agent")
        if not scenario.prompt.strip():
            raise file.build_error(("prompt",), "a live scenario requires a `prompt`")
        self.source_cache = source_cache
        self.allows_network = selection.sandbox and selection.allow_network
        self.root = source_cache.root
        self.scenario = scenario
        self.inputs = ScenarioInputs(self.root, file, scenario)
        self.is_repaired = selection.repair and bool(self.inputs.unseeded_files)
        if self.is_repaired:
            self.inputs.seed_files |= self.inputs.unseeded_files
            self.inputs.unseeded_files = {}
        self.hidden_libraries = find_undeclared_libraries(self.root, self.inputs.seed_files)
        self.custom_grader = self._load_custom_grader(file, selection)
        self.checks = [] if self.custom_grader else parse_checks(file, scenario)
        if not self.custom_grader and not self.checks:
            raise file.build_error((), "the scenario has no grader: add `custom_check` or `checks`")
        self.state_queries = self._build_state_queries()
        listed_tools = {*scenario.tools, *scenario.expected_tools}
        if selection.sandbox:
            self.tool_names = [*_DEFAULT_SANDBOX_TOOLS, *sorted(listed_tools & {"glob", "grep"})]
        else:
            self.tool_names = list(FILE_TOOLS)
        grader_may_run_code = self.custom_grader is not None and self.custom_grader.source.may_run_code
        self.needs_sandbox = grader_may_run_code or "exec" in listed_tools or self.inputs.setup_script is not None

    @property
    def surfaces(self) -> list[str]:
        """The OpenClaw features that the runtime must provide."""
        if not self.scenario.is_native and not self.state_queries:
            return []
        # A scenario that lists no surface still needs the OpenClaw CLI.
        return self.scenario.surfaces or ["skills"]

    def _load_custom_grader(self, file: YamlFile, selection: SuiteLoadOptions) -> CustomGrader | None:
        name = self.scenario.custom_check
        if not name:
            return None
        directory = self.root / "custom_checks"
        if not (directory / name).is_file() or ".." in Path(name).parts or Path(name).is_absolute():
            raise file.build_error(("custom_check",), f"no file {name!r} in {directory}")
        source = self.source_cache.analyze_grader(directory / name)
        # Without pytest, the helpers fall back to running a test file as a script, which runs no tests.
        if "pytest" in source.symbols and source.may_run_code and not selection.container and not find_spec("pytest"):
            raise CannotRun(f"its grader needs pytest; run: {get_install_command('suites')}")
        return CustomGrader(self.root, source)

    def _build_state_queries(self) -> StateQueries | None:
        querying_grader = None
        if self.custom_grader:
            reads_snapshot = self.custom_grader.source.reads_snapshot
            if self.custom_grader.source.queries_openclaw:
                querying_grader = self.custom_grader
        else:
            reads_snapshot = any(isinstance(check, AuditStateCheck) for check in self.checks)
        needs_snapshot = self.scenario.is_native and reads_snapshot
        if not needs_snapshot and not querying_grader:
            return None
        return StateQueries(self.root, self.scenario.surfaces, needs_snapshot, querying_grader)
