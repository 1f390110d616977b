"""Undoing imports of ratings and of cars."""

from decimal import Decimal

import pytest

from ratings.models import Car, CarListEntry, ChangeSet, Person, Rating
from ratings.services import deletion, history, merging
from ratings.services.cars import set_attributes
from ratings.services.history.report import SkipReason
from ratings.services.ratings import set_score
from tests.support.history import dump_club_data, get_scores, read_history_text, undo_latest

RATINGS = "person,car,rating\nAnn,Kia,5\nAnn,BMW,0\nAnn,Fiat,4\nBob,Saab,2.25\nCarl,Volga,1\n"


@pytest.fixture
def import_sheet(run_command, tmp_path):
    def run_import(text, *options, command="import_ratings"):
        (path := tmp_path / "sheet.csv").write_text(text)
        return run_command(command, path, *options)

    return run_import


def rate_as_member(person_name, car_name, score):
    person, car = Person.objects.get(name=person_name), Car.objects.get(name=car_name)
    set_score(person, car, score and Decimal(score), by_member=True)


@pytest.mark.parametrize("options", [[], ["--overwrite"], ["--remove-sample"]])
@pytest.mark.parametrize("rated_at", [None, "2026-03-08T12:00:00.000123Z", "2026-03-08T12:00Z"])
def test_undo_import_restores_every_row(create_ratings, import_sheet, options, rated_at):
    create_ratings("Ann", Kia=3.33, Fiat=1, Audi=2).ratings.update(rated_at=rated_at)
    rate_as_member("Ann", "Fiat", None)
    rate_as_member("Ann", "BMW", "4.5")
    original = dump_club_data()
    import_sheet(RATINGS, *options)
    imported_scores = get_scores("Ann"), get_scores("Bob")
    assert imported_scores[0]["Kia"] == 5
    assert not undo_latest().skipped_keys
    assert dump_club_data() == original
    import_sheet(RATINGS, *options)
    assert (get_scores("Ann"), get_scores("Bob")) == imported_scores


def test_undo_restores_overwritten_ratings_of_many_people(empty_site, import_sheet):
    def build_sheet(offset):
        rows = (f"Member {p},Model {c},{(p * c + offset) % 6}" for p in range(1900) for c in (1, 2))
        return "\n".join(["person,car,rating", *rows])

    import_sheet(build_sheet(0))
    original = dump_club_data()
    import_sheet(build_sheet(1))
    assert undo_latest().format_writes() == ["Change back: ratings (3800)"]
    assert dump_club_data() == original


def test_undo_import_keeps_what_changed_since(empty_site, create_ratings, import_sheet, admin_user):
    create_ratings("Ann", Kia=3, Fiat=1)
    import_sheet(RATINGS)
    rate_as_member("Ann", "Kia", "5")
    rate_as_member("Ann", "Fiat", None)
    rate_as_member("Ann", "Saab", "1")
    Person.objects.filter(name="Bob").update(user=admin_user)
    report = undo_latest()
    assert get_scores("Ann") == {"Kia": 5, "Saab": 1}
    assert [person.name for person in Person.objects.all()] == ["Ann", "Bob"]
    assert [car.name for car in Car.objects.all()] == ["Fiat", "Kia", "Saab"]
    assert report.format_writes() == ["Remove: people (1), cars (2), ratings (3)"]
    assert {key: len(rows) for key, rows in report.skipped_keys.items()} == {
        (Rating, SkipReason.CHANGED): 2,
        (Person, SkipReason.CLAIMED): 1,
        (Car, SkipReason.IN_USE): 1,
    }


def test_undo_import_keeps_edited_and_shortlisted_cars(create_ratings, import_sheet):
    ann = create_ratings("Ann")
    import_sheet(RATINGS)
    set_attributes(Car.objects.get(name="Kia"), tags=["small"])
    CarListEntry.objects.create(person=ann, car=Car.objects.get(name="Saab"), kind="shortlisted")
    undo_latest()
    assert [car.name for car in Car.objects.filter(is_sample=False)] == ["Kia", "Saab"]


def test_undo_import_keeps_a_later_imports_scores(empty_site, import_sheet):
    import_sheet(RATINGS)
    first_id = ChangeSet.objects.get().pk
    import_sheet("person,car,rating\nAnn,Kia,1\nDora,Fiat,2\n")
    history.undo_change_set(first_id)
    assert (get_scores("Ann"), get_scores("Dora")) == ({"Kia": 1}, {"Fiat": 2})


def test_import_is_undone_after_undoing_a_later_merge_and_deletion(empty_site, import_sheet):
    original = dump_club_data()
    import_sheet(RATINGS)
    merging.merge_records(list(Person.objects.filter(name__in=["Ann", "Bob"])))
    deletion.delete_cars(Car.objects.filter(name="Volga"))
    for _entry in range(3):
        undo_latest()
    assert dump_club_data() == original


def test_import_entry_holds_no_name_and_forgets_a_member_who_leaves(empty_site, import_sheet):
    import_sheet(RATINGS)
    assert "Ann" not in read_history_text()
    deletion.erase_people(Person.objects.filter(name="Ann"))
    summary = history.format_summary(ChangeSet.objects.get())
    assert summary == "Imported ratings from “sheet.csv”: 2 new, 0 changed."
    assert not undo_latest().skipped_keys
    assert not Person.objects.exists()


def test_dry_run_and_unchanged_import_have_no_entry(empty_site, import_sheet):
    import_sheet(RATINGS, "--dry-run")
    assert not ChangeSet.objects.exists()
    import_sheet(RATINGS)
    import_sheet(RATINGS)
    assert ChangeSet.objects.count() == 1


def test_undo_car_import_restores_attributes_and_keeps_a_rated_car(create_ratings, import_sheet):
    set_attributes(Car.objects.create(name="Kia"), year=2001, tags=["small"])
    original = dump_club_data()
    sheet = "car,year,price,tags\nKia,2020,9000,Korean\nSaab,1999,,classic\nBMW,2010,,\n"
    import_sheet(sheet, command="import_cars")
    assert ChangeSet.objects.get().operation == "import_cars"
    undo_latest()
    assert dump_club_data() == original
    import_sheet(sheet, command="import_cars")
    create_ratings("Ann", Saab=4)
    undo_latest()
    assert Car.objects.get(year=1999).tag_names == ["classic"]


def test_undo_report_names_removed_records_and_separates_merged_ones(
    empty_site, import_sheet, run_command
):
    import_sheet(RATINGS)
    import_id = ChangeSet.objects.get().pk
    rate_as_member("Ann", "Kia", None)
    run_command("merge", "people", "Bob", "Carl")
    *lines, _outcome = run_command("undo", import_id, "--dry-run").splitlines()
    assert run_command("undo", import_id).splitlines()[:-1] == lines
    assert any(line.endswith(f"{SkipReason.CHANGED.label} (1): Ann – Kia") for line in lines)
    assert any(f"{SkipReason.PARENT_MISSING.label} (1)" in line for line in lines)
