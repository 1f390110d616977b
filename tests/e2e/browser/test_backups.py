import pytest

from ratings.models import Rating

pytestmark = pytest.mark.browser


def test_backup_is_downloaded_uploaded_and_restored(admin_page, settings, tmp_path, create_ratings):
    settings.SECRET_KEY_FILE = settings.DATA_DIR / "secret_key"
    admin_page.get_by_role("link", name="Backups").click()
    admin_page.get_by_role("button", name="Make a backup now").click()
    with admin_page.expect_download() as download:
        admin_page.get_by_role("link", name="Download").click()
    download.value.save_as(tmp_path / "club.zip")
    create_ratings("Ann", Kia=4)

    admin_page.get_by_label("Restore from a file").set_input_files(tmp_path / "club.zip")
    admin_page.get_by_role("button", name="Upload and check").click()
    admin_page.get_by_text("will go: 1.").wait_for()
    admin_page.get_by_role("button", name="Restore the backup").click()
    admin_page.get_by_text("The backup is restored.").wait_for()
    assert Rating.objects.count() == 30
