"""Proposes the column roles of a sheet of ratings, and with them its layout."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import islice, takewhile

import numpy as np
from django.utils.translation import gettext as _

from ratings.exceptions import UserError
from ratings.spreadsheets.diagnostics import Ambiguity, AmbiguousInputError, Resolution
from ratings.spreadsheets.options import RATINGS_HEADER, Layout
from ratings.spreadsheets.parsing import header_vocabulary as vocabulary
from ratings.spreadsheets.parsing.cell_values import WORD_TYPES, CellType
from ratings.spreadsheets.parsing.header import join_makes_and_models, locate_rating_header
from ratings.spreadsheets.parsing.header_vocabulary import HeaderLabel
from ratings.spreadsheets.parsing.surveys import extract_subjects
from ratings.spreadsheets.parsing.table import (
    BY_HEADER,
    BY_POSITION,
    BY_VALUES,
    NUMERIC_TYPES,
    ColumnType,
    Table,
)
from ratings.spreadsheets.readers.sheet import get_column_letter
from ratings.utils.quoting import quote_text

ROLE_LABELS = {
    "person": vocabulary.PERSON_LABELS,
    "car": vocabulary.CAR_LABELS,
    "rating": {HeaderLabel.RATING},
}
# Columns that are joined into one name, keyed by the label that must be among them.
JOINED_LABELS = {
    HeaderLabel.LAST_NAME: vocabulary.NAME_PARTS,
    HeaderLabel.MAKE: {HeaderLabel.MAKE, HeaderLabel.MODEL},
}


class RatingTable(Table):
    """A table of ratings. `propose_roles` sets `layout` and the roles."""

    # The row of makes that is joined to the header.
    makes: Sequence[str] = ()

    @property
    def is_export(self) -> bool:
        return self.headers in (RATINGS_HEADER, [*RATINGS_HEADER, "hidden"])

    @cached_property
    def labels(self) -> dict[int, HeaderLabel]:
        """Without a column of cars, "Rating (Kia)" and "Rating (Fiat)" are a grid's columns."""
        labels = super().labels
        annotated = [
            column
            for column, label in labels.items()
            if label == HeaderLabel.RATING and re.search(r"\([^\W\d]", self.headers[column])
        ]
        is_grid = len(annotated) > 1 and vocabulary.CAR_LABELS.isdisjoint(labels.values())
        return {key: label for key, label in labels.items() if not (is_grid and key in annotated)}

    @cached_property
    def date_columns(self) -> list[int]:
        columns = self.filter_by_type(self.searched_columns, ColumnType.DATES)
        # A list without a header may have a Unix time after its ratings.
        columns += [
            key for key in self.columns[3:4] if re.fullmatch(r"\d{9,10}", self.headers[key])
        ]
        return (
            self.get_explicit_columns("date")
            or list(filter(self.sample_column, self.get_labelled_columns(HeaderLabel.TIME)))
            or [column for column in columns if column not in self.labels]
        )

    @cached_property
    def is_survey(self) -> bool:
        return any(":" in text for key in self.date_columns for text in self.sample_column(key)[:1])

    @cached_property
    def subjects(self) -> dict[int, str]:
        """The car's name for each column whose header is a question about a car."""
        columns = [column for column in self.columns if column not in self.labels]
        subjects = extract_subjects([self.headers[column] for column in columns], self.is_survey)
        return {column: name for column, name in zip(columns, subjects, strict=True) if name}

    def is_id_column(self, column: int) -> bool:
        is_labelled = self.labels.get(column) in (HeaderLabel.PERSON_ID, HeaderLabel.CAR_ID)
        return is_labelled or self.headers[column].endswith(("Id", "ID", "_id", " id"))

    def locate_header(self, rows: list[list[str]]) -> tuple[int, list[str]]:
        index, headers = locate_rating_header(rows, self.parser, self.options)
        for start in range(max(index - 1, 0), min(index + 1, len(rows) - 2)):
            if joined := join_makes_and_models(rows[start:], self.parser):
                self.makes = rows[start]
                return start + 1, joined
        return index, headers

    def propose_roles(self) -> None:
        if len(self.columns) < 2:
            raise build_no_ratings_error()
        if self.makes:
            self._confirm_joined_header()
        self._reject_adjacent_table()
        layout = self.options.layout or (Layout.LIST if self.options.no_header else "")
        if layout in (Layout.PEOPLE_IN_ROWS, Layout.PEOPLE_IN_COLUMNS):
            role = "person" if layout == Layout.PEOPLE_IN_ROWS else "car"
            self._set_grid(role, self._find_columns(role) or self._find_name_column())
            return
        person, car = self._find_columns("person"), self._find_columns("car")
        explicit = self.get_explicit_columns("rating")
        # In a grid, the role `rating` only confirms that a column is imported.
        is_list = layout or self.options.rating or (person and car and len(explicit) == 1)
        rating = explicit if is_list and explicit else self._find_labelled_columns("rating")
        if not is_list and (self._is_list_of_names() or (self.labels and not len(self.body_rows))):
            raise build_no_ratings_error()
        candidates = self._find_unlabelled_columns([*person, *car])
        scored = self._find_score_columns(candidates)
        # Cars in the header outweigh a column that asks what people drive, or a quiz's score.
        has_car_headers = not self.get_explicit_columns("car") and self._count_cars(scored) > bool(
            car
        )
        # Beside a grid's columns of scores, "Rating" is their average.
        has_only_scores = bool(scored) and scored == candidates and not (person and car)
        if is_list or (not (person or car or rating) and self._is_headerless_list()):
            self._set_list(person, car, rating)
        elif has_car_headers or has_only_scores or not (rating or (person and car)):
            self._infer_grid_orientation(person, [] if person and has_car_headers else car)
        else:
            self._set_list(person, car, rating)

    def build_second_table_ambiguity(
        self, row: int, columns: Sequence[int], *option: str
    ) -> Ambiguity:
        """`option` is the name and the value of the option that leaves that table out."""
        cells = ", ".join(self.sheet.cite_cell(row, column) for column in columns[:6])
        text = _("A second table or header starts at %(cells)s. It needs a file of its own.")
        return Ambiguity(
            "second_table", text % {"cells": cells}, [Resolution(_("Leave it out"), *option)]
        )

    def _confirm_joined_header(self) -> None:
        """Raise unless `keep` names one of `makes`, since either row could hold other text."""
        *titles, upper_row = self.title_rows.tolist()
        self.notes.pop("title")
        self.note_rows("title", _("Titles, left out"), np.array(titles, int))
        if any(map(self.is_kept, self.makes)):
            return
        make, name = next(
            (make, name)
            for make, name in zip(self.makes, self.headers, strict=True)
            if make and name.startswith(f"{make} ")
        )
        text = _("The header has two rows. Are they makes above models, as in %(name)s?")
        resolutions = [
            Resolution(_("Join them"), "keep", make),
            *(
                Resolution(_("Leave out row %(row)d") % {"row": number}, "ignore_rows", str(number))
                for number in (upper_row + 1, self.header_row + 1)
            ),
        ]
        ambiguity = Ambiguity("two_header_rows", text % {"name": quote_text(name)}, resolutions)
        raise AmbiguousInputError.from_ambiguities([ambiguity])

    def _reject_adjacent_table(self) -> None:
        """Detect names between two runs of scores, after a gap or under a repeated header."""
        columns = [column for column in self.searched_columns if not self.is_row_counter(column)]
        scored = self._find_score_columns(columns)
        for column in self.filter_by_type(columns, ColumnType.TEXT) if scored else ():
            header = self.headers[column]
            is_repeated = vocabulary.is_name_label(header) and header in self.headers[:column]
            if scored[0] < column < scored[-1] and (is_repeated or column - 1 not in self.roles):
                remaining = self.columns[self.columns.index(column) :]
                span = f"{get_column_letter(column)}:{get_column_letter(remaining[-1])}"
                ambiguity = self.build_second_table_ambiguity(
                    self.header_row, remaining, "ignore", span
                )
                raise AmbiguousInputError.from_ambiguities([ambiguity])

    def _find_columns(self, role: str) -> list[int]:
        return self.get_explicit_columns(role) or self._find_labelled_columns(role)

    def _find_labelled_columns(self, role: str) -> list[int]:
        """Return the columns whose headers give `role`: several only if they form one name."""
        columns = self._exclude_explicit(self.get_labelled_columns(*ROLE_LABELS[role]))
        if role != "rating" and not self.is_export:
            columns = list(filter(self._can_hold_names, columns))
            columns = [
                key for key in columns if not (self.is_id_column(key) or self.is_row_counter(key))
            ] or columns
        columns = columns or self._find_mentioning_columns(role)
        # Of columns with identical values, keep the first.
        columns = sorted(
            {tuple(self.sample_column(key)): key for key in reversed(columns)}.values()
        )
        for required, family in JOINED_LABELS.items():
            parts = [column for column in columns if self.labels.get(column) in family]
            labels = {self.labels[column] for column in parts}
            if required in labels and 1 < len(labels) == len(parts):
                return parts
        if len(columns) > 1:
            raise self._build_choice_error(role, columns)
        return columns

    def _build_choice_error(self, role: str, columns: list[int]) -> AmbiguousInputError:
        """Propose the one of `columns` with the most distinct values."""
        message = _("Several columns could be meant: %(headers)s.")
        best = max(columns, key=lambda column: len(set(self.sample_column(column))))
        roles = dict.fromkeys(columns, "ignore") | {best: role}
        return self.build_role_error("ambiguous_columns", message, columns, roles, "rating")

    def _find_mentioning_columns(self, role: str) -> list[int]:
        """Accept a header that only mentions `role` ("Tell us your name") if the values agree."""
        candidates = self._exclude_explicit(self._find_unlabelled_columns([]))
        if role == "person":
            texts = self.filter_by_type(candidates, ColumnType.TEXT)
            return [column for column in texts if vocabulary.is_name_question(self.headers[column])]
        scored = self.filter_by_type(candidates, ColumnType.SCORES)
        is_only = role == "rating" and len(scored) == 1 and scored[0] != candidates[0]
        return scored if is_only and self.headers[scored[0]].lower().endswith("rating") else []

    def _exclude_explicit(self, columns: list[int]) -> list[int]:
        return [column for column in columns if column not in self.explicit_roles]

    def _can_hold_names(self, column: int) -> bool:
        if self.get_type(column) == ColumnType.CONTACTS or not self.sample_column(column):
            return False
        is_list = HeaderLabel.RATING in self.labels.values()
        is_name = self.labels[column] in vocabulary.NAME_PARTS
        if is_list or is_name or self.get_type(column) not in NUMERIC_TYPES:
            return True
        # A survey's id differs for each response. Scores to the right of names belong to a "Nick".
        texts = self.filter_by_type(self.columns[: self.columns.index(column)], ColumnType.TEXT)
        return not self.is_survey and (self.is_id_column(column) or not texts)

    def _find_score_columns(self, columns: list[int], *types: ColumnType) -> list[int]:
        columns = self.filter_by_type(columns, ColumnType.SCORES, *types)
        return [column for column in columns if not self.is_id_column(column)]

    def _find_unlabelled_columns(self, taken: Sequence[int]) -> list[int]:
        """Return the columns that could hold names or scores, and whose headers give no role."""
        return [
            column
            for column in self.filter_by_type(
                self.searched_columns, ColumnType.TEXT, *NUMERIC_TYPES
            )
            if column not in taken and self.explicit_roles.get(column) not in ("date", "hidden")
            if column not in self.labels
            # Above scores, "Nick" is a person and "Note" is a car.
            or (
                self.labels[column] in (HeaderLabel.PERSON, HeaderLabel.COMMENT)
                and self.get_type(column) == ColumnType.SCORES
                and not self.is_row_counter(column)
            )
        ]

    def _set_list(self, person: list[int], car: list[int], rating: list[int]) -> None:
        if len(rating := self.get_explicit_columns("rating") or rating) > 1:
            raise self._build_choice_error("rating", rating)
        roles, taken = {"person": person, "car": car, "rating": rating}, [*person, *car, *rating]
        missing = [role for role, columns in roles.items() if not columns]
        is_labelled = any(column in self.labels for column in taken)
        if not is_labelled:
            remaining = (
                column for column in self._exclude_explicit(self.columns) if column not in taken
            )
            roles |= {role: list(islice(remaining, 1)) for role in missing}
        elif len(missing) == 1:
            roles[missing[0]] = self._exclude_explicit(
                self._find_remaining_column(taken, missing[0])
            )
        texts = self._filter_name_candidates(
            self.filter_by_type(set(self.columns) - set(taken), ColumnType.TEXT)
        )
        if missing == ["person"] and not (
            roles["person"] or texts or self._find_unlabelled_columns(taken)
        ):
            raise self._build_no_names_error()
        if not all(roles.values()):
            raise self._build_header_error(roles)
        for role, columns in roles.items():
            self.assign_role(columns, role, BY_POSITION if role in missing else BY_HEADER)
        unused = set(self.get_columns("ignore"))
        self.assign_role(unused.intersection(self.date_columns[:2]), "date", BY_VALUES)
        self.assign_role(self.get_labelled_columns(HeaderLabel.HIDDEN), "hidden", BY_HEADER)
        self.layout = Layout.LIST
        used = [column for columns in roles.values() for column in columns]
        has_label = is_labelled and self.get_header_type(used[-1]) < CellType.EXACT
        has_header = self.has_referenced_header() or has_label or not self._is_header_data(used)
        if self.options.no_header or not has_header:
            self.treat_header_as_data()

    def _find_remaining_column(self, taken: list[int], role: str) -> list[int]:
        """Return the only column that can have the last unassigned `role`, if there is one."""
        columns = self._find_unlabelled_columns(taken)
        columns = [
            key for key in columns if self.is_id_column(key) or not self.is_row_counter(key)
        ] or columns
        if role == "rating":
            attributes = self.get_labelled_columns(*vocabulary.ATTRIBUTE_LABELS)
            numeric = self.filter_by_type(columns, *NUMERIC_TYPES) + self._find_score_columns(
                attributes
            )
            columns = numeric or self.get_labelled_columns(HeaderLabel.AGGREGATE) or columns
            if not columns:
                raise build_no_ratings_error()
        return columns if len(columns) == 1 else []

    def _is_header_data(self, columns: Sequence[int]) -> bool:
        """Return whether the first row has a person, a car and a score in `columns`."""
        return self.get_header_type(columns[-1]) not in WORD_TYPES or any(
            self.headers[column] in self.sample_column(column) for column in columns[:-1]
        )

    def _is_list_of_names(self) -> bool:
        """Split at spaces, "Tesla Model 3" looks like a rating, but "Opel Corsa" does not."""
        if self.sheet.format.delimiter != " " or len(self.labels) > 1:
            return False
        codes = self.sheet.codes[[*self.title_rows, *self.body_rows[:100]], 1:]
        has_score = (self.parser.parse_codes(codes) >= CellType.EXACT).any(axis=1)
        is_grid = (self.get_labelled_columns(*vocabulary.PERSON_LABELS) and has_score.any()) or (
            self.labels and has_score[len(self.title_rows) :].all()
        )
        return not is_grid and 10 * int((~has_score).sum()) > len(codes)

    def _is_headerless_list(self) -> bool:
        columns = self.columns[:3]
        if len(columns) < 3 or not self.headers[columns[0]] or self.subjects or self.is_survey:
            return False
        scored = [key for key in self.columns[:4] if self.get_header_type(key) >= CellType.EXACT]
        if (
            self.get_type(columns[1]) == ColumnType.SCORES
            and self.get_type(columns[2]) != ColumnType.TEXT
        ):
            # The second column could hold scores, or numeric names of cars.
            if not set(columns[1:]).intersection(scored):
                return False
            if "".join(
                [
                    self.headers[columns[0]],
                    self.headers[columns[1]],
                    *self.sample_column(columns[1]),
                ]
            ).isdigit():
                return True
            message = _("The file has no headers, and could be a list or a grid.")
            raise AmbiguousInputError(message, "layout", code="ambiguous_layout")
        # The third column must be the only one that can hold the scores.
        is_full = len(self.sample_column(self.columns[:4][-1])) == len(self.body_rows[:200])
        has_other_scores = (
            is_full and set(scored) - set(columns) and self.sheet.format.delimiter != " "
        )
        if scored and (
            has_other_scores
            or (columns[2] not in scored and self.get_type(columns[2]) == ColumnType.TEXT)
        ):
            self.has_header = False
            raise self._build_header_error({})
        return self._is_header_data(columns)

    def _count_cars(self, columns: Sequence[int]) -> int:
        """Count the headers of `columns` that name a known car, or ask about a car."""
        is_known = self.is_known("car", [self.headers[column] for column in columns])
        return int((is_known | np.isin(columns, list(self.subjects))).sum())

    def _infer_grid_orientation(self, person: list[int], car: list[int]) -> None:
        name_columns = person or car or self._find_name_column()
        candidates = self._find_unlabelled_columns(name_columns)
        scored = self._find_score_columns(candidates, ColumnType.NUMBERS)
        explicit = self.get_explicit_columns("rating")
        if not (scored or person or self.subjects or explicit):
            raise build_no_ratings_error()
        car_count = self._count_cars(scored)
        person_count = self.is_known("person", [self.headers[key] for key in scored]).sum()
        if len(scored) == 1 and scored[0] != candidates[0] and not (car_count or person_count):
            # A list with unknown headers would be read as a grid with one car, called "Verdict".
            raise self._build_header_error({"person": person, "car": car})
        sample = self.sample_column(name_columns[0])
        # The evidence that the rows are people, and that they are cars.
        votes = {
            "person": self.is_known("person", sample).sum()
            + car_count
            - bool(car) * len(self.subjects),
            "car": self.is_known("car", sample).sum() + person_count,
        }
        for role, other, columns in ("person", "car", person), ("car", "person", car):
            # A corner label decides unless outvoted. Without one, a role needs a 2:1 majority.
            is_clear = votes[role] > 2 * votes[other] and not (person or car)
            if (
                self.get_explicit_columns(role)
                or is_clear
                or (columns and votes[role] >= votes[other])
            ):
                self._set_grid(role, name_columns)
                return
        reference = self.format_reference(name_columns[0], by_header=True)
        text = _("Does the column %(header)s hold people or cars?")
        resolutions = [
            Resolution(str(Layout.PEOPLE_IN_ROWS.label), "column", f"{reference}=person"),
            Resolution(str(Layout.PEOPLE_IN_COLUMNS.label), "column", f"{reference}=car"),
        ]
        text %= {"header": self.cite_headers(name_columns)}
        ambiguity = Ambiguity("ambiguous_layout", text, resolutions)
        raise AmbiguousInputError.from_ambiguities([ambiguity], "layout")

    def _set_grid(self, role: str, name_columns: list[int]) -> None:
        """`name_columns` hold the names of `role`, and the header holds the other names."""
        if self.explicit_roles.get(name_columns[0], role) != role:
            raise self._build_no_names_error()
        self.layout = Layout.PEOPLE_IN_ROWS if role == "person" else Layout.PEOPLE_IN_COLUMNS
        self.assign_role(self.columns, "rating", BY_VALUES)
        self.assign_role(
            name_columns, role, BY_HEADER if name_columns[0] in self.labels else BY_POSITION
        )

    def _find_name_column(self) -> list[int]:
        """Return the column of a grid's names, when no header identifies it."""
        first, *remaining = self.searched_columns
        leading = [
            first,
            *takewhile(lambda key: self.get_type(key) not in NUMERIC_TYPES, remaining),
        ]
        texts = self._filter_name_candidates(self.filter_by_type(leading, ColumnType.TEXT))
        # A survey's first text column may hold a town instead of a name.
        if (texts and not self.options.layout and self.is_survey) or (
            texts[1:] and self.headers[texts[0]]
        ):
            raise self._build_header_error({})
        is_numbered = self.labels.get(first) == HeaderLabel.ROW_NUMBER or not self.headers[first]
        has_ids = (
            self.get_type(first) == ColumnType.NUMBERS
            or (is_numbered and self.sample_column(first))
            or (self.is_row_counter(first) and first not in self.subjects)
        )
        if texts or (has_ids and not self.is_survey):
            return self._exclude_explicit(texts)[:1] or [first]
        if self._filter_name_candidates(self.filter_by_type(remaining, ColumnType.TEXT)):
            raise self._build_header_error({})
        raise self._build_no_names_error()

    def _filter_name_candidates(self, columns: list[int]) -> list[int]:
        labels = (None, *vocabulary.PERSON_LABELS, *vocabulary.CAR_LABELS)
        return [column for column in columns if self.labels.get(column) in labels]

    def _build_no_names_error(self) -> AmbiguousInputError:
        message = _(
            "The file seems to have no names, so its ratings are nobody's. Add a column of names, "
            "or choose one of these to stand for them: %(headers)s. "
            "Everyone on the site will see it."
        )
        return self.build_role_error("no_names", message, self.columns, {}, "person")

    def _build_header_error(self, recognized: dict[str, list[int]]) -> AmbiguousInputError:
        """Complete the `recognized` columns of each role from the values, as a proposal."""

        def compute_car_evidence(column: int) -> float:
            sample = self.sample_column(column)
            is_car = self.is_known("car", sample) | [
                bool(re.search(r" .*\d", text)) for text in sample
            ]
            return float(is_car.mean() - self.is_known("person", sample).mean())

        roles = {column: role for role, columns in recognized.items() for column in columns}
        candidates = [
            key
            for key in self._find_unlabelled_columns(list(roles))
            if not self.is_row_counter(key)
        ]
        texts = self.filter_by_type(candidates, ColumnType.TEXT)
        scored = self._find_score_columns(candidates) or self.filter_by_type(
            candidates, *NUMERIC_TYPES
        )
        # In a grid, the names are the text column with the most distinct values.
        by_distinct_count = sorted(texts, key=lambda key: len(set(self.sample_column(key))))
        is_grid = self.has_header and (
            len(scored) > 1 or self.subjects or len(texts) + len(roles) < 2
        )
        if is_grid and not roles:
            self.assign_role(scored, "rating", BY_VALUES)
            roles = dict.fromkeys(texts, "ignore") | dict.fromkeys(by_distinct_count[-1:], "person")
        else:
            scored += self._find_score_columns(self.get_labelled_columns(HeaderLabel.AGGREGATE))
            roles |= dict.fromkeys(scored[-1:] if "rating" not in roles.values() else (), "rating")
            missing = [role for role in ("person", "car") if role not in roles.values()]
            columns = [
                key
                for key in (texts if texts[1:] and self.has_header else candidates)
                if key not in roles
            ]
            columns = columns[: len(missing)] if self.has_header else columns[-len(missing) :]
            roles |= dict(zip(sorted(columns, key=compute_car_evidence), missing, strict=False))
        message = _("The headers do not say which column is which: %(headers)s.")
        if not self.has_header:
            message = _(
                "The file has no headers, and its columns could be in any order: %(headers)s."
            )
        return self.build_role_error(
            "unknown_header", message, self.columns, roles, "rating", "layout"
        )


def build_no_ratings_error() -> UserError:
    message = _(
        "No ratings were found in the file: it needs a table of names and ratings. "
        "If it is a list of cars, import it under Cars in the admin, or with import_cars."
    )
    return UserError(message, code="no_ratings")
