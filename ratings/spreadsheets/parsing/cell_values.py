"""The type and score of a cell, determined from its text alone."""

import re
from decimal import Decimal
from enum import IntEnum, auto
from fractions import Fraction
from math import nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ratings.constants import MAX_SCORE, SCORE_SCALE
from ratings.spreadsheets.options import ImportOptions, parse_assignments
from ratings.spreadsheets.parsing import dates
from ratings.utils import names


class CellType(IntEnum):
    """Ordered: types from `OFF_SCALE` are numbers, and types from `EXACT` are valid scores."""

    EMPTY = 0
    # A dash or "NA".
    NOT_RATED = auto()
    NEVER_DRIVEN = auto()
    WORD = auto()
    # A word such as "Good". Only the user can give its score.
    SCORE_WORD = auto()
    # An e-mail, web or IP address, or a phone number.
    CONTACT = auto()
    TIMESTAMP = auto()
    DATE = auto()
    # "4-May": a spreadsheet program's conversion of 4.5.
    PARTIAL_DATE = auto()
    # 4..5, 80%, #N/A.
    MALFORMED = auto()
    OFF_SCALE = auto()
    EXACT = auto()
    ROUNDED = auto()


class CellValue(NamedTuple):
    type: CellType
    # In hundredths of a point, on the site's scale.
    score: int = 0
    # On the file's scale.
    number: float = nan


WORD_TYPES = CellType.WORD, CellType.SCORE_WORD
DATE_TYPES = CellType.TIMESTAMP, CellType.DATE, CellType.PARTIAL_DATE
EMAIL_PATTERN = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
MAX_VALUE_LENGTH = 300

# Full-width digits and signs, as East Asian keyboards type them.
_FULL_WIDTH_TO_ASCII = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | {0xFE0F: None}
_CONTACT = re.compile(rf"{EMAIL_PATTERN.pattern}|https?://\S+|(\d+\.){{3}}\d+|\+\d[-\d ()]{{9,}}")
_NUMBER = r"(?P<number> [-+]? (?: \d{1,30} (?:[.,]\d{0,30})? | [.,]\d{1,30} ) (?:e[-+]?\d\d?)? )"
_NUMBER_FIRST = re.compile(
    rf"""
    (?!0\d[.,]\d\d$)  # 04.05 is the fourth of May.
    {_NUMBER}
    (?: \s* (?: [-–—:=(] | [.)]\s ) \s* (?P<remark> [^\s\d?.,-] \D* )
      | \s* (?: stars? | points? | балл(?:а|ов)? | зв[её]зд[аы]? | [★⭐]+ )
      | \s+ (?P<word> [^\W\d] \D* )
    )?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NUMBER_LAST = re.compile(
    rf"(?P<remark> [^\d(]+? ) \s* (?: \( | [-–—=]\s ) \s* {_NUMBER} \s* \)?", re.VERBOSE
)
_STARS = re.compile("[★⭐🌟☆ ]+")
_MALFORMED = re.compile(r"[-+−]?[.,]?\d|#[#A-ZА-Я]|Err:\d")
_BLANK = re.compile(r"[-–—−_.]+|n/?a|n\.a\.?|null|none|nan|нет|н/[да]")
_NEVER_DRIVEN = re.compile(
    r"\b(never|not|haven't|havent|hasn't)( \w+)? "
    r"(driven|drove|tried|rated|seen|ridden|tested|been in)\b(?! anything| a (worse|better))|"
    r"\b(didn't|did not) (drive|try|rate|test)\b|\b(don't|dont|do not) know\b|"
    r"\b(can't|cannot) (say|rate|judge)\b|\bno (opinion|answer|experience|idea|rating)\b|"
    r"\bnot (applicable|sure|familiar)\b|^(unrated|unknown|skip|skipped|n/a)\W*$|"
    r"\bне ((ездил|водил|пробовал|катал|сидел|видел|оценива|знаком)\w*|знаю|могу оценить)\b(?! бы)|"
    r"\b(нет|без) (оценки|опыта|мнения|ответа|данных)\b|затрудняюсь"
)
_SCORE_WORD = re.compile(
    r"((very|quite|not|really|очень|не|скорее) )?"
    r"(good|bad|poor|fair|ok|okay|great|fine|excellent|superb|awful|terrible|dreadful|meh|neutral|"
    r"(love|like|dislike|hate)d?( it)?|(dis)?satisfied|so-so|нравится|так себе|"
    r"zero|one|two|three|four|five|ноль|один|два|три|четыре|пять|\*+|"
    r"(отличн|плох|неплох|нормальн|ужасн|удовлетворительн|превосходн)(о|ая|ый|ой)|хорош(о|ая|ий))"
)


class CellParser:
    """Parses each of a sheet's distinct `texts` once, on demand."""

    def __init__(self, texts: list[str], options: ImportOptions) -> None:
        self._texts, self._options, self._words = texts, options, parse_assignments(options.word)
        self._is_parsed = np.zeros(len(texts), bool)
        fields = [("type", np.int8), ("score", np.int16), ("number", np.float32)]
        self._values = np.zeros(len(texts), fields)

    def parse_text(self, text: str) -> CellValue:
        if self._words and (score := self._words.get(names.normalize_name(text))) is not None:
            return parse_cell(score or "-", self._options.scale_max)
        return parse_cell(text, self._options.scale_max, self._options.offset or 0)

    def parse_codes(self, codes: NDArray[Any], field: str = "type") -> NDArray[Any]:
        """Return `field` of the `CellValue` for each of `codes`."""
        is_requested = np.zeros(len(self._texts), bool)
        is_requested[codes] = True
        for code in np.flatnonzero(is_requested & ~self._is_parsed).tolist():
            self._values[code] = self.parse_text(self._texts[code])
        self._is_parsed |= is_requested
        return np.asarray(self._values[field][codes])


def parse_cell(text: str, scale_max: Decimal, offset: int = 0) -> CellValue:
    """Parse `text` on the scale 0 to `scale_max`. `offset` is subtracted from a bare number."""
    text = text[:MAX_VALUE_LENGTH].translate(_FULL_WIDTH_TO_ASCII)
    if _STARS.fullmatch(text):
        return _scale_number(Decimal(len(text.replace("☆", "").replace(" ", ""))), scale_max)
    if not text or _CONTACT.fullmatch(text):
        return CellValue(CellType.CONTACT if text else CellType.EMPTY)
    if dates.is_date(text):
        date_type = CellType.DATE if len(re.findall(r"\w+", text)) > 2 else CellType.PARTIAL_DATE
        return CellValue(CellType.TIMESTAMP if ":" in text else date_type)
    key = names.normalize_name(text).replace("’", "'")
    match = _NUMBER_FIRST.fullmatch(key) or _NUMBER_LAST.fullmatch(key)
    if not match and _MALFORMED.match(text):
        return CellValue(CellType.MALFORMED)
    if _NEVER_DRIVEN.search(match["remark"] or key if match else key):
        return CellValue(CellType.NEVER_DRIVEN)
    if not match:
        word_type = CellType.SCORE_WORD if _SCORE_WORD.fullmatch(key) else CellType.WORD
        return CellValue(CellType.NOT_RATED if _BLANK.fullmatch(key) else word_type)
    number, word = Decimal(match["number"].replace(",", ".")), match.groupdict().get("word")
    # "4 gut" is a score but "3 years" is not, and "0 - Never sat in one" may mean "not rated".
    has_not_rated_remark = (match["remark"] or "").startswith(("never", "have", "did", "никогда"))
    if (has_not_rated_remark and not number) or (word and not _SCORE_WORD.fullmatch(word)):
        return CellValue(CellType.SCORE_WORD if number <= scale_max else CellType.WORD)
    return _scale_number(number - offset, scale_max)


def _scale_number(number: Decimal, scale_max: Decimal) -> CellValue:
    """Convert to hundredths on the site's scale, rounding half up."""
    if not 0 <= number <= scale_max:
        return CellValue(CellType.OFF_SCALE, 0, float(number) if abs(number) < 10**30 else nan)
    score = Fraction(number) * SCORE_SCALE * MAX_SCORE / Fraction(scale_max)
    cell_type = CellType.EXACT if score.denominator == 1 else CellType.ROUNDED
    return CellValue(cell_type, int(score + Fraction(1, 2)), float(number))
