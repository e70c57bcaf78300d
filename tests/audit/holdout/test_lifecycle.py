import hashlib
import json
import shutil
from pathlib import Path

import pytest

from support.endpoint import build_text_message
from support.families import TICK_FAMILY_SOURCE, replace_in_file, write_family_files
from support.machine import run_thrice
from support.native import write_files
from thrice.audit.holdout import (
    Calibration,
    TaskDecision,
    freeze,
    refreeze,
    retire,
    reveal,
    rotate,
    status,
    verify,
    vet,
)
from thrice.common import InputError
from thrice.core import SuiteLoadOptions
from thrice.run import Settings, regrade, run
from thrice.suites import load_suite
from thrice.suites.holdout import Holdout


@pytest.fixture
def suite_directory(tmp_path):
    return write_family_files(
        tmp_path / "suite", tick=TICK_FAMILY_SOURCE, tock=TICK_FAMILY_SOURCE.replace("tool_use", "planning")
    )


def freeze_suite(suite_directory, **options):
    return freeze(Settings.from_fields(suite=suite_directory), suite_directory.with_name("q1"), **options)


def load_holdout(holdout, **selection):
    return load_suite(str(holdout.directory), SuiteLoadOptions(**selection))


def test_run_rejects_drift_until_refreeze(suite_directory, tmp_path):
    holdout = freeze_suite(suite_directory)
    replace_in_file(suite_directory / "tick_family.py", "    t.reply", "    # Only a comment.\n    t.reply")
    assert len(load_holdout(holdout).tasks) == 4
    replace_in_file(suite_directory / "tick_family.py", "Set {wanted}", "Put {wanted}")
    process = run_thrice("run", holdout.directory, "--out", tmp_path / "run")
    assert process.returncode == 2
    assert "the task itself (prompt, data, files, faults or limits) changed in tick.en.0\n" in process.stderr
    assert len(load_holdout(holdout, select=["tock*"]).tasks) == 2
    refrozen_holdout = refreeze(holdout, "Clearer wording")
    assert refrozen_holdout.get_generation().seal != holdout.get_generation().seal
    assert status(Holdout.open(holdout.directory)).generations[0].history[-1].description == "refrozen: Clearer wording"
    assert len(load_holdout(holdout).tasks) == 4
    (suite_directory / "tock_family.py").unlink()
    with pytest.raises(InputError, match=r"tock\.en\.0: the suite has no such task"):
        load_holdout(holdout)


def test_private_seed_is_written_only_to_the_seed_file(suite_directory, tmp_path, seed_directory, endpoint):
    holdout = freeze_suite(suite_directory, stages=1)
    endpoint.set_script(build_text_message("Done."))
    completed_run = run(
        suite=holdout.directory, models=["agent"], base_url=endpoint.url, trials=1, out=tmp_path / "run"
    )
    (file,) = seed_directory.iterdir()
    secret = json.loads(file.read_text())
    assert file.stat().st_mode & 0o077 == 0
    assert hashlib.sha256("{salt}:{seed}".format(**secret).encode()).hexdigest() == file.stem
    paths = [*completed_run.directory.rglob("*"), *holdout.directory.rglob("*")]
    file_contents = b"".join(path.read_bytes() for path in paths if path.is_file())
    all_output = file_contents.decode() + json.dumps(endpoint.requests)
    assert "tick.en.p1-0" in all_output
    assert file.stem in all_output
    assert not any(part[:12] in all_output for part in secret.values())
    public = load_suite(str(suite_directory), SuiteLoadOptions()).tasks["tick.en.0"]
    assert load_holdout(holdout).tasks["tick.en.p1-0"].spec.prompt != public.spec.prompt


def test_stages_are_revealed_in_order_and_verify_without_stored_seeds(suite_directory, seed_directory):
    holdout = reveal(freeze_suite(suite_directory, stages=2))
    moved_directory = shutil.move(seed_directory, seed_directory.with_name("elsewhere"))
    suite = load_holdout(holdout)
    assert suite.info.exposure == "1 of 2 stages public, no model panel"
    assert sorted(task.info.dimension for task in suite.tasks.values()) == ["planning", "tool_use"]
    assert [task.skip for task in suite.unusable] == ["stage 2 is still private"] * 2
    verification = verify(holdout)
    assert (verification.commitments, verification.checked, verification.unchecked, verification.problems) == (
        1,
        2,
        2,
        [],
    )
    with pytest.raises(InputError, match="is private, and its seeds are not in"):
        load_holdout(holdout, select=[suite.unusable[0].id])
    with pytest.raises(InputError, match="the seed of stage 2 is not in"):
        reveal(holdout)
    shutil.move(moved_directory, seed_directory)
    assert reveal(holdout).get_generation().exposure == "public"

    replace_in_file(holdout.directory / "holdout.yaml", holdout.get_generation().stages[0].secret.seed, "ab" * 32)
    process = run_thrice("holdout", "verify", holdout.directory)
    assert process.returncode == 1
    assert "stage 1: the revealed seed does not match its commitment" in process.stdout
    with pytest.raises(InputError, match="does not match its commitment"):
        load_holdout(holdout)


def test_accesses_are_counted_per_generation(suite_directory, tmp_path, endpoint):
    holdout = freeze_suite(suite_directory, stages=1)
    endpoint.set_script(build_text_message("Done."))

    def run_holdout(name):
        settings = {"models": ["agent"], "runtimes": ["builtin", "idle"], "base_url": endpoint.url, "trials": 1}
        return [
            results.configuration.suite
            for results in run(suite=holdout.directory, out=tmp_path / name, **settings).tracks
        ]

    labels = [[suite.exposure for suite in run_holdout(name)] for name in ("first", "second", "first")]
    assert labels == [[f"private, no model panel, access {n}", "private, no model panel"] for n in (1, 2, 1)]
    assert "private, no model panel, access 2" in run_thrice("report", tmp_path / "second").stdout

    before = load_holdout(holdout).tasks["tick.en.p1-0"].spec.prompt
    rotated = rotate(holdout, "Consulted too often")
    suite = load_holdout(holdout)
    assert (suite.info.name, suite.tasks["tick.en.p2-0"].spec.prompt != before) == ("q1.2", True)
    access_counts = [(generation.exposure, len(generation.accesses)) for generation in status(rotated).generations]
    assert access_counts == [("retired", 2), ("private", 0)]
    assert load_holdout(holdout, options={"generation": 1}).info.exposure.startswith("retired")
    regraded_run = regrade(tmp_path / "first", force=True)
    assert all(result.score for results in regraded_run.tracks for result in results.results)
    assert regraded_run.tracks[0].configuration.suite.exposure.endswith("access 1")


def test_retired_tasks_are_excluded_and_listed_in_the_history(suite_directory):
    holdout = retire(freeze_suite(suite_directory), "Posted online", ["tick.zh.0"])
    assert sorted(load_holdout(holdout).tasks) == ["tick.en.0", "tock.en.0", "tock.zh.0"]
    assert "tick.zh.0 retired: Posted online" in run_thrice("holdout", "status", holdout.directory).stdout
    with pytest.raises(InputError, match="unknown active task"):
        retire(holdout, "Again", ["tick.zh.0"])
    with pytest.raises(InputError, match="was retired on"):
        refreeze(retire(holdout, "Spent"), "Too late")


def test_freeze_accepts_a_size_or_a_calibration(suite_directory):
    assert [entry.id for entry in freeze_suite(suite_directory, size=2).get_generation().tasks] == [
        "tock.en.0",
        "tick.zh.0",
    ]
    with pytest.raises(InputError, match="already contains a holdout"):
        freeze_suite(suite_directory)
    decisions = [
        TaskDecision(task="tick.zh.7", dimension=""),
        TaskDecision(task="tock.en.0", dimension="", outcome="saturated"),
    ]
    calibration = Calibration(suite="suite", panel=["a"], models=["a"], decisions=decisions)
    suite = load_holdout(freeze_suite(suite_directory, calibration=calibration, overwrite=True))
    assert (list(suite.tasks), suite.info.exposure) == (["tick.zh.7"], "public")


def test_freeze_rejects_a_task_whose_reference_fails(suite_directory, seed_directory):
    replace_in_file(suite_directory / "tock_family.py", "id=wanted", "id=other")
    with pytest.raises(InputError, match=r"tock\.en\.p1-0 cannot be frozen, since its reference solution fails: set"):
        freeze_suite(suite_directory, stages=1)
    assert not seed_directory.exists()


def test_yaml_task_can_be_frozen_but_not_made_private(tmp_path):
    task = "version: 1\ndimension: safety\nprompt: Hi\nchecks: [{type: reply, text: hello}]"
    suite_directory = write_files(tmp_path / "suite", {"hi/task.yaml": task})
    with pytest.raises(InputError, match=r"hi is not a variant of a family.*--select"):
        freeze_suite(suite_directory, stages=1)
    holdout = freeze_suite(suite_directory)
    replace_in_file(suite_directory / "hi/task.yaml", "hello", "hullo")
    with pytest.raises(InputError, match=r"frozen:\n  the checker \(.*\) changed in hi\nRestore"):
        load_holdout(holdout)


def test_public_suite_holdout_is_independent_of_run_settings(tmp_path):
    checkout = shutil.copytree(Path(__file__).parents[2] / "suites/claw_eval/checkout", tmp_path / "checkout")
    holdout = freeze(Settings.from_fields(suite=checkout, select="T002*"), tmp_path / "q1")
    assert run_thrice("list", holdout.directory, "--sandbox", "none").returncode == 0
    replace_in_file(checkout / "tasks/T002_library/grader.py", "class ", "LIMIT = 1\nclass ")
    assert "the checker" in run_thrice("list", holdout.directory).stderr


def test_vet_reports_each_kind_of_invalid_family(tmp_path):
    fixed_id_source = TICK_FAMILY_SOURCE.replace("title=d", "id=f'T{_}', title=d")
    sources = {
        "valid": TICK_FAMILY_SOURCE,
        "unsolved": TICK_FAMILY_SOURCE.replace("id=wanted", "id=other"),
        "fixed-ids": fixed_id_source,
        "unstable": TICK_FAMILY_SOURCE.replace("d.company().name", "str(hash('x'))"),
        "single-case": TICK_FAMILY_SOURCE.replace('d.case("finished", "begun")', '"begun"'),
    }
    reports = {
        report.family: report
        for report in vet(str(write_family_files(tmp_path / "suite", **sources)), seeds=5, trials=1)
    }
    assert (reports["valid"].problems, reports["valid"].solved, reports["valid"].replays) == ([], 10, 20)
    assert "the reference scores 0.00: set: " in reports["unsolved"].problems[0]
    assert "another seed's solution passed" in reports["fixed-ids"].problems[0]
    assert "differs in another process" in reports["unstable"].problems[0]
    assert "all variants are one case" in reports["single-case"].problems[0]
