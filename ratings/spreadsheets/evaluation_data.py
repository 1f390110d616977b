"""Reads files of ratings and cars into the arrays that `evaluate` takes."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ratings.engine.data.dataset import RatingTriples
from ratings.engine.data.matrix import Int64Array, RatingMatrix
from ratings.engine.evaluation.splitting import HoldoutSplit
from ratings.exceptions import UserError
from ratings.spreadsheets.importer.pipeline import read_cars, read_ratings
from ratings.spreadsheets.options import ImportOptions
from ratings.utils import names


class NameIndex:
    """Assigns ids to names. `names` maps each id to the first spelling of its name."""

    def __init__(self, items: Iterable[tuple[int, str]] = ()) -> None:
        self.names = dict(items)
        self.ids = {names.normalize_name(name): pk for pk, name in self.names.items()}
        self._id_offset = max(self.names, default=0) + 1

    def assign_ids(self, raw_names: Iterable[str]) -> Int64Array:
        ids = []
        for name in raw_names:
            ids.append(
                self.ids.setdefault(names.normalize_name(name), self._id_offset + len(self.ids))
            )
            self.names.setdefault(ids[-1], name)
        return np.array(ids, np.int64)


class NamedSplit(NamedTuple):
    split: HoldoutSplit
    people: NameIndex
    cars: NameIndex
    # The number of ratings in both files. They are removed from the training set.
    duplicate_count: int = 0


def read_split(train_path: Path, test_path: Path, options: ImportOptions) -> NamedSplit:
    """Assign ids as an import of `train_path` would, and spell names as `test_path` does."""
    people, cars, parts = NameIndex(), NameIndex(), []
    for path in train_path, test_path:
        ratings = _read_file(path, read_ratings, options)
        person_ids = people.assign_ids(ratings.person_names)
        car_ids = cars.assign_ids(ratings.car_names)
        people.names.update(zip(person_ids.tolist(), ratings.person_names, strict=True))
        cars.names.update(zip(car_ids.tolist(), ratings.car_names, strict=True))
        parts.append(
            (person_ids[ratings.person_indices], car_ids[ratings.car_indices], ratings.scores)
        )
    train_pairs, test_pairs = (
        person * (max(cars.names) + 1) + car for person, car, _scores in parts
    )
    is_duplicate = np.isin(train_pairs, test_pairs)
    split = HoldoutSplit(
        RatingTriples(*parts[0]).select_rows(~is_duplicate), RatingTriples(*parts[1])
    )
    return NamedSplit(split, people, cars, int(is_duplicate.sum()))


def read_tags(path: Path, cars: NameIndex) -> RatingMatrix:
    """Return a matrix of tags × cars. A car is identified by its id if `cars` has that name."""
    records = _read_file(path, partial(read_cars, known_ids=cars.ids), ImportOptions())
    car_names = [
        record.external_id if record.external_id in cars.ids else record.name for record in records
    ]
    pairs = [
        (tag, name) for record, name in zip(records, car_names, strict=True) for tag in record.tags
    ]
    ids = (
        NameIndex().assign_ids(tag for tag, _car in pairs),
        cars.assign_ids(car for _tag, car in pairs),
    )
    tag_ids, car_ids = np.unique(ids, axis=1)
    return RatingMatrix.from_coo(tag_ids, car_ids, np.zeros_like(tag_ids))


def _read_file[T](
    path: Path, read: Callable[[Path, ImportOptions], T], options: ImportOptions
) -> T:
    """Prefix any error with `path`."""
    try:
        return read(path, options)
    except UserError as error:
        raise UserError(f"{path}: {error}", code=error.code) from error
