"""Attaches reasons to predictions: the closest neighbours' scores, and the person's liked cars."""

from decimal import Decimal

import numpy as np

from ratings.constants import SCORE_SCALE
from ratings.engine.data.matrix import IndexArray, Int64Array, find_indices
from ratings.engine.gaussian_process.posterior import (
    GaussianProcessPosterior,
    PredictiveDistribution,
)
from ratings.engine.ranking.neighbourhood import Neighbourhood
from ratings.engine.ranking.recommendation import (
    MAX_REASON_COUNT,
    MIN_CONTRIBUTION,
    ExplainedPrediction,
    LikedCar,
)

# A liked car is specific to a prediction if its β exceeds the mean β by this factor, and shared
# raters or tags add this much to the covariance of the two cars. Less is rounding error.
MIN_SPECIFIC_RATIO, MIN_SPECIFIC_COVARIANCE = 1.25, 1e-6


def explain_predictions(
    posterior: GaussianProcessPosterior,
    car_ids: Int64Array,
    neighbourhood: Neighbourhood | None = None,
) -> list[ExplainedPrediction[int, int]]:
    """Predict and explain each of `car_ids`, which `posterior` must hold no rating of.

    For a leave-one-out `posterior`, pass the `neighbourhood` of the complete one, so that the
    matches are those shown everywhere else.
    """
    if not len(car_ids):
        return []
    prior, cars = posterior.prior, find_indices(posterior.prior.car_ids, car_ids)
    distribution, baselines = posterior.predict_distribution(cars), posterior.get_baselines(cars)
    neighbours = (neighbourhood or Neighbourhood(posterior)).find_closest_raters(
        car_ids, distribution.predicted
    )
    liked = _find_liked_cars(posterior, cars, distribution)
    _counts, score_sums, _square_sums = prior.matrix.moments
    score_sums = np.append(score_sums, 0)[find_indices(prior.matrix.car_ids, car_ids)].tolist()
    rater_counts = posterior.kernel.rater_counts[cars].astype(int).tolist()
    return [
        ExplainedPrediction(
            car=int(car_ids[row]),
            predicted=predicted,
            low=float(distribution.low[row]),
            high=float(distribution.high[row]),
            site_average=prior.bias.mean / SCORE_SCALE,
            average=float(baselines[row]),
            habit=posterior.person_bias,
            rater_count=count,
            rater_mean=score_sums[row] / count / SCORE_SCALE if count else None,
            neighbours=neighbours[row],
            liked=liked[row],
        )
        for row, (predicted, count) in enumerate(
            zip(distribution.predicted.tolist(), rater_counts, strict=True)
        )
    ]


def _find_liked_cars(
    posterior: GaussianProcessPosterior, cars: IndexArray, distribution: PredictiveDistribution
) -> list[list[LikedCar[int]]]:
    """For each of `cars`, return the liked cars with the largest positive contributions.

    A car is liked if its score is above its baseline, and at least the person's mean.
    """
    car_ids, scores = posterior.car_ids.tolist(), posterior.scores.tolist()
    beta, weights = distribution.beta, posterior.prior.hyperparameters
    is_liked = posterior.scores.astype(int) * len(scores) >= sum(scores)
    contributions = beta * (posterior.deviations.clip(0) * is_liked)
    largest = np.argsort(-contributions, axis=1, kind="stable")[:, :MAX_REASON_COUNT]
    is_specific = beta * len(scores) > MIN_SPECIFIC_RATIO * beta.sum(axis=1, keepdims=True)
    linear_terms = posterior.kernel.compute_linear_terms(cars, posterior.rated_cars, weights)
    is_specific &= distribution.covariance - linear_terms > MIN_SPECIFIC_COVARIANCE
    return [
        [
            LikedCar(
                car_ids[index], Decimal(scores[index]) / SCORE_SCALE, bool(is_specific[row, index])
            )
            for index in indices
            if contributions[row, index] >= MIN_CONTRIBUTION
        ]
        for row, indices in enumerate(largest.tolist())
    ]
