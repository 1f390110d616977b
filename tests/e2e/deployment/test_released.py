"""Databases and backups of each release open whole. The releases wrote the files in released/.

Besides the sample, each has the administrator "boss", the member Zoë with a rating of 4.35, a
hidden person, a personal link, a token, an invitation and stored neighbour lists. 0.2.0 adds two
sessions, fitted weights, a photo, a note, a former name and a tombstone. All names are invented.
"""

import shutil
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.sites import DATABASES, PASSWORD, HttpClient

ZOE_ID, OLEG_ID, BMW_ID = 6, 7, 1
# It signed the sessions of 0.2.0.
SECRET_KEY = "secret key of the release fixture, for tests only 0123456789"


class Release(NamedTuple):
    version: str
    last_migration: str
    hidden_person_id: int
    row_counts: dict[str, int]

    def get_file(self, name):
        return Path(__file__).parent / "released" / self.version / name


RELEASES = [
    Release("0.1.0", "0003", ZOE_ID, {"person": 7, "car": 7, "rating": 33}),
    Release("0.2.0", "0005", 8, {"person": 16, "car": 12, "rating": 124}),
]
pytestmark = [
    pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.version),
    pytest.mark.parametrize("database", DATABASES),
]


def install_released_database(site, release):
    site.data_directory.mkdir()
    file = shutil.copy(release.get_file("carsite.sqlite3"), site.data_directory)
    if not site.database_url:
        return
    site.run_command("migrate", "ratings", release.last_migration)
    for app in ("admin", "auth", "sessions"):
        site.run_command("migrate", app)
    query = """SELECT name FROM sqlite_master WHERE type = 'table'
        AND name NOT IN ('django_migrations', 'ratings_revision', 'sqlite_sequence')"""
    with (
        closing(sqlite3.connect(file)) as source,
        site.open_connection() as target,
        target.transaction(),
    ):
        tables = [name for (name,) in source.execute(query)]
        for table in tables:
            rows = source.execute(f"SELECT * FROM {table}")
            columns = ", ".join(f'"{name}"' for name, *_ in rows.description)
            target.execute(f"DELETE FROM {table}")
            with target.cursor().copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        for table, last_id in source.execute("SELECT * FROM sqlite_sequence WHERE seq > 0"):
            if table in tables:
                target.execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), {last_id})")


def assert_scores_are_current(site, api, release):
    scores = defaultdict(dict)
    query = "SELECT person_id, car_id, score FROM ratings_rating"
    for person_id, car_id, score in site.execute_sql(query):
        scores[person_id][car_id] = float(score)
    for person_id in scores.keys() - {release.hidden_person_id}:
        neighbours = api.get(f"/api/people/{person_id}/similar?limit=20").json()
        assert neighbours
        for neighbour in neighbours:
            first, second = scores[person_id], scores[neighbour["id"]]
            ssd = sum((first[car] - second[car]) ** 2 for car in first.keys() & second.keys())
            assert neighbour["euclidean"] == pytest.approx(1 / (1 + ssd))
            assert neighbour["id"] != release.hidden_person_id


def assert_data_is_complete(site, release):
    port = site.start_server().wait_for_port()
    row_counts = {table: site.count_rows(f"ratings_{table}") for table in release.row_counts}
    assert row_counts == release.row_counts
    assert site.count_rows("ratings_person WHERE is_sample") == 5
    query = "SELECT DISTINCT person_id FROM ratings_rating WHERE set_on_site"
    assert site.execute_sql(query) == [(ZOE_ID,)]
    assert "Олег Ветров" in HttpClient(port).get("/link/releasedlink/").text
    assert HttpClient(port).get("/join/releasedinvitation/").status == 200
    boss, zoe = HttpClient(port), HttpClient(port)
    assert boss.submit_form("/admin/login/", username="boss", password=PASSWORD).status == 302
    for path in "/admin/", "/admin/ratings/neighbours/":
        assert boss.get(path).status == 200
    assert zoe.submit_form("/sign-in/", username="Zoë Marsh", password=PASSWORD).status == 302
    assert "4.35" in zoe.get(f"/people/{ZOE_ID}/").text
    if release.version != "0.1.0":
        assert_club_data_is_complete(site, port)

    api = HttpClient(port, {"Authorization": "Bearer releasedtoken"})
    assert_scores_are_current(site, api, release)
    path, headers = f"/api/people/{OLEG_ID}/ratings/{BMW_ID}", {"Content-Type": "application/json"}
    assert api.request("PUT", path, '{"score": 5}', headers).status == 200
    assert_scores_are_current(site, api, release)
    site.execute_sql(f"UPDATE ratings_rating SET score = 2.5 WHERE person_id = {OLEG_ID}")
    assert_scores_are_current(site, api, release)


def assert_club_data_is_complete(site, port):
    member, assistant = (
        HttpClient(port, {"Cookie": f"sessionid=released{role}session"})
        for role in ("member", "assistant")
    )
    assert "Тихая и быстрая" in member.get(f"/cars/{BMW_ID}/").text
    assert "Model 1" in member.get("/me/shortlist/").text
    assert "WEBP" in member.get(f"/cars/{BMW_ID}/photo/3d2992a244e34409.webp").text
    assert "Олег Ветров" in assistant.get("/admin/ratings/link/").text
    former_name = HttpClient(port).submit_form("/sign-in/", username="Zoe M", password=PASSWORD)
    assert former_name.status == 302

    assert member.get(f"/api/people/{ZOE_ID}/recommendations").status == 200
    file = site.data_directory / "sheet.csv"
    file.write_text("person,car,rating\nDeparted Dan,Model 1,4\n")
    site.run_command("import_ratings", file)
    assert site.count_rows("ratings_person WHERE name = 'Departed Dan'") == 0


def test_released_database_is_upgraded(create_site, database, release):
    site = create_site(database, CARSITE_PUBLIC="", CARSITE_SECRET_KEY=SECRET_KEY)
    install_released_database(site, release)
    assert_data_is_complete(site, release)


@pytest.mark.system
@pytest.mark.parametrize("name", ["backup.zip", "carsite.sqlite3"])
def test_released_backup_is_restored(create_site, database, release, name):
    # Only the archive holds the secret key.
    key = "" if name == "backup.zip" else SECRET_KEY
    site = create_site(database, CARSITE_PUBLIC="", CARSITE_SECRET_KEY=key)
    site.run_command("migrate")
    site.run_command("restore", release.get_file(name), "--noinput")
    assert_data_is_complete(site, release)


@pytest.mark.system
def test_revocations_made_before_upgrade_survive_restore(create_site, database, release):
    site = create_site(database, CARSITE_SECRET_KEY=SECRET_KEY)
    install_released_database(site, release)
    site.execute_sql("DELETE FROM ratings_apitoken")
    site.execute_sql(f"UPDATE ratings_person SET hidden = true WHERE id = {OLEG_ID}")
    site.run_command("restore", release.get_file("backup.zip"), stdin_text="yes\n")
    assert (site.count_rows("ratings_apitoken"), site.count_rows("ratings_link")) == (0, 1)
    assert site.count_rows("ratings_person WHERE hidden") == 2
