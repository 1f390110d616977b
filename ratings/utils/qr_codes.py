"""QR codes for pages and for the terminal."""

import io

import segno
from django.utils.safestring import SafeString, mark_safe

# Explicit colours: cameras need dark modules on a light background, whatever the terminal's theme.
ANSI_WHITE_ON_BLACK, ANSI_RESET = "\x1b[97;40m", "\x1b[0m"


def render_qr_svg(text: str) -> SafeString:
    return mark_safe(segno.make_qr(text, error="m").svg_inline(omitsize=True, light="#fff"))


def render_qr_text(text: str, *, use_colour: bool) -> str:
    """Return block characters for the light modules, with two rows of modules in each line."""
    output = io.StringIO()
    segno.make_qr(text, error="l").terminal(output, border=3, compact=True)
    prefix, suffix = (ANSI_WHITE_ON_BLACK, ANSI_RESET) if use_colour else ("", "")
    return "\n".join(prefix + line + suffix for line in output.getvalue().splitlines())
