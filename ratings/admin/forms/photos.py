"""The preview of a photo upload, in which the organiser confirms each file's car."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.http import QueryDict
from django.utils.translation import gettext as _

from ratings.models import Car
from ratings.services.photo_batches import CarMatcher, StagedFile
from ratings.utils.names import normalize_query


@dataclass
class PhotoRow:
    index: int
    file_name: str
    # An empty `car_name` skips the file.
    car_name: str = ""
    car: Car | None = None
    warning: str = ""
    error: str = ""


def suggest_rows(files: Sequence[StagedFile]) -> list[PhotoRow]:
    """Return a row for each valid file. Of several files for one car, an exact match wins."""
    matcher, rows = CarMatcher(), _build_rows(files)
    matches = [(match, row) for row in rows if (match := matcher.match_file_name(row.file_name))]
    cars = Car.objects.in_bulk([match.car_id for match, _row in matches])
    for match, row in sorted(matches, key=lambda pair: not pair[0].is_exact):
        if car := cars.pop(match.car_id, None):
            row.car, row.car_name = car, car.name
            row.warning = "" if match.is_exact else _("The name is not an exact match. Check it.")
        else:
            row.warning = _("Skipped: another file matches %(car)s.")
            row.warning %= {"car": matcher.names[match.car_id]}
    for row in rows:
        if not row.car and not row.warning:
            row.warning = _("No car matches this name. Choose one, or leave it empty to skip.")
    return rows


def parse_rows(files: Sequence[StagedFile], data: QueryDict) -> list[PhotoRow]:
    """Return the submitted rows, with `error` set on those that cannot be saved.

    `data["replaces"]` lists the versions of the existing photos that the page displayed.
    """
    rows, used_keys = _build_rows(files), set()
    for row in rows:
        row.car_name = data.get(f"car-{row.index}", "").strip()
    keys = [normalize_query(row.car_name) for row in rows]
    cars = Car.objects.in_bulk(keys, field_name="key")
    for row, key in zip(rows, keys, strict=True):
        if not row.car_name:
            continue
        row.car = cars.get(key)
        if not row.car:
            row.error = _("There is no car with this name. Choose one, or leave it empty to skip.")
        elif key in used_keys:
            row.error = _("A car has one photo, and another file is already assigned to this car.")
        elif row.car.photo_version not in ["", *data.getlist("replaces")]:
            row.error = _("This car already has a photo. Save again to replace it.")
        used_keys.add(key)
    return rows


def _build_rows(files: Sequence[StagedFile]) -> list[PhotoRow]:
    return [PhotoRow(index, file.name) for index, file in enumerate(files) if not file.error]
