"""The Gaussian process against the dense oracle. Person 0 is the query."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from ratings.engine.data.matrix import RatingMatrix, find_indices
from ratings.engine.gaussian_process import bias as bias_module
from ratings.engine.gaussian_process import gram_matrix
from ratings.engine.gaussian_process import posterior as posterior_module
from ratings.engine.gaussian_process.bias import fit_bias_model
from ratings.engine.gaussian_process.fitting import fit_hyperparameters
from ratings.engine.gaussian_process.hyperparameters import (
    DEFAULT_HYPERPARAMETERS,
    KernelHyperparameters,
)
from ratings.engine.gaussian_process.posterior import GaussianProcessPosterior
from ratings.engine.gaussian_process.prior import GaussianProcessPrior
from ratings.engine.ranking.top_n import recommend_top_n
from tests.support import model_oracle
from tests.support.rating_tables import build_posterior, generate_table, to_triples

# People, cars and density. Only the last is large enough for a Gram matrix.
SHAPES = [(8, 6, 0.7), (60, 12, 0.8), (300, 40, 0.3), (40, 200, 0.2), (9000, 30, 0.4)]
OTHER_HYPERPARAMETERS = KernelHyperparameters(
    person_bias=0.3,
    car_bias=0.2,
    popularity=0.1,
    residual_covariance=1,
    cooccurrence=0.1,
    tags=1,
    noise=0.3,
    diagonal_correction=0.2,
)
TABLES = arrays(
    float,
    array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=7),
    elements=st.sampled_from([np.nan, 0, 5, 2.5, 4.3]),
)


def assert_matches_oracle(table, posterior, tolerance=1e-4, **options):
    expected = model_oracle.compute_posterior(table, 0, posterior.prior, **options)
    unrated = np.flatnonzero(np.isnan(table[0]))
    cars = find_indices(posterior.prior.car_ids, unrated)
    actual = posterior.predict_distribution(cars)._asdict()
    for name, values in (actual | {"baselines": posterior.get_baselines(cars)}).items():
        assert values == pytest.approx(getattr(expected, name)[unrated], abs=tolerance), name
    assert posterior.predict(cars) == pytest.approx(expected.predicted[unrated], abs=tolerance)


@pytest.mark.parametrize("hyperparameters", [DEFAULT_HYPERPARAMETERS, OTHER_HYPERPARAMETERS])
@pytest.mark.parametrize("is_hidden", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_posterior_matches_oracle(shape, is_hidden, hyperparameters):
    table = generate_table(1, *shape)
    posterior = build_posterior(table, is_hidden, hyperparameters=hyperparameters)
    assert (posterior.prior.gram is not None) == (shape == SHAPES[-1])
    assert_matches_oracle(table, posterior)


@given(TABLES, st.booleans())
def test_posterior_with_zeros_gaps_and_constant_raters_matches_oracle(table, is_hidden):
    table[-1, -1] = 0
    assert_matches_oracle(table, build_posterior(table, is_hidden))


def test_gram_matrix_handles_car_that_only_hidden_person_rated():
    table = generate_table(1, *SHAPES[-1])
    table[0, 3], table[1:, 3] = 4, np.nan
    assert_matches_oracle(table, build_posterior(table, is_hidden=True))


@pytest.mark.parametrize("person_count", [50, 10_000])
def test_posterior_with_tags_matches_oracle(person_count):
    table = generate_table(2, person_count, 30, 0.4)
    tags = np.random.default_rng(0).random((5, 30)) < 0.4
    tags[0, -3:], table[:, -3:] = True, np.nan
    posterior = build_posterior(table, tags=tags)
    prior, bias = posterior.prior, posterior.prior.bias
    counts, sums = np.pad([prior.matrix.counts, bias.car_residual_sums], [(0, 0), (0, 3)])
    damped_sums = (prior.residuals.car_baselines[:-1] - bias.mean) * (counts + bias.car_shrinkage)
    tag_biases = (damped_sums - sums) / bias.car_shrinkage / 100
    # A tag bias is a linear function of the car's unit tag vector.
    features = (tags / np.sqrt(tags.sum(0).clip(1))).T
    assert features @ np.linalg.lstsq(features, tag_biases)[0] == pytest.approx(
        tag_biases, abs=2e-3
    )
    assert_matches_oracle(table, posterior, tags=tags, tag_biases=tag_biases)


@pytest.mark.parametrize("shape", SHAPES)
def test_conjugate_gradient_posterior_approximates_oracle(monkeypatch, shape):
    monkeypatch.setattr(posterior_module, "MAX_DENSE_RATING_COUNT", 0)
    table = generate_table(1, *shape)
    assert_matches_oracle(table, build_posterior(table), 0.02, has_correction=False)


def test_excessive_diagonal_correction_is_reduced():
    hyperparameters = KernelHyperparameters(noise=0.01, diagonal_correction=50)
    posterior = build_posterior(generate_table(1, 2000, 20, 0.5), hyperparameters=hyperparameters)
    predictions = recommend_top_n(posterior, 10)
    assert predictions
    for prediction in predictions:
        assert 0 <= prediction.low <= prediction.predicted <= prediction.high <= 5
        assert prediction.low < prediction.high


def test_predictions_for_extreme_raters_stay_on_scale():
    row = np.tile([5.0, 0], 30)
    table = np.array([row, *[row] * 100, *[5 - row] * 90])
    table[0, :2] = np.nan
    best, worst = recommend_top_n(build_posterior(table), 10)
    assert 4.5 < best.predicted <= best.high <= 5
    assert 0 <= worst.low <= worst.predicted < 0.5


def test_bias_model_of_small_site_uses_prior_shrinkage():
    table = generate_table(3, 1, 9, 1)
    bias = fit_bias_model(RatingMatrix.from_coo(*to_triples(table)))
    person_biases, car_sums = model_oracle.compute_biases(table, 5, 5)
    assert bias.person_biases / 100 == pytest.approx(person_biases)
    assert bias.car_residual_sums / 100 == pytest.approx(car_sums)


def test_shrinkage_is_noise_variance_over_bias_variance():
    rng = np.random.default_rng(0)
    table = rng.normal(2.5 + rng.normal(0, 0.2, 2000) + rng.normal(0, 0.3, (300, 1)), 0.6)
    bias = fit_bias_model(RatingMatrix.from_coo(*to_triples(table)))
    assert bias.noise_std == pytest.approx(60, rel=0.01)
    assert bias.car_shrinkage == pytest.approx(0.6**2 / 0.2**2, rel=0.15)
    assert bias.person_shrinkage == pytest.approx(0.6**2 / 0.3**2, rel=0.15)


@pytest.mark.parametrize(("search_cost", "has_gram"), [(0, False), (100, False), (100, True)])
def test_incremental_prior_equals_full_build_exactly(monkeypatch, search_cost, has_gram):
    monkeypatch.setattr(bias_module, "BINARY_SEARCH_COST", search_cost)
    if has_gram:
        monkeypatch.setattr(gram_matrix, "MIN_RATING_COUNT", 0)
        monkeypatch.setattr(gram_matrix, "MAX_CELLS_PER_RATING", 10)
        monkeypatch.setattr(gram_matrix, "MAX_CHANGED_FRACTION", 1)
    rng, table = np.random.default_rng(0), generate_table(4, 30, 12, 0.4)
    table[5::4], table[:, -1] = np.nan, np.nan
    prior = build_posterior(table).prior
    for _ in range(150):
        person, car = rng.integers(table.shape).tolist()
        score = None if rng.random() < 0.6 else int(rng.integers(501))
        table[person, car] = np.nan if score is None else score / 100
        matrix = prior.matrix.replace_rating(person, car, score)
        prior, expected = GaussianProcessPrior.build(matrix, previous=prior), build_posterior(table)
        actual = GaussianProcessPosterior(prior, 0, expected.car_ids, expected.scores)
        assert recommend_top_n(actual, 12) == recommend_top_n(expected, 12)
        if has_gram:
            assert np.array_equal(prior.gram.cells, expected.prior.gram.cells)


def test_fit_hyperparameters_recovers_generating_terms():
    rng, tags = np.random.default_rng(0), np.arange(60) % 6 == np.arange(6)[:, None]
    by_tag = rng.normal(2.5 + rng.normal(0, 0.8, (150, 6)) @ tags, 0.3).clip(0, 5)
    random = rng.normal(2.5, 0.8, by_tag.shape).clip(0, 5)
    is_missing = rng.random(by_tag.shape) < 0.7
    strong, weak = (
        fit_hyperparameters(build_posterior(np.where(is_missing, np.nan, table), tags=tags).prior)
        for table in (by_tag, random)
    )
    assert strong.tags > 0.5 > 0.05 > weak.tags
    assert strong.noise < 0.3 < 0.6 < weak.noise
