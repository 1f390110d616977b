import pytest

from ratings.utils.fuzzy_matching import FuzzyIndex

NAMES = ["Alexey Ivanov", "Anna Ivanova", "Mazda CX-5", "Mazda 3", "Toyota", "ВАЗ 2101", "?"]
INDEX = FuzzyIndex({name: name for name in NAMES})


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Алексей Иванов", ["Alexey Ivanov", "Anna Ivanova"]),
        ("cx5 mazda", ["Mazda CX-5", "Mazda 3"]),
        ("mazdacx5", ["Mazda CX-5", "Mazda 3"]),
        ("тойота", ["Toyota"]),
        ("vaz", ["ВАЗ 2101"]),
        ("Lada", []),
        ("!", []),
    ],
)
def test_search_ranks_typos_and_transliterations(query, expected):
    assert INDEX.search(query, 5) == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [("mazda_cx5", "Mazda CX-5"), ("Toyta", "Toyota"), ("Anna", None), ("!", None)],
)
def test_find_closest_compares_whole_names(query, expected):
    assert INDEX.find_closest(query) == expected
