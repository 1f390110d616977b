"""Import options, column roles and size limits."""

import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple, Self

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from ratings.constants import MAX_SCORE
from ratings.utils import names

MEGABYTE = 10**6
RATINGS_HEADER = ["person", "car", "rating"]
CARS_HEADER = ["car", "year", "price", "tags", "link"]
# Marks a column of specifications in a car export, which then imports without `--column`.
SPECIFICATION_PREFIX = "specification: "


class Layout(TextChoices):
    LIST = "list", _("A list: one rating on each row")
    PEOPLE_IN_ROWS = "people-in-rows", _("A grid: a row for each person")
    PEOPLE_IN_COLUMNS = "people-in-columns", _("A grid: a column for each person")


class SameName(TextChoices):
    MERGE = "merge", _("One and the same")
    SEPARATE = "separate", _("Two namesakes")


class ColumnRole(TextChoices):
    PERSON = "person", _("Person")
    CAR = "car", _("Car")
    RATING = "rating", _("Rating")
    DATE = "date", _("Date")
    HIDDEN = "hidden", _("Hidden")
    NAME = "name", pgettext_lazy("of a car", "Name")
    YEAR = "year", _("Year")
    PRICE = "price", _("Price")
    LINK = "link", _("Link")
    TAGS = "tags", _("Tags")
    SPECIFICATION = "specification", _("Specification")
    EXTERNAL_ID = "external_id", _("External id")
    IGNORE = "ignore", _("Left out")


RATING_ROLES = ("person", "car", "rating", "date", "hidden", "ignore")
CAR_ROLES = ("name", "year", "price", "link", "tags", "specification", "external_id", "ignore")

_ROW_RANGE = r"\s*[1-9]\d{0,8}(\s*[-–]\s*[1-9]\d{0,8})?\s*"
# The repeatable options, each with the regular expression that a value must match.
REPEATABLE_OPTIONS = {
    "column": f".+=({'|'.join(ColumnRole.values)})",
    "ignore": ".+",
    "ignore_rows": f"{_ROW_RANGE}(,{_ROW_RANGE})*",
    "keep": ".+",
    "word": r".+=\s*(\d+([.,]\d+)?)?",
    "match": ".+=.+",
    "same_name": "(.+=)?(merge|separate)",
}


@dataclass(frozen=True)
class ImportOptions:
    """The command's options. One that is empty is inferred from the file, or asked for."""

    out_of: Decimal | None = None
    offset: int | None = None
    layout: str = ""
    person: str = ""
    car: str = ""
    rating: str = ""
    column: Sequence[str] = ()
    ignore: Sequence[str] = ()
    ignore_rows: Sequence[str] = ()
    keep: Sequence[str] = ()
    sheet: str = ""
    encoding: str = ""
    word: Sequence[str] = ()
    match: Sequence[str] = ()
    same_name: Sequence[str] = ()
    no_header: bool = False
    forget: bool = False
    overwrite: bool = False
    remove_sample: bool = False
    # Each (column reference, role) from an earlier import. Any other option overrides them.
    remembered_roles: Sequence[tuple[str, str]] = ()

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        """Build from a command's parsed arguments or a form's `cleaned_data`."""
        options = {field.name: values.get(field.name) for field in fields(cls)}
        options |= {key: [values[key]] for key in REPEATABLE_OPTIONS if type(options[key]) is str}
        return cls(**{key: value for key, value in options.items() if value not in (None, "")})

    @property
    def scale_max(self) -> Decimal:
        return Decimal(self.out_of or MAX_SCORE)

    @property
    def role_assignments(self) -> list[tuple[str, str]]:
        """Each (column reference, role). For one column, a later assignment overrides."""
        shorthands = {"person": self.person, "car": self.car, "rating": self.rating}
        return [
            *self.remembered_roles,
            *((reference, "ignore") for reference in self.ignore),
            *((reference, role) for role, reference in shorthands.items() if reference),
            *(assignment.rpartition("=")[::2] for assignment in self.column),
        ]


class ImportLimits(NamedTuple):
    file_bytes: int
    unpacked_bytes: int
    # Rows times columns, empty cells included.
    cell_count: int
    distinct_cell_count: int
    # Ratings or cars.
    record_count: int


WEB_IMPORT_LIMITS = ImportLimits(100 * MEGABYTE, 500 * MEGABYTE, 25_000_000, 2_000_000, 2_000_000)
CLI_IMPORT_LIMITS = ImportLimits(1000 * MEGABYTE, 4000 * MEGABYTE, 10**8, 20_000_000, 25_000_000)
CAR_IMPORT_LIMITS = ImportLimits(30 * MEGABYTE, 500 * MEGABYTE, 5_000_000, 2_000_000, 100_000)


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    """Map the normalized NAME of each NAME=VALUE to VALUE. A bare VALUE has the key ""."""
    parts = (assignment.rpartition("=") for assignment in assignments)
    return {names.normalize_name(name): value.strip() for name, _sign, value in parts}


def parse_row_ranges(ranges: Iterable[str]) -> list[slice]:
    """Convert one-based `ranges`, such as "5-7,12", to zero-based slices."""
    pairs = re.findall(r"(\d+)(?:\s*[-–]\s*(\d+))?", ",".join(ranges))
    bounds = (sorted([int(first), int(last or first)]) for first, last in pairs)
    return [slice(first - 1, last) for first, last in bounds]


def format_flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def add_table_arguments(parser: ArgumentParser, roles: Sequence[str]) -> None:
    """Add the options that ratings and cars share. `--column` accepts `roles`."""
    text = f"a column's role, by its header or letter: {', '.join(roles)}"
    add_repeatable_argument(parser, "column", "COLUMN=ROLE", text, f".+=({'|'.join(roles)})")
    add_repeatable_argument(parser, "ignore", "COLUMN", "a column to leave out")
    add_repeatable_argument(parser, "ignore_rows", "5-7,12", "rows to leave out")
    add_repeatable_argument(parser, "keep", "NAME", "a row or column that does hold data")
    parser.add_argument("--no-header", action="store_true", help="the first row is data")
    parser.add_argument("--sheet", help="a workbook's sheet: its name or its number")
    parser.add_argument("--encoding", help="a text file's encoding, such as utf-8 or cp1251")


def add_reading_arguments(parser: ArgumentParser) -> None:
    """Add the options for reading ratings, which `ImportOptions.from_mapping` collects."""
    add_table_arguments(parser, RATING_ROLES)
    add = parser.add_argument
    add("--out-of", type=_parse_scale, metavar="N", help="the top of the file's scale (default: 5)")
    add("--offset", type=int, choices=[0, 1], help="1 if the file has 1 for a rating of 0")
    add("--layout", choices=Layout.values, help="how the table is laid out")
    for role in RATINGS_HEADER:
        add(f"--{role}", metavar="COLUMN", help=f"the {role} column: its header or its letter")
    add_repeatable = partial(add_repeatable_argument, parser)
    add_repeatable("word", "WORD=SCORE", "a word's score, or none for not rated")
    add_repeatable("same_name", "[NAME=]merge|separate", "whether namesakes are one or two")


def add_repeatable_argument(
    parser: ArgumentParser, option: str, metavar: str, text: str, pattern: str = ""
) -> None:
    def validate_value(value: str) -> str:
        if not re.fullmatch(pattern or REPEATABLE_OPTIONS[option], value, re.DOTALL):
            raise ArgumentTypeError(f"expected {metavar} ({text}); got {value!r}")
        return value

    flag, description = format_flag(option), f"{text}; repeatable"
    parser.add_argument(
        flag, action="append", type=validate_value, metavar=metavar, help=description
    )


def _parse_scale(text: str) -> Decimal:
    if not (re.fullmatch(r"\d+(\.\d\d?)?", text) and 1 <= Decimal(text) <= 1000):
        raise ArgumentTypeError(f"expected a number from 1 to 1000; got {text!r}")
    return Decimal(text)
