"""Small images, PDFs and videos whose grey level encodes the page number or timestamp."""

import io

import av
from PIL import Image

VIDEO_FPS = 5
GREY_PER_PAGE = 10
GREY_PER_SECOND = 5


def encode_image(size=(40, 30), colour="red", format="PNG", mode="RGB", **options):
    buffer = io.BytesIO()
    Image.new(mode, size, colour).save(buffer, format, **options)
    return buffer.getvalue()


def encode_pdf(page_count, size=(72, 72)):
    """Return a PDF whose page n has the grey level `GREY_PER_PAGE * n`."""
    pages = [Image.new("L", size, GREY_PER_PAGE * number % 256) for number in range(1, page_count + 1)]
    buffer = io.BytesIO()
    pages[0].save(buffer, "PDF", save_all=True, append_images=pages[1:])
    return buffer.getvalue()


def encode_video(duration_sec, format="mp4", codec="libx264", **options):
    """Return a video whose second n has the grey level `GREY_PER_SECOND * n`."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", format=format, options=options) as container:
        stream = container.add_stream(codec, rate=VIDEO_FPS)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt, encoder.gop_size = 64, 48, "yuv420p", 20
        for index in range(duration_sec * VIDEO_FPS):
            grey = index // VIDEO_FPS * GREY_PER_SECOND
            container.mux(stream.encode(av.VideoFrame.from_image(Image.new("RGB", (64, 48), (grey, grey, grey)))))
        container.mux(stream.encode())
    return buffer.getvalue()


def open_image(context, media):
    return Image.open(context.trace.blobs.get_path(media.blob))


def get_centre_pixel(context, media):
    with open_image(context, media) as decoded_image:
        return decoded_image.convert("RGB").getpixel((decoded_image.width // 2, decoded_image.height // 2))


def read_page_number(context, media):
    """Return the page number that a rendered page of `encode_pdf` encodes."""
    return round(get_centre_pixel(context, media)[0] / GREY_PER_PAGE)


def read_video_second(context, media):
    """Return the whole second that a frame of `encode_video` encodes."""
    return round(get_centre_pixel(context, media)[0] / GREY_PER_SECOND)
