"""The judge that is passed to graders in a run, which replays recorded responses."""

import hashlib
from collections.abc import Mapping

from thrice.core import JudgeRequest, JudgeResponse, JudgeResponsePendingError
from thrice.models import encode_json


class ReplayJudge:
    """A `core.Judge` for one call of a grader. It looks up recorded responses by the content of the request.

    Check `pending` after the grader returns, because the grader may have caught `JudgeResponsePendingError`.

    Args:
        name: The name of the judge model.
        responses: The recorded responses, by the `pending_key` of their requests.
    """

    def __init__(self, name: str, responses: Mapping[str, JudgeResponse]) -> None:
        self.name = name
        self.pending: JudgeRequest | None = None
        """The first request that had no recorded response."""
        self.pending_key = ""
        self.replay_count = 0
        self._responses = responses

    def ask(self, question: JudgeRequest) -> JudgeResponse:
        try:
            key = hashlib.sha256(encode_json(question)).hexdigest()
        except TypeError, ValueError:
            # Raised inside the grader, this error would be attributed to the agent. Storing `pending` reports it.
            key = ""
        if key in self._responses:
            self.replay_count += 1
            return self._responses[key]
        if self.pending is None:
            self.pending, self.pending_key = question, key
        raise JudgeResponsePendingError
