"""Prices and context windows of hosted models, from the data that `genai-prices` bundles."""

from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from thrice.core import ModelSettings, Price, Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, TieredPrices

# genai-prices 0.4.2, data.py. It has no entry for DashScope.
_CATALOG_IDS = {
    "openai": "openai",
    "anthropic": "anthropic",
    "google": "google",
    "azure": "azure",
    "openrouter": "openrouter",
    "deepseek": "deepseek",
    "moonshot": "moonshotai",
    "zhipu": "zhipuai",
}
_CATALOG_IDS_BY_HOST = {"api.z.ai": "zai"}
_FREE_MODEL_SUFFIX = ":free"


def has_price(settings: ModelSettings) -> bool:
    """Return whether the model has a `price` or a catalog price. `settings` must be resolved."""
    return get_price(settings) is not None


def estimate_cost(settings: ModelSettings, usage: Usage, request_count: int = 1) -> float | None:
    """Return the cost of the tokens of `usage` in US dollars, or None if the model's price is unknown.

    Args:
        settings: The resolved settings of the model.
        usage: The token counts. Its `cost` is ignored.
        request_count: The number of requests that `usage` sums. Their mean input size selects the price tier.
    """
    price = get_price(settings, usage.input // max(request_count, 1))
    return None if price is None else price.compute_cost(usage)


def get_price(settings: ModelSettings, input_tokens: int = 0) -> Price | None:
    """Return `settings.price`, or else the current catalog price of a request with `input_tokens`, or else None."""
    if settings.price is not None:
        return settings.price
    model = _find_catalog_model(settings.provider, settings.base_url, settings.name)
    if model is None:
        return None
    # Some prices depend on the date or on the time of day.
    rates = model.get_prices(datetime.now(UTC))
    input_rate = _select_tier(rates.input_mtok, input_tokens)
    output_rate = _select_tier(rates.output_mtok, input_tokens)
    if input_rate is None or output_rate is None:
        # The catalog has no token rates for free models, nor for routers and models that are billed in other units.
        return Price(input=0, output=0) if settings.name.endswith(_FREE_MODEL_SUFFIX) else None
    return Price(
        input=input_rate,
        output=output_rate,
        cache_read=_select_tier(rates.cache_read_mtok, input_tokens),
        cache_write=_select_tier(rates.cache_write_mtok, input_tokens),
    )


def get_catalog_context_window(settings: ModelSettings) -> int | None:
    """Return the model's context window in tokens, or None if the catalog has none. `settings` must be resolved."""
    model = _find_catalog_model(settings.provider, settings.base_url, settings.name)
    return model.context_window if model else None


@cache
def _find_catalog_model(provider: str | None, base_url: str | None, name: str) -> ModelInfo | None:
    if provider not in _CATALOG_IDS:
        return None
    from genai_prices.data_snapshot import get_snapshot

    catalog_id = _CATALOG_IDS_BY_HOST.get(urlsplit(base_url or "").netloc, _CATALOG_IDS[provider])
    try:
        _, model = get_snapshot().find_provider_model(name, None, catalog_id, None)
    except LookupError:
        return None
    return model


def _select_tier(rate: Decimal | TieredPrices | None, input_tokens: int) -> float | None:
    """Return the rate for all tokens of a request with `input_tokens` (genai-prices 0.4.2, `TieredPrices`)."""
    if rate is None:
        return None
    if isinstance(rate, Decimal):
        return float(rate)
    for tier in reversed(rate.tiers):
        if input_tokens > tier.start:
            return float(tier.price)
    return float(rate.base)
