"""A member's own data, as rows that can be imported again as their ratings."""

from typing import Any

from django.db.models import Q

from ratings.models import Car, Person
from ratings.services.car_lists import get_list_types

HEADER = ["person", "car", "rating", "note", "date", "list"]


def build_member_rows(member: Person) -> list[list[Any]]:
    """Return a row for each car that `member` rated, shortlisted or dismissed."""
    ratings = {rating.car_id: rating for rating in member.ratings.all()}
    list_types = get_list_types(member)
    is_own = Q(pk__in=member.ratings.values("car")) | Q(pk__in=member.marks.values("car"))
    rows = []
    for pk, car_name in Car.objects.filter(is_own).values_list("pk", "name"):
        cells: list[Any] = [None] * 3
        if rating := ratings.get(pk):
            date = rating.rated_at and rating.rated_at.date().isoformat()
            cells = [float(rating.score), rating.note or None, date]
        rows.append([member.name, car_name, *cells, list_types.get(pk)])
    return rows
