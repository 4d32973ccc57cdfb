import socket

import pytest

from llmconf._spreadsheets import Conventions
from tests.store.records import RAW, ROWS, saved

server = pytest.importorskip("llmconf._review.server")


@pytest.fixture
def client(tmp_db):
    return server.create_app(tmp_db, None, Conventions(), "token").test_client()


class Reviewer:
    """Calls the server as the page does. Each has a server of its own, as on another machine."""

    def __init__(self, database, name="first"):
        self.client = server.create_app(database, None, Conventions(), "token").test_client()
        self.name, self.id = name, ""

    def do(self, what, **more):
        body = {"do": what, "reviewer": self.name, "id": self.id} | more
        reply = self.client.post("/api", json=body, headers={"X-Token": "token"}).json
        if "document" in reply:
            self.id = reply["document"]["id"] if reply["document"] else ""
        return reply

    def act(self, verb, path, **more):
        return self.do("act", action={"verb": verb, "path": path} | more)


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"X-Token": "wrong"},
        {"X-Token": "tökén"},
        {"X-Token": "token", "Host": "localhost.example.com"},
        {"X-Token": "token", "Origin": "http://example.com"},
        {"X-Token": "token", "Origin": "http://localhost:81"},
        {"X-Token": "token", "Origin": "null"},
    ],
)
def test_other_tokens_hosts_and_origins_are_refused(client, tmp_db, headers):
    saved(tmp_db)
    body = {"do": "next", "reviewer": "a"}
    assert client.post("/api", json=body, headers=headers).status_code == 403
    assert client.get("/", headers=headers).status_code == 403
    assert client.post("/api", json=body, headers={"X-Token": "token", "Origin": "http://localhost"}).json[
        "document"
    ]


@pytest.mark.parametrize("body", [[], {"do": "act", "reviewer": "a"}, {"do": "drop", "reviewer": "a"}])
def test_a_malformed_request_is_refused(client, body):
    assert client.post("/api", json=body, headers={"X-Token": "token"}).status_code == 400


def test_nothing_sent_tells_an_audit_or_a_score_until_it_is_answered(tmp_db):
    saved(tmp_db, audited=["total"])
    saved(tmp_db, question="another")
    reviewer = Reviewer(tmp_db)
    first, second = reviewer.do("next"), reviewer.do("skip")
    assert first["document"].pop("id") != second["document"].pop("id")
    assert first == second and "0.6" not in str(first)
    answers = reviewer.act("confirm", "total")["answers"]
    assert {path: answer["confidence"] for path, answer in answers.items()} == {"total": 0.6}


def test_two_reviewers_never_hold_one_document(db, monkeypatch):
    early, _again, other = saved(db, "a"), saved(db, "a", question="another"), saved(db, "b")
    first, second, third = (Reviewer(db, name) for name in "123")
    first.do("next")
    second.do("next")
    assert (first.id, second.id, third.do("next")["document"]) == (early, other, None)
    second.do("leave")
    third.do("next")
    assert third.id == other

    monkeypatch.setattr("llmconf.store._queue.CLAIM_SECONDS", -1)
    first.do("hold")
    monkeypatch.undo()
    second.do("next")
    assert second.id == early
    assert "another reviewer" in first.act("confirm", "total")["error"]
    assert db.revision("Receipt").outcomes == 0


def test_the_reply_to_an_action_is_what_a_reload_shows(db):
    saved(db)
    reviewer = Reviewer(db)
    reviewer.do("next")
    reviewer.act("type", "total", text="1,5")
    reviewer.act("fill", "items", cells={"name": "Tea", "price": "2,50"})
    reply = reviewer.act("remove", "items[1]")
    reloaded = reviewer.do("resume")
    del reloaded["document"]
    assert reply == reloaded


def test_undo_goes_back_step_by_step_and_across_documents(db):
    name, _ = saved(db, "a"), saved(db, "b")
    reviewer = Reviewer(db)
    reviewer.do("next")
    reviewer.act("type", "total", text="1")
    reviewer.act("type", "total", text="2")
    reviewer.do("skip")
    assert reviewer.do("undo")["answers"]["total"]["truth"] == "1" and reviewer.id == name
    assert reviewer.do("undo")["left"] == {"documents": 2, "fields": 18}
    assert "nothing to undo" in reviewer.do("undo")["error"]


def test_rows_are_added_removed_and_put_back(tmp_db):
    name, reviewer = saved(tmp_db), Reviewer(tmp_db)
    reviewer.do("next")
    reviewer.act("fill", "items", cells={"name": "Bun"})
    assert "items" not in reviewer.act("drop_added", "items")["answers"]
    reviewer.act("fill", "items", cells={"name": "Tea", "price": "2,50"})
    assert reviewer.act("remove", "items[1]")["removed"] == ["items[1]"]
    assert reviewer.act("restore", "items[1]")["removed"] == []
    reviewer.act("remove", "items[0]")
    reviewer.act("confirm_row", "items[1]")
    reviewer.act("fill", "ship_to", cells={"city": "Ely"})
    reviewer.act("empty", "date")
    reviewer.act("confirm", "vendor")
    reviewer.act("type", "total", text="27.80")
    right = {"date": None, "ship_to": {"city": "Ely"}, "items": [ROWS[1], {"name": "Tea", "price": 2.5}]}
    assert tmp_db.get_labelled(name).truth == RAW | right


@pytest.mark.parametrize(
    ("verb", "path", "more", "cause"),
    [
        ("type", "total", {"text": "12x"}, "not a number"),
        ("type", "total", {"text": "1,234"}, "could be"),
        ("type", "date", {"text": "03/04/2026"}, "year first"),
        ("fill", "items", {"cells": {"price": "free"}}, "price: "),
        ("fill", "items", {}, "at least one value"),
        ("pick", "total", {"index": 3}, "no such alternative"),
    ],
)
def test_what_does_not_fit_the_field_is_not_saved(tmp_db, verb, path, more, cause):
    saved(tmp_db)
    reviewer = Reviewer(tmp_db)
    reviewer.do("next")
    assert cause in reviewer.act(verb, path, **more)["error"]
    assert tmp_db.revision("Receipt").outcomes == 0


def test_the_command_names_a_missing_store(cli):
    assert "no store at" in cli("review").err


def test_the_command_names_a_busy_port(cli, tmp_db):
    saved(tmp_db)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen on port" in cli("review", "--port", taken.getsockname()[1]).err
