"""Recognizes dates, and converts them to sort keys with dateutil."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from dateutil import parser

_RUSSIAN_MONTHS = (
    "янв январь января|фев февр февраль февраля|мар март марта|апр апрель апреля|май мая|"
    "июн июнь июня|июл июль июля|авг август августа|сен сент сентябрь сентября|"
    "окт октябрь октября|ноя нояб ноябрь ноября|дек декабрь декабря"
)


class _ParserInfo(parser.parserinfo):
    JUMP = [*parser.parserinfo.JUMP, "г", "в"]
    MONTHS = [
        (*english, *russian.split())  # type: ignore[misc]
        for english, russian in zip(
            parser.parserinfo.MONTHS, _RUSSIAN_MONTHS.split("|"), strict=True
        )
    ]


_PARSER = parser.parser(_ParserInfo())
_MONTH = rf"(?:{'|'.join(name for month in _ParserInfo.MONTHS for name in month)})\b\.?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?\s*(?:[ap]\.?m)?"
_DAY = (
    rf"\d{{1,4}}([-./])\d\d?\1\d{{1,4}}|\d\d?[-./ ]{_MONTH}([-./, ]+\d{{2,4}})?( ?г\.?)?|"
    rf"{_MONTH} \d\d?,? \d{{4}}"
)
# dateutil also accepts "4" and "4.5", so it cannot decide whether a cell is a date.
_DATE = re.compile(rf"(?:{_DAY})(?:[ ,T]+(?:at )?{_TIME}.*)?|{_TIME}", re.IGNORECASE)
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-./])(\d\d?)\2")


def is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(text))


def compute_sort_keys(texts: Sequence[str], column_sample: Sequence[str]) -> list[list[float]]:
    """Return keys for `texts`: one list for each order of day and month that fits the column.

    The result is empty if any of `texts` is not a date.
    """
    matches = [match for text in (*texts, *column_sample) if (match := _DAY_AND_MONTH.match(text))]
    is_day_first = any(int(match[1]) > 12 or match[2] == "." for match in matches)
    is_month_first = any(int(match[3]) > 12 for match in matches)
    orders = [order for order in (True, False) if not (is_month_first if order else is_day_first)]
    with suppress(ValueError, ArithmeticError):
        keys = [{text: _parse_timestamp(text, order) for text in set(texts)} for order in orders]
        return [[key[text] for text in texts] for key in keys]
    return []


def _parse_timestamp(text: str, is_day_first: bool) -> float:
    # A bare number counts seconds or days.
    if number := re.match(r"\d+(\.\d+)?(?=$| \d+$)", text):
        return float(number[0])
    # dateutil reads "GMT+3" with the POSIX sign, and would apply `dayfirst` to an ISO date.
    value = _PARSER.parse(
        re.sub(r"(GMT|UTC)(?=[-+])", "", text),
        default=datetime(2000, 1, 1, tzinfo=UTC),
        dayfirst=is_day_first and bool(_DAY_AND_MONTH.match(text)),
        tzinfos=lambda _name, offset: offset or 0,
    )
    return value.timestamp()
