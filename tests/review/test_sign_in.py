import json
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import llmconf
from llmconf import wsgi
from llmconf._spreadsheets import Conventions
from llmconf.errors import InputError, StoreError
from llmconf.store._database import Database
from tests.review.tabs import Tab
from tests.store.records import saved

pytest.importorskip("flask")
from llmconf._review.app import build_app
from llmconf._review.server import create_app
from llmconf._review.sign_in import team_sign_in

HTML = {"Accept": "text/html"}
URL = "https://example.com/review/"


def team_app(database, url=None, header=None, proxies=()):
    return build_app(database, None, Conventions(), team_sign_in(database, url, header, proxies))


def signed_in(database, name="Ann", **options):
    client = team_app(database, **options).test_client()
    assert client.post("/sign-in", json=database.reviewers.add(name)).status_code == 200
    return client


@pytest.mark.parametrize("way", ["token", "links", "header"])
def test_every_route_needs_the_sign_in(tmp_db, way):
    extraction_id = saved(tmp_db)
    app = {
        "token": lambda: create_app(tmp_db, None, Conventions(), "token"),
        "links": lambda: team_app(tmp_db),
        "header": lambda: team_app(tmp_db, header="X-User", proxies=["127.0.0.1"]),
    }[way]()
    statuses = {}
    for rule in app.url_map.iter_rules():
        values = dict.fromkeys(rule.arguments, 1) | {"filename": "base.css", "extraction_id": extraction_id}
        _, path = rule.build(values, append_unknown=False)
        for method in rule.methods:
            statuses[path, method] = app.test_client().open(path, method=method).status_code
    assert {("/", "GET"), ("/documents", "GET"), ("/static/base.css", "GET")} <= set(statuses)
    open_paths = {path for (path, _), status in statuses.items() if status != 403}
    assert open_paths == ({"/sign-in", "/sign-out"} if way == "links" else set())


def test_the_printed_token_becomes_a_cookie_that_other_ports_do_not_get(tmp_db):
    client = create_app(tmp_db, None, Conventions(), "s3cret").test_client()
    reply = client.get("/?token=s3cret")
    assert "s3cret" not in reply.location and len(reply.location) > 20
    cookie = client.get_cookie("llmconf_token", path=reply.location)
    assert (cookie.http_only, cookie.same_site) == (True, "Lax")
    assert client.get(reply.location + "documents").status_code == 200
    refused = client.get("/documents", headers=HTML)
    assert refused.status_code == 403 and reply.location.strip("/") not in refused.text


def test_after_a_restart_an_old_tab_is_told_what_to_do(tmp_db):
    old_address = create_app(tmp_db, None, Conventions(), "old").test_client().get("/?token=old").location
    client = create_app(tmp_db, None, Conventions(), "new").test_client()
    page = client.get(old_address, headers=HTML)
    assert page.mimetype == "text/html" and "printed in the terminal" in page.text
    assert "printed in the terminal" in client.post(old_address + "api", json={}).json["error"]


def test_a_link_works_on_every_server_until_it_is_revoked(db, location):
    secret = db.reviewers.add("Ann")
    with Database(location) as elsewhere:
        clients = [team_app(database).test_client() for database in (db, elsewhere)]
        for client in clients:
            assert client.post("/sign-in", json=secret).json == {"reviewer": "Ann"}
            assert "Ann" in client.get("/documents").text
        db.reviewers.revoke("Ann")
        db.reviewers.add("Ann")
        for client in clients:
            assert "revoked" in client.get("/documents").json["error"]
            assert client.post("/sign-in", json=secret).status_code == 403


@pytest.mark.parametrize("body", ["", "wrong", "tökén\ud800", 7, None, ["a"], {"a": 1}])
def test_what_is_no_secret_signs_nobody_in(tmp_db, body):
    tmp_db.reviewers.add("Ann")
    reply = (
        team_app(tmp_db).test_client().post("/sign-in", data=json.dumps(body), mimetype="application/json")
    )
    assert reply.status_code == 403 and "Set-Cookie" not in reply.headers


def test_the_store_holds_no_secret(tmp_path):
    with Database(tmp_path / "store.db") as database:
        secret = database.reviewers.add("Ann Lee")
    content = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"Ann Lee" in content and secret.encode() not in content


@pytest.mark.parametrize(
    ("url", "origin", "flags"),
    [
        (URL, "https://example.com", {"Secure", "Path=/review/"}),
        ("http://example.com:80", "http://example.com", {"Path=/"}),
        (None, "https://localhost", {"Secure"}),
        (None, "http://localhost", set()),
    ],
)
def test_the_cookie_has_the_flags_and_path_of_the_public_address(tmp_db, url, origin, flags):
    client = team_app(tmp_db, url).test_client()
    reply = client.post("/sign-in", json=tmp_db.reviewers.add("Ann"), headers={"Origin": origin})
    _, *parts = reply.headers["Set-Cookie"].split("; ")
    lasting = {part for part in parts if not part.startswith(("Expires", "Max-Age"))}
    assert lasting == flags | {"HttpOnly", "SameSite=Lax"}


@pytest.mark.parametrize("path", ["/documents", "/b%C3%BCro/review/documents"])
def test_a_proxy_may_take_the_prefix_off_or_leave_it_on(tmp_db, path):
    app = team_app(tmp_db, "http://localhost/b%C3%BCro/review", "X-User", ["127.0.0.1"])
    assert app.test_client().get(path, headers={"X-User": "Ann"}).status_code == 200


def test_signing_out_ends_the_cookie(tmp_db):
    client = signed_in(tmp_db)
    assert client.post("/sign-out").location == "sign-in"
    assert "not signed in" in client.get("/").json["error"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://example.com"},
        {"Origin": "http://localhost:81"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Origin": "https://localhost"},
    ],
)
def test_another_site_cannot_act_for_a_reviewer(tmp_db, headers):
    saved(tmp_db)
    client = signed_in(tmp_db)
    assert (
        "another site"
        in Tab(lambda path, body: client.post(path, json=body, headers=headers).json).next()["error"]
    )
    assert client.post("/sign-out", headers=headers).status_code == 403
    # A link in an email is a request from another site too.
    assert client.get("/documents", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200


@pytest.mark.parametrize(
    ("sender", "headers", "status"),
    [
        ("127.0.1.9", {"X-User": "Ann"}, 200),
        ("::ffff:127.0.1.9", {"X-User": "Ann", "Host": "example.com"}, 200),
        ("127.0.1.9", {}, 403),
        ("127.0.1.9", {"X-User": " "}, 403),
        ("127.0.1.9", {"X-User": "Ann", "Host": "other.example.com"}, 403),
        ("127.0.0.1", {"X-User": "Ann"}, 403),
        ("127.0.0.1", {"X-User": "Ann", "X-Forwarded-For": "127.0.1.9"}, 403),
        ("", {"X-User": "Ann"}, 403),
    ],
)
def test_the_header_is_believed_only_from_the_proxy(tmp_db, sender, headers, status):
    client = team_app(tmp_db, URL, "X-User", ["127.0.1.0/24"]).test_client()
    assert client.get("/", headers=headers, environ_base={"REMOTE_ADDR": sender}).status_code == status


def test_a_name_in_the_header_is_utf_8_and_stays_text(tmp_db):
    client = team_app(tmp_db, header="X-User", proxies=["127.0.0.1"]).test_client()
    page = client.get("/documents", headers={"X-User": "<b>Zoë".encode().decode("latin-1")})
    assert "&lt;b&gt;Zoë" in page.text


def test_a_store_that_is_down_is_not_named_to_strangers(tmp_db, monkeypatch):
    def fail(*_):
        raise StoreError("cannot use the store at /srv/private.db")

    client = signed_in(tmp_db)
    monkeypatch.setattr("llmconf.store._reviewers.Reviewers.name_for", fail)
    reply = client.get("/", headers=HTML)
    assert reply.status_code == 503 and "private.db" not in reply.text


@pytest.mark.parametrize("name", ["", " Ann", "Ann\nLee", "A" * 201])
def test_a_name_is_one_short_line(tmp_db, name):
    with pytest.raises(InputError, match="one line"):
        tmp_db.reviewers.add(name)


def test_the_commands_add_list_replace_and_revoke(cli, tmp_db):
    saved(tmp_db)
    link = cli("reviewers", "add", "Zoë O'Neil", "--url", "https://Example.com:443/review").out.strip()
    assert link.startswith(URL + "sign-in#")
    assert "already has a link" in cli("reviewers", "add", "Zoë O'Neil").err
    assert tmp_db.reviewers.name_for(urlsplit(link).fragment) == "Zoë O'Neil"
    new_link = json.loads(cli("reviewers", "add", "Zoë O'Neil", "--replace", "--json").out)["link"]
    names = [tmp_db.reviewers.name_for(urlsplit(each).fragment) for each in (link, new_link)]
    assert names == [None, "Zoë O'Neil"]
    assert [each["name"] for each in json.loads(cli("reviewers", "list", "--json").out)] == ["Zoë O'Neil"]
    assert "no reviewer is named 'Zoe'" in cli("reviewers", "revoke", "Zoe").err
    assert cli("reviewers", "revoke", "Zoë O'Neil").code == 0
    assert "no reviewers" in cli("reviewers", "list").out


@pytest.mark.parametrize("url", ["example.com", "ftp://example.com", "http://a:b", "http://a/?b", "http://"])
def test_a_bad_url_adds_nobody(cli, tmp_db, url):
    saved(tmp_db)
    assert "the address that people open" in cli("reviewers", "add", "Ann", "--url", url).err
    assert tmp_db.reviewers.all() == []


def test_a_mistyped_store_is_not_created(cli):
    assert "no store at" in cli("reviewers", "add", "Ann").err
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--host 127.0.0.2", "must sign in"),
        (f"--url {URL}", "must sign in"),
        ("--user-header X-User", "give both"),
        ("--team --trusted-proxy 127.0.0.1", "give both"),
        ("--user-header X_User --trusted-proxy 127.0.0.1", "hyphens"),
        ("--user-header X-User --trusted-proxy nginx", "an IP address"),
        ("--user-header X-User --trusted-proxy 0.0.0.0/0", "every address"),
        ("--team --doc-class Nothing", "no class"),
    ],
)
def test_options_that_would_be_unsafe_or_useless_are_refused(cli, tmp_db, options, cause):
    saved(tmp_db)
    assert cause in cli("review", "--port", 0, *options.split()).err


def test_the_wsgi_application_keeps_to_its_class_and_checks_the_users_rules(tmp_db):
    other = saved(tmp_db, "b", doc_class="Contract")
    saved(tmp_db)
    rule = llmconf.Rule("the total is small", ["total"], lambda receipt: receipt["total"] < 100)
    app = wsgi.create_app(
        tmp_db, doc_class="Receipt", user_header="X-User", trusted_proxies="127.0.0.1", rules=[rule]
    )
    tab = Tab(lambda path, body: app.test_client().post(path, json=body, headers={"X-User": "Ann"}).json)
    assert "Larkham" not in str(tab.open(other))
    tab.next()
    assert "the total is small" in str(tab.act("type", "total", text="500"))
