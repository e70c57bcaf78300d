"""Reads and validates a task directory, and resolves its files, tools and services."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterable
from datetime import date
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from thrice.common import InputError, YamlFile, get_install_command
from thrice.core import WORKSPACE, CannotRun, Requirement, SuiteLoadOptions, ToolSpec
from thrice.suites.claw_eval._attachments import Attachment, load_attachments
from thrice.suites.claw_eval._checkout import Checkout
from thrice.suites.claw_eval._options import ClawEvalOptions
from thrice.suites.claw_eval._server import InProcessServer
from thrice.suites.claw_eval._server_source import ServerSource
from thrice.suites.claw_eval._services import MockService, parse_script_path

MAX_CONCURRENT_VERIFIERS = 2
"""Per worker. Verifiers have timeouts, which correct solutions would exceed if many browsers ran concurrently."""
_VIDEO_SUFFIXES = (".mp4", ".webm", ".mov", ".mkv", ".avi")
_ONLINE_SOURCE_PATTERN = re.compile(r"https?://|\bpapers?\b")
_MAX_LISTED_FILES = 3


class MissingFixtureError(CannotRun):
    """The task references files that are not in the checkout and, unlike videos, are not published separately."""


class LoadContext:
    """The state that all tasks of one loaded suite share."""

    def __init__(self, checkout: Checkout, selection: SuiteLoadOptions) -> None:
        self.checkout = checkout
        self.selection = selection
        self.options = ClawEvalOptions.parse(checkout, selection.options)
        self.repair_counts: Counter[str] = Counter()
        """The number of repaired tasks, by the description of the repair."""
        self.available_programs: set[str] = set()
        """The programs that this process has successfully probed in a sandbox."""
        self.verifier_semaphore = asyncio.Semaphore(MAX_CONCURRENT_VERIFIERS)
        self._servers: dict[str, InProcessServer] = {}

    def get_server(self, script_path: str) -> InProcessServer:
        """Return the shared server for `script_path`, which is relative to the checkout."""
        if script_path not in self._servers:
            root = self.checkout.root
            self._servers[script_path] = InProcessServer(ServerSource(root / script_path), root)
        return self._servers[script_path]


class TaskPlan:
    """A task definition with its paths and routes resolved.

    Raises:
        InputError: `task.yaml` or the source of a service is invalid.
    """

    def __init__(self, load_context: LoadContext, directory: Path) -> None:
        self.load_context = load_context
        self.checkout = load_context.checkout
        self.directory = directory
        self.today: date | None = None
        """The date that the system prompt states, if a repair pinned the clock."""
        self.file = YamlFile.read(directory / "task.yaml", foreign=True)
        self.definition: Any = self.file.parse(self.checkout.task.TaskDefinition)
        self.definition.task_file = str(self.file.path)
        self._validate_definition()
        self._validate_paths()
        self.services = [self._build_service(index, entry) for index, entry in enumerate(self.definition.services)]
        self.sandbox_files = self._resolve_paths(self.definition.sandbox_files or self.definition.environment.fixtures)
        self.grader_files = self._resolve_paths(self.definition.sandbox_grader_files)
        self.local_files = {name: directory / name for name in self.definition.local_grader_files}

    @cached_property
    def extra_tools(self) -> list[Any]:
        """The checkout's sandbox tools that the task does not define itself."""
        if not self.load_context.selection.sandbox:
            return []
        task_tool_names = {tool.name for tool in self.definition.tools}
        return [tool for tool in self.checkout.sandbox_tools.SANDBOX_TOOLS if tool.name not in task_tool_names]

    @cached_property
    def tools(self) -> list[ToolSpec]:
        tools = (*self.definition.tools, *self.extra_tools)
        return [ToolSpec(tool.name, tool.description, tool.input_schema) for tool in tools]

    @cached_property
    def sandbox_tools(self) -> list[ToolSpec]:
        if not self.load_context.selection.sandbox:
            return []
        return [tool for tool in self.tools if tool.name in self.checkout.sandbox_tools.SANDBOX_TOOL_NAMES]

    @cached_property
    def system_prompt(self) -> str:
        try:
            prompt: str = self.checkout.system_prompt.build_system_prompt(
                self.definition, self.load_context.options.prompt, extra_tools=self.extra_tools
            )
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"cannot build the system prompt: {self.checkout.describe_error(error)}") from error
        if self.today:
            prompt += f"\n\nToday is {self.today}."
        user_agent = self.definition.user_agent
        if user_agent.enabled and user_agent.system_prompt_suffix:
            prompt += f"\n\n{user_agent.system_prompt_suffix}"
        return prompt

    @cached_property
    def attachments(self) -> list[Attachment]:
        return load_attachments(self.checkout, self.definition.prompt, self.directory, self.load_context.options.media)

    @cached_property
    def takes_snapshot(self) -> bool:
        return bool(self.definition.env_snapshot_commands or self.definition.env_snapshot_files)

    @cached_property
    def needs_sandbox(self) -> bool:
        """Whether the task takes a snapshot, declares a sandbox tool, or has files that only a sandbox exposes."""
        if self.takes_snapshot:
            return True
        tools_without_endpoint = {tool.name for tool in self.definition.tools} - set(self.definition.get_endpoint_map())
        if not tools_without_endpoint.isdisjoint(self.checkout.sandbox_tools.SANDBOX_TOOL_NAMES):
            return True
        unattached_files = self.sandbox_files.keys() - set(self.definition.prompt.attachments)
        return bool(unattached_files) and not self.services

    @cached_property
    def missing_sandbox_files(self) -> list[str]:
        """The keys of `sandbox_files` whose files are not in the checkout."""
        return [name for name, path in self.sandbox_files.items() if not path.exists()]

    def list_requirements(self) -> list[Requirement]:
        """Return the task's requirements except `judge`, which depends on the grader."""
        needs: list[Requirement] = []
        if self.definition.user_agent.enabled:
            needs.append("user")
        if self.needs_sandbox:
            needs.append("sandbox")
        needs += sorted({attachment.modality for attachment in self.attachments if attachment.modality})
        return needs

    def check_runnable(self) -> None:
        """Raise `CannotRun` for the first requirement that is not met."""
        missing_videos = [name for name in self.missing_sandbox_files if name.lower().endswith(_VIDEO_SUFFIXES)]
        if missing_videos:
            raise CannotRun(f"needs videos that the checkout lacks: {_format_file_list(missing_videos)}")
        if not self.load_context.selection.allow_network:
            self._check_runnable_offline()
        missing_fixtures = self._find_missing_fixtures()
        if missing_fixtures:
            raise MissingFixtureError(f"needs fixtures that the checkout lacks: {_format_file_list(missing_fixtures)}")
        if self.services and find_spec("fastapi") is None:
            raise CannotRun(f"needs the `suites` extra for its services; run: {get_install_command('suites')}")
        implemented_tools = {tool.name for service in self.services for tool in service.tools}
        implemented_tools.update(self.checkout.sandbox_tools.SANDBOX_TOOL_NAMES)
        for tool in self.definition.tools:
            if tool.name not in implemented_tools:
                raise CannotRun(f"needs a service for its tool {tool.name}: no entry of `services` has the tool's port")

    def _check_runnable_offline(self) -> None:
        for service in self.services:
            if service.server.source.uses_network:
                raise CannotRun(f"needs network access for its service {service.name}; pass --allow-network")
        if self._requires_download():
            raise CannotRun("needs network access to download its sources; pass --allow-network")

    def _requires_download(self) -> bool:
        """Return True if the task supplies no input, and asks for files made from a URL or a paper."""
        if self.sandbox_files or self.services or self.definition.prompt.attachments:
            return False
        return self.takes_snapshot and bool(_ONLINE_SOURCE_PATTERN.search(self.definition.prompt.text))

    def _find_missing_fixtures(self) -> list[str]:
        names = []
        # A task whose services provide its data runs without a redundant file, such as the PDF of an OCR text.
        all_missing = len(self.missing_sandbox_files) == len(self.sandbox_files)
        if self.needs_sandbox or not self.services or all_missing:
            names += self.missing_sandbox_files
        names += [name for name, path in (self.grader_files | self.local_files).items() if not path.exists()]
        for service in self.services:
            for path in service.fixtures:
                if not path.exists():
                    names.append(str(path).removeprefix(f"{self.checkout.root}/"))
        return list(dict.fromkeys(names))

    def _validate_definition(self) -> None:
        definition = self.definition
        if definition.task_id != self.directory.name:
            message = f"{definition.task_id!r} differs from the directory name {self.directory.name!r}"
            raise self.file.build_error(["task_id"], message)
        for key in ("max_turns", "timeout_seconds", "env_snapshot_timeout"):
            if getattr(definition.environment, key) < 1:
                raise self.file.build_error(["environment", key], "must be at least 1")
        user_agent = definition.user_agent
        if user_agent.enabled and not (user_agent.persona.strip() and user_agent.max_rounds > 0):
            raise self.file.build_error(["user_agent"], "requires a `persona`, and `max_rounds` of at least 1")
        for section, key in [("tools", "name"), ("services", "name"), ("services", "port")]:
            values = [getattr(entry, key) for entry in getattr(definition, section)]
            for index, value in enumerate(values):
                if value in values[:index]:
                    message = f"{value!r} duplicates {section}[{values.index(value)}].{key}"
                    raise self.file.build_error([section, index, key], message)

    def _validate_paths(self) -> None:
        definition = self.definition
        for key in ("sandbox_files", "sandbox_grader_files"):
            for index, name in enumerate(getattr(definition, key)):
                if Path(name).is_absolute() or ".." in Path(name).parts:
                    raise self.file.build_error([key, index], f"{name!r} is outside the workspace")
        for index, pattern in enumerate(definition.env_snapshot_files):
            if not Path(WORKSPACE, pattern).is_relative_to(WORKSPACE) or ".." in Path(pattern).parts:
                raise self.file.build_error(["env_snapshot_files", index], f"only files in {WORKSPACE} can be stored")

    def _build_service(self, index: int, service_definition: Any) -> MockService:
        script_path = parse_script_path(service_definition.command)
        if script_path is None or not (self.checkout.root / script_path).is_file():
            message = f"expected `python FILE.py` with a file of the checkout, got {service_definition.command!r}"
            raise self.file.build_error(["services", index, "command"], message)
        if not re.fullmatch(r"\d*\.?\d+", service_definition.env.get("ERROR_RATE", "0")):
            raise self.file.build_error(["services", index, "env", "ERROR_RATE"], "expected a number from 0 to 1")
        endpoints = {}
        for tool_name, endpoint in self.definition.get_endpoint_map().items():
            if urlsplit(endpoint.url).netloc.endswith(f":{service_definition.port}"):
                endpoints[tool_name] = endpoint
        return MockService(
            definition=service_definition,
            server=self.load_context.get_server(script_path),
            tools=[tool for tool in self.tools if tool.name in endpoints],
            endpoints=endpoints,
        )

    def _resolve_paths(self, names: Iterable[str]) -> dict[str, Path]:
        """Resolve each name against the task directory if it exists there, and otherwise against the checkout."""
        paths = {}
        for name in names:
            task_path = self.directory / name
            paths[name] = task_path if task_path.exists() else self.checkout.root / name
        return paths


def _format_file_list(names: list[str]) -> str:
    text = ", ".join(names[:_MAX_LISTED_FILES])
    if len(names) > _MAX_LISTED_FILES:
        text += f" and {len(names) - _MAX_LISTED_FILES} more"
    return text
