import shutil

import pytest

from tests.offline.loopback_only import CHROMIUM_ARGUMENTS
from tests.store.conftest import db, location, postgres, tmp_db

__all__ = ["db", "location", "postgres", "tmp_db"]

_NO_BACKGROUND_NETWORK = ["--disable-background-networking", "--disable-component-update", "--no-pings"]


@pytest.fixture
def site(tmp_db):
    """A running review server over `tmp_db`."""
    pytest.importorskip("flask")
    from tests.review.running import RunningServer

    server = RunningServer(tmp_db)
    yield server
    server.stop()


@pytest.fixture
def url(site):
    return site.url


# Playwright keeps an event loop running, which would break any later test that uses asyncio.
@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=30_000)
    path = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("needs Chromium")
    arguments = CHROMIUM_ARGUMENTS + _NO_BACKGROUND_NETWORK
    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=path, args=arguments) as chromium,
    ):
        yield chromium


@pytest.fixture
def open_page(browser, site):
    """Open the page in a new tab. A script's error, or a request to another host, fails the test."""
    from tests.review.driving import ReviewPage

    problems = []
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        context.on("weberror", lambda error: problems.append(error.error))
        context.on(
            "request", lambda sent: sent.url.startswith("http://127.0.0.1:") or problems.append(sent.url)
        )

        def opened(url=None, size=None):
            page = context.new_page()
            if size:
                page.set_viewport_size({"width": size[0], "height": size[1]})
            page.goto(url or site.url)
            return ReviewPage(page).settled()

        yield opened
    assert not problems
