import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.machine import require_dependency
from support.podman import build_unprivileged_command


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already run as an ordinary user")
@pytest.mark.timeout(500)
@pytest.mark.parametrize("kind", ["bubblewrap", "docker"])
def test_contract_tests_pass_as_an_unprivileged_user(kind):
    require_dependency(shutil.which("bwrap") and shutil.which("setpriv"), "bubblewrap and setpriv")
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        os.chown(home, 65534, 65534)
        env = {"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home, "CI": os.environ.get("CI", "")}
        test_files = [Path(__file__).with_name(name) for name in ("test_contract.py", "test_docker.py")]
        command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", kind, *test_files]
        result = subprocess.run(build_unprivileged_command(command), env=env, cwd=home, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    if " passed" not in result.stdout:
        pytest.skip(result.stdout)
