"""Item-to-item similarity."""

import numpy as np

from ratings.engine.data.matrix import Int64Array, find_indices
from ratings.engine.gaussian_process.cooccurrence import multiply_pair_sums, sum_squared_residuals
from ratings.engine.gaussian_process.kernel import COVARIANCE_SHRINKAGE
from ratings.engine.gaussian_process.prior import GaussianProcessPrior


def rank_similar_cars(
    prior: GaussianProcessPrior, car_id: int, limit: int, excluded_ids: Int64Array
) -> dict[int, float]:
    """Return the ids and positive similarities of the `limit` cars most similar to `car_id`.

    The similarity is the mean of two cosines, weighted by their kernel hyperparameters: that of
    the residuals, with 30 s² added to each squared norm, and that of the tag vectors.
    """
    query = find_indices(prior.car_ids, np.array([car_id]))
    cars = np.arange(len(prior.car_ids), dtype=np.int32)
    products, _counts = multiply_pair_sums(prior.residuals, cars, query, np.ones(1))
    shrinkage = COVARIANCE_SHRINKAGE * prior.bias.noise_std**2
    norms, query_norm = (
        np.sqrt(sum_squared_residuals(prior.residuals, indices) + shrinkage)
        for indices in (cars, query)
    )
    cosines = products / (norms * query_norm)
    if prior.tag_scales[query].any():
        _, tag_sums = multiply_pair_sums(prior.tag_columns, cars, query, prior.tag_scales[query])
        weights = prior.hyperparameters
        tag_fraction = weights.tags / (weights.tags + weights.residual_covariance)
        cosines += tag_fraction * (tag_sums * prior.tag_scales[cars] - cosines)
    cosines[(prior.car_ids == car_id) | np.isin(prior.car_ids, excluded_ids)] = 0
    order = np.argsort(-cosines, kind="stable")[:limit]
    order = order[cosines[order] > 0]
    return dict(zip(prior.car_ids[cars[order]].tolist(), cosines[order].tolist(), strict=True))
