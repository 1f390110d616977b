"""Parses and formats prices."""

import re
import unicodedata
from decimal import ROUND_HALF_UP, Decimal
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.utils.formats import number_format
from django.utils.translation import gettext as _

CENT = Decimal("0.01")
PRICE_LIMIT = 10**12
MAX_PRICE_LENGTH = 60

# The placeholder for the club's currency, if it is not among those below.
_OWN_CURRENCY = "¤"
# The spellings of each common currency, keyed by its sign.
_CURRENCY_PATTERNS = {
    "€": r"eur|euros?|евро",
    "$": r"usd|us\$|dollars?|долл(?:ар(?:а|ов)?)?",
    "£": r"gbp|pounds?",
    "₽": r"ru[br]|ro?ubles?|р|руб(?:л[ья]|лей)?",
    "₴": r"uah|грн",
    "₸": r"kzt|тг|тенге",
    "¥": r"jpy|cny|yen|yuan|円|元",
    "₹": r"inr|rs",
    "zł": r"pln|zł",
}
# Accepting any word would read "2 grand" and "300 a month" as 2 and 300.
_CURRENCY = "|".join(
    [
        *_CURRENCY_PATTERNS.values(),
        r"[a-z]{0,2}\$|[£¥¤₠-⃀]|kr|kč|ft|tl|lei|aud|brl|byn|cad|chf|czk|dkk|nok|sek",
    ]
)
_MULTIPLIER_PATTERNS = {
    10**3: "k|к|т|тыс(?:яч[аи]?|ячах)?|thousands?|tsd|tys|tis",
    10**4: "万",
    10**5: "lakhs?|lacs?",
    10**6: "m|mln|mio|millions?|млн|миллион(?:а|ов|ах)?",
    10**7: "crores?",
}
_MULTIPLIER = "|".join(_MULTIPLIER_PATTERNS.values())
_PRICE = re.compile(
    rf"""
    (?: (?P<before> {_CURRENCY} ) \.? \s? )?
    (?P<number> \d (?: [\d.,\ '’]* \d )? ) (?P<exponent> e\+?\d\d? )? (?: [.,:] [-–—]{{0,2}} )? \s?
    (?: (?P<multiplier> {_MULTIPLIER} ) \.? \s? )?
    (?: (?P<after> {_CURRENCY} ) \.? )?
    """,
    re.VERBOSE,
)
# A price has two decimal places at most, so three digits after a mark are thousands.
_GROUPED = re.compile(
    r"(?P<integer>[1-9]\d{0,2}(?P<mark>[.,\ '’])(?:\d{2,3}(?P=mark))*\d{3})"
    r"(?:(?!(?P=mark))[.,](?P<fraction>\d+))?"
)
_UNGROUPED = re.compile(r"(?P<integer>\d+)(?:[.,](?P<fraction>\d+))?")


_PRICE_WORD = re.compile(r"\b(prices?|cost|msrp|rrp|цен[аы]|стоимость)\b")
# Evidence for a proposal only: a currency sign, or the word for a price in another language.
_PRICE_HINT = re.compile(
    r"[$£¥₠-⃀价価]|preis|precio|prezz|preç|\b(pri[xs]|cena|fiyat|eur|usd)\b|prijs"
)
# Words that can accompany "price" in a header, and do not affect its unit.
_QUALIFIER = re.compile(
    r"\b(cars?|vehicle|list|base|new|used|retail|starting|asking|average|avg|approx|from|in|of"
    r"|авто|автомобиля|машины|средняя|примерная|базовая|от|в)\b"
)


class Price(NamedTuple):
    amount: Decimal
    # Normalized, or empty if the text has none.
    currency: str


def parse_price(text: str, currency: str = "", unit: str = "") -> Price:
    """Parse 25000, "25,000", "€ 25.000,-", "$24,999.50", "25k" or "1,5 млн руб.".

    `currency` is accepted in addition to the common ones. `unit`, such as "тыс руб", applies
    unless `text` ends with a unit of its own.
    """
    key = _normalize_text(text, currency)
    if not re.search(r"[^\d\s.,–—-][\s.]*$", key):
        key = f"{key} {_normalize_text(unit, currency)}".strip()
    if len(key) <= MAX_PRICE_LENGTH and (match := _PRICE.fullmatch(key)):
        grouped, ungrouped = (
            pattern.fullmatch(match["number"]) for pattern in (_GROUPED, _UNGROUPED)
        )
        word = match["multiplier"] or ""
        factors = (key for key, text in _MULTIPLIER_PATTERNS.items() if re.fullmatch(text, word))
        factor = next(factors, 1)
        is_decimal = factor >= 10**5 or match["exponent"]
        number = ungrouped or grouped if is_decimal else grouped or ungrouped
        # "1.250k" could be 1,250 or 1,250,000.
        if number and not (word and grouped and ungrouped and not is_decimal):
            digits = re.sub(r"\D", "", number["integer"])
            amount = factor * Decimal(
                f"{digits}.{number['fraction'] or 0}{match['exponent'] or ''}"
            )
            if amount < PRICE_LIMIT - CENT / 2:
                sign = (match["before"] or match["after"] or "").replace(_OWN_CURRENCY, currency)
                return Price(amount.quantize(CENT, ROUND_HALF_UP), normalize_currency(sign))
    raise ValidationError(_("Give the price as one number, such as 25000."), code="invalid")


def mentions_price(header: str) -> bool:
    key = header.casefold().replace("_", " ")
    return bool(_PRICE_WORD.search(key) or _PRICE_HINT.search(key))


def parse_header_unit(header: str, currency: str = "") -> str | None:
    """Return "тыс руб" for "Цена, тыс. руб.", "" for "Price", and None for any other header."""
    words = re.sub(r"[_,.:*()\[\]]", " ", _normalize_text(header, currency))
    unit = " ".join(_QUALIFIER.sub(" ", _PRICE_WORD.sub(" ", words)).split())
    is_unit = _PRICE.fullmatch(f"1 {unit}") and not re.search(r"\d", unit)
    return unit if is_unit and _PRICE_WORD.search(words) else None


def find_multiplier(header: str) -> str:
    """Return the multiplier in `header`, such as "k" for "Preis (T€)", or ""."""
    key = re.sub(r"\b(1?000s?\b|[tk](?=€|eur|chf)|mil(es|liers) d)", "k ", header.casefold())
    match = re.search(rf"(?<![^\W\d_])({_MULTIPLIER})(?![^\W\d_])|万", key)
    return match[0] if match else ""


def normalize_currency(currency: str) -> str:
    """Return "€" for "EUR", "euros" and "€"."""
    word = currency.casefold().strip(". ")
    signs = (sign for sign, pattern in _CURRENCY_PATTERNS.items() if re.fullmatch(pattern, word))
    return next(signs, word.upper())


def quantize_price(amount: Decimal) -> Decimal:
    """Use two decimal places, or none for a whole amount."""
    return amount.quantize(CENT if amount % 1 else 1)


def format_price(amount: Decimal, currency: str = "") -> str:
    """Localize `amount`: "€25,000" or "25 000 €"."""
    number = number_format(quantize_price(amount), use_l10n=True, force_grouping=True)
    if currency.endswith(("$", "£", "€", "¥", "₹")):
        text = _("%(sign)s%(amount)s") % {"sign": currency, "amount": number}
    else:
        text = f"{number} {currency}".strip()
    return text.replace(" ", "\N{NO-BREAK SPACE}")


def _normalize_text(text: str, currency: str) -> str:
    """Fold case and spaces, and replace an uncommon `currency` with `_OWN_CURRENCY`."""
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    sign = currency and _normalize_text(currency, "").rstrip(".")
    if sign and sign in key and not re.fullmatch(_CURRENCY, sign):
        return re.sub(rf"(?<![^\W\d]){re.escape(sign)}(?![^\W\d])", _OWN_CURRENCY, key)
    return key
