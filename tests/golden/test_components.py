"""Each bundled component produces the golden output of its declared version."""

import os
from importlib import import_module
from pathlib import Path

import pytest

from golden.golden_file import GoldenMismatchError, verify_golden_file
from golden.recorder import ScenarioRecorder
from golden.scenarios import SCENARIOS
from thrice.grading.checks import CHECKS
from thrice.runtimes import RUNTIMES
from thrice.suites import SUITE_KINDS
from thrice.suites.native._components import _SHARED_VERSIONS
from thrice.world.kit import SERVICES

EXPECTED_DIRECTORY = Path(__file__).with_name("expected")
# These create a `CommandRuntime`, and have its version. The hash of their profile is part of the configuration.
COMMAND_RUNTIME_FACTORIES = {"acp", "codex", "ironclaw", "nanoclaw", "openclaw", "opencode"}
# These load native tasks, which have the versions of their components.
NATIVE_SUITE_KINDS = {"native", "holdout"}


def get_declared_versions():
    """Return the version of every bundled component by name, or None for a class that declares none."""
    versions = dict(_SHARED_VERSIONS)
    for category, registry in {"service": SERVICES, "check": CHECKS, "runtime": RUNTIMES}.items():
        for key in registry.bundled:
            if category != "runtime" or key not in COMMAND_RUNTIME_FACTORIES:
                versions[f"{category} {key}"] = vars(registry.load(key)).get("version")
    for key in SUITE_KINDS.bundled.keys() - NATIVE_SUITE_KINDS:
        versions |= import_module(f"{SUITE_KINDS.load(key).__name__}._hashes").get_versions()
    return versions


def get_golden_path(component):
    return EXPECTED_DIRECTORY / f"{component.lower().replace(' ', '-')}.txt"


@pytest.mark.parametrize("component", SCENARIOS)
def test_output_matches_the_declared_version(component, request, tmp_path):
    recorder = ScenarioRecorder(tmp_path, request.getfixturevalue)
    SCENARIOS[component](recorder)
    assert recorder.lines
    version = get_declared_versions()[component]
    update = os.environ.get("THRICE_UPDATE_GOLDEN") == "1"
    try:
        verify_golden_file(get_golden_path(component), component, version, recorder.lines, update=update)
    except GoldenMismatchError as error:
        output_path = tmp_path / "output.txt"
        output_path.write_text("\n".join(recorder.lines), encoding="utf-8")
        message = f"{error}\nThe unabbreviated output is in {output_path}."
    else:
        return
    pytest.fail(message, pytrace=False)


def test_every_component_declares_a_version():
    versions = get_declared_versions()
    assert [name for name, version in versions.items() if not isinstance(version, int) or version < 1] == []


def test_every_component_has_a_scenario():
    assert set(SCENARIOS) == set(get_declared_versions())


def test_every_golden_file_has_a_component():
    assert set(EXPECTED_DIRECTORY.iterdir()) <= {get_golden_path(component) for component in SCENARIOS}
