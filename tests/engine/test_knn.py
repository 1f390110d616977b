"""The kernels against the oracle. A list is `[(neighbour id, overlap count, ssd)]`."""

import signal
import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratings.engine.data.matrix import MISSING_INDEX, RatingMatrix
from ratings.engine.knn import blocks, brute_force, search, sparse_search
from ratings.engine.knn.search import MAX_BUFFER_LENGTH, find_top_k
from ratings.engine.knn.top_k_buffer import SearchOptions
from ratings.engine.measures import SQUARED_SCORE_SCALE, Measure
from tests.support.similarity_oracle import find_exact_neighbours
from tests.support.tables import build_matrix, build_queries, convert_to_points


def convert_to_lists(matrix, top_k):
    is_padding = top_k.neighbour_indices == MISSING_INDEX
    assert (is_padding[:, :-1] <= is_padding[:, 1:]).all()
    assert not top_k.overlap_counts[is_padding].any()
    arrays = top_k.neighbour_indices, top_k.overlap_counts, top_k.ssds
    return [
        [(matrix.person_ids[i], n, d) for i, n, d in zip(*row, strict=True) if i != MISSING_INDEX]
        for row in zip(*(array.tolist() for array in arrays), strict=True)
    ]


def compute_expected_lists(table, person_ids, by=Measure.MATCH, limit=20, hidden=()):
    points = convert_to_points(table)
    return [
        [
            (neighbour, scores.shared, (1 / scores.euclidean - 1) * SQUARED_SCORE_SCALE)
            for neighbour, scores in find_exact_neighbours(points, person, by, limit, hidden)
        ]
        for person in person_ids
    ]


def search_queries(table, person_ids, by=Measure.MATCH, limit=20, hidden=(), options=None):
    matrix = build_matrix({person: row for person, row in table.items() if person not in hidden})
    queries = build_queries(matrix, table, person_ids)
    return convert_to_lists(matrix, find_top_k(matrix, queries, by, limit, options=options))


def search_all_pairs(table, limit=20, options=None):
    matrix = build_matrix(table)
    return convert_to_lists(matrix, find_top_k(matrix, None, Measure.MATCH, limit, options=options))


def generate_table(person_count, car_count, mean_rating_count, score_step):
    rng = np.random.default_rng(0)
    weights = np.outer(rng.lognormal(0, 1, person_count), 1 / (np.arange(car_count) + 3))
    is_rated = (
        rng.random(weights.shape) < weights * mean_rating_count * person_count / weights.sum()
    )
    scores = rng.integers(0, 500 // score_step + 1, weights.shape) * score_step
    return {
        person: {car: int(scores[person, car]) for car in np.flatnonzero(row).tolist()}
        for person, row in enumerate(is_rated)
        if row.any()
    }


@st.composite
def draw_table(draw):
    scores = draw(
        st.sampled_from([st.sampled_from([0, 500]), st.integers(429, 431), st.integers(0, 500)])
    )
    rows = st.dictionaries(st.integers(1, draw(st.integers(1, 16))), scores, min_size=1)
    return draw(st.dictionaries(st.integers(1, 99), rows, min_size=draw(st.integers(0, 12))))


@pytest.fixture(params=[np.inf, 0], ids=["blocked", "sparse"])
def each_method(request, monkeypatch):
    """Select each all-pairs method in turn, whatever the data."""
    monkeypatch.setattr(sparse_search, "RELATIVE_COST", request.param)
    monkeypatch.setattr(sparse_search, "MIN_PERSON_COUNT", 0)


@pytest.mark.parametrize("by", Measure)
@given(table=draw_table(), limit=st.sampled_from([1, 2, 5, 20, 101]), data=st.data())
def test_query_search_equals_oracle(by, table, limit, data):
    hidden = data.draw(st.sets(st.sampled_from([0, *table]), max_size=2))
    arguments = table, list(table), by, limit, hidden
    assert search_queries(*arguments) == compute_expected_lists(*arguments)


@given(draw_table(), st.integers(1, 6), st.integers(1, 4), st.sampled_from([2, 1 / 2, 1 / 16]))
def test_all_pairs_search_equals_oracle(each_method, monkeypatch, table, limit, alignment, density):
    monkeypatch.setattr(blocks, "BLOCK_ALIGNMENT", alignment)
    monkeypatch.setattr(blocks, "MIN_DENSE_COLUMN_DENSITY", density)
    assert search_all_pairs(table, limit) == compute_expected_lists(
        table, sorted(table), limit=limit
    )


@pytest.mark.parametrize(("min_overlap", "sign"), [(1, 1), (2, -1)])
@pytest.mark.parametrize(
    "shape",
    [(1000, 60, 5, 1), (1000, 4, 2, 250), (1500, 900, 1.5, 10), (560, 600, 110, 1)],
    ids=["typical", "ties", "sparse", "wide"],
)
def test_all_methods_agree_across_blocks(each_method, shape, min_overlap, sign):
    table = generate_table(*shape)
    matrix, person_ids = build_matrix(table), list(table)
    assert len(blocks.partition_matrix(matrix)) > 2
    options = SearchOptions(len(matrix.car_ids), min_overlap, sign)
    sorted_lists = search_queries(table, person_ids, limit=MAX_BUFFER_LENGTH + 1, options=options)
    expected = [entries[:20] for entries in sorted_lists]
    assert search_all_pairs(table, options=options) == expected
    assert search_queries(table, person_ids, options=options) == expected


def test_large_table_equals_oracle_with_queries_split_between_threads(monkeypatch):
    monkeypatch.setattr(search, "MIN_THREADED_RATING_COUNT", 0)
    table = generate_table(200, 600, 110, 1)
    assert search_queries(table, [0, 1, 2]) == compute_expected_lists(table, [0, 1, 2])


@given(draw_table(), st.integers(1, 3))
def test_negative_sign_finds_lowest_matches_with_min_overlap(each_method, table, min_overlap):
    options = SearchOptions(len(build_matrix(table).car_ids), min_overlap, -1)
    for person, entries in zip(sorted(table), search_all_pairs(table, 2, options), strict=True):
        expected = sorted(
            (scores.match, -scores.shared, neighbour)
            for neighbour, scores in find_exact_neighbours(
                convert_to_points(table), person, limit=99
            )
            if scores.shared >= min_overlap
        )
        assert [entry[0] for entry in entries] == [entry[2] for entry in expected[:2]]


@pytest.mark.parametrize("max_search_count", [3, 0], ids=["binary search", "scan"])
@given(table=draw_table(), data=st.data())
def test_pair_sums_cover_shared_cars(monkeypatch, max_search_count, table, data):
    monkeypatch.setattr(brute_force, "MAX_BINARY_SEARCH_COUNT", max_search_count)
    matrix, ids = build_matrix(table), sorted(table)
    row = st.lists(st.integers(MISSING_INDEX, len(ids) - 1), min_size=3, max_size=3)
    indices = np.array([data.draw(row) for _ in ids], np.int32).reshape(-1, 3)
    sums = brute_force.compute_pair_sums(matrix, build_queries(matrix, table, ids), indices)
    assert sums.shape == (len(ids), 3, 6)
    for (query, rank), index in np.ndenumerate(indices):
        first, second = table[ids[query]], table[ids[index]] if index != MISSING_INDEX else {}
        pairs = [(x, second[car]) for car, x in first.items() if car in second]
        terms = np.array([(1, x, y, x * x, y * y, x * y) for x, y in pairs]).reshape(-1, 6)
        assert sums[query, rank].tolist() == terms.sum(axis=0).tolist()


@pytest.mark.parametrize("score", [0, 250])
@pytest.mark.parametrize("car_count", [67, 68, 135, 255, 256, 20_000])
def test_accumulators_do_not_overflow(each_method, monkeypatch, car_count, score):
    monkeypatch.setattr(blocks, "BLOCK_ALIGNMENT", 1)
    table = {1: dict.fromkeys(range(car_count), score), 2: dict.fromkeys(range(car_count), 500)}
    ssd = car_count * (500 - score) ** 2
    expected = [[(2, car_count, ssd)], [(1, car_count, ssd)]]
    assert search_all_pairs(table) == expected
    assert search_queries(table, [1, 2]) == expected
    assert search_queries(table, [1, 2], Measure.EUCLIDEAN) == expected


def test_difference_below_float32_precision_decides_order(each_method):
    opposite = dict.fromkeys(range(3000), 500)
    table = {1: dict.fromkeys(range(3001), 0), 2: opposite | {3000: 1}, 3: opposite | {3000: 0}}
    expected = [[(3, 3001, 3000 * 500**2)]]
    assert search_queries(table, [1], limit=1) == search_all_pairs(table, 1)[:1] == expected


def test_equal_matches_are_ordered_by_overlap_then_id(each_method):
    partial_row = {0: 0, 1: 200}
    table = {1: {0: 0, 1: 100, 2: 300}, 2: partial_row, 3: {0: 200, 1: 100, 2: 300}, 4: partial_row}
    assert {
        scores.match * 5 for _, scores in find_exact_neighbours(convert_to_points(table), 1)
    } == {3}
    expected = [[(3, 3, 40_000), (2, 2, 10_000), (4, 2, 10_000)]]
    assert search_queries(table, [1]) == search_all_pairs(table)[:1] == expected


def test_identical_people_are_ordered_by_id_without_self(each_method):
    table = {person: {1: 430, 2: 0} for person in range(1000)}
    expected = [[(index, 2, 0) for index in range(4) if index != person][:3] for person in table]
    assert search_all_pairs(table, 3) == search_queries(table, list(table), limit=3) == expected


def test_pearson_omits_constant_raters_and_keeps_negative_correlations():
    table = {
        1: {1: 300, 2: 500, 3: 500},
        2: {1: 500, 2: 0, 3: 0},
        3: dict.fromkeys([1, 2, 3], 430),
        4: {1: 400, 2: 500, 3: 500},
    }
    varied_list, constant_list = search_queries(table, [1, 3], Measure.PEARSON)
    assert [entry[0] for entry in varied_list] == [4, 2]
    assert constant_list == []


@pytest.mark.parametrize("by", Measure)
def test_people_without_overlap_are_not_listed(by):
    table = {1: {1: 500}, 2: {2: 500}, 3: {}}
    assert search_queries(table, [1, 2, 3], by) == [[], [], []]
    assert search_queries(table, [], by) == []
    assert search_queries(table, [1], by, hidden={1, 2}) == [[]]


@pytest.mark.parametrize(
    ("removed_cars", "expected"),
    [([1], [[], [(3, 1, 250_000)], [(2, 1, 250_000)]]), ([1, 2], [[], [], []])],
)
def test_people_without_ratings_have_empty_lists(each_method, removed_cars, expected):
    matrix = build_matrix({1: {1: 500}, 2: {2: 500}, 3: {2: 0}}).replace_columns(removed_cars, {})
    assert convert_to_lists(matrix, find_top_k(matrix, None, Measure.MATCH, 2)) == expected


def test_limit_can_include_every_person():
    table = {person: {1: person % 501} for person in range(50_000)}
    ids = sorted(range(1, 50_000), key=lambda person: person % 501)
    assert search_queries(table, [0], limit=50_000) == [[(i, 1, (i % 501) ** 2) for i in ids]]


def test_similarity_array_has_nan_without_overlap():
    table = {1: {1: 500}, 2: {1: 400}, 3: {2: 0}}
    matrix = build_matrix(table)
    scores = search.compute_similarities(
        matrix, build_queries(matrix, table, [1]), Measure.EUCLIDEAN
    )
    np.testing.assert_array_equal(scores, [[1, 0.5, np.nan]])


@pytest.mark.parametrize(
    "function",
    [blocks.partition_matrix, lambda matrix: find_top_k(matrix, None, Measure.MATCH, 20)],
)
def test_memory_is_linear_in_rating_count(function):
    rng, person_ids = np.random.default_rng(0), np.repeat(np.arange(150_000), 3)
    car_ids = rng.integers(0, 7000, len(person_ids)) * 3 + np.arange(len(person_ids)) % 3
    matrix = RatingMatrix.from_coo(person_ids, car_ids, rng.integers(0, 501, len(person_ids)))
    tracemalloc.start()
    try:
        function(matrix)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 300e6


def test_progress_increases_to_person_count_in_calling_thread(each_method):
    matrix, calls = build_matrix(generate_table(1000, 20, 5, 10)), []
    threads, person_count = set(threading.enumerate()), len(matrix.person_ids)
    find_top_k(
        matrix, None, Measure.MATCH, 5, lambda *call: calls.append((*call, threading.get_ident()))
    )
    assert calls == sorted(calls)
    assert calls[0][0] < person_count
    assert calls[-1] == (person_count, person_count, threading.get_ident())
    assert set(threading.enumerate()) <= threads


def test_keyboard_interrupt_cancels_pending_jobs_and_joins_threads():
    completed, threads = [], set(threading.enumerate())
    jobs = [lambda: completed.append(threading.Event().wait(0.01))] * 10_000
    with pytest.raises(KeyboardInterrupt):
        search.run_jobs(jobs, lambda *_: signal.default_int_handler(signal.SIGINT, None))
    assert len(completed) < len(jobs)
    assert set(threading.enumerate()) <= threads
