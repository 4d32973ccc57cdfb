import pytest

from tests.signals.support import TEXT, field


@pytest.mark.parametrize(
    ("right", "wrong", "text"),
    [
        ("Hose 1.5 m with clamp", "Hose 15 m with clamp", "Hose 1.5 m    2    9.00\nwith clamp"),
        ("Hose 1.5 m with clamp", "Hose 15 m with clamp", "Hose 1.5 m\nwith clamp"),
        ("Sieve <2 mm mesh", "Sieve >2 mm mesh", "Sieve <2 mm    2    9.00\nmesh"),
        ("Home and contents", "Fire and theft", "☐ Fire and    9.00\ntheft\n☒ Home and    12.00\ncontents"),
    ],
)
def test_the_marks_in_a_wrapped_cell_count_as_in_any_text(right, wrong, text):
    assert field(TEXT, right, text).signals.grounding == 1
    assert field(TEXT, wrong, text).signals.grounding < 0.9
