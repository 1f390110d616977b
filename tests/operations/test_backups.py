import json
import os
import random
import sqlite3
import stat
from contextlib import closing
from io import StringIO
from zipfile import ZipFile

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError

from ratings import similarity
from ratings.accounts.links import create_personal_paths
from ratings.exceptions import UserError
from ratings.models import Car, Person, Rating, Revision
from ratings.operations.backups import archive
from ratings.operations.backups.archive import DATABASE_MEMBER, KEY_MEMBER, MANIFEST_MEMBER
from ratings.operations.backups.restore import preview_restore
from tests.support.backups import dump_tables, extract_database, restore_file

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def ann(settings, empty_site, create_ratings):
    settings.SECRET_KEY_FILE = settings.DATA_DIR / "secret_key"
    create_ratings("Борис\t\\N", Kia=4.3, Fiat=0)
    create_ratings("007", Kia=0.07, Fiat=5)
    return create_ratings("Ann", Kia=4.5, Fiat=1)


@pytest.fixture
def backup(run_command, tmp_path):
    run_command("backup", tmp_path / "site.zip")
    return tmp_path / "site.zip"


def rewrite_archive(file, replacements, prefix=""):
    """Replace members of the archive `file`. The value None removes one."""
    with ZipFile(file) as source:
        members = {name: source.read(name) for name in source.namelist()} | replacements
    with ZipFile(file, "w") as target:
        for name, content in members.items():
            if content is not None:
                target.writestr(prefix + name, content)
    return file


def get_restore_error_code(file):
    with pytest.raises(UserError) as error:
        restore_file(file)
    return error.value.code


def test_restore_returns_ratings_accounts_sessions_and_links(run_command, ann, client, tmp_path):
    ann.user = User.objects.create_user("ann", password="her password")
    ann.save()
    client.force_login(ann.user)
    (link,) = create_personal_paths([ann])
    expected = dump_tables()
    run_command("backup", tmp_path / "site.zip")
    Rating.objects.all().delete()
    Person.objects.exclude(pk=ann.pk).delete()
    Car.objects.create(name="Later")

    output = run_command("restore", tmp_path / "site.zip", "--noinput")
    assert "People: 3. Cars: 2. Ratings: 6." in output
    assert dump_tables() == expected
    assert client.get("/me/").status_code == 200
    assert client.get(link).status_code == 200


def test_safety_copy_reverts_restore_even_after_more_restores(run_command, backup, create_ratings):
    create_ratings("Later", Kia=1)
    expected = dump_tables()
    safety_copy = run_command("restore", backup, "--noinput").split()[-1]
    assert not Person.objects.filter(name="Later").exists()
    for _ in range(4):
        restore_file(backup)
    run_command("restore", safety_copy, "--noinput")
    assert dump_tables() == expected


def test_restore_renews_revisions_and_neighbour_lists(run_command, ann, create_ratings, tmp_path):
    def load_revisions():
        return set(Revision.objects.values_list("topic", "token"))

    def get_neighbour_names():
        return [neighbour.person.name for neighbour in similarity.most_similar(ann)]

    run_command("recompute")
    run_command("backup", tmp_path / "site.zip")
    seen = load_revisions()
    for _ in range(2):
        create_ratings("Twin", Kia=4.5, Fiat=1)
        assert get_neighbour_names() == ["Twin", "Борис\t\\N", "007"]
        seen |= load_revisions()
        restore_file(tmp_path / "site.zip")
        assert seen.isdisjoint(load_revisions())
        assert get_neighbour_names() == ["Борис\t\\N", "007"]


def test_backup_file_is_readable_only_by_owner(run_command, backup):
    backup.chmod(0o644)
    run_command("backup", backup)
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert list(backup.parent.iterdir()) == [backup]


def test_backup_holds_no_deleted_rows_but_keeps_sequences(run_command, create_ratings, tmp_path):
    deleted_id = create_ratings("Deleted name", Kia=1).pk
    Person.objects.filter(pk=deleted_id).delete()
    run_command("backup", tmp_path / "site.zip")
    file = extract_database(tmp_path / "site.zip")
    assert b"Deleted name" not in file.read_bytes()
    with closing(sqlite3.connect(file)) as database:
        sequences = dict(database.execute("SELECT name, seq FROM sqlite_sequence"))
    assert sequences["ratings_person"] == deleted_id


def test_failed_backup_keeps_previous_file(run_command, backup, monkeypatch):
    def raise_disk_full(*arguments):
        raise OSError("No space left on device")

    expected = backup.read_bytes()
    monkeypatch.setattr(ZipFile, "write", raise_disk_full)
    with pytest.raises(CommandError, match="No space left"):
        run_command("backup", backup)
    assert backup.read_bytes() == expected
    assert list(backup.parent.iterdir()) == [backup]


@pytest.mark.parametrize("relative_path", [".", "absent/site.zip"])
def test_backup_rejects_invalid_output_path(run_command, tmp_path, relative_path):
    with pytest.raises(CommandError) as error:
        run_command("backup", tmp_path / relative_path)
    assert error.value.__cause__.code == "invalid_output_path"


@pytest.mark.parametrize("answer", ["no\n", "\n", ""])
def test_restore_requires_confirmation(
    run_command, backup, create_ratings, monkeypatch, capsys, answer
):
    create_ratings("Later", Kia=1)
    monkeypatch.setattr("sys.stdin", StringIO(answer))
    with pytest.raises(CommandError) as error:
        run_command("restore", backup)
    assert (error.value.__cause__.code, Person.objects.count()) == ("not_confirmed", 4)
    assert "will go: 1." in capsys.readouterr().err
    monkeypatch.setattr("sys.stdin", StringIO("yes\n"))
    run_command("restore", backup)
    assert Person.objects.count() == 3


def test_preview_counts_added_and_changed_ratings(backup, create_ratings):
    create_ratings("Later", Kia=1, Fiat=2)
    create_ratings("Ann", Kia=4.51, Fiat=1)
    Rating.objects.filter(person__name="007").delete()
    expected = dump_tables()
    with archive.open_archive(backup) as contents:
        assert preview_restore(contents).lost_rating_count == 3
    assert dump_tables() == expected


def test_restore_reads_wal_database_without_writing_to_its_directory(backup, tmp_path):
    directory = tmp_path / "read-only"
    directory.mkdir()
    file = extract_database(backup)
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("DELETE FROM ratings_rating WHERE score = 5")
        for path in file, file.with_name(f"{file.name}-wal"):
            path.copy_into(directory).chmod(0o400)
    directory.chmod(0o500)
    os.utime(directory, (0, 0))
    restore_file(directory / file.name)
    assert Rating.objects.count() == 5
    assert directory.stat().st_mtime == 0


def test_restore_accepts_archive_zipped_inside_directory(backup):
    Rating.objects.all().delete()
    restore_file(rewrite_archive(backup, {f"__MACOSX/._{DATABASE_MEMBER}": "x"}, prefix="site/"))
    assert Rating.objects.count() == 6


@pytest.mark.parametrize("missing_byte_count", [1, 7, 150, 2500, 4096, 8192])
def test_truncated_database_is_rejected(backup, missing_byte_count):
    file = extract_database(backup)
    file.write_bytes(file.read_bytes()[:-missing_byte_count])
    for truncated in rewrite_archive(backup, {DATABASE_MEMBER: file.read_bytes()}), file:
        assert get_restore_error_code(truncated) == "invalid_backup"


def test_replaced_secret_key_returns_only_with_as_is(run_command, backup, settings, capsys):
    original_key, settings.SECRET_KEY = settings.SECRET_KEY, "another key"
    run_command("restore", backup, "--noinput")
    assert settings.SECRET_KEY_FILE.read_text().strip() == "another key"
    assert "restart" not in capsys.readouterr().err
    run_command("restore", backup, "--noinput", "--as-is")
    assert settings.SECRET_KEY_FILE.read_text().strip() == original_key
    assert "restart" in capsys.readouterr().err


def test_foreign_or_incomplete_archive_changes_nothing(backup, create_ratings, settings):
    valid_archive, valid_database = backup.read_bytes(), extract_database(backup).read_bytes()
    with closing(sqlite3.connect(backup.with_name("foreign"))) as foreign:
        foreign.execute("CREATE TABLE notes (text)")
    create_ratings("Later", Kia=1)
    expected = dump_tables()
    for replacements in [
        {MANIFEST_MEMBER: None},
        {MANIFEST_MEMBER: "[]"},
        {KEY_MEMBER: ""},
        {DATABASE_MEMBER: None},
        {DATABASE_MEMBER: ""},
        {DATABASE_MEMBER: "text" * 100},
        {DATABASE_MEMBER: valid_database[: len(valid_database) // 2]},
        {DATABASE_MEMBER: backup.with_name("foreign").read_bytes()},
    ]:
        backup.write_bytes(valid_archive)
        assert get_restore_error_code(rewrite_archive(backup, replacements)) == "invalid_backup"
    assert dump_tables() == expected
    assert not list(settings.DATA_DIR.iterdir())


def test_bit_flip_in_archive_is_rejected_or_harmless(backup):
    valid_archive, generator = backup.read_bytes(), random.Random(0)
    cases = [b"", valid_archive[:100], valid_archive[:-1]]
    # The zip format keeps its metadata at both ends.
    indices = generator.sample(range(-260, 260), 40) + generator.sample(
        range(len(valid_archive)), 5
    )
    for index in indices:
        cases.append(bytearray(valid_archive))
        cases[-1][index] ^= 1 << generator.randrange(8)
    rejected_count = 0
    for case in cases:
        backup.write_bytes(case)
        try:
            with archive.open_archive(backup) as contents:
                assert Rating.objects.using(contents.database.alias).count() == 6
        except UserError:
            rejected_count += 1
    assert len(cases) / 3 < rejected_count < len(cases)


def test_newer_archive_format_is_rejected(backup):
    rewrite_archive(backup, {MANIFEST_MEMBER: json.dumps({"format": archive.FORMAT_VERSION + 1})})
    assert get_restore_error_code(backup) == "newer_version"


def test_newer_schema_is_rejected(backup):
    file = extract_database(backup)
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("INSERT INTO django_migrations VALUES (999, 'ratings', '9999_next', '')")
    assert get_restore_error_code(file) == "newer_version"
