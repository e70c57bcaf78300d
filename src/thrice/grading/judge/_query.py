"""Sends one request to the judge model."""

import asyncio
import statistics
from dataclasses import dataclass, field

from msgspec.structs import replace

from thrice.core import (
    Exchange,
    InfraError,
    JudgeRequest,
    JudgeResponse,
    LimitReached,
    Message,
    Misconfigured,
    Model,
    ProviderError,
    Usage,
)
from thrice.grading.judge._parsing import UnusableResponseError, parse_response

MAX_REQUESTS_PER_SAMPLE = 3
"""After this many unusable responses, the sample is an error."""

_SCORE_SCHEMA = {
    "type": "object",
    "properties": {"reasoning": {"type": "string"}, "score": {"type": "number"}},
    "required": ["reasoning", "score"],
    "additionalProperties": False,
}
_FORMAT_INSTRUCTIONS = {
    "score": 'Reply with one JSON object and nothing else: "reasoning" (a string) and "score" (a number from 0 to 1).',
    "json": "Reply with one valid JSON object, in the form that was asked for, and nothing else.",
    "text": "Reply in the form that was asked for.",
}


@dataclass
class _JudgeSampleResult:
    replies: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    answer: JudgeResponse | None = None
    error: Exception | None = None


async def consult(model: Model, question: JudgeRequest, *, rolls: int, key: str) -> Exchange:
    """Send `question` to the judge `model`, and return an exchange that contains every response.

    Args:
        model: The judge.
        question: The request.
        rolls: The number of samples of a score. The result is their median, and every sample must be usable.
        key: The key under which the exchange is stored.

    Returns:
        An exchange with an `answer`, or with an `error` if the judge failed.

    Raises:
        Misconfigured: The judge's API key, URL or model name is invalid.
    """
    if rolls > 1 and question.expects == "score":
        samples = await asyncio.gather(*(_request_sample(model, question) for _ in range(rolls)))
    else:
        samples = [await _request_sample(model, question)]
    errors = [sample.error for sample in samples if sample.error]
    for error in errors:
        if isinstance(error, Misconfigured):
            raise error
    return Exchange(
        key=key,
        question=question,
        replies=[reply for sample in samples for reply in sample.replies],
        answer=None if errors else _select_median([sample.answer for sample in samples if sample.answer]),
        error=f"the judge gave no verdict: {errors[0]}" if errors else "",
        usage=sum((sample.usage for sample in samples), Usage()),
    )


async def _request_sample(model: Model, question: JudgeRequest) -> _JudgeSampleResult:
    sample = _JudgeSampleResult()
    messages = question.messages
    max_output_tokens = question.max_output_tokens
    for _ in range(MAX_REQUESTS_PER_SAMPLE):
        try:
            response = await model.complete(
                messages,
                temperature=question.temperature,
                max_output_tokens=max_output_tokens,
                schema=_SCORE_SCHEMA if question.expects == "score" else None,
            )
        except (ProviderError, LimitReached, InfraError) as error:
            sample.error = error
            break
        sample.replies.append(response.message.text)
        sample.usage += response.usage
        try:
            if response.finish in ("length", "filtered"):
                raise UnusableResponseError(
                    "it was cut short" if response.finish == "length" else "a content filter stopped it"
                )
            sample.answer, sample.error = parse_response(response.message.text, question), None
            break
        except UnusableResponseError as error:
            sample.error = UnusableResponseError(
                f"{MAX_REQUESTS_PER_SAMPLE} replies were unusable; of the last, {error}"
            )
            # Change the request: at temperature 0, the same request would get the same response.
            messages = _append_note(
                question, f"An earlier reply could not be used: {error}. {_FORMAT_INSTRUCTIONS[question.expects]}"
            )
            if max_output_tokens and response.finish == "length":
                max_output_tokens *= 2
    return sample


def _append_note(question: JudgeRequest, note: str) -> list[Message]:
    """Append `note` to the last user message, because some chat templates reject consecutive user messages."""
    *earlier_messages, last_message = question.messages
    note_message = Message.of("user", f"\n{note}")
    if last_message.role == "user":
        return [*earlier_messages, replace(last_message, content=last_message.content + note_message.content)]
    return [*question.messages, note_message]


def _select_median(answers: list[JudgeResponse]) -> JudgeResponse:
    scores = [answer.score for answer in answers if answer.score is not None]
    if not scores:
        return answers[0]
    median = statistics.median(scores)
    nearest = min(answers, key=lambda answer: abs((answer.score or 0) - median))
    return replace(nearest, score=median, rolls=scores, spread=max(scores) - min(scores))
