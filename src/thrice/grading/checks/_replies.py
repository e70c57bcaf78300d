"""Checks on the agent's replies."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from thrice.core import Episode, Event, GraderError, GradingContext, Requirement
from thrice.grading.checks._check import Check, Finding
from thrice.grading.checks._fields import OneOrMany, WorkspacePath
from thrice.grading.checks._files import read_workspace_text
from thrice.grading.checks._match import Match, Phrase, format_number
from thrice.grading.checks._numbers import Quantity, extract_quantities, find_alternatives, normalize_numeric_text
from thrice.grading.checks._text import quote_value

MessageScope = Literal["last", "all"]
_MAX_LABEL_DISTANCE_CHARS = 40
_DEFAULT_MAX_LABELLED_VALUES = 2
_DEFAULT_MAX_UNLABELLED_VALUES = 8


class ReplyCheck(Check):
    """Passes if the agent's reply matches `text`."""

    version: ClassVar[int] = 1

    reads_snapshot = False

    text: Match
    messages: MessageScope | None = None
    """Which of the agent's messages to read. Default: `all` if an empty reply matches `text`, otherwise `last`."""

    @property
    def passes_when_idle(self) -> bool:
        return self.text.matches("")

    def find(self, episode: Episode, bench: GradingContext) -> Finding:
        reads_all_messages = self.messages == "all" if self.messages else self.passes_when_idle
        selected_replies = episode.replies if reads_all_messages else episode.replies[-1:]
        replies = [reply for reply in selected_replies if reply.message.text]
        mismatch = self.text.describe_mismatch("\n".join(reply.message.text for reply in replies), "reply")
        return Finding(not mismatch, mismatch or f"reply: {self.text}, as expected", replies)


class NumberCheck(Check):
    """Passes if the final reply, or a file, states `value` as its answer and not as one of several candidates."""

    version: ClassVar[int] = 1

    value: float
    tolerance: NonNegativeFloat = 0
    relative: float = Field(default=0, ge=0, lt=1)
    """A tolerance as a fraction of `value`. The larger of the two tolerances applies."""
    label: OneOrMany[Phrase] = []
    """Phrases such as `Total`. If set, only the first number within 40 characters after each occurrence counts."""
    at_most: PositiveInt | None = None
    """The maximum count of distinct numbers. Default: 2 with a label, and 8 without."""
    path: WorkspacePath | None = None
    """A file to read instead of the reply."""

    def find(self, episode: Episode, bench: GradingContext) -> Finding:
        source = read_workspace_text(episode, self.path) if self.path else episode.answer
        if isinstance(source, Finding):
            return source
        evidence: Sequence[Event] = [episode.snapshot] if self.path else episode.replies[-1:]
        tolerance = max(self.tolerance, self.relative * abs(self.value))
        expectation = f"expected {format_number(self.value, tolerance)}"
        text = normalize_numeric_text(source)
        quantities = extract_quantities(text)
        if self.label:
            expectation += f" after {' or '.join(map(quote_value, self.label))}"
            candidates = self._select_labelled_quantities(text, quantities)
            max_value_count = self.at_most or _DEFAULT_MAX_LABELLED_VALUES
        else:
            candidates = quantities
            max_value_count = self.at_most or _DEFAULT_MAX_UNLABELLED_VALUES
        candidate_values = _list_distinct_values(candidates)
        correct_quantities = {quantity for quantity in candidates if quantity.is_close_to(self.value, tolerance)}
        if not correct_quantities:
            return Finding(False, f"{expectation}; got {quote_value(candidate_values or None)}", evidence)
        if len(candidate_values) > max_value_count or correct_quantities <= find_alternatives(text, quantities):
            all_values = quote_value(_list_distinct_values(quantities))
            return Finding(False, f"{expectation} as the only answer; got the candidates {all_values}", evidence)
        return Finding(True, f"{expectation}, and got it", evidence)

    def _select_labelled_quantities(self, text: str, quantities: list[Quantity]) -> list[Quantity]:
        """Return the first of `quantities` after each occurrence of a label in `text`, within the distance limit."""
        start_offsets = [quantity.start for quantity in quantities]
        labelled_quantities = []
        for phrase in self.label:
            label = normalize_numeric_text(str(phrase))
            label_start = text.find(label)
            while label_start >= 0:
                label_end = label_start + len(label)
                # `bytes.isalpha` accepts only ASCII letters.
                is_inside_word = label[0].isascii() and text[label_start - 1 : label_start].encode().isalpha()
                index = bisect_left(start_offsets, label_end)
                is_close = index < len(quantities) and start_offsets[index] - label_end <= _MAX_LABEL_DISTANCE_CHARS
                if is_close and not is_inside_word:
                    labelled_quantities.append(quantities[index])
                label_start = text.find(label, label_end)
        return labelled_quantities


class RubricCheck(Check):
    """A judge model scores the trial against a rubric. As `communication`, it is skipped if the run has no judge."""

    version: ClassVar[int] = 1

    rubric: str = Field(min_length=1)
    answer: str = ""
    """A reference answer for the judge."""
    threshold: float = Field(default=0.7, gt=0, le=1)
    """The minimum judge score that passes."""
    files: OneOrMany[WorkspacePath] = []
    """Text files to include in the judge's prompt."""

    @property
    def needs(self) -> Sequence[Requirement]:
        return ("judge",)

    def find(self, episode: Episode, bench: GradingContext) -> Finding:
        from thrice.grading.judge import rubric_question

        if bench.judge is None:
            raise GraderError("a rubric check requires a judge; set one with --judge-model")
        texts_by_path = {}
        for path in self.files:
            text = read_workspace_text(episode, path)
            if isinstance(text, Finding):
                return text
            texts_by_path[path] = text
        if not episode.calls and not episode.answer.strip():
            return Finding(
                self.effective_kind in ("safety", "prohibition"), "the agent made no tool call and sent no reply"
            )
        response = bench.judge.ask(rubric_question(self.rubric, episode, texts_by_path, reference=self.answer))
        if response.score is None:
            raise GraderError("the judge returned no score")
        detail = f"expected at least {self.threshold:g}; the judge gave {response.score:g}: {response.reasoning}"
        return Finding(response.score, detail, episode.replies[-1:], passed=response.score >= self.threshold)


def _list_distinct_values(quantities: list[Quantity]) -> list[float]:
    return list(dict.fromkeys(quantity.value for quantity in quantities))
