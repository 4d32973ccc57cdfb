import json
from pathlib import Path

import pytest

from llmconf import Store
from llmconf._monitoring.monitor import monitor
from tests.synthetic.samples import label, scored


@pytest.fixture
def exported(store, cli):
    store.set_threshold("Form", max_error=0.1)
    assert cli("calibrators", "export", 1, "--output", "form.json").code == 0
    return Path("form.json")


def test_an_imported_calibrator_scores_routes_and_monitors_like_the_original(store, cli, exported, rng):
    assert "zq" not in exported.read_text()
    assert cli("calibrators", "import", exported, "--store", "other.db").code == 0
    with Store("other.db") as other:
        there = scored(other, rng, shares=(0, 0, 1))[0]
        assert there.calibration.status == "fitted"
        assert other._database.calibrator(1).model_json == store._database.calibrator(1).model_json
        assert "accept" in {entry.decision for entry in there.fields.values()}
        assert other._database.calibrator(1).threshold == store._database.calibrator(1).threshold
        for _ in range(30):
            scored(other, rng, shares=(0.6, 0.3, 0.1))
        assert monitor(other._database).alarms[0].check == "shift"


def test_an_import_keeps_the_policy_that_the_class_has(cli, exported):
    with Store("other.db") as other:
        other.set_threshold("Form", max_error=0.001)
    assert "No threshold qualifies" in cli("calibrators", "import", exported, "--store", "other.db").out


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text.replace('"format": 1', '"format": 2', 1), "newer"),
        (lambda text: text.replace('"model": {"format": 1', '"model": {"format": 2'), "newer"),
        (lambda text: text[:-50], "not valid JSON"),
        (lambda text: text.replace('"correct": [1.0', '"correct": [0.5').replace("0.1,", "0.9,"), "damaged"),
        (lambda text: text.replace('"pipeline"', '"pipe"'), "damaged"),
        (lambda _: "[1]", "not a calibrator"),
    ],
)
def test_a_bad_file_is_refused_and_changes_nothing(store, cli, exported, spoil, message):
    exported.write_text(spoil(exported.read_text()))
    ran = cli("calibrators", "import", exported)
    assert ran.code == 2
    assert message in ran.err
    assert len(store._database.calibrators()) == 1


def test_a_rollback_takes_todays_policy(store, cli, rng):
    assert "no earlier calibrator" in cli("calibrators", "rollback").err
    store.set_threshold("Form", max_error=0.3)
    label(store, rng, 60, right={3: 0.1, 4: 0.3, 5: 0.98})
    store.fit()
    store.set_threshold("Form", max_error=0.08)
    assert cli("calibrators", "rollback").code == 0
    first, second = json.loads(cli("calibrators", "list", "--json").out)
    assert (first["active"], second["active"]) == (True, False)
    assert first["threshold"]["bound"] <= first["threshold"]["policy"]["max_error"] == 0.08
    assert scored(store, rng)[0].calibration.version == 1


def test_an_export_never_overwrites_the_store(store, cli):
    assert cli("calibrators", "export", 1, "--output", "llmconf.db").code == 2
    assert "active" in cli("calibrators", "list").out
