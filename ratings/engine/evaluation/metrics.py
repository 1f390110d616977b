"""Metrics of predictions, top-N lists and neighbour lists against held-out ratings."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ratings.constants import SCORE_SCALE
from ratings.engine.data.dataset import RatingTriples
from ratings.engine.data.matrix import MISSING_INDEX, Float64Array, Int64Array, RatingMatrix
from ratings.engine.evaluation.splitting import HoldoutSplit
from ratings.engine.knn.brute_force import compute_pair_sums
from ratings.engine.knn.search import find_top_k
from ratings.engine.measures import Measure

# In hundredths. A car scored under MIN_LIKED_SCORE is disliked.
MIN_FAVOURITE_SCORE, MIN_LIKED_SCORE = 400, 300
MIN_Z_TEST_SIZE = 10
NEIGHBOUR_COUNT = 10
# The key of a metric for a randomly chosen person, beside those of the measures.
RANDOM_NEIGHBOUR = "anyone"

# Neighbour recall is measured on RECALL_TRIAL_COUNT random clubs of up to MAX_CLUB_SIZE people.
RECALL_K, RECALL_TRIAL_COUNT = 5, 50
MIN_CLUB_SIZE, MAX_CLUB_SIZE, MIN_RECALL_CAR_COUNT = 15, 30, 6
# It uses the cars with at least MIN_RATER_FRACTION of the most rated car's raters, and the people
# who rated at least MIN_COMPLETENESS of those cars.
MIN_RATER_FRACTION, MIN_COMPLETENESS = 0.1, 0.9


class PredictionError(NamedTuple):
    rmse: float
    mae: float
    # The fraction of the test ratings for which the method has data. The rest get a fallback.
    coverage: float


class ListQuality(NamedTuple):
    # Of the people with a favourite in the test set, the fraction whose list holds one.
    hit_rate: float | None
    # Of the listed cars that have a test rating, the fraction that are disliked.
    disliked: float | None


class NeighbourError(NamedTuple):
    """Test ratings against the neighbours' training ratings of the same cars."""

    rms_difference: float | None
    comparison_count: int


def compute_prediction_error(errors: Float64Array, has_data: NDArray[np.bool_]) -> PredictionError:
    rmse, mae = np.sqrt((errors**2).mean()), abs(errors).mean()
    return PredictionError(float(rmse), float(mae), float(has_data.mean()))


def compute_list_quality(
    lists: Iterable[Int64Array], test: RatingTriples, person_ids: Int64Array
) -> ListQuality:
    """`lists` holds the recommended car ids of each of the ascending `person_ids`."""
    hits, dislikes = [], []
    for listed, (_id, car_ids, scores) in zip(lists, test.iter_by_person(person_ids), strict=True):
        listed_scores = scores[np.isin(car_ids, listed)]
        dislikes += (listed_scores < MIN_LIKED_SCORE).tolist()
        if scores.max() >= MIN_FAVOURITE_SCORE:
            hits.append(listed_scores.max(initial=0) >= MIN_FAVOURITE_SCORE)
    return ListQuality(*(float(np.mean(flags)) if flags else None for flags in (hits, dislikes)))


def compute_z_score(differences: NDArray[np.number]) -> float | None:
    """Return the mean of the paired `differences` over its standard error; None if too few."""
    if len(differences) < MIN_Z_TEST_SIZE:
        return None
    standard_error = max(differences.std(ddof=1), 1e-9) / np.sqrt(len(differences))
    return float(differences.mean() / standard_error)


def compute_neighbour_errors(
    matrix: RatingMatrix, split: HoldoutSplit, person_ids: Int64Array, scale: float
) -> dict[str, NeighbourError]:
    """Find neighbours in the training `matrix` by each measure, and score them on the test set.

    Differences in points are multiplied by `scale`.
    """
    train, test = (ratings.build_queries(matrix, person_ids) for ratings in split)
    totals: dict[str, tuple[int, int]] = {}
    for measure in Measure:
        neighbours = find_top_k(matrix, train, measure, NEIGHBOUR_COUNT).neighbour_indices
        count, _x, _y, xx, yy, xy = compute_pair_sums(matrix, test, neighbours).sum((0, 1))
        totals[measure.value] = count, xx - 2 * xy + yy
    (counts, y, yy), x = matrix.moments[:, test.car_indices], test.scores.astype(np.int64)
    totals[RANDOM_NEIGHBOUR] = counts.sum(), (counts * x * x - 2 * x * y + yy).sum()
    return {
        name: NeighbourError(
            float(np.sqrt(ssd / count) / SCORE_SCALE * scale) if count else None, int(count)
        )
        for name, (count, ssd) in totals.items()
    }


def compute_neighbour_recall(ratings: RatingTriples, seed: int) -> dict[str, float]:
    """Return each measure's recall@5 when half of each nearly complete row is held out.

    The true neighbours have the least mean squared difference on the whole rows, which is the
    order of the Euclidean score on a complete table. The result is empty with too few such rows.
    """
    table, rng = _build_complete_table(ratings), np.random.default_rng(seed)
    if len(table) < MIN_CLUB_SIZE or table.shape[1] < MIN_RECALL_CAR_COUNT:
        return {}
    recalls: dict[str, list[float]] = {name: [] for name in (*map(str, Measure), RANDOM_NEIGHBOUR)}
    for _ in range(RECALL_TRIAL_COUNT):
        club = table[rng.choice(len(table), min(len(table), MAX_CLUB_SIZE), replace=False)]
        distances = np.nanmean((club[:, None] - club) ** 2, axis=2)
        np.fill_diagonal(distances, np.inf)
        # Everyone tied with the fifth counts as a true neighbour.
        is_true = distances <= np.sort(distances)[:, RECALL_K - 1, None]
        is_train = rng.permuted(np.indices(club.shape)[1] % 2 == 0, axis=1) & np.isfinite(club)
        rows, columns = np.nonzero(is_train)
        train = RatingTriples(rows, columns, club[is_train].astype(np.int16))
        matrix = RatingMatrix.from_coo(*train)
        queries = train.build_queries(matrix, matrix.person_ids)
        for measure in Measure:
            neighbours = find_top_k(matrix, queries, measure, RECALL_K).neighbour_indices
            hits = np.take_along_axis(is_true, neighbours, 1) & (neighbours != MISSING_INDEX)
            recalls[measure].append(hits.mean())
        recalls[RANDOM_NEIGHBOUR].append(is_true.sum(axis=1).mean() / (len(club) - 1))
    return {name: float(np.mean(values)) for name, values in recalls.items()}


def _build_complete_table(ratings: RatingTriples) -> Float64Array:
    """Return the nearly complete rows as people × cars, in hundredths, with NaN for no rating."""
    car_ids, counts = np.unique(ratings.cars, return_counts=True)
    car_ids = car_ids[counts >= MIN_RATER_FRACTION * counts.max()]
    ratings = ratings.select_rows(np.isin(ratings.cars, car_ids))
    person_ids, counts = np.unique(ratings.people, return_counts=True)
    person_ids = person_ids[counts >= MIN_COMPLETENESS * len(car_ids)]
    people, cars, scores = ratings.select_rows(np.isin(ratings.people, person_ids))
    table = np.full((len(person_ids), len(car_ids)), np.nan)
    table[person_ids.searchsorted(people), car_ids.searchsorted(cars)] = scores
    return table
