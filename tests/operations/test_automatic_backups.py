import shutil
from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace

import pytest
from django.utils import timezone

from ratings.constants import BACKUP_RETENTION_DAYS
from ratings.exceptions import UserError
from ratings.models import Person
from ratings.operations.backups.automatic import DailyBackup, get_backup_status
from ratings.operations.data_directory import build_backup_path, get_backup_directory, list_backups
from tests.support.backups import restore_file

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def clock(monkeypatch, settings):
    settings.SECRET_KEY_FILE = settings.DATA_DIR / "secret_key"
    state = SimpleNamespace(now=datetime(2030, 1, 1, 12, tzinfo=UTC))
    monkeypatch.setattr(timezone, "now", lambda: state.now)
    return state


def list_file_names():
    return sorted(path.name for path in get_backup_directory().iterdir())


def test_backup_is_written_once_a_day_and_only_after_change(clock, create_ratings):
    job = DailyBackup()
    job.run()
    first_content = (get_backup_directory() / "daily-2030-01-01.zip").read_bytes()
    clock.now += timedelta(days=1)
    job.run()
    assert list_file_names() == ["daily-2030-01-01.zip"]

    create_ratings("Ann", Kia=4)
    clock.now += timedelta(days=1)
    job.run()
    Person.objects.all().delete()
    DailyBackup().run()
    assert list_file_names() == ["daily-2030-01-01.zip", "daily-2030-01-03.zip"]
    assert (get_backup_directory() / "daily-2030-01-01.zip").read_bytes() == first_content
    restore_file(get_backup_directory() / "daily-2030-01-03.zip")
    assert Person.objects.filter(name="Ann").exists()


def test_seven_daily_and_four_weekly_backups_are_kept(clock):
    job = DailyBackup()
    for day_count in range(1, 71):
        clock.now += timedelta(days=1)
        build_backup_path("daily", ".zip").touch()
        job.run()
        assert day_count < 42 or len(list_backups()) == 11
    assert clock.now.date() == date(2030, 3, 12)
    mondays = ["02-11", "02-18", "02-25", "03-04"]
    last_week = [f"03-{day:02}" for day in range(6, 13)]
    assert list_file_names() == [f"daily-2030-{day}.zip" for day in mondays + last_week]


def test_backups_expire_by_age_except_last_daily_and_foreign_files(clock):
    job = DailyBackup()
    job.run()
    build_backup_path("before-restore").mkdir()
    for origin in ("before-restore", "before-migration", "manual", "uploaded"):
        build_backup_path(origin, ".zip").touch()
    (get_backup_directory() / "my-copy.zip").touch()
    clock.now += timedelta(days=BACKUP_RETENTION_DAYS, seconds=-1)
    job.run()
    assert len(list_file_names()) == 7
    clock.now += timedelta(seconds=1)
    job.run()
    assert list_file_names() == ["daily-2030-01-01.zip", "my-copy.zip"]


def test_low_disk_space_is_reported_until_retry_succeeds(monkeypatch):
    job = DailyBackup()
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=50 * 10**6))
        with pytest.raises(UserError) as error:
            job.run()
    assert (error.value.code, list_file_names()) == ("disk_full", [])
    assert get_backup_status() == (None, str(error.value))
    job.run()
    assert get_backup_status().error is None
    assert get_backup_status().last_backup_at


def test_orphaned_temporary_directories_are_deleted(settings):
    for parent in settings.DATA_DIR, get_backup_directory():
        (parent / ".carsite-abcd1234").mkdir(parents=True)
        (parent / ".carsite-abcd1234" / "carsite.sqlite3").touch()
    DailyBackup().run()
    assert not list(settings.DATA_DIR.rglob("carsite.sqlite3"))
