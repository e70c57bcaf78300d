"""Checks on a media file that the agent created."""

import io
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field

from thrice.core import Blobs, Episode, GraderError, GradingContext, Media, Requirement
from thrice.grading.checks import Check, Finding, Match, OneOrMany, TaskFile, WorkspacePath, read_workspace_file
from thrice.grading.media._decode import MediaDecodeError, MediaKind, extract_images, read_properties
from thrice.grading.media._ocr import import_ocr_libraries, recognize_text
from thrice.grading.media._ssim import compute_similarity

if TYPE_CHECKING:
    from PIL.Image import Image

_MAX_JUDGE_IMAGE_SIDE_PIXELS = 1568
_JUDGE_JPEG_QUALITY = 90
FrameCount = Annotated[int, Field(ge=1, le=32)]


class _MediaFileCheck(Check):
    path: WorkspacePath

    def find(self, episode: Episode, bench: GradingContext) -> Finding:
        snapshot = episode.snapshot
        content = read_workspace_file(episode, self.path)
        if isinstance(content, Finding):
            return content
        if self.effective_kind in ("outcome", "process") and snapshot.files[self.path] == snapshot.initial_files.get(
            self.path
        ):
            return Finding(False, f"{self.path} is unchanged from the initial state, so it earns no points", [snapshot])
        try:
            return self._evaluate_content(content, episode, bench)
        except MediaDecodeError as error:
            return Finding(False, f"{self.path}: {error}", [snapshot], "output structure")

    @abstractmethod
    def _evaluate_content(self, content: bytes, episode: Episode, bench: GradingContext) -> Finding:
        """Evaluate the `content` of the file at `path`. A `MediaDecodeError` fails the check."""


class MediaCheck(_MediaFileCheck):
    """Passes if the file is a decodable image, video, audio file or PDF with the given properties."""

    version: ClassVar[int] = 1

    media: MediaKind | None = None
    format: str | None = None
    """The format that is detected from the content, such as `png`, `mp4` or `wav`."""
    size_bytes: Match | None = None
    width: Match | None = None
    """The width in pixels. For a PDF, the width of the first page in points."""
    height: Match | None = None
    duration_sec: Match | None = None
    frames: Match | None = None
    fps: Match | None = None
    pages: Match | None = None
    codec: Match | None = None
    """FFmpeg's name of the codec, such as `h264` or `aac`. For a video, the codec of the video stream."""
    has_audio: Match | None = None
    sample_rate: Match | None = None
    channels: Match | None = None

    def _evaluate_content(self, content: bytes, episode: Episode, bench: GradingContext) -> Finding:
        properties = read_properties(content)
        mismatches: list[str | None] = []
        if self.media and self.media != properties.kind:
            mismatches.append(f"expected {self.media}, got {properties.kind}")
        else:
            actual_values = {**vars(properties), "size_bytes": len(content)}
            for field_name, expected in self:
                if isinstance(expected, Match):
                    mismatches.append(expected.describe_mismatch(actual_values[field_name], field_name))
        if self.format and self.format.lower().removeprefix(".") not in properties.format_names:
            mismatches.append(f"format: expected {self.format}, got {' or '.join(properties.format_names)}")
        detail = "; ".join(filter(None, mismatches))
        if detail:
            return Finding(False, f"{self.path}: {detail}", [episode.snapshot])
        return Finding(True, f"{self.path}: {properties.kind}, as expected", [episode.snapshot])


class SimilarityCheck(_MediaFileCheck):
    """Passes if the image resembles `reference`, by structural similarity (SSIM) relative to a blank image."""

    version: ClassVar[int] = 1

    reference: TaskFile
    threshold: float = Field(default=0.8, gt=0, le=1)
    """The minimum similarity that passes. A blank image has 0, and the reference itself has 1."""

    def _evaluate_content(self, content: bytes, episode: Episode, bench: GradingContext) -> Finding:
        snapshot = episode.snapshot
        reference_image = _load_reference_images(self.reference, 1)[0]
        if snapshot.files[self.path] in snapshot.initial_files.values():
            return Finding(False, f"{self.path} is a copy of a file that the task supplied", [snapshot])
        similarity = round(compute_similarity(extract_images(content, 1)[0], reference_image), 3)
        detail = f"{self.path}: expected a similarity of at least {self.threshold:g}, got {similarity:g}"
        return Finding(1 if similarity >= self.threshold else similarity, detail, [snapshot])


class OcrCheck(_MediaFileCheck):
    """Passes if the text that OCR recognizes in the file matches `text`."""

    version: ClassVar[int] = 1

    text: Match
    frames: FrameCount = 4
    """The number of PDF pages or video frames to read."""

    def find(self, episode: Episode, bench: GradingContext) -> Finding:
        # Without its libraries the check could fail a missing file but never pass one, which would bias the scores.
        import_ocr_libraries()
        return super().find(episode, bench)

    def _evaluate_content(self, content: bytes, episode: Episode, bench: GradingContext) -> Finding:
        label = f"the text in {self.path}"
        recognized_text = "\n".join(recognize_text(image) for image in extract_images(content, self.frames))
        mismatch = self.text.describe_mismatch(recognized_text, label)
        return Finding(not mismatch, mismatch or f"{label}: {self.text}, as expected", [episode.snapshot])


class VisualCheck(_MediaFileCheck):
    """A judge model scores the file's images against a rubric. The judge does not receive the agent's reply."""

    version: ClassVar[int] = 1

    rubric: str = Field(min_length=1)
    reference: OneOrMany[TaskFile] = []
    """Examples of a correct result."""
    threshold: float = Field(default=0.7, gt=0, le=1)
    """The minimum judge score that passes."""
    frames: FrameCount = 4
    """The number of PDF pages or video frames to send to the judge."""

    @property
    def needs(self) -> Sequence[Requirement]:
        return ("judge",)

    def _evaluate_content(self, content: bytes, episode: Episode, bench: GradingContext) -> Finding:
        from thrice.grading.judge import rubric_question

        if bench.judge is None:
            raise GraderError("a visual check requires a judge; set one with --judge-model")
        reference_images = []
        for reference_path in self.reference:
            reference_images += _load_reference_images(reference_path, self.frames)
        request = rubric_question(
            self.rubric,
            episode,
            record=False,
            reference_images=[_store_judge_image(image, episode.blobs) for image in reference_images],
            images=[_store_judge_image(image, episode.blobs) for image in extract_images(content, self.frames)],
        )
        response = bench.judge.ask(request)
        if response.score is None:
            raise GraderError("the judge returned no score")
        expectation = f"{self.path}: expected at least {self.threshold:g}"
        detail = f"{expectation}; the judge gave {response.score:g}: {response.reasoning}"
        return Finding(response.score, detail, [episode.snapshot], passed=response.score >= self.threshold)


def _load_reference_images(path: Path, max_count: int) -> list[Image]:
    try:
        return extract_images(path.read_bytes(), max_count)
    except (OSError, MediaDecodeError) as error:
        raise GraderError(f"{path}: {error}") from error


def _store_judge_image(image: Image, blobs: Blobs) -> Media:
    """Downscale `image` in place, and store it in `blobs` as a JPEG."""
    image.thumbnail((_MAX_JUDGE_IMAGE_SIDE_PIXELS, _MAX_JUDGE_IMAGE_SIDE_PIXELS))
    # Metadata could pass text to the judge, or rotate the image a second time.
    image.info.clear()
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=_JUDGE_JPEG_QUALITY, subsampling=0)
    return Media("image", "image/jpeg", blobs.put(buffer.getvalue()))
