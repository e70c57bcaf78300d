"""What a run reports about malformed calls, adjusted requests and pending work."""

import io

from msgspec.structs import replace

from support.endpoint import build_tool_call_message
from support.machine import run_thrice
from support.suites import ADDED, SOLUTION, write_task
from thrice.analysis import summarise
from thrice.models import Endpoint
from thrice.report.terminal.progress import ProgressPrinter
from thrice.report.viewer._trial import TrialDocumentBuilder
from thrice.run import open_run, preview, regrade


def test_malformed_calls_and_adjustments_appear_in_every_report(run_suite, output_directory, endpoint, monkeypatch):
    send = Endpoint.send

    async def send_with_adjustment(self, body, **options):
        return replace(await send(self, body, **options), adjustments={"temperature": None})

    monkeypatch.setattr(Endpoint, "send", send_with_adjustment)
    endpoint.set_script(build_tool_call_message("todo_create", "not JSON"), *SOLUTION)
    results = run_suite(trials=2)
    assert summarise(results).malformed_call_count == 2
    run = open_run(output_directory)
    document = TrialDocumentBuilder(run, set()).build_document(results.configuration.tasks[0], results.results[0])
    for text in [
        " ".join(document["notes"]),
        run_thrice("show", output_directory, "a").stdout,
        run_thrice("report", output_directory).stdout,
        run_thrice("export", output_directory, "--format", "markdown").stdout,
    ]:
        assert ("malformed tool call" in text, "temperature omitted" in text) == (True, True), text


def test_dry_run_of_a_finished_early_stop_run_has_nothing_to_run(run_suite, suite, output_directory, endpoint):
    endpoint.set_script(SOLUTION[-1])
    run_suite(trials=3, stop_early=True)
    fields = {"suite": suite, "out": output_directory, "base_url": endpoint.url, "models": ["agent"]}
    assert [preview(**fields, stop_early=stop_early)[0].to_run for stop_early in (True, False)] == [0, 2]


def test_progress_says_that_trials_are_only_graded(run_suite, suite, output_directory):
    run_suite(trials=2)
    write_task(suite, "a", checks=[ADDED, {"type": "reply", "text": {"contains": "Added"}}])
    resumed, forced = io.StringIO(), io.StringIO()
    run_suite(trials=2, observer=ProgressPrinter(resumed))
    regrade(output_directory, force=True, observer=ProgressPrinter(forced))
    for stream in (resumed, forced):
        assert stream.getvalue().startswith("2 trials pending (grading only; the agent does not run) in ")
