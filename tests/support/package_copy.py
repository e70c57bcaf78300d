"""A copy of the thrice package, which tests edit to simulate an upgrade."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import thrice
from thrice.grading.policies import compute_native_score

_PRINT_TASK_INFOS = """
import sys, msgspec
from thrice.core import SuiteLoadOptions
from thrice.suites import load_suite

suite = load_suite(sys.argv[1], SuiteLoadOptions(sandbox=True, container=True))
infos = [*(task.info for task in suite.tasks.values()), *suite.unusable]
print(msgspec.json.encode({info.id: info for info in infos}).decode())
"""


class PackageCopy:
    """Copies the package into `parent_directory`, and runs subprocesses that import the copy."""

    def __init__(self, parent_directory):
        self.directory = shutil.copytree(Path(thrice.__file__).parent, parent_directory / "thrice")
        # The copy starts with the released version of every component, so that tests see only their own increments.
        policy_path = self.get_source_path(compute_native_score)
        source = re.sub(r"(?m)^(NATIVE_POLICY_VERSION = )\d+", r"\g<1>1", policy_path.read_text("utf-8"))
        policy_path.write_text(source, "utf-8")

    def increment_version(self, original_class):
        """Increment the `version` attribute that `original_class` declares."""
        path = self.get_source_path(original_class)
        pattern = rf"(?ms)(^class {original_class.__name__}\b.*?^    version\b[^=\n]*= )(\d+)"
        source, count = re.subn(
            pattern, lambda match: f"{match[1]}{int(match[2]) + 1}", path.read_text("utf-8"), count=1
        )
        assert count == 1
        path.write_text(source, "utf-8")

    def get_source_path(self, original_object):
        """Return the copy of the module that defines `original_object`."""
        return self.directory.parent.joinpath(*original_object.__module__.split(".")).with_suffix(".py")

    def run_cli(self, *arguments):
        return self._run_python("-m", "thrice", *arguments)

    def load_task_infos(self, suite_name):
        """Return the `TaskInfo` of each task in the suite as JSON, by task id."""
        process = self._run_python("-c", _PRINT_TASK_INFOS, suite_name)
        assert process.returncode == 0, process.stderr
        return json.loads(process.stdout)

    def _run_python(self, *arguments):
        variables = os.environ | {"PYTHONPATH": str(self.directory.parent), "COLUMNS": "200"}
        return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, env=variables)
