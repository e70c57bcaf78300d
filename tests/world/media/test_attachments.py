import asyncio
from dataclasses import replace

import pytest

from support import media_files
from support.media_files import get_centre_pixel, open_image, read_page_number, read_video_second
from thrice.core import CannotRun, Media, Message, Text
from thrice.world import TrialEnvironment
from thrice.world.media import Attach, Attachment, ImageEncoding

pytestmark = pytest.mark.anyio


@pytest.fixture
def attachment_factory(tmp_path):
    def create_attachment(name, content):
        (tmp_path / name).write_bytes(content)
        return Attachment(tmp_path / name)

    return create_attachment


async def test_attachments_are_appended_to_the_prompt(attempt_context, attachment_factory):
    initial_messages = [Message.of("system", "Be brief."), Message.of("user", "Look.")]
    environment = TrialEnvironment(attempt_context, initial_messages)
    attachments = [
        attachment_factory("a.CSV", "\ufeff名,b\r\n".encode()),
        attachment_factory("b.jpg", media_files.encode_image()),
        attachment_factory("c.wav", b"RIFF"),
    ]
    environment.toolsets.append(Attach(environment, attachments))
    await environment.start()
    prompt, document, image, audio = environment.opening[1].content
    assert (prompt, document) == (Text("Look."), Text("[attached document: a.CSV]\n名,b\n"))
    assert (image.mime, attempt_context.trace.blobs.get(image.blob)) == ("image/png", media_files.encode_image())
    assert (audio.kind, audio.mime, audio.source) == ("audio", "audio/wav", "c.wav")
    assert [attachment.required_modality for attachment in attachments] == [None, "image", "audio"]
    assert len(initial_messages[1].content) == 1


async def test_a_large_image_is_scaled_down(attempt_context, attachment_factory):
    [media] = await attachment_factory("a.png", media_files.encode_image((400, 200))).load_blocks(
        attempt_context, ImageEncoding(max_side=100)
    )
    with open_image(attempt_context, media) as image:
        assert (image.size, image.format, media.mime) == ((100, 50), "JPEG", "image/jpeg")


async def test_pdf_is_converted_to_page_images(attempt_context, attachment_factory):
    _, *pages = await attachment_factory("a.pdf", media_files.encode_pdf(2)).load_blocks(attempt_context)
    assert [read_page_number(attempt_context, page) for page in pages] == [1, 2]


@pytest.mark.parametrize("modalities", [None, ["image"]])
async def test_video_is_converted_to_frames_unless_the_model_accepts_video(
    attempt_context, attachment_factory, modalities
):
    video = attachment_factory("a.mp4", media_files.encode_video(32))
    heading, *frame_blocks = await video.load_blocks(replace(attempt_context, modalities=modalities))
    assert heading.text == "[attached video: a.mp4, 32 s, shown as 16 frames]"
    assert [text.text for text in frame_blocks[::2]] == [f"[at {second} s]" for second in range(0, 32, 2)]
    assert [read_video_second(attempt_context, frame) for frame in frame_blocks[1::2]] == list(range(0, 32, 2))
    [video_block] = await video.load_blocks(replace(attempt_context, modalities=["video"]))
    assert video_block == Media("video", "video/mp4", attempt_context.trace.blobs.put(video.path.read_bytes()), "a.mp4")


@pytest.mark.parametrize(("name", "modality"), [("a.png", "image"), ("a.mp4", "image"), ("a.mp3", "audio")])
async def test_a_model_that_lacks_the_modality_skips_the_task(attempt_context, attachment_factory, name, modality):
    with pytest.raises(CannotRun, match=f"takes {modality} input, for {name}"):
        await attachment_factory(name, b"x").load_blocks(replace(attempt_context, modalities=[]))


async def test_trials_share_one_decoding_even_if_the_first_is_cancelled(attempt_context, attachment_factory):
    attachment = attachment_factory("a.png", media_files.encode_image())
    first_task, *other_tasks = [asyncio.create_task(attachment.load_blocks(attempt_context)) for _ in range(30)]
    await asyncio.sleep(0)
    first_task.cancel()
    assert len({id(blocks[0]) for blocks in await asyncio.gather(*other_tasks)}) == 1
    [updated_image] = await attachment_factory("a.png", media_files.encode_image((9, 9), "blue")).load_blocks(
        attempt_context
    )
    assert get_centre_pixel(attempt_context, updated_image) == (0, 0, 255)


@pytest.mark.parametrize(
    ("name", "content", "cause", "is_detected_without_decoding"),
    [
        ("a.mp4", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull", True),
        ("a.txt", "text".encode("utf-16"), "not UTF-8", True),
        ("a.txt", b"one\ncaf\xe9", ":2: not UTF-8", True),
        ("a.txt", b"x" * (2**20 + 1), "exceeds the limit", True),
        ("a.wav", b"", "empty", True),
        ("a.png", b"damaged", "cannot be read as an image", False),
        ("a.pdf", media_files.encode_pdf(21), "21 pages", False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_invalid_attachment_error_names_the_file_and_cause(
    attempt_context, attachment_factory, name, content, cause, is_detected_without_decoding
):
    attachment = attachment_factory(name, content)
    with pytest.raises(CannotRun, match=f"{name}.*{cause}"):
        await attachment.load_blocks(attempt_context)
    assert (cause in attachment.get_skip_reason()) == is_detected_without_decoding


async def test_missing_attachment_skips_the_task(attempt_context, tmp_path):
    with pytest.raises(CannotRun, match=r"none\.png: no such file"):
        await Attachment(tmp_path / "none.png").load_blocks(attempt_context)
