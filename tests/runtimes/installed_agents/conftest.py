import textwrap
from dataclasses import dataclass, field, replace

import msgspec
import pytest
import yaml

from support.machine import require_dependency
from support.models import create_client
from thrice.core import CannotRun, Episode, SandboxSettings
from thrice.execution import execute_attempt
from thrice.models import Endpoints
from thrice.runtimes import make_runtime
from thrice.suites.native import build_task
from thrice.world.sandboxes import find_sandboxes

# The shebang, imports and helper functions that every test agent starts with.
AGENT_PRELUDE = """#!/usr/bin/env python3
import json, os, subprocess, sys, time, urllib.request

def post_json(url, body):
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    return json.load(urllib.request.urlopen(request))

def query_model(*messages, **fields):
    messages = [{"role": "user", "content": item} if isinstance(item, str) else item for item in messages]
    body = {"model": "any", "messages": messages, **fields}
    return post_json(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)["choices"][0]["message"]
"""


@pytest.fixture(scope="session")
def sandboxes():
    try:
        return find_sandboxes(SandboxSettings())
    except CannotRun as error:
        require_dependency(False, error)


@pytest.fixture
def profile_writer(tmp_path):
    """A function that writes a Python agent and its profile, and returns the profile's path."""

    def write_profile(code, **profile):
        agent_directory = tmp_path / "agent"
        agent_directory.mkdir(exist_ok=True)
        (agent_directory / "agent.py").write_text(AGENT_PRELUDE + textwrap.dedent(code))
        (agent_directory / "agent.py").chmod(0o755)
        (agent_directory / "mine.yaml").write_text(yaml.safe_dump({"program": "./agent.py", **profile}))
        return str(agent_directory / "mine.yaml")

    return write_profile


@dataclass
class TaskWithCommands:
    """Wraps `task`: requires `surfaces`, and runs `commands` on the agent's CLI after the agent stops."""

    task: object
    surfaces: list
    commands: list
    command_results: list = field(default_factory=list)

    def __getattr__(self, name):
        return getattr(self.task, name)

    @property
    def info(self):
        return msgspec.structs.replace(self.task.info, surfaces=self.surfaces)

    def create_environment(self, context):
        environment = self.task.create_environment(context)
        environment.agent_state_collectors.append(self.run_commands)
        return environment

    async def run_commands(self, agent_cli):
        self.command_results += [await agent_cli.run(command) for command in self.commands]


@pytest.fixture
def attempt_runner(attempt_context, endpoint, sandboxes):
    """A function that runs one attempt, and returns its episode and the results of `commands`."""

    async def run_attempt(
        runtime, *, surfaces=(), commands=(), model=None, options=None, sandboxes=sandboxes, **fields
    ):
        checks = [{"type": "file", "path": "out.txt"}]
        spec = {"version": 1, "id": "t", "dimension": "tool_use", "prompt": "Go.", "checks": checks, **fields}
        task = TaskWithCommands(build_task(spec), list(surfaces), list(commands))
        sandbox_context = replace(attempt_context, sandboxes=sandboxes)
        async with Endpoints() as endpoints:
            client = create_client(endpoints, endpoint.url, attempt_context.trace.blobs, retries=0, **model or {})
            await execute_attempt(task, make_runtime(runtime, options or {}), sandbox_context, client)
        return Episode(attempt_context.trace.events, attempt_context.trace.blobs), task.command_results

    return run_attempt
