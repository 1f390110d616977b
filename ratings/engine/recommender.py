"""The engine keyed by names, for a script or a notebook. It needs no database or settings."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self, cast

import numpy as np
from threadpoolctl import threadpool_limits

from ratings.constants import MAX_SCORE
from ratings.engine.data import named_ratings
from ratings.engine.data.dataset import RatingTriples
from ratings.engine.data.matrix import (
    MISSING_INDEX,
    Float64Array,
    Int64Array,
    RatingMatrix,
    find_indices,
)
from ratings.engine.evaluation import runner
from ratings.engine.evaluation.splitting import HOLDOUT_DIVISOR, split_holdout
from ratings.engine.gaussian_process.fitting import fit_prior
from ratings.engine.gaussian_process.posterior import GaussianProcessPosterior, clip_to_scale
from ratings.engine.gaussian_process.prior import GaussianProcessPrior
from ratings.engine.knn import search
from ratings.engine.measures import Measure
from ratings.engine.ranking.explanation import explain_predictions
from ratings.engine.ranking.neighbourhood import Neighbourhood
from ratings.engine.ranking.recommendation import DEFAULT_TOP_N, ExplainedPrediction
from ratings.engine.ranking.top_n import recommend_top_n

type Tags = Mapping[Any, Iterable[Hashable]]

# The similarity matrix of this many people takes 200 MB.
MAX_MATRIX_PERSON_COUNT = 5000


class Similar(NamedTuple):
    name: Hashable
    match: float
    euclidean: float
    pearson: float | None
    shared: int


class Prediction(NamedTuple):
    car: Hashable
    predicted: float
    low: float
    high: float
    # The scores that agreeing neighbours gave this car, and the person's that raise it most.
    because: dict[Hashable, float]
    liked: dict[Hashable, float]


class SimilarityMatrix(NamedTuple):
    # Shape (people, people), in the order of `names`.
    values: Float64Array
    names: list[Hashable]


def _limit_blas_threads[F: Callable[..., Any]](function: F) -> F:
    """Run `function` with one BLAS thread, and then restore the caller's setting.

    The matrices are small, and busy-waiting BLAS threads make a fit several times slower whenever
    another process needs a core.
    """
    return cast(F, threadpool_limits.wrap(limits=1, user_api="blas")(function))


class Recommender:
    """Takes `{person: {car: score}}`, rows of (person, car, score), or a DataFrame of such rows.

    Scores run from 0 to `out_of`; None and NaN mean "not rated". Of a repeated pair, the last
    score is used. `tags` is `{car: [tag, ...]}`.
    """

    def __init__(
        self, ratings: named_ratings.Ratings, tags: Tags | None = None, out_of: float = MAX_SCORE
    ) -> None:
        if not 0 < out_of < np.inf:
            raise ValueError(f"out_of must be a positive number; got {out_of!r}.")
        self._out_of, self._scale = out_of, out_of / MAX_SCORE
        self._people, self._cars, tag_index = (named_ratings.NameIndex() for _ in range(3))
        scores = {
            (self._people.add_name(person), self._cars.add_name(car)): named_ratings.parse_score(
                score, out_of, person, car
            )
            for person, car, score in named_ratings.iter_rows(ratings)
        }
        self._scores = {pair: score for pair, score in scores.items() if score is not None}
        self._ratings = _build_triples(
            (*pair, named_ratings.scale_score(score, out_of))
            for pair, score in self._scores.items()
        )
        self._matrix = RatingMatrix.from_coo(*self._ratings)
        taggings = _build_triples(
            (tag_index.add_name(tag), self._cars.add_name(car), 0)
            for car, car_tags in ({} if tags is None else tags).items()
            for tag in dict.fromkeys([car_tags] if isinstance(car_tags, str) else car_tags)
        )
        self._tags = RatingMatrix.from_coo(*taggings)
        self._person_names, self._car_names = list(self._people.ids), list(self._cars.ids)

    @classmethod
    def from_table(cls, frame: Any, tags: Tags | None = None, out_of: float = MAX_SCORE) -> Self:
        """Build from a DataFrame with a row for each person and a column for each car."""
        return cls(named_ratings.iter_table_cells(frame), tags, out_of)

    def similar(self, person: Hashable, by: str = "match", limit: int = 20) -> list[Similar]:
        """Return the most similar people, best first. `by` is "match", "euclidean" or "pearson"."""
        queries = self._ratings.build_queries(self._matrix, np.array([self._people.get_id(person)]))
        (neighbours,) = search.find_neighbours(
            self._matrix, queries, _parse_measure(by), _validate_limit(limit)
        )
        return [
            Similar(
                self._person_names[person_id], pair.match, pair.euclidean, pair.pearson, pair.shared
            )
            for person_id, pair in neighbours.items()
        ]

    @_limit_blas_threads
    def recommend(self, person: Hashable, limit: int = DEFAULT_TOP_N) -> list[Prediction]:
        """Return the best cars that `person` has not rated, by descending prediction."""
        posterior = self._build_posterior(person)
        predictions = recommend_top_n(posterior, _validate_limit(limit))
        return [self._attach_names(posterior.person_id, prediction) for prediction in predictions]

    @_limit_blas_threads
    def predict(self, person: Hashable, car: Hashable) -> Prediction:
        """Predict the score of `person` for `car`, without any rating that they gave it."""
        posterior, car_id = self._build_posterior(person), self._cars.get_id(car)
        (prediction,) = explain_predictions(
            posterior.exclude_rating(car_id), np.array([car_id]), Neighbourhood(posterior)
        )
        return self._attach_names(posterior.person_id, prediction)

    @_limit_blas_threads
    def predict_ratings(self, pairs: Any) -> list[float]:
        """Return what `predict` would for each (person, car) of `pairs`, or of a DataFrame.

        For an unknown person or car, return mean + the bias of whichever of the two is known.
        """
        rows = defaultdict(list)
        for index, (person, car) in enumerate(named_ratings.iter_records(pairs, ["person", "car"])):
            car_id = self._cars.ids.get(car, MISSING_INDEX)
            rows[self._people.ids.get(person, MISSING_INDEX)].append((index, car_id))
        predicted = np.empty(sum(map(len, rows.values())))
        for person_ratings in self._ratings.iter_by_person(np.array(sorted(rows), np.int64)):
            posterior = GaussianProcessPosterior(self._prior, *person_ratings)
            indices, car_ids = np.transpose(rows[posterior.person_id])
            predicted[indices] = _predict_with_fallback(posterior, car_ids)
            for index, car_id in rows[posterior.person_id]:
                if (posterior.person_id, car_id) in self._scores:
                    leave_one_out = posterior.exclude_rating(car_id)
                    (predicted[index],) = _predict_with_fallback(leave_one_out, np.array([car_id]))
        return (predicted * self._scale).tolist()  # type: ignore[no-any-return]

    @_limit_blas_threads
    def evaluate_holdout(self, seed: int = 0) -> runner.EvaluationReport:
        """Hold out a random fifth of the ratings, fit to the rest, and return the metrics."""
        if self._matrix.size < HOLDOUT_DIVISOR:
            raise ValueError(
                f"Evaluation needs at least {HOLDOUT_DIVISOR} ratings; got {self._matrix.size}."
            )
        split = split_holdout(RatingTriples.from_matrix(self._matrix), seed)
        return runner.evaluate_holdout(split, seed, self._tags, out_of=self._out_of).report

    def compute_similarity_matrix(self, by: str = "match") -> SimilarityMatrix:
        """Return the measure `by` for every pair of people who have a rating.

        The diagonal is 1. NaN means that the two share no car, or that Pearson is undefined.
        """
        person_ids = self._matrix.person_ids
        if len(person_ids) > MAX_MATRIX_PERSON_COUNT:
            raise ValueError(
                f"A similarity matrix holds at most {MAX_MATRIX_PERSON_COUNT} people; got "
                f"{len(person_ids)}. Use similar(person) for one person at a time."
            )
        queries = self._ratings.build_queries(self._matrix, person_ids)
        values = search.compute_similarities(self._matrix, queries, _parse_measure(by))
        np.fill_diagonal(values, 1)
        return SimilarityMatrix(values, [self._person_names[index] for index in person_ids])

    @cached_property
    def _prior(self) -> GaussianProcessPrior:
        return fit_prior(self._matrix, self._tags)

    def _build_posterior(self, person: Hashable) -> GaussianProcessPosterior:
        (ratings,) = self._ratings.iter_by_person(np.array([self._people.get_id(person)]))
        return GaussianProcessPosterior(self._prior, *ratings)

    def _attach_names(self, person_id: int, result: ExplainedPrediction[int, int]) -> Prediction:
        return Prediction(
            car=self._car_names[result.car],
            predicted=result.predicted * self._scale,
            low=result.low * self._scale,
            high=result.high * self._scale,
            because={
                self._person_names[neighbour.item]: self._scores[neighbour.item, result.car]
                for neighbour in result.because
            },
            liked={
                self._car_names[liked.item]: self._scores[person_id, liked.item]
                for liked in result.liked
            },
        )


def _predict_with_fallback(
    posterior: GaussianProcessPosterior, car_ids: Int64Array
) -> Float64Array:
    cars = find_indices(posterior.prior.car_ids, car_ids)
    fallback = clip_to_scale(posterior.get_baselines(cars) + posterior.person_bias)
    return np.where(car_ids == MISSING_INDEX, fallback, posterior.predict(cars))


def _build_triples(rows: Iterable[tuple[int, int, int]]) -> RatingTriples:
    people, cars, scores = np.array(list(rows), np.int64).reshape(-1, 3).T
    return RatingTriples(people, cars, scores.astype(np.int16))


def _parse_measure(name: str) -> Measure:
    if name not in Measure:
        raise ValueError(f"by must be one of {', '.join(Measure)}; got {name!r}.")
    return Measure(name)


def _validate_limit(limit: int) -> int:
    if limit < 0:
        raise ValueError(f"limit must be 0 or more; got {limit!r}.")
    return limit
