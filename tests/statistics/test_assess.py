import json
from pathlib import Path

import numpy as np
import pytest

from llmconf.calibration import metrics
from llmconf.calibration.maps import ScoreMap

RNG = np.random.default_rng(0)
CONFIDENCE = RNG.uniform(0.05, 1, 600).round(3)
CORRECT = RNG.random(600) < CONFIDENCE**3
ROWS = list(zip(CONFIDENCE.tolist(), CORRECT.tolist(), strict=True))


def assessed(cli, lines, *options):
    Path("scores").write_text("\n".join(lines), encoding="utf-8")
    ran = cli("assess", "scores", "--json", *options)
    return json.loads(ran.out) if ran.code == 0 else ran


def test_before_is_the_raw_score_and_after_is_held_out(cli):
    output = assessed(cli, ["confidence,correct", *(f"{p},{y:d}" for p, y in ROWS)], "--save", "map.json")
    for figure in (metrics.ece, metrics.mce, metrics.brier):
        assert output["before"][figure.__name__] == pytest.approx(figure(CONFIDENCE, CORRECT))
        assert output["after"][figure.__name__] < output["before"][figure.__name__]
    saved = ScoreMap.from_json(json.loads(Path("map.json").read_text()))
    assert saved([0.3, 0.8]) == pytest.approx([0.027, 0.512], abs=0.08)
    assert output["after"]["brier"] > metrics.brier(saved(CONFIDENCE), CORRECT)


@pytest.mark.parametrize(
    "lines",
    [
        [json.dumps({"confidence": p, "correct": y}) for p, y in ROWS],
        ["\ufeffScores", "", "Score;Is correct", *(f"{p:.3f};{y}".replace(".", ",") for p, y in ROWS)],
        ["confidence,correct,logit,review_probability,document", *(f"{p},{y},,," for p, y in ROWS)],
        ["confidence,correct", *(f"{p:.1%},{'yes' if y else 'no'}" for p, y in ROWS), "0.5,"],
    ],
)
def test_other_spellings_give_the_same_result(cli, lines):
    assert assessed(cli, lines)["before"]["brier"] == pytest.approx(metrics.brier(CONFIDENCE, CORRECT))


def test_the_optional_columns_are_used(cli):
    chance = np.where(CONFIDENCE > 0.7, 0.1, 1)
    rows = [f"{p},{y},f{i % 2},d{i // 3},{chance[i]},{p * 4 - 2},x" for i, (p, y) in enumerate(ROWS)]
    output = assessed(cli, ["confidence,correct,field,document,review probability,logit,note", *rows])
    assert output["before"]["brier"] == pytest.approx(metrics.brier(CONFIDENCE, CORRECT, 1 / chance))
    assert [(row["field"], row["labels"]) for row in output["fields"]] == [("f0", 300), ("f1", 300)]
    assert "Columns not used: note." in output["notes"]
    assert "held out" in cli("assess", "scores").out


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["confidence,correct", "0.5,1", "95,1"], "row 3: confidence must be between 0 and 1, not 95"),
        (["confidence,correct", "0.5,1", ",1"], "row 3: confidence must be between 0 and 1, not blank"),
        (["confidence,correct", "nan,1"], "row 2"),
        (["confidence,correct", "0.5,maybe"], "row 2, correct"),
        (["confidence,correct,review_probability", "0.5,1,0"], "row 2: review_probability must be above 0"),
        (["confidence,correct,document", "0.5,1,a", "0.5,1,"], "row 3: the document is blank"),
        (["confidence,correct", "0.5,"], "no row with a value"),
        (["confidence,label", "0.5,1"], 'no column is headed "correct"'),
    ],
)
def test_a_bad_file_gets_one_message_with_its_row(cli, lines, message):
    ran = assessed(cli, lines)
    assert ran.code == 2
    assert message in ran.err


@pytest.mark.parametrize(
    ("usual", "other"),
    [
        ("vendor", "VENDOR"),
        ("caf\u00e9", "cafe\u0301"),
        ("due date", "Due\u00a0 date"),
        ("straße", "STRASSE"),
    ],
)
def test_two_spellings_of_a_field_are_one_field_under_the_commoner(cli, usual, other):
    rows = [f"{p},{y},{usual if i % 3 else other}" for i, (p, y) in enumerate(ROWS)]
    (field,) = assessed(cli, ["confidence,correct,field", *rows])["fields"]
    assert (field["field"], field["labels"]) == (usual, 600)
    assert field["brier"] == pytest.approx(metrics.brier(CONFIDENCE, CORRECT))


def test_fields_that_differ_in_punctuation_or_accents_stay_apart(cli):
    names = ["item.s", "items", "items[]", "ítems"]
    output = assessed(cli, ["confidence,correct,field", *(f"0.5,1,{name}" for name in names)])
    assert [field["field"] for field in output["fields"]] == names


def test_two_spellings_of_a_document_are_one_document(cli):
    def with_spellings(*spellings):
        rows = [f"{p},{y},{name}-{i}" for i, (p, y) in enumerate(ROWS[:100]) for name in spellings]
        return assessed(cli, ["confidence,correct,document", *rows])

    assert with_spellings("caf\u00e9", "CAF\u00c9", "cafe\u0301") == with_spellings(*["caf\u00e9"] * 3)


@pytest.mark.parametrize("name", ["cafe", "cafe\u0301", "合計"])
def test_the_table_is_aligned_by_the_width_that_a_name_takes_on_screen(cli, name):
    assessed(cli, ["confidence,correct,field", f"0.5,1,{name}"])
    assert f"\n{name}{' ' * 25}1    0.5000" in cli("assess", "scores").out
