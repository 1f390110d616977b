"""Recommendations and explained predictions for model instances, from the current ratings.

The model is in engine/gaussian_process, and the selection of cars in engine/ranking.
"""

from ratings.engine.ranking.recommendation import DEFAULT_TOP_N
from ratings.recommendations.explanation import Explanation, explain_prediction
from ratings.recommendations.group import MAX_GROUP_SIZE, GroupChoice, recommend_for_group
from ratings.recommendations.individual import (
    Recommendation,
    explain_empty_recommendations,
    predict,
    predict_cars,
    recommend,
    recommend_for_visitor,
)
from ratings.recommendations.similar_cars import find_favourite_tags, find_similar_cars
from ratings.recommendations.training import refit_hyperparameters, refit_if_due

__all__ = [
    "DEFAULT_TOP_N",
    "MAX_GROUP_SIZE",
    "Explanation",
    "GroupChoice",
    "Recommendation",
    "explain_empty_recommendations",
    "explain_prediction",
    "find_favourite_tags",
    "find_similar_cars",
    "predict",
    "predict_cars",
    "recommend",
    "recommend_for_group",
    "recommend_for_visitor",
    "refit_hyperparameters",
    "refit_if_due",
]
