"""Features of pydantic models that the JSON Schema does not show."""

import pytest
from pydantic import AliasChoices, BaseModel, Field, field_serializer, field_validator

import llmconf
from llmconf._schema import compile_schema, without_keywords
from llmconf.training._fit import load_examples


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


def test_a_truth_given_after_validators_does_not_mislabel_views_with_fewer_samples(store):
    class Bill(BaseModel):
        cents: list[int]

        @field_validator("cents")
        def scale(cls, amounts):
            return [100 * amount for amount in amounts]

    result = llmconf.score(Bill, "4 7", ['{"cents": [4, 7]}'] * 3, store=store)
    store.record_outcome(result.id, truth=result.data)
    (example,), _, _ = load_examples(store._database, "Bill", store._database.pipelines("Bill")[0])
    assert example.all_samples.correct.all()
    assert all(view.correct[view.weight > 0].all() for view in example.subsets)
