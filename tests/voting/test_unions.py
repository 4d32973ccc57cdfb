"""The member of a union is voted on first, and then only its own samples vote on its fields."""

import random
from collections import Counter
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

import llmconf
from tests.signals.support import NUMBER, TEXT, sample, schema


class Parcel(BaseModel):
    kind: Literal["parcel"]
    weight: float
    tracking: str | None = None


class Pallet(BaseModel):
    kind: Literal["pallet"]
    weight: float
    layers: int | None = None


class Delivery(BaseModel):
    load: Annotated[Parcel | Pallet, Field(discriminator="kind")] | None = None
    extras: list[Parcel | Pallet] = []


PARCELS = [{"kind": "parcel", "weight": weight, "tracking": "ZX81"} for weight in (4.5, 4.6, 4.8)]
PALLET = {"kind": "pallet", "weight": 450, "layers": 3}


def deliver(loads, **options):
    return llmconf.score(
        Delivery, "Parcel ZX81, 4.5 kg", [sample({"load": load}) for load in loads], **options
    )


def alternatives(field):
    return [(other.value, other.votes) for other in field.alternatives]


def test_another_member_has_no_vote_on_a_field_of_the_same_name_but_shows_as_dissent():
    result = deliver([PALLET, PALLET, *PARCELS])
    assert result.data.load == Parcel(**PARCELS[0])
    assert not result.warnings
    kind, weight, tracking = (result.fields[f"load.{name}"] for name in PARCELS[0])
    assert [field.signals.agreement for field in (kind, weight, tracking)] == [0.6, 0.2, 0.6]
    assert alternatives(kind) == [("pallet", 2)]
    assert alternatives(weight) == [(450, 2), (4.6, 1), (4.8, 1)]
    assert alternatives(tracking) == [(None, 2)]
    assert tracking.reasons[0].startswith("2 of 5 samples gave another kind of object")


def test_only_the_fields_of_the_returned_member_are_scored_and_reviewed():
    with llmconf.Store(":memory:") as store:
        result = deliver([PALLET, PALLET, *PARCELS], store=store)
        assert list(result.fields) == ["load.kind", "load.weight", "load.tracking", "extras"]
        confirmed = ["load.kind", "load.tracking", "extras"]
        store.record_outcome(result.id, confirmed=confirmed, corrected={"load.weight": 4.6})
        labelled = store._database.get_labelled(result.id)
    assert (labelled.truth["load"], labelled.pending) == (PARCELS[1], [])


def test_an_optional_union_is_null_if_most_samples_say_so():
    assert deliver([None, PALLET, None, PARCELS[0], None]).data.load is None
    result = deliver([None, PALLET, PARCELS[0], None, PARCELS[0]])
    assert result.data.load == Parcel(**PARCELS[0])
    assert alternatives(result.fields["load.kind"]) == [(None, 2), ("pallet", 1)]


def test_each_row_of_a_list_has_a_member_of_its_own():
    misjudged = {"kind": "pallet", "weight": 4.5}
    lists = [[PALLET, misjudged]] * 2 + [[PALLET, PARCELS[0]]] * 3
    result = llmconf.score(Delivery, "", [sample({"extras": extras}) for extras in lists])
    assert result.data.extras == [Pallet(**PALLET), Parcel(**PARCELS[0])]
    assert result.fields["extras[1].tracking"].signals.agreement == 0.6


def random_union(draw):
    """A union of objects, and a function that makes a value of the member with a given number."""
    tagged = draw.random() < 0.5
    members = []
    for number in range(3):
        tag = {"type": {"const": f"t{number}"}} if tagged else {}
        member = schema(**tag, shared=NUMBER, **{f"own{number}": NUMBER, f"note{number}": TEXT})
        members.append(member | {"required": [*tag, *draw.choice([[], [f"own{number}"]])]})

    def make(number):
        tag = {"type": f"t{number}"} if tagged else {}
        return tag | {"shared": 10 * number + draw.randrange(3), f"own{number}": draw.randrange(3)}

    return {draw.choice(["oneOf", "anyOf"]): members}, make


@pytest.mark.parametrize("seed", range(40))
def test_the_commonest_member_is_returned_with_values_from_its_own_samples(seed):
    draw = random.Random(seed)
    union, make = random_union(draw)
    numbers = draw.choices(range(3), k=draw.randint(2, 7))
    objects = list(map(make, numbers))
    ((winner, votes),) = Counter(numbers).most_common(1)
    result = llmconf.score(schema(x=union), "", [sample({"x": given}) for given in objects])
    assert result.data["x"] in [given for given in objects if f"own{winner}" in given]
    assert not result.warnings
    assert not any(f"x.own{other}" in result.fields for other in {0, 1, 2} - {winner})
    assert all(field.signals.agreement <= votes / len(numbers) + 1e-4 for field in result.fields.values())


def test_a_member_is_not_voted_out_of_all_the_keys_that_show_it():
    union = {"anyOf": [schema(name=TEXT), schema(phone=TEXT, email=TEXT, fax=TEXT)]}
    objects = [{"phone": "0117"}, {"email": "a@b.example"}, {"fax": "0118"}]
    assert (
        llmconf.score(schema(x=union), "", [sample({"x": given}) for given in objects]).data["x"] in objects
    )


def test_the_wrong_member_is_labelled_wrong_even_if_its_own_fields_are_right():
    union = {"anyOf": [schema(name=TEXT), schema(name=TEXT, vat=TEXT)]}
    with llmconf.Store(":memory:") as store:
        result = llmconf.score(schema(x=union), "", [sample({"x": {"name": "Oast"}})], store=store)
        store.record_outcome(result.id, truth={"x": {"name": "Oast", "vat": "GB17"}}, source="gold")
        outcomes = store._database.get_labelled(result.id).outcomes
    assert {path: outcome.correct for path, outcome in outcomes.items()} == {"x.name": False}
