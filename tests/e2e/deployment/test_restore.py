"""Backups and restores of running sites, of damaged ones, and between the two databases."""

import json
import os
import re
import shlex
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from zipfile import ZipFile

import pytest

from tests.support.sites import (
    DATABASES,
    PASSWORD,
    REPOSITORY_ROOT,
    HttpClient,
    Process,
    wait_until,
)

COMPUTED_MODELS = ["revision", "neighbours", "mapaxes", "fittedweights"]
DUMP_COMMAND = ["dumpdata", *(f"--exclude=ratings.{model}" for model in COMPUTED_MODELS)]
# More than a server has threads, so that every database connection is used.
REQUEST_COUNT = 40
CREATE_CLUB_SCRIPT = """
from ratings.accounts import links, services
from ratings.models import *
from ratings.services import aliases
zoe, car = services.create_member("Zoë", "her password").person, Car.objects.get(pk=1)
links.create_personal_paths([zoe])
ApiToken.objects.create(name="script", digest="digest")
Car.objects.filter(pk=2).update(specifications=[["Power", "90 кВт"]], external_id="ext-2")
Car.objects.filter(pk=1).update(year=2020, price="1999.90", link="https://example.org/")
car.tags.add(Tag.objects.create(name="Estate"))
Photo.objects.create(car=car, image=bytes(range(256)) * 100, thumbnail=b"\\\\x00")
Rating.objects.create(person=zoe, car=car, score="4.35", note="Тихая\\t\\\\N 🚗")
CarListEntry.objects.create(person=zoe, car_id=2, kind="dismissed")
ClearedRating.objects.create(person=zoe, car_id=3)
aliases.record_rename(zoe, "Zoe M")
Club.objects.create(pk=1, name="Клуб", currency="₽")
"""


def dump_site(site):
    return sorted(
        json.loads(site.run_command(*DUMP_COMMAND)), key=lambda row: (row["model"], str(row["pk"]))
    )


def query_all_workers(port):
    with ThreadPoolExecutor(8) as pool:
        return list(
            pool.map(
                lambda _: HttpClient(port).get("/api/people/1/similar?limit=20"),
                range(REQUEST_COUNT),
            )
        )


def get_neighbour_responses(port):
    """Return the distinct responses of the workers for one person's neighbour list."""
    responses = query_all_workers(port)
    assert {response.status for response in responses} == {200}
    return {response.text for response in responses}


@pytest.mark.parametrize("database", DATABASES)
def test_backup_during_writes_is_consistent_and_complete(create_site, database, tmp_path):
    site = create_site(database)
    site.run_command("migrate")
    written, stop_event = [], threading.Event()

    def insert_pairs():
        with closing(site.open_connection()) as connection:
            while not stop_event.wait(0.001):
                name = f"'new {len(written)}'"
                connection.execute("BEGIN")
                for table in ("ratings_car", "ratings_person"):
                    connection.execute(
                        f"INSERT INTO {table} (name, key, search) VALUES ({name}, {name}, {name})"
                    )
                connection.execute("COMMIT")
                written.append(name)

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(insert_pairs)
        try:
            acknowledged_count = wait_until(lambda: len(written) or writer.done())
            site.run_command("backup", tmp_path / "site.zip")
        finally:
            stop_event.set()
        writer.result()
    with ZipFile(tmp_path / "site.zip") as archive:
        file = archive.extract("carsite.sqlite3", tmp_path)
    with closing(sqlite3.connect(file)) as snapshot:
        car_count, person_count = (
            snapshot.execute(f"SELECT count(*) FROM {table} WHERE NOT is_sample").fetchone()[0]
            for table in ("ratings_car", "ratings_person")
        )
    assert acknowledged_count <= car_count == person_count < len(written)


@pytest.mark.system
@pytest.mark.parametrize("database", DATABASES)
def test_running_workers_serve_restored_data(create_site, database, tmp_path):
    site = create_site(database)
    port = site.start_server().wait_for_port()
    before = get_neighbour_responses(port)
    site.run_command("backup", tmp_path / "site.zip")
    site.execute_sql("UPDATE ratings_rating SET score = 1 WHERE person_id = 5")
    assert get_neighbour_responses(port).isdisjoint(before)
    site.run_command("restore", tmp_path / "site.zip", stdin_text="yes\n")
    assert get_neighbour_responses(port) == before
    assert HttpClient(port).submit_form("/join/", name="Ann", password=PASSWORD).status == 302


@pytest.mark.system
@pytest.mark.parametrize("is_running", [False, True], ids=["stopped", "running"])
@pytest.mark.parametrize("damage", ["missing", "header", "middle"])
def test_restore_replaces_missing_or_damaged_file(create_site, damage, is_running, tmp_path):
    site = create_site()
    server = site.start_server()
    port = server.wait_for_port()
    before = get_neighbour_responses(port)
    site.run_command("backup", tmp_path / "site.zip")
    site.execute_sql("UPDATE ratings_rating SET score = 1 WHERE person_id = 5")
    site.execute_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    if not is_running:
        server.kill()
    if damage == "missing":
        site.database_file.unlink()
    else:
        with site.database_file.open("r+b") as file:
            file.seek(0 if damage == "header" else 40 * 4096)
            file.write(b"damage" * 10_000)
    if is_running:
        query_all_workers(port)

    report = site.run_command("restore", tmp_path / "site.zip", "--noinput")
    if damage != "missing":
        (safety_copy,) = site.data_directory.glob("backups/before-restore-*")
        assert str(safety_copy) in report
        assert b"damage" in (safety_copy / site.database_file.name).read_bytes()
    port = port if is_running else site.start_server().wait_for_port()
    assert get_neighbour_responses(port) == before
    assert HttpClient(port).submit_form("/join/", name="Ann", password=PASSWORD).status == 302
    assert site.count_rows("ratings_person") == 6
    assert site.execute_sql("PRAGMA integrity_check") == [("ok",)]


@pytest.mark.system
@pytest.mark.parametrize("database", DATABASES)
def test_backup_with_older_schema_is_migrated(create_site, database, tmp_path):
    old, new = create_site(database), create_site(database)
    old.run_command("migrate", "ratings", "0002")
    old.run_command("backup", tmp_path / "site.zip")
    new.run_command("restore", tmp_path / "site.zip", "--noinput")
    new.run_command("migrate", "--check")
    assert new.count_rows("ratings_rating") == 30
    assert new.count_rows("django_session") == 0


@pytest.mark.system
def test_site_moves_to_postgresql_and_back(create_site, tmp_path):
    site = create_site()
    member = HttpClient(site.start_server().wait_for_port())
    site.run_python(CREATE_CLUB_SCRIPT)
    assert member.submit_form("/join/", name="Ann", password=PASSWORD).status == 302
    assert member.post("/cars/1/rate/", score="4,3").status == 302

    for database in ("postgresql", "sqlite"):
        site.run_command("backup", tmp_path / "site.zip")
        before, expected = dump_site(site), get_neighbour_responses(member.port)
        site = create_site(database)
        site.run_command("restore", tmp_path / "site.zip", "--noinput")
        assert dump_site(site) == before
        member.port = site.start_server().wait_for_port()
        assert member.get("/me/").status == 200
        assert get_neighbour_responses(member.port) == expected
        # New rows get new ids, and the triggers still update the revisions.
        assert (
            HttpClient(member.port).submit_form("/join/", name=database, password=PASSWORD).status
            == 302
        )
        assert member.post("/cars/2/rate/", score=len(database) / 2).status == 302
        assert get_neighbour_responses(member.port).isdisjoint(expected)


@pytest.mark.system
def test_restore_rejected_by_postgresql_changes_nothing(create_site, tmp_path):
    source, site = create_site(), create_site("postgresql")
    source.run_command("migrate")
    source.execute_sql("UPDATE ratings_rating SET car_id = 99 WHERE id = 1")
    site.run_command("migrate")
    before = site.run_command(*DUMP_COMMAND), (site.data_directory / "secret_key").read_text()
    source.run_command("backup", tmp_path / "site.zip")
    site.start_command("restore", tmp_path / "site.zip", "--noinput").get_error_output()
    assert (
        site.run_command(*DUMP_COMMAND),
        (site.data_directory / "secret_key").read_text(),
    ) == before


@pytest.mark.system
@pytest.mark.parametrize("database", DATABASES)
def test_new_site_takes_accounts_from_backup(create_site, database, tmp_path):
    """The key is the same, as when only the database was lost."""
    key = {"CARSITE_SECRET_KEY": "one key for both sites " * 3}
    old, new = create_site(database, **key), create_site(database, **key)
    old.run_command("migrate")
    old.create_administrator()
    old.run_python(CREATE_CLUB_SCRIPT)
    old.run_command("backup", tmp_path / "site.zip")
    new.run_command("migrate")
    new.create_administrator()
    assert "follow the backup" in new.run_command("restore", tmp_path / "site.zip", "--noinput")
    assert dump_site(new) == dump_site(old)

    # From now on they are one site, even with no account in common.
    new.execute_sql("UPDATE ratings_person SET user_id = NULL")
    new.execute_sql("DELETE FROM auth_user")
    assert "stays revoked" in new.run_command("restore", tmp_path / "site.zip", "--noinput")


@pytest.mark.system
def test_documented_backup_command_reads_env_file(create_site, tmp_path):
    site = create_site("postgresql")
    site.start_server().wait_for_port()
    site.execute_sql("DELETE FROM ratings_rating WHERE person_id = 1")
    settings = tmp_path / "carsite.env"
    settings.write_text(
        f"CARSITE_DATA_DIR={site.data_directory}\n"
        f"DATABASE_URL={site.database_url}?sslmode=disable&connect_timeout=9\n"
    )
    page = (REPOSITORY_ROOT / "docs" / "deployment.md").read_text()
    command = (
        re.search(r"^sudo -u carsite (.* backup .*)$", page, re.MULTILINE)[1]
        .replace("/opt/carsite/bin/carsite", shlex.join(map(str, site.program)))
        .replace("/etc/carsite.env", shlex.quote(str(settings)))
        .replace("/var/lib/carsite", shlex.quote(str(tmp_path)))
    )
    site.environment["DATABASE_URL"] = ""
    assert (
        "PostgreSQL" in Process(["sh", "-c", command], env=site.environment).assert_success().stdout
    )
    copy = create_site()
    copy.run_command("restore", tmp_path / "site.zip", "--noinput")
    assert copy.count_rows("ratings_rating") == 24

    # Without those settings, a SQLite file in the data directory is not mistaken for the site.
    site.run_command("migrate")
    assert "--env-file" in site.start_command("backup", tmp_path / "wrong.zip").get_error_output()
    site.run_command("restore", tmp_path / "site.zip", "--noinput")
    site.run_command("backup", tmp_path / "moved back.zip")


@pytest.mark.system
@pytest.mark.skipif(os.geteuid() != 0, reason="Needs root.")
def test_commands_run_as_root_preserve_file_ownership(create_site, tmp_path):
    site = create_site()
    site.data_directory.mkdir()
    os.chown(site.data_directory, 4242, 4343)
    site.run_command("migrate")
    site.run_command("backup", site.data_directory / "site.zip")
    site.run_command("restore", site.data_directory / "site.zip", "--noinput")
    assert list(site.data_directory.glob("backups/*"))
    owners = {(file.stat().st_uid, file.stat().st_gid) for file in site.data_directory.rglob("*")}
    assert owners == {(4242, 4343)}


@pytest.mark.system
@pytest.mark.parametrize("database", DATABASES)
def test_serve_writes_restorable_daily_backup(create_site, database):
    site, copy = create_site(database), create_site()
    site.start_server().wait_for_port()
    (file,) = wait_until(lambda: list(site.data_directory.glob("backups/daily-????-??-??.zip")))
    copy.run_command("restore", file, "--noinput")
    assert copy.count_rows("ratings_rating") == 30


@pytest.mark.system
def test_hidden_member_stays_hidden_after_loss_of_postgresql_database(create_site, tmp_path):
    site = create_site("postgresql")
    member = HttpClient(site.start_server().wait_for_port())
    assert member.submit_form("/join/", name="Ann", password=PASSWORD).status == 302
    site.run_command("backup", tmp_path / "site.zip")
    assert member.post("/me/hide/", hidden="yes").status == 302
    replacement = create_site("postgresql", CARSITE_DATA_DIR=str(site.data_directory))
    replacement.run_command("restore", tmp_path / "site.zip", "--noinput")
    assert replacement.execute_sql("SELECT name FROM ratings_person WHERE hidden") == [("Ann",)]


def test_backup_of_uninitialized_database_is_refused(create_site, tmp_path):
    error = create_site().start_command("backup", tmp_path / "site.zip").get_error_output()
    assert "CARSITE_DATA_DIR" in error
    assert not (tmp_path / "site.zip").exists()
