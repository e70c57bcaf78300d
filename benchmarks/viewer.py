"""Time the viewer's first page, from starting `thrice view` until a running Chromium has rendered the leaderboard.

python benchmarks/viewer.py
"""

import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from _measure import THRICE_COMMAND, measure_command
from playwright.sync_api import Browser, sync_playwright
from report import RUN_SHAPES, write_simulated_run

WAIT_FOR_SELECTOR_SCRIPT = """selector => new Promise(resolve => {
    const pollSelector = () => document.querySelector(selector) ?
        setTimeout(resolve) : requestAnimationFrame(pollSelector);
    requestAnimationFrame(pollSelector);
})"""


def measure_first_page(browser: Browser, directory: Path) -> tuple[float, float]:
    """Return the seconds until the ranking and its error bars are rendered, and until the charts are rendered."""
    with browser.new_context() as context:
        page = context.new_page()
        start_time = time.perf_counter()
        with subprocess.Popen(
            [*THRICE_COMMAND, "view", directory, "--json"], stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                page.goto(json.loads("".join(server.stdout.readline() for _ in range(3)))["url"], wait_until="commit")
                page.evaluate(WAIT_FOR_SELECTOR_SCRIPT, ".ranking .bar")
                ranking_sec = time.perf_counter() - start_time
                page.evaluate(WAIT_FOR_SELECTOR_SCRIPT, "#heat image")
                return ranking_sec, time.perf_counter() - start_time
            finally:
                server.terminate()


if __name__ == "__main__":
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        first_ranking_sec = None
        for shape in RUN_SHAPES:
            with tempfile.TemporaryDirectory() as temporary_directory:
                directory = write_simulated_run(Path(temporary_directory, "run"), *shape)
                ranking_sec, charts_sec = min(measure_first_page(browser, directory) for _ in range(3))
                if first_ranking_sec is None:
                    measurement = measure_command(
                        [*THRICE_COMMAND, "report", directory, "--html", Path(temporary_directory, "site")]
                    )
                    print(f"writing the static site of the first run: {measurement.wall_sec:.1f} s")
            if first_ranking_sec is None:
                first_ranking_sec = ranking_sec
            summary = f"leaderboard {ranking_sec:.2f} s ({ranking_sec / first_ranking_sec:.1f}x)"
            print(f"{' x '.join(map(str, shape))}: {summary}, with charts {charts_sec:.2f} s", flush=True)
