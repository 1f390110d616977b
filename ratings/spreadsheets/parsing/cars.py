"""Parses the rows of a sheet of cars, once its columns have roles."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import compress, pairwise
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from ratings.constants import MAX_SPECIFICATION_LABEL_LENGTH, MAX_SPECIFICATION_TEXT_LENGTH
from ratings.services.cars import MAX_TAG_COUNT, validate_attribute
from ratings.spreadsheets.diagnostics import Ambiguity, Diagnostic, Resolution
from ratings.spreadsheets.options import CARS_HEADER, SPECIFICATION_PREFIX
from ratings.spreadsheets.parsing.car_roles import BULLET, MISSING_VALUE, YES, CarTable
from ratings.spreadsheets.parsing.header_vocabulary import HeaderLabel, is_aggregate_label
from ratings.spreadsheets.parsing.table import NUMERIC_TYPES
from ratings.spreadsheets.parsing.validation import is_valid_name, reject_names
from ratings.utils import names, prices
from ratings.utils.csv_escaping import unescape_formulas

_YEAR = re.compile(r"(\d[ ,.]?\d{3})(?:[.,]0+)? ?(?:г\.?(?: ?в\.?)?|год)?")
_PRICED_NAME = re.compile(r"(.+?)(?: [-–—]|[:,]) (.*\d.*)")
_MODEL_NUMBER = re.compile(r"^\D+ \w{0,3}-?\d{1,3}\w?( |$)")
_HEADING_MARKUP = re.compile(r".*:|#+ .*|[-=*_—]{2}.*[-=*_—]{2}|\[.*\]")
_FOREIGN_HEADER = re.compile(
    r"(fahrzeug|wagen|bezeichnung|mod[eè]l+|mar(k|c|qu)|voiture|v[eé]h?[ií]c[uo]l|coche|carro|"
    r"macchin|vettur|samoch[oó]d|pojazd|voertuig|bil|araba|araç|vozidl|nom(br)?|naam|nazw)"
    r"[aeioy]?[ns]?( (de|du|del|di|do) \w+)?|[车車][型种種名]",
    re.IGNORECASE,
)


@dataclass
class CarRecord:
    name: str
    external_id: str = ""
    # Those of `year`, `price` and `link` that the sheet gives.
    attributes: dict[str, Any] = field(default_factory=dict)
    specifications: dict[str, str] = field(default_factory=dict)
    tags: list[str] = field(default_factory=list)
    # A non-empty cell under a header such as "tags" replaces the car's tags. Others add to them.
    replaces_tags: bool = False


class CarParser:
    def __init__(self, table: CarTable) -> None:
        self.table, self.currencies = table, set[str]()
        self.parse_value = cache(self._parse_value)
        self.is_flag_column = cache(table.is_flag_column)
        # A name has the make first, and a year last.
        self.name_columns = sorted(
            table.get_columns("name"),
            key=lambda key: (
                table.labels.get(key) != HeaderLabel.MAKE,
                table.labels.get(key) == HeaderLabel.YEAR,
            ),
        )
        self.roles = {
            key: role
            for key, (role, _reason) in sorted(table.roles.items())
            if role not in ("name", "ignore")
        }
        self.price_unit = "".join(
            table.get_price_unit(column) or prices.find_multiplier(table.headers[column])
            for column in (table.get_columns("price") if table.has_header else ())
        )
        if "year" not in self.roles.values():
            years = set(table.get_labelled_columns(HeaderLabel.YEAR)).intersection(
                self.name_columns
            )
            self.roles |= dict.fromkeys(table.filter_by_type(years, *NUMERIC_TYPES), "year")

    def parse_records(self) -> list[CarRecord]:
        """Return one record for each external id, or else for each name."""
        table, records = self.table, dict[tuple[str, str], CarRecord]()
        rows = [
            row
            for row in table.body_rows.tolist()
            if not table.has_header or table.sheet.get_texts(row) != table.headers
        ]
        is_bulleted = not table.has_header and 2 * sum(
            bool(BULLET.match(table.sheet.get_text(row, 0))) for row in rows
        ) > len(rows)
        id_columns = table.get_columns("external_id")
        has_total = table.has_header and table.headers[:5] != CARS_HEADER
        # The names in the rows that have no other cell, price or bullet.
        bare_names = {}
        for row in rows:
            cells = table.sheet.get_texts(row)
            name, attributes = self._split_price(self._join_name(cells, is_bulleted), row)
            if (
                not attributes
                and cells.count("") == len(cells) - 1
                and not BULLET.match(max(cells))
            ):
                bare_names[row] = max(cells)
            if row == rows[-1] and has_total and is_aggregate_label(name):
                table.note_rows("aggregate", _("Averages and totals, left out"), [row])
            elif not is_valid_name(name):
                reject_names(table, row, self.name_columns[-1], "ignore_rows")
            else:
                external_id = "".join(cells[column] for column in id_columns)
                key = external_id, "" if external_id else names.normalize_name(name)
                if key in records:
                    table.note_cells(
                        "repeated_car",
                        _("Listed more than once, and taken as one car"),
                        row,
                        self.name_columns[-1],
                    )
                self._update_record(
                    records.setdefault(key, CarRecord(name, external_id, attributes)), row, cells
                )
        if table.headers[:5] != CARS_HEADER:
            self._ask_about_headings(rows, bare_names)
        if "conflicting_value" in table.errors:
            self._propose_name_parts(rows)
        table.raise_if_unresolved()
        if len((self.currencies | {prices.normalize_currency(table.currency)}) - {""}) > 1:
            text = _(
                "Prices are not converted, and all are shown in the club's currency. The file has"
            )
            table.notes["currency"] = Diagnostic.from_examples(
                "currency", text, sorted(self.currencies - {""})
            )
        return list(records.values())

    def _find_headings(self, rows: list[int], bare_names: dict[int, str]) -> list[int]:
        """Return the rows of `bare_names` that could be section headings or an unknown header."""
        table, sheet = self.table, self.table.sheet
        texts = dict(zip(rows, sheet.get_texts(rows, self.name_columns[0]), strict=True))
        makes = {text.partition(" ")[0] for text in texts.values() if " " in text}
        # A heading precedes a row with details. A name with a model number is a car.
        candidates = {
            row: following
            for row, following in pairwise(rows)
            if row in bare_names and following not in bare_names
            if not _MODEL_NUMBER.search(bare_names[row])
        }
        # If sections exist, the first one starts the table. Without a header it is a title.
        starts_table = rows[0] in candidates or (len(table.title_rows) and not table.has_header)
        is_first_distinct = " " not in texts[rows[0]] and all(" " in texts[row] for row in rows[1:])
        is_sectioned = starts_table and (len({rows[0], *candidates}) > 1 or is_first_distinct)
        headings = [
            row
            for row, following in candidates.items()
            if is_sectioned
            or row in sheet.format.merged_rows
            or bare_names[row] in makes
            or (bare_names[row].isupper() and not texts[following].isupper())
            or (not sheet.codes[row - 1].any() and sheet.codes[row + 1].any())
        ]
        headings += [row for row, name in bare_names.items() if _HEADING_MARKUP.fullmatch(name)]
        name = bare_names.get(rows[0], "")
        is_header = _FOREIGN_HEADER.fullmatch(name) or (
            is_first_distinct and len(rows) > 3 and name.isalpha() and name not in makes
        )
        may_have_header = not (
            table.has_header or table.options.no_header or len(table.ignored_rows)
        )
        return sorted({*headings, *(rows[:1] if is_header and may_have_header else ())})

    def _ask_about_headings(self, rows: list[int], bare_names: dict[int, str]) -> None:
        table, headings = self.table, self._find_headings(rows, bare_names) if bare_names else []
        is_known = table.is_known("car", [bare_names[row] for row in headings])
        for row in compress(headings, ~is_known):
            if not table.is_kept(name := bare_names[row]):
                column = int(table.sheet.find_first_columns(row))
                text = _("Is %(cell)s a heading or a car?") % {
                    "cell": table.sheet.cite_cell(row, column)
                }
                resolutions = [
                    Resolution(_("Leave it out"), "ignore_rows", str(row + 1)),
                    Resolution(_("It is a car"), "keep", name),
                ]
                table.add_ambiguity(Ambiguity("possible_heading", text, resolutions), row, column)

    def _join_name(self, cells: list[str], is_bulleted: bool) -> str:
        name, sheet_format = "", self.table.sheet.format
        for part in (names.normalize_whitespace(cells[column]) for column in self.name_columns):
            # "Skoda" and "Skoda Fabia" give "Skoda Fabia".
            is_included = not name or f"{part} ".casefold().startswith(f"{name} ".casefold())
            name = part if is_included else f"{name} {part}".strip()
        if not (sheet_format.delimiter or sheet_format.sheet_names) and re.fullmatch(
            r'"([^"]|"")*"', name
        ):
            # A spreadsheet program quotes a name with a comma, even in a single column.
            name = unescape_formulas(name[1:-1].replace('""', '"'))
        return BULLET.sub("", name) if is_bulleted else name

    def _split_price(self, name: str, row: int) -> tuple[str, dict[str, Any]]:
        """In a plain list, "Kia Rio - $17,000" is a name and a price. The currency is required."""
        table = self.table
        if not (table.has_header or self.roles) and (match := _PRICED_NAME.fullmatch(name)):
            with suppress(ValidationError):
                if (price := prices.parse_price(match[2], table.currency)).currency:
                    self.currencies.add(price.currency)
                    table.note_rows("price_in_name", _("Read as a name and a price"), [row])
                    return match[1], {"price": price.amount}
        return name, {}

    def _update_record(self, record: CarRecord, row: int, cells: list[str]) -> None:
        table = self.table
        for column, role in self.roles.items():
            is_tag_list = role == "tags" and table.labels.get(column) == HeaderLabel.TAGS
            is_verbatim = is_tag_list or role in ("specification", "external_id")
            if not (text := cells[column]) or (not is_verbatim and MISSING_VALUE.fullmatch(text)):
                continue
            try:
                value = self.parse_value(role, column, text)
                if role == "tags":
                    # The plan removes duplicates, and checks the number of tags.
                    record.tags += [tag for tag in value if tag not in record.tags]
                    record.replaces_tags |= is_tag_list
            except ValidationError:
                table.reject_cells(f"invalid_{role}", _describe_format(role), row, column, "column")
                continue
            values, key = (
                (record.specifications, value[0])
                if role == "specification"
                else (record.attributes, role)
            )
            value = value[1] if role == "specification" else value
            if role not in ("tags", "external_id") and values.setdefault(key, value) != value:
                message = _("The same car has another value further up")
                table.reject_cells("conflicting_value", message, row, column, "ignore_rows")

    def _parse_value(self, role: str, column: int, text: str) -> Any:
        table, value = self.table, text
        if role == "specification":
            label = (
                table.headers[column].removeprefix(SPECIFICATION_PREFIX) if table.has_header else ""
            )
            label = names.replace_control_characters(label)
            if not (
                0 < len(label) <= MAX_SPECIFICATION_LABEL_LENGTH
                and len(text) <= MAX_SPECIFICATION_TEXT_LENGTH
            ):
                raise ValidationError(_describe_format(role))
            return label, "\n".join(map(names.replace_control_characters, text.splitlines()))
        if role == "tags":
            is_flag = self.is_flag_column(column)
            return validate_attribute(
                role, [table.headers[column]] * bool(YES.fullmatch(text)) if is_flag else [text]
            )
        if role == "price":
            price = prices.parse_price(text, table.currency, self.price_unit)
            self.currencies.add(price.currency)
            return price.amount
        if role == "year" and (match := _YEAR.fullmatch(names.normalize_name(text))):
            value = re.sub(r"\D", "", match[1])
        return validate_attribute(
            role, f"https://{text}" if role == "link" and text.startswith("www.") else value
        )

    def _propose_name_parts(self, rows: list[int]) -> None:
        """Offer the columns that would tell the rows of one name apart."""
        table = self.table

        def count_names(*columns: int) -> int:
            return len(set(map(bytes, table.sheet.codes[rows][:, [*self.name_columns, *columns]])))

        columns = [
            key
            for key in table.searched_columns[:50]
            if table.roles[key].role in ("year", "tags", "specification", "ignore")
        ]
        columns = [
            key
            for key in columns
            if not table.is_row_counter(key) and count_names(key) > count_names()
        ]
        resolutions = [
            Resolution(
                table.cite_headers([key]),
                "column",
                f"{table.format_reference(key, by_header=True)}=name",
            )
            for key in sorted(
                columns, key=lambda key: (-count_names(key), table.roles[key].role == "ignore")
            )[:5]
        ]
        text = _("If these are different years or trims of one model, add a column to the name.")
        table.ambiguities += [Ambiguity("name_part", text, resolutions)] * bool(resolutions)


def _describe_format(role: str) -> str:
    limits = {"count": MAX_TAG_COUNT, "length": names.MAX_NAME_LENGTH}
    return {
        "year": _("A year must be one number from 1800 to 2200"),
        "price": _(
            "A price must be one number, such as 25000, in the club's currency or a common one. "
            "In thousands, write 1250 or 1.25, since 1,250 could be either"
        ),
        "link": _("A link must be an address that starts with http:// or https://"),
        "tags": _("A car may have %(count)d tags, each of up to %(length)d characters") % limits,
        "specification": _("A specification needs a header, and has up to %(limit)d characters")
        % {"limit": MAX_SPECIFICATION_TEXT_LENGTH},
        "external_id": _("An external id has up to 200 characters, and no slash"),
    }[role]
