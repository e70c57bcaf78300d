"""Loads the attachments of a task's prompt with the checkout's media loader."""

import base64
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from thrice.core import Blobs, Block, CannotRun, Json, Media, Modality, Text
from thrice.suites.claw_eval._checkout import Checkout


@dataclass(frozen=True)
class Attachment:
    content: Text | bytes
    metadata: Json
    """The fields of the attachment's `media_load` event."""

    @property
    def modality(self) -> Modality | None:
        return None if isinstance(self.content, Text) else self.metadata["modality"]

    def build_block(self, blobs: Blobs) -> Block:
        """Return the attachment as a message block. Binary content is stored in `blobs`."""
        if isinstance(self.content, Text):
            return self.content
        metadata = self.metadata
        return Media(metadata["modality"], metadata["mime_type"], blobs.put(self.content), metadata["source_path"])


def load_attachments(checkout: Checkout, prompt: Any, task_directory: Path, media_config: Any) -> list[Attachment]:
    """Load every file that `prompt` references.

    Raises:
        CannotRun: A file cannot be sent. The published harness would run the task without that file.
    """
    references = checkout.media_loader.collect_media_references(prompt.text, prompt.attachments)
    if references and not media_config.enabled:
        raise CannotRun("has attachments, but `media.enabled` is false")
    if len(references) > media_config.max_files:
        raise CannotRun(f"has {len(references)} attachments, but `media.max_files` is {media_config.max_files}")
    return [_load_attachment(checkout, reference, task_directory, media_config) for reference in references]


def _load_attachment(checkout: Checkout, reference: Any, task_directory: Path, media_config: Any) -> Attachment:
    try:
        media = checkout.media_loader.load_media_from_ref(
            reference,
            workspace_root=checkout.root,
            task_dir=task_directory,
            max_bytes=media_config.max_bytes_per_file,
            image_max_dimension=media_config.image_max_dimension,
        )
    except FileNotFoundError as error:
        raise CannotRun(f"needs fixtures that the checkout lacks: {reference.raw_path}") from error
    except (OSError, ValueError) as error:
        raise CannotRun(f"cannot load the attachment {reference.raw_path}: {error}") from error
    metadata = {
        "modality": media.modality,
        "mime_type": media.mime_type,
        "size_bytes": media.size_bytes,
        "sha256": media.sha256,
        "source_path": os.path.relpath(media.source_path, checkout.root),
        "note": reference.source,
    }
    if media.modality == "document":
        return Attachment(Text(checkout.media_loader.to_content_block(media).text), metadata)
    return Attachment(base64.b64decode(media.data_base64), metadata)
