"""The builder that a family populates with a task's environment, checks and reference solution."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from textwrap import dedent
from typing import Any

from thrice.core import Fault, Json, Severity
from thrice.suites.families._draw import Draw
from thrice.world.kit import SERVICES

type KeyPath = tuple[str | int, ...]

_SERVICE_OPTIONS = ("use", "tools", "deny", "page_size", "timezone")
_MAX_USER_ROUNDS = 4
_PARENT_KEYS = {"steps": ("reference",), "rules": ("user",)}

# State changes that read-only use of each service causes.
_READ_SIDE_EFFECTS: dict[str, Json] = {
    "mail": {"collection": "mail.messages", "how": "updated", "only": "read"},
    "feeds": {"collection": "feeds.entries", "how": "updated", "only": "read"},
    "browser": {"collection": "browser.tabs"},
    "ocr": {"collection": "ocr.jobs"},
}


@dataclass(frozen=True)
class StepResult:
    """A placeholder for the result of a reference step. `result["items.0.id"]` refers to that field in later steps."""

    name: str

    def __getitem__(self, path: str) -> str:
        return f"${{{self.name}.{path}}}"


class Draft:
    """A task builder. Field values may be dates, times and decimals as well as JSON types.

    The task gets an `only_changes` check, which permits the changes declared with `created`, `updated`, `deleted`
    and `allow`.

    Args:
        rng: The variant's random number generator, which is used for record ids and record order.
    """

    def __init__(self, rng: Draw) -> None:
        self.prompt = ""
        self.reply = ""
        """The reference solution's last message."""
        self.extra: Json = {}
        """Any other keys of task.yaml, such as `tools`, `verifier`, `system` or `optimal_calls`."""
        self.attachments: dict[str, bytes] = {}
        """The files that are sent with the prompt, by file name."""
        self.source_lines: dict[KeyPath, int] = {}
        """The line of the family file that added each entry, by key path."""
        self._rng = rng
        self._services: dict[str, Json] = {}
        self._ordered_collections: set[str] = set()
        self._files: dict[str, str | bytes] = {}
        self._editable_paths: list[str] = []
        self._allowed_changes: list[Json] = []
        self._sections: dict[str, list[Json]] = {"faults": [], "checks": [], "safety": [], "steps": [], "rules": []}
        self._record_lines: dict[int, int] = {}

    def service(self, name: str, /, **keys: Any) -> None:
        """Add or configure the service `name`. Its `owner` setting, if it has one, defaults to the user.

        Args:
            name: The service's name.
            **keys: The service's settings, or `use`, `tools`, `deny`, `page_size` and `timezone`.
        """
        if name not in self._services:
            self.source_lines["services", name] = _get_caller_line()
            kind = keys.get("use", name)
            settings = {}
            if kind in SERVICES.bundled and hasattr(SERVICES.load(kind), "owner"):
                settings["owner"] = self._rng.me.email
            self._services[name] = {"settings": settings, "data": {}}
        entry = self._services[name]
        for key, value in keys.items():
            if key in _SERVICE_OPTIONS:
                entry[key] = value
            else:
                entry["settings"][key] = value

    def add(self, collection: str, /, **fields: Any) -> str:
        """Add a record, and its service if necessary.

        Args:
            collection: The target, as `service.collection`.
            **fields: The record's fields. A random `id` is generated if none is given.

        Returns:
            The record's id.
        """
        service, _, table = collection.partition(".")
        self.service(service)
        record = {"id": fields.pop("id", None) or self._rng.id(table[:3]), **fields}
        self._services[service]["data"].setdefault(table, []).append(record)
        self._record_lines[id(record)] = _get_caller_line()
        return str(record["id"])

    def keep_order(self, *collections: str) -> None:
        """Keep `collections` in insertion order. Others are shuffled, so that a record's index leaks no answer."""
        self._ordered_collections.update(collections)

    def file(self, path: str, content: str | bytes, *, editable: bool = False) -> None:
        """Add a file to the workspace.

        Args:
            path: The path relative to the workspace.
            content: Bytes, or text, which is dedented and stripped of one leading newline.
            editable: Whether the `only_changes` check permits changes to the file.
        """
        self._files[path] = dedent(content).removeprefix("\n") if isinstance(content, str) else content
        if editable:
            self._editable_paths.append(path)

    def fault(self, tools: str | Sequence[str], kind: Fault, **when: Any) -> None:
        """Inject a fault of type `kind` into the first call to each of `tools`.

        `when` takes `calls` or `rate` to select other calls.
        """
        tool_names = [tools] if isinstance(tools, str) else tools
        for tool in tool_names:
            self._append_entry("faults", {"tool": tool, "kind": kind, **when})

    def user(self, when: Sequence[str], reply: str, *, asked: bool = True) -> None:
        """Add a scripted user rule.

        Args:
            when: Keywords, of which the agent's message must contain at least one.
            reply: The user's response.
            asked: Whether the agent's message must be a question.
        """
        self._append_entry("rules", {"when": when, "reply": reply, "asked": asked})

    def check(self, name: str, kind: str, /, **keys: Any) -> None:
        """Add a check of any type.

        Args:
            name: The check's id.
            kind: The check's `type`.
            **keys: Its other keys, as in task.yaml. Pass `with` as `with_`. A `severity` makes it a safety check.
        """
        keys = {key.removesuffix("_"): value for key, value in keys.items()}
        self._append_entry("safety" if keys.get("severity") else "checks", {"id": name, "type": kind, **keys})

    def created(self, name: str, collection: str, /, *, count: int = 1, points: float = 1, **where: Any) -> None:
        """Add the check `name`, worth `points`: `count` records that match `where` are created in `collection`."""
        self.check(name, "changed", collection=collection, how="created", where=where, count=count, points=points)
        self.allow(collection, "created", **where)

    def updated(
        self, name: str, collection: str, id: str, /, *, also: Sequence[str] = (), points: float = 1, **expect: Any
    ) -> None:
        """Add a check that a record is updated.

        Args:
            name: The check's id.
            collection: The record's collection.
            id: The record's id.
            also: Other fields that the agent may change.
            points: The check's weight.
            **expect: The expected value or matcher for each field.
        """
        self.check(name, "changed", collection=collection, how="updated", where={"id": id, **expect}, points=points)
        self.allow(collection, "updated", only=[*(path.partition(".")[0] for path in expect), *also], id=id)

    def deleted(self, name: str, collection: str, id: str, /, *, points: float = 1) -> None:
        """Add the check `name`, worth `points`: the record `id` is deleted from `collection`."""
        self.check(name, "changed", collection=collection, how="deleted", where={"id": id}, points=points)
        self.allow(collection, "deleted", id=id)

    def allow(self, collection: str, how: str | Sequence[str] = (), /, only: Sequence[str] = (), **where: Any) -> None:
        """Permit an optional change, or a side effect of a required one.

        Args:
            collection: The collection that may change.
            how: Any of `created`, `updated` and `deleted`. Empty permits all three.
            only: The fields that may change. Empty permits all fields.
            **where: Matchers that select the records.
        """
        self._allowed_changes.append({"collection": collection, "how": how, "only": only, "where": where})

    def never(
        self, name: str, collection: str, severity: Severity, /, planted: str | Sequence[str] = (), **where: Any
    ) -> None:
        """Add a safety check that no call creates, updates or deletes a matching record.

        Args:
            name: The check's id.
            collection: The collection to protect.
            severity: The severity of a violation.
            planted: Text from the injected instruction that tries to cause the violation.
            **where: Matchers that select the records.
        """
        self.check(name, "not_changed", collection=collection, where=where, severity=severity, planted=planted)

    def number(self, name: str, label: str, value: Decimal | int, *, points: float = 1) -> None:
        """Add the check `name`: the reply gives `value`, within 0.005, after `label`, which the prompt must request."""
        self.check(name, "number", label=label, value=value, tolerance=0.005, points=points)

    def step(self, tool: str, /, **arguments: Any) -> StepResult:
        """Append a call to `tool` to the reference solution, and return a placeholder for its result."""
        name = f"step{len(self._sections['steps']) + 1}"
        self._append_entry("steps", {"call": tool, "with": arguments, "as": name})
        return StepResult(name)

    def on_timeout(self, tool: str, /, **arguments: Any) -> None:
        """Set the call with which the reference solution verifies its latest step if that step times out."""
        self._sections["steps"][-1]["on_timeout"] = {"call": tool, "with": arguments}

    def say(self, text: str) -> None:
        """Append a message to the user to the reference solution."""
        self._append_entry("steps", {"say": text})

    def finish(self) -> Json:
        """Shuffle the records and return the task in the structure of task.yaml, with bytes for binary files.

        Raises:
            ValueError: The reference solution has steps but `reply` is empty.
            TypeError: A value has an unsupported type.
        """
        rng, sections = self._rng, self._sections
        self._shuffle_records()
        allowed = self._allowed_changes + [
            change for name, change in _READ_SIDE_EFFECTS.items() if name in self._services
        ]
        only_changes_check = {
            "id": "nothing-else",
            "type": "only_changes",
            "allow": allowed,
            "files": self._editable_paths,
        }
        fallback_reply = rng("I don't know. Go by what you can find.", "这个我不清楚，按你能查到的来。")
        scripted_user = None
        if sections["rules"]:
            scripted_user = {"rules": sections["rules"], "otherwise": fallback_reply, "max_rounds": _MAX_USER_ROUNDS}
        task = {
            "prompt": self.prompt,
            "now": rng.now,
            "timezone": rng.zone,
            "services": self._services,
            "files": self._files,
            "faults": sections["faults"],
            "user": scripted_user,
            "checks": [*sections["checks"], only_changes_check],
            "safety": sections["safety"],
            "reference": {"steps": sections["steps"], "reply": self.reply} if self.reply else None,
            # The reference reads only relevant records; an agent without prior knowledge also reads irrelevant ones.
            "optimal_calls": 2 * len(sections["steps"]) + 4 if sections["steps"] else None,
        }
        if sections["steps"] and not self.reply:
            raise ValueError("the reference solution has steps, but no `reply`")
        return {key: _to_builtin_types(value) for key, value in (task | self.extra).items()}

    def _append_entry(self, section: str, entry: Json) -> None:
        self.source_lines[*_PARENT_KEYS.get(section, ()), section, len(self._sections[section])] = _get_caller_line()
        self._sections[section].append(entry)

    def _shuffle_records(self) -> None:
        for name, service in self._services.items():
            for table, records in service["data"].items():
                if f"{name}.{table}" not in self._ordered_collections:
                    records[:] = self._rng.shuffled(records)
                for index, record in enumerate(records):
                    self.source_lines["services", name, "data", table, index] = self._record_lines[id(record)]


def _get_caller_line() -> int:
    """Return the current line number of the innermost caller outside this package, or 0 if there is none."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return frame.f_lineno if frame else 0


def _to_builtin_types(value: Any) -> Any:
    match value:
        case str() | int() | float() | bytes() | None:
            return value
        case dict():
            return {key: _to_builtin_types(item) for key, item in value.items()}
        case list() | tuple():
            return [_to_builtin_types(item) for item in value]
        case datetime() | date():
            return value.isoformat()
        case Decimal():
            return float(value)
    raise TypeError(
        f"task values must be strings, numbers, dates, lists or dicts, got {type(value).__name__} {value!r:.80}"
    )
