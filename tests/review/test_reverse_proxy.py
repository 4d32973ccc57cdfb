"""The nginx configuration of docs/team.md, before two `llmconf review` processes on one PostgreSQL store."""

import io
import re
import shutil
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import pytest
from PIL import Image
from tenacity import Retrying, stop_after_delay, wait_fixed

from llmconf._documents import Document
from llmconf._review.public_address import PublicAddress
from llmconf.store._database import Database
from tests.review.tabs import Tab
from tests.store.records import TEXT, make_record, saved

pytest.importorskip("flask")
NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
pytestmark = pytest.mark.skipif(not (NGINX and shutil.which("openssl")), reason="needs nginx and openssl")

MANUAL = (Path(__file__).parents[2] / "docs" / "team.md").read_text(encoding="utf-8")
SITE, PASSWORD_LINES = re.findall(r"```nginx\n(.*?)```", MANUAL, re.DOTALL)
WAIT_SECONDS = 60


class Site:
    """nginx and the servers behind it. All of them listen on 127.0.0.1."""

    def __init__(self, folder, store, stack):
        self.folder, self.store, self.stack = folder, store, stack
        # While this socket is bound, the system gives its port to nobody else. nginx can still listen there.
        reserved = stack.enter_context(socket.socket())
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        self.address = reserved.getsockname()
        self.url = f"https://127.0.0.1:{self.address[1]}/review/"

    def start(self, *options, location_lines=""):
        command = [sys.executable, "-m", "llmconf", "review", "--store", self.store, "--port", "0"]
        command += ["--url", self.url, *options]
        self.servers = [self._run(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
        self.ports = [re.search(r"127.0.0.1:(\d+)", server.stdout.readline())[1] for server in self.servers]
        certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
        certificate += "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
        subprocess.run(["openssl", *certificate.split()], cwd=self.folder, check=True, capture_output=True)
        (self.folder / "nginx.conf").write_text(self._configuration(location_lines))
        self._run([NGINX, "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"])
        until_it_listens = Retrying(wait=wait_fixed(0.05), stop=stop_after_delay(WAIT_SECONDS), reraise=True)
        until_it_listens(socket.create_connection, self.address).close()

    def _configuration(self, location_lines):
        site = SITE.replace("location /review/ {", "location /review/ {\n" + location_lines)
        ports = dict(zip(("8001", "8002"), self.ports, strict=True))
        site = re.sub(r"\b800[12]\b", lambda port: ports[port[0]], site)
        site = site.replace("listen 443", f"listen {urlsplit(self.url).netloc}")
        site = re.sub("/etc/nginx|/var/log/nginx", str(self.folder), site)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        one_process = "daemon off; master_process off; pid pid; events {}"
        return f"{one_process} http {{ access_log off; {temporary}\n{site}}}"

    def _run(self, command, **options):
        process = self.stack.enter_context(subprocess.Popen(command, **options))
        self.stack.callback(process.kill)
        return process

    def client(self, **options):
        trust = ssl.create_default_context(cafile=self.folder / "cert.pem")
        client = httpx2.Client(base_url=self.url, verify=trust, timeout=WAIT_SECONDS, **options)
        return self.stack.enter_context(client)


@pytest.fixture
def database(postgres):
    with Database(postgres) as opened:
        yield opened


@pytest.fixture
def site(tmp_path, postgres):
    with ExitStack() as stack:
        yield Site(tmp_path, postgres, stack)


def scanned(database, document_id):
    page = io.BytesIO()
    Image.new("L", (200, 100), 255).save(page, "PNG")
    document = Document(TEXT, [(0, 7, 0.9, 1, (0.1, 0.1, 0.4, 0.2))], file=page.getvalue())
    return saved(database, document_id, document=document)


def tab_of(client):
    return Tab(lambda path, body: client.post(path, json=body).json())


def test_two_reviewers_with_links_work_through_two_servers(site, database):
    first, second = scanned(database, "a"), scanned(database, "b")
    secrets = [database.reviewers.add(name) for name in ("Ann", "Bob")]
    site.start("--team")
    ann, bob, stranger = site.client(), site.client(), site.client()
    for client, secret in zip((ann, bob), secrets, strict=True):
        assert client.post("sign-in", json=secret).status_code == 200
    anns_tab, bobs_tab = tab_of(ann), tab_of(bob)
    anns_tab.next()
    bobs_tab.next()
    assert (anns_tab.id, bobs_tab.id) == (first, second)

    # nginx takes the servers in turn, so each of these goes to another than the one before.
    anns_tab.act("type", "total", text="1")
    anns_tab.act("type", "total", text="2")
    anns_tab.undo()
    outcome = database.get_labelled(first).outcomes["total"]
    assert (outcome.truth, outcome.reviewer) == (1, "Ann")
    image = f"pages/{first}/1.jpg"
    assert ann.get(image).headers["Content-Type"] == "image/jpeg"
    assert stranger.get(image).status_code == 403

    database.reviewers.revoke("Bob")
    assert [bob.get(image).status_code for _ in site.servers] == [403, 403]

    site.servers[0].terminate()
    assert site.servers[0].wait(WAIT_SECONDS) == 0
    for path in ("vendor", "date"):
        anns_tab.act("confirm", path)
    assert set(database.get_labelled(first).outcomes) == {"total", "vendor", "date"}


def test_the_proxy_gives_the_name_and_a_browser_cannot(site, database):
    extraction_id = scanned(database, "a")
    (site.folder / "reviewers.htpasswd").write_text("cleo:{PLAIN}password\n")
    # nginx connects from an address of its own, so that this test's direct request comes from another.
    lines = PASSWORD_LINES + "proxy_bind 127.0.0.2;"
    site.start("--user-header", "X-Remote-User", "--trusted-proxy", "127.0.0.2", location_lines=lines)
    false_name = {"X-Remote-User": "ann", "X_Remote_User": "ann"}
    tab = tab_of(site.client(auth=("cleo", "password"), headers=false_name))
    tab.next()
    tab.act("confirm", "total")
    assert database.get_labelled(extraction_id).outcomes["total"].reviewer == "cleo"
    assert site.client(headers=false_name).get("documents").status_code == 401
    assert (
        site.client(headers=false_name).get(f"http://127.0.0.1:{site.ports[0]}/documents").status_code == 403
    )


@contextmanager
def browser_tab(browser):
    with browser.new_context(ignore_https_errors=True) as context:
        context.set_default_timeout(WAIT_SECONDS * 1000)
        yield context.new_page()


def test_a_browser_signs_in_searches_and_corrects_a_finished_document(site, database, browser):
    from tests.review.driving import ReviewPage

    scanned(database, "waiting")
    finished = saved(
        database,
        "done",
        raw={"total": 99.5},
        text="Total 99.50",
        accepted=make_record(raw={"total": 99.5}).result.fields,
    )
    secret = database.reviewers.add("Ann")
    site.start("--team")
    with browser_tab(browser) as page:
        requests = []
        page.on("request", lambda request: requests.append((request.url, request.headers.get("referer", ""))))
        page.goto(PublicAddress.parse(site.url).link(secret))
        page.locator("#title", has_text="waiting").wait_for()
        assert page.url.startswith(site.url) and secret not in page.url
        (cookie,) = page.context.cookies()
        assert (cookie["path"], cookie["secure"], cookie["httpOnly"]) == ("/review/", True, True)

        page.get_by_role("link", name="Documents").click()
        page.get_by_role("searchbox").fill("99.50")
        page.keyboard.press("Enter")
        page.locator("#total", has_text="1 document.").wait_for()
        page.get_by_role("link", name="done").click()
        page.locator("#title", has_text="done").wait_for()
        review = ReviewPage(page).settled()
        review.cell("99.5").click()
        review.keys(["98.5"], "Enter")
        assert database.get_labelled(finished).outcomes["total"].truth == 98.5

        database.reviewers.revoke("Ann")
        page.reload()
        page.get_by_text("Your link was revoked").wait_for()
    assert all(url.startswith(site.url) and secret not in referer for url, referer in requests)
    log = (site.folder / "llmconf.log").read_text()
    assert "/review/documents" in log and secret not in log and "99.50" not in log
