import json
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
import typer

from support.machine import run_thrice
from support.results import build_results_from_codes, write_run
from thrice.cli._app import create_app
from thrice.report.viewer import Viewer

# Runs the command line, and then logs one record at each of two levels.
LOGGING_SCRIPT = """
import logging
from thrice.cli import main

try:
    main()
finally:
    logging.getLogger("thrice.example").debug("debug record")
    logging.getLogger("thrice.example").warning("warning record")
"""


def iter_commands(command):
    yield command
    for subcommand in getattr(command, "commands", {}).values():
        yield from iter_commands(subcommand)


def run_logging_script(directory, *arguments):
    write_run(directory / "run", [build_results_from_codes("P")])
    command = [sys.executable, "-c", LOGGING_SCRIPT, *arguments]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, check=True)


def test_every_command_accepts_verbose():
    commands = list(iter_commands(typer.main.get_command(create_app())))
    assert {"run", "holdout", "verify", "clean"} <= {command.name for command in commands}
    for command in commands:
        assert [parameter.opts for parameter in command.params].count(["--verbose"]) == 1, command.name


@pytest.mark.parametrize(
    "arguments", ["--verbose report run --json", "report run --json --verbose", "--verbose report --verbose run --json"]
)
def test_verbose_prints_each_record_once_to_stderr(tmp_path, arguments):
    process = run_logging_script(tmp_path, *arguments.split())
    assert process.stderr.count("DEBUG thrice.example: debug record\n") == 1
    assert process.stderr.count("WARNING thrice.example: warning record\n") == 1
    assert len(json.loads(process.stdout)["suites"]) == 1


def test_logging_prints_nothing_without_verbose(tmp_path):
    assert run_logging_script(tmp_path, "report", "run", "--json").stderr == ""


def test_verbose_prints_the_traceback_and_its_cause_before_the_error_message(tmp_path):
    run_directory = write_run(tmp_path / "run", [build_results_from_codes("P")])
    with Viewer([run_directory]) as viewer:
        arguments = ["view", run_directory, "--port", urlsplit(viewer.url).port]
        process, verbose_process = run_thrice(*arguments), run_thrice(*arguments, "--verbose")
    assert (process.returncode, verbose_process.returncode) == (2, 2)
    [message] = process.stderr.splitlines()
    assert verbose_process.stderr.splitlines()[-1] == message
    for expected in ("Traceback (most recent call last)", "OSError: ", "was the direct cause", "InputError: "):
        assert expected in verbose_process.stderr


def test_verbose_traceback_has_no_local_variables(tmp_path):
    api_key = "sk-local-variable-0123456789"
    (tmp_path / "thrice.yaml").write_text(f"models: [{{name: agent, api_key: {api_key}}}]\n")
    arguments = ["run", "--config", "thrice.yaml", "--judge-base-url", "http://127.0.0.1:0/v1", "--verbose"]
    process = run_thrice(*arguments, cwd=tmp_path)
    assert "Traceback" in process.stderr
    assert "--judge-base-url needs --judge-model" in process.stderr
    assert api_key not in process.stdout + process.stderr
