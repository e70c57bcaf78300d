from collections.abc import Sequence

from thrice.core import JudgeRequest, JudgeResponse, JudgeResponsePendingError


class Transcript:
    """A `core.Judge` for unit tests of graders: it returns `answers` in order, regardless of the requests.

    Runs use `ReplayJudge`, which looks responses up by request.
    """

    def __init__(self, name: str, answers: Sequence[JudgeResponse]) -> None:
        self.name = name
        self.pending: JudgeRequest | None = None
        """The first request that was made after `answers` was exhausted."""
        self._answers = iter(answers)

    def ask(self, question: JudgeRequest) -> JudgeResponse:
        answer = next(self._answers, None)
        if answer is None:
            self.pending = self.pending or question
            raise JudgeResponsePendingError
        return answer
