"""Describes how a file was read and what it changes, for the commands and the admin."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
from django.db.models import Q
from django.utils.translation import gettext as _
from django.utils.translation import ngettext, pgettext
from numpy.typing import NDArray

from ratings.constants import MAX_SCORE, SCORE_SCALE
from ratings.engine.data.matrix import MISSING_INDEX
from ratings.models import SCALED_SCORE, ChangeSet, Rating
from ratings.spreadsheets.diagnostics import Ambiguity, Diagnostic, Resolution
from ratings.spreadsheets.importer.cars import CarPlan
from ratings.spreadsheets.importer.lookup import find_near_names
from ratings.spreadsheets.importer.plan import NO_SCORE, ChangeType, ImportPlan
from ratings.spreadsheets.options import ColumnRole
from ratings.spreadsheets.parsing.table import Table
from ratings.utils import prices
from ratings.utils.formatting import format_decimal
from ratings.utils.quoting import MAX_REPORTED_EXAMPLES, format_count, quote_text, shorten_text

SAMPLE_RATING_COUNT, SAMPLE_CAR_COUNT = 6, 20


@dataclass
class ImportReport:
    summary: str
    # Each (label, formatted number).
    counts: list[tuple[str, str]]
    notes: list[Diagnostic]
    # A header, and some records as they will be stored.
    sample: list[Sequence[str]]
    new_names: Sequence[Diagnostic] = ()
    near_matches: Sequence[Ambiguity] = ()
    # About the ratings that only `--overwrite` would replace.
    protection_notice: str = ""
    sample_removal_notice: str = ""
    change_set: ChangeSet | None = None


def describe_format(table: Table) -> list[tuple[str, str]]:
    """Return each (label, value) about the table as a whole."""
    sheet_format, scale_max = table.sheet.format, table.options.scale_max
    scale = _("0 to %(max)s") if scale_max == MAX_SCORE else _("0 to %(max)s, converted to 0 to 5")
    delimiters = {",": _("commas"), ";": _("semicolons"), "\t": _("tabs"), " ": _("spaces")}
    values = {
        _("Layout"): table.layout and str(table.layout.label),
        _("Scale"): table.layout and scale % {"max": format_decimal(scale_max)},
        _("Subtracted from each number"): table.options.offset and str(table.options.offset),
        _("Sheet"): ", ".join(map(quote_text, sheet_format.selected_sheet_names)),
        _("Separator"): delimiters.get(sheet_format.delimiter, sheet_format.delimiter),
        _("Encoding"): sheet_format.encoding.replace("ascii", "utf-8").removesuffix("-sig"),
    }
    return [(label, value) for label, value in values.items() if value]


def describe_roles(table: Table) -> list[tuple[str, str]]:
    """Return each role with its columns."""
    columns = {str(label): table.get_columns(role) for role, label in ColumnRole.choices}
    return [
        (label, table.cite_headers(group) + ", …" * (len(group) > 12))
        for label, group in columns.items()
        if group
    ]


def collect_notes(
    table: Table, plan_notes: list[Diagnostic], remembered_answers: Sequence[str]
) -> list[Diagnostic]:
    sheet_format = table.sheet.format
    unread = [
        name for name in sheet_format.sheet_names if name not in sheet_format.selected_sheet_names
    ]
    examples = {
        "remembered": list(remembered_answers),
        "unread_sheet": list(map(quote_text, unread)),
    }
    notes = [*_build_diagnostics(examples), *plan_notes, *table.notes.values()]
    return [note for note in notes if note.total_count]


def build_rating_report(plan: ImportPlan) -> ImportReport:

    def describe_ratings(code: str, text: str, mask: NDArray[Any], template: str) -> Diagnostic:
        examples = []
        for index in np.flatnonzero(mask)[:MAX_REPORTED_EXAMPLES]:
            person, car, score = _format_rating(plan, index)
            examples.append(
                template
                % {
                    "pair": f"{person} · {car}",
                    "old": _format_score(plan.old_scores[index]),
                    "new": score,
                }
            )
        return Diagnostic(code, text, int(mask.sum()), examples)

    new_names = {
        resolution.role: [resolution.names[index] for index in plan.new_records[resolution.role]]
        for resolution in (plan.people, plan.cars)
    }
    type_counts = np.bincount(plan.change_types, minlength=len(ChangeType)).tolist()
    numbers = {
        _("New ratings"): type_counts[ChangeType.NEW],
        _("Changed"): type_counts[ChangeType.CHANGED],
        _("Unchanged"): type_counts[ChangeType.UNCHANGED],
        _("New people"): len(new_names["person"]),
        _("New cars"): len(new_names["car"]),
    }
    counts = [(label, format_count(number)) for label, number in numbers.items()]
    is_protected = plan.change_types == ChangeType.PROTECTED
    is_cleared = plan.old_scores == NO_SCORE
    renamed = [
        (resolution.raw_names.texts[index], resolution.record_indices[index], resolution.names)
        for resolution in (plan.people, plan.cars)
        for index in sorted({*resolution.used_aliases, *resolution.new_alias_reasons})
    ]
    examples = {
        "deleted": [quote_text(text) for text, index, _names in renamed if index == MISSING_INDEX],
        "renamed": [
            f"{quote_text(text)} → {quote_text(stored[index])}"
            for text, index, stored in renamed
            if index != MISSING_INDEX
        ],
        "verified": [quote_text(result.name) for _role, result in plan.verified],
        "hidden": [quote_text(plan.people.names[index]) for index in plan.hidden_people],
    }
    notice = ngettext(
        "%(count)d rating differs from the file, but is kept as set or cleared on the site.",
        "%(count)d ratings differ from the file, but are kept as set or cleared on the site.",
        protected_count := type_counts[ChangeType.PROTECTED],
    )
    size = len(plan.change_types)
    sample_indices = np.linspace(0, size - 1, min(size, SAMPLE_RATING_COUNT)).astype(int)
    return ImportReport(
        summary=" ".join(f"{label}: {value}." for label, value in counts),
        counts=counts,
        notes=[
            describe_ratings(
                "changed",
                _("Changed"),
                plan.change_types == ChangeType.CHANGED,
                "%(pair)s: %(old)s → %(new)s",
            ),
            describe_ratings(
                "protected",
                _("Kept as set on the site"),
                is_protected & ~is_cleared,
                _("%(pair)s: %(old)s, not %(new)s"),
            ),
            describe_ratings(
                "cleared",
                _("Kept unrated, as cleared on the site"),
                is_protected & is_cleared,
                "%(pair)s: %(new)s",
            ),
            _describe_missing_ratings(plan),
            *_build_diagnostics(examples),
        ],
        sample=[
            (_("Person"), _("Car"), _("Rating")),
            *(_format_rating(plan, index) for index in sample_indices),
        ],
        # By name, since this is the only sign of a total or a question that was read as a name.
        new_names=_build_diagnostics(
            {f"new_{role}": list(map(quote_text, new_names[role])) for role in ("car", "person")}
        ),
        near_matches=_find_near_matches(plan, new_names),
        protection_notice=notice % {"count": protected_count} if protected_count else "",
    )


def build_car_report(plan: CarPlan) -> ImportReport:
    new, changed, unchanged = (
        [change for change in plan.changes if change.type == value]
        for value in list(ChangeType)[:3]
    )
    numbers = {"new": len(new), "changed": len(changed), "unchanged": len(unchanged)}
    labels = pgettext("cars", "New"), pgettext("cars", "Changed"), pgettext("cars", "Unchanged")
    rows = [
        (
            shorten_text(car.name),
            str(car.year or ""),
            "" if car.price is None else prices.format_price(car.price),
            *map(
                shorten_text,
                [
                    ", ".join(tags),
                    car.link,
                    "; ".join(map(": ".join, car.specifications)),
                    car.external_id or "",
                ],
            ),
        )
        for _type, car, tags in (changed + new + unchanged)[:SAMPLE_CAR_COUNT]
    ]
    header = (
        _("Car"),
        _("Year"),
        _("Price"),
        _("Tags"),
        _("Link"),
        _("Specifications"),
        _("External id"),
    )
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    return ImportReport(
        summary=_("Cars: %(new)d new, %(changed)d changed, %(unchanged)d unchanged.") % numbers,
        counts=list(zip(labels, map(format_count, numbers.values()), strict=True)),
        notes=_build_diagnostics(plan.examples),
        sample=list(zip(*columns, strict=True)),
    )


def _build_diagnostics(examples: dict[str, list[str]]) -> list[Diagnostic]:
    texts = {
        "remembered": _("Answers remembered from an earlier import"),
        "unread_sheet": _("Other sheets, left out"),
        "new_car": _("New cars"),
        "new_person": _("New people"),
        "deleted": _("Deleted on the site, and left out"),
        "renamed": _("Imported under their names on the site"),
        "verified": _("Taken for a namesake on the site"),
        "hidden": _("Hidden, as the file says"),
        "removed_tag": _("Tags taken off"),
    }
    return [
        Diagnostic.from_examples(code, texts[code], items)
        for code, items in examples.items()
        if items
    ]


def _find_near_matches(plan: ImportPlan, new_names: dict[str, list[str]]) -> list[Ambiguity]:
    ambiguities = []
    for resolution in plan.cars, plan.people:
        raw_names = set(resolution.raw_names.texts)
        candidates = [name for name in new_names[resolution.role] if name in raw_names]
        for name, near in find_near_names(resolution.role, candidates, resolution.names).items():
            text = _("%(new)s is new, but the site has %(near)s.") % {
                "new": quote_text(name),
                "near": quote_text(near),
            }
            ambiguities.append(
                Ambiguity(
                    "near_match",
                    text,
                    [Resolution(_("They are the same"), "match", f"{name}={near}")],
                )
            )
    return ambiguities[:MAX_REPORTED_EXAMPLES]


def _describe_missing_ratings(plan: ImportPlan) -> Diagnostic:
    pairs = Q(
        *(Q(person=person, car=car) for person, car in plan.missing_examples), _connector=Q.OR
    )
    rows = Rating.objects.filter(pairs).values_list("person__name", "car__name", SCALED_SCORE)
    examples = [
        f"{shorten_text(person)} · {shorten_text(car)}: {_format_score(score)}"
        for person, car, score in (rows.order_by("person", "car") if plan.missing_count else ())
    ]
    return Diagnostic(
        "missing", _("On the site but not in the file, and kept"), plan.missing_count, examples
    )


def _format_rating(plan: ImportPlan, index: Any) -> tuple[str, str, str]:
    ratings = plan.ratings
    person = ratings.person_names[ratings.person_indices[index]]
    car = ratings.car_names[ratings.car_indices[index]]
    return shorten_text(person), shorten_text(car), _format_score(ratings.scores[index])


def _format_score(score: Any) -> str:
    return format_decimal(Decimal(int(score)) / SCORE_SCALE)
