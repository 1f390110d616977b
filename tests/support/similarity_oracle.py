"""The measures straight from their definitions, in exact fractions, one pair at a time.

A table is `{person id: {car id: score in points}}`.
"""

import math
from collections import defaultdict
from fractions import Fraction
from statistics import mean, pvariance
from typing import NamedTuple

from django.db.models import Count

from ratings.models import Person, Rating


class ExactScores(NamedTuple):
    shared: int
    match: Fraction
    euclidean: Fraction
    # The squared correlation with its sign, which has the same order and is a fraction.
    signed_square: Fraction | None

    @property
    def pearson(self):
        if self.signed_square is None:
            return None
        return math.copysign(math.sqrt(abs(self.signed_square)), self.signed_square)


def compute_exact_scores(first, second, car_count):
    pairs = [(Fraction(first[car]), Fraction(second[car])) for car in first if car in second]
    n, d = len(pairs), sum(((x - y) ** 2 for x, y in pairs), Fraction(0))
    a, b = ([*map(Fraction, row.values()), Fraction(2), Fraction(4)] for row in (first, second))
    g = (mean(a) - mean(b)) ** 2 + (pvariance(a) + pvariance(b)) / 2 + 1
    m = min(10, max(car_count, n) - n)
    match = 1 / (1 + (d + m * g) / (n + m) / 2)
    return ExactScores(n, match, 1 / (1 + d) if n else Fraction(0), _compute_signed_square(pairs))


def _compute_signed_square(pairs):
    if len(pairs) < 3:
        return None
    mean_x, mean_y = map(mean, zip(*pairs, strict=True))
    covariance = sum((x - mean_x) * (y - mean_y) for x, y in pairs)
    variance = sum((x - mean_x) ** 2 for x, _ in pairs) * sum((y - mean_y) ** 2 for _, y in pairs)
    return covariance * abs(covariance) / variance if variance else None


def count_rated_cars(table, excluded=()):
    return len({car for person, row in table.items() if person not in excluded for car in row})


def find_exact_neighbours(table, person, by="match", limit=20, hidden=()):
    """Return `[(neighbour id, ExactScores)]`, best first. The ids in `hidden` are not counted."""
    field = "signed_square" if by == "pearson" else str(by)
    own_row, car_count = table.get(person, {}), count_rated_cars(table, hidden)
    neighbours = [
        (neighbour, compute_exact_scores(own_row, row, car_count))
        for neighbour, row in table.items()
        if neighbour != person and neighbour not in hidden and not own_row.keys().isdisjoint(row)
    ]
    neighbours = [entry for entry in neighbours if getattr(entry[1], field) is not None]
    neighbours.sort(key=lambda entry: (-getattr(entry[1], field), -entry[1].shared, entry[0]))
    return neighbours[:limit]


def load_rating_table():
    table = defaultdict(dict)
    for person, car, score in Rating.objects.values_list("person", "car", "score"):
        table[person][car] = score
    return dict(table)


def load_excluded_ids():
    """Return the ids of the hidden people and, once three others rated one car, of the sample."""
    excluded = Person.objects.filter(hidden=True)
    ratings = Rating.objects.filter(person__hidden=False, person__is_sample=False)
    if ratings.values("car").annotate(count=Count("pk")).filter(count__gte=3).exists():
        excluded |= Person.objects.filter(is_sample=True)
    return set(excluded.values_list("pk", flat=True))
