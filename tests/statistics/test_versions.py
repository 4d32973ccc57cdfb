import json
from dataclasses import replace
from pathlib import Path

import pytest

from llmconf import Store
from llmconf._monitoring.monitor import monitor
from llmconf.training.versions import FORMAT, import_version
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
        result = scored(other, rng, shares=(0, 0, 1))[0]
        assert result.calibration.status == "fitted"
        assert other._database.calibrator(1).model_json == store._database.calibrator(1).model_json
        assert "accept" in {entry.decision for entry in result.fields.values()}
        imported, original = (each._database.calibrator(1).threshold for each in (other, store))
        assert replace(imported, standing=original.standing) == original
        for _ in range(30):
            scored(other, rng, shares=(0.6, 0.3, 0.1))
        assert monitor(other._database).alarms[0].check == "shift"


def test_an_import_knows_which_documents_the_model_was_trained_on(store, exported):
    training_keys = store._database.calibrator(1).report.training_keys
    with Store(":memory:") as other:
        assert import_version(other, exported).report.training_keys == training_keys
    assert len(training_keys) == 150


def test_an_export_of_format_1_was_trained_on_its_first_documents():
    path = Path(__file__).parents[2] / "fixtures" / "released" / "calibrator-1.json"
    content = json.loads(path.read_text(encoding="utf-8"))
    count = content["report"]["trained_on"]
    with Store(":memory:") as store:
        training_keys = import_version(store, path).report.training_keys
    assert count and training_keys == [key for key, _ in content["heldout"]["whole_key"][:count]]


def test_an_import_keeps_the_policy_that_the_class_has(cli, exported):
    with Store("other.db") as other:
        other.set_threshold("Form", max_error=0.001)
    assert "No threshold qualifies" in cli("calibrators", "import", exported, "--store", "other.db").out


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text.replace(f'"format": {FORMAT}', f'"format": {FORMAT + 1}', 1), "newer"),
        (lambda text: text.replace('"model": {"format": 1', '"model": {"format": 2'), "newer"),
        (lambda text: text[:-50], "not valid JSON"),
        (lambda text: text.replace('"correct": [1.0', '"correct": [0.5').replace("0.1,", "0.9,"), "damaged"),
        (lambda text: text.replace('"pipeline"', '"pipe"'), "damaged"),
        (lambda _: "[1]", "not a calibrator"),
    ],
)
def test_a_bad_file_is_refused_and_changes_nothing(store, cli, exported, edit, message):
    exported.write_text(edit(exported.read_text()))
    ran = cli("calibrators", "import", exported)
    assert ran.code == 2
    assert message in ran.err
    assert len(store._database.calibrators()) == 1


def test_a_rollback_takes_todays_policy(store, cli, rng):
    assert "no earlier calibrator" in cli("calibrators", "rollback").err
    store.set_threshold("Form", max_error=0.3)
    label(store, rng, 60, right={3: 0.1, 4: 0.3, 5: 0.98})
    store.fit()
    store.set_threshold("Form", max_error=0.1)
    assert cli("calibrators", "rollback").code == 0
    first, second = json.loads(cli("calibrators", "list", "--json").out)
    assert (first["active"], second["active"]) == (True, False)
    assert first["threshold"]["bound"] <= first["threshold"]["policy"]["max_error"] == 0.1
    assert scored(store, rng)[0].calibration.version == 1


def test_an_export_never_overwrites_the_store(store, cli):
    assert cli("calibrators", "export", 1, "--output", "llmconf.db").code == 2
    assert "active" in cli("calibrators", "list").out
