"""Removes the rows and columns that are not ratings, and asks about those that may not be.

A label alone never removes valid scores: the values must show the reason too.
"""

import re
from collections.abc import Iterable
from itertools import compress
from typing import Any

import numpy as np
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from numpy.typing import NDArray

from ratings.spreadsheets.diagnostics import Ambiguity, Resolution
from ratings.spreadsheets.options import Layout
from ratings.spreadsheets.parsing import header_vocabulary as vocabulary
from ratings.spreadsheets.parsing.aggregates import AggregateDetector, Classification
from ratings.spreadsheets.parsing.cell_values import WORD_TYPES, CellType
from ratings.spreadsheets.parsing.entries import Axis, Entries
from ratings.spreadsheets.parsing.header_vocabulary import HeaderLabel, classify_header
from ratings.spreadsheets.parsing.layout import RatingTable
from ratings.utils import names
from ratings.utils.quoting import MAX_REPORTED_EXAMPLES

EXCLUSIONS = {
    "metadata": gettext_lazy("Timestamps, addresses and ids, left out"),
    "text": gettext_lazy("Comments and other text, left out"),
    "attribute": gettext_lazy("Other facts than ratings, left out"),
    "aggregate": gettext_lazy("Averages and totals, left out"),
}
QUESTIONS = {
    "possible_attribute": gettext_lazy("%(cell)s may hold something other than ratings."),
    "possible_codes": gettext_lazy(
        "%(cell)s has only the values 0 and 1, or 1 and 2, which may be codes."
    ),
    "possible_fractions": gettext_lazy("%(cell)s has finer fractions than the other ratings."),
    "possible_legend": gettext_lazy("%(cell)s may start a legend, and not more ratings."),
    "possible_aggregate": gettext_lazy("%(cell)s adds up like a total of the others."),
    "stale_aggregate": gettext_lazy("%(cell)s is called a total, but does not add up like one."),
}
METADATA_LABELS = {
    HeaderLabel.TIME,
    HeaderLabel.METADATA,
    HeaderLabel.ROW_NUMBER,
    HeaderLabel.PERSON_ID,
    HeaderLabel.CAR_ID,
    HeaderLabel.HIDDEN,
}
# A pair of codes, and the number of scores from which using only that pair is suspicious.
BINARY_CODES = {(0, 1): 4, (1, 2): 5}
# A make and a model number, as in "Fiat 500", "Audi A4" and "ВАЗ-2107", but not "Group 2".
_MODEL_NAME = re.compile(
    r"[A-ZА-Я]\w+[ -](\w+ )?((?!19|20\d\d)\d{3,4}[a-z]?|(?!Q)[A-Z]+-?\d+|\d+[A-Z]+)( [^\W\d]+)?"
)


class EntryFilter:
    def __init__(self, table: RatingTable, entries: Entries) -> None:
        self.table, self.entries = table, entries
        self.kept_keys = set(map(names.normalize_name, table.options.keep))
        is_transposed = table.layout == Layout.PEOPLE_IN_COLUMNS
        self.row_role, self.column_role = ("car", "person") if is_transposed else ("person", "car")

    def filter_entries(self) -> Entries:
        """Aggregates are sought late, since they must match without the series removed earlier."""
        is_grid = self.table.layout != Layout.LIST
        if is_grid:
            self._remove_series(self.column_role, self._classify_content(self.column_role))
        self._remove_second_table()
        if is_grid:
            self._remove_legend()
            self._remove_series(self.row_role, self._classify_content(self.row_role))
        for role in self.row_role, self.column_role:
            self._remove_series(role, self._classify_aggregates(role))
        if is_grid:
            self._remove_series("car", self._classify_unlike_cars())
            for role in "car", "person":
                self._remove_series(
                    role, self._classify_codes(role) | self._classify_fractions(role)
                )
        return self.entries

    def _classify_content(self, role: str) -> Classification:
        """Find metadata, text and attributes, by each series' label and the types of its cells."""
        table, entries, axis = self.table, self.entries, self.entries.axes[role]

        def count_types(*types: CellType) -> NDArray[Any]:
            return np.asarray(type_counts[:, types].sum(axis=1))

        def has_label(*expected: HeaderLabel) -> NDArray[np.bool_]:
            return np.array([label in expected for label in labels], bool)

        keys = axis.series_indices * len(CellType) + entries.types
        type_counts = np.bincount(keys, minlength=len(axis.names) * len(CellType)).reshape(
            -1, len(CellType)
        )
        labels, cell_counts = list(map(classify_header, axis.names)), type_counts.sum(axis=1)
        score_counts = count_types(CellType.EXACT, CellType.ROUNDED)
        word_counts = count_types(*WORD_TYPES)
        has_numbers = score_counts + count_types(CellType.OFF_SCALE) > 0
        is_labelled, is_trusted = np.array(labels, bool), self._find_trusted_series(axis)
        # A row among people is a person. Any other series may be an age or a timestamp.
        can_be_attribute = axis.is_header or role == "car"

        # A word that occurs among scores is an answer wherever it occurs.
        is_word = np.isin(entries.types, WORD_TYPES)
        answer_codes = entries.codes[is_word & (score_counts > 0)[axis.series_indices]]
        is_answer = (entries.types == CellType.SCORE_WORD) | np.isin(entries.codes, answer_codes)
        answer_counts = axis.count_entries(is_answer)
        is_mostly_valid = 2 * (score_counts + answer_counts * ~is_labelled) > cell_counts
        # Without any certain rating, the sheet may have all of its ratings in words.
        has_ratings = (score_counts * ~is_labelled).any() or count_types(CellType.SCORE_WORD).any()
        is_annotation = self._find_remarks(axis, cell_counts) | (axis.is_header & ~is_trusted)
        is_unrated = (2 * answer_counts < word_counts) & (count_types(CellType.NEVER_DRIVEN) == 0)
        is_attribute = has_label(*vocabulary.ATTRIBUTE_LABELS)
        is_text = (~has_numbers & (word_counts >= count_types(CellType.MALFORMED).clip(1))) & (
            (is_labelled & can_be_attribute)
            | is_attribute
            | has_label(HeaderLabel.LEGEND)
            | (has_ratings & is_unrated & is_annotation)
        )
        # One date may be a score that a spreadsheet program converted.
        has_metadata = (
            count_types(CellType.DATE) + 2 * count_types(CellType.TIMESTAMP, CellType.CONTACT) > 1
        )
        has_metadata &= (
            can_be_attribute & ~(is_trusted | has_numbers) & (count_types(CellType.MALFORMED) == 0)
        )
        is_metadata = has_label(*METADATA_LABELS)
        for index in np.flatnonzero(
            axis.is_header & (is_metadata | (axis.columns == table.columns[0]))
        ):
            has_metadata[index] |= self._is_generated_column(
                int(axis.columns[index]), labels[index]
            )
        is_ambiguous = is_metadata & (not can_be_attribute) & (count_types(CellType.SCORE_WORD) > 0)
        return _select_codes(
            metadata=has_metadata | (is_metadata & ~is_mostly_valid & ~is_ambiguous),
            # "Note" is also a Nissan.
            text=np.where(has_label(HeaderLabel.COMMENT), ~is_mostly_valid, is_text),
            attribute=is_attribute & can_be_attribute & ~is_mostly_valid,
            possible_attribute=is_metadata | (is_attribute & can_be_attribute),
        )

    def _is_generated_column(self, column: int, label: HeaderLabel | None) -> bool:
        """Return whether the values are row numbers, ranks, or a survey tool's codes."""
        table, sample = self.table, self.table.sample_column(column)
        if label not in METADATA_LABELS:
            return bool(label or not table.headers[column]) and table.is_row_counter(column)
        is_ranking = set(sample) == set(map(str, range(1, len(sample) + 1))) and len(sample) > 1
        is_leading = column < table.get_columns(self.row_role)[0]
        is_flag = set(sample) <= {"0", "1"} or len(set(sample)) == 1
        is_numbering = table.is_row_counter(column) and (is_leading or len(sample) > 2)
        return is_numbering or is_ranking or (table.is_survey and (is_leading or is_flag))

    def _find_trusted_series(self, axis: Axis) -> NDArray[np.bool_]:
        """Return a mask of the names that the site has, or that a survey asks about."""
        if not axis.is_header and axis.role == "person":
            return np.zeros(len(axis.names), bool)  # No rule needs these, and they may be many.
        is_subject = np.isin(axis.columns, list(self.table.subjects)) & axis.is_header
        return np.asarray(self.table.is_known(axis.role, axis.names) | is_subject)

    def _find_remarks(self, axis: Axis, cell_counts: NDArray[Any]) -> NDArray[np.bool_]:
        """Return a mask of the rows with a single phrase across them, such as "was away"."""
        sheet, entries = self.table.sheet, self.entries
        is_single = (cell_counts == 1) & (
            not axis.is_header and len(set(entries.columns[:999])) > 1
        )
        codes = np.unique(entries.codes[is_single[axis.series_indices]])
        is_phrase = np.isin(entries.codes, [code for code in codes if " " in sheet.texts[code]])
        is_merged = np.isin(axis.rows, sheet.format.merged_rows)
        return np.asarray(is_single & (is_merged | (axis.count_entries(is_phrase) > 0)))

    def _classify_aggregates(self, role: str) -> Classification:
        entries, is_export = self.entries, self.table.is_export
        axis, other_axis = entries.axes[role], entries.axes["car" if role == "person" else "person"]
        numbers = self.table.parser.parse_codes(entries.codes, "number")
        is_off_scale = ~entries.is_score & (entries.types > CellType.SCORE_WORD)
        result = AggregateDetector(axis, other_axis, numbers, is_off_scale).classify_series()
        if self.table.layout != Layout.LIST or not result:
            return result
        named_counts = axis.count_entries(
            np.array(other_axis.names, bool)[other_axis.series_indices]
        )
        # In a list, "Total" beside no other name is an aggregate.
        unnamed = {index: "aggregate" for index in result if not named_counts[index]}
        if is_export:
            # In an export, "Average" may be a member's name, so only the values raise a question.
            unlabelled = axis._replace(names=["?"] * len(axis.names))
            by_values = AggregateDetector(
                unlabelled, other_axis, numbers, is_off_scale
            ).classify_series()
            return {
                i: "possible_aggregate" for i in result if by_values.get(i) == "aggregate"
            } | unnamed
        is_conclusive = named_counts >= 3
        return {
            i: code
            for i, code in result.items()
            if is_conclusive[i] or code != "possible_aggregate"
        } | unnamed

    def _classify_unlike_cars(self) -> Classification:
        """Find the series that appear to hold values other than ratings of a car."""
        table, entries, axis = self.table, self.entries, self.entries.axes["car"]
        numbers = table.parser.parse_codes(entries.codes, "number")
        score_counts, number_counts = (
            axis.count_entries(entries.types >= value)
            for value in (CellType.EXACT, CellType.OFF_SCALE)
        )
        is_candidate = (
            ~self._find_trusted_series(axis) & np.array(axis.names, bool) & (score_counts > 0)
        )
        is_subject = np.isin(axis.columns[score_counts > 0], list(table.subjects)) & axis.is_header
        is_other_question = [
            vocabulary.is_attribute_question(name) or (is_subject.any() and "[" in name)
            for name in axis.names
        ]
        # Such as ages. If they were scores, the other series would exceed 10 too.
        large_counts = axis.count_entries(numbers > max(10, table.options.scale_max))
        is_large = 2 * large_counts > number_counts
        is_large &= bool(score_counts[~is_large].any()) and not large_counts[~is_large].any()
        is_other = np.array(is_other_question, bool) | (2 * is_subject.sum() > len(is_subject))
        return _select_codes(possible_attribute=is_large | (is_candidate & is_other))

    def _classify_codes(self, role: str) -> Classification:
        """Find the columns, and the cars in rows, that use only one pair of `BINARY_CODES`."""
        entries, axis = self.entries, self.entries.axes[role]
        if self.table.options.scale_max <= 2 or not (axis.is_header or role == "car"):
            return {}
        numbers = self.table.parser.parse_codes(entries.codes, "number")
        number_counts = axis.count_entries(entries.types >= CellType.OFF_SCALE)
        is_phrase = np.array([bool(re.search(" [a-zа-я]", name)) for name in axis.names], bool)
        is_coded = np.zeros(len(axis.names), bool)
        for (low, high), min_count in BINARY_CODES.items():
            low_counts, high_counts = (axis.count_entries(numbers == code) for code in (low, high))
            is_yes_or_no = is_phrase & (low_counts * high_counts > 0) & (low == 0)
            is_binary = (low_counts + high_counts == number_counts) & (number_counts > 0)
            is_coded |= is_binary & (
                is_yes_or_no | (number_counts >= min_count + (low_counts * high_counts == 0))
            )
        if role == "car" and is_coded.any():
            # "Kia owner", and "BMW X5" above zeros, may ask who owns one.
            has_zero = axis.count_entries(numbers == 0) > 0
            is_coded &= is_phrase | has_zero | ~self._find_cars(axis, is_coded)
        return _select_codes(possible_codes=is_coded & ~self._find_trusted_series(axis))

    def _find_cars(self, axis: Axis, is_coded: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Return a mask of the series with a model number, a known make, or "never driven"."""
        makes = [name.partition(" ")[0] for name in axis.names]
        has_make = np.isin(makes, list(compress(makes, ~is_coded))) | self.table.is_known(
            "car", makes
        )
        has_model = [bool(_MODEL_NAME.fullmatch(name)) for name in axis.names]
        is_undriven = axis.count_entries(self.entries.types == CellType.NEVER_DRIVEN) > 0
        return np.asarray(has_make | has_model | is_undriven)

    def _classify_fractions(self, role: str) -> Classification:
        """Find the few series whose values are mostly finer than those of all other series."""
        entries, axis = self.entries, self.entries.axes[role]
        numbers = self.table.parser.parse_codes(entries.codes, "number")
        number_counts = axis.count_entries(entries.types >= CellType.OFF_SCALE)
        series, is_unlike = np.flatnonzero(number_counts), np.zeros(len(axis.names), bool)
        # One person may well use half points, or tenths, while the others do not.
        for step, min_count in [(1, 3), (0.5, 3), (0.1, 2)][role == "person" :]:
            counts = axis.count_entries(abs(numbers / step - (numbers / step).round()) > 1e-3)
            is_finer = (counts >= min_count) & (2 * counts >= number_counts)
            if 3 * is_finer.sum() <= len(series) and not counts[~is_finer].any():
                is_unlike |= is_finer
        is_unlike[series[:-2]] &= role == "car"
        return _select_codes(possible_fractions=is_unlike & ~self._find_trusted_series(axis))

    def _remove_second_table(self) -> None:
        """Cut at a row of other headers, below which the columns have another meaning."""
        table, entries, sheet = self.table, self.entries, self.table.sheet
        word_rows = entries.rows[entries.types == CellType.WORD]
        number_rows = entries.rows[entries.types >= CellType.OFF_SCALE]
        corner = table.get_columns(self.row_role)[0]
        for row in np.setdiff1d(word_rows, number_rows).tolist() if len(word_rows) else ():
            span = slice(*entries.rows.searchsorted([row, row + 1]))
            name, words = sheet.get_text(row, corner), sheet.get_texts(row, entries.columns[span])
            is_detached = (
                not name or vocabulary.is_name_label(name) or not sheet.codes[row - 1].any()
            )
            is_header = (
                (len(words) > 1 and is_detached and row < number_rows[-1:].sum())
                or (name and name.lower() == table.headers[corner].lower())
                or (table.layout == Layout.LIST and classify_header(words[0]))
            )
            if is_header and CellType.SCORE_WORD not in entries.types[span]:
                columns = np.flatnonzero(sheet.codes[row]).tolist()
                rows = f"{row + 1}-{table.body_rows[-1] + 1}"
                table.add_ambiguity(
                    table.build_second_table_ambiguity(row, columns, "ignore_rows", rows),
                    row,
                    corner,
                )
                self.entries = entries.select_entries(entries.rows < row)
                return

    def _remove_legend(self) -> None:
        """Cut the last rows if they follow a caption or a gap, and have at most one number each."""
        entries, sheet, axis = self.entries, self.table.sheet, self.entries.axes[self.row_role]
        number_counts = axis.count_entries(entries.types >= CellType.OFF_SCALE)
        full_series = np.flatnonzero(number_counts > 1)
        for index in range(full_series.max(initial=0) + 1, len(axis.names))[
            -MAX_REPORTED_EXAMPLES:
        ]:
            row = axis.rows[index]
            remaining = list(compress(axis.names[index:], number_counts[index:]))
            caption = sheet.get_text(row, int(sheet.find_first_columns(row)))
            is_legend = classify_header(caption) == HeaderLabel.LEGEND
            if is_legend and not remaining and row not in entries.rows:
                self._remove_series(
                    self.row_role, dict.fromkeys(range(index, len(axis.names)), "text")
                )
                return
            is_narrow = len(remaining) > 1 and np.ptp(entries.columns[entries.rows >= row]) == 0
            is_detached = is_narrow and len(full_series) and not sheet.codes[row - 1].any()
            is_score_word = (
                self.table.parser.parse_text(name).type == CellType.SCORE_WORD for name in remaining
            )
            if is_legend or caption.endswith(":") or is_detached or all(is_score_word):
                is_resolved = names.normalize_name(caption) in self.kept_keys
                if not (is_resolved or self.table.is_known(self.row_role, remaining).all()):
                    self._ask_about_series(
                        axis, index, "possible_legend", [f"{row + 1}-{axis.rows[-1] + 1}"], caption
                    )
                    self.entries = entries.select_entries(entries.rows < row)
                return

    def _remove_series(self, role: str, classification: Classification) -> None:
        """Remove these series, unless the user keeps them, and report or ask about each."""
        table, entries, axis = self.table, self.entries, self.entries.axes[role]
        cell_counts, is_removed = axis.count_entries(), np.zeros(len(axis.names), bool)
        questioned = [index for index, code in classification.items() if code in QUESTIONS]
        # An earlier import answered the question about a name that the site has.
        resolved = set(
            compress(questioned, table.is_known(role, [axis.names[i] for i in questioned]))
        )
        for index, code in sorted(classification.items()):
            name, row, column = axis.names[index], axis.rows[index], int(axis.columns[index])
            is_kept = names.normalize_name(name) in self.kept_keys or (
                axis.is_header and column in table.explicit_roles
            )
            if is_kept or index in resolved or not cell_counts[index]:
                continue
            is_removed[index] = True
            table.assign_role(
                [column] * axis.is_header,
                "ignore",
                str(EXCLUSIONS.get(code, _("See the question above"))),
            )
            if code in EXCLUSIONS:
                table.note_cells(code, str(EXCLUSIONS[code]), row, column)
            elif len(table.ambiguities) < MAX_REPORTED_EXAMPLES:
                rows = np.unique(entries.rows[axis.series_indices == index]) + 1
                self._ask_about_series(axis, index, code, map(str, rows), name)
        self.entries = entries.select_entries(~is_removed[axis.series_indices])

    def _ask_about_series(
        self, axis: Axis, index: int, code: str, rows: Iterable[str], name: str
    ) -> None:
        row, column = int(axis.rows[index]), int(axis.columns[index])
        option = (
            ("ignore", self.table.format_reference(column))
            if axis.is_header
            else ("ignore_rows", ",".join(rows))
        )
        resolutions = [
            Resolution(_("Leave it out"), *option),
            Resolution(_("Import it"), "keep", name),
        ]
        text = QUESTIONS[code] % {"cell": self.table.sheet.cite_cell(row, column)}
        self.table.add_ambiguity(Ambiguity(code, text, resolutions[: 1 + bool(name)]), row, column)


def _select_codes(**masks: NDArray[Any]) -> Classification:
    """Map each series to the first keyword whose mask selects it."""
    return {int(index): code for code in reversed(masks) for index in np.flatnonzero(masks[code])}
