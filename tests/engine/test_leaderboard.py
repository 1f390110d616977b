from fractions import Fraction
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratings.engine.analysis import leaderboard
from tests.support.similarity_oracle import compute_exact_scores, count_rated_cars
from tests.support.tables import build_matrix, convert_to_points

TABLES = st.lists(
    st.dictionaries(st.integers(1, 6), st.sampled_from([0, 250, 430, 500]), min_size=1), max_size=9
).map(lambda rows: dict(enumerate(rows, 10)))


def compute_result(table):
    return leaderboard.compute_leaderboard(build_matrix(table), count_rated_cars(table))


def assert_extremum(extremum, values, select_extreme):
    expected = select_extreme(values.values())
    holders = [list(holder) for holder in values if values[holder] == expected]
    assert extremum.value == pytest.approx(float(expected))
    assert extremum.holders == holders[: leaderboard.MAX_HOLDER_COUNT]
    assert extremum.holder_count == len(holders)


@given(TABLES)
def test_pair_extrema_equal_oracle(table):
    result, points = compute_result(table), convert_to_points(table)
    scores = {
        (first, second): compute_exact_scores(
            points[first], points[second], count_rated_cars(table)
        )
        for first, second in combinations(table, 2)
    }
    matches = {
        pair: scores[pair].match
        for pair in sorted(scores, key=lambda pair: (-scores[pair].match, -scores[pair].shared))
        if scores[pair].shared >= result.required_overlap
    }
    assert list(result.closest_pairs) == list(matches)[: leaderboard.MAX_PAIR_COUNT]
    closest, opposed = result.extrema["closest"], result.extrema["opposed"]
    assert bool(closest) + bool(opposed) == min(len(set(matches.values())), 2)
    for extremum, select_extreme in (closest, max), (opposed, min):
        if extremum:
            assert_extremum(extremum, matches, select_extreme)


@given(TABLES)
def test_person_extrema_equal_oracle(table):
    result, means, deviations = compute_result(table), {}, {}
    for person, row in table.items():
        if len(row) >= result.required_rating_count:
            means[person,] = Fraction(sum(row.values()), 100 * len(row))
        columns = [[table[p][car] for p in table if p != person and car in table[p]] for car in row]
        differences = [
            abs(score - Fraction(sum(column), len(column))) / 100
            for score, column in zip(row.values(), columns, strict=True)
            if column
        ]
        if len(differences) >= result.required_rating_count:
            deviations[person,] = sum(differences) / len(differences)
    cases = ("generous", means, max), ("strict", means, min), ("typical", deviations, min)
    for category, values, select_extreme in cases:
        assert bool(result.extrema[category]) == (len(set(values.values())) > 1)
        if result.extrema[category]:
            assert_extremum(result.extrema[category], values, select_extreme)


def test_ties_beyond_the_list_length_are_counted():
    table = {person: dict.fromkeys(range(3), 500 * (person < 3)) for person in range(153)}
    extrema = compute_result(table).extrema
    assert extrema["closest"] == (1, [[0, 1], [0, 2], [1, 2]], 3 + 150 * 149 // 2)
    assert extrema["opposed"] == (2 / 27, [[0, 3], [0, 4], [0, 5]], 3 * 150)
