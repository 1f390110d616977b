"""Prevents formula injection in CSV files, reversibly."""

import re

# A spreadsheet program may split at semicolons or tabs, so a cell can start after either.
_CELL_START = r"(?:^|(?<=[;\t\r\n]))"
# Existing apostrophes are escaped too, which makes the escape reversible.
_FORMULA = r"""(?=['" ]*[=+\-@\t\r＝＋－＠])"""
_UNESCAPED = re.compile(_CELL_START + _FORMULA)
_ESCAPED = re.compile(f"{_CELL_START}'{_FORMULA}")


def escape_formulas(text: str) -> str:
    """Insert an apostrophe wherever a formula could start in `text`."""
    return _UNESCAPED.sub("'", text)


def unescape_formulas(text: str) -> str:
    return _ESCAPED.sub("", text) if "'" in text else text
