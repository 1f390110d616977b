"""Finds the header of a sheet of cars, and proposes its column roles."""

import csv
import re
from contextlib import suppress
from statistics import median
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from ratings.exceptions import UserError
from ratings.services.cars import split_tags
from ratings.spreadsheets.options import SPECIFICATION_PREFIX
from ratings.spreadsheets.parsing.header_vocabulary import (
    HeaderLabel,
    classify_header,
    split_camel_case,
)
from ratings.spreadsheets.parsing.table import BY_HEADER, BY_POSITION, BY_VALUES, Table
from ratings.spreadsheets.readers.csv_reader import detect_delimiter
from ratings.utils import names, prices

MAX_TAG_LENGTH, MAX_TAG_WORD_COUNT = 40, 4
# Under an unknown header, numbers with at least this median may be prices.
MIN_TYPICAL_PRICE = 500

NAME_LABELS = HeaderLabel.CAR, HeaderLabel.NAME, HeaderLabel.MODEL, HeaderLabel.MAKE
ROLE_LABELS = {"year": HeaderLabel.YEAR, "link": HeaderLabel.LINK, "tags": HeaderLabel.TAGS}
# Short text gives tags under these labels, but not under "Owner" or "Notes".
TAG_LABELS = None, HeaderLabel.MAKE, HeaderLabel.MODEL, HeaderLabel.ATTRIBUTE, HeaderLabel.METADATA
# "Value" and "Total" may head prices, unlike "Mileage" and "Phone".
UNSPECIFIC_LABELS = None, HeaderLabel.RATING, HeaderLabel.AGGREGATE, HeaderLabel.COMMENT

BULLET = re.compile(r"^(\d+[.)]|[-–—•*·◦▪])\s+")
MISSING_VALUE = re.compile(
    r"[-–—?.]*|#?n/?a|null|none|nan|unknown|tb[acd]|poa|on request"
    r"|нет( данных)?|н/д|по запросу|неизвест(ен|н[ао])",
    re.IGNORECASE,
)
YES = re.compile(r"yes|y|true|x|[✓✔+]|да|истина", re.IGNORECASE)
_NO = re.compile(r"no|n|false|ложь", re.IGNORECASE)
_ADDRESS = re.compile(r"://|\w@\w|\.(jpe?g|png|webp|heic)$", re.IGNORECASE)
_YEAR = re.compile(r"(19[2-9]|20[0-3])\d")
_PHYSICAL_QUANTITY = re.compile(
    r"(?<![^\W_])(k[mg]s?|mm|cc|miles|lbs|rpm|weight|boot|range|length|width|height|engine|"
    r"displacement|odometer|к[мг]|мм|вес|масса|объ[её]м|длина)(?![^\W_])",
    re.IGNORECASE,
)


class CarTable(Table):
    # The club's currency, which is accepted beside a price whatever its spelling.
    currency = ""

    def locate_header(self, rows: list[list[str]]) -> tuple[int, list[str]]:
        """Return the row with the most labels, or else the first after the titles."""
        widths = [sum(map(bool, row)) for row in rows]
        # A title is less than half as full as the fullest row, or is one cell with a colon.
        min_width = max(max(widths) / 2, min(2, max(widths)))
        start = next(index for index, width in enumerate(widths) if width >= min_width)
        start += widths[start] == 1 and max(rows[start]).endswith(":") and start + 1 < len(rows)
        label_counts = {
            index: sum(bool(classify_header(cell)) for cell in row)
            for index, row in enumerate(rows[: start + 3])
            if is_car_header(row, is_first=False)
        }
        index = max(label_counts, key=label_counts.__getitem__, default=start)
        # A row of units, such as "k€" under "Price", is part of the header.
        pairs = list(zip(rows[index], rows[min(index + 1, len(rows) - 1)], strict=True))
        has_unit = any(
            below and prices.parse_header_unit(f"{above} {below}") for above, below in pairs
        )
        if has_unit and not any(map(str.isdigit, "".join(below for _above, below in pairs))):
            return index + 1, [" ".join(pair).strip() for pair in pairs]
        return index, rows[index]

    def propose_roles(self) -> None:
        is_recognized = is_car_header(self.headers, is_first=True)
        # Above data, an unknown header has no number and no value that its column repeats.
        is_data = len(self.roles) == 1 or any(
            not re.search(r"[^\W\d]{2}", self.headers[column] or "blank")
            or self.headers[column] in self.sample_column(column)
            for column in self.searched_columns
        )
        if self.options.no_header or (
            is_data and not (is_recognized or self.has_referenced_header())
        ):
            self.treat_header_as_data()
            self.labels.clear()
        if not len(self.body_rows):
            raise UserError(_("The file has a header, and no cars under it."), code="no_cars")
        columns = [
            key for key in self.searched_columns if self.sample_column(key) or self._get_values(key)
        ]
        columns = [column for column in columns if column not in self.explicit_roles]
        uncertain = self._propose_name(columns)
        for column in set(columns) - set(self.get_columns("name")):
            self.assign_role([column], *self._propose_attribute(column))
        uncertain += self._resolve_unique_roles() + self._find_unlabelled_values(columns)
        if not (self.explicit_roles or self.get_columns("price") or self.get_columns("tags")):
            self._reject_ratings(columns)
        if not self.get_columns("name"):
            message = _("No column holds the cars' names. The first row has: %(headers)s.")
            raise self.build_role_error("no_names", message, self.columns, {}, "column")
        if uncertain:
            message = _("The headers do not say which column is which: %(headers)s.")
            if not self.has_header:
                message = _(
                    "The file has no headers, and its columns could be in any order: %(headers)s."
                )
            roles = {column: proposal.role for column, proposal in self.roles.items()}
            hints = ["column", "no_header"] if self.has_header and not is_recognized else ["column"]
            raise self.build_role_error(
                "unknown_header", message, sorted(set(uncertain)), roles, *hints
            )

    def get_price_unit(self, column: int) -> str | None:
        header = split_camel_case(self.headers[column]) if self.has_header else ""
        return prices.parse_header_unit(header, self.currency)

    def is_flag_column(self, column: int) -> bool:
        """A column of yes and no gives its header as a tag."""
        is_flag = (YES.fullmatch(text) or _NO.fullmatch(text) for text in self._get_values(column))
        return self.has_header and self.labels.get(column) != HeaderLabel.TAGS and all(is_flag)

    def _get_values(self, column: int) -> list[str]:
        codes = dict.fromkeys(self.sheet.codes[self.body_rows, column].tolist())
        return [
            text for code in codes if not MISSING_VALUE.fullmatch(text := self.sheet.texts[code])
        ]

    def _propose_name(self, columns: list[int]) -> list[int]:
        """Assign the role `name` among `columns`, and return those that the user must confirm."""
        cars, plain_names, models, makes = (
            [key for key in self.get_labelled_columns(label) if self._can_be_name(key)][:1]
            for label in NAME_LABELS
        )
        selected = cars or plain_names or makes + models
        self.assign_role(selected, "name", BY_HEADER)
        if cars or plain_names or (makes and models) or self.get_explicit_columns("name"):
            return []
        id_columns = self.get_labelled_columns(HeaderLabel.ROW_NUMBER, HeaderLabel.CAR_ID)
        columns = [
            key for key in columns if key not in id_columns and not self.is_row_counter(key)
        ] or columns
        unknown = [
            key for key in columns if key not in self.labels and self.get_price_unit(key) is None
        ]
        selected += [key for key in columns[:1] if key in unknown or len(self.roles) == 1]
        if len(selected) == 1 and not models:
            # Single words, followed by text that varies at least as much, are makes and models.
            values = self._get_values(selected[0]) or [""]
            is_make = makes or median(text.count(" ") for text in values) == 0
            following = {selected[0] + 1}.intersection(unknown)
            selected += [
                key
                for key in following
                if is_make and len(texts := self._get_values(key)) >= len(values)
                if any(text[0].isalpha() for text in texts)
            ]
        self.assign_role(set(selected) - {*makes, *models}, "name", BY_POSITION)
        is_certain = len(self.roles) == 1 or (len(set(selected)) == 1 and unknown != columns)
        return [] if is_certain else self.columns

    def _can_be_name(self, column: int) -> bool:
        return (
            bool(self.sample_column(column)) and self.explicit_roles.get(column, "name") == "name"
        )

    def _propose_attribute(self, column: int) -> tuple[str, Any]:
        """Return the role of a column that is not part of the name, and the reason."""
        label, values = self.labels.get(column), self._get_values(column)
        roles = {
            "specification": self.has_header
            and self.headers[column].startswith(SPECIFICATION_PREFIX),
            "price": self.get_price_unit(column) is not None,
            # A bare "id" is often a row number, which another list would reuse.
            "external_id": label == HeaderLabel.CAR_ID
            or (
                label == HeaderLabel.ROW_NUMBER
                and self.headers[column].lower() == "id"
                and self.is_known("external_id", values[:200]).mean() > 0.5
            ),
            **{role: label == role_label for role, role_label in ROLE_LABELS.items()},
        }
        if role := next(filter(roles.get, roles), None):
            return role, BY_HEADER
        name_sample = " ".join(self.sheet.get_texts(self.body_rows[0], self.get_columns("name")))
        if (
            names.normalize_name(self.sheet.get_text(self.body_rows[0], column))
            == names.normalize_name(name_sample)
            != ""
        ):
            return "ignore", _("It repeats the name")
        is_short = all(
            len(tag) <= MAX_TAG_LENGTH and tag.count(" ") < MAX_TAG_WORD_COUNT
            for tag in split_tags(values)
        )
        is_text = 2 * sum(any(map(str.isalpha, text)) for text in values) > len(values)
        is_tags = self.is_flag_column(column) or (
            is_short and is_text and not any(map(_ADDRESS.search, values))
        )
        return (
            ("tags", BY_VALUES)
            if is_tags and label in TAG_LABELS
            else ("ignore", _("It does not hold short tags"))
        )

    def _resolve_unique_roles(self) -> list[int]:
        """Keep one column for each single-valued role, and return those of competing prices."""
        uncertain = []
        for role in "year", "price", "link", "external_id":
            columns = self.get_columns(role)
            explicit = self.get_explicit_columns(role)
            preferred = (
                explicit[-1:]
                or sorted(columns, key=lambda key: (-len(self.sample_column(key)), key))[:1]
            )
            for column in set(columns) - set(preferred):
                self.roles[column] = self.roles[column]._replace(
                    role="ignore", reason=_("Another column has that role")
                )
            if len(explicit or columns) > 1 and (explicit or role == "price"):
                uncertain += columns
        return uncertain

    def _find_unlabelled_values(self, columns: list[int]) -> list[int]:
        """Propose the roles `year` and `price` from values alone, and return those columns."""
        columns = [
            key
            for key in columns
            if self.roles[key].role in ("ignore", "tags")
            if self.labels.get(key) in UNSPECIFIC_LABELS or prices.mentions_price(self.headers[key])
        ]
        samples = {key: values for key in columns if (values := self._get_values(key)[:200])}
        years = [key for key, values in samples.items() if all(map(_YEAR.fullmatch, values))]
        ranks = {key: self._rank_prices(key, samples[key]) for key in samples if key not in years}
        amounts = sorted(filter(ranks.get, ranks), key=lambda key: -ranks[key])
        uncertain = []
        for role, candidates in ("year", years), ("price", amounts):
            if not self.get_columns(role):
                self.assign_role(candidates[:1], role, BY_VALUES)
                uncertain += candidates[:1]
        return uncertain

    def _rank_prices(self, column: int, values: list[str]) -> float:
        """Return 0 for no prices, 1 if only their size suggests prices, else 1 + the median."""
        parsed = []
        for text in values:
            with suppress(ValidationError):
                parsed.append(prices.parse_price(text, self.currency))
        amount = float(median(price.amount for price in parsed)) if parsed else 0
        header = split_camel_case(self.headers[column]) if self.has_header else ""
        if prices.mentions_price(header) and any(map(str.isdigit, "".join(values))):
            return 1 + amount
        if 2 * len(parsed) <= len(values) or _PHYSICAL_QUANTITY.search(header):
            return 0
        return (
            1 + amount if any(price.currency for price in parsed) else amount >= MIN_TYPICAL_PRICE
        )

    def _reject_ratings(self, columns: list[int]) -> None:
        labels = set(self.labels.values())
        has_people = (
            labels & {HeaderLabel.PERSON, HeaderLabel.PERSON_ID}
            or {HeaderLabel.NAME, HeaderLabel.CAR} <= labels
        )
        unknown = [
            key for key in columns if key not in self.labels and self.roles[key].role == "ignore"
        ]
        has_scores = all(
            re.fullmatch(r"(10|\d)([.,]\d+)?", text)
            for key in unknown
            for text in self._get_values(key)
        )
        is_grid = len(unknown) > 1 and has_scores and HeaderLabel.CAR not in labels
        if is_grid or (has_people and HeaderLabel.RATING in labels):
            message = _(
                "This looks like a sheet of ratings, not of cars. Use import_ratings, or "
                "“Import a spreadsheet” in the admin: that adds its cars too."
            )
            raise UserError(message, code="ratings_as_cars")


def is_car_header(cells: list[str], is_first: bool) -> bool:
    """`is_first` allows a single cell. "Corolla, auto" ends with a label, but is not a header."""
    labels = list(map(classify_header, cells := list(filter(None, map(str.strip, cells)))))
    if len(cells) < 2:
        return is_first and any(label in NAME_LABELS for label in labels)
    has_price = any(prices.parse_header_unit(split_camel_case(cell)) is not None for cell in cells)
    return (
        bool(labels[0])
        or has_price
        or any(label in ROLE_LABELS.values() for label in labels)
        or (len(cells) > 2 and any(label in NAME_LABELS[1:] for label in labels))
    )


def detect_car_delimiter(lines: list[str]) -> str:
    """Return "" for a list of names, which may contain spaces and commas."""
    lines = [BULLET.sub("", line.strip()) for line in lines]
    delimiter = detect_delimiter(lines, "\t;|,")
    rows = [next(csv.reader([line], delimiter=delimiter)) for line in lines]
    if any(is_car_header(row, is_first=False) for row in rows) or (
        delimiter == "\t" and max(map(len, rows), default=0) > 1
    ):
        return delimiter
    # In "Focus, estate" and "Golf 1,6" the comma is part of the name.
    counts = [
        re.sub(r'^".*"$|[,;] |\d,\d(?!\d)|[$€£]\d+,\d{3}', "", line).count(delimiter)
        for line in lines
    ]
    is_table = 3 * sum(
        count > 0 or len(row) > 2 for count, row in zip(counts, rows, strict=True)
    ) >= 2 * len(rows)
    return delimiter if is_table and len(rows) > 1 else ""
