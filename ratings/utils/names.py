"""Normalisation and validation of names, for equality, search and sorting."""

import re
import unicodedata

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

MAX_NAME_LENGTH = 200

_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
# Bidirectional controls also reorder the text that surrounds a name.
_BIDI_CONTROL = re.compile("[\u200e\u200f\u202a-\u202e\u2066-\u2069]")
# Blank glyphs that Unicode classifies as letters or symbols.
_FILLER = re.compile("[\u115f\u1160\u2800\u3164\uffa0\U0001d159]")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_ACCENT = re.compile("[\u0300-\u036f]")
_NUMBER = re.compile("0*([0-9]+)")
# These have no Unicode decomposition into a letter and a combining mark.
_STROKED = str.maketrans("øłđı", "oldi")
# Typographic quotes and dashes, which depend on the keyboard.
_PUNCTUATION = str.maketrans("‘’ʻʼ´′“”„«»‐‑–—−", "''''''" + '"""""' + "-----")


def normalize_whitespace(name: str) -> str:
    """Strip bidirectional controls from `name`, trim it, and collapse its whitespace."""
    return " ".join(strip_bidi_controls(name).split())


def strip_bidi_controls(text: str) -> str:
    return text if text.isascii() else _BIDI_CONTROL.sub("", text)


def normalize_name(name: str) -> str:
    """Return the uniqueness key, which ignores case, spacing and Unicode normal form."""
    if name.isascii():
        return normalize_whitespace(name.lower())
    folded = unicodedata.normalize("NFKC", _INVISIBLE.sub("", name)).casefold()
    return normalize_whitespace(unicodedata.normalize("NFKC", folded))


def normalize_query(text: str) -> str:
    """Like `normalize_name`, for unvalidated `text` that is passed to a database."""
    return normalize_name(replace_control_characters(text))


def add_suffix(name: str, number: int) -> str:
    """Return "Ann (2)" for `name` Ann and `number` 2, truncating `name` to the length limit."""
    suffix = f" ({number})" if number > 1 else ""
    return name[: MAX_NAME_LENGTH - len(suffix)].rstrip() + suffix


def build_search_key(name: str) -> str:
    """Like `normalize_name`, but also ignore accents, ё/е and the style of quotes and dashes."""
    if not name.isascii():
        name = _FILLER.sub(" ", name).translate(_PUNCTUATION)
    folded = normalize_query(name)
    if folded.isascii():
        return folded
    return _ACCENT.sub("", unicodedata.normalize("NFD", folded)).translate(_STROKED)


def build_sort_key(name: str) -> str:
    """Like `build_search_key`, with each number prefixed by its length: 7 sorts before 10."""
    return _NUMBER.sub(lambda number: f"{len(number[1]):03}{number[1]}", build_search_key(name))


def split_search_terms(query: str) -> set[str]:
    return set(build_search_key(query[:MAX_NAME_LENGTH]).split())


def replace_control_characters(text: str) -> str:
    """Make `text` safe for a terminal and a database, and normalise its whitespace."""
    return _CONTROL.sub("\ufffd", normalize_whitespace(text))


def validate_name(name: str) -> None:
    if not any(map(_is_visible, normalize_name(name))):
        raise ValidationError(_("A name cannot be empty."), code="blank")
    if _CONTROL.search(normalize_whitespace(name)):
        raise ValidationError(_("A name cannot hold control characters."), code="invalid")


def _is_visible(character: str) -> bool:
    is_blank = unicodedata.category(character) in ("Cf", "Me", "Mn", "Zs")
    return not (is_blank or _FILLER.match(character))
