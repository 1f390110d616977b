"""Top-N selection, reasons, similar cars and tag preferences. Person 0 is the query."""

import tracemalloc

import numpy as np
import pytest

from ratings.engine.analysis.tag_preferences import TagPreference, find_preferred_tags
from ratings.engine.data.dataset import RatingTriples
from ratings.engine.data.matrix import RatingMatrix, find_indices
from ratings.engine.gaussian_process.posterior import GaussianProcessPosterior
from ratings.engine.gaussian_process.prior import GaussianProcessPrior
from ratings.engine.ranking.explanation import explain_predictions
from ratings.engine.ranking.item_similarity import rank_similar_cars
from ratings.engine.ranking.neighbourhood import Neighbourhood
from ratings.engine.ranking.top_n import recommend_top_n, select_top_n
from tests.support.model_oracle import find_good_matches
from tests.support.rating_tables import build_posterior, generate_table, to_tag_matrix

SHAPES = [(60, 12, 0.8), (300, 40, 0.3), (40, 200, 0.2)]
NO_IDS = np.empty(0, np.int64)


@pytest.mark.parametrize("step", [0.01, 1])
@pytest.mark.parametrize("shape", SHAPES)
def test_neighbours_are_five_best_matches_who_rated_the_car(shape, step):
    table = ((generate_table(1, *shape) / step).round() * step).round(2)
    matches = find_good_matches(table, 0)
    predictions = recommend_top_n(build_posterior(table), 1000)
    assert any(prediction.because for prediction in predictions)
    for prediction in predictions:
        scores = table[:, prediction.car]
        closest = [person for person in matches if np.isfinite(scores[person])][:5]
        agreeing = [person for person in closest if abs(scores[person] - prediction.predicted) <= 1]
        assert [neighbour.item for neighbour in prediction.neighbours] == closest
        assert [(neighbour.item, float(neighbour.score)) for neighbour in prediction.because] == [
            (person, scores[person]) for person in agreeing[:3] if len(agreeing) > len(closest) / 2
        ]


@pytest.mark.parametrize("shape", SHAPES)
def test_lowering_a_liked_car_lowers_the_prediction(shape):
    table = generate_table(1, *shape)
    predictions = recommend_top_n(build_posterior(table, is_hidden=True), 5)
    assert any(prediction.liked for prediction in predictions)
    for prediction in predictions:
        for liked in prediction.liked:
            assert float(liked.score) == table[0, liked.item] >= np.nanmean(table[0])
            lowered = table.copy()
            lowered[0, liked.item] -= 1
            posterior = build_posterior(lowered, is_hidden=True)
            (after,) = explain_predictions(posterior, np.array([prediction.car]))
            assert after.predicted < prediction.predicted or after.predicted == 5


def test_random_walk_selects_within_top_quarter():
    table = generate_table(3, 200, 300, np.geomspace(0.02, 0.6, 300))
    posterior = build_posterior(table, is_hidden=True)
    is_rated, query = np.isfinite(table[1:]), np.isfinite(table[0])
    m, cars = is_rated.sum(0), np.flatnonzero(~query & is_rated.any(0))
    predicted = posterior.predict(find_indices(posterior.prior.car_ids, cars))
    pool = np.argsort(-predicted)[: len(cars) // 4]
    person_weights = (is_rated[:, query] @ m[query].clip(1) ** -0.5) ** 3 / is_rated.sum(1) ** 2
    z = (person_weights @ is_rated / (m + 10) ** 0.25)[cars[pool]]
    scores = predicted[pool] + posterior.prior.bias.noise_std / 100 * np.log(z / z.max() + 0.02)
    expected = cars[pool[np.sort(np.argsort(-scores)[:10])]].tolist()

    predictions = recommend_top_n(posterior, 10)
    assert [prediction.car for prediction in predictions] == expected
    assert expected != cars[pool[:10]].tolist()
    assert recommend_top_n(posterior, 3) == predictions[:3]


def test_well_known_cars_with_low_predictions_are_not_listed():
    rng = np.random.default_rng(0)
    is_popular = np.arange(30) < 14
    table = rng.normal(np.where(is_popular, 2.6, 3.6), 0.9, (40, 30)).clip(0, 5).round(1)
    table[rng.random(table.shape) > np.where(is_popular, 0.95, 0.12)] = np.nan
    table[0, :6], table[0, 6:] = 3, np.nan
    posterior = build_posterior(table)
    car_ids = np.setdiff1d(posterior.prior.car_ids, posterior.car_ids)
    predicted = posterior.predict(find_indices(posterior.prior.car_ids, car_ids))
    expected = car_ids[np.argsort(-predicted)[:10]].tolist()
    assert select_top_n(posterior, 10).tolist() == expected
    assert select_top_n(posterior, 10, pool_fraction=1).tolist() != expected


@pytest.mark.parametrize("own_score", [np.nan, 1])
def test_weighted_mean_ignores_own_rating_of_the_car(own_score):
    posterior = build_posterior(np.array([[4, own_score], [4, 5], [3, 2], [np.nan, 0]]))
    (raters,) = Neighbourhood(posterior).weight_raters(np.array([1]))
    assert raters.compute_mean() == pytest.approx((5 + 2 / 2) / 1.5)


def test_similar_cars_ignore_person_bias():
    rng = np.random.default_rng(0)
    preferences = rng.choice([-0.5, 0.5], (300, 1)) * np.tile([1, -1], 10)
    table = rng.normal(2.5 + preferences + rng.normal(0, 0.7, (300, 1)), 0.2).clip(0, 5)
    prior = build_posterior(table).prior
    similarities = rank_similar_cars(prior, 0, 20, NO_IDS)
    assert sorted(similarities) == list(range(2, 20, 2))
    assert similarities[2] == pytest.approx(rank_similar_cars(prior, 2, 20, NO_IDS)[0], abs=1e-5)
    assert max(similarities.values()) < 1


def test_tag_is_preferred_only_if_significant():
    cars, tags = np.arange(10), to_tag_matrix(np.arange(10) < np.array([[4], [2], [9]]))
    assert find_preferred_tags(tags, cars, np.array([500, 450] * 2 + [200, 300] * 3)) == [
        TagPreference(tag_id=0, car_count=4, mean=4.75, other_mean=2.5)
    ]
    assert find_preferred_tags(tags, cars, np.array([500, 100] * 2 + [100, 400] * 3)) == []


def test_memory_is_not_quadratic_in_people_or_cars():
    people = np.repeat(np.arange(150_000), 3)
    cars = (people + np.tile([0, 7, 19], 150_000)) % 5000
    ratings = RatingTriples(people, cars, (people % 11 * 50).astype(np.int16))
    matrix, query = RatingMatrix.from_coo(*ratings), next(ratings.iter_by_person(np.array([0])))
    heavy_query = -1, np.arange(3000), np.full(3000, 400, np.int16)
    # Compilation allocates too, so it is done first.
    recommend_top_n(build_posterior(generate_table(1, *SHAPES[-1])), 10)
    tracemalloc.start()
    prior = GaussianProcessPrior.build(matrix)
    rank_similar_cars(prior, 0, 10, NO_IDS)
    lengths = [
        len(recommend_top_n(GaussianProcessPosterior(prior, *person), 10))
        for person in (query, heavy_query)
    ]
    _current, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert lengths == [10, 10]
    assert peak < 20e6
