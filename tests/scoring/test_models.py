"""Features of pydantic models that the JSON Schema does not show."""

from typing import Annotated

import pytest
from pydantic import AfterValidator, AliasChoices, BaseModel, Field, field_serializer, field_validator

import llmconf
from llmconf._labels.as_voted import as_voted
from llmconf._schema import compile_schema, without_keywords


class Line(BaseModel, populate_by_name=True):
    unit_price: float | None = Field(None, validation_alias=AliasChoices("unitPrice", "price"))


class Order(BaseModel):
    line: Line


@pytest.mark.parametrize("key", ["unit_price", "price"])
def test_a_value_under_any_key_that_the_model_takes_is_voted_on(key):
    result = llmconf.score(Order, "5", [f'{{"line": {{"{name}": 5}}}}' for name in (key, key, "unitPrice")])
    field = result.fields["line.unitPrice"]
    assert (result.data.line.unit_price, field.value, field.signals.agreement) == (5, 5, 1)
    assert "x-" not in str(without_keywords(compile_schema(Order).json))


def test_booleans_that_the_model_coerces_agree():
    class Bill(BaseModel):
        paid: bool

    result = llmconf.score(Bill, "", ['{"paid": true}', '{"paid": "true"}', '{"paid": 1}', '{"paid": 0}'])
    assert result.fields["paid"].signals.agreement == 0.75


def test_a_failing_serialiser_does_not_lose_the_extraction(store):
    class Bill(BaseModel):
        total: float

        @field_serializer("total")
        def refuse(self, value):
            raise RuntimeError

    assert store.get(llmconf.score(Bill, "5", ['{"total": 5}'], store=store).id).result.raw == {"total": 5}


def test_a_fit_is_given_corrections_as_the_samples_would_write_them(store):
    class Bill(BaseModel):
        cents: Annotated[float, AfterValidator(lambda amount: round(100 * amount))]
        number: Annotated[str, AfterValidator(lambda number: f"N-{number}")]
        whole: Annotated[float, AfterValidator(lambda amount: round(amount))]

    result = llmconf.score(Bill, "Bill", ['{"cents": 47.2, "number": "17", "whole": 3.2}'], store=store)
    store.record_outcome(result.id, truth=Bill(cents=41.21, number="11", whole=8.2))
    outcomes = as_voted(store._database.get_labelled(result.id)).outcomes
    assert {path: outcomes[path].truth for path in outcomes} == {"cents": 41.21, "number": "11", "whole": 8}


def test_a_fit_is_given_each_outcome_under_its_voted_path(store):
    class Bill(BaseModel):
        cents: list[int]

        @field_validator("cents")
        def scale(cls, amounts):
            return sorted(100 * amount for amount in amounts)

    result = llmconf.score(Bill, "9 4", ['{"cents": [7, 4]}'] * 3, store=store)
    store.record_outcome(result.id, truth=Bill(cents=[9, 4]))
    voted = as_voted(store._database.get_labelled(result.id))
    fields = voted.record.result.fields
    labels = {path: (fields[path].value, outcome.correct) for path, outcome in voted.outcomes.items()}
    assert labels == {"cents": (2, True), "cents[0]": (7, False), "cents[1]": (4, True)}
    assert as_voted(voted) is voted
