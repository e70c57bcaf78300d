"""The messages between `RayExecutor` and its actors. They carry file contents, because no disk is shared."""

import re
from dataclasses import dataclass

from ray import ObjectRef

from thrice.core import AttemptEndEvent, Blobs
from thrice.execution._messages import Grade, GradeRequest, LoadRequest, ModelRequest, PendingJudgeRequest
from thrice.execution._rpc import RemoteFailure

_SHA256 = re.compile(rb"\b[0-9a-f]{64}\b")


@dataclass(frozen=True)
class SuiteArchive:
    """A suite directory in Ray's object store. A node fetches it only if its cache lacks `content_hash`."""

    content_hash: str
    content: ObjectRef[bytes]


@dataclass(frozen=True)
class RemoteLoadRequest:
    request: LoadRequest
    archive: SuiteArchive | None
    """None for a bundled suite. Otherwise the `suite` setting is a path inside this archive."""


@dataclass(frozen=True)
class ModelCall:
    """The attempt waits for `RayWorkerActor.complete_model_call` with this `call_id`."""

    call_id: int
    request: ModelRequest


@dataclass(frozen=True)
class ModelCallCancellation:
    call_id: int


@dataclass(frozen=True)
class AttemptUpdate:
    """One item in the stream of an attempt. Store `trace_lines` and `blobs` before acting on `event`."""

    trace_lines: bytes
    blobs: list[bytes]
    event: ModelCall | ModelCallCancellation | AttemptEndEvent | RemoteFailure


@dataclass(frozen=True)
class RemoteGradeRequest:
    request: GradeRequest
    traces: list[bytes]
    """The content of `request.trace_paths`."""
    required_blobs: set[str]
    blobs: list[bytes]
    """The content of those `required_blobs` that the actor has reported missing."""


@dataclass(frozen=True)
class MissingBlobsResponse:
    """The actor needs the content of these blobs before it can grade."""

    hashes: set[str]


@dataclass(frozen=True)
class RemoteGradeResponse:
    outcome: Grade | PendingJudgeRequest
    blobs: list[bytes]
    """The blobs that the grader created for `outcome`, such as images for the judge."""


def find_referenced_blobs(content: bytes, blobs: Blobs) -> set[str]:
    """Return every hash in the JSON `content` that is stored in `blobs`.

    The search is textual because suite adapters may refer to blobs from untyped event data.
    """
    candidates = {candidate.decode() for candidate in set(_SHA256.findall(content))}
    return {candidate for candidate in candidates if blobs.get_path(candidate).exists()}
