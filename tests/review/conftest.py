import shutil
import threading

import pytest

from llmconf._spreadsheets import Conventions
from tests.offline.loopback_only import CHROMIUM_ARGUMENTS
from tests.store.conftest import db, location, postgres, tmp_db

__all__ = ["db", "location", "postgres", "tmp_db"]


@pytest.fixture
def url(tmp_db):
    """The address of a running review page over `tmp_db`."""
    pytest.importorskip("flask")
    from llmconf._review.server import listen

    server, address = listen(tmp_db, None, 0, Conventions())
    thread = threading.Thread(target=server.serve_forever, args=[0.01])
    thread.start()
    yield address
    server.shutdown()
    thread.join()


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    path = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("needs Chromium")
    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=path, args=CHROMIUM_ARGUMENTS) as chromium,
    ):
        yield chromium
