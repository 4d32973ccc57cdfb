import time
from dataclasses import replace

import numpy as np
import pytest

from llmconf._monitoring.automation import Timeline, find_fall
from llmconf._monitoring.level import FALL_DAYS
from llmconf._monitoring.volume import SECONDS_PER_DAY
from llmconf.notes import Note, WarningCode
from tests.statistics.test_status import LIMIT, OFTEN_WRONG, route, status
from tests.synthetic.samples import label, scored

SPLIT_VOTES = (0.9, 0.05, 0.05)


@pytest.fixture
def automating(store, rng):
    store.set_threshold("Form", max_error=LIMIT)
    assert route(store, rng, 25) > 0.6
    assert store.monitor().alarms == []
    return store


def fall(store):
    (alarm,) = [alarm for alarm in store.monitor().alarms if alarm.cause]
    assert alarm.finding.startswith("Automation fell from ")
    assert status(store).state == "action_due"
    return alarm


def test_a_changed_policy_is_named_at_once_and_changing_back_ends_the_alarm(automating, cli):
    automating.set_threshold("Form", max_error=0.005)
    assert fall(automating).cause == "policy"
    assert cli("monitor").code == 1
    automating.set_threshold("Form", max_error=LIMIT)
    assert cli("monitor").code == 0


def test_a_higher_audit_rate_is_a_changed_policy_before_and_after_documents_show_it(automating, rng):
    automating.set_threshold("Form", max_error=LIMIT, audit_rate=0.6)
    assert fall(automating).cause == "policy"
    accepted = route(automating, rng, 15)
    assert (fall(automating).cause, status(automating).automated) == ("policy", accepted)


def test_trying_limits_before_any_document_is_routed_is_no_fall(store):
    store.set_threshold("Form", max_error=LIMIT)
    store.set_threshold("Form", max_error=0.005)
    assert store.monitor().alarms == []


def test_a_new_pipeline_is_named_with_its_changed_part_until_it_has_caught_up(automating, rng):
    with pytest.warns(match="prompt changed"):
        label(automating, rng, 12, prompt_version="2")
    assert (fall(automating).check, fall(automating).cause) == ("pipeline", "pipeline")
    automating.fit()
    assert (fall(automating).check, fall(automating).cause) == ("automation", "pipeline")
    assert "The prompt changed" in fall(automating).finding


def test_a_refit_is_named(automating):
    database = automating._database
    stored = database.active_calibrators("Form")[0]
    stricter = replace(stored.threshold, cutoffs={}, coverage=0.0, cause="fit")
    heldout = database.load_heldout(stored.version)
    database.activate(
        "Form", stored.pipeline, model=stored.model, threshold=stricter, report=stored.report, heldout=heldout
    )
    assert fall(automating).cause == "refit"


def test_routing_that_tightened_by_itself_is_named(automating, rng):
    label(automating, rng, 40, right=OFTEN_WRONG)
    route(automating, rng, 1)
    assert fall(automating).cause == "tightened"
    assert status(automating).promise == "void"


def test_unanswered_audits_are_named(store, rng):
    store.set_threshold("Form", max_error=LIMIT, audit_rate=0.6)
    route(store, rng, 25, answer=False)
    store.set_threshold("Form", max_error=LIMIT, audit_rate=0.6)
    assert (fall(store).cause, status(store).promise) == ("audits", "void")


def test_unlike_documents_are_named_with_the_signal_that_fell(automating, rng):
    accepted = route(automating, rng, 15, answer=False, shares=SPLIT_VOTES)
    assert fall(automating).cause == "documents"
    assert "agreement went from" in fall(automating).finding
    assert status(automating).automated == accepted


@pytest.mark.parametrize(
    ("code", "cause"),
    [(WarningCode.OTHER_MODEL_FAILED, "other_model"), (WarningCode.NO_SECOND_READING, "second_reading")],
)
def test_a_missing_input_is_named_without_the_text_of_its_warning(automating, rng, code, cause):
    for _ in range(15):
        record = automating.get(scored(automating, rng, shares=SPLIT_VOTES)[0].id)
        record.result.warnings.append(Note(code, "the server's own words"))
        automating._database.update_record(record)
    assert fall(automating).cause == cause
    assert "own words" not in str(automating.monitor())


def test_an_old_fall_is_no_alarm_but_still_not_nothing_to_do(automating, rng, cli, monkeypatch):
    automating.set_threshold("Form", max_error=0.005)
    route(automating, rng, 101, answer=False)
    assert fall(automating).cause == "policy"
    later = time.time() + (FALL_DAYS + 1) * SECONDS_PER_DAY
    monkeypatch.setattr("llmconf._monitoring.monitor.time", type("Clock", (), {"time": lambda: later}))
    ran = cli("monitor")
    assert (ran.code, ran.out.splitlines()[0]) == (0, "Form: nothing is automated")


def timeline(shares):
    numbers = np.arange(len(shares))
    return Timeline(numbers, numbers, numbers.astype(float), np.ones(len(shares)), shares, shares)


@pytest.mark.parametrize(("fields", "share"), [(1, 0.9), (1, 0.3), (4, 0.6)])
def test_chance_is_seldom_taken_for_a_fall(rng, fields, share):
    falls = [find_fall(timeline(rng.binomial(fields, share, 300) / fields), 0, 0.0025) for _ in range(200)]
    assert sum(position is not None for position in falls) <= 2


def test_the_newest_of_two_falls_is_found_where_it_happened(rng):
    shares = rng.binomial(8, np.repeat([0.0, 0.95, 0.6, 0.1], [50, 200, 200, 15])) / 8
    assert find_fall(timeline(shares), 0, 0.0025) == 450
