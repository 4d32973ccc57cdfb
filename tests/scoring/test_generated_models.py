"""Properties that hold for generated pydantic models and samples."""

import json
import random
from datetime import date
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import AfterValidator, AliasChoices, AliasPath, ConfigDict, Field, RootModel, create_model

import llmconf
from llmconf._schema.paths import split_path

WORDS = ["ash", "birch", "cedar", "elm", "fir", "hazel", "larch", "maple", "oak", "pine", "rowan", "yew"]
KEYS = ["Na", "K", "total fat", "a.b", "x[0]"]

LEAVES = [
    (str, lambda draw: draw.choice(WORDS)),
    (Annotated[str, AfterValidator(str.upper)], lambda draw: draw.choice(WORDS)),
    (int, lambda draw: draw.choice([draw.randrange(1000), 10**25 + 1])),
    (float, lambda draw: draw.randrange(10_000) / 100),
    (
        Annotated[float, AfterValidator(lambda euros: round(euros * 100))],
        lambda draw: draw.randrange(999) / 100,
    ),
    (Decimal, lambda draw: f"{draw.randrange(100)}.80"),
    (bool, lambda draw: draw.random() < 0.5),
    (date, lambda draw: f"2026-03-{draw.randint(10, 28)}"),
]
ROW_CHANGES = [
    list,
    lambda rows: rows[::-1],
    lambda rows: sorted(rows, key=repr),
    lambda rows: rows[1:],
    lambda rows: list({repr(row): row for row in rows}.values()),
    lambda rows: rows + rows[:1],
]


def any_type(draw, depth):
    """Return a type, and a function that draws a JSON value for it."""
    form = draw.choice(["leaf", "leaf", "list", "model", "root", "dict"]) if depth < 3 else "leaf"
    if form == "leaf":
        return draw.choice(LEAVES)
    if form == "model":
        return any_model(draw, depth + 1)
    inner, value = any_type(draw, depth + 1)
    if form == "root":
        return RootModel[inner], value
    if form == "dict":
        change = draw.choice(ROW_CHANGES)
        by_key = Annotated[dict[str, inner], AfterValidator(lambda held: dict(change(list(held.items()))))]
        return by_key, lambda draw: {key: value(draw) for key in draw.sample(KEYS, draw.randrange(4))}
    rows = Annotated[list[inner], AfterValidator(draw.choice(ROW_CHANGES))]
    return rows, lambda draw: [value(draw) for _ in range(draw.randrange(4))]


def any_field(draw, name, depth):
    """Return a field's definition, and a function that draws its part of an object."""
    annotation, value = any_type(draw, depth)
    form = draw.choice(["plain", "plain", "optional", "default", "alias", "choices", "path"])
    if form == "optional":
        return (annotation | None, None), lambda draw: draw.choice([{}, {name: None}, {name: value(draw)}])
    if form == "default":
        return (str, "usual"), lambda draw: draw.choice([{}, {name: draw.choice(WORDS)}])
    if form == "alias":
        return (annotation, Field(alias=name.upper())), lambda draw: {name.upper(): value(draw)}
    if form == "choices":
        field = Field(validation_alias=AliasChoices(name, f"other_{name}"))
        return (annotation, field), lambda draw: {draw.choice([name, f"other_{name}"]): value(draw)}
    if form == "path":
        field = Field(validation_alias=AliasPath(f"in_{name}", 0))
        return (annotation, field), lambda draw: {f"in_{name}": [value(draw)]}
    return (annotation, ...), lambda draw: {name: value(draw)}


def any_model(draw, depth=0):
    fields = {name: any_field(draw, name, depth) for name in draw.sample("abcdef", draw.randint(1, 3))}
    config = ConfigDict(extra=draw.choice(["ignore", "allow"]))
    definitions = {name: definition for name, (definition, _) in fields.items()}
    model = create_model(f"Model{draw.randrange(10**6)}", __config__=config, **definitions)

    def value(draw):
        parts = [part(draw) for _, part in fields.values()] + [draw.choice([{}, {}, {"note": 1}])]
        draw.shuffle(parts)
        return {key: inner for part in parts for key, inner in part.items()}

    return model, value


def held_at(data, path):
    """Follow a path through an instance's attributes, and return its value as `fields` spells it."""
    for step in [*split_path(path), None]:
        while isinstance(data, RootModel):
            data = data.root
        if step is not None:
            data = data[step] if isinstance(data, list | dict) else getattr(data, step.lower())
    return len(data) if isinstance(data, list | dict) else data


def same(value, held):
    if isinstance(held, Decimal):
        return Decimal(str(value)) == held
    return value == (held.isoformat() if isinstance(held, date) else held) or (value, held) == (0, None)


@pytest.mark.parametrize("seed", range(60))
def test_equal_samples_give_exactly_what_pydantic_gives(seed):
    draw = random.Random(seed)
    model, value = any_model(draw)
    for _ in range(4):
        reply = json.dumps(value(draw))
        data, plain = llmconf.score(model, "", [reply] * 3).data, model.model_validate_json(reply)
        assert (data, repr(data), data.model_fields_set) == (plain, repr(plain), plain.model_fields_set)


@pytest.mark.parametrize("seed", range(60))
def test_a_path_names_the_same_value_in_data_fields_and_outcomes(seed):
    draw = random.Random(seed)
    model, value = any_model(draw)
    replies = [json.dumps(value(draw)) for _ in range(3)]
    with llmconf.Store(":memory:") as store:
        result = llmconf.score(model, "", draw.choices(replies, k=5), store=store)
        for path, field in result.fields.items():
            assert same(field.value, held_at(result.data, path)), path
        store.record_outcome(result.id, truth=result.data)
        outcomes = store._database.get_labelled(result.id).outcomes
    assert list(outcomes) == list(result.fields)
    for path, outcome in outcomes.items():
        assert outcome.correct, path
        assert outcome.truth is None or same(outcome.truth, held_at(result.data, path)), path


@pytest.mark.parametrize("seed", range(30))
def test_a_confidence_follows_its_row(seed):
    draw = random.Random(seed)
    row = create_model("Row", name=str, price=draw.choice(LEAVES[3:5])[0])
    names = draw.sample(WORDS, 5)
    rows = [{"name": name, "price": draw.randrange(100, 9999) / 100} for name in names]
    text = "\n".join(f"{row['name']} {row['price']:.2f}" for row in rows[:3])
    replies = [json.dumps({"rows": rows})] * 3

    def confidences(change):
        model = create_model("Table", rows=Annotated[list[row], AfterValidator(change)])
        result = llmconf.score(model, text, replies)
        numbered = reversed(list(enumerate(result.data.rows)))
        return {row.name: result.fields[f"rows[{number}].price"].confidence for number, row in numbered}

    assert confidences(draw.choice(ROW_CHANGES[1:])).items() <= confidences(list).items()
