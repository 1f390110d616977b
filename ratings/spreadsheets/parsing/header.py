"""Finds the header row of a sheet of ratings."""

import re
from itertools import accumulate, pairwise

from ratings.spreadsheets.options import ImportOptions
from ratings.spreadsheets.parsing.cell_values import CellParser, CellType
from ratings.spreadsheets.parsing.header_vocabulary import classify_header, is_name_label
from ratings.spreadsheets.parsing.table import MAX_SEARCHED_COLUMN_COUNT
from ratings.utils import names

# What SurveyMonkey writes under a question that has no sub-questions.
_PLACEHOLDER_SUBHEADERS = {"response", "open-ended response", "ответ", "открытый ответ"}
_MAKE = re.compile(r"(?!Q\d)[^\W\d][\w-]*( [^\W\d]+)?")


def locate_rating_header(
    rows: list[list[str]], parser: CellParser, options: ImportOptions
) -> tuple[int, list[str]]:
    """Return the fullest labelled row above the scores, or else the first row after the titles."""

    def has_scores(row: list[str]) -> bool:
        types = (parser.parse_text(cell).type for cell in row[1:MAX_SEARCHED_COLUMN_COUNT])
        return any(value >= CellType.EXACT or value == CellType.SCORE_WORD for value in types)

    def is_title(row: list[str], next_row: list[str]) -> bool:
        filled, next_filled = (
            [i for i, cell in enumerate(cells) if cell] for cells in (row, next_row)
        )
        is_narrow = len(filled) == 1 or (len(filled) == 2 and filled[-1] < next_filled[-1])
        is_leading = len(filled) == 1 and filled[0] <= next_filled[0]
        return is_leading or (is_narrow and not has_scores(next_row))

    pairs = enumerate(pairwise(rows))
    start = next((index for index, pair in pairs if not is_title(*pair)), len(rows) - 1)
    references = {
        names.normalize_name(text) for text, _role in options.role_assignments if text[2:]
    }
    header, best_score = (start, rows[start]), (0, 0)
    for index, row in enumerate(rows[start:], start):
        cells = list(filter(None, row))[:MAX_SEARCHED_COLUMN_COUNT]
        is_labelled = any(
            is_name_label(cell) or names.normalize_name(cell) in references for cell in cells
        )
        # Cars in the header may have numbers for names, and columns may be numbered above it.
        is_numbering = not row[0] and cells == [str(number + 1) for number in range(len(cells))]
        if has_scores(row) and not (is_numbering or (is_labelled and index == start)):
            break
        if index and (merged := _merge_header_rows(rows[index - 1], row)):
            return index, merged
        # Qualtrics has two header rows. The second is in words, and so has more spaces.
        score = len(cells), sum(" " in cell and bool(classify_header(cell)) for cell in cells)
        if is_labelled and len(cells) > 1 and score > best_score:
            header, best_score = (index, row), score
    return header


def join_makes_and_models(rows: list[list[str]], parser: CellParser) -> list[str]:
    """Return one header if `rows` starts with makes above models that need them, else []."""
    upper, lower, *body = rows
    pairs = list(zip(upper, lower, strict=True))
    corner = next(
        (index for index, pair in enumerate(pairs[:5]) if any(map(is_name_label, pair))), 0
    )
    if lower[corner] and not is_name_label(lower[corner]):
        return []
    makes = list(accumulate(upper, lambda previous, cell: str(cell or previous)))
    columns = [
        column
        for column in range(corner + 1, len(lower))
        if lower[column] and not classify_header(lower[column])
    ]
    models = [lower[column] for column in columns]
    has_words = any(parser.parse_text(model).type == CellType.WORD for model in models)
    is_data = any(not cell.isdigit() for row in body for cell in set(row).intersection(models))
    has_makes = all(
        _MAKE.fullmatch(makes[column]) and not classify_header(makes[column]) for column in columns
    ) and any(upper[column] for column in columns)
    if not (has_words and has_makes) or is_data or upper == lower:
        return []
    # Otherwise the lower row is a complete header, and the upper one only groups its columns.
    is_incomplete = len(set(models)) < len(models) or any(map(str.isdigit, models))
    has_span = not all(upper[column] for column in columns)
    header = [below or above for above, below in pairs]
    for column in columns:
        header[column] = f"{makes[column]} {lower[column].removeprefix(f'{makes[column]} ')}"
    return header if is_incomplete or not (has_span or lower[corner]) else []


def _merge_header_rows(upper: list[str], lower: list[str]) -> list[str]:
    """Return one header if a heading in `upper` spans several names in `lower`, else []."""
    is_placeholder = [names.normalize_name(cell) in _PLACEHOLDER_SUBHEADERS for cell in lower]
    subheaders = ["" if skip else cell for cell, skip in zip(lower, is_placeholder, strict=True)]
    pairs, filled = list(zip(upper, subheaders, strict=True)), list(filter(None, subheaders))
    has_span = any(is_placeholder) or any(below and not above for above, below in pairs)
    corner, below_corner = next(pair for pair in pairs if pair[0])
    is_header = classify_header(corner) and not below_corner and sum(map(bool, upper)) > 1
    if has_span and is_header and len(filled) == len(set(filled)):
        return [below or above for above, below in pairs]
    return []
