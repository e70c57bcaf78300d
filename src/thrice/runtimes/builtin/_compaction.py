"""Keeps a long conversation within the context window, by trimming tool results and by summarising turns."""

import logging
from typing import Literal

from thrice.core import CompactionEvent, CompactionSettings, InfoEvent, Media, Model, Text, TrialContext
from thrice.runtimes.builtin._context import ModelContext, estimate_message_tokens
from thrice.runtimes.builtin._local_tools import LocalTools
from thrice.runtimes.builtin._summariser import Summariser

logger = logging.getLogger(__name__)

_MIN_TRIM_BATCH_SIZE = 10
_PREVIEW_CHARS = 200
_SUMMARY_REQUEST_FRACTION = 0.8
"""The maximum size of a summary request, as a fraction of the context window."""
_MAX_TAIL_FRACTION = 0.25
"""The maximum size of the messages kept after a summary, as a fraction of the context window."""
_MIN_GAIN_FRACTION = 0.05
"""The fraction of the context window that a summary must replace, unless a request has overflowed."""


class Compactor:
    """Applies a task's compaction settings to `context`."""

    def __init__(
        self,
        settings: CompactionSettings,
        context: ModelContext,
        local_tools: LocalTools,
        trial: TrialContext,
        model: Model,
    ) -> None:
        loop_config = trial.task.hints
        self._settings = settings
        self._context = context
        self._local_tools = local_tools
        self._trace = trial.world.context.trace
        self._window_tokens = model.settings.context_window or loop_config.context_window
        self._summariser = Summariser(model, trial.meter, context.initial_messages[-1].text, loop_config.temperature)
        self._first_untrimmed_index = 0
        """The index in `context.turns` at which the next trim starts."""
        self._summary_count = 0
        self._last_summary_was_empty = False

    async def compact_if_needed(self) -> None:
        """Before a turn: trim old results, then summarise if the agent called `compact` or the threshold is reached."""
        self._trim_results()
        focus = self._local_tools.pending_focus
        self._local_tools.pending_focus = None
        if focus is not None:
            await self._summarise_turns("tool", self._window_tokens, focus)
        elif self._window_tokens and self._needs_summary(self._window_tokens):
            await self._summarise_turns("summary", self._window_tokens)

    async def recover_from_overflow(self) -> bool:
        """Summarise after the endpoint rejected a request as too long. Return False if no summary was made."""
        if not self._is_below_summary_limit():
            return False
        rejected_tokens = max(self._context.token_count, estimate_message_tokens(self._context.messages))
        logger.debug("a request of about %d tokens overflowed the context window; summarising", rejected_tokens)
        return await self._summarise_turns("summary", min(rejected_tokens, self._window_tokens or rejected_tokens))

    def _trim_results(self) -> None:
        """Trim tool results in batches, so that between batches each request is a prefix of the next."""
        turns = self._context.turns
        keep_count = self._settings.keep_results
        result_indices = [
            index for index in range(self._first_untrimmed_index, len(turns)) if turns[index].role == "tool"
        ]
        if len(result_indices) < keep_count + max(keep_count, _MIN_TRIM_BATCH_SIZE):
            return
        # The model has not read the results of the latest turn, so all of them are kept.
        self._first_untrimmed_index = min(result_indices[-keep_count], self._find_turn_start(len(turns) - 1))
        tokens_before = self._context.token_count
        max_chars = self._settings.trim_over_chars
        trimmed_count = 0
        for index in result_indices:
            text = turns[index].text
            preview = text[: min(max_chars, _PREVIEW_CHARS)]
            trimmed_text = f"{preview}... [Old result trimmed from {len(text):,} characters]"
            if index < self._first_untrimmed_index and len(text) > max(max_chars, len(trimmed_text)):
                media = [block for block in turns[index].content if isinstance(block, Media)]
                self._context.replace_content(index, [Text(trimmed_text), *media])
                trimmed_count += 1
        if trimmed_count:
            self._trace.add(
                CompactionEvent(layer="trim", tokens_before=tokens_before, tokens_after=self._context.token_count)
            )

    def _needs_summary(self, window_tokens: int) -> bool:
        if self._context.token_count < self._settings.summarise_at * window_tokens:
            return False
        if self._last_summary_was_empty or not self._is_below_summary_limit():
            return False
        replaceable_turns = self._context.turns[: self._find_summary_end(window_tokens)]
        return self._context.count_message_tokens(replaceable_turns) >= _MIN_GAIN_FRACTION * window_tokens

    def _is_below_summary_limit(self) -> bool:
        return self._settings.max_summaries is None or self._summary_count < self._settings.max_summaries

    async def _summarise_turns(
        self, layer: Literal["summary", "tool"], window_tokens: int | None, focus: str = ""
    ) -> bool:
        """Replace the oldest turns with a summary. Return False if there are none, or if the summary is empty."""
        context = self._context
        end_index = self._find_summary_end(window_tokens)
        if not end_index:
            return False
        tokens_before = context.token_count
        if window_tokens:
            request_tokens = int(_SUMMARY_REQUEST_FRACTION * window_tokens)
        else:
            request_tokens = 2 * estimate_message_tokens(context.messages)
        was_updated, usage = await self._summariser.update_summary(context.turns[:end_index], request_tokens, focus)
        self._last_summary_was_empty = not was_updated
        if not was_updated:
            self._trace.add(InfoEvent(topic="empty summary", data={"usage": usage}))
            return False
        summary = self._summariser.summary
        replacement = f"[Your earlier turns, with any media, were replaced by your notes]\n{summary}"
        if self._local_tools.checklist:
            replacement += f"\n\nYour checklist:\n{self._local_tools.checklist}"
        context.replace_with_summary(end_index, replacement)
        self._first_untrimmed_index = max(0, self._first_untrimmed_index - end_index)
        if layer == "summary":
            self._summary_count += 1
        self._trace.add(
            CompactionEvent(
                layer=layer, tokens_before=tokens_before, tokens_after=context.token_count, summary=summary, usage=usage
            )
        )
        return True

    def _find_summary_end(self, window_tokens: int | None) -> int:
        """Return the index of the first message that a summary keeps.

        It is an assistant message, so that no tool result is separated from its call.
        """
        turns = self._context.turns
        earliest_index = self._find_turn_start(len(turns) - self._settings.keep_messages)
        for index in range(earliest_index, len(turns)):
            if turns[index].role != "assistant":
                continue
            if (
                not window_tokens
                or self._context.count_message_tokens(turns[index:]) <= _MAX_TAIL_FRACTION * window_tokens
            ):
                return index
        return len(turns)

    def _find_turn_start(self, index: int) -> int:
        """Return the index of the last assistant message at or before `index`, or 0 if there is none."""
        for start_index in range(index, 0, -1):
            if self._context.turns[start_index].role == "assistant":
                return start_index
        return 0
