"""Recommendations for a group, by least misery."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from ratings import engine
from ratings.db.pagination import load_objects
from ratings.engine.ranking.recommendation import DEFAULT_TOP_N
from ratings.exceptions import UserError
from ratings.models import Car, Person, Rating
from ratings.recommendations.individual import build_posteriors, fetch_candidate_ids
from ratings.utils.formatting import format_decimal, format_fixed

MIN_GROUP_SIZE, MAX_GROUP_SIZE = 2, 30
# A rating costs up to 80 µs, so this bounds a request to about a second.
MAX_GROUP_RATING_COUNT = 15_000


class MemberScore(NamedTuple):
    person: Person
    # Their rating if `rated`, otherwise their prediction.
    score: float
    rated: bool

    def __str__(self) -> str:
        if self.rated:
            return format_decimal(Decimal(str(self.score)))
        return f"≈\N{NO-BREAK SPACE}{format_fixed(self.score, 1)}"


class GroupChoice(NamedTuple):
    car: Car
    member_scores: list[MemberScore]

    @property
    def lowest_member(self) -> MemberScore:
        return min(self.member_scores, key=lambda entry: entry.score)

    @property
    def lowest(self) -> float:
        return self.lowest_member.score


def recommend_for_group(
    people: Sequence[Person], limit: int = DEFAULT_TOP_N, among: QuerySet[Car] | None = None
) -> list[GroupChoice]:
    """Return the available cars of `among`, rated or not, with the highest minimum score."""
    people = list(dict.fromkeys(people))
    if not MIN_GROUP_SIZE <= len(people) <= MAX_GROUP_SIZE:
        message = _("A group needs %(minimum)d to %(maximum)d different people; got %(count)d.")
        limits = {"minimum": MIN_GROUP_SIZE, "maximum": MAX_GROUP_SIZE, "count": len(people)}
        raise UserError(message % limits, code="group_size")
    if (count := Rating.objects.filter(person__in=people).count()) > MAX_GROUP_RATING_COUNT:
        message = _("A group can have at most %(maximum)d ratings in all; this one has %(count)d.")
        limits = {"maximum": MAX_GROUP_RATING_COUNT, "count": count}
        raise UserError(message % limits, code="group_rating_count")
    car_ids, scores, is_rated = engine.top_n.select_least_misery(
        build_posteriors(people), limit, fetch_candidate_ids(among)
    )
    cars = load_objects(Car.objects.all(), car_ids)
    return [
        GroupChoice(
            cars[car_id], list(map(MemberScore, people, car_scores, car_is_rated, strict=True))
        )
        for car_id, car_scores, car_is_rated in zip(
            car_ids.tolist(), scores.tolist(), is_rated.tolist(), strict=True
        )
        if car_id in cars
    ]
