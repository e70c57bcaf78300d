"""Exposes the host's Chromium in a bubblewrap sandbox, so that `playwright.chromium.launch()` needs no arguments."""

import json
import os
from importlib.util import find_spec
from pathlib import Path

from thrice.world.portable.browser import find_system_chromium

BROWSERS_DIRECTORY = "/opt/ms-playwright"
_HEADLESS_SHELL_PATHS = (
    "chrome-headless-shell-linux64/chrome-headless-shell",
    "chrome-headless-shell-linux-arm64/chrome-headless-shell",
    "chrome-linux/headless_shell",
)


def find_downloaded_browsers() -> dict[str, Path]:
    """Return the browsers that Playwright has downloaded, as a map from sandbox path to host path."""
    directory = Path(os.environ.get("PLAYWRIGHT_BROWSERS_PATH") or Path.home() / ".cache/ms-playwright")
    return {f"{BROWSERS_DIRECTORY}/{browser.name}": browser for browser in directory.glob("*-[0-9]*")}


def build_chromium_symlinks() -> dict[str, str]:
    """Return symlinks to the system's Chromium, at the paths where Playwright expects a download that is missing."""
    package = find_spec("playwright")
    chromium_path = find_system_chromium()
    if not (package and package.origin and chromium_path):
        return {}
    try:
        manifest = json.loads((Path(package.origin).parent / "driver/package/browsers.json").read_bytes())
    except FileNotFoundError:
        # Linux distributions package the Playwright driver separately.
        return {}
    downloaded_browsers = find_downloaded_browsers()
    symlinks = {}
    for browser in manifest["browsers"]:
        if browser["name"] != "chromium-headless-shell":
            continue
        directory = f"{BROWSERS_DIRECTORY}/chromium_headless_shell-{browser['revision']}"
        if directory not in downloaded_browsers:
            for shell_path in _HEADLESS_SHELL_PATHS:
                symlinks[f"{directory}/{shell_path}"] = chromium_path
    return symlinks
