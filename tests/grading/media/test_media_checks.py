import io
import os
import subprocess
import sys
import textwrap
import wave
from types import SimpleNamespace

import av
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

from thrice.core import (
    Blobs,
    Episode,
    GraderError,
    GradingContext,
    JudgeResponse,
    JudgeResponsePendingError,
    Media,
    Message,
    MessageEvent,
    Snapshot,
)
from thrice.grading.checks import serialize_for_hashing
from thrice.grading.judge import Transcript
from thrice.grading.media import MediaCheck, OcrCheck, SimilarityCheck, VisualCheck

PAGE_LINES = ("Quarterly report", "Revenue rose to 4,210 euros")


def draw_page(lines=PAGE_LINES, banner="navy", size=(640, 400), top=0):
    image = Image.new("RGB", size, "white")
    draw = ImageDraw.Draw(image)
    draw.rectangle((30, top + 20, 200, top + 50), fill=banner)
    for index, line in enumerate(lines):
        draw.text((30, top + 70 + 30 * index), line, fill="black", font=ImageFont.load_default(18))
    return image


def encode_image(image, image_format="PNG", *more_frames, **options):
    buffer = io.BytesIO()
    if more_frames:
        options.update(save_all=True, append_images=more_frames)
    image.save(buffer, image_format, **options)
    return buffer.getvalue()


def encode_video(container="mp4", codec="libx264", frames=20):
    buffer = io.BytesIO()
    with av.open(buffer, "w", container) as output:
        stream = output.add_stream(codec, rate=10, width=64, height=48)
        for index in range(frames):
            output.mux(stream.encode(av.VideoFrame.from_image(Image.new("RGB", (64, 48), (index * 12, 0, 0)))))
        output.mux(stream.encode())
    return buffer.getvalue()


def encode_audio():
    buffer = io.BytesIO()
    with wave.open(buffer, "w") as output:
        output.setparams((1, 2, 8000, 0, "NONE", ""))
        output.writeframes(bytes(24_000))
    return buffer.getvalue()


@pytest.fixture(scope="module")
def blobs(tmp_path_factory):
    return Blobs(tmp_path_factory.mktemp("blobs"))


@pytest.fixture(scope="module")
def file_grader(blobs):
    def grade_file(check, file_content, judge=None, **snapshot):
        events = [
            MessageEvent(message=Message.of("user", "Draw the page."), by="task"),
            MessageEvent(message=Message.of("assistant", "It is flawless."), by="agent"),
            Snapshot(files={} if file_content is None else {"out": blobs.put(file_content)}, **snapshot),
        ]
        return check.compute_verdict(Episode(events, blobs), GradingContext(judge=judge))

    return grade_file


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    path = tmp_path_factory.mktemp("task") / "page.png"
    draw_page().save(path)
    return path


def test_scaled_compressed_or_transparent_page_is_similar(file_grader, reference):
    transparent_page = draw_page().convert("RGBA")
    transparent_page.paste((0, 0, 0, 0), (0, 200, 640, 400))
    for file_content in (
        encode_image(draw_page(), "JPEG", quality=60),
        encode_image(draw_page().resize((1280, 800))),
        encode_image(transparent_page),
    ):
        assert file_grader(SimilarityCheck(path="out", reference=reference), file_content).passed


def test_partial_page_fails_with_partial_credit(file_grader, reference):
    verdict = file_grader(SimilarityCheck(path="out", reference=reference), encode_image(draw_page(lines=())))
    assert (verdict.passed, 0.1 < verdict.score < 0.7) == (False, True)


@given(colour=st.sampled_from(["white", "black", "#fafafa", "navy"]), has_outlier_pixel=st.booleans())
def test_uniform_image_scores_near_zero_against_a_mostly_white_page(file_grader, reference, colour, has_outlier_pixel):
    uniform_image = Image.new("RGB", (640, 400), colour)
    if has_outlier_pixel:
        uniform_image.putpixel((40, 30), (0, 0, 99))
    assert (
        file_grader(SimilarityCheck(path="out", reference=reference, threshold=0.05), encode_image(uniform_image)).score
        < 0.02
    )


def test_copy_of_an_initial_file_fails(file_grader, reference, blobs):
    file_content = reference.read_bytes()
    assert not file_grader(
        SimilarityCheck(path="out", reference=reference), file_content, initial_files={"in": blobs.put(file_content)}
    ).passed
    assert not file_grader(MediaCheck(path="out"), file_content, initial_files={"out": blobs.put(file_content)}).passed


@pytest.mark.parametrize(
    "reference_content", [b"text", encode_image(Image.new("RGB", (50, 50)))], ids=["unreadable", "blank"]
)
def test_invalid_or_blank_reference_raises_grader_error(file_grader, tmp_path, reference_content):
    (tmp_path / "page.png").write_bytes(reference_content)
    with pytest.raises(GraderError):
        file_grader(SimilarityCheck(path="out", reference=tmp_path / "page.png"), encode_image(draw_page()))


def test_reference_content_affects_the_hash(tmp_path):
    hashes = []
    for banner in ("navy", "red"):
        draw_page(banner=banner).save(tmp_path / "page.png")
        hashes.append(serialize_for_hashing(VisualCheck(path="out", rubric="Alike.", reference=tmp_path / "page.png")))
    assert hashes[0] != hashes[1]


@pytest.mark.parametrize(
    ("make_content", "expected"),
    [
        (lambda: encode_image(draw_page(), "JPEG"), {"media": "Image", "format": ".JPG", "width": 640, "height": 400}),
        (lambda: encode_image(draw_page(), "GIF", draw_page(banner="red")), {"format": "gif", "frames": 2}),
        (
            lambda: encode_image(draw_page(), "PDF", draw_page(), draw_page()),
            {"media": "pdf", "pages": 3, "width": 640},
        ),
        (
            encode_video,
            {"format": "mp4", "codec": "h264", "duration_sec": 2, "frames": 20, "fps": 10, "has_audio": False},
        ),
        (
            lambda: encode_video("webm", "libvpx-vp9"),
            {"format": "webm", "codec": "vp9", "duration_sec": 2, "height": 48},
        ),
        (lambda: encode_video("avi", "mpeg4"), {"media": "video", "format": "avi", "frames": 20}),
        (lambda: encode_video("mpegts"), {"codec": "h264", "duration_sec": 2}),
        (lambda: encode_video("flv", "flv"), {"format": "flv", "duration_sec": 2}),
        (
            encode_audio,
            {"media": "audio", "duration_sec": 1.5, "sample_rate": 8000, "channels": 1, "size_bytes": 24_044},
        ),
    ],
)
def test_each_property_is_read_from_the_content_and_can_fail(file_grader, make_content, expected):
    file_content = make_content()
    verdict = file_grader(MediaCheck(path="out", **expected), file_content)
    assert verdict.passed, verdict.detail
    for name, value in expected.items():
        other_value = {"media": "pdf" if value != "pdf" else "image", "format": "flac"}.get(name, {"not": value})
        assert not file_grader(MediaCheck(path="out", **{name: other_value}), file_content).passed


@pytest.mark.parametrize(
    "make_content",
    [
        lambda: None,
        lambda: b"",
        lambda: b"<html>a picture</html>",
        lambda: b"%PDF-1.7 and no more",
        lambda: encode_image(draw_page())[:-900],
        lambda: encode_video()[:900],
        lambda: encode_image(Image.new("1", (8000, 8000))),
        lambda: encode_image(draw_page(), "EPS"),
        lambda: b"ffconcat version 1.0\nfile other.wav\n",
    ],
)
def test_missing_corrupt_or_oversized_file_fails_every_check(file_grader, reference, make_content):
    file_content = make_content()
    for check in (
        MediaCheck(path="out"),
        SimilarityCheck(path="out", reference=reference),
        OcrCheck(path="out", text={"excludes": "secret"}),
        VisualCheck(path="out", rubric="Anything."),
    ):
        verdict = file_grader(check, file_content, Transcript("judge", []))
        assert (verdict.passed, verdict.score, verdict.stage) == (False, 0, "output structure")


@pytest.mark.parametrize(("module", "file_content"), [("av", b"?"), ("PIL.Image", b"?"), ("pypdfium2", b"%PDF-")])
def test_missing_library_raises_grader_error_with_the_install_command(file_grader, monkeypatch, module, file_content):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(GraderError, match=r"-m pip install .*'pillow>="):
        file_grader(MediaCheck(path="out"), file_content)


def test_library_that_a_decoder_imports_lazily_raises_grader_error_if_missing(blobs):
    # This needs a new process, because pypdfium2 caches its import of Pillow.
    code = textwrap.dedent("""
        import sys
        from pathlib import Path
        sys.modules["PIL"] = None
        from thrice.grading.media._decode import extract_images
        extract_images(Path(sys.argv[1]).read_bytes(), 1)
    """)
    pdf_path = blobs.get_path(blobs.put(encode_image(draw_page(), "PDF")))
    process = subprocess.run([sys.executable, "-c", code, pdf_path], capture_output=True, text=True)
    assert "GraderError: cannot import PIL" in process.stderr.splitlines()[-1]


OCR_FILE_CONTENTS = pytest.mark.parametrize(
    "make_content",
    [lambda: encode_image(draw_page()), lambda: b"corrupt", lambda: None],
    ids=["valid", "corrupt", "missing"],
)


@OCR_FILE_CONTENTS
@pytest.mark.parametrize("module", ["onnxruntime", "PIL.Image", "rapidocr", "rapidocr.main"])
def test_ocr_without_a_library_raises_grader_error_for_any_file(file_grader, monkeypatch, module, make_content):
    file_content = make_content()
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(GraderError, match=rf"cannot import {module} .*-m pip install .*rapidocr"):
        file_grader(OcrCheck(path="out", text={"excludes": "secret"}), file_content)


@OCR_FILE_CONTENTS
def test_ocr_without_onnxruntime_on_python_3_15_requires_python_3_14(file_grader, monkeypatch, make_content):
    file_content = make_content()
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.setattr("thrice.grading.media._ocr.sys", SimpleNamespace(version_info=(3, 15, 0)))
    with pytest.raises(GraderError, match=r"needs Python 3\.14: cannot import onnxruntime .* Python 3\.15"):
        file_grader(OcrCheck(path="out", text={"excludes": "secret"}), file_content)


def test_importing_the_checks_imports_no_heavy_library():
    code = "import sys, thrice.grading.media; print({'PIL', 'av', 'numpy', 'skimage', 'rapidocr'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_ocr_reads_images_and_later_pdf_pages_without_telemetry(file_grader):
    check = OcrCheck(path="out", text={"contains": ["quarterly report", "4,210"]})
    assert file_grader(check, encode_image(draw_page(), "PNG")).passed
    assert file_grader(check, encode_image(draw_page(lines=()), "PDF", draw_page())).passed
    failing_verdict = file_grader(
        check, encode_image(draw_page(lines=("Quarterly report", "Revenue rose to 4,270 euros")))
    )
    assert (failing_verdict.passed, "4,270" in failing_verdict.detail) == (False, True)
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_judge_receives_the_reference_and_sampled_frames_but_not_the_reply(file_grader, reference, blobs):
    check, file_content = VisualCheck(path="out", rubric="It turns red.", reference=reference, frames=3), encode_video()
    judge = Transcript("judge", [])
    with pytest.raises(JudgeResponsePendingError):
        file_grader(check, file_content, judge)
    judge_message = judge.pending.messages[-1]
    judge_images = [
        Image.open(blobs.get_path(block.blob)) for block in judge_message.content if isinstance(block, Media)
    ]
    assert [image.getpixel((0, 0))[0] for image in judge_images] == pytest.approx([255, 0, 108, 228], abs=6)
    assert ("Draw the page." in judge_message.text, "flawless" in judge_message.text) == (True, False)
    for score, passed in [(0.9, True), (0.4, False)]:
        verdict = file_grader(check, file_content, Transcript("judge", [JudgeResponse(text="", score=score)]))
        assert (verdict.passed, verdict.score, verdict.judged) == (passed, score, True)
    with pytest.raises(GraderError, match="--judge-model"):
        file_grader(check, file_content)
