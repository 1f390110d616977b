from decimal import Decimal

import pytest
from django.utils import translation

from ratings.utils.formatting import (
    describe_rms_difference,
    format_decimal,
    format_fixed,
    format_percent,
)


def test_format_fixed_rounds_half_up():
    assert format_percent(0.625) == "63%"
    assert format_fixed(0.03125, 4) == "0.0313"
    assert format_fixed(-0.001, 2) == "0.00"
    assert format_fixed(1e-7, 4) == "0.0000"
    assert format_fixed(None, 2) == "—"


def test_format_decimal_is_exact_and_localised():
    assert [format_decimal(Decimal(n)) for n in ("0.00", "4.30", "100.0")] == [
        "0",
        "4.3",
        "100",
    ]
    with translation.override("ru"):
        assert format_decimal(Decimal("4.30")) == "4,3"


@pytest.mark.parametrize(
    ("difference", "expected"),
    [(0, "exactly alike"), (0.5, "about half a point apart"), (3.9, "about 4 points apart")],
)
def test_describe_rms_difference(difference, expected):
    assert describe_rms_difference(difference) == expected
