"""Redaction of private holdouts in shared output, for runs of release 0.1.0 and for new runs."""

import json

import pytest

from thrice.audit import read_audit
from thrice.audit.holdout import freeze, retire, reveal
from thrice.core import SuiteInfo
from thrice.report.exports import to_junit, to_markdown
from thrice.report.viewer import write_site
from thrice.run import Settings, open_run, run
from thrice.store import Store

CHECK_DETAIL = "expected text that contains"


def read_site_data(directory):
    site_directory = write_site([directory], directory.with_name(f"{directory.name}-site")).parent
    return "".join(path.read_text("utf-8") for path in site_directory.glob("data/**/*.js"))


def assert_redaction(run_directory, *, is_private):
    all_results = open_run(run_directory).tracks
    assert all_results[0].configuration.suite.is_private is is_private
    for shared_text in (read_site_data(run_directory), to_markdown(all_results), to_junit(all_results).decode()):
        assert (CHECK_DETAIL not in shared_text) == is_private


def read_stored_suite(run_directory):
    return json.loads((run_directory / "run.json").read_text("utf-8"))["entries"][0]["configuration"]["suite"]


@pytest.mark.parametrize(
    ("run_name", "expected_exposure", "is_private"),
    [
        ("private", "private, no model panel, access 1", True),
        ("partly-public", "1 of 2 stages public, no model panel, access 2", True),
        ("public", "public, no model panel, access 3", False),
    ],
)
def test_released_run_is_redacted_unless_every_seed_was_public(
    release_directory, run_name, expected_exposure, is_private
):
    directory = release_directory / "holdout-runs" / run_name
    assert "is_private" not in read_stored_suite(directory)
    assert_redaction(directory, is_private=is_private)

    with Store.open_for_writing(directory) as store:
        store.update_grading(store.configurations[0])
    stored_suite = read_stored_suite(directory)
    assert (stored_suite["exposure"], stored_suite["is_private"]) == (expected_exposure, is_private)


def test_released_audit_of_a_private_holdout_is_omitted_from_the_site(release_directory):
    directory = release_directory / "holdout-runs/private-audit"
    assert read_audit(directory).suite.is_private is True
    assert "greeting.en.p1-0" not in read_site_data(directory)


def test_new_run_is_redacted_until_every_seed_is_revealed(release_directory, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(release_directory / "data"))
    holdout = freeze(Settings.from_fields(suite="suite", select=["greeting.*"]), release_directory / "new", stages=2)
    assert holdout.get_generation().is_private
    for revealed_count in range(3):
        if revealed_count:
            holdout = reveal(holdout)
        directory = release_directory / f"run-{revealed_count}"
        run(suite="new", runtimes=["idle"], trials=1, sandbox="none", out=directory)
        assert read_stored_suite(directory)["is_private"] is (revealed_count < 2)
        assert_redaction(directory, is_private=revealed_count < 2)


def test_retired_generation_is_not_private(release_directory, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(release_directory / "data"))
    holdout = freeze(Settings.from_fields(suite="suite", select=["greeting.*"]), release_directory / "new", stages=1)
    assert not retire(holdout, "Replaced").get_generation().is_private


@pytest.mark.parametrize(
    ("fields", "expected_is_private"),
    [
        ({}, None),
        ({"exposure": "retired, look 4"}, False),
        ({"exposure": "public"}, False),
        ({"exposure": "an unknown label"}, True),
        ({"exposure": "public", "is_private": True}, True),
        ({"exposure": "private", "is_private": False}, False),
    ],
)
def test_exposure_is_parsed_only_if_is_private_is_missing(fields, expected_is_private):
    assert SuiteInfo(name="holdout", kind="native", policy="native", **fields).is_private is expected_is_private
