"""A prediction with the arithmetic behind it. Every `Decimal` here is rounded as displayed."""

from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ratings import engine
from ratings.constants import SCORE_SCALE
from ratings.db.pagination import load_objects
from ratings.engine.data.matrix import Int64Array, find_indices
from ratings.engine.ranking.recommendation import MIN_CONTRIBUTION, Part
from ratings.models import Car, Person
from ratings.recommendations.individual import (
    Recommendation,
    build_posteriors,
    build_recommendations,
)
from ratings.utils.rounding import round_half_up

if TYPE_CHECKING:
    from ratings.engine.gaussian_process.posterior import GaussianProcessPosterior
    from ratings.engine.ranking.neighbourhood import WeightedRaters

MAX_TABLE_ROW_COUNT = 8
# Weights have this many decimal places, or more until the largest has this many significant digits.
WEIGHT_DIGITS = 4


class Contribution(NamedTuple):
    """One term of β · y: β × (`score` − `baseline`), in points."""

    car: Car
    score: Decimal
    baseline: float
    points: Decimal
    # β < 0: a score below the baseline raises the prediction.
    is_inverse: bool


class WeightedScore(NamedTuple):
    person: Person
    weight: Decimal
    score: Decimal
    product: Decimal


class WeightedMean(NamedTuple):
    """The article's prediction: Σ weight × score / Σ weight, with the Euclidean score as weight."""

    # The largest weights. The other raters are summed in the `other_` fields.
    rows: list[WeightedScore]
    other_count: int
    other_weight: Decimal
    other_product: Decimal
    decimal_places: int

    @property
    def total_weight(self) -> Decimal:
        return sum((row.weight for row in self.rows), self.other_weight)

    @property
    def total_product(self) -> Decimal:
        return sum((row.product for row in self.rows), self.other_product)

    @property
    def mean(self) -> Decimal:
        return round_half_up(self.total_product / self.total_weight, 2)


@dataclass(frozen=True)
class Explanation:
    prediction: Recommendation
    # The person's own rating of the car, which `prediction` does not use.
    rating: Decimal | None
    other_rating_count: int
    # The largest, and those of `prediction.liked`; in descending order.
    contributions: list[Contribution]
    weighted_mean: WeightedMean | None

    @property
    def is_rating_in_range(self) -> bool:
        low, high = round_half_up(self.prediction.low, 1), round_half_up(self.prediction.high, 1)
        return self.rating is not None and low <= self.rating <= high

    @property
    def has_inverse_contribution(self) -> bool:
        return any(contribution.is_inverse for contribution in self.contributions)

    @property
    def total_contribution(self) -> Decimal:
        changes = (step.change for step in self.prediction.steps if step.part != Part.CAR)
        return sum(changes, Decimal())

    @property
    def unlisted_contribution(self) -> Decimal:
        return self.total_contribution - sum(row.points for row in self.contributions)


def explain_prediction(person: Person, car: Car) -> Explanation | None:
    """Return None if the model has no data on `car` besides the rating of `person`."""
    (complete,) = build_posteriors([person])
    posterior, car_ids = complete.exclude_rating(car.pk), np.array([car.pk])
    neighbourhood = engine.neighbourhood.Neighbourhood(complete)
    if not len(engine.top_n.find_candidates(posterior.prior, car_ids)):
        return None
    predictions = engine.explanation.explain_predictions(posterior, car_ids, neighbourhood)
    if not (prediction := next(iter(build_recommendations(predictions)), None)):
        return None
    scores = dict(zip(complete.car_ids.tolist(), complete.scores.tolist(), strict=True))
    (raters,) = neighbourhood.weight_raters(car_ids)
    return Explanation(
        prediction=prediction,
        rating=Decimal(scores[car.pk]) / SCORE_SCALE if car.pk in scores else None,
        other_rating_count=len(posterior.scores),
        contributions=_list_contributions(posterior, prediction),
        weighted_mean=_build_weighted_mean(raters, complete.prior.matrix.person_ids),
    )


def _list_contributions(
    posterior: GaussianProcessPosterior, prediction: Recommendation
) -> list[Contribution]:
    car_index = find_indices(posterior.prior.car_ids, np.array([prediction.car.pk]))
    (beta,) = posterior.predict_distribution(car_index).beta
    points, baselines = beta * posterior.deviations, posterior.get_baselines(posterior.rated_cars)
    is_listed = np.isin(posterior.car_ids, [liked.item.pk for liked in prediction.liked])
    is_listed[np.argsort(-abs(points), kind="stable")[:MAX_TABLE_ROW_COUNT]] = True
    indices = np.flatnonzero(is_listed & (abs(points) >= MIN_CONTRIBUTION))
    cars = load_objects(Car.objects.only("name"), posterior.car_ids[indices])
    return [
        Contribution(
            car=cars[car_id],
            score=Decimal(int(posterior.scores[index])) / SCORE_SCALE,
            baseline=float(baselines[index]),
            points=round_half_up(float(points[index]), prediction.decimal_places),
            is_inverse=bool(beta[index] < 0),
        )
        for index in indices[np.argsort(-points[indices], kind="stable")]
        if (car_id := int(posterior.car_ids[index])) in cars
    ]


def _build_weighted_mean(raters: WeightedRaters, person_ids: Int64Array) -> WeightedMean | None:
    if not raters.weights.any():
        return None
    weights, scores = raters.weights.copy(), raters.scores / SCORE_SCALE
    digits = WEIGHT_DIGITS + max(-1 - Decimal(weights.max()).adjusted(), 0)
    cutoff = np.sort(weights)[-MAX_TABLE_ROW_COUNT:][0]
    indices = np.flatnonzero((weights >= cutoff) & (weights > 0))
    indices = indices[np.argsort(-weights[indices], kind="stable")[:MAX_TABLE_ROW_COUNT]]
    ids = person_ids[raters.person_indices[indices]].tolist()
    people, rows = load_objects(Person.objects.exclude_hidden().select_labels(), ids), []
    for index, person_id in zip(indices, ids, strict=True):
        if person_id in people:
            weight, score = (
                round_half_up(float(weights[index]), digits),
                Decimal(str(scores[index])),
            )
            rows.append(
                WeightedScore(
                    people[person_id], weight, score, round_half_up(weight * score, digits)
                )
            )
            weights[index] = 0
    return WeightedMean(
        rows=rows,
        other_count=int(np.count_nonzero(weights)),
        other_weight=round_half_up(float(weights.sum()), digits),
        other_product=round_half_up(float(weights @ scores), digits),
        decimal_places=digits,
    )
