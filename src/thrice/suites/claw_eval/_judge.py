"""The `judge` argument of a grader: builds requests with the checkout's prompts, and sends them to Thrice's judge."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any, Literal, NoReturn

from thrice.common import hash_values
from thrice.core import Blobs, GraderError, Json, Judge, JudgeRequest, JudgeResponse, JudgeResponsePendingError
from thrice.suites.claw_eval._capture import build_chat_client, capture_request, parse_messages
from thrice.suites.claw_eval._checkout import Checkout

MAX_RAW_ANSWERS = 3


class GraderAbortedError(BaseException):
    """Unwinds a grader, bypassing its `except Exception` clauses. The cause is in `JudgeProxy.failure`."""


class JudgeProxy:
    """Replaces the checkout's `LLMJudge` for one call of `grade`.

    Each `JudgeRequest` depends only on the grader's request and on how often it has sent that same request, not on the
    order of requests. Once `failure` is set, the grader's return value must be discarded.
    """

    def __init__(self, checkout: Checkout, judge: Judge | None, blobs: Blobs) -> None:
        self.model_id = judge.name if judge else ""
        self.client = build_chat_client(self._create_completion)
        self.answers: list[tuple[str, JudgeResponse]] = []
        """The rubric and answer of each question that the grader received an answer to."""
        self.failure: JudgeResponsePendingError | GraderError | None = None
        self._checkout = checkout
        self._judge = judge
        self._blobs = blobs
        self._request_counts: Counter[str] = Counter()
        self._original_judge = checkout.judge.LLMJudge(model_id=self.model_id)

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._original_judge, name)
        return partial(self._evaluate_rubric, member) if name.startswith("evaluate") else member

    def _evaluate_rubric(self, method: Callable[..., object], *args: Any, **kwargs: Any) -> Any:
        """Implement an `evaluate*` method of `LLMJudge`, by capturing the request that `method` builds."""
        answer = self._query_judge(capture_request(method, *args, **kwargs), "score")
        named_arguments = dict(zip(method.__code__.co_varnames[1:], args, strict=False)) | kwargs
        self.answers.append((str(named_arguments.get("rubric", "")), answer))
        return self._checkout.judge.JudgeResult(score=answer.score, reasoning=answer.reasoning)

    def _create_completion(self, **request: Any) -> Any:
        """Implement `client.chat.completions.create`. A repeated request indicates a parse failure in the grader."""
        key = hash_values(request["messages"])
        retry_count = self._request_counts[key]
        self._request_counts[key] += 1
        if retry_count >= MAX_RAW_ANSWERS:
            self._abort_grader(GraderError(f"the grader could not parse any of the judge's {retry_count} answers"))
        answer = self._query_judge(request, "text", retry_count)
        if not answer.text.strip():
            return self._create_completion(**request)
        self.answers.append(("", answer))
        return SimpleNamespace(choices=[SimpleNamespace(message=SimpleNamespace(content=answer.text))])

    def _query_judge(self, request: Json, expects: Literal["score", "text"], retry_count: int = 0) -> JudgeResponse:
        if self.failure:
            raise GraderAbortedError
        if self._judge is None:
            self._abort_grader(GraderError("the grader requires a judge, but the run has none; set --judge-model"))
        try:
            question = JudgeRequest(
                messages=parse_messages(request, self._blobs),
                expects=expects,
                temperature=request.get("temperature"),
                max_output_tokens=request.get("max_tokens"),
                again=retry_count,
            )
            return self._judge.ask(question)
        except (JudgeResponsePendingError, GraderError) as error:
            self._abort_grader(error)
        except (OSError, ValueError, LookupError, TypeError) as error:
            failure = GraderError(f"cannot send the grader's judge request: {self._checkout.describe_error(error)}")
            failure.__cause__ = error
            self._abort_grader(failure)

    def _abort_grader(self, failure: JudgeResponsePendingError | GraderError) -> NoReturn:
        if self.failure is None:
            self.failure = failure
        raise GraderAbortedError
