"""Reads ratings keyed by names: nested dicts, rows, or a pandas DataFrame."""

import math
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache
from typing import Any

from ratings.constants import MAX_SCORE, SCORE_SCALE

type Ratings = Mapping[Any, Mapping[Any, Any]] | Iterable[Iterable[Any]]
type Row = tuple[Hashable, Hashable, Any]

# For each role, the column names in order of preference. Each may be followed by "id" or "name".
COLUMN_NAMES = {
    "person": ["person", "user", "member", "customer", "rater", "household", "uid", "name"],
    "car": ["car", "item", "movie", "film", "product", "vehicle", "model", "iid", "title"],
    "score": ["score", "rating", "stars", "value"],
}


class NameIndex:
    """Numbers names from 0, in order of first appearance."""

    def __init__(self) -> None:
        self.ids: dict[Hashable, int] = {}

    def add_name(self, name: Hashable) -> int:
        if name is None or name != name:  # Only NaN differs from itself.
            raise ValueError(f"The name of a person, car or tag must not be missing; got {name!r}.")
        return self.ids.setdefault(name, len(self.ids))

    def get_id(self, name: Hashable) -> int:
        if name not in self.ids:
            raise KeyError(f"{name!r} is not in the ratings.")
        return self.ids[name]


def iter_rows(ratings: Any) -> Iterator[Row]:
    """Yield (person, car, score) for each cell of `ratings`."""
    if isinstance(ratings, Mapping):
        for person, scores in ratings.items():
            yield from ((person, car, score) for car, score in scores.items())
    else:
        yield from iter_records(ratings, ["person", "car", "score"])


def iter_records(rows: Any, roles: list[str]) -> Iterator[Any]:
    """Yield a tuple with a value for each of `roles`, from a DataFrame or an iterable of rows."""
    for row in _read_columns(rows, roles) if hasattr(rows, "columns") else rows:
        is_row = isinstance(row, Iterable) and not isinstance(row, str | Mapping)
        values = tuple(row) if is_row else ()
        if len(values) != len(roles):
            raise ValueError(f"Each row must be ({', '.join(roles)}); got {row!r}.")
        yield values


def iter_table_cells(frame: Any) -> Iterator[Row]:
    """Yield (person, car, score) from a DataFrame of people × cars.

    The people are the first column if it has a person column's name, or if it holds text and the
    index is numeric. Otherwise they are the index.
    """
    first = frame.iloc[:, :1]
    has_text = any(isinstance(value, str) for value in first.to_numpy().flat)
    if "person" in _find_columns(first) or (has_text and _is_numeric(frame.index)):
        frame = frame.set_index(frame.columns[0])
    for car, column in frame.items():
        for person, score in zip(frame.index.tolist(), _read_column(column), strict=True):
            yield person, car, score


def parse_score(score: Any, out_of: float, person: Hashable, car: Hashable) -> float | None:
    """Return `score` as a float from 0 to `out_of`, or None if it is None or NaN."""
    try:
        value = math.nan if score is None else float(score)
    except TypeError, ValueError:
        value = math.inf
    if value < 0 or value > out_of:
        raise ValueError(
            f"{person!r} gave {car!r} {score!r}, but a score must be a number from 0 to "
            f"out_of={out_of:g}."
        )
    return None if math.isnan(value) else value


@lru_cache(maxsize=1024)
def scale_score(score: float, out_of: float) -> int:
    """Convert `score` from the scale 0 to `out_of` to hundredths of the site's scale."""
    scaled = Decimal(str(score)) * MAX_SCORE * SCORE_SCALE / Decimal(str(out_of))
    return int(scaled.to_integral_value(ROUND_HALF_UP))


def _find_columns(frame: Any) -> dict[str, int]:
    """Return the column index of each role for which `frame` has one of `COLUMN_NAMES`."""
    keys = [re.sub(r"[\W_]", "", str(column)).casefold() for column in frame.columns]
    indices = {}
    for role, names in COLUMN_NAMES.items():
        options = (name + suffix for name in names for suffix in ("", "id", "name"))
        if key := next((option for option in options if option in keys), None):
            indices[role] = keys.index(key)
    return indices


def _read_columns(frame: Any, roles: list[str]) -> Any:
    """Return an iterator of tuples, with a value of `frame` for each of `roles`."""
    indices = _find_columns(frame)
    if missing := [role for role in roles if role not in indices]:
        # Fall back to the documented order, unless the car column could hold a table's scores.
        positions = {role: index for index, role in enumerate(roles)}
        is_in_order = len(frame.columns) == len(roles) and indices.items() <= positions.items()
        if not is_in_order or ("score" in missing and _is_numeric(frame.iloc[:, positions["car"]])):
            raise ValueError(
                f"Found no column for {missing} in {frame.columns.tolist()[:10]}. Name the "
                f"columns {roles}, or for people × cars use Recommender.from_table(frame)."
            )
        indices = positions
    return zip(*(_read_column(frame.iloc[:, indices[role]]) for role in roles), strict=True)


def _read_column(column: Any) -> list[Any]:
    """Return Python values, with None for every kind of missing value in pandas."""
    return list(column.astype(object).where(column.notna(), None))


def _is_numeric(column: Any) -> bool:
    return column.infer_objects().dtype.kind in "iuf"
