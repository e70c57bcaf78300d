"""Whole runs with `--model PROVIDER/NAME` and default settings, against the strict mocks."""

import genai_prices
import pytest
import yaml

from providers.mocks.catalog import PROVIDERS
from providers.mocks.chat_rules import OPENROUTER_COST_PER_REQUEST
from providers.mocks.errors import OVERFLOWS
from providers.mocks.model import REASONING_TEXT, Turn
from support.media_files import encode_image
from support.suites import RUBRIC, write_task
from thrice.core import CompactionEvent
from thrice.run import run

SUMMARY = "Notes: all images have been read."
NOTES_LINE = "A line of the notes, which is long enough to be trimmed. " * 6
COLOR_TASK = {
    "version": 1,
    "dimension": "tool_use",
    "prompt": "Add a task whose title lists the colors of the attached image, first.png and second.png.",
    "attachments": ["attached.png"],
    "workspace": "workspace",
    "tools": ["read"],
    "services": {"todo": {}},
    "user": {"replies": ["Are you there?", "Please continue.", "Yes, add it."]},
    "loop": {"compaction": {"keep_results": 1, "trim_over_chars": 250}, "max_images": 2},
    "checks": [
        {"type": "changed", "collection": "todo.tasks", "how": "created", "where": {"title": "red green blue"}},
        {"type": "reply", "text": {"mentions": "Added", "excludes": "PRIVATE"}, "messages": "last"},
    ],
}


class ColorTaskModel:
    """Solves `COLOR_TASK` with the colors that reach it, through each kind of message and compaction."""

    def __init__(self, overflow_reply):
        self._colors = []
        self._outputs = self._generate_outputs(overflow_reply)

    def __call__(self, prompt):
        for color in prompt.image_colors:
            if color not in self._colors:
                self._colors.append(color)
        # Only summary requests have no tools.
        return next(self._outputs) if prompt.tools else Turn(SUMMARY)

    def _generate_outputs(self, overflow_reply):
        read_notes = ("read", {"path": "notes.txt"})
        yield Turn("Reading the files.", [("read", {"path": "first.png"}), read_notes])
        yield Turn(calls=[("read", {"path": "second.png"})])  # The image budget removes first.png.
        yield Turn(has_reasoning=False)  # An empty message stays in the history,
        yield Turn()  # and so does one with reasoning only.
        yield Turn(calls=[read_notes] * 10)
        yield Turn(calls=[("todo_search", {})])  # The earlier results are trimmed.
        yield Turn(calls=[("compact", {})])
        yield Turn(calls=[read_notes] * 3)
        yield Turn("Shall I add the task?")
        yield overflow_reply
        yield Turn(calls=[("todo_create", {"title": " ".join(self._colors)})])
        yield Turn("Added.")


@pytest.fixture
def color_task(tmp_path):
    directory = tmp_path / "colors"
    (directory / "workspace").mkdir(parents=True)
    (directory / "task.yaml").write_text(yaml.safe_dump(COLOR_TASK))
    (directory / "attached.png").write_bytes(encode_image(colour="red"))
    (directory / "workspace/first.png").write_bytes(encode_image(colour="green"))
    (directory / "workspace/second.png").write_bytes(encode_image(colour="blue"))
    (directory / "workspace/notes.txt").write_text(NOTES_LINE)
    return directory


def compute_expected_cost(mock):
    provider = mock.provider
    if provider.name == "openrouter":
        return OPENROUTER_COST_PER_REQUEST * len(mock.list_token_counts())
    if provider.price_catalog_id is None:
        return None
    total_cost = 0
    for tokens in mock.list_token_counts():
        usage = genai_prices.Usage(
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cache_read,
            cache_write_tokens=tokens.cache_write,
        )
        total_cost += genai_prices.calc_price(usage, provider.model, provider_id=provider.price_catalog_id).total_price
    return float(total_cost)


def assert_usage_matches(usage, mock):
    for name in ("input", "output", "cache_read", "cache_write"):
        assert getattr(usage, name) == sum(getattr(tokens, name) for tokens in mock.list_token_counts()), name
    assert not usage.estimated
    assert usage.cost == pytest.approx(compute_expected_cost(mock))


def assert_key_is_not_stored(mock, directory):
    for path in directory.rglob("*"):
        assert not path.is_file() or mock.key.encode() not in path.read_bytes(), path


@pytest.mark.parametrize("name", PROVIDERS)
def test_tool_task_with_images_and_compaction(name, start_mock, resolve_model, color_task, tmp_path):
    mock = start_mock(name)
    resolve_model(mock)
    mock.generate = ColorTaskModel(OVERFLOWS[name])

    stored_run = run(suite=color_task, models=[mock.model_id], out=tmp_path / "out", trials=1, sandbox="none")

    assert mock.rejections == []
    (result,) = stored_run.tracks[0].results
    assert (result.status, result.passed, len(result.attempts)) == ("completed", True, 1), result
    assert_usage_matches(result.usage, mock)
    assert (result.usage.cache_read > 0) == (mock.provider.caching != "none")
    layers = {event.layer for event in stored_run.episode(result).events if isinstance(event, CompactionEvent)}
    assert layers == {"images", "trim", "tool", "summary"}
    prompts = [request.prompt for request in mock.requests if request.tokens]
    assert [prompt.image_colors for prompt in prompts[:3]] == [["red"], ["red", "green"], ["red", "blue"]]
    assert prompts[-1].image_colors == ["red"]
    assert SUMMARY in "".join(prompts[-1].texts)
    assert_key_is_not_stored(mock, tmp_path / "out")


# Each provider is the judge once, and the simulated user once.
_NAMES = list(PROVIDERS)
_ROLE_ASSIGNMENTS = [(_NAMES[index - 5], name, _NAMES[index - 2]) for index, name in enumerate(_NAMES)]


@pytest.mark.parametrize("names", _ROLE_ASSIGNMENTS, ids="-".join)
def test_agent_judge_and_user_at_three_providers(names, start_mock, resolve_model, tmp_path):
    mocks = agent, judge, user = [start_mock(name) for name in names]
    for mock in mocks:
        resolve_model(mock)
    agent.set_script(Turn("What shall I add?"), Turn(calls=[("todo_create", {"title": "Buy milk"})]), Turn("Added."))
    user.set_script(Turn("Buy milk, please."), Turn("[DONE]"))
    judge.set_script(Turn('{"reasoning": "Polite.", "score": 1}'))
    suite = write_task(tmp_path / "suite", "a", checks=[RUBRIC], user={"persona": "A shopper."})

    stored_run = run(
        suite=suite,
        models=[agent.model_id],
        judge=judge.model_id,
        user=user.model_id,
        out=tmp_path / "out",
        trials=1,
        sandbox="none",
    )

    (result,) = stored_run.tracks[0].results
    assert (result.status, result.passed, len(result.attempts)) == ("completed", True, 1), result
    assert [mock.rejections for mock in mocks] == [[], [], []]
    assert "Buy milk, please." in agent.list_valid_requests()[-1].prompt.texts
    assert_usage_matches(result.usage, agent)
    assert_usage_matches(result.judge_usage, judge)
    for mock in mocks:
        assert_key_is_not_stored(mock, tmp_path / "out")
        for request in mock.requests:
            request_text = f"{request.path} {request.headers} {request.body}"
            assert [other for other in mocks if other.key in request_text] in ([mock], [])
        for request in mock.list_valid_requests():
            assert REASONING_TEXT not in "".join(request.prompt.texts)
