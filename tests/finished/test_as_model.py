"""The finished data as an instance of the user's model."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import (
    AfterValidator,
    AliasPath,
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)

from llmconf.errors import InputError

Cents = Annotated[float, Field(le=1000), AfterValidator(lambda euros: round(euros * 100))]


class Line(BaseModel):
    model_config = ConfigDict(frozen=True)
    name: str
    price: Cents


class Bill(BaseModel):
    number: str = Field(alias="Bill No.")
    day: date
    pin: SecretStr
    key: SecretStr = SecretStr("ours")
    total: Cents
    tip: Cents | None = None
    note: str = ""
    lines: list[Line]

    @field_validator("lines")
    @classmethod
    def by_name(cls, lines):
        return sorted(lines, key=lambda line: line.name)


LINES = [{"name": "tea", "price": 2}, {"name": "cake", "price": 3.5}]
BILL = {"Bill No.": "007", "day": "2026-03-15", "pin": "1234", "total": 5.5, "note": "x", "lines": LINES}


def test_without_corrections_it_is_what_the_caller_got(store, extract):
    name = extract(Bill, BILL)
    store.record_outcome(name, confirmed=["total", "lines[0]"])
    final = store.final(name)
    assert (final.data["total"], final.data["key"]) == (550, "**********")
    assert final.as_model(Bill) == Bill.model_validate(BILL)


@pytest.mark.parametrize("cents", [650, 99_000])
def test_no_validator_is_applied_to_an_answer_or_twice(store, extract, cents):
    name = extract(Bill, BILL)
    corrected = {"total": cents, "tip": 50, "number": "008", "pin": "4321", "day": date(2026, 3, 16)}
    store.record_outcome(name, corrected=corrected | {"lines[0].price": 450, "note": None})
    bill = store.final(name).as_model(Bill)
    assert (bill.total, bill.tip, bill.number, bill.day, bill.note) == (
        cents,
        50,
        "008",
        date(2026, 3, 16),
        "",
    )
    assert (bill.pin.get_secret_value(), bill.key.get_secret_value()) == ("4321", "ours")
    assert [(line.name, line.price) for line in bill.lines] == [("cake", 450), ("tea", 200)]


@pytest.mark.parametrize("cents", [120, 120_000])
def test_rows_are_added_and_removed(store, extract, cents):
    name = extract(Bill, BILL)
    store.record_outcome(
        name, corrected={"lines[0]": None}, added={"lines": [{"name": "bun", "price": cents}]}
    )
    bill = store.final(name).as_model(Bill)
    assert [(line.name, line.price) for line in bill.lines] == [("bun", cents), ("tea", 200)]


def test_an_instance_given_as_the_truth_comes_back(store, extract):
    name = extract(Bill, BILL)
    truth = Bill.model_validate(BILL | {"total": 7.25, "lines": [{"name": "jam", "price": 7.25}]})
    store.record_outcome(name, truth=truth)
    assert store.final(name).as_model(Bill).model_dump() == truth.model_dump()


class Sum(BaseModel):
    net: Decimal
    tax: Decimal
    gross: Decimal = Decimal(0)
    city: str | None = Field(None, validation_alias=AliasPath("address", "city"))

    @model_validator(mode="after")
    def add_up(self):
        self.gross = self.net + self.tax
        return self


def test_what_a_validator_computes_follows_the_corrections(store, extract):
    name = extract(Sum, {"net": "10.00", "tax": "1.00", "gross": "1", "address": {"city": "Hull"}})
    store.record_outcome(name, corrected={"net": "20.10"})
    right = store.final(name).as_model(Sum)
    assert (right.net, right.gross, right.city) == (Decimal("20.10"), Decimal("21.10"), "Hull")


class WithDelivery(BaseModel):
    lines: Annotated[list[str], AfterValidator(lambda lines: [*lines, "delivery"])]


def test_a_row_that_a_validator_adds_is_there_once(store, extract):
    name = extract(WithDelivery, {"lines": ["tea", "cake"]})
    store.record_outcome(name, corrected={"lines[1]": "bake"})
    assert store.final(name).as_model(WithDelivery).lines == ["tea", "bake", "delivery"]


class Card(BaseModel):
    kind: Literal["card"]
    digits: str


class Transfer(BaseModel):
    kind: Literal["transfer"]
    iban: str


@dataclass
class Order:
    payment: Card | Transfer
    fees: dict[str, Cents]


def test_a_dataclass_takes_another_member_of_its_union_and_a_new_key(store, extract):
    name = extract(Order, {"payment": {"kind": "card", "digits": "0042"}, "fees": {"post": 1}})
    store.record_outcome(name, corrected={"payment": {"kind": "transfer", "iban": "X"}, "fees.box": 30})
    expected = Order(Transfer(kind="transfer", iban="X"), {"post": 100, "box": 30})
    assert store.final(name).as_model(Order) == expected


def test_data_that_the_model_refuses_raises(store, extract):
    name = extract(Bill, BILL)
    store.record_outcome(name, corrected={"day": None})
    with pytest.raises(ValidationError, match="day"):
        store.final(name).as_model(Bill)
    with pytest.raises(InputError, match="model class"):
        store.final(name).as_model({})


def test_a_required_text_that_is_corrected_to_blank_still_fits_the_model(store, extract):
    class Note(BaseModel):
        remark: str

    for answer in ({"corrected": {"remark": ""}}, {"truth": {"remark": ""}}):
        name = extract(Note, {"remark": "Paid"}, text=str(answer))
        store.record_outcome(name, **answer)
        final = store.final(name)
        assert (final.data, final.as_model(Note).remark) == ({"remark": ""}, "")
