"""The scenario of each component: a function that exercises it and writes the results to a `ScenarioRecorder`."""

from golden.scenarios import adapters, checks, environment, runtimes, services

SCENARIOS = adapters.SCENARIOS | checks.SCENARIOS | environment.SCENARIOS | runtimes.SCENARIOS | services.SCENARIOS
