"""The step from format 1 to format 2."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from llmconf.errors import StoreError
from llmconf.notes import codes_of
from llmconf.store._codec import pack, unpack
from llmconf.store._database import Database
from tests.store.released import copy_released_store, raw_connection

PROMPT_UNKNOWN = (
    "nothing is accepted, because a prompt edit could not be seen: "
    "pass document= or prompt_version= in the call"
)
REASONS = {
    "no fault was found, but the evidence for it is thin": "weak_evidence",
    "nothing is accepted here that is not in the text, as the fit saw few such": "unseen_in_training",
    "nothing is accepted without logprobs, as the fit saw few such": "unseen_in_training",
    PROMPT_UNKNOWN: "prompt_unknown",
    "the store failed": "store_failed",
    '2 of 5 samples read "no fault was found"': "other_value",
    "1 of 5 samples left it empty": "other_value",
    "1 of 5 samples left out this row": "row_left_out",
    '2 of 5 samples found another row: {"name": "Bun"}': "other_row",
    "it is not in the text": "not_in_text",
    'it is not in the text, which has "27.80"': "differs_from_text",
    "fails the check 'the store failed'": "rule_failed",
    "is not a valid date": "rule_failed",
    "has fewer than 2 rows": "rule_failed",
    "the OCR engine was unsure of this part of the page (41%)": "low_ocr_confidence",
    "added by hand": "other",
}
WARNINGS = {
    "the store could not be read, so the built-in prior was used: database is locked": "store_unreadable",
    PROMPT_UNKNOWN: "prompt_unknown",
    "the model takes n up to 4": "n_limited",
    "2 of the samples could not be drawn: APITimeoutError": "requests_failed",
    "the check 'sum' raised TypeError, so it failed": "user_code_failed",
    "the model and prompt changed since 'Receipt' was fitted, so its calibrator is": "pipeline_changed",
    "'Bill' has no fit to borrow, so the built-in prior was used": "nothing_to_borrow",
    "added by hand": "other",
}


@pytest.fixture
def format_1(location, tmp_path):
    """The location of a store that has not been opened yet. It has 22 extractions, numbered from 1."""
    copy_released_store("format-1", location, tmp_path)
    return location


def execute(location, statement, **values):
    with raw_connection(location) as connection:
        result = connection.execute(text(statement), values)
        return result.scalars().all() if result.returns_rows else None


def stored_results(location):
    return [
        unpack(packed)
        for packed in execute(location, "SELECT result FROM llmconf_contents ORDER BY extraction")
    ]


def replace_result(location, number, packed):
    statement = "UPDATE llmconf_contents SET result = :packed WHERE extraction = :number"
    execute(location, statement, packed=packed, number=number)


def test_a_pending_count_of_minus_one_becomes_superseded(format_1):
    execute(format_1, "UPDATE llmconf_extractions SET pending = -1 WHERE number = 22")
    with Database(format_1) as database:
        assert len(database.field_table("Receipt")) == 21 * 9
    assert execute(format_1, "SELECT number FROM llmconf_extractions WHERE superseded") == [22]
    assert execute(format_1, "SELECT min(pending) FROM llmconf_extractions") == [0]


def test_stored_notes_get_their_codes(format_1):
    result = stored_results(format_1)[-1]
    result["warnings"], result["fields"]["total"]["reasons"] = list(WARNINGS), list(REASONS)
    replace_result(format_1, 22, pack(result))
    with Database(format_1) as database:
        upgraded = database.get(result["id"]).result
    reasons = upgraded.fields["total"].reasons
    assert dict(zip(reasons, codes_of(reasons), strict=True)) == REASONS
    assert dict(zip(upgraded.warnings, codes_of(upgraded.warnings), strict=True)) == WARNINGS


def test_every_page_of_results_gains_codes_and_nothing_else(format_1, monkeypatch):
    monkeypatch.setattr("llmconf.store._format_2._PAGE_SIZE", 5)
    before = stored_results(format_1)
    with Database(format_1) as database:
        database.classes()
    after = stored_results(format_1)
    codes = set()
    for result in after:
        codes.update(result.pop("warning_codes"))
        for field in result["fields"].values():
            codes.update(field.pop("reason_codes"))
    assert after == before
    assert codes and "other" not in codes


def test_a_damaged_record_does_not_stop_the_upgrade(format_1):
    first, second, *_ = stored_results(format_1)
    replace_result(format_1, 1, b"not zlib")
    with Database(format_1) as database:
        assert database.get(second["id"]).result.id == second["id"]
        with pytest.raises(StoreError):
            database.get(first["id"])


@pytest.mark.parametrize("count", [0, 12, 20])
def test_the_count_of_training_documents_becomes_their_keys(format_1, count):
    (report,) = map(json.loads, execute(format_1, "SELECT report FROM llmconf_calibrators"))
    edited = json.dumps(report | {"trained_on": count})
    execute(format_1, "UPDATE llmconf_calibrators SET report = :report", report=edited)
    with Database(format_1) as database:
        summary, heldout = database.calibrator(1).report, database.load_heldout(1)
    assert len(heldout.document_key) == 20
    assert summary.training_keys == heldout.document_key[:count, 0].tolist()
    assert (summary.message, dict(summary.after)) == (report["message"], report["after"])


def test_workers_that_open_it_together_upgrade_it_once(format_1):
    def classes(_):
        with Database(format_1) as database:
            return database.classes()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(classes, range(4))) == [["Receipt"]] * 4
    assert execute(format_1, "SELECT format FROM llmconf_migrations ORDER BY format")[:2] == [1, 2]
