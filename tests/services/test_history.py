"""Recording and undoing merges, deletions and sample removals. Imports: `test_history_imports`."""

import json
import random
from datetime import timedelta
from decimal import Decimal

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError
from django.db import DatabaseError, connection
from django.utils import timezone

from ratings.accounts import links
from ratings.exceptions import UserError
from ratings.models import Car, CarListEntry, ChangeSet, Link, Person, Photo, Rating, Tag
from ratings.services import deletion, history, merging, privacy, sample_data
from ratings.services.cars import set_attributes
from ratings.services.history.report import SkipReason
from ratings.services.ratings import set_note, set_score
from tests.support.history import dump_club_data, get_scores, read_history_text, undo_latest


def get_car(name):
    return Car.objects.get(name=name)


def select_people(*names):
    return Person.objects.filter(name__in=names)


def merge_by_name(model, *names):
    merging.merge_records([model.objects.get(name=name) for name in names])


def rate_as_member(person_name, car_name, score):
    person = Person.objects.get(name=person_name)
    set_score(person, get_car(car_name), score and Decimal(score), by_member=True)


@pytest.fixture
def club(create_ratings, create_member_client):
    """Duplicates of each kind, with every sort of row that refers to a person or a car."""
    member = create_member_client("Jon").person
    create_ratings("John", Mazda=4, Kia=2, Fiat=1)
    create_ratings("Jon", Mazda=2, KIA_Motors=5, Kia=2.25, BMW=0)
    select_people("Jon").update(external_id="j-1", hidden=True)
    member.ratings.filter(car__name="Kia").update(note="Тихая", set_by_member=True)
    member.ratings.filter(car__name="Mazda").update(note="Rusts", rated_at=None)
    rate_as_member("John", "Fiat", None)
    duplicate = get_car("KIA_Motors")
    set_attributes(duplicate, year=2020, price=Decimal("9000.50"), tags=["Korean", "small"])
    set_attributes(get_car("Kia"), year=2019, tags=["small"])
    attributes = {"specifications": [["Engine", "1.6"]], "external_id": "k-1", "available": False}
    Car.objects.filter(pk=duplicate.pk).update(photo_version="v", **attributes)
    Photo.objects.create(car=duplicate, image=b"\x00\xff", thumbnail=b"\x01")
    CarListEntry.objects.create(person=member, car=duplicate, kind="shortlisted")


OPERATIONS = {
    "merge_people": lambda: merge_by_name(Person, "John", "Jon", "Петр"),
    "merge_cars": lambda: merge_by_name(Car, "Kia", "KIA_Motors", "BMW"),
    "delete_people": lambda: deletion.delete_people(select_people("John", "Jon")),
    "delete_cars": lambda: deletion.delete_cars(Car.objects.search_by_name("kia")),
    "delete_ratings": lambda: deletion.delete_ratings(Rating.objects.filter(score__lt=3)),
    "delete_tags": lambda: deletion.delete_tags(Tag.objects.filter(name="small")),
    "remove_sample": sample_data.remove_sample,
}


@pytest.mark.parametrize("operation", OPERATIONS)
def test_undo_restores_every_row(club, operation):
    original = dump_club_data()
    OPERATIONS[operation]()
    assert ChangeSet.objects.get().operation == operation
    assert dump_club_data() != original
    assert not undo_latest().skipped_keys
    assert dump_club_data() == original
    assert not ChangeSet.objects.exists()


@pytest.mark.parametrize("seed", range(8))
def test_random_operations_are_undone_in_reverse_order(club, seed):
    # Someone who was merged into a hidden person may stay hidden after an undo.
    privacy.set_hidden(select_people("Jon"), False)
    generator, states = random.Random(seed), []
    for _step in range(5):
        model = generator.choice([Person, Car])
        first, second = generator.sample(list(model.objects.all()), 2)
        delete = deletion.delete_people if model is Person else deletion.delete_cars
        states.append(dump_club_data())
        if generator.random() < 0.6:
            merging.merge_records([first, second])
        else:
            delete(model.objects.filter(pk=first.pk))
    for state in reversed(states):
        undo_latest()
        assert dump_club_data() == state


def test_undo_merge_leaves_later_ratings_with_the_target(empty_site, create_ratings):
    create_ratings("John", Mazda=4)
    create_ratings("Jon", Mazda=2, Kia=3, Fiat=1)
    create_ratings("Bob", Saab=1)
    merge_by_name(Person, "John", "Jon")
    rate_as_member("John", "Kia", "5")
    rate_as_member("John", "Saab", "4.5")
    report = undo_latest()
    assert get_scores("John") == {"Mazda": 4, "Kia": 5, "Saab": 4.5}
    assert get_scores("Jon") == {"Mazda": 2, "Kia": 3, "Fiat": 1}
    assert report.format_skipped() == ["Ratings changed since (1): John – Kia"]


def test_undo_merge_reverts_only_the_attributes_that_were_not_edited(club):
    merge_by_name(Car, "Kia", "KIA_Motors")
    set_attributes(get_car("Kia"), price=Decimal(7))
    assert list(undo_latest().skipped_keys) == [(Car, SkipReason.CHANGED)]
    assert (get_car("Kia").price, get_car("Kia").external_id) == (7, None)
    assert get_car("KIA_Motors").price == Decimal("9000.50")


def test_undo_merge_revokes_links_made_for_the_moved_account(club):
    merge_by_name(Person, "John", "Jon")
    links.create_personal_paths(list(select_people("John")))
    undo_latest()
    assert not Link.objects.exists()


def test_undo_merge_after_the_account_was_deleted(club):
    merge_by_name(Person, "John", "Jon")
    User.objects.all().delete()
    undo_latest()
    assert [person.user for person in select_people("John", "Jon")] == [None, None]


def test_undo_merge_requires_its_target(club):
    merge_by_name(Person, "John", "Jon")
    merge_id = ChangeSet.objects.get().pk
    deletion.delete_people(select_people("John"))
    with pytest.raises(UserError) as error:
        history.undo_change_set(merge_id)
    assert error.value.code == "merge_target_missing"
    undo_latest()
    history.undo_change_set(merge_id)
    assert select_people("John", "Jon").count() == 2


@pytest.mark.parametrize("values", [{"name": "JON"}, {"name": "New", "external_id": "j-1"}])
def test_undo_is_refused_while_a_unique_value_is_taken(club, values):
    deletion.delete_people(select_people("Jon"))
    Person.objects.create(**values)
    expected = dump_club_data()
    with pytest.raises(UserError) as error:
        undo_latest()
    assert error.value.code == "value_taken"
    assert dump_club_data() == expected


def test_undo_deletion_skips_ratings_of_a_car_deleted_since(club):
    change_set = deletion.delete_people(select_people("John"))
    deletion.delete_cars(Car.objects.filter(name="Kia"))
    report = history.undo_change_set(change_set.pk)
    assert list(report.skipped_keys) == [(Rating, SkipReason.PARENT_MISSING)]
    assert get_scores("John") == {"Mazda": 4}


def test_undo_deletion_keeps_a_rating_set_since(club):
    deletion.delete_ratings(Rating.objects.filter(person__name="John"))
    rate_as_member("John", "Kia", "5")
    undo_latest()
    assert get_scores("John") == {"Mazda": 4, "Kia": 5}


def test_undo_deletion_does_not_restore_personal_links(club):
    links.create_personal_paths(list(select_people("John")))
    deletion.delete_people(select_people("John"))
    undo_latest()
    assert not Link.objects.exists()


def test_failed_undo_changes_nothing(club):
    def fail_on_rating_insert(execute, sql, *arguments):
        if sql.startswith("INSERT") and "ratings_rating" in sql:
            raise DatabaseError("disk full")
        return execute(sql, *arguments)

    merge_by_name(Person, "John", "Jon")
    expected = dump_club_data()
    with connection.execute_wrapper(fail_on_rating_insert), pytest.raises(DatabaseError):
        undo_latest()
    assert dump_club_data() == expected
    assert ChangeSet.objects.exists()


def test_operation_that_changes_nothing_has_no_entry(empty_site):
    assert sample_data.remove_sample().change_set is None
    assert deletion.delete_people(Person.objects.all()) is None
    assert not ChangeSet.objects.exists()


def test_entries_expire_after_30_days(club):
    expired = deletion.delete_people(select_people("John"))
    recent = deletion.delete_people(select_people("Jon"))
    for change_set, age in (expired, 30.01), (recent, 29.99):
        change_set.created_at = timezone.now() - timedelta(days=age)
        change_set.save()
    with pytest.raises(UserError) as error:
        history.undo_change_set(expired.pk)
    assert error.value.code == "change_set_not_found"
    assert history.erase_expired_change_sets() == 1
    assert ChangeSet.objects.get() == recent


def test_erasing_a_deletion_removes_the_names_from_earlier_entries(club):
    deletion.delete_cars(Car.objects.filter(name="Mazda"))
    merge_by_name(Person, "John", "Jon")
    change_set = deletion.delete_people(select_people("John"))
    assert all(text in read_history_text() for text in ("John", "Jon", "Rusts"))
    history.erase_change_set(change_set)
    assert not any(text in read_history_text() for text in ("John", "Jon", "Rusts"))


def test_erase_people_is_not_undoable_and_purges_the_history(club, create_ratings):
    create_ratings("Bob", Mazda=3)
    deletion.delete_ratings(Rating.objects.filter(person__name="Jon", car__name="BMW"))
    deletion.delete_cars(Car.objects.filter(name="Mazda"))
    merge_by_name(Person, "John", "Jon")
    deletion.erase_people(select_people("John"))
    assert history.format_summary(ChangeSet.objects.get()) == "Deleted cars: Mazda. Ratings: 1."
    assert not any(text in read_history_text() for text in ("John", "Jon", "Rusts"))
    assert not undo_latest().skipped_keys
    assert get_scores("Bob") == {"Mazda": 3}


def test_history_command_lists_newest_first(club, run_command):
    assert run_command("history") == "There is nothing to undo.\n"
    run_command("remove_sample")
    run_command("merge", "people", "John", "Jon")
    entries = json.loads(run_command("history", "--json"))
    assert [entry["operation"] for entry in entries] == ["merge_people", "remove_sample"]
    assert list(entries[0]) == ["id", "operation", "created_at", "summary"]
    assert entries[0]["summary"] == "Merged people: Jon → John."
    assert entries[1]["summary"] in run_command("history")


def test_undo_command_dry_run_reports_the_same_and_writes_nothing(club, run_command):
    change_set = deletion.delete_ratings(Rating.objects.filter(person__name="John"))
    rate_as_member("John", "Kia", "5")
    expected = dump_club_data()
    *report, _outcome = run_command("undo", change_set.pk, "--dry-run").splitlines()
    assert report == [
        "Deleted ratings: 2.",
        "Bring back: ratings (1)",
        "Stays as it is — Ratings changed since (1): John – Kia",
    ]
    assert dump_club_data() == expected
    assert run_command("undo", change_set.pk).splitlines() == [*report, "Undone."]
    for missing_id in change_set.pk, 10**30:
        with pytest.raises(CommandError) as error:
            run_command("undo", missing_id)
        assert error.value.__cause__.code == "change_set_not_found"


def test_undo_merge_hides_both_if_the_target_hid_since(empty_site, create_ratings):
    merging.merge_records([create_ratings("John", Kia=1), create_ratings("Jon", Fiat=2)])
    privacy.set_hidden(select_people("John"), True)
    undo_latest()
    assert [person.hidden for person in Person.objects.all()] == [True, True]


def test_undo_merge_does_not_publish_a_note_withdrawn_since(club):
    merge_by_name(Person, "John", "Jon")
    set_note(select_people("John").get(), get_car("Mazda"), "")
    undo_latest()
    assert get_scores("Jon")["Mazda"] == 2
    assert not Rating.objects.filter(note="Rusts").exists()
