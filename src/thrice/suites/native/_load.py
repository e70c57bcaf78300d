"""Load a directory of task.yaml files and task families as a suite."""

import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from thrice.common import InputError, YamlFile, describe_exception, hash_values
from thrice.core import Limits, Suite, SuiteInfo, SuiteLoadOptions, TaskInfo
from thrice.grading.policies import DIMENSION_WEIGHTS, compute_native_score
from thrice.suites.families import LANGUAGES, Family
from thrice.suites.native._spec import DEFAULT_LIMITS, FAMILY_SUFFIX, ID_PATTERN, SuiteSpec, TaskSpec
from thrice.suites.native._task import NativeTask, merge_limits
from thrice.suites.native._variants import FamilyFile, Variant, VariantOptions

_IGNORED_DIRECTORIES = {"node_modules", "__pycache__", "site-packages"}

type _TaskFiles = dict[Path, YamlFile | InputError]


def can_load(directory: Path) -> bool:
    """Return True if `directory` contains a suite.yaml, a task.yaml or a family, at any depth."""
    for parent, _, file_names in _walk_directories(directory):
        if _find_yaml_files("suite", parent, file_names) or _find_yaml_files("task", parent, file_names):
            return True
        if _find_family_files(parent, file_names):
            return True
    return False


def load(directory: Path, selection: SuiteLoadOptions, private_variants: Sequence[Variant] = ()) -> Suite:
    """Load a native suite. An invalid task is listed in `Suite.unusable`, and the other tasks still run.

    Args:
        directory: The suite's root directory.
        selection: The tasks and variants to load.
        private_variants: Variants of a holdout, to load in addition to the selected ones.

    Raises:
        InputError: suite.yaml or an option is invalid, the suite is empty, or two families or variants share a name.
    """
    options = VariantOptions.from_selection(selection)
    spec = _read_suite_spec(directory)
    root = _resolve_task_root(directory, spec)
    limits = merge_limits(DEFAULT_LIMITS, spec.limits)
    task_files, families = _scan_directory(root)
    if not task_files and not families:
        raise InputError(f"{root}: the suite contains no task.yaml, and no file that ends in {FAMILY_SUFFIX}")
    is_in_suite = SuiteLoadOptions(select=spec.select).is_selected

    def is_selected(task_id: str) -> bool:
        return is_in_suite(task_id) and selection.is_selected(task_id)

    loaded_tasks = list(_load_task_files(root, task_files, is_selected, limits))
    for family in families.values():
        variants = family.list_variants(selection, options)
        variants += [variant for variant in private_variants if variant.family == family.name]
        loaded_tasks += _load_variants(
            root, family, [variant for variant in variants if is_in_suite(variant.id)], limits
        )
    tasks: dict[str, NativeTask] = {}
    unusable = []
    for task in loaded_tasks:
        if isinstance(task, TaskInfo):
            unusable.append(task)
        elif task.info.id in tasks:
            raise InputError(
                f"{root / tasks[task.info.id].info.source}: id {task.info.id!r} is already used by a variant"
            )
        elif skip_reason := task.get_skip_reason(selection):
            unusable.append(replace(task.info, skip=skip_reason))
        else:
            tasks[task.info.id] = task
    weights = DIMENSION_WEIGHTS | {str(dimension): weight for dimension, weight in spec.dimension_weights.items()}
    info = SuiteInfo(name=spec.name or directory.name, kind="native", policy="native", dimension_weights=weights)
    return Suite(info=info, root=root, policy=compute_native_score, tasks=tasks, unusable=unusable)


def find_families(directory: Path) -> dict[str, FamilyFile]:
    """Return the families of the suite in `directory` by name, without importing them.

    Raises:
        InputError: suite.yaml is invalid, or two families have the same name.
    """
    spec = _read_suite_spec(directory)
    is_in_suite = SuiteLoadOptions(select=spec.select).is_selected
    _, families = _scan_directory(_resolve_task_root(directory, spec))
    selected_families = {}
    for name, family in families.items():
        if any(is_in_suite(f"{name}.{language}.0") for language in LANGUAGES):
            selected_families[name] = family
    return selected_families


def _load_task_files(
    root: Path, task_files: _TaskFiles, is_selected: Callable[[str], bool], limits: Limits
) -> Iterator[NativeTask | TaskInfo]:
    """Yield each selected task, or its `TaskInfo` if the task is invalid."""
    paths_by_id: dict[str, Path] = {}
    for path, file in task_files.items():
        task_id = _get_task_id(path, file)
        unique_id = _make_unique_id(task_id, paths_by_id)
        paths_by_id[unique_id] = path
        if not (is_selected(task_id) or is_selected(unique_id)):
            continue
        relative_path = path.relative_to(root).as_posix()
        try:
            if isinstance(file, InputError):
                raise file
            if unique_id != task_id:
                raise file.build_error(("id",), f"id {task_id!r} is already used by {paths_by_id[task_id]}")
            yield _parse_task(task_id, file, relative_path, limits)
        except InputError as error:
            yield _build_invalid_task_info(unique_id, relative_path, str(_get_raw_value(file, "dimension")), error)


def _load_variants(
    root: Path, file: FamilyFile, variants: Iterable[Variant], limits: Limits
) -> Iterator[NativeTask | TaskInfo]:
    """Yield the task of each variant, or its `TaskInfo` if the task is invalid."""
    relative_path = file.path.relative_to(root).as_posix()
    for variant in variants:
        family = file.family
        if isinstance(family, Family) and variant.language not in family.languages:
            continue
        try:
            yield file.build_task(variant, relative_path, limits)
        except InputError as error:
            dimension = family.dimension if isinstance(family, Family) else ""
            info = _build_invalid_task_info(variant.id, relative_path, dimension, error)
            yield replace(info, language=variant.language, cluster=file.name)


def _make_unique_id(task_id: str, used_ids: Container[str]) -> str:
    """Return `task_id`, with the suffix `~2`, `~3` and so on if it is in `used_ids`."""
    unique_id = task_id
    suffix = 1
    while unique_id in used_ids:
        suffix += 1
        unique_id = f"{task_id}~{suffix}"
    return unique_id


def _walk_directories(root: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Like `os.walk`, but in sorted order, and visiting each symlinked directory once."""
    visited_paths = set()
    for parent, directory_names, file_names in os.walk(root, followlinks=True):
        real_path = os.path.realpath(parent)
        if real_path in visited_paths:
            directory_names.clear()
            continue
        visited_paths.add(real_path)
        directory_names[:] = sorted(
            name for name in directory_names if not name.startswith(".") and name not in _IGNORED_DIRECTORIES
        )
        yield Path(parent), directory_names, file_names


def _find_yaml_files(stem: str, directory: Path, file_names: list[str]) -> list[Path]:
    return [directory / name for name in sorted(file_names) if name.lower() in (f"{stem}.yaml", f"{stem}.yml")]


def _find_family_files(directory: Path, file_names: list[str]) -> list[Path]:
    public_names = sorted(name for name in file_names if not name.startswith((".", "_")))
    return [directory / name for name in public_names if name.lower().endswith(FAMILY_SUFFIX)]


def _read_suite_spec(directory: Path) -> SuiteSpec:
    paths = _find_yaml_files("suite", directory, [child.name for child in directory.iterdir()])
    return YamlFile.read(paths[0]).parse(SuiteSpec) if paths else SuiteSpec(version=1)


def _resolve_task_root(directory: Path, spec: SuiteSpec) -> Path:
    if not spec.source:
        return directory
    if not (directory / spec.source).is_dir():
        raise InputError(f"{directory / 'suite.yaml'}: from: no directory {spec.source!r}")
    return (directory / spec.source).resolve()


def _scan_directory(root: Path) -> tuple[_TaskFiles, dict[str, FamilyFile]]:
    """Return the task files under `root` by path, and the families by name."""
    task_files: _TaskFiles = {}
    families: dict[str, FamilyFile] = {}
    for parent, directory_names, file_names in _walk_directories(root):
        for path in _find_yaml_files("task", parent, file_names):
            try:
                task_files[path] = YamlFile.read(path)
            except InputError as error:
                task_files[path] = error
            # A task.yaml inside a task's workspace directory is input for the agent, not a task.
            workspace = Path(str(_get_raw_value(task_files[path], "workspace")))
            directory_names[:] = [name for name in directory_names if Path(name) != workspace]
        for path in _find_family_files(parent, file_names):
            family = FamilyFile(path)
            if family.name in families:
                raise InputError(f"{path}: the name {family.name!r} is already used by {families[family.name].path}")
            families[family.name] = family
    return task_files, families


def _get_raw_value(file: YamlFile | InputError, key: str) -> object:
    """Return the unvalidated value of the top-level `key`, or an empty string."""
    if isinstance(file, YamlFile) and isinstance(file.data, dict):
        return file.data.get(key, "")
    return ""


def _get_task_id(path: Path, file: YamlFile | InputError) -> str:
    declared_id = str(_get_raw_value(file, "id") or "")
    if re.match(ID_PATTERN, declared_id):
        return declared_id
    return re.sub(r"[^\w.+-]", "-", path.resolve().parent.name)


def _parse_task(task_id: str, file: YamlFile, relative_path: str, limits: Limits) -> NativeTask:
    directory = file.path.parent
    try:
        spec = file.parse(TaskSpec, {"folder": directory})
        return NativeTask(task_id, spec, directory, file, path=relative_path, limits=limits)
    except OSError as error:
        raise file.build_error((), f"cannot read {error.filename}: {error.strerror}") from error
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        # Loading a task executes its own service and check classes.
        raise file.build_error((), describe_exception(error, directory.resolve())) from error


def _build_invalid_task_info(task_id: str, relative_path: str, dimension: str, error: InputError) -> TaskInfo:
    return TaskInfo(
        id=task_id,
        source=relative_path,
        dimension=dimension.lower() if dimension.lower() in DIMENSION_WEIGHTS else "",
        execution_hash=hash_values(relative_path, "broken"),
        skip=str(error),
        broken=True,
    )
