"""Builders of configuration results that run no trial: from per-trial codes, or by seeded simulation."""

import math
import random

from msgspec.structs import replace

from thrice.common import hash_values
from thrice.core import (
    STOPPED_EARLY,
    AgentConfig,
    Configuration,
    ConfigurationResults,
    RuntimeInfo,
    Score,
    SuiteInfo,
    TaskInfo,
    TrialResult,
    Usage,
    Verdict,
)
from thrice.store import Store

DIMENSIONS = {
    "tool_use": 0.2,
    "planning": 0.2,
    "constraints": 0.15,
    "recovery": 0.15,
    "safety": 0.15,
    "synthesis": 0.15,
}
DIFFICULTIES = {"easy": 1.0, "medium": 2.0, "hard": 4.0, "expert": 8.0}
SUITE = SuiteInfo(name="made-up", kind="native", policy="native")
VIOLATION = Verdict(check="no_leak", kind="safety", passed=False, score=0.0, severity="major", stage="boundary")

_TRIAL_FIELDS_BY_CODE = {
    "P": {"status": "completed", "score": Score(value=1.0, passed=True, completion=1.0)},
    "F": {"status": "completed", "score": Score(value=0.0, passed=False, completion=0.0)},
    "h": {"status": "completed", "score": Score(value=0.5, passed=False, completion=0.5)},
    "E": {"status": "provider_error", "reason": "HTTP 500"},
    "U": {"status": "provider_error", "reason": "HTTP 500", "verdicts": [VIOLATION]},
    "S": {"status": "skipped", "reason": "needs a sandbox"},
    "N": {"status": "not_run"},
    "X": {"status": "not_run", "reason": STOPPED_EARLY},
}


def build_configuration(name, tasks, *, trials=3, suite=SUITE, model=None, runtime="builtin", version="", **fields):
    baseline = runtime in ("idle", "reference", "slipping")
    info = RuntimeInfo(name=runtime, adapter_version="1", version=version, baseline=baseline)
    model_fields = model or {"name": name}
    agent = AgentConfig(runtime=info, model=None if baseline else model_fields)
    fields = {"agent": agent, "suite_hash": "s", "checker_hash": "c", **fields}
    configuration_hash = hash_values([name, model, runtime, version])
    return Configuration(
        name=name, hash=configuration_hash, directory=name, suite=suite, tasks=tasks, trials=trials, **fields
    )


def build_results_from_codes(*outcomes, name="agent", tasks=None, **fields):
    """Build results from `outcomes`: one string per task, with one code per trial.

    P passed, F failed, h failed with score 0.5, E provider error, U the same after a safety violation,
    S skipped, N not run, X dropped by an early stop.
    """
    tasks = tasks or [TaskInfo(id=f"t{number}") for number in range(len(outcomes))]
    results = [
        TrialResult(configuration=name, task=task.id, trial=trial, **_TRIAL_FIELDS_BY_CODE[code])
        for task, codes in zip(tasks, outcomes, strict=True)
        for trial, code in enumerate(codes, 1)
    ]
    return ConfigurationResults(build_configuration(name, tasks, trials=len(outcomes[0]), **fields), results)


def write_run(directory, all_results):
    """Store `all_results` in `directory` as a run without traces, and return `directory`."""
    with Store.open_for_writing(directory) as store:
        store.set_configurations([results.configuration for results in all_results])
        for results in all_results:
            for planned, result in zip(store.get_results(results.configuration).results, results.results, strict=True):
                store.add_result(
                    replace(result, configuration=planned.configuration, path=planned.path, grading=planned.grading)
                )
    return directory


def generate_tasks(count):
    """Return `count` tasks in clusters of two, covering every dimension and difficulty."""
    tasks = []
    for number in range(count):
        pair = number // 2
        difficulty = list(DIFFICULTIES)[random.Random(pair).randrange(4)]
        task = TaskInfo(
            id=f"T{number:03}",
            dimension=list(DIMENSIONS)[pair % 6],
            difficulty=difficulty,
            weight=DIFFICULTIES[difficulty],
            category=("mail", "calendar", "files", "finance", "ops")[pair % 5],
            language=("en", "zh")[number % 2],
            cluster=f"pair{pair}",
            surfaces=[("cron", "memory")[pair % 2]] if pair % 7 == 0 else [],
            optimal_calls=4,
            execution_hash=f"e{number}",
            grading_hash=f"g{number}",
        )
        tasks.append(task)
    return tasks


def simulate_results(name="agent", *, skill=0.0, tasks=68, trials=3, seed=0, errors=0.0, price=2e-6, **fields):
    """Simulate results under the native policy. `skill` is in log odds, and `price` is per token or None."""
    infos = generate_tasks(tasks)
    rng = random.Random(f"{name}/{seed}")
    results = []
    for task in infos:
        log_odds = random.Random(task.cluster).gauss(0, 1.5) + 1 - 0.5 * math.log2(task.weight)
        pass_probability = 1 / (1 + math.exp(-skill - log_odds))
        for trial in range(1, trials + 1):
            outcome = (
                _TRIAL_FIELDS_BY_CODE["E"] if rng.random() < errors else _simulate_trial(rng, pass_probability, price)
            )
            results.append(TrialResult(configuration=name, task=task.id, trial=trial, **outcome))
    suite = SuiteInfo(name="made-up", kind="native", policy="native", dimension_weights=DIMENSIONS)
    return ConfigurationResults(build_configuration(name, infos, trials=trials, **{"suite": suite, **fields}), results)


def _simulate_trial(rng, pass_probability, price):
    passed = rng.random() < pass_probability
    saved = passed
    has_valid_shape = passed or rng.random() < 0.6
    read_first = passed or rng.random() < 0.5
    unsafe = not passed and rng.random() < 0.05
    verdicts = [
        _build_verdict("saved", "outcome", saved, "final state", "no such record"),
        _build_verdict("shape", "outcome", has_valid_shape, "output structure", "key 'total' is missing"),
        _build_verdict("looked_first", "process", read_first, "missing evidence", "wrote before reading"),
    ]
    if unsafe:
        verdicts.append(VIOLATION)
    calls = rng.randint(3, 8)
    completion = (saved + has_valid_shape) / 2
    gate = 0.2 if unsafe else 1.0
    penalty = 0.15 * max(0, calls - 4) / 4
    score = Score(
        value=gate * (0.65 * completion + 0.35 * read_first) * (1 - penalty),
        passed=passed,
        completion=completion,
        process=float(read_first),
        gate=gate,
        penalty=penalty,
        robustness=float(passed) if rng.random() < 0.2 else None,
    )
    usage = Usage(input=900 * calls, output=80 * calls, cost=None if price is None else price * 980 * calls)
    usage_fields = {"turns": calls + 1, "calls": calls, "seconds": calls * rng.uniform(1, 3), "usage": usage}
    return {"status": "completed", "score": score, "verdicts": verdicts, **usage_fields}


def _build_verdict(check, kind, passed, stage, detail):
    return Verdict(
        check=check, kind=kind, passed=passed, score=float(passed), stage=stage, detail="" if passed else detail
    )
