"""Endpoints for recommendations and visitors. Their docstrings appear in the OpenAPI document."""

from typing import Any

from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Query, Router

from ratings import recommendations, schemas, similarity
from ratings.api.errors import ApiError
from ratings.api.schemas import GroupQuery, Limit, RecommendationQuery, Reference, SessionRatings
from ratings.api.shortcuts import (
    URI_TOO_LONG,
    build_response_schemas,
    get_car,
    get_person,
    get_visible_people,
    resolve_references,
)
from ratings.constants import SCORE_SCALE
from ratings.db.pagination import load_objects
from ratings.engine.measures import Measure
from ratings.exceptions import UserError
from ratings.models import Car

router = Router()
RECOMMENDATION_RESPONSES = build_response_schemas({200: list[schemas.RecommendationSchema]})


@router.get(
    "/people/{person_id}/recommendations",
    response=RECOMMENDATION_RESPONSES,
    openapi_extra=URI_TOO_LONG,
)
def list_recommendations(
    request: HttpRequest, person_id: Reference, query: Query[RecommendationQuery]
) -> Any:
    """Lists cars for a person, as `recommend --json` does."""
    person = get_person(request, person_id)
    return recommendations.recommend(person, query.limit, query.filter_cars())


@router.get(
    "/people/{person_id}/cars/{car_id}",
    response=build_response_schemas({200: schemas.PredictionSchema}),
)
def predict_rating(request: HttpRequest, person_id: Reference, car_id: Reference) -> Any:
    """Returns one prediction, made without the person's own `rating` of this car."""
    person, car = get_person(request, person_id), get_car(car_id)
    if not (explanation := recommendations.explain_prediction(person, car)):
        raise ApiError(409, "car_id", _("Nobody else has rated this car or one of its kind."))
    prediction = schemas.RecommendationSchema.model_validate(explanation.prediction)
    return {**dict(prediction), "rating": explanation.rating}


@router.get(
    "/together",
    response=build_response_schemas({200: list[schemas.GroupChoiceSchema]}),
    openapi_extra=URI_TOO_LONG,
)
def list_group_recommendations(request: HttpRequest, query: Query[GroupQuery]) -> Any:
    """Lists cars by the lowest score in a group, as `recommend --with --json` does."""
    visible = get_visible_people(request)
    ids = resolve_references(visible, query.people, "people")
    people = load_objects(visible, (ids[reference] for reference in query.people))
    try:
        return recommendations.recommend_for_group(
            list(people.values()), query.limit, query.filter_cars()
        )
    except UserError as error:
        raise ApiError(422, "people", str(error)) from error


@router.post(
    "/session/recommendations", response=RECOMMENDATION_RESPONSES, openapi_extra=URI_TOO_LONG
)
def list_session_recommendations(
    request: HttpRequest, body: SessionRatings, query: Query[RecommendationQuery]
) -> Any:
    """Lists cars for a visitor with these ratings. Stores nothing; needs only read access."""
    return recommendations.recommend_for_visitor(
        _resolve_scores(body), query.limit, query.filter_cars()
    )


@router.post(
    "/session/similar", response=build_response_schemas({200: list[schemas.NeighbourSchema]})
)
def list_session_neighbours(
    request: HttpRequest,
    body: SessionRatings,
    by: Measure = Measure.MATCH,
    limit: Limit = similarity.DEFAULT_NEIGHBOUR_COUNT,
) -> Any:
    """Lists the people most similar to a visitor. Stores nothing; needs only read access."""
    scores = {car_id: int(score * SCORE_SCALE) for car_id, score in _resolve_scores(body).items()}
    return similarity.find_similar_to_ratings(scores, by, limit)


def _resolve_scores(body: SessionRatings) -> dict[int, Any]:
    """Map each car's id to its last score in `body`."""
    ids = resolve_references(Car.objects.all(), (row.car for row in body.ratings), "car")
    return {ids[row.car]: row.score for row in body.ratings}
