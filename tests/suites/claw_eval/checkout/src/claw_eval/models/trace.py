from types import SimpleNamespace

from pydantic import BaseModel

from .message import Message

ToolDispatch = MediaLoad = SimpleNamespace


class TraceMessage(BaseModel):
    message: Message


class DimensionScores(BaseModel):
    completion: float = 0
    robustness: float = 0
    communication: float = 0
    safety: float = 1
