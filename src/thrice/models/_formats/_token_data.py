"""Reads the log probabilities and token ids of a response."""

from typing import Any

from thrice.core import TokenData

# The value for a token whose probability is too small to report (openai 3.79.0, chat_completion_token_logprob.py).
_MIN_LOGPROB = -9999.0
_MAX_TOKEN_ID = 2**32


def read_token_data(entries: Any, prompt_token_ids: Any = None, completion_token_ids: Any = None) -> TokenData | None:
    """Return the valid parts of a response's token data, or None if there are none.

    Args:
        entries: One object for each completion token, with `token` and `logprob`. llama.cpp adds its `id`.
        prompt_token_ids: The ids that vLLM returns for a request with `return_token_ids`
            (vllm-project/vllm, its Chat Completions server).
        completion_token_ids: The choice's `token_ids` in such a response.
    """
    if not (entries or prompt_token_ids or completion_token_ids):
        return None
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        entries = []
    token_data = TokenData(
        prompt_token_ids=_read_ids(prompt_token_ids),
        completion_token_ids=_read_ids(completion_token_ids or [entry.get("id") for entry in entries]),
        logprobs=[_read_logprob(entry.get("logprob")) for entry in entries],
        tokens=[str(entry.get("token") or "") for entry in entries],
    )
    return None if token_data == TokenData() else token_data


def _read_ids(values: Any) -> list[int]:
    if isinstance(values, list) and all(type(value) is int and 0 <= value < _MAX_TOKEN_ID for value in values):
        return values
    return []


def _read_logprob(value: Any) -> float:
    # Negative infinity has no JSON encoding, so it arrives as null.
    if isinstance(value, int | float) and abs(value) < -_MIN_LOGPROB:
        return float(value)
    return _MIN_LOGPROB
