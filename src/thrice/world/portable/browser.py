"""The job that takes screenshots of a page in Chromium. It runs only inside a sandbox."""

import io
import os
import shutil
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from thrice.world.portable.confined_root import ConfinedRoot
from thrice.world.portable.decode import encode_frame
from thrice.world.portable.job import Json, Refused

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page, Playwright

MAX_TEXT_CHARS = 2000
_MAX_ERROR_CHARS = 500
_ACTION_TIMEOUT_MS = 30_000
_NETWORK_IDLE_TIMEOUT_MS = 5_000
_CHROMIUM_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")


def find_system_chromium() -> str | None:
    """Return the path of a Chromium on `PATH` that can run in a sandbox, or None."""
    for program in _CHROMIUM_PROGRAMS:
        path = shutil.which(program)
        # A snap needs its daemon, which a sandbox cannot reach.
        if path and not os.path.realpath(path).endswith("/snap"):
            return path
    return None


def capture_page(
    _root: ConfinedRoot,
    url: str,
    wait_sec: float,
    frame_count: int,
    width: int,
    height: int,
    max_side: int,
    quality: int | None,
) -> Json:
    """Return the title and text of the page at `url`, and `frame_count` screenshots spread over `wait_sec`."""
    from PIL import Image
    from playwright.sync_api import Error, sync_playwright

    with sync_playwright() as playwright, _launch_chromium(playwright) as browser:
        try:
            page = browser.new_page(viewport={"width": width, "height": height})
            page.set_default_timeout(_ACTION_TIMEOUT_MS)
            page_info = _load_page(page, url)
            screenshots = _take_screenshots(page, wait_sec, frame_count)
        except Error as error:
            raise Refused(f"the page could not be shown: {_get_first_line(error)}", 422) from error
    frames = []
    for time_sec, png_bytes in screenshots:
        frames.append({**encode_frame(Image.open(io.BytesIO(png_bytes)), max_side, quality), "time_sec": time_sec})
    return {**page_info, "frames": frames}


def _launch_chromium(playwright: "Playwright") -> "Browser":
    from playwright.sync_api import Error

    launch_error = ""
    # None selects Playwright's own download.
    for executable_path in dict.fromkeys([None, find_system_chromium()]):
        try:
            return playwright.chromium.launch(executable_path=executable_path)
        except Error as error:
            # Playwright has no exception type or code for a missing browser.
            if "Executable doesn't exist" not in error.message:
                launch_error = _get_first_line(error)
    if launch_error:
        raise RuntimeError(f"Chromium did not start: {launch_error}")
    raise ImportError(name="chromium")


def _load_page(page: "Page", url: str) -> Json:
    from playwright.sync_api import TimeoutError as PlaywrightTimeoutError

    page.goto(url)
    # A page that polls never reaches network idle, and is captured anyway.
    with suppress(PlaywrightTimeoutError):
        page.wait_for_load_state("networkidle", timeout=_NETWORK_IDLE_TIMEOUT_MS)
    text = str(page.evaluate("document.body?.innerText ?? ''"))
    note = ""
    if len(text) > MAX_TEXT_CHARS:
        note = f"The text is cut at {MAX_TEXT_CHARS:,} of {len(text):,} characters."
    return {"title": _sanitize_text(page.title()), "text": _sanitize_text(text), "note": note}


def _sanitize_text(text: str) -> str:
    """Truncate `text` to `MAX_TEXT_CHARS`, and replace lone surrogates."""
    return text[:MAX_TEXT_CHARS].encode(errors="replace").decode()


def _take_screenshots(page: "Page", wait_sec: float, frame_count: int) -> list[tuple[float, bytes]]:
    """Return the time offset in seconds and the PNG bytes of each screenshot."""
    start_time = time.monotonic()
    screenshots = []
    for index in range(frame_count):
        due_time = start_time + index * wait_sec / frame_count
        page.wait_for_timeout(max(0, due_time - time.monotonic()) * 1000)
        screenshots.append((round(time.monotonic() - start_time, 2), page.screenshot()))
    return screenshots


def _get_first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:_MAX_ERROR_CHARS]
