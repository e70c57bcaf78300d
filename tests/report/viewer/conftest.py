import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support.machine import require_dependency
from thrice.report.viewer import Viewer, write_site

expect.set_options(timeout=20_000)


# The scope is one module, because Playwright's event loop would interfere with the tests of other modules.
@pytest.fixture(scope="module")
def browser():
    require_dependency(shutil.which("chromium"), "chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    """A page that fails its test if a script throws, or if it requests a URL outside its site."""
    script_errors, requested_urls = [], []
    with browser.new_context(viewport={"width": 1280, "height": 600}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: script_errors.append(error.stack))
        page.on("request", lambda request: requested_urls.append(request.url))
        yield page
    assert not script_errors
    site_root = requested_urls[0].rpartition("/")[0]
    assert all(url.startswith((site_root, "data:")) for url in requested_urls)


@pytest.fixture(scope="module", params=["live", "static"])
def site_url(request, showcase_run, tmp_path_factory):
    """The URL of the first page of `showcase_run`."""
    if request.param == "static":
        yield write_site([showcase_run.directory], tmp_path_factory.mktemp("site")).as_uri()
    else:
        with Viewer([showcase_run.directory]) as viewer:
            yield viewer.url
