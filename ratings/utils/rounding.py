"""Decimal rounding. The engine imports it, so this module must not import Django."""

from decimal import ROUND_HALF_UP, Decimal


def round_half_up(value: float | Decimal, decimal_places: int) -> Decimal:
    return Decimal(str(value)).quantize(Decimal(10) ** -decimal_places, ROUND_HALF_UP)
