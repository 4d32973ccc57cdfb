"""A validator may let an amount through with its currency sign, which must not split the vote."""

from typing import Annotated

import pytest
from pydantic import BaseModel, BeforeValidator

import llmconf
from tests.signals.support import sample


class Receipt(BaseModel):
    total: Annotated[float, BeforeValidator(lambda given: float(str(given).strip("$€ ")))]


def vote(totals):
    return llmconf.score(Receipt, "Total $30 Cash 40", [sample({"total": total}) for total in totals])


@pytest.mark.parametrize("thirties", [("$30", "$30", 30), ("$ 30.00", 30, 30), ("30 €", "30", 30.0)])
def test_an_amount_is_the_same_with_and_without_its_sign(thirties):
    result = vote([40, 40, *thirties])
    assert (result.data.total, result.fields["total"].signals.agreement) == (30, 0.6)


def test_amounts_in_two_currencies_are_not_the_same():
    assert vote(["$30", "$30", "$30", "€30", "€30"]).fields["total"].signals.agreement == 0.6
