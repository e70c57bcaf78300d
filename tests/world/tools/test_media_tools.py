import subprocess
import sys

import pytest
from PIL import ExifTags, Image

from support import media_files
from support.media_files import get_centre_pixel, open_image, read_page_number, read_video_second
from thrice.common import get_install_command
from thrice.world.tools import ALL_TOOLS, missing

pytestmark = pytest.mark.anyio


async def test_image_is_rotated_scaled_and_composited_on_white(client):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    client.write_files({"photo.JPG": media_files.encode_image((3200, 1600), format="JPEG", exif=exif)})
    client.write_files({"clear.png": media_files.encode_image(mode="RGBA", colour=(0, 0, 0, 0))})
    client.write_files({"deep.png": media_files.encode_image(mode="I;16", colour=128 * 256)})
    event = await client("read", path="photo.JPG")
    assert (event.output["width"], event.output["height"]) == (1600, 3200)
    with open_image(client.context, event.media[0]) as image:
        assert image.size == (784, 1568)
    assert get_centre_pixel(client.context, (await client("read", path="clear.png")).media[0]) == (255, 255, 255)
    assert get_centre_pixel(client.context, (await client("read", path="deep.png")).media[0]) == (128, 128, 128)


@pytest.mark.parametrize(
    ("pages", "page_numbers"), [("3", [3]), ("1, 3,5-6", [1, 3, 5, 6]), ("21-", [21, 22]), ("22-99", [22])]
)
async def test_read_returns_the_requested_pdf_pages(client, pages, page_numbers):
    client.write_files({"a.pdf": media_files.encode_pdf(22)})
    event = await client("read", path="a.pdf", pages=pages)
    assert [frame["page"] for frame in event.output["frames"]] == page_numbers
    assert [read_page_number(client.context, media) for media in event.media] == page_numbers


async def test_long_pdf_note_includes_the_next_page(client):
    client.write_files({"a.pdf": media_files.encode_pdf(22)})
    event = await client("read", path="a.pdf")
    assert (len(event.media), event.output["note"][-25:]) == (20, "Go on from page 21 of 22.")
    assert "has pages 1-22" in (await client("read", path="a.pdf", pages="30")).text
    assert "write it like" in (await client("read", path="a.pdf", pages="first")).text


@pytest.mark.parametrize(
    ("name", "video_options"),
    [
        ("a.mp4", {}),
        ("a.mkv", {"format": "matroska"}),
        ("streamed.webm", {"format": "webm", "codec": "libvpx", "live": "1"}),
        ("a.avi", {"format": "avi", "codec": "mpeg4"}),
        ("a.mpg", {"format": "mpegts"}),
    ],
)
async def test_video_frames_match_their_timestamps(client, name, video_options):
    client.write_files({name: media_files.encode_video(40, **video_options)})
    event = await client("read_media", path=name, max_frames=4, start_sec=2.5, end_sec=38.5)
    assert event.output["duration_sec"] == pytest.approx(40, abs=0.5)
    assert [frame["time_sec"] for frame in event.output["frames"]] == [2.4, 11.4, 20.4, 29.4]
    assert [read_video_second(client.context, media) for media in event.media] == [2, 11, 20, 29]


async def test_video_is_sampled_at_the_requested_fps(client):
    client.write_files({"a.mp4": media_files.encode_video(10)})
    event = await client("read_media", path="a.mp4", fps=1, max_frames=3)
    assert [frame["time_sec"] for frame in event.output["frames"]] == [0, 1, 2]
    assert event.output["note"] == "Stopped at 3 frames, at 2 s of 10 s."
    assert len((await client("read_media", path="a.mp4", fps=50, start_sec=9.5, max_frames=64)).media) == 3
    assert "lasts 10 s" in (await client("read_media", path="a.mp4", start_sec=11)).text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.png", b"", "cannot be read as an image"),
        ("a.png", media_files.encode_image((400, 400))[:200], "truncated"),
        ("a.png", b"P4 20000 10000 ", "exceeds limit"),
        ("a.png", b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "none of PNG"),
        ("a.pdf", b"%PDF-1.4 and no more", "cannot be read as a PDF"),
        ("a.mp4", b"not a video", "cannot be read as a video"),
        ("a.wav", b"RIFF", "is sound"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_corrupt_or_oversized_file_is_an_error_result(client, name, content, message):
    client.write_files({name: content})
    event = await client("read_media", path=name)
    assert (event.ok, message in event.text) == (False, True), event.text


async def test_playlist_that_references_another_file_is_rejected(client, tmp_path):
    (tmp_path / "other.mp4").write_bytes(media_files.encode_video(1))
    root = client.write_files({"a.mp4": "ffconcat version 1.0\nfile other.mp4\n"})
    (root / "other.mp4").symlink_to(tmp_path / "other.mp4")
    assert (await client("read_media", path="a.mp4")).status == 422


async def test_text_only_model_gets_a_note_and_the_trace_keeps_the_images(client_factory):
    client = client_factory(modalities=[])
    client.write_files({"a.png": media_files.encode_image()})
    assert "takes no images" in (await client("read", path="a.png")).output["note"]
    assert len(client.context.trace.events[-1].media) == 1


WITHOUT_PILLOW_SCRIPT = """
import asyncio, pathlib, sys, sysconfig
from thrice.core import Blobs, CannotRun, TraceRecorder, AttemptContext
from thrice.world import TrialEnvironment
from thrice.world.tools import Computer, missing

for record in pathlib.Path(sysconfig.get_path("purelib")).glob("thrice-*.dist-info"):
    pathlib.Path(record.name).symlink_to(record)
sys.path[:] = [entry for entry in sys.path if not pathlib.Path(entry, "PIL").exists()]
print(repr(missing(["read"], ["a.txt"])), missing(["read"], ["a.png"]), sep="\\n")
trace = TraceRecorder(Blobs(pathlib.Path("blobs")))
context = AttemptContext(trial=1, seed=1, trace=trace, scratch=pathlib.Path("scratch"))
try:
    asyncio.run(Computer(TrialEnvironment(context, [], files={"a.png": b""}), sandboxed=False).read("a.png"))
except CannotRun as error:
    print(error)
"""


def test_missing_library_error_includes_the_install_command(tmp_path):
    output = subprocess.check_output([sys.executable, "-c", WITHOUT_PILLOW_SCRIPT], cwd=tmp_path, text=True)
    message = f"needs Pillow; run: {get_install_command('media')}"
    assert output.splitlines() == ["''", message, message]
    assert missing([tool for tool in ALL_TOOLS if tool != "screenshot"]) == ""
