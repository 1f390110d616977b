"""Recommendations and predictions for one person."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np
from django.db.models import Exists, OuterRef, QuerySet
from django.utils.translation import gettext as _

from ratings import engine, snapshot
from ratings.constants import SCORE_SCALE
from ratings.db.pagination import load_objects
from ratings.engine.data.matrix import MISSING_INDEX, Int64Array
from ratings.engine.ranking.recommendation import DEFAULT_TOP_N, ExplainedPrediction
from ratings.models import Car, Person

if TYPE_CHECKING:
    from ratings.engine.gaussian_process.posterior import GaussianProcessPosterior
    from ratings.engine.gaussian_process.prior import GaussianProcessPrior

type Recommendation = ExplainedPrediction[Car, Person]


@dataclass(frozen=True)
class EmptyListReason:
    code: str
    message: str
    # A rated car for which the Why page can compare a prediction with the rating.
    example_car: Car | None = None

    def __str__(self) -> str:
        return self.message


def recommend(
    person: Person, limit: int = DEFAULT_TOP_N, among: QuerySet[Car] | None = None
) -> list[Recommendation]:
    """Return the best available cars of `among` that `person` has not rated, best first."""
    state, prior = snapshot.get_snapshot(), snapshot.get_prior()
    arguments = (
        prior,
        person.pk,
        limit,
        np.isin(prior.car_ids, fetch_candidate_ids(among)).tobytes(),
    )
    # Long lists are not cached, to bound the memory.
    if limit > DEFAULT_TOP_N:
        return build_recommendations(_rank_cars(state, *arguments))
    return build_recommendations(state.memoize(_rank_cars, *arguments))


def recommend_for_visitor(
    scores: Mapping[int, Decimal], limit: int = DEFAULT_TOP_N, among: QuerySet[Car] | None = None
) -> list[Recommendation]:
    """Return what `recommend` would for a hidden member with these `scores`, by car id."""
    car_ids = sorted(scores)
    posterior = engine.posterior.GaussianProcessPosterior(
        snapshot.get_prior(),
        MISSING_INDEX,
        np.array(car_ids, np.int64),
        np.array([round(scores[car_id] * SCORE_SCALE) for car_id in car_ids], np.int16),
    )
    predictions = engine.top_n.recommend_top_n(posterior, limit, fetch_candidate_ids(among))
    return build_recommendations(predictions)


def predict_cars(person: Person, cars: Sequence[Car]) -> dict[int, Recommendation]:
    """Return predictions by car id, omitting the `cars` that are rated or not predictable."""
    (posterior,) = build_posteriors([person])
    indices = engine.top_n.find_candidates(posterior.prior, np.array([car.pk for car in cars]))
    car_ids = np.setdiff1d(posterior.prior.car_ids[indices], posterior.car_ids)
    predictions = engine.explanation.explain_predictions(posterior, car_ids)
    return {prediction.car.pk: prediction for prediction in build_recommendations(predictions)}


def predict(person: Person, car: Car) -> Recommendation | None:
    return predict_cars(person, [car]).get(car.pk)


def explain_empty_recommendations(
    person: Person, among: QuerySet[Car] | None = None
) -> EmptyListReason:
    if not Car.objects.exists():
        return EmptyListReason("no_cars", _("There are no cars yet."))
    unrated = Car.objects.filter(~Exists(person.ratings.filter(car=OuterRef("pk"))))
    if not unrated.exists():
        message = _("Every car is rated already, so there is nothing left to recommend.")
        return EmptyListReason("all_rated", message, _find_example_car())
    unrated = unrated.filter(available=True)
    if not unrated.exists():
        return EmptyListReason("unavailable", _("None of the cars still to rate is available."))
    if among is not None and not unrated.filter(pk__in=among.values("pk")).exists():
        message = _("None of the cars still to rate is among those asked for.")
        return EmptyListReason("filtered", message)
    message = _("Nobody has rated the remaining cars yet, so there is nothing to go on.")
    return EmptyListReason("no_ratings", message)


def build_posteriors(people: Sequence[Person]) -> Iterator[GaussianProcessPosterior]:
    prior, person_ids = snapshot.get_prior(), [person.pk for person in people]
    counts, *columns = snapshot.fetch_ratings(person_ids)
    car_ids, scores = (np.split(column, counts.cumsum()[:-1]) for column in columns)
    for ratings in zip(person_ids, car_ids, scores, strict=True):
        yield engine.posterior.GaussianProcessPosterior(prior, *ratings)


def fetch_candidate_ids(among: QuerySet[Car] | None) -> Int64Array:
    return snapshot.fetch_ids((Car.objects if among is None else among).filter(available=True))


def build_recommendations(
    predictions: Sequence[ExplainedPrediction[int, int]],
) -> list[Recommendation]:
    """Replace ids by model instances, omitting those deleted or hidden since the snapshot."""
    car_ids = {liked.item for prediction in predictions for liked in prediction.liked}
    cars = load_objects(Car.objects.all(), car_ids | {prediction.car for prediction in predictions})
    people = load_objects(
        Person.objects.exclude_hidden().select_labels(),
        {neighbour.item for prediction in predictions for neighbour in prediction.neighbours},
    )
    return [
        prediction.resolve_ids(cars, people) for prediction in predictions if prediction.car in cars
    ]


def _rank_cars(
    _state: snapshot.Snapshot, prior: GaussianProcessPrior, person_id: int, limit: int, mask: bytes
) -> list[ExplainedPrediction[int, int]]:
    """`mask` has one byte for each of `prior.car_ids`: whether that car may be listed."""
    ratings = snapshot.fetch_rating_triples([person_id])
    posterior = engine.posterior.GaussianProcessPosterior(
        prior, person_id, ratings.cars, ratings.scores
    )
    return engine.top_n.recommend_top_n(posterior, limit, prior.car_ids[np.frombuffer(mask, bool)])


def _find_example_car() -> Car | None:
    """Return the most rated car, if it has at least two ratings."""
    matrix = snapshot.get_matrix()
    if matrix.counts.max(initial=0) < 2:
        return None
    return Car.objects.filter(pk=matrix.car_ids[matrix.counts.argmax()]).first()
