"""The tags that a person favours, by a two-sample t-test of the tagged cars against the rest."""

from typing import NamedTuple

import numpy as np

from ratings.constants import SCORE_SCALE
from ratings.engine.data.dataset import RatingTriples
from ratings.engine.data.matrix import (
    MISSING_INDEX,
    Int64Array,
    RatingMatrix,
    ScoreArray,
    find_indices,
)

MIN_GROUP_SIZE = 3
# In points. MIN_STD keeps the t statistic finite for a few identical scores.
MIN_STD, MIN_DIFFERENCE = 0.5, 0.3


class TagPreference(NamedTuple):
    tag_id: int
    car_count: int
    # The person's mean score, in points, for the cars with and without the tag.
    mean: float
    other_mean: float


def find_preferred_tags(
    tags: RatingMatrix, car_ids: Int64Array, scores: ScoreArray
) -> list[TagPreference]:
    """Return the tags with t ≥ √(4 + 2 log T), for T tags tested, by descending t.

    `tags` is tags × cars. `scores` are in hundredths, for the ascending `car_ids`.
    """
    tag_ids, tagged_ids, _zeros = tags.get_derived(RatingTriples.from_matrix)
    indices, points = find_indices(car_ids, tagged_ids), scores / SCORE_SCALE
    is_rated = indices != MISSING_INDEX
    tag_ids, tag_indices = np.unique(tag_ids[is_rated], return_inverse=True)
    counts, sums = np.bincount(tag_indices), np.bincount(tag_indices, points[indices[is_rated]])
    is_testable = np.minimum(counts, len(points) - counts) >= MIN_GROUP_SIZE
    if not is_testable.any():
        return []
    tag_ids, counts, sums = tag_ids[is_testable], counts[is_testable], sums[is_testable]
    other_counts = len(points) - counts
    means, other_means = sums / counts, (points.sum() - sums) / other_counts
    sums_of_squares = points @ points - counts * means**2 - other_counts * other_means**2
    variances = (sums_of_squares / (len(points) - 2)).clip(MIN_STD**2)
    differences = means - other_means
    t = differences / np.sqrt(variances * (1 / counts + 1 / other_counts))
    is_significant = (t >= np.sqrt(4 + 2 * np.log(len(t)))) & (differences >= MIN_DIFFERENCE)
    order = [index for index in np.argsort(-t, kind="stable") if is_significant[index]]
    columns = (column[order].tolist() for column in (tag_ids, counts, means, other_means))
    return [TagPreference(*row) for row in zip(*columns, strict=True)]
