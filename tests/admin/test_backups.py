import shutil
from types import SimpleNamespace

import pytest
from django.contrib.auth.models import Permission, User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.migrations.recorder import MigrationRecorder
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from ratings.exceptions import UserError
from ratings.models import Person, Rating
from ratings.operations.backups import archive
from ratings.operations.backups.automatic import DailyBackup
from ratings.operations.data_directory import get_backup_directory, list_backups
from tests.support.pages import PASSWORD

pytestmark = pytest.mark.django_db(transaction=True)
LIST_URL = "/admin/backups/"


@pytest.fixture(autouse=True)
def configure_site(settings, empty_site, create_ratings):
    settings.SECRET_KEY_FILE = settings.DATA_DIR / "secret_key"
    create_ratings("Ann", Kia=4)


def create_backup(client):
    assert client.post(LIST_URL, {"create": "yes"}).url == LIST_URL
    return list_backups()[0].path


def confirm_restore(client, page):
    fields = dict(page.context["confirmation"].hidden_fields)
    return client.post(page.request["PATH_INFO"], {"post": "yes", **fields}, follow=True)


def upload_backup(client, content):
    return client.post(LIST_URL, {"file": SimpleUploadedFile("club.zip", content)}, follow=True)


def replace_with_new_site():
    Person.objects.all().delete()
    User.objects.all().delete()
    MigrationRecorder.Migration.objects.update(applied=timezone.now())
    client = Client()
    client.force_login(User.objects.create_superuser("new", password=PASSWORD))
    return client


def test_superuser_creates_downloads_and_restores_backup(admin_client, admin_user, create_ratings):
    file = create_backup(admin_client)
    download_url = reverse("admin:download-backup", args=[file.name])
    assert download_url in admin_client.get(LIST_URL).text
    assert admin_client.get(download_url).getvalue() == file.read_bytes()
    create_ratings("Bob", Kia=1, Fiat=2)

    later_client = Client()
    later_client.force_login(admin_user)
    page = later_client.get(reverse("admin:restore-backup", args=[file.name]))
    assert "will go: 2." in page.text
    assert Rating.objects.count() == 3
    response = confirm_restore(later_client, page)
    assert Rating.objects.count() == 1
    assert response.redirect_chain == [(LIST_URL, 302)]
    assert "Before a restore" in response.text


def test_restore_asks_again_if_more_ratings_would_be_lost(admin_client, create_ratings):
    page = admin_client.get(
        reverse("admin:restore-backup", args=[create_backup(admin_client).name])
    )
    create_ratings("Bob", Kia=1)
    assert confirm_restore(admin_client, page).context["confirmation"].is_outdated
    assert Rating.objects.count() == 2


def test_repeated_restore_post_restores_once(admin_client):
    url = reverse("admin:restore-backup", args=[create_backup(admin_client).name])
    for _ in range(2):
        assert admin_client.post(url, {"post": "yes", "csrfmiddlewaretoken": "x"}).url == LIST_URL
    assert [backup.origin for backup in list_backups()].count("before-restore") == 1


def test_upload_moves_club_to_another_site(admin_client, settings):
    content = create_backup(admin_client).read_bytes()
    settings.SECRET_KEY = "new-site-key-" * 4
    client = replace_with_new_site()
    (settings.DATA_DIR / "privacy_log").unlink()
    page = upload_backup(client, content)
    assert not page.context["has_account"]
    response = confirm_restore(client, page)
    assert response.request["PATH_INFO"] == "/admin/login/"
    assert "The backup is restored. People: 1." in response.text
    assert client.login(username="admin", password="password")
    assert settings.SECRET_KEY_FILE.read_text().strip() == settings.SECRET_KEY


def test_restoring_backup_without_administrator_opens_setup_link(tmp_path):
    archive.write_archive(tmp_path / "site.zip")
    client = replace_with_new_site()
    confirmation = upload_backup(client, (tmp_path / "site.zip").read_bytes())
    assert "has no administrator" in confirmation.text
    response = confirm_restore(client, confirmation)
    assert (response.status_code, response.request["PATH_INFO"][:6]) == (200, "/link/")


def test_invalid_upload_is_reported_and_not_stored(admin_client):
    assert "club.zip is damaged" in upload_backup(admin_client, b"x" * 3 * 10**6).text
    assert not list(get_backup_directory().iterdir())


def test_backup_pages_require_superuser(admin_client):
    name = create_backup(admin_client).name
    user, client = User.objects.create_user("staff", is_staff=True), Client()
    user.user_permissions.set(Permission.objects.all())
    client.force_login(user)
    for url in LIST_URL, f"{LIST_URL}{name}/download/", f"{LIST_URL}{name}/restore/":
        assert client.get(url).status_code == 403
        assert client.post(url, {"post": "yes", "create": "yes"}).status_code == 403
    assert LIST_URL not in client.get("/admin/").text


def test_only_listed_backups_can_be_downloaded(admin_client):
    create_backup(admin_client).with_name("notes.txt").touch()
    for name in "notes.txt", "..":
        assert admin_client.get(f"{LIST_URL}{name}/download/").status_code == 404


def test_dashboard_shows_backup_age_or_failure(admin_client, monkeypatch):
    assert "There is no backup yet." in admin_client.get("/admin/").text
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=0))
        with pytest.raises(UserError):
            DailyBackup().run()
    assert "backup failed" in admin_client.get("/admin/").text
    DailyBackup().run()
    page = admin_client.get("/admin/").text
    assert "The last one is 0\xa0minutes old." in page
    assert "backup failed" not in page
