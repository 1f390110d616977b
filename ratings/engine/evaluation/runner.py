"""Holdout evaluation of the code that the pages run, against simple baselines."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ratings.constants import MAX_SCORE, SCORE_SCALE
from ratings.engine.data.dataset import RatingTriples
from ratings.engine.data.matrix import (
    MISSING_INDEX,
    Float64Array,
    Int64Array,
    RatingMatrix,
    find_indices,
)
from ratings.engine.evaluation import metrics
from ratings.engine.evaluation.splitting import HoldoutSplit
from ratings.engine.gaussian_process.fitting import fit_prior
from ratings.engine.gaussian_process.posterior import GaussianProcessPosterior
from ratings.engine.gaussian_process.prior import NO_TAGS
from ratings.engine.ranking.neighbourhood import Neighbourhood
from ratings.engine.ranking.recommendation import DEFAULT_TOP_N
from ratings.engine.ranking.top_n import select_top_n
from ratings.utils.progress import ProgressCallback, ignore_progress

# One person costs O(training ratings), so the sample size is this budget over their number.
SAMPLE_BUDGET = 2_000_000_000
MIN_SAMPLE_SIZE, MAX_SAMPLE_SIZE = 500, 2000


class EvaluationReport(NamedTuple):
    """The figures of the `evaluate` command. docs/python.md lists the keys of each dict."""

    # The people with test ratings, and how many of them the list and neighbour metrics cover.
    person_count: int
    sample_size: int
    errors: dict[str, metrics.PredictionError]
    # The fraction of the test ratings inside their 80% interval.
    interval_coverage: float
    # Of the reduction in squared error from the car's average; None with too few people.
    z_score: float | None
    lists: dict[str, metrics.ListQuality]
    neighbour_errors: dict[str, metrics.NeighbourError]
    neighbour_recall: dict[str, float]


class EvaluationResult(NamedTuple):
    report: EvaluationReport
    # The test ratings that were predicted, and (predicted, low, high) in points for each.
    test: RatingTriples
    predictions: Float64Array
    # The recommended car ids, by person id.
    top_lists: dict[int, Int64Array]


def evaluate_holdout(
    split: HoldoutSplit,
    seed: int,
    tags: RatingMatrix = NO_TAGS,
    *,
    predict_all: bool = False,
    list_all: bool = False,
    out_of: float = MAX_SCORE,
    progress: ProgressCallback = ignore_progress,
) -> EvaluationResult:
    """Fit to `split.train`, and evaluate on `split.test` for a sample of people drawn by `seed`.

    `predict_all` and `list_all` extend the predictions and the lists to everyone in the test set.
    The report's errors are on the scale 0 to `out_of`.
    """
    matrix = RatingMatrix.from_coo(*split.train)
    prior, all_ids = fit_prior(matrix, tags), np.unique(split.test.people)
    sample_size = np.clip(SAMPLE_BUDGET // matrix.size, MIN_SAMPLE_SIZE, MAX_SAMPLE_SIZE)
    sample_ids = np.sort(np.random.default_rng(seed).permutation(all_ids)[:sample_size])
    person_ids = all_ids if predict_all or list_all else sample_ids
    listed_ids = set((all_ids if list_all else sample_ids).tolist())

    rows, weighted_means, top_lists = [], [], {}
    for train_row, (person_id, car_ids, _scores) in zip(
        split.train.iter_by_person(person_ids), split.test.iter_by_person(person_ids), strict=True
    ):
        posterior = GaussianProcessPosterior(prior, *train_row)
        estimate = posterior.predict_distribution(find_indices(prior.car_ids, car_ids))
        rows.append(np.column_stack([estimate.predicted, estimate.low, estimate.high]))
        neighbourhood = Neighbourhood(posterior)
        weighted_means += [raters.compute_mean() for raters in neighbourhood.weight_raters(car_ids)]
        if person_id in listed_ids:
            top_lists[person_id] = select_top_n(posterior, DEFAULT_TOP_N)
        progress(len(rows), len(person_ids))

    test_counts, test_indices = split.test.find_person_indices(person_ids)
    test, predictions = split.test.select_rows(test_indices), np.vstack(rows)
    actual, (predicted, low, high) = test.scores / SCORE_SCALE, predictions.T
    cars, (counts, sums, _square_sums) = find_indices(matrix.car_ids, test.cars), matrix.moments
    averages = np.append(sums / counts, sums.sum() / matrix.size)[cars] / SCORE_SCALE
    weighted, scale = np.array(weighted_means, float), out_of / MAX_SCORE
    estimates = {
        "recommendations": (
            predicted,
            prior.is_predictable[find_indices(prior.car_ids, test.cars)],
        ),
        "weighted_mean": (np.where(np.isnan(weighted), averages, weighted), ~np.isnan(weighted)),
        "car_average": (averages, cars != MISSING_INDEX),
    }
    lists = {
        "recommendations": map(top_lists.__getitem__, sample_ids.tolist()),
        "most_rated": _recommend_most_rated(matrix, split.train, sample_ids),
    }
    # One person's errors are correlated, so the z-test is over people, not ratings.
    improvements = np.bincount(
        np.repeat(np.arange(len(person_ids)), test_counts),
        (averages - actual) ** 2 - (predicted - actual) ** 2,
    )
    pairs: Iterator[tuple[Any, Any]] = zip(split.train, split.test, strict=True)
    all_ratings = RatingTriples._make(np.append(*arrays) for arrays in pairs)
    report = EvaluationReport(
        person_count=len(all_ids),
        sample_size=len(sample_ids),
        errors={
            name: metrics.compute_prediction_error((values - actual) * scale, has_data)
            for name, (values, has_data) in estimates.items()
        },
        interval_coverage=float(((low <= actual) & (actual <= high)).mean()),
        z_score=metrics.compute_z_score(improvements),
        lists={
            name: metrics.compute_list_quality(car_lists, split.test, sample_ids)
            for name, car_lists in lists.items()
        },
        neighbour_errors=metrics.compute_neighbour_errors(matrix, split, sample_ids, scale),
        neighbour_recall=metrics.compute_neighbour_recall(all_ratings, seed),
    )
    return EvaluationResult(report, test, predictions, top_lists)


def _recommend_most_rated(
    matrix: RatingMatrix, train: RatingTriples, person_ids: Int64Array
) -> Iterator[Int64Array]:
    ranked_ids = matrix.car_ids[np.argsort(-matrix.counts, kind="stable")]
    for _person_id, rated_ids, _scores in train.iter_by_person(person_ids):
        candidates = ranked_ids[: DEFAULT_TOP_N + len(rated_ids)]
        yield candidates[~np.isin(candidates, rated_ids)][:DEFAULT_TOP_N]
