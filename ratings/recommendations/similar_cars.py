"""Cars similar to a given car, and the tags that a person favours."""

from typing import NamedTuple

from ratings import engine, snapshot
from ratings.db.pagination import load_objects
from ratings.engine.analysis.tag_preferences import TagPreference, find_preferred_tags
from ratings.engine.ranking.recommendation import DEFAULT_TOP_N
from ratings.models import Car, Person, Tag

MAX_FAVOURITE_TAG_COUNT = 4


class SimilarCar(NamedTuple):
    car: Car
    # From 0 to 1.
    similarity: float


def find_similar_cars(car: Car, limit: int = DEFAULT_TOP_N) -> list[SimilarCar]:
    """Return the available cars whose residuals and tags are closest to those of `car`."""
    excluded_ids = snapshot.fetch_ids(Car.objects.filter(available=False))
    similarities = engine.item_similarity.rank_similar_cars(
        snapshot.get_prior(), car.pk, limit, excluded_ids
    )
    cars = load_objects(Car.objects.all(), similarities)
    return [SimilarCar(other, similarities[car_id]) for car_id, other in cars.items()]


def find_favourite_tags(person: Person) -> list[tuple[Tag, TagPreference]]:
    """Return the tags whose cars `person` rates significantly above their other cars."""
    preferences = snapshot.get_snapshot().memoize(_find_tag_preferences, person.pk)
    tags = load_objects(Tag.objects.all(), preferences)
    return [(tag, preferences[tag_id]) for tag_id, tag in tags.items()]


def _find_tag_preferences(_state: snapshot.Snapshot, person_id: int) -> dict[int, TagPreference]:
    ratings = snapshot.fetch_rating_triples([person_id])
    preferences = find_preferred_tags(snapshot.get_prior().tags, ratings.cars, ratings.scores)
    return {preference.tag_id: preference for preference in preferences[:MAX_FAVOURITE_TAG_COUNT]}
