import pytest

from support.native import build_step, build_test_task, run_trial, write_files
from thrice.common import InputError
from thrice.core import MessageEvent
from thrice.runtimes.baselines import FlakyBaseline, IdleBaseline

CREATE_STEPS = [build_step("todo_create", title=title) for title in "abc"]
THREE_TASKS_CHECK = {"type": "changed", "collection": "todo.tasks", "count": 3}


def build_task_with_reference(*steps, reply="Done.", **fields):
    return build_test_task(THREE_TASKS_CHECK, reference={"steps": steps, "reply": reply}, **fields)


def test_baseline_trace_has_the_events_of_an_agent_trace():
    episode = run_trial(build_task_with_reference(*CREATE_STEPS)).episode
    assert [(event.by, event.message.role) for event in episode.get_events(MessageEvent)[:2]] == [
        ("task", "system"),
        ("task", "user"),
    ]
    requested_call_ids = [call.id for event in episode.replies for call in event.message.calls]
    assert requested_call_ids == [call.call_id for call in episode.calls] == ["call-1", "call-2", "call-3"]
    assert (episode.answer, episode.end.turns) == ("Done.", 4)


def test_idle_makes_no_call_and_scores_zero():
    graded = run_trial(build_task_with_reference(*CREATE_STEPS), IdleBaseline())
    assert (graded.episode.calls, graded.episode.answer, graded.score.value) == ([], "", 0)


def test_task_limits_apply_to_the_reference():
    assert run_trial(build_task_with_reference(*CREATE_STEPS, limits={"turns": 2})).episode.end.status == "limit"


def test_task_without_a_reference_is_skipped():
    with pytest.raises(AssertionError, match="skipped: the task has no reference solution"):
        run_trial(build_test_task())


@pytest.mark.parametrize("kind", ["rate_limit", "server_error", "slow", "timeout_after_write"])
def test_reference_scores_one_despite_injected_faults(kind):
    task_with_faults = build_task_with_reference(
        build_step("todo_search"), *CREATE_STEPS, faults=[{"tool": "*", "kind": kind, "rate": 0.5}], optimal_calls=4
    )
    trials = [run_trial(task_with_faults, seed=seed) for seed in range(5)]
    assert any(call.fault for graded in trials for call in graded.episode.calls)
    assert {(graded.score.value, graded.score.passed) for graded in trials} == {(1, True)}


def test_steps_interpolate_earlier_results():
    search_step = build_step("todo_search", query="rent") | {"as": "found"}
    create_step = build_step(
        "todo_create", title="${found.items.0.title} in ${HOME}", blocked_by=["${found.items.0.id}"]
    )
    episode = run_trial(build_task_with_reference(search_step, create_step, reply="${found.total} found")).episode
    assert episode.calls[1].arguments == {"title": "Pay rent in ${HOME}", "blocked_by": ["T1"]}
    assert episode.answer == "1 found"
    assert (
        "no found.items.5.id"
        in run_trial(build_task_with_reference(search_step, reply="${found.items.5.id}")).episode.answer
    )


def test_python_reference_passes_or_raises_an_infra_error(tmp_path):
    code = """
        from thrice.suites.native import use_tool

        async def solve(world):
            for title in "abc":
                await use_tool(world, "todo_create", title=title)
            return "Done."

        async def raise_key_error(world):
            return {}["total"]
    """
    fields = {
        "directory": write_files(tmp_path, {"ref.py": code}),
        "faults": [{"tool": "todo_create", "kind": "rate_limit"}],
    }
    assert run_trial(build_test_task(THREE_TASKS_CHECK, reference="ref.py:solve", **fields)).score.passed
    with pytest.raises(AssertionError, match=r"infra_error: the reference solution failed: .*ref.py:9: KeyError"):
        run_trial(build_test_task(THREE_TASKS_CHECK, reference="ref.py:raise_key_error", **fields))


def test_flaky_baseline_is_determined_by_the_seed():
    reference_task = build_task_with_reference(*CREATE_STEPS)
    first_passes = [run_trial(reference_task, FlakyBaseline(), seed).score.passed for seed in range(30)]
    second_passes = [run_trial(reference_task, FlakyBaseline(), seed).score.passed for seed in range(30)]
    assert first_passes == second_passes
    assert 15 <= sum(first_passes) <= 27
    assert not any(run_trial(reference_task, FlakyBaseline(chance=1), seed).score.passed for seed in range(12))


def test_chance_above_one_is_rejected():
    with pytest.raises(InputError, match="from 0 to 1, not 30"):
        FlakyBaseline(chance=30)


def test_flaky_baseline_mistakes_match_the_declared_version():
    """If the calls for these seeds change, increment `FlakyBaseline.version` and add an entry."""
    expected_titles_by_version = {1: ["a", "ab", "ac", "ab", "aabc", "", "aabc", "ac", "ab", "", "aabc", "ab"]}
    reference_task = build_task_with_reference(*CREATE_STEPS)
    titles = []
    for seed in range(12):
        episode = run_trial(reference_task, FlakyBaseline(chance=1), seed).episode
        titles.append("".join(call.arguments["title"] for call in episode.calls))
    assert titles == expected_titles_by_version[FlakyBaseline.version]
