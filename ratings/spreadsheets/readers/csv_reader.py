"""Decodes a text file, and splits it into cells."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from statistics import mode

import numpy as np
from django.utils.translation import gettext as _

from ratings.exceptions import UserError
from ratings.spreadsheets.diagnostics import Ambiguity, AmbiguousInputError, Resolution
from ratings.spreadsheets.options import ImportLimits
from ratings.spreadsheets.readers.sheet import Sheet, SheetFormat, build_sheet, check_cell_count
from ratings.utils.csv_escaping import unescape_formulas
from ratings.utils.progress import ProgressCallback
from ratings.utils.quoting import quote_text

# Receives a file's first lines, and returns its delimiter, or "" for one cell on each line.
type DelimiterDetector = Callable[[list[str]], str]

# Only these, and cp1252, are accepted without a question.
COMMON_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1251"]
LEGACY_ENCODINGS = ["cp1252", "cp1251", "cp1250", "cp1254", "mac-roman", "cp850", "cp866", "koi8-r"]
LEGACY_ENCODINGS += ["mac-cyrillic"]
# These are offered only if chardet detects them.
RARE_ENCODINGS = ["cp1253", "cp1255", "cp1256", "cp1257", "cp932", "cp949", "gb18030", "big5hkscs"]
MIN_ENCODING_CONFIDENCE = 0.05
SAMPLE_LENGTH, SAMPLE_LINE_COUNT = 20_000, 50

# An isolated cp1252 symbol, such as £, € or a dash, is not a word: it indicates no language.
_NON_ASCII_WORD = re.compile(
    rb"(?<![A-Za-z])(?![\x80\x91-\x97\xa0\xa3\xb0](?![A-Za-z\x80-\xff]))"
    rb"[A-Za-z]*+[\x80-\xff][@-~\x80-\xff]*"
)
_DELIMITER_DECLARATION = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*(\r\n?|\n)', re.IGNORECASE)
_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*(<(\?xml|!doctype|html|head|meta|table)|mime-v)", re.I)
# A code fence, or a cell of the rule under a table's header.
_MARKDOWN = re.compile(r"```\w*|:?-{3,}:?")
_QUOTED = re.compile(r'"[^"]*"')


def read_csv(
    data: bytes,
    encoding: str,
    limits: ImportLimits,
    progress: ProgressCallback,
    detect_delimiter: DelimiterDetector,
) -> Sheet:
    if _MARKUP.match(data):
        message = _(
            "The file is a web page or XML, whatever its name says. Open it in a spreadsheet "
            "program, and save it as XLSX."
        )
        raise UserError(message, code="markup_file")
    encoding, buffer = encoding or _detect_encoding(data), io.BytesIO(data)
    try:
        stream = io.TextIOWrapper(buffer, encoding, newline="")
        start = stream.read(SAMPLE_LENGTH)
        sample = start.removeprefix("\ufeff")
        if declaration := _DELIMITER_DECLARATION.match(sample):
            sample = sample[declaration.end() :]
        stream.seek(0)
        stream.read(len(start) - len(sample))
        lines = [line for line in sample.splitlines() if line.strip() and line[:3] != "```"]
        # The last line of a full sample is truncated.
        lines = (lines[:-1] if len(start) == SAMPLE_LENGTH and lines[1:] else lines)[
            :SAMPLE_LINE_COUNT
        ]
        delimiter = declaration[1] if declaration else detect_delimiter(lines)
        is_aligned = delimiter == " " and len(set(map(len, csv.reader(lines, delimiter=" ")))) > 1
        rows: Iterable[list[str]] = ([line] for line in stream)
        if delimiter:
            check_cell_count(data.count(delimiter.encode()) * (delimiter != " "), limits)
            break_counts = [data.count(newline) for newline in (b"\r", b"\n", b"\r\n")]
            is_mixed = all(break_counts[:2]) and len(set(break_counts)) > 1
            rows = csv.reader(
                _join_broken_rows(stream.read(), delimiter) if is_mixed else stream,
                delimiter=delimiter,
                skipinitialspace=is_aligned or delimiter != " ",
                strict=True,
            )
        sheet_format = SheetFormat(encoding, delimiter, is_aligned)
        sheet = build_sheet(rows, sheet_format, limits, lambda: progress(buffer.tell(), len(data)))
    except UnicodeError, LookupError:
        message = _("The file cannot be read in the encoding %(name)s.")
        raise _build_encoding_error(message % {"name": quote_text(encoding)}, data) from None
    if markup := [code for code, text in enumerate(sheet.texts) if _MARKDOWN.fullmatch(text)]:
        sheet.codes[np.isin(sheet.codes, markup)] = 0
    return replace(sheet, texts=list(map(unescape_formulas, sheet.texts)))


def detect_delimiter(lines: list[str], candidates: str = "\t;|, ") -> str:
    """Return CleverCSV's choice, or else the first of `candidates` that occurs in `lines`."""
    import clevercsv  # Slow to import.

    sample = "\n".join(lines).replace("\0", "")
    dialect = clevercsv.Detector().detect(sample, delimiters=candidates) if sample else None
    return (dialect and dialect.delimiter) or next(filter(sample.__contains__, candidates), ",")


def _detect_encoding(data: bytes) -> str:
    import chardet  # Slow to import.

    words = _sample_words(data)
    guess = chardet.detect(
        words or data,
        include_encodings=[*COMMON_ENCODINGS, *LEGACY_ENCODINGS, *RARE_ENCODINGS],
        no_match_encoding=None,
        compat_names=False,
    )
    encoding, is_confident = guess["encoding"] or "", guess["confidence"] >= MIN_ENCODING_CONFIDENCE
    # chardet confuses the Latin code pages, which is harmless if they give the same text.
    candidates = [encoding or "ascii", "cp1252", "cp1254", *([] if is_confident else ["cp1250"])]
    is_invariant = len({words.decode(name, "replace") for name in candidates}) == 1
    if encoding and is_invariant and not (data.isascii() or b"\0" in data):
        return "cp1252"
    if encoding in COMMON_ENCODINGS and is_confident:
        return encoding
    message = _("The file's encoding is in doubt, or it is not a spreadsheet.")
    raise _build_encoding_error(message, data, encoding)


def _sample_words(data: bytes) -> bytes:
    """Return the non-ASCII words: English text would make any legacy file seem to be cp1252."""
    # Words cannot be cut out of UTF-16, whose ASCII characters contain a NUL byte.
    matches = () if data.isascii() or b"\0" in data else _NON_ASCII_WORD.finditer(data)
    return b" ".join(match[0] for match in islice(matches, 5000))


def _build_encoding_error(message: str, data: bytes, guess: str = "") -> AmbiguousInputError:
    """Offer each encoding that gives another text, beginning with `guess`."""
    words = b" ".join(dict.fromkeys(_sample_words(data).split()))
    encodings: dict[str, str] = {}
    for encoding in guess or "utf-8", "utf-8", *LEGACY_ENCODINGS:
        if "\ufffd" not in (text := words.decode(encoding, "replace")) and text:
            encodings.setdefault(text, encoding)
    resolutions = [
        Resolution(quote_text(text), "encoding", name) for text, name in encodings.items()
    ]
    ambiguity = Ambiguity("encoding", _("Which of these is spelled correctly?"), resolutions)
    ambiguities = [ambiguity] if resolutions else []
    return AmbiguousInputError(message, "encoding", code="encoding", ambiguities=ambiguities)


def _join_broken_rows(text: str, delimiter: str) -> Iterator[str]:
    """Replace a line break unlike the file's own, if its pieces have the width of one row."""
    newline = "\r\n" if re.match(r"[^\r\n]*\r\n", text) else "\n"
    lines = text.split(newline)
    counts = [_QUOTED.sub("", line).count(delimiter) for line in lines[:SAMPLE_LINE_COUNT]]
    expected_count = mode(filter(None, counts)) if any(counts) and len(lines) > 2 else -1
    for line in lines:
        if _QUOTED.sub("", line).count(delimiter) == expected_count:
            line = re.sub("[\r\n]", " ", line.rstrip("\r"))
        yield from io.StringIO(line + newline, newline="")
