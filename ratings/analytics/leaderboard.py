"""The club's records: the pairs, people and cars with extreme statistics."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from ratings import engine, snapshot
from ratings.analytics.car_statistics import CarOrder, CarStatistics, CarSummary
from ratings.analytics.sampling import fetch_sampled_ratings
from ratings.db.pagination import load_objects
from ratings.engine.data.matrix import RatingMatrix
from ratings.engine.measures import PairSimilarity
from ratings.models import Person, Rating
from ratings.snapshot import Snapshot

if TYPE_CHECKING:
    from ratings.engine.analysis.leaderboard import LeaderboardResult

# Every pair is compared after each write. With more people than this, a sample is used.
MAX_PERSON_COUNT = 6000


class Pair(NamedTuple):
    first: Person
    second: Person
    likeness: PairSimilarity


class LeaderboardEntry(NamedTuple):
    value: float
    # The first few holders: one person each, or a pair.
    holders: list[list[Person]]
    holder_count: int


@dataclass(frozen=True)
class Leaderboard:
    required_rating_count: int
    required_overlap: int
    required_rater_count: int
    is_sampled: bool
    # By category. A category is absent if nobody qualifies or everyone ties.
    entries: dict[str, LeaderboardEntry]
    best_rated_cars: list[CarSummary]
    most_divisive_cars: list[CarSummary]


def build_leaderboard() -> Leaderboard:
    state, statistics = snapshot.get_snapshot(), CarStatistics()
    result = state.memoize(_compute_result)
    extrema = {category: extremum for category, extremum in result.extrema.items() if extremum}
    ids = {pk for extremum in extrema.values() for holder in extremum.holders for pk in holder}
    people = _load_people(ids)
    entries = {
        category: LeaderboardEntry(
            value, [[people[pk] for pk in holder] for holder in holders], holder_count
        )
        for category, (value, holders, holder_count) in extrema.items()
        if people.keys() >= set().union(*holders)
    }
    return Leaderboard(
        result.required_rating_count,
        result.required_overlap,
        statistics.required_rating_count,
        len(state.matrix.rater_ids) > MAX_PERSON_COUNT,
        entries,
        statistics.find_leaders(CarOrder.RATING),
        statistics.find_leaders(CarOrder.DIVISIVE),
    )


def find_closest_pairs(limit: int = 5) -> list[Pair]:
    """Return the best matches, at most 10, among pairs with enough shared cars to hold a record."""
    pairs = snapshot.get_snapshot().memoize(_compute_result).closest_pairs
    people = _load_people(set().union(*pairs))
    return [
        Pair(people[first], people[second], likeness)
        for (first, second), likeness in pairs.items()
        if first in people and second in people
    ][:limit]


def compute_leave_one_out_means(person: Person, ratings: list[Rating]) -> list[float | None]:
    """Return the mean score of each rating's car, without the score of `person`."""
    own_count = int(snapshot.get_snapshot().is_counted(person.pk))
    summaries = CarStatistics().summarize_cars([rating.car for rating in ratings])
    return [
        (summary.mean * summary.count - own_count * float(rating.score))
        / (summary.count - own_count)
        if summary.mean is not None and summary.count > own_count
        else None
        for rating, summary in zip(ratings, summaries, strict=True)
    ]


def _compute_result(state: Snapshot) -> LeaderboardResult:
    matrix = state.matrix
    if len(matrix.rater_ids) > MAX_PERSON_COUNT:
        matrix = RatingMatrix.from_coo(*state.memoize(fetch_sampled_ratings))
    return engine.leaderboard.compute_leaderboard(matrix, len(state.matrix.car_ids))


def _load_people(person_ids: set[int]) -> dict[int, Person]:
    """Skip anyone who was hidden or deleted after the ratings were read."""
    return load_objects(Person.objects.exclude_hidden().select_labels(), person_ids)
