import socket

import pytest

from support.endpoint import build_error_response, build_judge_message, build_text_message
from support.suites import ADDED, RUBRIC, get_prompt, read_traces, write_task
from thrice.core import Misconfigured
from thrice.run import open_run, regrade

JUDGE = {"name": "judge", "retries": 0}
PASSING_GRADER = """
    from thrice.core import Verdict

    def grade(episode, bench):
        return [Verdict(check="own", kind="outcome", passed=True, score=1)]
"""


@pytest.fixture
def judged_suite(suite):
    return write_task(suite, "judged", checks=[ADDED, RUBRIC])


@pytest.mark.parametrize(
    "reply",
    [
        lambda request: build_error_response(500),
        lambda request: build_text_message("GRID: C"),
        lambda request: build_judge_message(8),
    ],
    ids=["outage", "unreadable", "off the scale"],
)
def test_failed_judge_gives_no_score_and_regrade_calls_no_agent(
    run_suite, judged_suite, output_directory, endpoint, reply
):
    endpoint.set_handler("judge", reply)
    plain, ungraded = run_suite(judge=JUDGE).results
    assert (plain.passed, ungraded.status, ungraded.score, len(ungraded.attempts)) == (True, "grader_error", None, 1)
    before, request_count = read_traces(output_directory), len(endpoint.get_requests("agent"))
    endpoint.set_handler("judge", lambda request: build_judge_message(1))
    (run_results,) = regrade(output_directory).tracks
    assert (run_results.label, [result.score.value for result in run_results.results]) == ("clean", [1, 1])
    assert (read_traces(output_directory), len(endpoint.get_requests("agent"))) == (before, request_count)


def test_judge_outage_that_times_out_leaves_trials_regradable(run_suite, judged_suite, output_directory, endpoint):
    endpoint.answers_probes = False
    endpoint.set_handler("judge", lambda request: build_error_response(502))
    run_results = run_suite(judge={**JUDGE, "outage_timeout_sec": 0.1})
    assert [result.status for result in run_results.results] == ["completed", "grader_error"]
    endpoint.set_handler("judge", lambda request: build_judge_message(1))
    assert regrade(output_directory).tracks[0].label == "clean"


def test_unreachable_judge_leaves_trials_regradable(run_suite, judged_suite, output_directory, endpoint):
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        run_results = run_suite(judge={"name": "judge", "base_url": f"http://127.0.0.1:{unserved.getsockname()[1]}/v1"})
    assert [result.status for result in run_results.results] == ["completed", "grader_error"]
    endpoint.set_handler("judge", lambda request: build_judge_message(1))
    assert regrade(output_directory, judge="judge").tracks[0].label == "clean"


def test_unknown_judge_model_stops_the_run(run_suite, judged_suite):
    with pytest.raises(Misconfigured, match=r"judge.*does not exist"):
        run_suite(judge="jugde")


def test_changed_judge_or_check_regrades_without_rerunning(run_suite, judged_suite, suite, output_directory, endpoint):
    endpoint.set_handler("judge", lambda request: build_judge_message(1))
    endpoint.set_handler("harsh", lambda request: build_judge_message(0))
    first = run_suite(judge="judge")
    before = read_traces(output_directory)
    harsh = run_suite(judge="harsh")
    write_task(suite, "judged", checks=[ADDED, RUBRIC, {"type": "reply", "text": {"contains": "never said"}}])
    stricter = run_suite(judge="judge")
    assert [run_results.results[1].score.value for run_results in (first, harsh, stricter)] == pytest.approx(
        [1, 1 / 2, 2 / 3], 1e-3
    )
    assert len({run_results.configuration.hash for run_results in (first, harsh, stricter)}) == 3
    assert (read_traces(output_directory), len(endpoint.get_requests("agent"))) == (before, 4)
    assert len(endpoint.get_requests("judge")) == 1, "the same question is answered from the record"
    regrade(output_directory, force=True)
    assert len(endpoint.get_requests("judge")) == 2


def test_judge_samples_give_the_median_and_are_stored(run_suite, judged_suite, output_directory, endpoint):
    scores = iter([0.2, 1, 0.9])
    endpoint.set_handler("judge", lambda request: build_judge_message(next(scores)))
    result = run_suite(judge="judge", judge_rolls=3).results[1]
    (exchange,) = open_run(output_directory).read_exchanges(result)
    assert (exchange.answer.score, exchange.answer.spread, len(exchange.replies)) == (0.9, pytest.approx(0.8), 3)
    assert result.judge_usage.tokens == 330


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("while True: pass", "grader.py:3: ExecutionTimeoutError: still running after 0.5 s"),
        ("import sys; sys.exit(0)", "grader.py:3: "),
        ("import os; os._exit(3)", "task.yaml: the grader exited with status 3"),
        ("import no_such_package", "grader.py:3: ModuleNotFoundError"),
    ],
)
def test_failing_grader_leaves_the_trial_unscored_and_regradable(
    run_suite, suite, output_directory, endpoint, body, cause
):
    write_task(suite, "b", code=f"\ndef grade(episode, bench):\n    {body}\n")
    good, bad = run_suite(grader_timeout_sec=0.5).results
    assert (good.passed, bad.status, bad.score) == (True, "grader_error", None)
    assert cause in bad.reason
    write_task(suite, "b", code=PASSING_GRADER)
    assert [result.passed for result in regrade(output_directory).tracks[0].results] == [True, True]
    assert len(endpoint.requests) == 4


def test_result_is_discarded_if_the_grader_catches_a_pending_judge_request(run_suite, suite, endpoint):
    code = """
        from thrice.core import Message, JudgeRequest, Verdict

        def grade(episode, bench):
            try:
                score = bench.judge.ask(JudgeRequest(messages=[Message.of("user", "Good?")])).score
            except BaseException:
                score = 0
            return [Verdict(check="own", kind="outcome", passed=score == 1, score=score)]
    """
    write_task(suite, "a", code=code)
    endpoint.set_handler("judge", lambda request: build_judge_message(1))
    assert run_suite(judge="judge").results[0].score.value == 1


def test_checks_of_a_changed_task_are_not_applied_to_its_old_trials(run_suite, suite, output_directory):
    run_suite()
    write_task(suite, "a", prompt="Say hello.", checks=[{"type": "reply", "text": {"contains": "hello"}}])
    assert regrade(output_directory).tracks[0].results[0].passed


RUBRIC_GRADER = """
    import random, uuid
    from thrice.core import Message, JudgeRequest, Verdict

    def grade(episode, bench):
        rubrics = [f"rubric {{index}}" for index in range(6)]
        {}
        scores = {{text: bench.judge.ask(JudgeRequest(messages=[Message.of("user", text)])).score for text in rubrics}}
        return [Verdict(check=rubric, kind="outcome", passed=True, score=score) for rubric, score in scores.items()]
"""


@pytest.mark.parametrize(
    ("statement", "rubric_count"),
    [
        ("random.shuffle(rubrics)", 6),
        ("random.SystemRandom().shuffle(rubrics)", 6),
        ("rubrics = rubrics[::-1] + rubrics", 6),
        ("rubrics = random.sample(rubrics, 2)", 2),
    ],
)
def test_judge_responses_match_their_requests_in_any_order(run_suite, suite, endpoint, statement, rubric_count):
    write_task(suite, "a", code=RUBRIC_GRADER.format(statement))
    endpoint.set_handler("judge", lambda request: build_judge_message(int(get_prompt(request)[-1]) / 10))
    for result in run_suite(judge="judge", trials=3).results:
        scores = {item.check: item.score for item in result.verdicts if item.check.startswith("rubric")}
        assert len(scores) == rubric_count
        assert scores == {rubric: int(rubric[-1]) / 10 for rubric in scores}
    assert len(endpoint.get_requests("judge")) == 3 * rubric_count


def test_grader_whose_requests_never_repeat_gets_no_score(run_suite, suite, endpoint):
    write_task(suite, "a", code=RUBRIC_GRADER.format("rubrics = [uuid.uuid4().hex]"))
    endpoint.set_handler("judge", lambda request: build_judge_message(1))
    (result,) = run_suite(judge="judge").results
    assert (result.status, result.score, len(endpoint.get_requests("judge"))) == ("grader_error", None, 32)
    assert "different judge request in each" in result.reason
