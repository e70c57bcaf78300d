"""Checks that the links, commands, flags and examples in the manual are valid."""

import ast
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml

from support.endpoint import build_text_message, build_tool_call_message, count_assistant_turns
from thrice.cli._app import create_app
from thrice.run import Settings, run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
for_all_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def get_code_blocks(page, language):
    fenced = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text("utf-8"))
    return [block for kind, block in fenced if kind == language]


def get_prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def get_anchors(page):
    return {
        re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
        for title in re.findall(r"(?m)^#+ (.*)", get_prose(page))
    }


@for_all_pages
def test_links_and_anchors_exist(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`]*`", "", get_prose(page))):
        file = page.parent / target if target else page
        assert file.exists(), target
        assert not anchor or anchor in get_anchors(file), f"{target}#{anchor}"


def test_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[2:]} <= {*re.findall(r"docs/[\w-]+\.md", PAGES[0].read_text("utf-8"))}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "examples/github-workflow.yml"], ids=lambda page: page.name)
def test_commands_and_flags_exist(page):
    written = page.read_text("utf-8").replace("\\\n", "")
    for line in re.findall(r"(?m)(?:^ *(?:run: |\w+=\S+ |bin/)?|`)thrice ([a-z][^`#\n|>]*)", written):
        command, words = typer.main.get_command(create_app()), line.split()
        while hasattr(command, "commands") and words and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        flags = {"--help", *(flag for parameter in command.params for flag in parameter.opts)}
        assert {*re.findall(r"(?<![\w-])--[a-z][a-z-]*", line)} <= flags, line


@for_all_pages
def test_python_examples_import_what_exists(page):
    for block in get_code_blocks(page, "python"):
        for node in ast.walk(ast.parse(block)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("thrice"):
                exec(ast.unparse(node), {})


def test_example_settings_load(tmp_path):
    (tmp_path / "thrice.yaml").write_text(get_code_blocks(ROOT / "docs/running.md", "yaml")[0])
    assert [model.name for model in Settings.read(tmp_path / "thrice.yaml").models] == ["small-model", "large-model"]
    assert "compare" in yaml.safe_load((ROOT / "examples/github-workflow.yml").read_text())["jobs"]


@pytest.fixture(scope="module")
def past_runs(tmp_path_factory):
    """The existing runs that the examples refer to."""
    runs = tmp_path_factory.mktemp("manual") / "runs"
    both = [{"name": "slipping", "label": "qwen"}, {"name": "reference", "label": "glm"}]
    for name, runtimes in {"monday": "slipping", "tuesday": "reference", "matrix": both}.items():
        run(suite=ROOT / "examples/tasks", runtimes=runtimes, out=runs / name)
    for name, source in {"main": "monday", "branch": "tuesday"}.items():
        shutil.copytree(runs / source, runs / name)
    return runs


def respond_as_agent(request):
    names = [tool["function"]["name"] for tool in request.get("tools", [])]
    return (
        build_tool_call_message("get_weather", {"city": "Paris"})
        if names == ["get_weather"] and not count_assistant_turns(request)
        else build_text_message("Done.")
    )


@pytest.mark.parametrize("name", ["running", "authoring", "reports", "exports"])
def test_examples_run(name, tmp_path, endpoint, past_runs):
    """Every `sh` and `python` block of these pages, in order, against a scripted model."""
    page = ROOT / f"docs/{name}.md"
    endpoint.set_handler("my-model", respond_as_agent)
    shutil.copytree(past_runs, tmp_path / "runs")
    if name == "exports":
        shutil.copytree(past_runs / "monday", tmp_path / "runs/first")
    script = "".join(get_code_blocks(page, "sh")).replace("http://127.0.0.1:8000/v1", endpoint.url)
    script += "".join(f"{shlex.join([sys.executable, '-c', block])}\n" for block in get_code_blocks(page, "python"))
    assert "thrice" in script
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "GITHUB_STEP_SUMMARY": "summary.md"}
    process_result = subprocess.run(
        ["sh", "-exc", script], cwd=tmp_path, env=os.environ | env, capture_output=True, text=True
    )
    assert process_result.returncode == 0, process_result.stdout + process_result.stderr
