"""What was done on the site outlasts an import."""

from decimal import Decimal

import pytest
from django.db import connection
from django.urls import reverse

from ratings.accounts import tokens
from ratings.accounts.services import rename_member
from ratings.models import ApiToken, Car, ClearedRating, NameAlias, Person, Rating
from ratings.services.deletion import delete_people
from ratings.services.ratings import set_score
from tests.support.spreadsheets import dump_tables, get_stored_ratings, run_before_statement

SURVEY = "Name,Kia,Golf,VW Golf\nAnn,4,3,1\nBob,2,,5\nEve Lee,5,0,\n"


def get_person_by_name(name):
    return Person.objects.get(name=name)


def get_car_by_name(name):
    return Car.objects.get(name=name)


def delete_person(name):
    delete_people(Person.objects.filter(name=name))


@pytest.fixture
def survey(empty_site, create_file, run_command):
    run_command("import_ratings", path := create_file(SURVEY, "survey.csv"))
    return path


@pytest.fixture
def edited_survey(survey, run_command):
    set_score(get_person_by_name("Ann"), get_car_by_name("Kia"), Decimal(1), by_member=False)
    set_score(get_person_by_name("Bob"), get_car_by_name("Kia"), None, by_member=True)
    rename_member(get_person_by_name("Bob"), "Robert")
    run_command("merge", "cars", "Golf", "VW Golf")
    rename_member(get_person_by_name("Eve Lee"), "Eve Ray")
    delete_person("Eve Ray")
    return survey


def test_reimport_preserves_site_edits_and_reports_them(edited_survey, run_command, settings):
    settings.SECRET_KEY = "another"
    before, report = dump_tables(), run_command("import_ratings", edited_survey)
    assert dump_tables() == before
    for line in [
        "Ann · Kia: 1, not 4",
        "cleared on the site (1): Robert · Kia: 2",
        "Deleted on the site, and left out (1): “Eve Lee”",
        "“Bob” → “Robert”, “VW Golf” → “Golf”",
    ]:
        assert line in report


def test_alias_resolves_to_renamed_record(edited_survey, create_file, import_ratings):
    path = create_file("Bob,Fiat,3\nJoe,VW Golf,2\nEVE RAY,Saab,4\n")
    assert import_ratings(path) == {("Robert", "Fiat", 3), ("Joe", "Golf", 2)}
    assert not Car.objects.filter(name="Saab").exists()


def test_api_writes_are_protected(survey, client, import_ratings):
    ApiToken.objects.create(
        name="Blog", digest=tokens.hash_token(secret := "x" * 32), can_write=True
    )
    ratings, headers = (
        f"/api/people/{get_person_by_name('Ann').pk}/ratings",
        {"Authorization": f"Bearer {secret}"},
    )
    client.put(
        f"{ratings}/{get_car_by_name('Kia').pk}", {"score": 1}, "application/json", headers=headers
    )
    client.delete(f"{ratings}/{get_car_by_name('Golf').pk}", headers=headers)
    assert import_ratings(survey) == set()
    assert import_ratings(survey, "--overwrite") == {("Ann", "Kia", 4), ("Ann", "Golf", 3)}


def test_overwrite_does_not_override_aliases(edited_survey, import_ratings):
    assert {("Ann", "Kia", 4), ("Robert", "Kia", 2)} <= import_ratings(edited_survey, "--overwrite")
    assert sorted(Person.objects.values_list("name", flat=True)) == ["Ann", "Robert"]
    assert not ClearedRating.objects.exists()


def test_tombstone_stores_no_readable_name(edited_survey):
    assert "eve" not in str(list(NameAlias.objects.values())).lower()


def test_file_of_deleted_people_imports_nothing(edited_survey, create_file, import_ratings):
    assert import_ratings(create_file("Eve Lee,Kia,4\n")) == set()


def test_organiser_deletes_alias_and_cleared_mark(edited_survey, admin_client, import_ratings):
    for model, search in (NameAlias, "eve lee"), (ClearedRating, "robert"):
        url = reverse(f"admin:ratings_{model._meta.model_name}_changelist")
        [actual] = admin_client.get(url, {"q": search}).context["cl"].result_list
        admin_client.post(url, {"action": "forget", "_selected_action": actual.pk})
    assert import_ratings(edited_survey) == {
        ("Eve Lee", "Kia", 5),
        ("Eve Lee", "Golf", 0),
        ("Robert", "Kia", 2),
    }


@pytest.mark.parametrize(("decision", "owner"), [("merge", "Bob"), ("separate", "Robert")])
def test_reused_alias_name_is_questioned_once(
    decision, owner, edited_survey, create_file, get_error_text, import_ratings
):
    Person.objects.create(name="Bob")
    assert "--same-name Bob=merge" in get_error_text(path := create_file("Bob,Fiat,3\n"))
    assert import_ratings(path, "--same-name", decision) == {(owner, "Fiat", 3)}
    assert import_ratings(create_file("Bob,Opel,1\n")) == {(owner, "Opel", 1)}


def test_new_member_does_not_inherit_deleted_namesake_ratings(
    edited_survey, get_error_text, import_ratings
):
    Person.objects.create(name="Eve Lee", is_self_registered=True)
    assert "Eve Lee" in get_error_text(edited_survey)
    assert import_ratings(edited_survey, "--same-name", "separate") == set()
    assert import_ratings(edited_survey) == set()


@pytest.mark.parametrize(("decision", "owner"), [("merge", "Joseph"), ("separate", "Joe")])
def test_former_name_of_self_registered_member_is_questioned(
    decision, owner, create_file, get_error_text, import_ratings
):
    rename_member(Person.objects.create(name="Joe", is_self_registered=True), "Joseph")
    assert "--same-name" in get_error_text(path := create_file("Joe,Kia,3\n"))
    assert import_ratings(path, "--same-name", decision) == {(owner, "Kia", 3)}
    assert import_ratings(create_file("Joe,Opel,1\n")) == {(owner, "Opel", 1)}


def test_export_round_trips_after_name_reuse(edited_survey, run_command, tmp_path, create_ratings):
    create_ratings("Bob", Kia=3)
    before = dump_tables()
    run_command("export_ratings", path := tmp_path / "all.csv")
    run_command("import_ratings", path)
    assert dump_tables() == before


def test_namesake_decisions_are_stored(create_file, get_error_text, import_ratings):
    path = create_file("Name,Kia\nAnn,1\nBob,2\nAnn,3\nBob,4\nСергей,5\n")
    assert all(f"“{name}”" in get_error_text(path) for name in ["Ann", "Bob", "Сергей"])
    assert "“Сергей”" in get_error_text(path, "--same-name", "merge")
    decisions = [f"--same-name={item}" for item in ["Ann=merge", "Bob=separate", "Сергей=separate"]]
    expected = {("Ann", 3), ("Bob", 2), ("Bob (2)", 4), ("Сергей (2)", 5)}
    assert import_ratings(path, *decisions) == {(name, "Kia", score) for name, score in expected}
    delete_person("Bob (2)")
    assert import_ratings(path) == set()


def test_grid_orientation_uses_tombstones(empty_site, create_file, import_ratings):
    import_ratings(path := create_file(",Ann,Bob\nKia,4,3\n"), "--layout", "people-in-columns")
    delete_person("Ann")
    delete_person("Bob")
    assert import_ratings(path) == set()


def test_missing_ratings_are_reported_and_kept(survey, create_file, run_command):
    before = get_stored_ratings()
    report = run_command("import_ratings", create_file("Name,Kia,Golf\nAnn,4,\n"))
    assert "not in the file, and kept (4): Ann · Golf: 3, Ann · VW Golf: 1, Bob · Kia: 2" in report
    assert get_stored_ratings() == before


def test_near_name_is_reported_and_matchable(
    survey, create_file, run_command, import_ratings, get_error_text
):
    path = create_file("Lee Eve,VW Golff,4\n")
    report = run_command("import_ratings", path, "--dry-run")
    assert "--match 'Lee Eve=Eve Lee'" in report
    assert "--match 'VW Golff=VW Golf'" in report
    assert "Nobody" in get_error_text(path, "--match", "Lee Eve=Nobody")
    matches = ["--match=Lee Eve=Eve Lee", "--match=VW Golff=VW Golf"]
    assert import_ratings(path, *matches) == {("Eve Lee", "VW Golf", 4)}
    assert import_ratings(path) == set()


def test_imported_rows_have_timestamps(survey):
    for model, field in (Person, "created_at"), (Car, "created_at"), (Rating, "rated_at"):
        assert None not in model.objects.values_list(field, flat=True)


@pytest.mark.skipif(connection.vendor == "sqlite", reason="There, nobody writes during an import.")
def test_rating_cleared_during_import_stays_cleared(survey, create_file, import_ratings):
    ann, kia = get_person_by_name("Ann"), get_car_by_name("Kia")
    with run_before_statement(
        "INTO ratings_rating", lambda: set_score(ann, kia, None, by_member=True)
    ):
        assert import_ratings(create_file("Ann,Kia,1\n")) == set()


@pytest.mark.parametrize("rows", ["John,5,5|Jon,2,3", "Jon,2,3|John,5,5"])
def test_own_name_outranks_merged_name(rows, create_csv, import_ratings, run_command):
    import_ratings(create_csv("Name,Mazda,Kia|John,4,2|Jon,2,2"))
    run_command("merge", "people", "John", "Jon")
    assert import_ratings(create_csv(f"Name,Mazda,Kia|{rows}")) == {
        ("John", "Mazda", 5),
        ("John", "Kia", 5),
    }


def test_newest_alias_outranks_older_alias_and_date(create_csv, import_ratings, run_command):
    import_ratings(create_csv("Name,Golf,VW Golf,Golf 8|Ann,1,1,1"))
    for duplicate in "VW Golf", "Golf 8":
        run_command("merge", "cars", "Golf", duplicate)
    path = create_csv("Date,Name,Car,Rating|2026-01-01,Ann,Golf 8,4|2026-06-01,Ann,VW Golf,2")
    assert import_ratings(path) == {("Ann", "Golf", 4)}
