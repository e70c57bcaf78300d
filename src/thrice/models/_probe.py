"""Tests whether a model supports the features that a run requires."""

from msgspec import Struct

from thrice.core import LimitReached, Message, Model, ModelResponse, ProviderError, Text, ToolSpec

_WEATHER_TOOL = ToolSpec(
    "get_weather",
    "Get the weather in a city.",
    {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
)
_MAX_OUTPUT_TOKENS = 2048
_MAX_QUOTED_CHARS = 120


class ProbeResult(Struct, frozen=True):
    """The result of testing one feature of a model."""

    check: str
    """The feature: `answers`, `usage`, `tool call` or `tool result`."""
    ok: bool
    detail: str


async def probe_model(model: Model, *, tools: bool = True) -> list[ProbeResult]:
    """Send up to three short requests to `model`.

    Args:
        model: The model to test for `answers` and `usage`.
        tools: Whether to test `tool call` and `tool result` too.

    Returns:
        One result for each feature that was tested. A failed request or an invalid tool call ends the probe.
    """
    results: list[ProbeResult] = []
    current_check = "answers"
    try:
        prompt = Message.of("user", "Reply with one word: ready")
        response = await model.complete([prompt], max_output_tokens=_MAX_OUTPUT_TOKENS)
        results += [_check_text_response(response), _check_usage(response)]
        if not tools:
            return results

        current_check = "tool call"
        history = [Message.of("user", "What is the weather in Paris? Use the tool.")]
        response = await model.complete(history, [_WEATHER_TOOL], temperature=0, max_output_tokens=_MAX_OUTPUT_TOKENS)
        results.append(_check_tool_call(response))
        if not results[-1].ok:
            return results

        current_check = "tool result"
        history.append(response.message)
        for call in response.message.calls:
            history.append(Message(role="tool", call_id=call.id, content=[Text("17 C, rain")]))
        await model.complete(history, [_WEATHER_TOOL], temperature=0, max_output_tokens=_MAX_OUTPUT_TOKENS)
        results.append(ProbeResult(current_check, True, "accepted"))
    except (ProviderError, LimitReached) as error:
        results.append(ProbeResult(current_check, False, str(error)))
    return results


def _check_text_response(response: ModelResponse) -> ProbeResult:
    if response.message.text.strip():
        return ProbeResult("answers", True, f"in {response.seconds:.2f} s")
    return ProbeResult("answers", False, f"the response has no text (finish reason: {response.finish})")


def _check_usage(response: ModelResponse) -> ProbeResult:
    usage = response.usage
    if usage.estimated:
        return ProbeResult("usage", False, "not reported, so tokens and cost are estimated from the text length")
    detail = f"{usage.input} input tokens, {usage.output} output tokens"
    if usage.cost is None:
        detail += "; no price is set, so cost is unknown"
    return ProbeResult("usage", True, detail)


def _check_tool_call(response: ModelResponse) -> ProbeResult:
    if not response.message.calls:
        text = response.message.text[:_MAX_QUOTED_CHARS]
        detail = f"expected a tool call, got the text {text!r}; check the server's chat template and tool parser"
        return ProbeResult("tool call", False, detail)
    call = response.message.calls[0]
    is_valid = call.name == _WEATHER_TOOL.name and isinstance(call.arguments.get("city"), str)
    return ProbeResult("tool call", is_valid, call.problem or f"{call.name}({call.arguments})")
