"""A value that a validator may have computed from other fields is no surer than they are."""

import dataclasses
import json
import random
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, field_validator, model_validator, root_validator

import llmconf


def score(model, samples, text, **options):
    return llmconf.score(model, text, [json.dumps(sample) for sample in samples], **options)


class Amounts(BaseModel):
    net: float
    tax: float
    total: float


class After(Amounts):
    @model_validator(mode="after")
    def add(self):
        self.total = self.net + self.tax
        return self


class Before(Amounts):
    @model_validator(mode="before")
    @classmethod
    def add(cls, given):
        return given | {"total": given["net"] + given["tax"]}


class WithInfo(Amounts):
    @field_validator("total")
    @classmethod
    def add(cls, _, info):
        return info.data["net"] + info.data["tax"]


class PostInit(Amounts):
    def model_post_init(self, _):
        self.total = self.net + self.tax


@dataclasses.dataclass
class Plain:
    net: float
    tax: float
    total: float

    def __post_init__(self):
        self.total = self.net + self.tax


with pytest.warns(DeprecationWarning, match="root_validator"):

    class OldStyle(Amounts):
        @root_validator(skip_on_failure=True)
        def add(cls, given):
            return given | {"total": given["net"] + given["tax"]}


class Cents(Amounts):
    total: Annotated[float, AfterValidator(lambda total: total * 100)]


DISPUTED = [{"net": net, "tax": 50, "total": 550} for net in (600, 600, 400, 700, 300)]
TEXT = "net S00 tax 50 total 550"


@pytest.mark.parametrize("model", [After, Before, WithInfo, PostInit, Plain, OldStyle])
def test_a_computed_value_has_the_confidence_of_its_weakest_input(model):
    fields = score(model, DISPUTED, TEXT).fields
    assert (fields["total"].value, fields["total"].confidence) == (650, fields["net"].confidence)
    assert fields["net"].confidence < fields["tax"].confidence


def test_a_value_computed_in_a_row_depends_only_on_that_row():
    class Bill(BaseModel):
        rows: list[After]

    clear = {"net": 11, "tax": 2, "total": 14}
    fields = score(
        Bill, [{"rows": [row, clear]} for row in DISPUTED], f"{TEXT}\nnet 11 tax 2 total 14"
    ).fields
    assert fields["rows[0].total"].confidence == fields["rows[0].net"].confidence
    assert fields["rows[1].total"].confidence > fields["rows[0].net"].confidence


@pytest.mark.parametrize(("model", "decision"), [(After, "review"), (Cents, "accept")])
def test_a_changed_value_is_accepted_only_with_all_that_it_may_come_from(store, model, decision):
    draw = random.Random(1)
    for _ in range(80):
        net, tax = draw.randint(100, 9000), draw.randint(10, 99)
        right = {"net": net, "tax": tax, "total": draw.randint(100, 9000)}
        slips = draw.choice([0, 0, 0, 4])
        samples = [right | {"net": net + 1}] * slips + [right] * (5 - slips)
        result = score(model, samples, f"net {net} tax {tax} total {right['total']}", store=store)
        store.record_outcome(result.id, truth=model(**right), source="gold")
    store.fit()
    store.set_threshold(model.__name__, review_cost=1, error_cost=2, audit_rate=0.0001)
    fields = score(model, DISPUTED, TEXT, store=store).fields
    assert (fields["net"].decision, fields["total"].decision) == ("review", decision)
    clear = score(model, [{"net": 500, "tax": 50, "total": 551}] * 5, "net 500 tax 50 total 551", store=store)
    assert clear.fields["total"].decision == "accept"
