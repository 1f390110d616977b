"""A generated table survives every spelling, and a damaged file gets a message."""

import csv
from contextlib import suppress
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ratings.exceptions import UserError
from ratings.spreadsheets.importer.pipeline import read_cars
from ratings.spreadsheets.options import CAR_ROLES, RATING_ROLES, ImportOptions, Layout
from tests.support.spreadsheet_variants import WORKBOOK_SERIALIZERS, serialize_csv
from tests.support.spreadsheets import CASE_DIRECTORY, CASES, is_rejected_case, read_scores

PEOPLE = ["Ann", "Bob Ray", "Ольга", "Иванов, Пётр", "O'Neil", 'Al "Ace" Li', "007", "NA", "a;b"]
CARS = ["Kia", "Mazda 3", "2107", "Лада Веста", "УАЗ", "Model S", "CX-5", "BMW 3.0", "Audi, used"]
SCORES = st.integers(0, 500) | st.sampled_from([0, 100, 450, 500])
RATINGS = st.dictionaries(
    st.tuples(st.sampled_from(PEOPLE), st.sampled_from(CARS)), SCORES, min_size=2, max_size=25
)
LABELS = [("Name", "Car", "Rating"), ("УЧАСТНИК", "Марка", "Оценка"), ("user", "Vehicle", "Score")]


def compute_mean(cells):
    return round(fmean(cell for cell in cells if cell is not None), 2)


@st.composite
def generate_tables(draw):
    """Ratings, and rows of cells that spell them."""
    ratings = draw(RATINGS)
    person, car, rating = draw(st.sampled_from(LABELS))
    people, cars = (list(dict.fromkeys(axis)) for axis in zip(*ratings, strict=True))
    scores = {pair: hundredths / 100 for pair, hundredths in ratings.items()}
    shape = draw(st.sampled_from(Layout))
    if shape == Layout.LIST:
        order = draw(st.permutations(range(3)))
        rows = [[person, car, rating], *([*pair, score] for pair, score in scores.items())]
        rows = [[row[column] for column in order] for row in rows]
    else:
        rows = [[person, *cars], *([p, *(scores.get((p, c)) for c in cars)] for p in people)]
        if shape == Layout.PEOPLE_IN_COLUMNS:
            rows = [list(column) for column in zip(*rows, strict=True)]
            rows[0][0] = car
        if draw(st.booleans()):
            rows = [[*rows[0], "Average"], *([*row, compute_mean(row[1:])] for row in rows[1:])]
            rows.append(["Итого", *[12.5] * (len(rows[0]) - 1)])
    if draw(st.booleans()):
        rows = [["№", *rows[0]], *([str(number), *row] for number, row in enumerate(rows[1:], 1))]
    margin = [None] * draw(st.integers(0, 2))
    rows = [[*margin, *row] for row in rows]
    blank = [None] * len(rows[0])
    if draw(st.booleans()):
        rows.insert(draw(st.integers(0, len(rows))), blank)
    if draw(st.booleans()):
        rows[:0] = [["Club survey 2026", *blank[1:]], blank]
    return ratings, rows


def read_generated(path, **options):
    # Generated rows can add up by chance, and would be asked about.
    return read_scores(path, keep=[*PEOPLE, *CARS], **options)


TEXT_STYLES = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(",;\t "),
        "decimal_mark": st.sampled_from(".,"),
        "newline": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    }
)


@settings(max_examples=200)
@given(generate_tables(), TEXT_STYLES, st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1251"]))
def test_table_round_trips_as_text(create_file, table, style, encoding):
    ratings, rows = table
    path = create_file(serialize_csv(rows, **style).encode(encoding))
    assert read_generated(path, encoding="cp1251" * (encoding == "cp1251")) == ratings


@settings(max_examples=100)
@given(RATINGS, TEXT_STYLES)
def test_headerless_list_round_trips(create_file, ratings, style):
    path = create_file(
        serialize_csv([[*pair, score / 100] for pair, score in ratings.items()], **style)
    )
    assert read_generated(path) == ratings


@pytest.mark.parametrize("serialize", WORKBOOK_SERIALIZERS)
@settings(max_examples=8)
@given(generate_tables())
def test_table_round_trips_as_workbook(create_file, serialize, table):
    ratings, rows = table
    assert read_generated(create_file(serialize(rows))) == ratings


@st.composite
def generate_damaged_content(draw, content):
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(content)))
        end = start + draw(st.sampled_from([0, 1, 5, 10**6]))
        junk = draw(st.binary(max_size=3) | st.sampled_from([b'"', b",", b"\n", b" ", b"[", b"9"]))
        content = content[:start] + junk + content[end:]
    return content


def assert_valid_or_rejected(path, **options):
    with suppress(UserError):
        assert all(0 <= score <= 500 for score in read_generated(path, **options).values())


TEXT_CASES = [
    case
    for case in CASES
    if case["file"].endswith("sv")
    and "ratings" in case
    and not (case["args"] or is_rejected_case(case))
    # This one needs the site's names.
    if case["file"] != "grid-known-cars.csv"
]


@settings(max_examples=300)
@given(
    st.sampled_from(TEXT_CASES),
    st.data(),
    st.sampled_from(["", "", *Layout]),
    st.dictionaries(st.sampled_from("ABD"), st.sampled_from(RATING_ROLES)),
    st.sampled_from(["", "latin-1"]),
)
def test_text_is_accepted_intact_and_never_crashes_damaged(
    create_file, case, data, layout, roles, encoding
):
    path = CASE_DIRECTORY / case["file"]
    assert sorted(read_scores(path).values()) == sorted(
        round(100 * score) for *_pair, score in case["ratings"]
    )
    path = create_file(data.draw(generate_damaged_content(path.read_bytes())))
    assert_valid_or_rejected(
        path,
        layout=layout,
        encoding=encoding,
        column=[f"{key}={role}" for key, role in roles.items()],
    )


@settings(max_examples=200)
@given(
    st.sampled_from(
        ["cars-price-joined.csv", "cars-name-as-tag.csv", "cars-code-fence.csv", "cars-bullets.txt"]
    ),
    st.data(),
    st.dictionaries(st.sampled_from("ABC"), st.sampled_from(CAR_ROLES)),
)
def test_car_list_is_accepted_intact_and_never_crashes_damaged(create_file, name, data, roles):
    assert [car.name for car in read_cars(CASE_DIRECTORY / name)] == ["Skoda Fabia", "Opel Corsa"]
    path = create_file(data.draw(generate_damaged_content((CASE_DIRECTORY / name).read_bytes())))
    with suppress(UserError):
        assert all(
            car.name
            for car in read_cars(
                path, ImportOptions(column=[f"{key}={role}" for key, role in roles.items()])
            )
        )


@pytest.mark.parametrize("serialize", WORKBOOK_SERIALIZERS)
@settings(max_examples=6)
@given(st.data())
def test_workbook_is_accepted_intact_and_never_crashes_damaged(create_file, serialize, data):
    content = serialize([["Name", "Kia"], ["Ann", 4]])
    assert read_scores(create_file(content)) == {("Ann", "Kia"): 400}
    start = data.draw(st.integers(4, 999)) * len(content) // 1000
    length = data.draw(st.sampled_from([1, 50, len(content)]))
    assert_valid_or_rejected(
        create_file(content[:start] + b"\xff" * min(length, 50) + content[start + length :])
    )
