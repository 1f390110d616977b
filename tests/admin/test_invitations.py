import io

import openpyxl
import pytest

from ratings.accounts import links
from ratings.models import Link
from ratings.utils.qr_codes import render_qr_svg
from tests.support.admin_pages import parse_form_values

INVITE_PATH = "/admin/invite/"


def open_replacement_form(client):
    response = client.post(INVITE_PATH, {"replace": "1"})
    assert response.status_code == 200
    return parse_form_values(response)


def test_invite_page_shows_lan_command_only_on_local_site(admin_client, settings):
    assert "make run ARGS=--lan" in admin_client.get(INVITE_PATH).text
    settings.SITE_URL = "http://testserver"
    assert "--lan" not in admin_client.get(INVITE_PATH).text


@pytest.mark.parametrize("path", [INVITE_PATH, "/admin/invite/poster/"])
def test_qr_code_encodes_invitation_url(admin_client, private_site, path):
    url = f"http://testserver{links.get_invitation_path()}"
    assert render_qr_svg(url) in admin_client.get(path).text


def test_replacing_invitation_requires_confirmation(admin_client):
    original_path = links.get_invitation_path()
    form = open_replacement_form(admin_client)
    assert links.get_invitation_path() == original_path
    assert admin_client.post(INVITE_PATH, form).url == INVITE_PATH
    assert links.get_invitation_path() != original_path


def test_duplicate_or_stale_confirmation_does_not_replace_new_invitation(admin_client):
    first_tab, second_tab = open_replacement_form(admin_client), open_replacement_form(admin_client)
    admin_client.post(INVITE_PATH, first_tab)
    new_path = links.get_invitation_path()
    assert admin_client.post(INVITE_PATH, first_tab).url == INVITE_PATH
    assert admin_client.post(INVITE_PATH, second_tab).context["confirmation"].is_outdated
    assert links.get_invitation_path() == new_path


@pytest.mark.parametrize("revoked_count", [1, 2])
def test_link_sheet_is_regenerated_after_revocation(
    admin_client, client, create_ratings, revoked_count
):
    people = [create_ratings(name, Kia=4) for name in ("Ann", "Bob")]
    form = parse_form_values(admin_client.get(INVITE_PATH)) | {"sheet": "1"}

    def download_urls():
        sheet = io.BytesIO(admin_client.post(INVITE_PATH, form).getvalue())
        _header, *rows = openpyxl.load_workbook(sheet).active.values
        return [url for _name, url in rows]

    first_urls = download_urls()
    assert download_urls() == first_urls
    Link.objects.filter(person__in=people[:revoked_count]).delete()
    assert client.get(first_urls[0]).status_code == 404
    assert [client.get(url).status_code for url in download_urls()] == [200, 200]
