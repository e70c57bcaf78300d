import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from support.endpoint import ScriptedEndpoint
from support.machine import require_dependency
from thrice.core import AttemptContext, Blobs, CannotRun, SandboxSettings, TraceRecorder
from thrice.world.sandboxes import find_sandboxes

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

# A shell starts background jobs with Ctrl-C ignored, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _no_real_endpoints(monkeypatch):
    """No test may use the developer's keys or proxies, or fall back on a hosted endpoint."""
    for name in list(os.environ):
        if name.upper().endswith(("_API_KEY", "_BASE_URL", "_PROXY")):
            monkeypatch.delenv(name)
    for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
        monkeypatch.setenv(name, "http://127.0.0.1:0/unset")


@pytest.fixture(autouse=True)
def _no_real_secrets(monkeypatch, tmp_path_factory):
    """Holdouts store their seeds and access logs under XDG_DATA_HOME."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.getbasetemp() / "data"))


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def endpoint():
    server = ScriptedEndpoint()
    yield server
    server.close()


@pytest.fixture
def attempt_context(tmp_path):
    return AttemptContext(trial=1, seed=1, trace=TraceRecorder(Blobs(tmp_path / "blobs")), scratch=tmp_path / "scratch")


@pytest.fixture(scope="session")
def sandboxes():
    try:
        return find_sandboxes(SandboxSettings(kind="bubblewrap"))
    except CannotRun as error:
        return require_dependency(False, error)


@pytest.fixture(scope="session")
def peers():
    """The directory that holds clones of claw-eval and ClawProBench."""
    if "THRICE_PEERS" not in os.environ:
        pytest.skip("set THRICE_PEERS to the directory of the public suites' clones")
    return Path(os.environ["THRICE_PEERS"])
