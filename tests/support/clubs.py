"""Generated clubs for tests of the map."""

import numpy as np

from ratings.analytics.projection import build_map
from ratings.models import Car, Person, Rating

CAR_NAMES = ["Kia", "Fiat", "Saab", "Opel", "Seat", "Lada"]


def create_club(person_count, density=1.0, name_format="Person {}"):
    """Create people who differ in generosity and in one taste factor. Return all their scores."""
    rng = np.random.default_rng(0)
    scores = 2.5 + rng.normal(0, 0.7, (person_count, 1)) + rng.normal(0, 0.3, (person_count, 6))
    scores += rng.normal(0, 0.5, (person_count, 1)) * [1, 1, 1, -1, -1, -1]
    scores = scores.clip(0, 5).round(1)
    people = Person.objects.bulk_create(
        Person(name=name_format.format(n)) for n in range(person_count)
    )
    cars = Car.objects.bulk_create(Car(name=name) for name in CAR_NAMES)
    Rating.objects.bulk_create(
        Rating(person=people[row], car=cars[column], score=str(score))
        for (row, column), score in np.ndenumerate(scores)
        if not column or rng.random() < density
    )
    return scores


def get_coordinates(*extra_ids):
    return {point.person.name: (point.x, point.y) for point in build_map(extra_ids).points}
