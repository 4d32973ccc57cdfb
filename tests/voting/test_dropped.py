"""A sample that is invalid because of one value still disputes that value."""

import pytest

import llmconf
from llmconf.notes import codes_of
from tests.signals.support import NUMBER, TEXT, rows, sample, schema

WHOLE = {"type": "integer"}
ORDER = schema(quantity=WHOLE, name=TEXT)


def score(kind, replies):
    return llmconf.score(kind, "Flour 2.5 at 2 EUR, Salt 7", [sample(reply) for reply in replies])


def outvoted(result):
    return {path for path, field in result.fields.items() if "against_majority" in codes_of(field.reasons)}


@pytest.mark.parametrize("unusable", [[2.5] * 4, [2.5, "2½", None, [2.5]]])
def test_a_value_that_fewer_samples_gave_than_an_unusable_one_is_outvoted(unusable):
    result = score(ORDER, [{"quantity": value, "name": "Flour"} for value in [*unusable, 2]])
    assert result.data == {"quantity": 2, "name": "Flour"}
    assert outvoted(result) == {"quantity"}
    assert result.fields["quantity"].signals.agreement == 0.2


def test_a_field_on_which_the_invalid_samples_agree_is_scored_as_if_they_were_not_json():
    valid = [{"quantity": 2, "name": "Flour"}] * 2
    mistyped = score(ORDER, [*valid, *[{"quantity": 2.5, "name": "Flour"}] * 3])
    unread = llmconf.score(ORDER, mistyped.text, [*map(sample, valid), "{", "{", "{"])
    assert mistyped.fields["name"] == unread.fields["name"]


def test_a_tie_with_invalid_samples_lowers_agreement_and_outvotes_nothing():
    result = score(ORDER, [{"quantity": value, "name": "Flour"} for value in (2, 2.5, 2, 2.5)])
    assert outvoted(result) == set()
    assert [field.signals.agreement for field in result.fields.values()] == [0.5, 1.0]


def test_invalid_samples_also_dispute_with_their_well_typed_values():
    result = score(ORDER, [{"quantity": 2.5, "name": "Flour"}] * 4 + [{"quantity": 2, "name": "Salt"}])
    assert outvoted(result) == {"quantity", "name"}


def test_the_same_number_as_text_and_a_reply_about_something_else_are_no_dissent():
    replies = [{"quantity": "2", "name": "Flour"}] * 2 + [{"error": "busy"}] * 3
    result = score(ORDER, [*replies, {"quantity": 2, "name": "Flour"}])
    assert outvoted(result) == set()


def test_the_disputed_cell_is_found_when_the_rows_are_in_another_order():
    flour, salt = {"name": "Flour", "price": 2, "quantity": 2}, {"name": "Salt", "price": 1.1, "quantity": 7}
    table = schema(x=rows(name=TEXT, price=NUMBER, quantity=WHOLE))
    result = score(table, [{"x": [salt, flour | {"quantity": 2.5}]}] * 4 + [{"x": [flour, salt]}])
    assert outvoted(result) == {"x[0].quantity"}


def test_a_list_is_outvoted_if_it_lacks_the_row_that_made_most_samples_invalid():
    flour, salt = {"name": "Flour", "quantity": 2.5}, {"name": "Salt", "quantity": 7}
    result = score(schema(x=rows(name=TEXT, quantity=WHOLE)), [{"x": [flour, salt]}] * 4 + [{"x": [salt]}])
    assert outvoted(result) == {"x"}


def test_the_disputed_key_of_a_dict_is_outvoted():
    counts = schema(x={"type": "object", "additionalProperties": WHOLE})
    result = score(counts, [{"x": {"Flour": amount, "Salt": 7}} for amount in (2.5, 2.5, 2)])
    assert outvoted(result) == {"x.Flour"}
