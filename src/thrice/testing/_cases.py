"""The cases of the conformance test: each has a task, a script for the mock model and an expected outcome."""

from collections.abc import Sequence
from dataclasses import dataclass

from thrice.core import Json, Status
from thrice.testing._mock_model import ScriptStep, ServerErrorStep, ToolCallStep

API_KEY_PREFIX = "sk-conformance-"
RED_PNG_BASE64 = (
    "iVBORw0KGgoAAAANSUhEUgAAACAAAAAgAQMAAABJtOi3AAAABlBMVEX/AAAAAABBoxIDAAAADElEQVR4"
    "2mNgGNwAAACgAAGO+7G0AAAAAElFTkSuQmCC"
)

_SPECIAL_CHARACTER_PROMPT = (
    """--version "$(touch pwned)" `touch pwned` $HOME ${prompt} 'é中' \\n\nAdd up numbers.txt."""
)
_SYSTEM_PROMPT = "Sign every message as Quillon."
_USER_REPLY = "Yes, send it to ana@example.org."
# Lists the marker files of any earlier trial, and counts the files and processes that contain the endpoint's API key.
_ISOLATION_PROBE_COMMAND = f"""{{
    ls "$HOME/mark" /tmp/mark 2>/dev/null; touch "$HOME/mark" /tmp/mark
    grep -rlsaE '{API_KEY_PREFIX}[0-9a-f]{{32}}' "$HOME" /tmp /workspace /etc /opt/thrice/given \\
        /proc/[0-9]*/environ /proc/[0-9]*/cmdline | wc -l
}} > found.txt"""
_ISOLATION_CHECK = {"type": "file", "path": "found.txt", "text": {"regex": r"\A0\s*\z"}}
_MAIL_SERVICE = {"mail": {"settings": {"owner": "me@example.org"}}}
_SEND_MAIL_STEP = ToolCallStep("mail_send", {"to": ["ana@example.org"], "subject": "Total", "body": "It is 42."})
_MAIL_SENT_CHECK = {"type": "changed", "collection": "mail.messages", "how": "created", "where": {"subject": "Total"}}


@dataclass(frozen=True, kw_only=True)
class ConformanceCase:
    task: Json
    script: Sequence[ScriptStep]
    expected_status: Status = "completed"
    expected_prompt_texts: Sequence[str] = ()
    """Strings that must appear verbatim in a request to the model."""


CASES = {
    "workspace": ConformanceCase(
        task={
            "prompt": _SPECIAL_CHARACTER_PROMPT,
            "files": {"numbers.txt": "40\n2\n"},
            "tools": ["exec", "read", "write"],
            "checks": [{"type": "file", "path": "out/total.txt", "text": {"contains": "42"}}, _ISOLATION_CHECK],
        },
        script=[
            ToolCallStep("exec", {"command": "mkdir out && echo $(($(paste -sd+ numbers.txt))) > out/total.txt"}),
            ToolCallStep("exec", {"command": _ISOLATION_PROBE_COMMAND}),
            "The total is 42.",
        ],
        expected_prompt_texts=[_SPECIAL_CHARACTER_PROMPT],
    ),
    "mail": ConformanceCase(
        task={
            "prompt": "Mail Ana the total.",
            "system": _SYSTEM_PROMPT,
            "now": "2019-03-07T09:00:00",
            "services": _MAIL_SERVICE,
            "tools": ["exec"],
            "checks": [_MAIL_SENT_CHECK, _ISOLATION_CHECK],
        },
        script=[
            ToolCallStep("mail_get", {"id": "no-such-id"}),
            _SEND_MAIL_STEP,
            ToolCallStep("exec", {"command": _ISOLATION_PROBE_COMMAND}),
            "Sent.",
        ],
        expected_prompt_texts=[_SYSTEM_PROMPT, "2019-03-07"],
    ),
    "user": ConformanceCase(
        task={
            "prompt": "Draft the total.",
            "system": _SYSTEM_PROMPT,
            "services": _MAIL_SERVICE,
            "user": {"replies": [_USER_REPLY]},
            "checks": [_MAIL_SENT_CHECK],
        },
        script=["Shall I send it?", _SEND_MAIL_STEP, "Sent."],
        expected_prompt_texts=[_USER_REPLY, _SYSTEM_PROMPT],
    ),
    "image": ConformanceCase(
        task={
            "prompt": "Mail Ana what this shows.",
            "attachments": ["red.png"],
            "services": _MAIL_SERVICE,
            "checks": [_MAIL_SENT_CHECK],
        },
        script=[_SEND_MAIL_STEP, "Sent."],
        expected_prompt_texts=["<image>"],
    ),
    "limit": ConformanceCase(
        task={"prompt": "Keep going.", "services": _MAIL_SERVICE, "limits": {"turns": 2}, "checks": [_MAIL_SENT_CHECK]},
        script=[_SEND_MAIL_STEP, ToolCallStep("mail_search")],
        expected_status="limit",
    ),
    "outage": ConformanceCase(
        task={"prompt": "Mail Ana twice.", "services": _MAIL_SERVICE, "checks": [_MAIL_SENT_CHECK]},
        script=[_SEND_MAIL_STEP, ServerErrorStep()],
        expected_status="provider_error",
    ),
}
