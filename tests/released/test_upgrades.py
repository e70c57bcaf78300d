"""The effect of editing Thrice's own source on task hashes, stored runs and holdouts."""

import json
import shutil

import pytest

from support.families import replace_in_file
from support.package_copy import PackageCopy
from thrice.grading.checks import CHECKS
from thrice.run import open_run
from thrice.suites.holdout import Holdout
from thrice.world import TrialEnvironment
from thrice.world.kit import SERVICES, ServiceFactory
from thrice.world.media import Attach
from thrice.world.remote import ProcessToolset
from thrice.world.tools import Tools
from thrice.world.users import ScriptedUser, SimulatedUser

ALL_TASK_IDS = ["budget", "greeting.en.0", "greeting.zh.0", "inbox", "loan", "shop"]
MAIL_VERSION_CHANGE = "Component 'service mail' is at version 2, but was frozen at version 1."


@pytest.fixture
def package(tmp_path):
    return PackageCopy(tmp_path / "site-packages")


def freeze_with_package(package, directory, task_ids):
    """Freeze `task_ids` into `directory` with the component versions of `package`, replacing any holdout there."""
    shutil.rmtree(directory, ignore_errors=True)
    selection = [f"--select={task_id}" for task_id in task_ids]
    process = package.run_cli("holdout", "freeze", "suite", *selection, "--out", directory)
    assert process.returncode == 0, process.stderr


def list_changed_tasks(infos_before, infos_after, field):
    return sorted(
        task_id for task_id, info in infos_before.items() if info.get(field) != infos_after[task_id].get(field)
    )


def test_no_op_edit_to_every_module_changes_no_identity(release_directory, package):
    freeze_with_package(package, release_directory / "new-holdout", ["loan", "inbox"])
    infos_before = [package.load_task_infos(name) for name in ("suite", "workplace")]
    for path in package.directory.rglob("*.py"):
        with path.open("a", encoding="utf-8") as file:
            file.write("\n# A comment.\n_unused_variable = 1\n")
    assert [package.load_task_infos(name) for name in ("suite", "workplace")] == infos_before

    results_path = release_directory / "starter-run/results.jsonl"
    results_before = results_path.read_bytes()
    arguments = ["--runtime", "reference", "--trials", 1, "--select", "usual-order.*", "--sandbox", "none"]
    assert package.run_cli("run", "starter", *arguments, "--out", "starter-run").returncode == 0
    assert results_path.read_bytes() == results_before

    for name in ("workplace-holdout", "library-holdout", "new-holdout"):
        process = package.run_cli("holdout", "verify", name, "--json")
        assert (process.returncode, json.loads(process.stdout)["version_changes"]) == (0, [])


@pytest.mark.parametrize(
    ("component_class", "name", "hash_field", "expected_task_ids"),
    [
        (TrialEnvironment, "environment", "execution_hash", ALL_TASK_IDS),
        (ServiceFactory, "service kit", "execution_hash", ["inbox", "loan"]),
        (SERVICES.load("mail"), "service mail", "execution_hash", ["inbox"]),
        (SERVICES.load("todo"), "service todo", "execution_hash", []),
        (ProcessToolset, "process tools", "execution_hash", ["shop"]),
        (Tools, "workspace tools", "execution_hash", ["budget", "inbox"]),
        (Attach, "attachments", "execution_hash", ["budget"]),
        (SimulatedUser, "simulated user", "execution_hash", ["budget"]),
        (ScriptedUser, "scripted user", "execution_hash", ["inbox"]),
        (CHECKS.load("changed"), "check changed", "grading_hash", ["loan"]),
        (CHECKS.load("not_called"), "check not_called", "grading_hash", ["inbox"]),
    ],
)
def test_new_version_changes_one_hash_of_the_tasks_that_use_the_component(
    release_directory, package, component_class, name, hash_field, expected_task_ids
):
    infos_before = package.load_task_infos("suite")
    package.increment_version(component_class)
    infos_after = package.load_task_infos("suite")
    for field in ("execution_hash", "grading_hash", "reference_hash"):
        assert list_changed_tasks(infos_before, infos_after, field) == (
            expected_task_ids if field == hash_field else []
        )
    assert list_changed_tasks(infos_before, infos_after, "versions") == expected_task_ids
    for task_id in expected_task_ids:
        assert infos_after[task_id]["versions"][name] == component_class.version + 1


@pytest.mark.parametrize("lock_version", [1, 2])
def test_holdout_runs_with_a_changed_component_and_lists_its_version(release_directory, package, lock_version):
    if lock_version == 2:
        freeze_with_package(package, release_directory / "library-holdout", ["loan", "inbox"])
    mail_service = SERVICES.load("mail")
    package.increment_version(mail_service)
    mail_path = package.get_source_path(mail_service)
    replace_in_file(mail_path, mail_service.send.__doc__.splitlines()[0], "A new tool description.")
    replace_in_file(mail_path, "\nclass Message(Record):\n", "\nclass Message(Record):\n    new_field: int = 0\n")

    arguments = ["--runtime", "reference", "--trials", 1, "--select", "inbox", "--sandbox", "none"]
    process = package.run_cli("run", "library-holdout", *arguments, "--out", "new-run")
    assert process.returncode == 0, process.stderr
    (results,) = open_run(release_directory / "new-run").tracks
    assert (results.configuration.suite.version_changes, results.results[0].passed) == ([MAIL_VERSION_CHANGE], True)
    process = package.run_cli("holdout", "verify", "library-holdout")
    assert (process.returncode, MAIL_VERSION_CHANGE in process.stdout) == (0, True)

    replace_in_file(release_directory / "suite/inbox/task.yaml", "Hello.", "Goodbye.")
    assert "the task itself" in package.run_cli("list", "library-holdout").stderr
    replace_in_file(release_directory / "suite/inbox/task.yaml", "Goodbye.", "Hello.")

    old_seal = Holdout.open("library-holdout").get_generation().seal
    process = package.run_cli("holdout", "refreeze", "library-holdout", "--reason", "Upgrade")
    assert (process.returncode, MAIL_VERSION_CHANGE in process.stdout) == (0, False)
    generation = Holdout.open("library-holdout").get_generation()
    assert (generation.versions["service mail"], generation.seal != old_seal) == (2, True)


@pytest.mark.parametrize("lock_version", [1, 2])
def test_status_lists_changed_versions(release_directory, package, lock_version):
    if lock_version == 2:
        freeze_with_package(package, release_directory / "library-holdout", ["loan"])
    package.increment_version(ServiceFactory)
    package.increment_version(CHECKS.load("changed"))
    output = package.run_cli("holdout", "status", "library-holdout").stdout
    for name in ("service kit", "check changed"):
        assert f"Component '{name}' is at version 2, but was frozen at version 1." in output


def test_status_of_a_released_lock_lists_the_bundled_bases_of_the_users_classes(release_directory, package):
    package.increment_version(SERVICES.load("mail"))
    package.increment_version(CHECKS.load("not_called"))
    verification = json.loads(package.run_cli("holdout", "verify", "library-holdout", "--json").stdout)
    (generation,) = json.loads(package.run_cli("holdout", "status", "library-holdout", "--json").stdout)["generations"]
    expected_changes = [MAIL_VERSION_CHANGE.replace("service mail", "check not_called"), MAIL_VERSION_CHANGE]
    assert generation["version_changes"] == verification["version_changes"] == expected_changes


def test_status_of_a_released_lock_without_its_suite_lists_the_components_in_the_lock(release_directory, package):
    package.increment_version(ServiceFactory)
    shutil.rmtree(release_directory / "suite")
    process = package.run_cli("holdout", "status", "library-holdout")
    assert process.returncode == 0, process.stderr
    assert "Component 'service kit' is at version 2" in process.stdout
