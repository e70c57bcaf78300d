"""Checks for the optional libraries and Chromium, and formats their install commands."""

import os
import sys
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from thrice.common import get_install_command
from thrice.world.portable.browser import find_system_chromium

DECODER_LIBRARIES = {"image": ["PIL"], "pdf": ["PIL", "pypdfium2"], "video": ["PIL", "av"]}
_DISTRIBUTION_NAMES = {"PIL": "Pillow", "av": "PyAV"}


def format_missing_library(library: str) -> str:
    """Return the skip reason for a missing `library` (a module name, or `chromium`), with its install command."""
    if library == "chromium":
        return "needs Chromium: run `playwright install chromium`, or install your system's chromium package"
    package_name = library.partition(".")[0]
    extra = "browser" if package_name == "playwright" else "media"
    return f"needs {_DISTRIBUTION_NAMES.get(package_name, package_name)}; run: {get_install_command(extra)}"


def describe_missing_library(libraries: Iterable[str]) -> str:
    """Return the skip reason for the first of `libraries` that is not installed, or "". Imports none of them."""
    for library in libraries:
        if not _is_installed(library):
            return format_missing_library(library)
    return ""


@cache
def _is_installed(library: str) -> bool:
    if library != "chromium":
        return find_spec(library) is not None
    cache_directory = Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")
    browsers_directory = Path(os.environ.get("PLAYWRIGHT_BROWSERS_PATH") or cache_directory / "ms-playwright")
    return bool(find_system_chromium()) or any(browsers_directory.glob("chromium*"))
