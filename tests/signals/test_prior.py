"""What the built-in prior makes of one sample with no logprobs, which is all that many hosted models give."""

import json

import pytest

import llmconf
from tests.signals.support import NUMBER, TEXT, rows, schema

COMPANY = schema(company=TEXT)


def confidence(text, value, of=COMPANY, field="company"):
    return llmconf.score(of, text, [json.dumps({field: value})]).fields[field].confidence


@pytest.mark.parametrize(
    ("text", "likely", "unlikely"),
    [
        ("Company: Kiln Yard\nLandlord: Oak House", "Kiln Yard", "Oak House"),
        ("Company\nKiln Yard\n\nLandlord\nOak House", "Kiln Yard", "Oak House"),
        ("Kiln Yard Potters\n", "Kiln Yard Potters", "Kiln Yard"),
        ("Vivopac Marketing\n", "Vivopac Marketing", "opac Marketing"),
        ("[Your Name]\nKiln Yard\n", "Kiln Yard", "[Your Name]"),
        ("Not Specified\nKiln Yard\n", "Kiln Yard", "Not Specified"),
    ],
)
def test_a_whole_value_after_its_fields_name_is_the_likelier(text, likely, unlikely):
    assert confidence(text, likely) > confidence(text, unlikely)


@pytest.mark.parametrize("name", ["x", "a+b(c", "合計金額", "İSTANBUL", "total*"])
def test_any_field_name_can_be_sought(name):
    result = llmconf.score(schema(**{name: NUMBER}), f"{name}: 41.20", [json.dumps({name: 41.2})])
    assert 0.5 < result.confidence < 1


def test_an_empty_cell_is_likelier_in_a_column_that_is_mostly_empty():
    table = schema(claims=rows(number=TEXT, closed={"type": ["string", "null"]}))

    def of_first_cell(filled):
        claims = [{"number": f"C-10{n}", "closed": f"week {n}" if n > 7 - filled else None} for n in range(8)]
        text = "\n".join(f"{claim['number']}  {claim['closed'] or ''}" for claim in claims)
        return (
            llmconf.score(table, text, [json.dumps({"claims": claims})]).fields["claims[0].closed"].confidence
        )

    assert of_first_cell(filled=1) > of_first_cell(filled=7)


def test_agreement_between_two_models_counts_for_more_than_a_repeat():
    def agreed_by(*models):
        samples = [{"content": '{"company": "Kiln Yard"}', "model": model} for model in models]
        return llmconf.score(COMPANY, "Kiln Yard", samples).fields["company"].confidence

    assert agreed_by("a", "b") > agreed_by("a", "a") > agreed_by("a")
