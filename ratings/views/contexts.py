"""Context for the templates in includes/ that several pages share."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from django.db import connection

from ratings import similarity
from ratings.engine.measures import Measure
from ratings.models import Car, Person

TOP_MATCH_COUNT = 3
# Raw SQL, because most pages run it, and the ORM takes longer to build it than it takes to run.
SELECT_TAG_NAMES = """
    SELECT car_id, name FROM ratings_car_tags JOIN ratings_tag ON ratings_tag.id = tag_id
    WHERE car_id IN ({}) ORDER BY sort, tag_id
"""


def build_neighbour_context(
    person: Person, limit: int = TOP_MATCH_COUNT, by: Measure = Measure.MATCH
) -> dict[str, Any]:
    neighbours = similarity.most_similar(person, by, limit)
    reason = "" if neighbours else similarity.explain_empty_neighbours(person, by)
    return {"neighbours": neighbours, "no_neighbours_reason": reason}


def load_tag_names(cars: Collection[Car]) -> None:
    """Set `tag_names` on each of `cars` with one query."""
    names = defaultdict(list)
    placeholders = ", ".join(["%s"] * len(cars)) or "NULL"
    with connection.cursor() as cursor:
        cursor.execute(SELECT_TAG_NAMES.format(placeholders), [car.pk for car in cars])
        for car_id, name in cursor.fetchall():
            names[car_id].append(name)
    for car in cars:
        car.tag_names = names[car.pk]
