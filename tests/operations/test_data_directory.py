"""No command writes over the site's own files, and root leaves them to their owner."""

import os
import time
from pathlib import Path

import pytest
from django.core.management import CommandError
from django.db import connection

from ratings.operations.data_directory import build_backup_path, transfer_new_files

WRITING_COMMANDS = [
    ["backup"],
    ["export_ratings"],
    ["export_neighbours"],
    ["export_cars"],
    ["evaluate", "--predictions"],
    ["dumpdata", "--output"],
]


@pytest.mark.parametrize("arguments", WRITING_COMMANDS, ids=" ".join)
def test_commands_refuse_to_overwrite_site_files(run_command, settings, tmp_path, arguments):
    key, copy = settings.DATA_DIR / "secret_key", build_backup_path("before-restore", ".zip")
    for file in (key, copy):
        file.write_text("original")
    (tmp_path / "soft.csv").symlink_to(key)
    (tmp_path / "hard.csv").hardlink_to(key)
    site_files = [key, copy, copy.parent / ".." / key.name, *tmp_path.iterdir()]
    site_files.append(settings.DATA_DIR / "carsite.sqlite3")
    if connection.vendor == "sqlite":
        site_files += [
            Path(connection.settings_dict["NAME"] + suffix) for suffix in ("", "-wal", "-shm")
        ]
    for file in site_files:
        with pytest.raises(CommandError, match="one of the site's own files"):
            run_command(*arguments, file)
    assert key.read_text() == copy.read_text() == "original"


def test_other_files_in_data_directory_are_writable(run_command, settings):
    for _ in range(2):
        run_command("export_ratings", settings.DATA_DIR / "ratings.csv")
    assert (settings.DATA_DIR / "ratings.csv").read_text().count("\n") == 31


@pytest.mark.skipif(os.geteuid() != 0, reason="chown requires root.")
def test_root_transfers_only_new_files_and_follows_no_links(settings, tmp_path):
    directory, external_files = settings.DATA_DIR, [tmp_path / name for name in ("soft", "hard")]
    os.chown(directory, 4242, 4242)
    for file in (*external_files, directory / "older"):
        file.touch()
    os.utime(directory / "older", (0, 0))
    with transfer_new_files(directory, since=time.time()):
        (directory / "soft").symlink_to(external_files[0])
        (directory / "hard").hardlink_to(external_files[1])
        (directory / "directory").symlink_to(tmp_path)
        (directory / "new").touch()
    assert (directory / "new").stat().st_uid == 4242
    assert {file.stat().st_uid for file in (*external_files, tmp_path, directory / "older")} == {0}
