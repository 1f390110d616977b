"""Ratings in coordinate (COO) form."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ratings.engine.data.matrix import (
    IdArray,
    Int64Array,
    QueryBatch,
    RatingMatrix,
    ScoreArray,
    compute_indptr,
)


class RatingTriples(NamedTuple):
    """Parallel arrays of person ids, car ids and scores in hundredths. No pair is repeated."""

    people: IdArray
    cars: IdArray
    scores: ScoreArray

    @classmethod
    def from_matrix(cls, matrix: RatingMatrix, person_ids: IdArray | None = None) -> Self:
        """Return the ratings of `person_ids`, or by default of everyone."""
        matrix = matrix.compact_storage()
        entries: Any = slice(None)
        if person_ids is not None:
            entries = np.isin(matrix.person_ids, person_ids)[matrix.person_indices]
        car_ids = matrix.car_ids.repeat(matrix.counts)[entries]
        return cls(
            matrix.person_ids[matrix.person_indices[entries]], car_ids, matrix.scores[entries]
        )

    def select_rows(self, selector: NDArray[Any]) -> RatingTriples:
        """`selector` is a boolean mask or an array of indices."""
        return RatingTriples(*(array[selector] for array in self))

    def find_person_indices(self, person_ids: IdArray) -> tuple[Int64Array, Int64Array]:
        """Return the rating counts of ascending `person_ids`, and their rows by person and car."""
        rows = np.flatnonzero(np.isin(self.people, person_ids))
        rows = rows[np.lexsort((self.cars[rows], self.people[rows]))]
        person_indices = np.searchsorted(person_ids, self.people[rows])
        return np.bincount(person_indices, minlength=len(person_ids)), rows

    def iter_by_person(self, person_ids: IdArray) -> Iterator[tuple[int, IdArray, ScoreArray]]:
        """Yield each of ascending `person_ids`, with that person's car ids and scores."""
        counts, rows = self.find_person_indices(person_ids)
        bounds = pairwise(compute_indptr(counts))
        for person_id, (start, end) in zip(person_ids.tolist(), bounds, strict=True):
            yield person_id, self.cars[rows[start:end]], self.scores[rows[start:end]]

    def build_queries(self, matrix: RatingMatrix, person_ids: IdArray) -> QueryBatch:
        counts, rows = self.find_person_indices(person_ids)
        return matrix.build_queries(person_ids, counts, self.cars[rows], self.scores[rows])
