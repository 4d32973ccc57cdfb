"""A correction that breaks a rule is recorded, and pointed out."""

import json

import pytest
from pydantic import BaseModel, Field, field_validator, model_validator

import llmconf


class Item(BaseModel):
    name: str
    quantity: int = Field(1, ge=1)
    price: float
    amount: float


class Invoice(BaseModel):
    number: str = Field(pattern=r"^A\d+$")
    items: list[Item] = Field(min_length=1)
    subtotal: float
    tax: float | None = None
    total: float


def invoice(price=4.5):
    items = [
        {"name": "Rye", "quantity": 3, "price": price, "amount": 3 * price},
        {"name": "Cake", "quantity": 1, "price": 23.25, "amount": 23.25},
    ]
    subtotal = 3 * price + 23.25
    return {"number": "A17", "items": items, "subtotal": subtotal, "tax": 2.05, "total": subtotal + 2.05}


def broken(store, name, answer, **checks):
    store.record_outcome(name, **answer)
    return [(rule.message, rule.paths) for rule in store.final(name, **checks).broken_rules]


@pytest.mark.parametrize(
    "corrected, message, paths",
    [
        ({"number": "17"}, "number does not fit the field's pattern.", ("number",)),
        ({"number": None}, "number is empty, but the schema requires a value.", ("number",)),
        ({"items": []}, "items has fewer than 1 rows.", ("items",)),
        ({"total": 388}, "total is 388, but subtotal + tax is 38.8.", ("total", "subtotal", "tax")),
        (
            {"items[0].price": 45},
            "items[0].amount is 13.5, but items[0].quantity × items[0].price is 135.",
            ("items[0].amount", "items[0].quantity", "items[0].price"),
        ),
        (
            {"items[0]": None},
            "subtotal is 36.75, but the sum of items[].amount is 23.25.",
            ("subtotal", "items[1].amount"),
        ),
    ],
)
def test_the_store_alone_knows_constraints_and_arithmetic(store, extract, corrected, message, paths):
    assert broken(store, extract(Invoice, invoice()), {"corrected": corrected}) == [(message, paths)]


def test_an_added_row_is_checked_under_the_path_of_its_list(store, extract):
    row = {"name": "Bun", "quantity": 0, "price": 0, "amount": 0}
    found = broken(store, extract(Invoice, invoice()), {"added": {"items": [row]}})
    assert found == [("items[2].quantity is below the minimum of 1.", ("items",))]


def test_a_value_that_had_no_field_goes_by_the_part_that_it_was_added_to(store, extract):
    positive = {"type": "number", "minimum": 0}
    parcel = {"type": ["object", "null"], "properties": {"weight": positive}}
    schema = {"properties": {"parcel": parcel, "fees": {"type": "object", "additionalProperties": positive}}}
    name = extract(schema, {"parcel": None, "fees": {"post": 1}})
    assert broken(store, name, {"corrected": {"parcel": {"weight": -1}, "fees.box": -2}}) == [
        ("parcel.weight is below the minimum of 0.", ("parcel",)),
        ("fees.box is below the minimum of 0.", ("fees",)),
    ]


@pytest.mark.parametrize(
    "returned, corrected",
    [
        ({}, {"tax": 3.05, "total": 39.8}),
        ({}, {"items[0].name": "Rye loaf"}),
        ({"total": 83.8}, {"total": 38.8}),
        ({"tax": None, "total": 36.75}, {"tax": 2.05, "total": 38.8}),
        ({"number": "A1", "total": 99.0}, {"number": "A17"}),
    ],
)
def test_corrections_that_fit_are_not_pointed_out(store, extract, returned, corrected):
    assert broken(store, extract(Invoice, invoice() | returned), {"corrected": corrected}) == []


def test_a_sum_that_holds_in_the_class_is_checked_where_the_original_broke_it_too(store, extract):
    misread = extract(Invoice, invoice() | {"total": 83.8})
    assert broken(store, misread, {"corrected": {"total": 388}}) == []
    for number in range(6):
        data = invoice(price=1.25 + number)
        store.record_outcome(extract(Invoice, data, document_id=str(number)), truth=data)
    assert [rule.message for rule in store.final(misread).broken_rules] == [
        "total is 388, but subtotal + tax is 38.8."
    ]


class Stay(BaseModel):
    guest: str
    arrival: int
    departure: int

    @field_validator("guest")
    @classmethod
    def has_two_names(cls, guest):
        if " " not in guest:
            raise ValueError("give both names")
        return guest

    @model_validator(mode="after")
    def is_in_order(self):
        if self.departure < self.arrival:
            raise ValueError("the guest leaves before arriving")
        return self


STAY = {"guest": "Ann Lee", "arrival": 3, "departure": 5}
SHORT = llmconf.Rule("at most a week", ["departure"], lambda stay: stay["departure"] - stay["arrival"] <= 7)
OF_ANOTHER_CLASS = llmconf.Rule("has a total", ["total"], lambda data: False)
TOO_LONG = "The corrected data fails the check 'at most a week'."


@pytest.mark.parametrize(
    "corrected, message, paths",
    [
        ({"guest": "Ann"}, "Stay does not accept guest: give both names.", ("guest",)),
        (
            {"arrival": 6},
            "Stay does not accept the corrected data: the guest leaves before arriving.",
            ("arrival",),
        ),
        ({"departure": 15}, TOO_LONG, ("departure",)),
        ({"arrival": -9}, TOO_LONG, ("departure", "arrival")),
    ],
)
def test_the_users_model_and_rules_are_run_when_given(store, extract, corrected, message, paths):
    name = extract(Stay, STAY)
    assert broken(store, name, {"corrected": corrected}) == []
    assert broken(store, name, {}, model=Stay, rules=[SHORT, OF_ANOTHER_CLASS]) == [(message, paths)]


def test_a_rule_that_failed_on_an_alternative_is_known_without_its_code(store):
    samples = [json.dumps(stay) for stay in (STAY, STAY, STAY | {"departure": 15})]
    result = llmconf.score(Stay, "text", samples, rules=[SHORT], store=store)
    assert broken(store, result.id, {"corrected": {"departure": 15}}) == [(TOO_LONG, ("departure",))]


def test_an_import_records_the_correction_and_points_it_out(cli, tmp_path):
    result = llmconf.score(Stay, "text", [json.dumps(STAY)], store="llmconf.db", document_id="s1")
    (tmp_path / "answers.csv").write_text(f"id,field,correction\n{result.id},departure,15\n")
    ran = cli(
        "outcomes", "import", "answers.csv", "--rules", f"{__name__}:SHORT", "--schema", f"{__name__}:Stay"
    )
    assert (ran.code, f"  s1: {TOO_LONG}\n" in ran.out) == (0, True)
    with llmconf.Store("llmconf.db") as store:
        report = store.import_outcomes("answers.csv", rules=[SHORT])
        assert (report.changed, str(report.broken_rules[result.id][0])) == (0, TOO_LONG)
