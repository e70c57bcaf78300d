"""The viewer's pages in Chromium, both from the server and from a static site."""

from urllib.parse import urlencode

import msgspec
from msgspec.structs import replace
from playwright.sync_api import expect

from support.results import SUITE, build_results_from_codes, simulate_results, write_run
from support.showcase import MARKUP, MARKUP_MODEL_NAME, SVG
from thrice.audit import AUDIT_FILE, AgreementCounts, Audit, JudgeAudit, MutantCounts, ProbeSummary, TaskAudit
from thrice.core import AuditFinding
from thrice.report.viewer import Viewer, write_site
from thrice.run import open_run
from thrice.store import Store


def build_page_url(site_url, page_name, **query):
    return f"{site_url}#/{page_name}?{urlencode(query)}"


def test_leaderboard_links_to_a_failed_check_and_its_evidence(page, site_url):
    page.goto(site_url)
    expect(page.locator(".configuration-label a")).to_have_text(["careful", MARKUP_MODEL_NAME])
    expect(page.locator(".configuration-label").first).to_contain_text("clean after retry")
    expect(page.locator("#curves .legendtext")).to_have_text(["careful", MARKUP_MODEL_NAME])
    expect(page.locator("#frontier .point")).to_have_count(2)
    page.get_by_role("link", name=MARKUP_MODEL_NAME).click()
    page.get_by_role("link", name="in tidy").first.click()
    expect(page.locator("h1")).to_have_text("整理待办事项failed, 0.0")

    page.locator(".verdict", has_text="nothing-else").locator(".evidence").click()
    evidence = page.locator(".step[aria-current]")
    expect(evidence.locator(".title")).to_have_text("todo_update")
    expect(evidence).to_be_in_viewport()
    expect(evidence.locator(".added")).to_have_text('+ "status": "done",')
    page.reload()
    expect(evidence).to_be_in_viewport()
    expect(evidence).to_contain_text('id: "T2"')


def test_trial_page_shows_every_event_and_escapes_markup(page, site_url):
    page.goto(build_page_url(site_url, "trial", of=MARKUP_MODEL_NAME, task="tidy", n=1))
    expect(page.locator(".step.agent .message-text")).to_have_text(MARKUP)
    for file_name, added_line in {"page.html": MARKUP, "chart.svg": SVG, "notes.md": "rent is paid"}.items():
        expect(page.locator(".diff", has_text=file_name).locator(".added")).to_have_text(f"+ {added_line}")
    expect(page.locator("main script, main svg, main iframe, main i, .message-text *")).to_have_count(0)
    expect(page.locator("main img")).to_have_js_property("naturalWidth", 240)
    expect(page.locator(".step.call").first).to_contain_text("injected: server error")
    with page.expect_download():
        page.locator(".diff", has_text="page.html").get_by_role("link").click()
    page.get_by_role("link", name="judged").click()
    expect(page.locator("#judge-calls .message-text")).to_have_text("Polite enough.")
    expect(page.locator("#judge-calls")).to_be_in_viewport()

    page.evaluate("markup => document.body.insertAdjacentHTML('beforeend', markup)", '<a onclick="self.ran=1">go</a>')
    page.get_by_text("go", exact=True).click()
    assert page.evaluate("self.ran") is None, "the Content-Security-Policy must block inline event handlers"


def test_trial_page_switches_between_attempts(page, site_url, showcase_run):
    retried_result = next(result for result in showcase_run.track("careful").results if len(result.attempts) == 2)
    page.goto(build_page_url(site_url, "trial", of="careful", task=retried_result.task, n=retried_result.trial))
    expect(page.locator(".step.end")).to_contain_text("completed")
    page.get_by_role("link", name="Attempt 1").click()
    expect(page.locator(".step.end")).to_contain_text("provider error")


def test_comparison_links_to_the_first_difference_between_two_trials(page, site_url):
    page.goto(build_page_url(site_url, "compare", baseline="careful", candidate=MARKUP_MODEL_NAME))
    expect(page.locator("#differences tbody tr").first).to_contain_text("−100.0")
    page.locator("#tasks-lost").get_by_role("link", name="tidy").click()
    expect(page.locator(".difference-marker")).to_have_text("First difference: the arguments")
    expect(page.locator(".difference-marker")).to_be_in_viewport()
    expect(page.locator(".step[aria-current] > pre")).to_contain_text(['id: "T1"', 'id: "T2"'])
    page.locator("#menu-versus select").select_option("careful")
    expect(page.locator(".page-summary")).to_contain_text("make the same calls")


def test_search_filters_heat_map_and_shortcuts_navigate(page, site_url):
    page.goto(build_page_url(site_url, "tasks"))
    task_links = page.locator(".matrix td:first-child > a")
    expect(task_links).to_have_text(["greet", "tidy"])
    page.keyboard.press("/")
    page.keyboard.type("待办")
    expect(task_links).to_have_text(["tidy"])
    page.locator("#search").fill("greeted")
    expect(task_links).to_have_text(["greet"])
    page.get_by_label("Trials", exact=False).first.select_option("flaky")
    expect(page.locator(".empty")).to_have_text("No task matches.")
    page.get_by_role("link", name="Clear").click()
    expect(page.locator("#search")).to_have_value("")

    bounds = page.locator("#heat-map image").bounding_box()
    page.mouse.click(bounds["x"] + 0.75 * bounds["width"], bounds["y"] + 0.75 * bounds["height"])
    expect(page).to_have_title(f"tidy, trial 1, {MARKUP_MODEL_NAME} · Thrice")
    page.keyboard.press("]")
    expect(page).to_have_title(f"tidy, trial 2, {MARKUP_MODEL_NAME} · Thrice")
    page.keyboard.press("f")
    expect(page.locator(".step[aria-current]")).to_contain_text("Final state")
    page.keyboard.press("k")
    expect(page.locator(".step.agent")).to_be_focused()
    page.keyboard.press("d")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def test_pages_fit_a_narrow_viewport_and_an_invalid_url_shows_an_error(page, site_url):
    page.set_viewport_size({"width": 360, "height": 700})
    for page_name in ("leaderboard", "configuration", "tasks", "compare", "trial", "pair"):
        page.goto(build_page_url(site_url, page_name, of=MARKUP_MODEL_NAME, task="tidy"))
        page.evaluate("renderPage()")
        assert "Not found" not in page.title()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, page_name
    page.goto(build_page_url(site_url, "trial", of="careful", task="tidy", n=9))
    expect(page.locator(".page-summary")).to_have_text("There is no trial 9 of “tidy” by “careful” in this report.")


def test_live_update_preserves_scroll_offset_and_focus(page, tmp_path):
    finished_results = build_results_from_codes(*["PPP"] * 40)
    write_run(tmp_path, [build_results_from_codes(*["NNN"] * 40)])
    with Viewer([tmp_path]) as viewer:
        page.goto(viewer.url)
        expect(page.locator(".page-summary")).to_contain_text("has a score yet")
        page.keyboard.press("/")
        page.locator("#search").press_sequentially("t")
        expect(page.locator("td .outcome.neutral")).to_have_count(120)
        page.evaluate("scrollTo(0, 900)")
        write_run(tmp_path, [finished_results])
        expect(page.locator("td .outcome.success")).to_have_count(120)
        view_state = page.evaluate("[scrollY, document.activeElement.id, document.activeElement.value]")
        assert view_state == [900, "search", "t"]
    expect(page.locator("#connection")).to_have_text("Not updating")


def test_trial_page_updates_as_the_trace_grows(page, tmp_path, showcase_run):
    results = showcase_run.track(MARKUP_MODEL_NAME)
    with Store.open_for_writing(tmp_path) as store:
        store.set_configurations([results.configuration])
    result = open_run(tmp_path).tracks[0].results[-1]
    lines = showcase_run.list_traces(results.results[-1])[0].read_bytes().splitlines(keepends=True)
    trace_path = tmp_path / result.path / "attempt-1.jsonl"
    trace_path.parent.mkdir(parents=True)
    trace_path.write_bytes(b"".join(lines[:6]) + lines[6][:20])
    with Viewer([tmp_path]) as viewer:
        page.goto(build_page_url(viewer.url, "trial", of=MARKUP_MODEL_NAME, task=result.task, n=result.trial))
        page.get_by_text("Available tools").click()
        expect(page.locator(".step.call")).to_have_count(1)
        trace_path.write_bytes(b"".join(lines))
        expect(page.locator(".step.call")).to_have_count(6)
        expect(page.locator("#event-1 > details")).to_have_attribute("open", "")


def test_pages_render_multiple_runs_suites_and_incomplete_results(page, tmp_path):
    holdout = replace(SUITE, name="holdout", exposure="sealed, access 1")
    holdout_results = [
        build_results_from_codes("PPP", "FXX", name="early", suite=holdout),
        build_results_from_codes("EEU", "SSS", name="__proto__", suite=holdout),
    ]
    run_directories = [
        write_run(tmp_path / day, [simulate_results(tasks=8, errors=0.1, seed=day, price=None)])
        for day in ("mon", "tue")
    ]
    site_url = write_site([*run_directories, write_run(tmp_path / "wed", holdout_results)], tmp_path / "site").as_uri()
    page.goto(site_url)
    expect(page.locator(".configuration-label a")).to_have_count(2)
    assert sorted(page.locator(".configuration-label a").all_inner_texts()) == ["agent (mon)", "agent (tue)"]
    page.get_by_label("Suite").select_option("holdout")
    expect(page.locator(".configuration-label .badge", has_text="sealed, access 1")).to_have_count(2)
    for page_name in ("configuration", "tasks", "compare", "trial", "pair"):
        for configuration_name in ("early", "__proto__"):
            page.goto(build_page_url(site_url, page_name, suite="holdout", of=configuration_name, task="t1"))
            page.evaluate("renderPage()")
            text = page.locator("main").inner_text()
            assert not [word for word in ("Nothing to show", "undefined", "NaN", "null") if word in text], text


def test_version_changes_appear_next_to_the_holdout_exposure(page, tmp_path):
    changes = ["service todo: frozen at version 1, now 2", MARKUP]
    unchanged_suite = replace(SUITE, exposure="private, access 1")
    changed_suite = replace(SUITE, exposure="private, access 2", version_changes=changes)
    all_results = [
        build_results_from_codes("PPP", name="old", suite=unchanged_suite),
        build_results_from_codes("PPF", name="new", suite=changed_suite),
    ]
    site_url = write_site([write_run(tmp_path / "run", all_results)], tmp_path / "site").as_uri()
    page.goto(site_url)
    expect(page.locator("#version-changes li")).to_have_text([f"{change} · new" for change in changes])
    expect(page.locator(".configuration-label", has_text="2 version changes").locator("a")).to_have_text(["new"])
    page.goto(build_page_url(site_url, "configuration", of="new"))
    expect(page.locator("h1 .badge")).to_have_text(["clean", "private, access 2", "2 version changes"])
    expect(page.locator("#version-changes li")).to_have_text(changes)
    page.goto(build_page_url(site_url, "configuration", of="old"))
    expect(page.locator("h1 .badge")).to_have_text(["clean", "private, access 1"])
    expect(page.locator("#version-changes")).to_have_count(0)


def test_directory_with_only_an_audit_opens_the_audit_page(page, tmp_path):
    findings = [
        AuditFinding(
            task="a", rule="foolable", severity="error", evidence=MARKUP, fix="Check the state.", file="a.yaml"
        ),
        AuditFinding(task="b", rule="unused-key", severity="note", evidence="No one reads it.", fix="Remove it."),
    ]
    audit = Audit(
        suite=SUITE,
        findings=findings,
        tasks=[TaskAudit(id="a"), TaskAudit(id="b", skipped="needs a sandbox")],
        probes=[ProbeSummary("idle", 1, 1, 0.8)],
        mutants={"dropped-step": MutantCounts(4, 3)},
        judge=JudgeAudit(name="judge", rerolls=AgreementCounts(9, 10), labels=AgreementCounts()),
    )
    (tmp_path / AUDIT_FILE).write_bytes(msgspec.json.encode(audit))
    page.goto(write_site([tmp_path], tmp_path / "site").as_uri())
    expect(page.locator(".tile b")).to_have_text(["1", "0", "1", "75.0%"])
    expect(page.locator("#judge-agreement tbody td:last-child")).to_have_text(["90.0", "–"])
    page.get_by_label("Severity").select_option("error")
    expect(page.locator(".finding .detail")).to_have_text([MARKUP])
