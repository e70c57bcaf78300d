"""The names and declared versions of the bundled components that a task uses."""

import inspect
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from thrice.grading.checks import CHECKS, Check
from thrice.grading.policies import NATIVE_POLICY_VERSION
from thrice.suites.native._environment_factory import EnvironmentFactory
from thrice.suites.native._prompt import SYSTEM_PROMPT_VERSION
from thrice.suites.native._spec import TaskSpec
from thrice.world import TrialEnvironment
from thrice.world.kit import SERVICES, ServiceFactory
from thrice.world.media import Attach
from thrice.world.remote import HttpToolset, ProcessToolset
from thrice.world.tools import Tools
from thrice.world.users import Persona, ScriptedUser, SimulatedUser

INITIAL_VERSION = 1

# Runs and holdout locks store component names, so a name never changes. A service or a check is named by its category
# and its registry key, such as "service mail" or "check changed".
_REGISTRIES = {"service": SERVICES, "check": CHECKS}
_SHARED_VERSIONS = {
    "attachments": Attach.version,
    "environment": TrialEnvironment.version,
    "HTTP tools": HttpToolset.version,
    "process tools": ProcessToolset.version,
    "scoring policy": NATIVE_POLICY_VERSION,
    "scripted user": ScriptedUser.version,
    "service kit": ServiceFactory.version,
    "simulated user": SimulatedUser.version,
    "system prompt": SYSTEM_PROMPT_VERSION,
    "workspace tools": Tools.version,
}
_LIBRARY_PACKAGES = ("builtins", "abc", "typing", "typing_extensions", "pydantic", "pydantic_core")


def get_native_component_version(name: str) -> int | None:
    """Return the installed version of the component `name` of native tasks, or None if there is none."""
    if name in _SHARED_VERSIONS:
        return _SHARED_VERSIONS[name]
    category, _, key = name.partition(" ")
    registry = _REGISTRIES.get(category)
    if registry is None or key not in registry.bundled:
        return None
    return _get_declared_version(registry.load(key))


@cache
def get_component_name(component_class: type) -> str | None:
    """Return the component name of a bundled service or check class, or None for any other class."""
    for category, registry in _REGISTRIES.items():
        for key, import_path in registry.bundled.items():
            module_name, _, attribute = import_path.partition(":")
            # A module that is not imported cannot contain the class, and importing all of them is slow.
            if getattr(sys.modules.get(module_name), attribute, None) is component_class:
                return f"{category} {key}"
    return None


def is_bundled(component_class: type) -> bool:
    """Return True if Thrice itself defines `component_class`."""
    return _is_in_package(component_class.__module__, "thrice")


def get_user_file(component_class: type) -> Path | None:
    """Return the file that defines `component_class`, or None if Thrice, pydantic or Python defines it."""
    module_name = component_class.__module__
    if is_bundled(component_class) or any(_is_in_package(module_name, name) for name in _LIBRARY_PACKAGES):
        return None
    return Path(inspect.getfile(component_class))


def list_checks(spec: TaskSpec) -> list[Check]:
    """Return every check of `spec`, including safety checks and the children of composite checks."""
    return [child for check in (*spec.checks, *spec.safety) for child in check.iter_checks()]


def get_execution_versions(factory: EnvironmentFactory) -> dict[str, int]:
    """Return the version of each bundled component that can affect a trial's trace, by component name."""
    spec = factory.spec
    is_used = {
        "attachments": bool(spec.attachments),
        "environment": True,
        "HTTP tools": bool(spec.http),
        "process tools": bool(spec.processes),
        "scripted user": spec.user is not None and not isinstance(spec.user, Persona),
        "service kit": bool(spec.services),
        "simulated user": isinstance(spec.user, Persona),
        "system prompt": True,
        # The same component runs the verifier's commands.
        "workspace tools": bool(factory.workspace_tool_names or factory.commands),
    }
    versions = {name: _SHARED_VERSIONS[name] for name in is_used if is_used[name]}
    return versions | _get_class_versions(
        service_factory.service_class for service_factory in factory.services.values()
    )


def get_grading_versions(spec: TaskSpec) -> dict[str, int]:
    """Return the version of each bundled component that can affect a trial's verdicts or score, by component name."""
    versions = {"scoring policy": _SHARED_VERSIONS["scoring policy"]}
    return versions | _get_class_versions(type(check) for check in list_checks(spec))


@cache
def _is_in_package(module_name: str, package_name: str) -> bool:
    """Return True if the imported module `module_name` is `package_name` or a file in that package's directory."""
    if module_name == package_name:
        return True
    if not module_name.startswith(f"{package_name}."):
        return False
    # The name is not sufficient: a user's file `abc.store.py` is also imported under a name that starts with `abc.`.
    module_file = getattr(sys.modules.get(module_name), "__file__", None)
    package_directories = getattr(sys.modules.get(package_name), "__path__", ())
    return module_file is None or any(Path(module_file).is_relative_to(path) for path in package_directories)


def _get_class_versions(component_classes: Iterable[type]) -> dict[str, int]:
    """Return the versions of the bundled components that `component_classes` are or inherit from."""
    versions = {}
    for component_class in set(component_classes):
        for base in component_class.__mro__:
            if name := get_component_name(base):
                versions[name] = _get_declared_version(base)
    return versions


def _get_declared_version(component_class: type) -> int:
    # An inherited version does not count: each component declares its own.
    version: int = vars(component_class)["version"]
    return version
