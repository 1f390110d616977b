"""Localised number formatting for pages and commands."""

from decimal import Decimal

from django.utils.formats import get_format
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from ratings.utils.rounding import round_half_up

UNDEFINED_PLACEHOLDER = "—"


def _localize(value: Decimal) -> str:
    """Four times as fast as Django's `number_format`, which a page would call hundreds of times."""
    return f"{value:f}".replace(".", get_format("DECIMAL_SEPARATOR"))


def format_fixed(value: float | Decimal | None, decimal_places: int) -> str:
    """Round `value` half up to `decimal_places`, and localise it."""
    if value is None:
        return UNDEFINED_PLACEHOLDER
    rounded = round_half_up(value, decimal_places)
    return _localize(rounded + 0)  # Adding 0 turns -0.00 into 0.00.


def format_decimal(value: Decimal) -> str:
    """Localise `value` without rounding it, and drop its trailing zeros."""
    return _localize(value.normalize())


def format_percent(fraction: float) -> str:
    return f"{format_fixed(Decimal(str(fraction)) * 100, 0)}%"


def describe_rms_difference(difference: float) -> str:
    if difference == 0:
        return _("exactly alike")
    if difference < 0.125:
        return _("almost exactly alike")
    if difference < 0.375:
        return _("about a quarter of a point apart")
    if difference < 0.75:
        return _("about half a point apart")
    if difference < 1.25:
        return _("about a point apart")
    if difference < 1.75:
        return _("about a point and a half apart")
    points = round(difference)
    phrase = ngettext("about %(count)d point apart", "about %(count)d points apart", points)
    return phrase % {"count": points}
