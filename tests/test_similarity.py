import json
from decimal import Decimal

import pytest
from django.core.management import CommandError
from django.db import IntegrityError
from hypothesis import given
from hypothesis import strategies as st

from ratings import similarity, snapshot
from ratings.engine.measures import Measure
from ratings.models import Car, Neighbours, Person, Rating
from tests.support.pages import get_neighbour_names
from tests.support.similarity_oracle import (
    find_exact_neighbours,
    load_excluded_ids,
    load_rating_table,
)

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def enable_stored_lists(monkeypatch):
    monkeypatch.setattr(similarity, "MIN_RATING_COUNT_FOR_STORED_LISTS", 0)


ARTICLE_SCORES = [
    ("Андрей", 0.8, 0.979592),
    ("Евгений", 0.25706940874035994, 0.805910),
    ("Сергей", 0.04248088360237893, 0.347423),
    ("Петр", 0.010363768266141568, 0.111638),
]


@pytest.mark.parametrize("stored", [False, True])
def test_article_scores(run_command, stored):
    if stored:
        assert run_command("recompute").startswith(
            "Stored the most similar people for 5 people in "
        )
    rows = json.loads(run_command("similar", "вячеслав", "--json"))
    assert list(rows[0]) == ["id", "name", "external_id", "match", "euclidean", "pearson", "shared"]
    assert [(row["name"], row["euclidean"], row["match"]) for row in rows] == [
        (name, pytest.approx(euclidean, abs=1e-12), pytest.approx(match, abs=1e-6))
        for name, euclidean, match in ARTICLE_SCORES
    ]


def test_similar_prints_a_table(run_command):
    header, *rows = run_command("similar", "Вячеслав", "--limit", 2).splitlines()
    assert header.split()[:3] == ["Name", "Match", "Euclidean"]
    assert [row.split()[:3] for row in rows] == [
        ["Андрей", "98%", "0.8000"],
        ["Евгений", "81%", "0.2571"],
    ]


def test_similar_strips_control_characters(run_command, create_ratings):
    create_ratings("\x1b[2JEve", BMW=5)
    assert "\x1b" not in run_command("similar", "Вячеслав")


@pytest.mark.parametrize("name", ["Вячислав", "слав"])
def test_similar_suggests_names_for_unknown_name(run_command, name):
    with pytest.raises(CommandError, match=r"Did you mean: Вячеслав\?"):
        run_command("similar", name)


def test_twenty_close_scores_outrank_one_identical_score(empty_site, create_ratings):
    person = create_ratings("Me", **{f"c{i}": 3 for i in range(20)})
    create_ratings("A", c0=3)
    create_ratings("B", **{f"c{i}": 3.5 for i in range(20)})
    neighbours = similarity.most_similar(person)
    assert [(n.person.name, n.likeness.shared) for n in neighbours] == [
        ("B", 20),
        ("A", 1),
    ]
    assert get_neighbour_names(similarity.most_similar(person, Measure.EUCLIDEAN)) == ["A", "B"]


def test_identical_complete_rows_match_at_100_percent(empty_site, create_ratings):
    scores = dict(zip("abcdef", [0, 4.3, 5, 1.11, 2, 3], strict=True))
    first, second = create_ratings("A", **scores), create_ratings("B", **scores)
    assert similarity.compare(first, second).likeness.match == 1


def test_documented_example_of_match(empty_site, create_ratings):
    first, second = create_ratings("A", a=5, b=1), create_ratings("B", a=4, c=2, d=3)
    comparison = similarity.compare(first, second)
    terms = comparison.terms
    assert (terms.overlap_count, terms.ssd, terms.car_count, terms.imputed_count) == (1, 1, 4, 3)
    assert (terms.first, terms.second) == ((2, 600, 260_000), (3, 900, 290_000))
    assert comparison.likeness.match == pytest.approx(1 / (1 + 2.2375 / 2))


def test_hidden_people_compare_with_car_count_of_at_least_their_overlap(empty_site, create_ratings):
    first, second = create_ratings("A", a=5, b=1), create_ratings("B", a=4, b=2)
    Person.objects.update(hidden=True)
    comparison = similarity.compare(first, second)
    assert (comparison.terms.car_count, comparison.likeness.match) == (2, 2 / 3)
    assert similarity.compare(first, create_ratings("C")).likeness.shared == 0


@pytest.mark.parametrize("by", Measure)
def test_visitor_gets_the_list_of_a_hidden_member(create_ratings, by):
    member = create_ratings("Ann", BMW=5, Audi=0, Volvo=3.3, Tatra=1)
    Person.objects.filter(name="Ann").update(hidden=True)
    scores = {rating.car_id: int(rating.score * 100) for rating in member.ratings.all()}
    neighbours = similarity.find_similar_to_ratings(scores, by, 3)
    assert len(neighbours) == 3
    assert neighbours == similarity.most_similar(member, by, 3)
    assert similarity.find_similar_to_ratings({}, by) == []


def test_opposite_is_the_last_of_at_least_two_neighbours(get_person, create_ratings):
    person = get_person("Вячеслав")
    assert similarity.find_opposite(person) == similarity.most_similar(person)[-1]
    create_ratings("Bob", Kia=1)
    assert similarity.find_opposite(create_ratings("Ann", Kia=5)) is None


def test_empty_list_is_explained(empty_site, create_ratings):
    constant_rater = create_ratings("Flat", **dict.fromkeys("abcde", 4.3))
    create_ratings("Varied", a=1, b=2, c=3, d=4, e=5)
    assert similarity.most_similar(constant_rater)[0].likeness.pearson is None
    for person, by, reason in [
        (constant_rater, Measure.PEARSON, "Pearson is not defined"),
        (create_ratings("Alone", z=3), Measure.MATCH, "Nobody else has rated"),
        (create_ratings("New"), Measure.MATCH, "No ratings yet"),
    ]:
        assert similarity.most_similar(person, by) == []
        assert reason in similarity.explain_empty_neighbours(person, by)


def test_pearson_stays_within_its_bounds(empty_site, create_ratings):
    pair = create_ratings("A", a=3, b=5, c=5), create_ratings("B", a=4, b=5, c=5)
    assert similarity.compare(*pair).likeness.pearson == 1


def test_five_thousand_opposite_ratings_are_exact(empty_site, create_ratings):
    low, high = create_ratings("Low"), create_ratings("High")
    cars = Car.objects.bulk_create(Car(name=f"c{i}") for i in range(5000))
    for person, score in ((low, 0), (high, 5)):
        Rating.objects.bulk_create(Rating(person=person, car=car, score=score) for car in cars)
    similarity.recompute()
    likeness = similarity.most_similar(low)[0].likeness
    assert (likeness.euclidean, likeness.match) == (1 / 125_001, pytest.approx(2 / 27, abs=1e-15))
    assert likeness == similarity.compare(high, low).likeness


def test_ids_may_be_large_and_far_apart(empty_site):
    car = Car.objects.create(pk=2**40, name="Kia")
    people = [Person.objects.create(pk=pk, name=str(pk)) for pk in (2**45, 3, 2**33)]
    for person in people:
        Rating.objects.create(person=person, car=car, score=4)
        snapshot.get_matrix()
    assert get_neighbour_names(similarity.most_similar(people[0])) == ["3", str(2**33)]


def test_stored_list_is_served_only_while_current(get_person, create_ratings):
    person = get_person("Вячеслав")
    similarity.recompute()
    create_ratings("Ann")
    entries = bytes(Neighbours.objects.get(person=person).entries)
    Neighbours.objects.filter(person=person).update(entries=entries[: len(entries) // 2])
    assert len(similarity.most_similar(person)) == 2
    create_ratings("Ann", BMW=5)
    assert len(similarity.most_similar(person)) == 5


def test_failed_replacement_keeps_stored_lists():
    similarity.recompute()
    rows = list(Neighbours.objects.values())
    with pytest.raises(IntegrityError):
        Neighbours.objects.replace_all([(1, b""), (2, None)], 0)
    assert list(Neighbours.objects.values()) == rows


def test_cached_list_shows_current_names(get_person):
    person = get_person("Вячеслав")
    similarity.most_similar(person)
    Person.objects.filter(name="Андрей").update(name="Andrew")
    assert similarity.most_similar(person)[0].person.name == "Andrew"


SCORES = st.one_of(st.sampled_from([0, 250, 500]), st.integers(0, 500))
CHANGES = st.tuples(st.integers(0, 6), st.integers(0, 4), st.none() | SCORES)
INDEX_SETS = st.sets(st.integers(0, 6), max_size=2)


@given(
    st.lists(
        st.tuples(st.lists(CHANGES, max_size=20), INDEX_SETS, INDEX_SETS, st.booleans()),
        max_size=3,
    )
)
def test_lists_equal_the_oracle_after_any_history(rounds):
    Person.objects.all().delete()
    Car.objects.all().delete()
    people = Person.objects.bulk_create(Person(name=f"p{i}") for i in range(7))
    cars = Car.objects.bulk_create(Car(name=f"c{i}") for i in range(5))
    for changes, hidden_indices, sample_indices, should_recompute in rounds:
        for person, car, score in changes:
            Rating.objects.filter(person=people[person], car=cars[car]).delete()
            if score is not None:
                people[person].ratings.create(car=cars[car], score=Decimal(score) / 100)
        for index, person in enumerate(people):
            flags = {"hidden": index in hidden_indices, "is_sample": index in sample_indices}
            Person.objects.filter(pk=person.pk).update(**flags)
        if should_recompute:
            similarity.recompute()

        table, excluded_ids = load_rating_table(), load_excluded_ids()
        for by in Measure:
            lists = similarity.find_neighbour_lists(people, by, 4)
            for person, neighbours in zip(people, lists, strict=True):
                expected = find_exact_neighbours(table, person.pk, by, 4, excluded_ids)
                assert [n.person.pk for n in neighbours] == [pk for pk, _ in expected]
                for neighbour, (_, scores) in zip(neighbours, expected, strict=True):
                    likeness = neighbour.likeness
                    assert likeness.match == float(scores.match)
                    assert likeness.euclidean == float(scores.euclidean)
                    assert likeness.pearson == pytest.approx(scores.pearson, abs=1e-12)
        for neighbour in lists[0]:
            assert similarity.compare(neighbour.person, people[0]).likeness == neighbour.likeness
