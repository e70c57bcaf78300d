import pytest

from support.suites import SOLUTION, write_task
from thrice.run import run


@pytest.fixture
def suite(tmp_path):
    return write_task(tmp_path / "suite", "a")


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run_suite(suite, output_directory, endpoint):
    """Run `suite` into `output_directory` with a model that solves it, and return the first configuration's results."""
    endpoint.set_script(*SOLUTION)

    def run_with_defaults(**fields):
        defaults = {"suite": suite, "out": output_directory, "base_url": endpoint.url, "trials": 1, "sandbox": "none"}
        return run(**{**defaults, "models": [{"name": "agent", "retries": 0}], **fields}).tracks[0]

    return run_with_defaults
