"""Jobs that decode images, PDFs and videos into frames for a model. They never run in the worker process."""

import base64
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from thrice.world.portable.confined_root import ConfinedRoot
from thrice.world.portable.job import Json, Refused

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import InputContainer
    from PIL.Image import Image

MAX_PIXELS = 100_000_000
MAX_FRAMES = 64
MAX_PAGES = 20
_PDF_POINTS_PER_INCH = 72
_MICROSECONDS_PER_SEC = 1e6
_TIME_TOLERANCE_SEC = 1e-6
# Beyond this distance, seeking is faster than decoding every frame.
_SEEK_THRESHOLD_SEC = 5
# Other formats can start a program (EPS) or refer to other files and URLs (playlists).
_IMAGE_FORMATS = ["PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "ICO", "PPM"]
_VIDEO_FORMATS = "mov,matroska,avi,flv,asf,mpeg,mpegts,ogg,gif,apng"
_PAGE_RANGE_PATTERN = re.compile(r"\s*(?P<first>\d{1,9})\s*(?:(?P<dash>-)\s*(?P<last>\d{1,9})?\s*)?")


def decode_image(root: ConfinedRoot, path: str, max_side: int, quality: int | None) -> Json:
    """Return the first frame of an image, rotated by its EXIF orientation, and whether the file can be sent as is."""
    from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

    Image.MAX_IMAGE_PIXELS = MAX_PIXELS
    warnings.simplefilter("error", Image.DecompressionBombWarning)
    with root.open_file(path) as file, _convert_decoder_errors(path, "an image"):
        try:
            image = Image.open(file, formats=_IMAGE_FORMATS)
        except UnidentifiedImageError as error:
            raise ValueError(f"it is none of {', '.join(_IMAGE_FORMATS)}") from error
        is_rotated = image.getexif().get(ExifTags.Base.Orientation, 1) != 1
        upright_image = ImageOps.exif_transpose(image)
        is_animated = getattr(image, "is_animated", False)
        is_common_format = image.format in ("PNG", "JPEG") and image.mode in ("RGB", "L", "P")
        needs_conversion = not is_common_format or is_rotated or is_animated or image.has_transparency_data
        return {
            "kind": "image",
            "width": upright_image.width,
            "height": upright_image.height,
            "format": image.format,
            "can_send_unchanged": not needs_conversion and max(image.size) <= max_side,
            "frames": [encode_frame(upright_image, max_side, quality)],
            "note": "The file holds several frames, and this is the first." if is_animated else "",
        }


def decode_pdf(root: ConfinedRoot, path: str, pages: str, dpi: int, max_side: int, quality: int | None) -> Json:
    """Render at most `MAX_PAGES` of the page ranges in `pages`, such as `1,3-5`. An empty string selects all pages."""
    import PIL  # noqa: F401  (pypdfium2 imports it only while rendering, where a failure would look like a bad file)
    import pypdfium2

    with root.open_file(path) as file, _convert_decoder_errors(path, "a PDF"), pypdfium2.PdfDocument(file) as document:
        document.init_forms()
        page_count = len(document)
        page_numbers = _parse_page_ranges(pages, page_count)
        frames = []
        for page_number in page_numbers[:MAX_PAGES]:
            page = document[page_number - 1]
            scale = min(dpi / _PDF_POINTS_PER_INCH, max_side / max(page.get_size()))
            frames.append({**encode_frame(page.render(scale=scale).to_pil(), max_side, quality), "page": page_number})
        note = ""
        if len(page_numbers) > MAX_PAGES:
            next_page = page_numbers[MAX_PAGES]
            note = f"One call shows at most {MAX_PAGES} pages. Go on from page {next_page} of {page_count}."
        return {"kind": "pdf", "page_count": page_count, "dpi": dpi, "frames": frames, "note": note}


def decode_video(
    root: ConfinedRoot,
    path: str,
    max_frames: int,
    fps: float | None,
    start_sec: float,
    end_sec: float | None,
    max_side: int,
    quality: int | None,
) -> Json:
    """Sample `fps` frames a second from `start_sec` or, if `fps` is None, evenly spaced frames up to `end_sec`."""
    import av
    import PIL  # noqa: F401

    options = {"format_whitelist": _VIDEO_FORMATS, "protocol_whitelist": "none", "max_pixels": str(MAX_PIXELS)}
    with (
        root.open_file(path) as file,
        _convert_decoder_errors(path, "a video"),
        av.open(file, "r", options=options) as container,
    ):
        if not container.streams.video:
            raise ValueError("it has no picture")
        stream = container.streams.video[0]
        duration_sec = _measure_duration(container, stream)
        stop_sec = duration_sec if end_sec is None else min(end_sec, duration_sec)
        if start_sec >= stop_sec:
            raise Refused(
                f"nothing lies between {start_sec:g} s and {stop_sec:g} s; the video lasts {duration_sec:g} s"
            )
        frame_limit = min(max_frames, MAX_FRAMES)
        step_sec = 1 / fps if fps else (stop_sec - start_sec) / frame_limit
        candidate_times = [start_sec + index * step_sec for index in range(frame_limit)]
        sample_times = [time_sec for time_sec in candidate_times if time_sec < stop_sec]
        frames = []
        for time_sec, video_frame in _sample_frames(container, stream, sample_times):
            image = video_frame.to_image().rotate(video_frame.rotation, expand=True)
            frames.append({**encode_frame(image, max_side, quality), "time_sec": time_sec})
        if not frames:
            raise ValueError("no frame could be decoded")
        note = ""
        if start_sec + frame_limit * step_sec < stop_sec - _TIME_TOLERANCE_SEC:
            note = f"Stopped at {frame_limit} frames, at {sample_times[-1]:g} s of {duration_sec:g} s."
        return {
            "kind": "video",
            "width": stream.codec_context.width,
            "height": stream.codec_context.height,
            "format": stream.codec_context.codec.canonical_name,
            "duration_sec": round(duration_sec, 3),
            "fps": round(float(stream.average_rate), 2) if stream.average_rate else None,
            "has_audio": bool(container.streams.audio),
            "frames": frames,
            "note": note,
        }


def encode_frame(image: "Image", max_side: int, quality: int | None) -> Json:
    """Scale `image` down to `max_side` pixels, and encode it as JPEG at `quality`, or as PNG if `quality` is None."""
    from PIL import Image

    if image.mode.startswith("I;16"):
        image = image.convert("I").point(lambda value: value / 256)
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((max_side, max_side), Image.Resampling.LANCZOS)
    buffer = io.BytesIO()
    if quality is None:
        image.save(buffer, "PNG")
    else:
        if image.mode == "RGBA":
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
        image.save(buffer, "JPEG", quality=quality)
    return {
        "content": base64.b64encode(buffer.getvalue()).decode(),
        "mime": "image/png" if quality is None else "image/jpeg",
        "width": image.width,
        "height": image.height,
    }


@contextmanager
def _convert_decoder_errors(path: str, media_description: str) -> Iterator[None]:
    """Convert a decoder's exception for a corrupt file to `Refused`, with status 422."""
    try:
        yield
    except (Refused, ImportError, MemoryError, AttributeError, TypeError):
        # AttributeError and TypeError indicate an incompatible library version, not a corrupt file.
        raise
    except Exception as error:  # Decoders raise many exception types for a corrupt file.
        cause = getattr(error, "strerror", None) or error
        raise Refused(f"{path} cannot be read as {media_description}: {cause}", 422) from error


def _parse_page_ranges(pages: str, page_count: int) -> list[int]:
    """Return the page numbers that `pages` selects, in the given order and without duplicates."""
    page_ranges = ["1-"] if pages.strip().lower() in ("", "all") else pages.split(",")
    page_numbers: dict[int, None] = {}
    for page_range in page_ranges:
        match = _PAGE_RANGE_PATTERN.fullmatch(page_range)
        if not match:
            raise Refused(f"pages is {pages[:100]!r}; write it like 3, 1-5, 7- or 1,3,5-6")
        first_page = int(match["first"])
        last_page = int(match["last"] or page_count) if match["dash"] else first_page
        last_page = min(last_page, page_count)
        if not 1 <= first_page <= last_page:
            raise Refused(f"pages {page_range.strip()} selects nothing: the PDF has pages 1-{page_count}")
        page_numbers.update(dict.fromkeys(range(first_page, last_page + 1)))
    return list(page_numbers)


def _measure_duration(container: "InputContainer", stream: "VideoStream") -> float:
    """Return the duration of `stream` in seconds."""
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if container.duration:
        return container.duration / _MICROSECONDS_PER_SEC
    # A file that was written as a live stream has no duration in its header.
    end_ticks = (packet.pts + (packet.duration or 0) for packet in container.demux(stream) if packet.pts is not None)
    duration_sec = float((max(end_ticks, default=0) - (stream.start_time or 0)) * (stream.time_base or 0))
    container.seek(0)
    return duration_sec


def _sample_frames(
    container: "InputContainer", stream: "VideoStream", sample_times: list[float]
) -> Iterator[tuple[float, "VideoFrame"]]:
    """Yield the presentation time and the frame displayed at each of `sample_times`, without repeating a frame."""
    origin_sec = (stream.start_time or 0) * float(stream.time_base or 1)
    frames = container.decode(stream)
    current_frame = None
    last_yielded_sec = None
    next_frame = next(frames, None)
    for sample_time in sample_times:
        target_sec = origin_sec + sample_time
        if next_frame and target_sec - _get_frame_time(next_frame) > _SEEK_THRESHOLD_SEC:
            frames = _seek_to_key_frame(container, stream, target_sec)
            next_frame = next(frames, None)
        while next_frame and (current_frame is None or _get_frame_time(next_frame) <= target_sec + _TIME_TOLERANCE_SEC):
            current_frame = next_frame
            next_frame = next(frames, None)
        if current_frame and _get_frame_time(current_frame) != last_yielded_sec:
            last_yielded_sec = _get_frame_time(current_frame)
            yield round(last_yielded_sec - origin_sec, 3), current_frame


def _get_frame_time(frame: "VideoFrame") -> float:
    ticks = frame.dts if frame.pts is None else frame.pts
    return float((ticks or 0) * (frame.time_base or 0))


def _seek_to_key_frame(container: "InputContainer", stream: "VideoStream", time_sec: float) -> Iterator["VideoFrame"]:
    """Yield frames from a key frame at or before `time_sec`."""
    # In a container with no index, a seek can overshoot the requested time, so earlier times are tried next.
    for seek_sec in (time_sec, time_sec - 4 * _SEEK_THRESHOLD_SEC, 0):
        container.seek(int(max(seek_sec, 0) / (stream.time_base or 1)), stream=stream)
        frames = container.decode(stream)
        first_frame = next(frames, None)
        if first_frame and (_get_frame_time(first_frame) <= time_sec or seek_sec == 0):
            yield first_frame
            yield from frames
            return
