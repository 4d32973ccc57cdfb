import pytest
from hypothesis import given
from hypothesis import strategies as st

import llmconf
from llmconf import limits
from llmconf.errors import LimitError
from tests.signals.support import DATE, NUMBER, TEXT, rows, sample, schema

BILL = schema(items=rows(name=TEXT, price=NUMBER))
TEA, BUN, JAM, OIL = ({"name": n, "price": p} for n, p in (("Tea", 2), ("Bun", 3), ("Jam", 5), ("Oil", 7)))


def bill(*lists):
    return llmconf.score(BILL, "", [sample({"items": items}) for items in lists])


@given(st.lists(st.sampled_from([TEA, BUN, JAM, OIL]), max_size=7), st.randoms(use_true_random=False))
def test_the_order_of_rows_does_not_split_the_vote(items, random):
    result = bill(*(random.sample(items, len(items)) for _ in range(4)))
    assert sorted(result.data["items"], key=str) == sorted(items, key=str)
    assert {field.signals.agreement for field in result.fields.values()} == {1}


@given(st.lists(st.sets(st.integers(0, 3)), min_size=5, max_size=5))
def test_a_row_is_returned_exactly_when_most_samples_gave_it(picks):
    all_rows = [TEA, BUN, JAM, OIL]
    result = bill(*([all_rows[i] for i in sorted(pick)] for pick in picks))
    votes = {row["name"]: sum(i in pick for pick in picks) for i, row in enumerate(all_rows)}
    returned = {
        row["name"]: result.fields[f"items[{i}].price"].signals.agreement
        for i, row in enumerate(result.data["items"])
    }
    if all(any(votes[all_rows[i]["name"]] < 3 for i in pick) for pick in picks):
        # Every sample has a rare row. Those that stand in one place are versions of one more row.
        returned = {name: share for name, share in returned.items() if votes[name] >= 3}
    assert returned == {name: count / 5 for name, count in votes.items() if count >= 3}


def test_a_row_that_no_majority_shares_lowers_its_list():
    sure, unsure = bill(*[[TEA]] * 5), bill(*[[TEA]] * 3, *[[TEA, BUN]] * 2)
    assert unsure.data == sure.data
    assert unsure.fields["items"].confidence < sure.fields["items"].confidence
    assert "2 of 5 samples found another row" in unsure.fields["items"].reasons[0]


def test_a_misread_cell_stays_in_its_row():
    result = bill([TEA, BUN], [BUN | {"price": 8}, TEA], [TEA | {"name": "Tee"}, BUN])
    assert result.data["items"] == [TEA, BUN]
    assert [(a.value, a.votes) for a in result.fields["items[1].price"].alternatives] == [(8, 1)]
    assert result.fields["items[1].price"].reasons == ["1 of 3 samples read 8"]


def test_a_long_table_aligns_when_every_row_differs_a_little():
    items = [{"name": f"Part {i * 7919 % 10007}", "price": i} for i in range(300)]
    result = bill(items, [row | {"price": row["price"] + 0.5} for row in reversed(items)], items)
    assert result.data["items"] == items
    assert all(result.fields[f"items[{i}].price"].alternatives[0].value == i + 0.5 for i in range(300))


def test_one_date_in_several_spellings_is_one_vote_returned_in_iso_form():
    spellings = ["15 March 2024", "15 March 2024", "2024-03-15", "March 15, 2024", "15.03.2024"]
    result = llmconf.score(schema(x=DATE), "", [sample({"x": spelling}) for spelling in spellings])
    assert (result.data, result.fields["x"].signals.agreement) == ({"x": "2024-03-15"}, 1)


@pytest.mark.parametrize(
    "bad",
    ['{"x": 1', "[1]", '{"x": NaN}', '{"x": 1e999}', '{"x": "one"}', '{"x": true}', "{}", "[" * 5000, ""],
)
def test_an_invalid_sample_is_left_out_and_counted(bad):
    result = llmconf.score(
        schema(x=NUMBER) | {"required": ["x"]}, "", [bad, '{"x": 1}', '```\n{"x": 1}\n```']
    )
    assert (result.samples_drawn, result.samples_valid, result.fields["x"].signals.agreement) == (3, 2, 1)
    assert "1 invalid" in result.warnings[0]


def test_with_no_usable_sample_the_error_says_why_without_the_text():
    with pytest.raises(llmconf.NoUsableSample, match=r"1 invalid, 1 refused \(x must be of type number\)"):
        llmconf.score(schema(x=NUMBER), "", ['{"x": "secret"}', llmconf.Sample("", failure="refused")])


def test_repeats_and_lone_samples_prove_no_agreement():
    for samples in (['{"x": 1}'], ['{"x": 1}', *[llmconf.Sample('{"x": 1}', repeat=True)] * 4]):
        assert llmconf.score(schema(x=NUMBER), "", samples).fields["x"].signals.agreement is None


def test_an_enum_member_in_another_case_is_respelled():
    result = llmconf.score(schema(x={"enum": ["paid", "due"]}), "", ['{"x": "PAID"}', '{"x": "paid"}'])
    assert (result.data, result.fields["x"].signals.agreement) == ({"x": "paid"}, 1)


def test_a_null_object_has_an_entry_of_its_own():
    place = {"anyOf": [schema(city=TEXT), {"type": "null"}]}
    result = llmconf.score(
        schema(to=place), "", ['{"to": null}', '{"to": {"city": "Ely"}}', '{"to": {"city": ""}}']
    )
    assert result.data == {"to": None}
    assert result.fields["to"].signals.agreement == pytest.approx(2 / 3, abs=1e-3)


def test_names_with_dots_and_brackets_keep_paths_of_their_own():
    dotted = schema(**{"a.b": NUMBER, "a": schema(b=NUMBER)})
    fields = llmconf.score(dotted, "", ['{"a.b": 1, "a": {"b": 2}}']).fields
    assert {path: field.value for path, field in fields.items()} == {'["a.b"]': 1, "a.b": 2}


def test_too_many_rows_are_refused():
    with pytest.raises(LimitError, match="rows"):
        bill([TEA] * (limits.MAX_ROWS + 1))


def test_true_is_not_the_enum_member_1():
    result = llmconf.score(schema(x={"enum": [1, True]}), "", ['{"x": 1}', '{"x": true}'])
    assert result.fields["x"].signals.agreement == 0.5


def test_a_number_that_overflows_voids_its_sample():
    assert llmconf.score(schema(x={}), "", ['{"x": [1e999]}', '{"x": [1]}']).samples_valid == 1
