"""What an import does to the site."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from io import StringIO
from threading import Barrier

import pytest
from django.core.management import call_command
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext

from ratings.models import Car, ChangeSet, ImportProfile, Person, Rating, Revision
from tests.support.spreadsheets import dump_tables, get_stored_ratings, run_before_statement

SERGEY = "person,car,rating\nСергей,Kia,4\n"


def get_scores(name):
    return {car: score for person, car, score in get_stored_ratings() if person == name}


@pytest.fixture
def member(create_ratings):
    """Ann, who set her Kia herself."""
    ann = create_ratings("Ann", Kia=2, Fiat=1)
    ann.ratings.filter(car__name="Kia").update(set_by_member=True)
    return ann


def test_report_counts_change_types(create_ratings, create_file, run_command):
    create_ratings("Ann", Kia=2, Fiat=1, Opel=3, Seat=4.3)
    report = run_command(
        "import_ratings", create_file("Name,kia,Fiat,Opel,Seat,Saab\nANN,2,0,,4.3,5\n")
    )
    assert "New ratings: 1. Changed: 1. Unchanged: 2. New people: 0. New cars: 1." in report
    assert "Ann · Fiat: 1 → 0" in report
    assert get_scores("Ann") == {"Kia": 2, "Fiat": 0, "Opel": 3, "Seat": 4.3, "Saab": 5}


def test_imported_names_are_searchable(create_file, import_ratings):
    import_ratings(create_file("Name,Citroën\n Пётр\u00a0 Ли ,4\n"))
    assert Person.objects.filter_by_name("пётр ли").get().name == "Пётр Ли"
    assert Car.objects.search_by_name("citroen").count() == 1


def test_repeated_import_writes_nothing(create_file, import_ratings, django_assert_max_num_queries):
    path = create_file("Name,Kia\nAnn,4.3\nBob,0\n")
    import_ratings(path)
    revisions = list(Revision.objects.values())
    with django_assert_max_num_queries(70) as queries:
        import_ratings(path)
    assert not [query for query in queries if query["sql"].split()[0] in ("INSERT", "UPDATE")]
    assert list(Revision.objects.values()) == revisions


def test_dry_run_reports_and_saves_nothing(create_file, run_command):
    before = dump_tables()
    with CaptureQueriesContext(connection) as queries:
        report = run_command("import_ratings", create_file(SERGEY), "--dry-run", "--remove-sample")
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}
    assert dump_tables() == before
    assert "New people: 1." in report
    assert "New ratings: 1." in report
    assert "Sample data to remove. People: 5. Cars: 6." in report


def test_member_rating_is_protected_unless_overwritten(member, create_file, run_command):
    path = create_file("Name,Kia,Fiat\nAnn,5,5\n")
    report = run_command("import_ratings", path)
    assert get_scores("Ann") == {"Kia": 2, "Fiat": 5}
    assert "Ann · Kia: 2, not 5" in report
    assert "--overwrite" in report
    run_command("import_ratings", path, "--overwrite")
    assert get_scores("Ann") == {"Kia": 5, "Fiat": 5}
    assert not member.ratings.filter(set_by_member=True).exists()


def test_rating_set_during_import_is_kept(member, create_file, run_command):
    fiat = member.ratings.filter(car__name="Fiat")
    with run_before_statement(
        "INTO ratings_rating", lambda: fiat.update(score=3, set_by_member=True)
    ):
        report = run_command("import_ratings", create_file("Name,Fiat,Opel\nAnn,5,5\n"))
    assert get_scores("Ann") == {"Kia": 2, "Fiat": 3, "Opel": 5}
    assert "Ann · Fiat: 3, not 5" in report


def test_member_who_joins_during_import_is_not_taken_over(create_file, get_import_error):
    with run_before_statement("INTO ratings_person", lambda: Person.objects.create(name="Ann")):
        assert get_import_error(create_file("Name,Kia\nAnn,5\n")).code == "concurrent_change"


def test_undo_reverts_ratings_sample_removal_and_profile(member, create_csv, run_command):
    tables = dump_tables()
    path = create_csv("Name,Kia,Fiat,Saab|Ann,9,8,7|Bob,1,2,6")
    run_command("import_ratings", path, "--out-of", "10", "--overwrite", "--remove-sample")
    run_command("undo", ChangeSet.objects.get().pk)
    for rows in (*tables, *(restored := dump_tables())):
        for row in rows:
            row.pop("id" if "score" in row else None, None)
    assert restored == tables
    assert not ImportProfile.objects.exists()


def test_database_error_rolls_back_import(create_file, get_error_text):
    def fail_at_ratings(execute, sql, *arguments):
        if "INTO ratings_rating" in sql:
            raise OperationalError("disk I/O error")
        return execute(sql, *arguments)

    with connection.execute_wrapper(fail_at_ratings):
        assert "disk I/O error" in get_error_text(create_file(SERGEY), "--remove-sample")


def test_verified_sample_person_loses_sample_flag(create_file, import_ratings):
    assert import_ratings(create_file(SERGEY), "--same-name", "merge") == {("Сергей", "Kia", 4)}
    assert not Person.objects.get(name="Сергей").is_sample
    assert Person.objects.filter(is_sample=True).count() == 4


def test_sample_removal_resolves_namesake(create_file, import_ratings):
    import_ratings(create_file(SERGEY), "--remove-sample")
    assert get_stored_ratings() == {("Сергей", "Kia", 4)}


def test_self_registered_namesake_is_questioned(
    create_ratings, create_file, get_error_text, import_ratings
):
    Person.objects.filter(pk=create_ratings("Ann", Kia=2).pk).update(is_self_registered=True)
    assert import_ratings(create_file("Name,Kia\nAnn,2\n")) == set()
    assert "“Ann”" in get_error_text(create_file("Name,Fiat\nann,3\n"))
    assert import_ratings(create_file("Name,Fiat\nAnn,3\n"), "--same-name", "merge") == {
        ("Ann", "Fiat", 3)
    }
    assert import_ratings(create_file("Name,Opel\nAnn,1\n")) == {("Ann", "Opel", 1)}


@pytest.mark.parametrize(
    ("rows", "joined", "expected"),
    [
        (["Сергей"], [], ["Сергей (2)"]),
        (["Сергей", "Сергей"], [], ["Сергей (2)", "Сергей (3)"]),
        (["Сергей", "Сергей (2)"], [], ["Сергей (3)", "Сергей (2)"]),
        (["Сергей"], ["Сергей (2)"], ["Сергей (3)"]),
        (["Ann", "Ann", "Ann"], ["Ann (2)"], ["Ann", "Ann (3)", "Ann (4)"]),
        (["n" * 200] * 2, [], ["n" * 200, "n" * 196 + " (2)"]),
    ],
)
def test_namesake_suffixes_are_deterministic(rows, joined, expected, create_file, import_ratings):
    for name in joined:
        Person.objects.create(name=name, is_self_registered=True)
    path = create_file(
        "Name,Kia\n" + "".join(f"{name},{score}\n" for score, name in enumerate(rows))
    )
    expected = {(name, "Kia", score) for score, name in enumerate(expected)}
    assert import_ratings(path, "--same-name", "separate") == expected
    tables_before = dump_tables()
    import_ratings(path, "--same-name", "separate")
    assert dump_tables() == tables_before


@pytest.mark.skipif(connection.vendor != "sqlite", reason="The limit is SQLite's.")
def test_import_respects_sqlite_variable_limit(create_file, import_ratings):
    rows = "".join(f"P{number},C{number},4\n" for number in range(2000))
    limit = connection.connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
    try:
        assert len(import_ratings(create_file(rows))) == 2000
        assert len(import_ratings(create_file(rows.replace(",4\n", ",3\n")))) == 2000
    finally:
        connection.connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, limit)


@pytest.mark.django_db(transaction=True)
def test_concurrent_imports_are_serialized(create_file):
    barrier = Barrier(2)

    def run_import(score, numbers):
        path = create_file("".join(f"P{n},C{n % 7},{score}\n" for n in numbers), f"{score}.csv")
        barrier.wait()
        try:
            call_command("import_ratings", path, stdout=StringIO())
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run_import, [1, 2], [range(3000), range(2999, -1, -1)]))
    imported = Rating.objects.filter(person__name__startswith="P")
    assert imported.count() == 3000
    assert imported.values("score").distinct().count() == 1
