"""What the user's validators, defaults and aliases do to the vote and to the results."""

import dataclasses
import json
from decimal import Decimal

import pydantic
import pytest
from pydantic import AliasPath, BaseModel, Field, RootModel, SecretStr, field_validator, model_validator

import llmconf
from llmconf.notes import codes_of
from llmconf.testing import FakeProvider
from tests.store.records import reviewed_documents


def score(model, samples, text="", **options):
    return llmconf.score(model, text, [json.dumps(sample) for sample in samples], **options)


class Sums(BaseModel):
    net: int
    tax: int = Field(ge=0)
    total: int

    @model_validator(mode="after")
    def adds_up(self):
        if self.net + self.tax != self.total:
            raise ValueError(f"{self.total} is not the sum")
        return self


PRINTED, ADDS_UP = {"net": 100, "tax": 19, "total": 129}, {"net": 100, "tax": 19, "total": 119}


@pytest.fixture
def accepting(store):
    """Train the store until it accepts a sample of a model."""

    def trained(model, sample, truth):
        for number in range(30):
            result = score(model, [sample] * 5, f"Document {number}", store=store)
            store.record_outcome(result.id, truth=truth, source="gold")
        store.fit()
        store.set_threshold(model.__name__, review_cost=1, error_cost=1.01, audit_rate=0.0001)
        return store

    return trained


def test_a_sample_that_a_validator_or_constraint_rejects_is_dissent():
    result = score(Sums, [PRINTED] * 3 + [ADDS_UP, PRINTED | {"tax": -19}])
    total = result.fields["total"]
    assert (result.data.total, result.samples_valid, total.signals.agreement) == (119, 5, 0.2)
    assert [(other.value, other.votes) for other in total.alternatives] == [(129, 4)]
    assert "against_majority" in codes_of(total.reasons)
    assert [other.value for other in result.fields["tax"].alternatives] == [-19]


def test_a_sample_with_a_wrong_type_or_a_missing_key_does_not_vote():
    coerced = ADDS_UP | {"net": "100"}
    assert score(Sums, [coerced, ADDS_UP | {"net": "many"}, {"net": 100}]).samples_valid == 1


def test_data_that_no_sample_makes_valid_is_raised_and_queued(store):
    with pytest.raises(llmconf.NoUsableSample) as caught:
        score(Sums, [PRINTED] * 3, store=store)
    assert isinstance(caught.value.__cause__, pydantic.ValidationError)
    assert "129 is not" not in str(caught.value)
    items = list(store.review_queue())
    assert [(item.id, item.value) for item in items] == [
        (caught.value.extraction_id, v) for v in (100, 19, 129)
    ]
    assert all("validation" in item.reasons[-1] for item in items)
    store.record_outcome(caught.value.extraction_id, truth=PRINTED)
    assert store.queue_size().fields == 0


def test_parse_raises_the_validators_own_error_and_draws_no_more(store):
    fake = FakeProvider(PRINTED)
    client = llmconf.wrap(fake.anthropic(), store=store)
    messages = [{"role": "user", "content": "Total 129"}]
    with pytest.raises(pydantic.ValidationError, match="129 is not the sum") as caught:
        client.messages.parse(model="any", max_tokens=99, messages=messages, output_format=Sums)
    assert len(fake.requests) == 5
    assert store.get(caught.value.extraction_id).result.decision == "review"


@pytest.mark.parametrize("mode", ["before", "after"])
@pytest.mark.parametrize("n_samples", [5, "auto"])
def test_a_validator_runs_once_in_a_call(mode, n_samples):
    seen = []

    class Bill(BaseModel):
        total: float

        @field_validator("total", mode=mode)
        @classmethod
        def note(cls, total):
            seen.append(total)
            return total

    client = llmconf.wrap(FakeProvider({"total": "27.8"}).openai())
    assert client.extract(Bill, "27.80", model="any", n_samples=n_samples).data.total == 27.8
    assert len(seen) == 1


class ByPath(BaseModel):
    total: float | None = Field(None, validation_alias=AliasPath("amounts", "total"))


class BySynonym(BaseModel):
    total: float | None = None

    @model_validator(mode="before")
    @classmethod
    def synonyms(cls, given):
        return {"total": given.get("amounts", {}).get("total"), **given}


@pytest.mark.parametrize("model", [ByPath, BySynonym])
def test_dissent_under_an_unlisted_key_is_shown(model):
    result = score(model, [{"amounts": {"total": total}} for total in (21.8, 27.8, 27.8, 27.8, 27.8)])
    total = result.fields["total"]
    assert (result.data.total, total.value, total.signals.agreement) == (27.8, 27.8, 0.8)
    assert [(other.value, other.votes) for other in total.alternatives] == [(21.8, 1)]


@pytest.mark.parametrize("model", [ByPath, BySynonym])
def test_a_null_is_not_accepted_while_an_unlisted_key_may_fill_it(model, accepting):
    store = accepting(model, {}, {"total": None})
    assert score(model, [{}] * 5, "New", store=store).decision == "accept"
    total = score(model, [{}] * 3 + [{"amounts": {"total": 27.8}}] * 2, "New", store=store).fields["total"]
    assert (total.value, total.decision, total.signals.agreement) == (None, "review", 0.6)


@pytest.mark.parametrize(
    ("sample", "value"), [({"total": 5}, None), ({"total": 5, "amounts": {"total": 7}}, 7)]
)
def test_a_value_that_the_model_does_not_read_vouches_for_nothing(sample, value):
    result = score(ByPath, [sample] * 5, "Total 5")
    total = result.fields["total"]
    assert (result.data.total, total.value, total.confidence) == (value, value, 0.5)


def test_a_before_validator_may_take_another_shape():
    class Tags(BaseModel):
        tags: list[str]

        @field_validator("tags", mode="before")
        @classmethod
        def split(cls, tags):
            return tags.split(",") if isinstance(tags, str) else tags

    result = score(Tags, [{"tags": "a,c"}, {"tags": "a,b"}, {"tags": "a,b"}])
    assert result.data.tags == ["a", "b"]
    assert {path: field.value for path, field in result.fields.items()} == {
        "tags": 2,
        "tags[0]": "a",
        "tags[1]": "b",
    }


def test_equal_samples_are_validated_from_their_own_text():
    @dataclasses.dataclass
    class Size:
        width: int
        unit: str = "mm"

    class Parcel(BaseModel, extra="allow"):
        price: Decimal
        serial: int
        size: Size
        codes: RootModel[list[str]]
        note: str | None = None

    reply = (
        '{"z": 1, "codes": ["a"], "price": 12345678901234567.80, "size": {"width": 2}, "a": null, '
        '"serial": 1000000000000000000000000000001}'
    )
    result, plain = llmconf.score(Parcel, "", [reply] * 3), Parcel.model_validate_json(reply)
    assert (repr(result.data), result.data.model_fields_set) == (repr(plain), plain.model_fields_set)
    assert list(result.raw) == list(json.loads(reply))
    assert (result.fields["size.unit"].value, result.fields["codes[0]"].value) == ("mm", "a")


def test_a_dataclass_is_validated_like_a_model():
    @dataclasses.dataclass
    class Range:
        low: int
        high: int

        def __post_init__(self):
            assert self.low < self.high

    result = score(Range, [{"low": 7, "high": 2}] * 2 + [{"low": 1, "high": 2}])
    assert (result.data, result.fields["low"].alternatives[0].votes) == (Range(1, 2), 2)


def test_rows_that_pydantic_omits_do_not_cost_the_sample():
    model = pydantic.create_model("Counts", counts=list[pydantic.OnErrorOmit[int]])
    result = score(model, [{"counts": [1, "many", 2]}] * 3)
    assert (result.data.counts, result.fields["counts[1]"].value) == ([1, 2], 2)


class Row(BaseModel):
    name: str
    price: float


def bill_with(change):
    class Bill(BaseModel):
        items: list[Row]

        @field_validator("items")
        @classmethod
        def changed(cls, rows):
            return change(rows)

    return Bill


TEA, SOUP = {"name": "Tea", "price": 9.0}, {"name": "Soup", "price": 4.0}


def test_a_row_that_a_validator_adds_goes_to_review(accepting):
    model = bill_with(lambda rows: [*rows, Row(name="Fee", price=1)])
    store = accepting(model, {"items": [TEA]}, model(items=[TEA]))
    fields = score(model, [{"items": [TEA]}] * 5, "New", store=store).fields
    assert (fields["items"].value, fields["items[0].name"].decision) == (2, "accept")
    assert (fields["items[1].name"].value, fields["items[1].name"].decision) == ("Fee", "review")


def test_a_fit_learns_from_the_outcome_of_each_moved_row(accepting):
    model = bill_with(lambda rows: rows[::-1])
    store = accepting(model, {"items": [TEA, SOUP]}, model(items=[TEA, SOUP]))
    result = score(model, [{"items": [TEA, SOUP]}] * 5, "New", store=store)
    assert min(field.confidence for field in result.fields.values()) > 0.9
    assert reviewed_documents(store._database, "Bill")[0].labels[0].value == "Soup"


def test_a_doubtful_row_that_a_validator_drops_lowers_its_list():
    model = bill_with(lambda rows: [row for row in rows if row.price])
    samples = [{"items": [TEA | {"price": price}, SOUP]} for price in (0, 0, 0, 9, 9)]
    result = score(model, samples, "Tea 9.00\nSoup 4.00")
    unfiltered = score(bill_with(list), samples, "Tea 9.00\nSoup 4.00")
    assert list(result.fields) == ["items", "items[0].name", "items[0].price"]
    assert result.fields["items"].confidence == unfiltered.fields["items[0].price"].confidence


def test_values_that_a_validator_swaps_keep_neither_confidence():
    class Range(BaseModel):
        low: int
        high: int

        @model_validator(mode="after")
        def in_order(self):
            self.low, self.high = sorted([self.low, self.high])
            return self

    low = score(Range, [{"low": 7, "high": 2}] * 3, "7 2").fields["low"]
    assert (low.value, codes_of(low.reasons)) == (2, ["changed_by_validator"])


def test_a_secret_that_no_sample_wrote_is_kept_nowhere(store):
    class Account(BaseModel):
        name: str
        key: SecretStr = SecretStr("by-default")
        token: SecretStr | None = None

        @model_validator(mode="after")
        def sign_in(self):
            self.token = SecretStr("by-validator")
            return self

    result = score(Account, [{"name": "Ann"}], store=store)
    store.record_outcome(result.id, truth=Account(name="Ann"))
    labelled = store._database.get_labelled(result.id)
    kept = [result.to_dict(), labelled.record.scoring.to_json(), labelled.truth]
    assert "by-" not in str(kept) + str([outcome.truth for outcome in labelled.outcomes.values()])
    assert [outcome.correct for outcome in labelled.outcomes.values()] == [True] * 3
