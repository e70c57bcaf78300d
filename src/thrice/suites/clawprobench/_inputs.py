"""Resolves the files that a scenario seeds into its workspace, and those that its prompt names but it omits."""

import re
from pathlib import Path, PurePosixPath

from thrice.common import YamlFile
from thrice.grading.checks import CheckKeyPath
from thrice.suites.clawprobench._scenario import Scenario, WorkspaceFile

type SeedFiles = dict[str, Path | bytes]
"""The source path or inline content of each file and empty directory, by its path in the workspace."""


class ScenarioInputs:
    """The seed files and setup script of a scenario.

    Raises:
        InputError: A source is missing or outside the checkout, or a destination is outside the workspace.
    """

    def __init__(self, root: Path, file: YamlFile, scenario: Scenario) -> None:
        self._root = root
        self._file = file
        self.seed_files: SeedFiles = {}
        if scenario.workspace_seed_dir:
            seed_directory = self._resolve_source(scenario.workspace_seed_dir, ("workspace_seed_dir",))
            if not seed_directory.is_dir():
                raise file.build_error(
                    ("workspace_seed_dir",), "not a directory; list single files in `workspace_files`"
                )
            self.seed_files = _list_tree(seed_directory, PurePosixPath())
        for index, entry in enumerate(scenario.workspace_files):
            self._add_entry(entry, ("workspace_files", index))
        self.setup_script: Path | None = None
        self.unseeded_files: SeedFiles = {}
        """Files that the prompt names and the scenario's `datasets` directory contains, but that are not seeded."""
        if scenario.setup_script:
            self.setup_script = self._resolve_source(scenario.setup_script, ("setup_script",))
        else:
            self.unseeded_files = self._find_unseeded_files(scenario)

    def _add_entry(self, entry: WorkspaceFile, key_path: CheckKeyPath) -> None:
        if entry.path and entry.content is not None:
            destination = self._parse_destination(entry.path, key_path)
            self.seed_files[str(destination)] = str(entry.content).encode(errors="replace")
        elif entry.source:
            posix_source = entry.source.replace("\\", "/")
            default_destination = posix_source.partition("fixtures/")[2] or PurePosixPath(posix_source).name
            destination = self._parse_destination(entry.dest or entry.path or default_destination, key_path)
            # A copy replaces everything that earlier entries seeded at or below `destination`.
            for name in list(self.seed_files):
                if PurePosixPath(name).is_relative_to(destination):
                    del self.seed_files[name]
            self.seed_files |= _list_tree(self._resolve_source(entry.source, key_path), destination)
        else:
            raise self._file.build_error(key_path, "expected `path` with `content`, or a `source`")

    def _parse_destination(self, name: str, key_path: CheckKeyPath) -> PurePosixPath:
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts:
            raise self._file.build_error(key_path, f"{name!r} is outside the workspace")
        return path

    def _resolve_source(self, source: str, key_path: CheckKeyPath) -> Path:
        for directory in (self._file.path.parent, self._root):
            path = (directory / source).resolve()
            if path.exists():
                if not path.is_relative_to(self._root):
                    raise self._file.build_error(key_path, f"{source!r} is outside the checkout")
                return path
        raise self._file.build_error(
            key_path, f"{source!r} does not exist in this file's directory or the checkout's root"
        )

    def _find_unseeded_files(self, scenario: Scenario) -> SeedFiles:
        seeded_names = {PurePosixPath(name).name for name in self.seed_files}
        mentioned_names = set(re.findall(r"[\w.-]*\w", scenario.prompt, re.ASCII)) - seeded_names
        for dataset_name in (scenario.id, scenario.id.removesuffix("_live"), self._file.path.stem):
            directory = self._root / "datasets" / dataset_name / "fixtures"
            if directory.is_dir():
                files = _list_tree(directory, PurePosixPath())
                return {name: path for name, path in files.items() if PurePosixPath(name).name in mentioned_names}
        return {}


def _list_tree(source: Path, destination: PurePosixPath) -> SeedFiles:
    """Map each file and empty directory under `source` from its path under `destination`."""
    files: SeedFiles = {}
    if source.is_dir():
        for child in sorted(source.iterdir()):
            files |= _list_tree(child, destination / child.name)
    return files or {str(destination): source}
