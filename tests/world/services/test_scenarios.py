"""The business rules of each bundled service, tested with the call sequences in scenarios.yaml."""

from pathlib import Path

import pytest

from thrice.common import YamlFile

pytestmark = pytest.mark.anyio

SCENARIOS = YamlFile.read(Path(__file__).with_name("scenarios.yaml")).data


def matches_expected(actual, expected):
    """Return True if `actual` equals `expected`, ignoring dictionary keys that `expected` omits."""
    if isinstance(expected, dict):
        return all(key in actual and matches_expected(actual[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(matches_expected, actual, expected, strict=True))
    return actual == expected


@pytest.mark.parametrize("name", SCENARIOS)
async def test_scenario_calls_return_expected_results(toolset_factory, name):
    toolset = toolset_factory(name)
    for tool, arguments, expected in SCENARIOS[name]:
        output = await toolset.call(f"{name}_{tool}", arguments)
        actual = output.status if isinstance(expected, int) else output.value
        assert matches_expected(actual, expected), (tool, arguments, output)


async def test_chunks_of_long_text_concatenate_to_the_original(toolset_factory):
    toolset = toolset_factory("documents")
    text = "".join(f"{number} 行\n" for number in range(2000))
    created = await toolset.call("documents_create", {"name": "Long", "text": text})
    chunks = []
    start = 0
    while start is not None:
        output = await toolset.call("documents_read", {"id": created.value["id"], "start": start})
        chunks.append(output.value["text"])
        start = output.value.get("next_start")
    assert len(chunks) == 4
    assert "".join(chunks) == text
