"""Limits the number and the age of the images in a request."""

from thrice.core import Block, CompactionEvent, LoopConfig, Media, Message, Text, TraceRecorder
from thrice.runtimes.builtin._context import ModelContext, is_image


class ImageBudget:
    """Replaces the oldest images with text. Images in the task's prompt count towards the limit, but are kept."""

    def __init__(self, context: ModelContext, loop_config: LoopConfig, trace: TraceRecorder) -> None:
        self._context = context
        self._trace = trace
        self._max_age_turns = loop_config.image_turns
        prompt_image_count = sum(_count_images(message) for message in context.initial_messages)
        self._max_image_count = max(0, loop_config.max_images - prompt_image_count)
        self._image_count = 0
        """The number of images in `context.turns`."""

    def enforce_limits(self, new_messages: list[Message]) -> None:
        """Drop excess and expired images, after `new_messages` were appended to the context."""
        self._image_count += sum(_count_images(message) for message in new_messages)
        if not self._image_count:
            return
        if self._image_count <= self._max_image_count and not self._max_age_turns:
            return
        tokens_before = self._context.token_count
        dropped_count = self._drop_oldest_images()
        if dropped_count:
            noun = "image" if dropped_count == 1 else "images"
            self._trace.add(
                CompactionEvent(
                    layer="images",
                    tokens_before=tokens_before,
                    tokens_after=self._context.token_count,
                    summary=f"{dropped_count} {noun} replaced by a line of text",
                )
            )

    def _drop_oldest_images(self) -> int:
        """Return the number of images that were dropped."""
        kept_count = dropped_count = age_turns = 0
        for index in reversed(range(len(self._context.turns))):
            message = self._context.turns[index]
            if message.role == "assistant":
                age_turns += 1
            image_count = _count_images(message)
            if self._max_age_turns and age_turns >= self._max_age_turns:
                keep_count = 0
            else:
                keep_count = min(image_count, self._max_image_count - kept_count)
            if keep_count < image_count:
                self._context.replace_content(index, _replace_first_images(message.content, image_count - keep_count))
            kept_count += keep_count
            dropped_count += image_count - keep_count
            if kept_count + dropped_count == self._image_count:
                break
        self._image_count = kept_count
        return dropped_count


def _count_images(message: Message) -> int:
    return sum(map(is_image, message.content))


def _replace_first_images(content: list[Block], image_count: int) -> list[Block]:
    blocks: list[Block] = []
    for block in content:
        if image_count and isinstance(block, Media) and is_image(block):
            image_count -= 1
            block = Text(f"[Image no longer shown, to stay within the image budget: {block.source or block.mime}]")
        blocks.append(block)
    return blocks
