"""The import and the exports in the admin."""

import io
import os

import openpyxl
import pytest
from django.contrib.auth.models import Permission
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.urls import reverse

from ratings.models import Car, ChangeSet, Person, Rating
from ratings.services.uploads import delete_expired_uploads
from ratings.spreadsheets.options import WEB_IMPORT_LIMITS
from tests.support.spreadsheet_variants import serialize_xlsx
from tests.support.spreadsheets import (
    CASE_DIRECTORY,
    CASES,
    dump_tables,
    get_stored_ratings,
    is_rejected_case,
)

GRID = "Name,Mazda,Kia\nAnn,4.5,0\n"
SERGEY = "person,car,rating\nСергей,Kia,4\n"
IMPORTER = ["add_rating", "change_rating", "add_person", "add_car"]


def upload_file(client, content, name="survey.csv", url_name="admin:import"):
    """Return the URL of the preview."""
    content = content.encode() if isinstance(content, str) else content
    return client.post(reverse(url_name), {"file": SimpleUploadedFile(name, content)}).url


@pytest.fixture
def list_uploads(settings):
    return lambda: list((settings.DATA_DIR / "uploads").glob("*"))


@pytest.fixture
def create_staff_client(django_user_model):
    def sign_in(*permissions):
        user = django_user_model.objects.create(username="helper", is_staff=True)
        user.user_permissions.set(Permission.objects.filter(codename__in=permissions))
        client = Client()
        client.force_login(user)
        return client

    return sign_in


def test_preview_saves_nothing_and_confirmation_imports(admin_client, list_uploads):
    before = dump_tables()
    url = upload_file(admin_client, GRID)
    assert "Ready to import" in admin_client.get(url + "?remove_sample=on").text
    assert dump_tables() == before
    response = admin_client.post(url, follow=True)
    assert response.redirect_chain == [(reverse("people"), 302)]
    assert "New ratings: 2." in response.text
    assert {("Ann", "Mazda", 4.5), ("Ann", "Kia", 0)} <= get_stored_ratings()
    assert list_uploads() == []
    assert reverse("admin:undo", args=[ChangeSet.objects.get().pk]) in response.text
    assert "imported already" in admin_client.get(url, follow=True).text


def test_duplicate_confirmation_replays_response(admin_client):
    url = upload_file(admin_client, GRID)
    admin_client.post(url)
    assert admin_client.post(url, follow=True).text.count("New ratings: 2.") == 1


def test_confirmation_with_options_unlike_url_is_previewed_again(admin_client, create_ratings):
    create_ratings("Ann", Kia=2).ratings.update(set_on_site=True)
    before, url = dump_tables(), upload_file(admin_client, GRID)
    response = admin_client.post(url + "?overwrite=on", {"import": ""})
    assert (response.url, dump_tables()) == (url, before)


@pytest.mark.parametrize(
    "case", list(filter(is_rejected_case, CASES)), ids=lambda case: case["file"]
)
def test_rejected_case_cites_cells_and_no_flags(case, admin_client):
    before, url_name = dump_tables(), "admin:import-cars" if "command" in case else "admin:import"
    # The form rejects an empty file before the importer sees it.
    content = (CASE_DIRECTORY / case["file"]).read_bytes() or "\n"
    response = admin_client.post(upload_file(admin_client, content, url_name=url_name))
    assert response.context["error"].code != "invalid"
    for mention in case["refusal_mentions"]:
        assert (mention in response.text) != mention.startswith("--")
    assert 'name="import"' not in response.text
    assert dump_tables() == before


def test_proposed_roles_are_preselected_with_reasons(admin_client, empty_site):
    url = upload_file(
        admin_client,
        (CASE_DIRECTORY / "cars-header-german.csv").read_bytes(),
        url_name="admin:import-cars",
    )
    menus = admin_client.get(url).context["columns"]
    roles = [value for menu in menus for value, _label, is_selected in menu.choices if is_selected]
    assert roles == ["$A=name", "$B=name", "$C=year", "$D=price", "$E=tags"]
    assert all(menu.reason for menu in menus)
    admin_client.post(
        admin_client.post(url, {"update": "", "column": roles}).url, {"import": "", "column": roles}
    )
    assert Car.objects.get(name="Opel Corsa").price == 17250


@pytest.mark.parametrize(
    ("content", "field", "decision", "rating"),
    [
        ("Name,Kia\nAnn,9", "out_of", "10", ("Ann", "Kia", 4.5)),
        (",Ann\nKia,4", "column", "$A=car", ("Ann", "Kia", 4)),
        ("Name,ВАЗ\nAnn,4".encode("cp1251"), "encoding", "cp1251", ("Ann", "ВАЗ", 4)),
        ("userId,x,y,rating\n1,Kia,Red,3", "column", "$B=car", ("1", "Kia", 3)),
        ("Name,Height,Kia\nAnn,35,4", "ignore", "B", ("Ann", "Kia", 4)),
        ("Name,Kia\nAnn,4\nBob,9", "ignore_rows", "3", ("Ann", "Kia", 4)),
        ("Name,Kia\nAnn,Good", "word", "Good=4", ("Ann", "Kia", 4)),
        ("Name,Kia\nAnn,4\nTotal,2", "keep", "Total", ("Total", "Kia", 2)),
        ("Name,B M W\nAnn,4", "match", "B M W=BMW", ("Ann", "BMW", 4)),
        (SERGEY, "same_name", "Сергей=separate", ("Сергей (2)", "Kia", 4)),
        (SERGEY, "remove_sample", "on", ("Сергей", "Kia", 4)),
        (
            serialize_xlsx([["a", 1]], B=[["Name", "Kia"], ["Ann", 4]]),
            "sheet",
            "B",
            ("Ann", "Kia", 4),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isidentifier() else "",
)
def test_question_is_answered_without_new_upload(content, field, decision, rating, admin_client):
    url = upload_file(admin_client, content)
    page = admin_client.get(url).text
    data = (
        {"answer-1": f"{field}:{decision}"}
        if f'"{field}:{decision}"' in page
        else {field: decision}
    )
    assert all(f'name="{name}"' in page for name in data)
    url = admin_client.post(url, {"update": "", **data}).url
    assert admin_client.post(url, {"import": "", field: decision}).url == reverse("people")
    assert rating in get_stored_ratings()


@pytest.mark.parametrize(
    "query",
    [
        "out_of=0",
        "layout=x",
        "encoding=%00",
        "column=Z=person",
        "ignore=Z",
        "word=x",
        "ignore_rows=0",
        "match=a=b",
    ],
)
def test_invalid_option_imports_nothing(query, admin_client):
    before = dump_tables()
    assert admin_client.post(f"{upload_file(admin_client, GRID)}?{query}").status_code == 200
    assert dump_tables() == before


def test_protected_rating_is_kept_and_overwrite_is_offered(admin_client, create_ratings):
    create_ratings("Ann", Kia=2).ratings.update(set_by_member=True)
    url = upload_file(admin_client, GRID)
    assert 'name="overwrite"' in admin_client.get(url).text
    assert "is kept" in admin_client.post(url, follow=True).text
    admin_client.post(upload_file(admin_client, GRID) + "?overwrite=on")
    assert Rating.objects.get(person__name="Ann", car__name="Kia").score == 0


def test_preview_escapes_html(admin_client):
    url = upload_file(admin_client, "Name,<i>Kia,<i>x\n<i>Ann,4,<i>", "<i>.csv")
    page = admin_client.get(url).text
    assert "&lt;i&gt;Ann" in page
    assert "<i>" not in page


def test_upload_is_private_to_uploader(admin_client, create_staff_client, list_uploads):
    url, other = upload_file(admin_client, GRID), create_staff_client(*IMPORTER)
    admin_client.get(url)
    assert admin_client.get(url + "progress/").json()["label"]
    assert other.get(url + "progress/").json() == {}
    for response in other.get(url), other.post(url), other.post(url, {"discard": ""}):
        assert response.url == reverse("admin:import")
    assert len(list_uploads()) == 1
    admin_client.post(url, {"discard": ""})
    assert list_uploads() == []


def test_expired_uploads_are_deleted_without_a_request(admin_client, list_uploads):
    upload_file(admin_client, GRID)
    [expired] = list_uploads()
    os.utime(expired, (0, 0))
    upload_file(admin_client, GRID)
    delete_expired_uploads()
    assert len(list_uploads()) == 1
    assert not expired.exists()


def test_sample_removal_requires_delete_permission(create_staff_client):
    client = create_staff_client(*IMPORTER)
    url = upload_file(client, GRID) + "?remove_sample=on"
    assert "remove_sample" not in client.get(url).context["form"].fields
    assert client.post(url).url == reverse("people")
    assert Person.objects.filter(is_sample=True).count() == 5


@pytest.mark.parametrize("route", ["import", "export-ratings", "export-neighbours"])
def test_import_and_export_require_permission(route, create_staff_client, client):
    assert client.get(reverse(f"admin:{route}")).status_code == 302
    assert create_staff_client("view_car").get(reverse(f"admin:{route}")).status_code == 403


def test_upload_requires_csrf_token(admin_user):
    client = Client(enforce_csrf_checks=True)
    client.force_login(admin_user)
    create_file = SimpleUploadedFile("a.csv", GRID.encode())
    assert client.post(reverse("admin:import"), {"file": create_file}).status_code == 403


@pytest.mark.parametrize(
    ("byte_count", "status"), [(3_000_000, 302), (WEB_IMPORT_LIMITS.file_bytes * 2, 413)]
)
def test_upload_size_is_limited(byte_count, status, admin_client):
    headers = {"CONTENT_LENGTH": str(byte_count)} if status == 413 else {}
    file = SimpleUploadedFile("a.csv", b"x" * 3_000_000)
    assert (
        admin_client.post(reverse("admin:import"), {"file": file}, **headers).status_code == status
    )


@pytest.mark.parametrize(("name", "count"), [("ratings", 30), ("neighbours", 20)])
def test_export_format_defaults_to_xlsx(name, count, admin_client, run_command):
    url = reverse(f"admin:export-{name}")
    response = admin_client.get(url)
    assert f'filename="{name}.xlsx"' in response["Content-Disposition"]
    assert openpyxl.load_workbook(io.BytesIO(response.getvalue())).active.max_row == count + 1
    response = admin_client.get(url + "?format=csv")
    assert response.streaming
    assert response.getvalue().decode() == "\ufeff" + run_command(f"export_{name}")


def paste_cars(client, text):
    return client.post(reverse("admin:import-cars"), {"text": text}).url


def test_pasted_list_is_previewed_and_imported(admin_client, empty_site):
    url = paste_cars(admin_client, "Ё\r\nFord Focus, estate\r\n<b>Kia</b>")
    assert "<b>Kia" not in admin_client.get(url).text
    assert not Car.objects.exists()
    assert "3 new" in admin_client.post(url, follow=True).text
    assert {car.name for car in Car.objects.all()} == {"Ё", "Ford Focus, estate", "<b>Kia</b>"}


def test_pasted_list_edited_since_preview_is_previewed_again(admin_client, empty_site):
    url = admin_client.post(paste_cars(admin_client, "Kai"), {"text": "Kia", "import": ""}).url
    assert not Car.objects.exists()
    admin_client.post(url, {"text": "Kia", "import": ""})
    assert Car.objects.get().name == "Kia"


def test_invalid_pasted_list_stays_editable(admin_client):
    response = admin_client.post(paste_cars(admin_client, "car\tyear\nKia\t95"))
    assert response.context["error"].code == "invalid_year"
    assert "car\tyear\nKia\t95</textarea>" in response.text


@pytest.mark.parametrize("has_both", [False, True])
def test_car_upload_requires_either_text_or_file(admin_client, has_both):
    data = {"text": "Kia", "file": SimpleUploadedFile("cars.txt", b"Fiat")} if has_both else {}
    form = admin_client.post(reverse("admin:import-cars"), data).context["form"]
    assert form.has_error("__all__", "no_input")


def test_car_viewer_can_export_but_not_import(create_staff_client):
    client = create_staff_client("view_car")
    assert b"Toyota,,,," in client.get(reverse("admin:export-cars"), {"format": "csv"}).getvalue()
    assert client.post(reverse("admin:import-cars"), {"text": "Fiat"}).status_code == 403


def test_proposed_grid_shows_score_columns_as_ratings(admin_client):
    url = upload_file(admin_client, "Zeit,Wer,Golf,Polo\n01.03.2026 10:00,Ann,4,3\n")
    page = admin_client.get(url).text
    assert "Proposed: please check" in page
    assert page.count("From its values") == 2
