import html
import re
from datetime import timedelta

import pytest
from sqlalchemy import select

import llmconf
from llmconf._spreadsheets import Conventions
from llmconf.store import _tables
from tests.review.tabs import Tab
from tests.store.records import RAW, make_record, record_outcome, saved
from tests.store.released import copy_released_store

pytest.importorskip("flask")
from llmconf._review.app import build_app
from llmconf._review.sign_in import team_sign_in


def client_of(database, name="Ann", doc_class=None):
    sign_in = team_sign_in(database, None, "X-User", ["127.0.0.1"])
    client = build_app(database, doc_class, Conventions(), sign_in).test_client()
    client.environ_base["HTTP_X_USER"] = name
    return client


def ids_in(page):
    assert page.status_code == 200
    return [html.unescape(name) for name in re.findall(r'<td class="id"><a [^>]*>(.*?)</a>', page.text)]


def listed(client, **parameters):
    return ids_in(client.get("/documents", query_string=parameters))


def test_a_search_looks_in_ids_values_corrections_and_the_start_of_the_text(db):
    saved(db, "INV-17", raw=RAW | {"vendor": "Müller Straßenbau", "total": 1204.5}, text="Delivered by barge")
    saved(db, "plain", text=None)
    saved(db, "long", raw={"vendor": "東京商事"}, text="early " + "x " * 1000 + "late")
    record_outcome(db, saved(db, "fixed", raw={"vendor": "Ostrava"}, text=""), corrected={"vendor": "Élan"})
    client = client_of(db)
    expected = {
        "inv-1": ["INV-17"],
        "MULLER  strassen": ["INV-17"],
        "1204.50 barge": ["INV-17"],
        "seed cake": ["plain", "INV-17"],
        "barge larkham": [],
        "京商": ["long"],
        "early": ["long"],
        "late": [],
        "élan": ["fixed"],
        "ostrava": ["fixed"],
        "vendor": [],
    }
    assert {query: listed(client, q=query) for query in expected} == expected


def test_a_correction_that_is_replaced_is_no_longer_found(tmp_db):
    extraction_id = saved(tmp_db)
    for vendor in ("Norvexa", "Bluefen"):
        record_outcome(tmp_db, extraction_id, corrected={"vendor": vendor})
    client = client_of(tmp_db)
    assert (listed(client, q="norvexa"), listed(client, q="bluefen")) == ([], ["a"])
    assert "Bluefen" in client.get("/documents").text


def test_a_correction_of_only_case_shows(tmp_db):
    record_outcome(tmp_db, saved(tmp_db), corrected={"vendor": "LARKHAM Bakery"})
    assert "LARKHAM Bakery" in client_of(tmp_db).get("/documents").text


def test_the_document_with_exactly_that_id_comes_first(db):
    for name in ("27", "127", "other"):
        saved(db, name)
    assert listed(client_of(db), q="27") == ["27", "other", "127"]


def test_users_text_stays_text(db):
    names = ["100%", "a_b", "c\\d", "e/f", "it's", '"><script>', "{{7*7}}", "nul\x00"]
    for name in [*names, "axb 1000"]:
        saved(db, name, raw={"vendor": f"<i>{name}\ud800"}, text="", doc_class="<u>")
    saved(db, "other class", raw={}, text="")
    client = client_of(db)
    assert [listed(client, q=name) for name in names] == [[name] for name in names]
    page = client.get("/documents", query_string={"q": "<i>", "doc_class": "<u>"})
    assert len(ids_in(page)) == 9 and not re.search("<script>|<i>|<u>", page.text)


def test_it_filters_by_class_and_state_and_leaves_out_older_tries(db):
    db.supersede(saved(db, "older try"))
    saved(db, "waiting")
    record_outcome(db, saved(db, "answered"), truth=RAW)
    saved(
        db,
        "accepted",
        raw={"total": 1},
        accepted=make_record(raw={"total": 1}).result.fields,
        doc_class="Bill",
    )
    client = client_of(db)
    assert listed(client) == ["accepted", "answered", "waiting"]
    assert listed(client, state="waiting") == ["waiting"]
    assert listed(client, state="finished") == ["accepted", "answered"]
    assert listed(client, state="finished", doc_class="Receipt", q="bakery") == ["answered"]


def test_a_server_for_one_class_shows_no_other(tmp_db):
    saved(tmp_db, "receipt")
    saved(tmp_db, "contract", doc_class="Contract")
    client = client_of(tmp_db, doc_class="Receipt")
    assert listed(client, doc_class="Contract") == listed(client, q="bakery") == ["receipt"]
    assert "Contract" not in client.get("/documents").text


@pytest.mark.parametrize("query", ["", "bakery & ?"])
def test_the_pages_hold_each_document_once_and_keep_the_filters(tmp_db, monkeypatch, query):
    monkeypatch.setattr("llmconf._review.document_list.PAGE_SIZE", 2)
    for name in "abcde":
        saved(tmp_db, name, text="Bakery & Co?")
        saved(tmp_db, name.upper(), doc_class="Bill")
    client = client_of(tmp_db)
    pages = [client.get("/documents", query_string={"q": query, "doc_class": "Receipt"})]
    while link := re.search(r'rel="next" href="(.*?)"', pages[-1].text):
        pages.append(client.get(html.unescape(link[1])))
    assert [ids_in(page) for page in pages] == [["e", "d"], ["c", "b"], ["a"]]
    assert "5 documents" in pages[-1].text and "Page 3 of 3" in pages[-1].text


def test_an_address_that_was_typed_wrongly_gives_no_error_page(db):
    saved(db)
    client = client_of(db)
    assert listed(client, page="-1", state="any") == listed(client, page="x") == ["a"]
    assert listed(client, page="9" * 30) == listed(client, doc_class="\x00") == []
    assert "at most 200" in client.get("/documents", query_string={"q": "x" * 201}).json["error"]


def test_it_names_who_holds_and_who_answered(tmp_db):
    record_outcome(tmp_db, saved(tmp_db), confirmed=["total"], reviewer="Cleo")
    bob = client_of(tmp_db, "Bob")
    Tab(lambda path, body: bob.post(path, json=body).json).next()
    words = " ".join(re.sub("<.*?>", "", client_of(tmp_db).get("/documents").text).split())
    assert "Waiting Bob has it open Cleo" in words


def test_an_audit_looks_like_any_other_review(tmp_db):
    saved(tmp_db, "a", audited=make_record().result.fields, created_at=0)
    saved(tmp_db, "b", accepted=["vendor", "date"], created_at=0)
    page = client_of(tmp_db).get("/documents").text
    first, second = re.findall(r'<td class="class">.*?</tr>', page, re.DOTALL)
    assert first == second


def test_what_is_forgotten_or_pruned_leaves_no_words(db):
    saved(db, "forgotten")
    saved(db, "old", created_at=0)
    saved(db, "kept")
    db.forget("forgotten")
    db.prune(timedelta(days=1))
    with db._connections.connect() as connection:
        assert connection.scalars(select(_tables.search.c.id_words)).all() == ["kept"]


def test_a_store_of_the_first_format_can_be_searched(location, tmp_path):
    copy_released_store("format-1", location, tmp_path)
    with llmconf.Store(location, create=False) as store:
        partly_answered, newest_gold, *_ = store._database.labelled("Receipt")
        client = client_of(store._database)
        assert listed(client, q="other bun") == [partly_answered.record.result.document_id]
        record = newest_gold.record
        assert record.result.document_id in listed(client, q=record.document.text[:200])
