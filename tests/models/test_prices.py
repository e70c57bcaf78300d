import subprocess
import sys

import genai_prices
import pytest

from thrice.core import Message, ModelResponse, ModelSettings, Usage
from thrice.models import estimate_cost, get_catalog_context_window, has_price
from thrice.models._usage import finalize_usage

TIERED_MODEL = ModelSettings(name="claude-sonnet-4-5", provider="anthropic")


@pytest.mark.parametrize("input_tokens", [1000, 200_000, 200_001])
@pytest.mark.parametrize(
    ("provider", "base_url", "catalog_id", "name"),
    [
        ("anthropic", None, "anthropic", "claude-sonnet-4-5"),
        ("google", None, "google", "gemini-2.5-pro"),
        ("azure", None, "azure", "gpt-5"),
        ("moonshot", None, "moonshotai", "kimi-k3"),
        ("zhipu", "https://open.bigmodel.cn/api/paas/v4", "zhipuai", "glm-5"),
        ("zhipu", "https://api.z.ai/api/paas/v4", "zai", "glm-5"),
    ],
)
def test_cost_equals_that_of_the_catalog(provider, base_url, catalog_id, name, input_tokens):
    settings = ModelSettings(name=name, provider=provider, base_url=base_url)
    usage = genai_prices.Usage(
        input_tokens=input_tokens, output_tokens=70, cache_read_tokens=300, cache_write_tokens=50
    )
    expected_cost = float(genai_prices.calc_price(usage, name, provider_id=catalog_id).total_price)
    cost = estimate_cost(settings, Usage(input=input_tokens, output=70, cache_read=300, cache_write=50))
    assert cost == pytest.approx(expected_cost)


def test_tier_of_summed_usage_depends_on_the_mean_request():
    assert estimate_cost(TIERED_MODEL, Usage(input=1_000_000), request_count=10) == 3


def test_reported_cost_precedes_the_price_and_the_price_precedes_the_catalog():
    settings = ModelSettings(name=TIERED_MODEL.name, provider="anthropic", price={"input": 1, "output": 1})
    for reported_cost, expected_cost in [(0.5, 0.5), (None, 1)]:
        response = ModelResponse(message=Message.of("assistant", "a"), usage=Usage(input=10**6, cost=reported_cost))
        assert finalize_usage(response, b"{}", settings).cost == expected_cost


@pytest.mark.parametrize(
    ("provider", "name"), [(None, "gpt-5"), ("vllm", "gpt-5"), ("openai", "x"), ("openrouter", "openrouter/auto")]
)
def test_unknown_price_is_not_zero(provider, name):
    settings = ModelSettings(name=name, provider=provider)
    assert (has_price(settings), estimate_cost(settings, Usage(input=1))) == (False, None)


def test_context_window_comes_from_the_catalog():
    assert get_catalog_context_window(TIERED_MODEL) == 200_000


def test_local_model_does_not_load_the_catalog():
    program = (
        "import sys; from thrice.run import Settings, resolve_endpoints;"
        "resolve_endpoints(Settings(models=[{'name': 'x', 'provider': 'ollama'}]));"
        "print('genai_prices' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "False\n"
