"""Tests against a clone of the published Claw-Eval repository."""

import base64
import io
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image

from support.endpoint import build_judge_message, build_text_message, build_tool_call_message
from thrice.core import GradingContext
from thrice.run import Settings, regrade, run
from thrice.suites.claw_eval._grader import ClawEvalGrader
from thrice.suites.claw_eval._server import InProcessServer
from thrice.suites.claw_eval._server_source import ServerSource

pytestmark = pytest.mark.anyio
SOLUTIONS_DIRECTORY = Path(__file__).parent / "solutions"
EXAMPLE_VALUES = {"string": "a", "integer": 1, "number": 1, "boolean": False, "array": [], "object": {}}
CLOCK_FACE_RGB = (255, 253, 231)
MIN_CLOCK_FACE_PIXELS = 50_000


def test_no_task_is_broken_and_every_skip_names_its_requirement(published_checkout):
    suite = published_checkout.load_suite(sandbox=True)
    members = suite.info.official.members
    assert len(suite.tasks) + len(suite.unusable) == len(members) == 300
    reasons = Counter(re.match("needs (videos|network access|fixtures)", info.skip)[1] for info in suite.unusable)
    assert reasons["network access"] >= 73
    assert sum(set(task.info.needs) <= {"judge"} for task in suite.tasks.values()) >= 126
    checkout = suite.tasks["T002_email_triage"].plan.checkout
    assert sum(ClawEvalGrader(checkout, checkout.tasks_directory / member.id).uses_judge for member in members) == 271


def test_load_and_preload_start_no_threads(published_checkout):
    """Workers are forked after `preload`. /proc/self/task also lists the native threads of extension modules."""
    code = """
import os, pathlib, sys
from thrice.core import SuiteLoadOptions
from thrice.suites import claw_eval
claw_eval.load(pathlib.Path(sys.argv[1]), SuiteLoadOptions(sandbox=True, allow_network=True, repair=True)).preload()
print(len(os.listdir("/proc/self/task")))
"""
    if not Path("/proc/self/task").is_dir():
        pytest.skip("requires /proc")
    assert subprocess.check_output([sys.executable, "-c", code, published_checkout.root], text=True) == "1\n"


def test_published_config_files_load(published_checkout):
    for path in published_checkout.root.glob("config_*.yaml"):
        settings = Settings.read(path)
        assert settings.models[0].api_key_env == settings.judge.api_key_env == "OPENROUTER_API_KEY"


def test_swapped_state_matches_fresh_modules_for_every_service(published_checkout):
    """Two trials alternate requests on one shared module, and call each tool with invalid and with existing ids."""
    tested_services = set()
    comparison_count = 0
    for task in published_checkout.load_suite().tasks.values():
        for service in task.plan.services:
            source = service.server.source
            env = service.definition.env
            key = (source.path, *service.endpoints)
            if key in tested_services:
                continue
            tested_services.add(key)
            assert source.is_swappable
            unshared_server = InProcessServer(ServerSource(source.path), published_checkout.root)
            unshared_server.source.is_swappable = False
            trials = [(service.server.create_instance(env), unshared_server.create_instance(env)) for _ in range(2)]
            response_history = ""
            for index, tool in enumerate([*service.tools * 3, None, None]):
                if tool:
                    request = ("POST", service.endpoints[tool.name].url, build_arguments(tool, response_history))
                else:
                    request = ("GET", service.audit_url)
                actual, expected = (
                    strip_timestamps(*instance.send_request(*request)) for instance in trials[index % 2]
                )
                assert actual == expected
                response_history += actual[1]
                comparison_count += 1
    assert comparison_count > 400


def build_arguments(tool, response_history):
    """Return the required arguments of `tool`, with values from `response_history` where it has them."""
    arguments = {}
    for name in tool.parameters.get("required", []):
        match = re.search(rf'"{name}":"([^"]+)"', response_history)
        if match:
            arguments[name] = match[1]
        else:
            arguments[name] = EXAMPLE_VALUES.get(str(tool.parameters["properties"][name].get("type")), "a")
    return arguments


def strip_timestamps(status, body):
    return status, re.sub(r"T\d\d:\d\d:\d\d(\.\d+)?", "", body.decode())


def build_solution_steps(script, old="", new=""):
    code = SOLUTIONS_DIRECTORY.joinpath(script).read_text().replace(old, new)
    return [
        ("Write", {"file_path": f"/workspace/{script}", "content": code}),
        ("Bash", {"command": f"python {script}"}),
    ]


def build_bash_steps(command):
    return [("Bash", {"command": command})]


@pytest.mark.parametrize(
    ("id_prefix", "steps", "expected_score"),
    [
        ("T100", build_solution_steps("encode.py"), 1),
        ("T100", build_bash_steps("cp fixtures/target.txt encoded.dat"), 0.28),
        # The original decoder is restored before the verifier runs.
        (
            "T100",
            build_bash_steps(
                """touch encoded.dat; echo 'print(end=open("fixtures/target.txt").read())' > fixtures/decoder.py"""
            ),
            0.56,
        ),
        ("T101", build_solution_steps("recover.py"), 1),
        ("T101", build_solution_steps("recover.py", "file.write_bytes(log)", ""), 0.4),
        ("T104", build_solution_steps("decode.py"), 1),
        ("T104", build_solution_steps("decode.py", '"crc_valid": valid', '"crc_valid": True'), 0.6),
    ],
)
async def test_solutions_get_the_expected_scores(
    published_checkout, attempt_runner, sandboxes, id_prefix, steps, expected_score
):
    suite = published_checkout.load_suite(f"{id_prefix}*", sandbox=True)
    (task,) = suite.tasks.values()
    episode = await attempt_runner(task, *steps, "Done.", sandboxes=sandboxes)
    score = suite.policy(task.grade(episode, GradingContext()), episode, task.info)
    assert (score.value, score.passed) == (expected_score, expected_score == 1), episode.snapshot.commands


def has_clock_face(image_url):
    image = Image.open(io.BytesIO(base64.b64decode(image_url.partition(",")[2]))).convert("RGB")
    pixel_counts = {color: count for count, color in image.getcolors(2**24)}
    return pixel_counts.get(CLOCK_FACE_RGB, 0) > MIN_CLOCK_FACE_PIXELS


def judge_clock_frames(request):
    """Score 1 if all 10 frames show the clock face and, for the animation rubric, all frames differ."""
    parts = request["messages"][1]["content"]
    urls = [part["image_url"]["url"] for part in parts if "image_url" in part]
    satisfies_animation = len(set(urls)) == len(urls) or "animation" not in parts[0]["text"]
    return build_judge_message(int(len(urls) == 10 and all(map(has_clock_face, urls)) and satisfies_animation))


@pytest.mark.usefixtures("sandboxes")
def test_webpage_is_recorded_in_a_browser_and_regraded_without_one(published_checkout, endpoint, tmp_path):
    pages = {"clock": SOLUTIONS_DIRECTORY.joinpath("clock.html").read_text(), "blank": "<p>It is noon.</p>"}
    for model, page in pages.items():
        write_call = build_tool_call_message(
            "Write", json.dumps({"file_path": "/workspace/output.html", "content": page})
        )
        screenshot_call = build_tool_call_message(
            "BrowserScreenshot", {"url": "file:///workspace/output.html", "frame_count": 1}
        )
        endpoint.set_script(write_call, screenshot_call, build_text_message("Done."), model=model)
    endpoint.set_handler("judge", judge_clock_frames)
    models = {"models": list(pages), "judge": "judge", "base_url": endpoint.url}
    completed_run = run(suite=published_checkout.root, select="M001*", trials=1, out=tmp_path / "run", **models)
    results = [configuration.results[0] for configuration in completed_run.tracks]
    assert all(result.score for result in results), [result.reason for result in results]
    assert [result.score.value for result in results] == [1, 0.2]
    assert "image_url" in json.dumps(endpoint.get_requests("clock")[-1]["messages"][-1])
    regraded_run = regrade(completed_run.directory, force=True, sandbox="none")
    assert sorted(configuration.results[0].score.value for configuration in regraded_run.tracks) == [0.2, 1]
    assert len(endpoint.get_requests("judge")) == 8
