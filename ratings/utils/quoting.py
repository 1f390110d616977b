"""Quotes users' text in messages, within a bounded length."""

from collections.abc import Sequence

from django.utils.translation import gettext as _

from ratings.utils import names

MAX_QUOTE_LENGTH = 60
MAX_REPORTED_EXAMPLES = 50


def shorten_text(text: str) -> str:
    ellipsis = "…" if len(text) > MAX_QUOTE_LENGTH else ""
    return names.replace_control_characters(text[:MAX_QUOTE_LENGTH]) + ellipsis


def quote_text(text: str) -> str:
    return _("“%(text)s”") % {"text": shorten_text(text)}


def format_list(examples: Sequence[str], total_count: int) -> str:
    """Join `examples`, which are the first of `total_count` items."""
    values = {"some": ", ".join(examples), "more": total_count - len(examples)}
    return _("%(some)s and %(more)d more") % values if values["more"] else ", ".join(examples)


def format_count(count: int) -> str:
    """Group digits with spaces, which no language reads as a decimal separator."""
    return f"{count:,}".replace(",", "\N{NO-BREAK SPACE}") if count > 9999 else str(count)
