"""The system prompt and the first user message of a task."""

from datetime import datetime

from thrice.core import Message
from thrice.suites.native._spec import TaskSpec

SYSTEM_PROMPT_VERSION = 1
"""Increment this when the system prompt of any task changes, so that holdouts can report the difference."""

_ENGLISH = {
    "role": "You are an assistant who works for the user with the tools given. It is now {weekday} {time} ({zone}).",
    "files": "Your files are in the workspace; give paths relative to it.",
    "alone": "The user cannot answer while you work. End with a message that tells them the result.",
    "user": "If you need something from the user, ask, and they will answer. End by telling them the result.",
    "weekdays": "Monday Tuesday Wednesday Thursday Friday Saturday Sunday",
}
_CHINESE = {
    "role": "你是一名助理，使用提供的工具替用户办事。现在是 {time}，{weekday}（{zone}）。",
    "files": "你的文件都在工作区里，请使用相对于工作区的路径。",
    "alone": "你工作期间用户无法回复。结束时请用中文告诉用户结果。",
    "user": "需要用户提供信息时可以提问，用户会回答。结束时请用中文告诉用户结果。",
    "weekdays": "星期一 星期二 星期三 星期四 星期五 星期六 星期日",
}


def build_initial_messages(spec: TaskSpec, now: datetime, *, has_files: bool) -> list[Message]:
    """Return the system and user messages for a task whose clock starts at `now`."""
    templates = _CHINESE if spec.language.startswith("zh") else _ENGLISH
    offset = f"UTC{now.isoformat()[-6:]}"
    role = templates["role"].format(
        weekday=templates["weekdays"].split()[now.weekday()],
        time=f"{now:%Y-%m-%d %H:%M}",
        zone=f"{spec.timezone}, {offset}" if spec.timezone else offset,
    )
    lines = [role]
    if has_files:
        lines.append(templates["files"])
    lines.append(templates["user"] if spec.user else templates["alone"])
    if spec.system.strip():
        lines.append(spec.system.strip())
    return [Message.of("system", "\n".join(lines)), Message.of("user", spec.prompt)]
