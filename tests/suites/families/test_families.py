"""Tests of the family API, and of loading families as tasks."""

import hashlib
import io
import re
from pathlib import Path

import pypdf
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from support.families import TICK_FAMILY_SOURCE, write_family_files
from support.native import build_step, run_steps, run_trial, write_files
from thrice.common import InputError
from thrice.core import SuiteLoadOptions
from thrice.suites import load_suite
from thrice.suites.families import Draw, bar_chart, pdf, picture, workday
from thrice.suites.native import _variants


@pytest.fixture(autouse=True)
def _isolated_cache_directory(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


def load_selection(directory, **selection):
    return load_suite(str(directory), SuiteLoadOptions(**selection))


@pytest.mark.parametrize(
    ("selection", "expected_ids"),
    [
        ({}, ["tick.en.0", "tick.zh.0"]),
        ({"seed": 7, "options": {"variants": 2, "languages": "ZH"}}, ["tick.zh.7", "tick.zh.8"]),
        ({"select": ["*.en.*", "tick.zh.41"]}, ["tick.en.0", "tick.zh.41"]),
    ],
)
def test_options_seed_and_selection_choose_the_variants(tmp_path, selection, expected_ids):
    tasks = load_selection(write_family_files(tmp_path), **selection).tasks
    assert list(tasks) == expected_ids
    assert {(task.info.cluster, run_trial(task).score.value) for task in tasks.values()} == {("tick", 1)}


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [({"variant": 2}, "choose from languages, variants"), ({"variants": 0}, "variants"), ({"languages": "fr"}, "'en'")],
)
def test_invalid_option_raises_input_error(tmp_path, options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        load_selection(write_family_files(tmp_path), options=options)


def test_a_family_that_is_not_selected_is_not_imported(tmp_path):
    write_family_files(tmp_path, tick=TICK_FAMILY_SOURCE, other=f"open({str(tmp_path / 'imported')!r}, 'w').close()")
    assert len(load_selection(tmp_path, select=["tick.*"]).tasks) == 2
    assert not (tmp_path / "imported").exists()


def test_each_language_and_seed_generates_different_data(tmp_path):
    tasks = load_selection(write_family_files(tmp_path), options={"variants": 20}).tasks.values()
    assert len({re.search(r"tas-\d+", task.spec.prompt)[0] for task in tasks}) == 40


@pytest.mark.parametrize(
    ("old", "new", "expected_message"),
    [
        ('t.reply = "Done."', "1 / 0", ":11: ZeroDivisionError"),
        ('t.reply = "Done."', "exit(3)", ":11: exited with status 3"),
        ('t.reply = "Done."', "while True: pass", ":11: ExecutionTimeoutError: still running after 0.3 s"),
        ('t.reply = "Done."', "d.pick({1, 2})", ":11: TypeError: choices must not be a set"),
        ('t.reply = "Done."', "pass", ":4: ValueError: the reference solution has steps, but no `reply`"),
        ('t.reply = "Done."', "t.reply = (", ":11: SyntaxError"),
        ("title=d", "titel=d", r":7: data.tasks.\d.title: missing"),
        ("d.company().name", "d.company()", ":4: TypeError: .* got Company"),
        ('"set", "todo.tasks"', '"set", "todo.items"', ":9: checks.0.collection: unknown collection 'todo.items'"),
        ("todo_update", "todo_set", ":10: reference.steps.0.call: unknown tool"),
        ('"tool_use"', '"tools"', ":4: dimension: "),
        ('@family("Tick off a task", "tool_use")', "", ": expected one function marked with @family, found 0"),
    ],
)
def test_invalid_family_reports_its_line_and_other_families_load(tmp_path, monkeypatch, old, new, expected_message):
    load_selection(write_family_files(tmp_path))
    is_infinite_loop = "while" in new
    monkeypatch.setattr(_variants, "TIME_LIMIT_SEC", 0.3 if is_infinite_loop else 10)
    write_family_files(tmp_path, bad=TICK_FAMILY_SOURCE.replace(old, new))
    # Under the short time limit, a valid family could also time out on a loaded machine.
    patterns = ["bad.en.0"] if is_infinite_loop else ["bad.en.0", "tick.*"]
    suite = load_selection(tmp_path, select=patterns)
    (broken,) = suite.unusable
    assert broken.broken
    assert re.search("bad_family.py" + expected_message, broken.skip)
    assert len(suite.tasks) == (0 if is_infinite_loop else 2)


def test_two_families_cannot_share_a_name(tmp_path):
    write_family_files(tmp_path / "a")
    write_family_files(tmp_path / "b")
    with pytest.raises(InputError, match="'tick' is already used by"):
        load_selection(tmp_path)


def test_family_can_restrict_its_languages(tmp_path):
    write_family_files(tmp_path, tick=TICK_FAMILY_SOURCE.replace('"tool_use"', '"tool_use", languages=["en"]'))
    assert list(load_selection(tmp_path).tasks) == ["tick.en.0"]


def test_a_suite_can_be_a_selection_from_another(tmp_path):
    write_family_files(tmp_path / "all", tick=TICK_FAMILY_SOURCE, tock=TICK_FAMILY_SOURCE)
    write_files(tmp_path, {"few/suite.yaml": "version: 1\nfrom: ../all\nselect: [tick.en.*, tock.zh.*]"})
    suite = load_selection(tmp_path / "few", seed=4)
    assert (suite.info.name, list(suite.tasks)) == ("few", ["tick.en.4", "tock.zh.4"])


def test_undeclared_change_fails_the_trial(tmp_path):
    task = load_selection(write_family_files(tmp_path)).tasks["tick.en.0"]
    correct_step = build_step("todo_update", **task.reference.steps[0].arguments)
    assert run_steps(task, correct_step, build_step("todo_create", title="More")).failed_checks == ["nothing-else"]
    assert run_steps(task, build_step("todo_update", **correct_step["with"], title="Renamed")).failed_checks == [
        "nothing-else"
    ]


def test_generated_documents_become_attachments_and_workspace_files(tmp_path):
    extra_source = '    t.attachments["sign.png"] = picture(["EXIT"])\n    t.file("a.pdf", pdf(["x"]))\n'
    write_family_files(
        tmp_path, tick=TICK_FAMILY_SOURCE.replace("import family", "import family, pdf, picture") + extra_source
    )
    task = load_selection(tmp_path).tasks["tick.en.0"]
    assert task.info.needs == ["image"]
    assert task.spec.attachments[0].read_bytes() == picture(["EXIT"])
    assert task.setting.initial_files["a.pdf"].read_bytes() == pdf(["x"])


def test_reference_solves_the_documented_family(tmp_path):
    page = (Path(__file__).parents[3] / "docs/families.md").read_text("utf-8")
    write_family_files(tmp_path, example=re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    suite = load_selection(tmp_path, options={"variants": 4})
    assert [run_trial(task).score.value for task in suite.tasks.values()] == [1] * 8


def test_random_values_and_documents_match_golden_values():
    rng = Draw("key", "zh")
    values = [rng.now.isoformat(), rng.me.email, rng.id("INV"), str(rng.money(1, 99)), rng.shuffled(range(5))]
    assert values == ["2026-08-14T09:35:00+08:00", "ding.tianyou@tuoyuan.example", "INV-57533", "6.54", [3, 4, 2, 0, 1]]
    documents = picture(["Total: $12.50"]) + bar_chart("Sales", {"North": 35}, 10) + pdf(["a (b) \\"], ["c"])
    assert hashlib.sha256(documents).hexdigest()[:16] == "420cdcf29eb8e894"


def test_pypdf_and_pillow_parse_generated_documents():
    pages = pypdf.PdfReader(io.BytesIO(pdf(["a (b) \\ c", "Total 5"], ["end"])), strict=True).pages
    assert [page.extract_text().split() for page in pages] == [["a", "(b)", "\\", "c", "Total", "5"], ["end"]]
    chart = Image.open(io.BytesIO(bar_chart("x", {"a": 10, "b": 25}, 10))).convert("L")
    rows = [chart.crop((0, y, chart.width, y + 1)).tobytes() for y in range(chart.height)]
    bar_lengths = sorted({len(black_run) for row in rows for black_run in re.findall(rb"\0{40,}", row)})
    assert bar_lengths[1] / bar_lengths[0] == pytest.approx(2.5, rel=0.03)


@pytest.mark.parametrize("render", [picture, pdf])
def test_non_ascii_document_text_raises_value_error(render):
    with pytest.raises(ValueError, match="发"):
        render(["发票"])


@given(st.text(), st.sampled_from(["en", "zh"]), st.integers(-50, 50), st.integers(0, 99), st.integers(1, 9))
def test_random_values_are_in_range_and_people_are_unique(key, language, low, width, stride):
    rng = Draw(key.encode(errors="ignore").decode(), language)
    assert rng.between(low, low + width, stride) in range(low, low + width + 1, stride)
    assert rng.today.weekday() < 5
    assert workday(workday(rng.today, low), -low) == rng.today
    people = [rng.me, *rng.people(20)]
    assert len({person.short for person in people}) == len({person.email for person in people}) == 21
    namesake = rng.person(namesake=rng.me)
    assert namesake.short == rng.me.short
    assert namesake.email != rng.me.email
