from decimal import Decimal

import pytest
from django.core.exceptions import ValidationError
from django.utils import translation

from ratings.utils import prices


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        ("0", "0"),
        ("25000", "25000"),
        ("25,000", "25000"),
        ("€ 25.000,-", "25000"),
        ("25\N{NARROW NO-BREAK SPACE}000,5 EUR", "25000.5"),
        ("$24,999.50", "24999.5"),
        ("1.234.567,89", "1234567.89"),
        ("CHF 25'000.–", "25000"),
        ("12,34,567", "1234567"),
        ("25k", "25000"),
        ("6.5 lakh", "650000"),
        ("275万円", "2750000"),
        ("349 900:-", "349900"),
        ("900 т.р.", "900000"),
        ("1,255 млн руб.", "1255000"),
        ("1.2E+06", "1200000"),
        ("19999.990000000002", "19999.99"),
    ],
)
def test_price_formats_are_parsed(text, amount):
    assert prices.parse_price(text).amount == Decimal(amount)


@pytest.mark.parametrize(
    "text", ["", "cheap", "-5", "20-30k", "1.250k", "2 grand", "1.234.5", "NaN", "1e99", "9" * 13]
)
def test_ambiguous_price_is_rejected(text):
    with pytest.raises(ValidationError):
        prices.parse_price(text)


@pytest.mark.parametrize(
    ("language", "amount", "currency", "expected"),
    [
        ("en", "25000.00", "€", "€25,000"),
        ("en", "999.50", "₽", "999.50 ₽"),
        ("ru", "1250000.50", "", "1 250 000,50"),
    ],
)
def test_localized_price_round_trips(language, amount, currency, expected):
    with translation.override(language):
        text = prices.format_price(Decimal(amount), currency)
    assert text == expected.replace(" ", "\N{NO-BREAK SPACE}")
    assert prices.parse_price(text) == (Decimal(amount), currency)


@pytest.mark.parametrize(
    ("text", "header", "currency", "amount"),
    [
        ("1250", "Цена, тыс. руб.", "", 1_250_000),
        ("1 250,5", "Цена, тыс. руб.", "", 1_250_500),
        ("2 млн", "Цена, тыс. руб.", "", 2_000_000),
        ("€25", "Price (k)", "", 25_000),
        ("250 000 сом", "Цена", "сом", 250_000),
        ("250", "Цена, тыс. сом", "сом", 250_000),
        ("Rp250.000", "Price", "Rp", 250_000),
    ],
)
def test_price_uses_header_unit_and_club_currency(text, header, currency, amount):
    assert (
        prices.parse_price(text, currency, prices.parse_header_unit(header, currency)).amount
        == amount
    )
