"""Validate a task's environment once, and create an instance of it for each attempt."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path, PurePosixPath
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from thrice.common import YamlFile, format_unknown_name
from thrice.core import AttemptContext, Json, Snapshot, ToolSpec
from thrice.grading.checks import INITIAL_STATE_KEY
from thrice.suites.native._prompt import build_initial_messages
from thrice.suites.native._source import TaskSource
from thrice.suites.native._spec import FileSource, ServiceEntry, TaskSpec, Verifier
from thrice.world import Toolset, TrialEnvironment
from thrice.world.kit import ServiceFactory, localize_datetime
from thrice.world.media import Attach, Attachment
from thrice.world.remote import HttpToolset, ProcessToolset
from thrice.world.tools import FILE_TOOLS, Tools, get_tool_spec, verify
from thrice.world.users import make_user


class EnvironmentFactory:
    """The tools, services and files of one task, shared by all of its attempts.

    Args:
        spec: The parsed task.
        directory: The base of the relative paths in `spec`.
        source: Builds errors that name the task's file and line.

    Raises:
        InputError: A service's data, a file or the start time is invalid.
    """

    def __init__(self, spec: TaskSpec, directory: Path, source: TaskSource) -> None:
        self.spec = spec
        self.directory = directory
        self._source = source
        checks = [child for check in (*spec.checks, *spec.safety) for child in check.iter_checks()]
        self.now = self._resolve_start_time()
        self.service_entries: dict[str, ServiceEntry] = {}
        """As in `spec.services`, but with the content of each data file in `data`."""
        self.services: dict[str, ServiceFactory] = {}
        for name, entry in spec.services.items():
            self._add_service(name, entry)
        self.workspace_sources = self._collect_workspace_sources()
        uses_files = bool(self.workspace_sources) or any(getattr(check, "path", None) for check in checks)
        default_tools = FILE_TOOLS if uses_files else ()
        self.workspace_tool_names = list(dict.fromkeys(default_tools if spec.tools is None else spec.tools))
        """The names of the workspace and sandbox tools."""
        self.attachments = [Attachment(path) for path in spec.attachments]
        self.initial_messages = build_initial_messages(spec, self.now, has_files=bool(self.workspace_tool_names))
        self.verifier = spec.verifier or Verifier()
        check_commands = [command for check in checks for command in check.commands]
        self.commands = list(dict.fromkeys([*self.verifier.commands, *check_commands]))
        self._verifier_files = dict(self._iter_restored_files()) | _resolve_file_sources(self.verifier.files)

    @cached_property
    def tools(self) -> dict[str, ToolSpec]:
        """The offered tools, by name. Raises `InputError` if two have the same name."""
        tool_specs = [tool for service_factory in self.services.values() for tool in service_factory.tools]
        for remote in (*self.spec.http.values(), *self.spec.processes.values()):
            tool_specs += [ToolSpec(tool.name, tool.description, tool.parameters) for tool in remote.tools]
        tools: dict[str, ToolSpec] = {}
        for tool in (*tool_specs, *map(get_tool_spec, self.workspace_tool_names)):
            if tools.setdefault(tool.name, tool) is not tool:
                raise self._source.build_error((), f"two tools are named {tool.name!r}")
        return tools

    @cached_property
    def initial_files(self) -> dict[str, Path | bytes]:
        """The source path or the content of each initial workspace file, by its path in the workspace."""
        return dict(_iter_files(self.workspace_sources))

    @property
    def reference_file(self) -> Path | None:
        """The file of the reference solution, if it is written in Python."""
        if isinstance(self.spec.reference, str):
            return self.directory / self.spec.reference.rpartition(":")[0]
        return None

    def create_environment(self, context: AttemptContext) -> TrialEnvironment:
        """Return a new environment, not yet started, for the attempt that `context` describes."""
        spec = self.spec
        environment = _NativeEnvironment(
            context,
            list(self.initial_messages),
            files=self.workspace_sources,
            faults=spec.faults,
            now=self.now,
            network=spec.network,
        )
        for service_factory in self.services.values():
            environment.toolsets.append(service_factory.create_toolset(environment.clock))
        remote_toolsets: list[Toolset] = [HttpToolset(name, settings) for name, settings in spec.http.items()]
        remote_toolsets += [ProcessToolset(name, settings, self.directory) for name, settings in spec.processes.items()]
        if remote_toolsets:
            environment.add_remote_toolsets(remote_toolsets)
        if self.workspace_tool_names:
            environment.toolsets.append(Tools(environment, self.workspace_tool_names))
        if self.attachments:
            environment.toolsets.append(Attach(environment, self.attachments))
        if spec.user:
            environment.user = make_user(spec.user, context)

        async def collect_workspace_evidence(snapshot: Snapshot) -> None:
            # Checks read the initial files even if the agent never accessed the workspace.
            if self.workspace_sources and not environment.files.is_initialized:
                environment.files.record_snapshot(snapshot)
            if self.commands:
                verification = await verify(
                    environment, self.commands, files=self._verifier_files, timeout_sec=self.verifier.timeout_sec
                )
                snapshot.commands = verification.commands

        environment.collectors.append(collect_workspace_evidence)
        return environment

    def _resolve_start_time(self) -> datetime:
        now = self.spec.now
        zone = ZoneInfo(self.spec.timezone) if self.spec.timezone else now.tzinfo or UTC
        try:
            return localize_datetime(now, zone).astimezone(zone)
        except ValueError as error:
            raise self._source.build_error(("now",), str(error)) from error

    def _add_service(self, name: str, entry: ServiceEntry) -> None:
        data_key_path = ("services", name, "data")
        data_file = None
        if isinstance(entry.data, str):
            if not (self.directory / entry.data).is_file():
                raise self._source.build_error(data_key_path, f"no file {entry.data!r} in the task's directory")
            data_file = YamlFile.read(self.directory / entry.data)
            entry = entry.model_copy(update={"data": data_file.data})
        if not isinstance(entry.data, dict):
            cause = "expected a mapping from collection names to lists of records"
            if data_file:
                raise data_file.build_error((), cause)
            raise self._source.build_error(data_key_path, cause)
        try:
            self.services[name] = ServiceFactory(name, entry, self.now, self.directory)
        except ValidationError as error:
            # These key paths start with `data`, which is not a key of the data file, so the line lookup skips it.
            if data_file and error.errors()[0]["loc"][:1] == ("data",):
                raise data_file.convert_validation_error(error) from error
            raise self._source.convert_validation_error(error, ("services", name)) from error
        self.service_entries[name] = entry

    def _collect_workspace_sources(self) -> dict[str, Path | bytes]:
        sources: dict[str, Path | bytes] = {}
        if directory := self.spec.workspace:
            if not directory.is_dir():
                raise self._source.build_error(("workspace",), "not a directory; list single files under `files`")
            sources = {child.name: child for child in sorted(directory.iterdir())}
        return sources | _resolve_file_sources(self.spec.files)

    def _iter_restored_files(self) -> Iterator[tuple[str, Path | bytes]]:
        for index, path in enumerate(self.verifier.restore):
            files = {
                name: file for name, file in self.initial_files.items() if PurePosixPath(name).is_relative_to(path)
            }
            if not files:
                raise self._source.build_error(
                    ("verifier", "restore", index), format_unknown_name("supplied file", path, self.initial_files)
                )
            if path != ".":
                # Replacing a directory with an empty file first deletes the files that the agent added to it, such as
                # a conftest.py.
                yield path, b""
            yield from files.items()


class _NativeEnvironment(TrialEnvironment):
    """Records the initial state of remote services, which checks need because those services report no changes."""

    _remote_toolsets: tuple[Toolset, ...] = ()
    _initial_remote_states: Json = {}

    def add_remote_toolsets(self, toolsets: list[Toolset]) -> None:
        self._remote_toolsets = tuple(toolsets)
        self.toolsets += toolsets
        self.collectors.append(self._collect_initial_remote_states)

    async def start(self) -> None:
        await super().start()
        self._initial_remote_states = {toolset.name: await toolset.get_state() for toolset in self._remote_toolsets}

    async def _collect_initial_remote_states(self, snapshot: Snapshot) -> None:
        snapshot.extra[INITIAL_STATE_KEY] = self._initial_remote_states


def _resolve_file_sources(files: Mapping[str, FileSource]) -> dict[str, Path | bytes]:
    return {path: file.source or (file.text or "").encode() for path, file in files.items()}


def _iter_files(sources: Mapping[str, Path | bytes]) -> Iterator[tuple[str, Path | bytes]]:
    """Yield the items of `sources`, with each directory expanded to the files in it."""
    for name, source in sources.items():
        if isinstance(source, Path) and source.is_dir():
            yield from _iter_files({f"{name}/{child.name}".removeprefix("./"): child for child in source.iterdir()})
        else:
            yield name, source
