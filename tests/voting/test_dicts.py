"""A dict is voted on, grounded and scored key by key."""

import json
import random
import re
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Any

import pytest
from pydantic import BaseModel, Field, create_model, field_validator

from llmconf import score
from llmconf._schema import compile_schema
from llmconf._schema.paths import value_at
from llmconf.testing import make_extraction

TEXT = "Sodium panel\nNa 139\nK 4.1\nCl 101\nCa 2.3"
RIGHT = {"Na": 139, "K": 4.1, "Cl": 101, "Ca": 2.3}


class Panel(BaseModel):
    values: dict[str, float]


class Reading(BaseModel):
    amount: float = Field(alias="Amount")
    unit: str | None = None


class Side(Enum):
    LEFT = "left"
    RIGHT = "right"


def scored(dicts, schema=Panel, text=TEXT):
    return score(schema, text, [json.dumps({"values": values}) for values in dicts])


def holding(kind):
    return create_model("Holder", values=(kind, ...))


def test_a_slip_in_every_sample_is_outvoted():
    result = scored([RIGHT | {key: 8} for key in RIGHT])
    assert result.data.values == RIGHT
    assert list(result.fields) == ["values", "values.Na", "values.K", "values.Cl", "values.Ca"]
    sodium = result.fields["values.Na"]
    assert (sodium.signals.agreement, TEXT[slice(*sodium.span)]) == (0.75, "139")
    assert (result.fields["values"].value, result.fields["values"].signals.agreement) == (4, 1)


@pytest.mark.parametrize(
    "kind, shape",
    [
        (dict[str, float], lambda number: number),
        (dict[str, Any], lambda number: number),
        (dict, lambda number: {"deep": [number]}),
        (dict[str, list[int]] | None, lambda number: [number]),
        (dict[str, dict[str, int]], lambda number: {"now": number}),
        (dict[str, Reading], lambda number: {"Amount": number}),
    ],
)
def test_an_invented_number_costs_confidence(kind, shape):
    right, invented = (scored([{"Na": shape(number)}] * 3, holding(kind)) for number in (139, 555))
    assert invented.confidence < right.confidence - 0.05
    assert any(reason.code == "not_in_text" for field in invented.fields.values() for reason in field.reasons)


def test_a_value_from_another_keys_line_costs_confidence():
    right, swapped = scored([RIGHT] * 3), scored([RIGHT | {"Na": 2.3, "Ca": 139}] * 3)
    assert swapped.fields["values.Na"].confidence < right.fields["values.Na"].confidence
    assert "far_from_row" in [reason.code for reason in swapped.fields["values.Na"].reasons]


def test_a_minoritys_key_lowers_the_dicts_own_entry():
    result = scored([RIGHT] * 3 + [RIGHT | {"Mg": 0.9}] * 2)
    assert result.data.values == RIGHT
    assert result.fields["values"].confidence < scored([RIGHT] * 5).fields["values"].confidence - 0.05
    assert result.fields["values"].reasons == ['2 of 5 samples found another key: {"Mg": 0.9}']


def test_keys_meet_across_case_and_spacing_unless_a_sample_has_both():
    result = scored([{"total  FAT": 1}, {"Total fat": 1}, {"Total fat": 2}])
    assert result.data.values == {"Total fat": 1}
    assert scored([{"Co": 1, "CO": 2}, {"CO": 2, "Co": 1}, {"CO": 2}]).data.values == {"Co": 1, "CO": 2}


def test_rows_that_are_dicts_are_aligned_by_their_keys():
    rows = [{"name": "tea", "size": "small", "code": "T1"}, {"name": "bun", "size": "large", "code": "B7"}]
    samples = [[rows[0] | {key: "slip"}, rows[1]] for key in rows[0]]
    assert scored(samples, holding(list[dict[str, str]])).data.values == rows


@pytest.mark.parametrize(
    "keywords",
    [{"additionalProperties": {"type": "number"}}, {"patternProperties": {"^[A-Z]": {"type": "number"}}}, {}],
)
def test_a_json_schema_can_describe_the_dict(keywords):
    schema = {"type": "object", "properties": {"values": {"type": "object", **keywords}}}
    result = scored([RIGHT | {key: 8} for key in RIGHT], schema)
    assert result.data == {"values": RIGHT}
    assert result.fields["values.K"].signals.grounding == 1


def test_each_key_has_its_own_logprobs_and_quote():
    content = json.dumps({"values": {"Na": 139, "K": 4.1}})
    logprobs = [[token, -2.0 if token == "139" else 0.0] for token in re.findall(r"[\d.]+|.", content)]
    sample = {"content": content, "logprobs": logprobs, "quotes": {"values.K": "K 4.1"}}
    fields = score(Panel, TEXT, [sample]).fields
    assert fields["values.Na"].signals.token_probability < 0.2
    assert fields["values.K"].signals.token_probability == fields["values"].signals.token_probability == 1
    assert fields["values.K"].signals.citation == 1


def test_fields_follow_the_keys_that_a_validator_gives():
    class Lowered(Panel):
        @field_validator("values")
        @classmethod
        def lower(cls, values):
            return {key.lower(): value for key, value in sorted(values.items()) if key != "Cl"}

    result = scored([RIGHT, RIGHT, RIGHT | {"K": 8}], Lowered)
    agreements = {path: round(field.signals.agreement, 1) for path, field in result.fields.items()}
    assert agreements == {"values": 1, "values.ca": 1, "values.k": 0.7, "values.na": 1}


def test_keys_are_no_part_of_a_field_or_a_digest():
    schema = compile_schema(holding(list[dict[str, Reading]]))
    assert schema.field_of('values[2]["a.b[]"].Amount') == "values[].*.Amount"
    assert schema.digest == schema.with_whole_dicts.digest


def test_a_made_extraction_has_the_same_entries():
    result = make_extraction(Panel(values={"Na": 139}), {"values.Na": 0.4})
    assert [(field.value, field.decision) for field in result.fields.values()] == [
        (1, "accept"),
        (139, "review"),
    ]


KEYS = ["Na", "NA", "a.b", "x[0]", "", "*", "é ü", '"']


@pytest.mark.parametrize(
    "kind, keys, values",
    [
        (dict[str, Decimal], KEYS, ["1.50", 2, 3.25]),
        (dict[str, date | None], KEYS, ["2026-03-15", "2025-01-02", None]),
        (dict[int, str], ["1", "02", "30"], ["a", "b", ""]),
        (dict[Side, Reading], ["left", "right"], [{"Amount": 1}, {"Amount": 2, "unit": "g"}]),
        (dict[str, dict[str, list[int]]] | None, KEYS, [{}, {"a": []}, {"a": [1, 2], "b": [3]}]),
        (dict, KEYS, [1, True, None, "t", [1], {"a": {}}]),
    ],
)
def test_any_dicts_give_valid_data_and_equal_ones_give_what_pydantic_does(kind, keys, values):
    rng, model = random.Random(0), holding(list[kind])

    def draw():
        sizes = [rng.randint(0, len(keys)) for _ in range(rng.randint(0, 3))]
        return [{key: rng.choice(values) for key in rng.sample(keys, size)} for size in sizes]

    for _ in range(25):
        rows = draw()
        expected = model.model_validate_json(json.dumps({"values": rows}))
        assert repr(scored([rows] * 3, model).data) == repr(expected)
        result = scored([rows, draw(), rows, draw(), draw()], model)
        assert not result.warnings
        for path, field in result.fields.items():
            value = value_at(result.json_data, path)
            assert field.value == value or field.value == len(value or ())
