"""The next read reflects every kind of write."""

import threading
from contextlib import suppress

import pytest
from django.core.management import call_command
from django.db import connection, transaction
from django.db.models import F
from django.test.utils import CaptureQueriesContext

from ratings import recommendations, similarity, snapshot
from ratings.models import Car, Neighbours, Person, Rating
from tests.support.pages import get_neighbour_names
from tests.support.similarity_oracle import (
    find_exact_neighbours,
    load_excluded_ids,
    load_rating_table,
)


def execute_sql(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)


def filter_ratings(name):
    return Rating.objects.filter(person__name=name)


def create_new_rater(**options):
    person, car = Person.objects.create(name="New"), Car.objects.get(name="BMW")
    Rating.objects.bulk_create([Rating(person=person, car=car, score=5)], **options)


def upsert_rating():
    old = filter_ratings("Андрей").first()
    Rating.objects.bulk_create(
        [Rating(person=old.person, car=old.car, score=0)],
        update_conflicts=True,
        unique_fields=["person", "car"],
        update_fields=["score"],
    )


CHANGES = {
    "update": lambda: filter_ratings("Андрей").update(score=0),
    "update by expression": lambda: (
        filter_ratings("Петр").filter(score=0).update(score=F("score") + 3)
    ),
    "move to a person": lambda: filter_ratings("Андрей").update(
        person=Person.objects.create(name="New")
    ),
    "move to a car": lambda: (
        filter_ratings("Андрей").filter(car__name="BMW").update(car=Car.objects.create(name="New"))
    ),
    "bulk create": create_new_rater,
    "bulk create, ignoring conflicts": lambda: create_new_rater(ignore_conflicts=True),
    "upsert": upsert_rating,
    "delete a car": lambda: Car.objects.filter(name="Audi").delete(),
    "delete a person": lambda: Person.objects.filter(name="Андрей").delete(),
    "hide": lambda: Person.objects.filter(name="Андрей").update(hidden=True),
    "raw update": lambda: execute_sql(
        "UPDATE ratings_rating SET score = 5 - score WHERE score < 3"
    ),
    "raw replace": lambda: execute_sql(
        "REPLACE INTO ratings_rating (id, person_id, car_id, score) SELECT id, person_id,"
        f" {Car.objects.create(name='New').pk}, 1 FROM ratings_rating WHERE score = 4.8"
        if connection.vendor == "sqlite"
        else "DELETE FROM ratings_rating WHERE score = 4.8"
    ),
    "raw delete": lambda: execute_sql("DELETE FROM ratings_rating"),
}


def find_matches(person):
    return [(n.person.pk, n.likeness.match) for n in similarity.most_similar(person, limit=3)]


def compute_expected_matches(person):
    excluded_ids = load_excluded_ids()
    neighbours = find_exact_neighbours(load_rating_table(), person.pk, limit=3, hidden=excluded_ids)
    return [(neighbour, float(scores.match)) for neighbour, scores in neighbours]


@pytest.fixture(params=[False, True], ids=["sample people", "members"])
def person(request, get_person, monkeypatch):
    """Вячеслав, with the article's people as the sample or as members."""
    monkeypatch.setattr(similarity, "MIN_RATING_COUNT_FOR_STORED_LISTS", 0)
    Person.objects.update(is_sample=not request.param)
    return get_person("Вячеслав")


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_next_read_reflects_write(person, change, stored):
    if stored:
        similarity.recompute()
    before = find_matches(person)
    change()
    assert find_matches(person) == compute_expected_matches(person) != before
    if stored:
        assert not similarity.is_current(Neighbours.objects.get(pk=person.pk))


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_batched_reload_reflects_write(person, change, monkeypatch):
    monkeypatch.setattr("ratings.snapshot.RELOAD_BATCH_SIZE", 7)
    find_matches(person)
    change()
    assert find_matches(person) == compute_expected_matches(person)


def test_revision_does_not_recur_after_rollback(person):
    with suppress(ZeroDivisionError), transaction.atomic():
        filter_ratings("Андрей").update(score=0)
        find_matches(person)
        raise ZeroDivisionError
    filter_ratings("Андрей").update(score=4)
    assert find_matches(person) == compute_expected_matches(person)


@pytest.mark.parametrize("change", [{"score": 1}, None])
def test_single_change_reloads_only_that_rating(get_person, change):
    Person.objects.update(is_sample=False)
    snapshot.get_matrix()
    changed = filter_ratings("Петр").filter(car__name="Audi")
    changed.update(**change) if change else changed.delete()
    with CaptureQueriesContext(connection) as queries:
        snapshot.get_matrix()
    assert not any("FROM ratings_rating" in query["sql"] for query in queries)
    assert find_matches(get_person("Вячеслав")) == compute_expected_matches(get_person("Вячеслав"))


def test_exhausted_arena_is_replaced(get_person):
    Person.objects.update(is_sample=False)
    matrix = snapshot.get_matrix()
    while not matrix.arena.is_exhausted:
        matrix.replace_rating(get_person("Петр").pk, int(matrix.car_ids[0]), None)
    assert snapshot.get_matrix().arena is not matrix.arena
    assert find_matches(get_person("Вячеслав")) == compute_expected_matches(get_person("Вячеслав"))


def test_two_changes_reload_only_that_column(get_person):
    Person.objects.update(is_sample=False)
    snapshot.get_matrix()
    audi = Car.objects.get(name="Audi")
    for name in "Петр", "Андрей":
        filter_ratings(name).filter(car=audi).update(score=1)
    with CaptureQueriesContext(connection) as queries:
        snapshot.get_matrix()
    (rating_query,) = [query["sql"] for query in queries if "FROM ratings_rating" in query["sql"]]
    assert f"car_id IN ({audi.pk})" in rating_query
    assert find_matches(get_person("Вячеслав")) == compute_expected_matches(get_person("Вячеслав"))


@pytest.mark.django_db(transaction=True)
def test_flush_invalidates_snapshot(create_ratings):
    create_ratings("Bob", Kia=1)
    assert get_neighbour_names(similarity.most_similar(create_ratings("Ann", Kia=1))) == ["Bob"]
    call_command("flush", interactive=False)
    create_ratings("Cy", Fiat=1)
    assert similarity.most_similar(create_ratings("Ann", Kia=1)) == []


@pytest.mark.django_db(transaction=True)
def test_concurrent_read_then_write_transactions_all_commit(create_ratings):
    viewer = create_ratings("Me", Kia=3, Fiat=3)
    writers = [create_ratings(f"P{index}", Kia=0, Fiat=0) for index in range(4)]
    similarity.recompute()
    barrier, completed = threading.Barrier(len(writers)), []

    def update_scores(person, cars):
        barrier.wait()
        with transaction.atomic():
            for car in cars:
                rating = person.ratings.get(car__name=car)
                rating.score = 3
                rating.save()
        connection.close()
        completed.append(person)

    orders = [["Kia", "Fiat"], ["Fiat", "Kia"]] * 2
    threads = [
        threading.Thread(target=update_scores, args=job)
        for job in zip(writers, orders, strict=True)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(completed) == 4
    assert [n.likeness.euclidean for n in similarity.most_similar(viewer)] == [1.0] * 4


def test_sample_is_excluded_exactly_while_three_members_share_a_car(create_ratings, get_person):
    sample_person = get_person("Вячеслав")
    ann = create_ratings("Ann", BMW=5, Kia=1)
    create_ratings("Bob", BMW=4, Kia=2)
    create_ratings("Cy", Audi=3)
    assert len(similarity.most_similar(ann)) == 6
    assert snapshot.get_counted_people().count() == snapshot.count_counted_people() == 8

    create_ratings("Cy", Kia=3)
    assert get_neighbour_names(similarity.most_similar(ann)) == ["Bob", "Cy"]
    assert [person.name for person in snapshot.get_counted_people()] == ["Ann", "Bob", "Cy"]
    assert snapshot.count_counted_people() == 3
    assert Rating.objects.filter(snapshot.build_counted_filter("person")).count() == 6
    assert len(snapshot.get_matrix().car_ids) == 3
    assert find_matches(sample_person) == compute_expected_matches(sample_person) != []

    Person.objects.filter(name="Cy").update(hidden=True)
    assert len(similarity.most_similar(ann)) == 6


def test_excluded_sample_and_hidden_people_give_the_same_results(create_ratings):
    members = [create_ratings(f"P{index}", BMW=index, Kia=5 - index) for index in range(3)]
    results = find_matches(members[0]), recommendations.recommend(members[0])
    Person.objects.filter(is_sample=True).update(hidden=True, is_sample=False)
    assert (find_matches(members[0]), recommendations.recommend(members[0])) == results
    assert results[1] == []


def test_unchanged_snapshot_costs_one_query(db, django_assert_num_queries):
    state = snapshot.get_snapshot()
    with django_assert_num_queries(1):
        assert snapshot.get_snapshot() is state
