import io
import re

import pytest
from django.contrib.auth.models import Permission, User
from django.test import Client
from PIL import Image

from ratings.models import Car, Photo
from ratings.services import photos
from tests.support.admin_pages import parse_form_values

UPLOAD_PATH = "/admin/photos/"


@pytest.fixture
def upload_photos(admin_client, create_image):
    """`upload_photos({file name: width})` returns the preview's URL. Width 0 is an invalid file."""

    def upload_photos(widths):
        files = []
        for name, width in widths.items():
            files.append(create_image(size=(width, 50)) if width else io.BytesIO(b"text"))
            files[-1].name = name
        return admin_client.post(UPLOAD_PATH, {"photos": files}).url

    return upload_photos


def get_stored_widths():
    return {
        photo.car.name: Image.open(io.BytesIO(photo.image)).width for photo in Photo.objects.all()
    }


def get_invalid_fields(response):
    return [f"car-{row.index}" for row in response.context["rows"] if row.error]


def test_preview_saves_nothing_and_confirmation_saves_matches(admin_client, upload_photos):
    url = upload_photos({"volvo.jpg": 60, "bmw.jpg": 70, "IMG_1.jpg": 80, "Audi.txt": 0})
    preview = admin_client.get(url)
    assert [file.name for file in preview.context["invalid_files"]] == ["Audi.txt"]
    assert [row.car_name for row in preview.context["rows"]] == ["BMW", "", "Volvo"]
    thumbnail_urls = re.findall(rf'src="({url}\d+/)"', preview.text)
    assert [admin_client.get(path)["Content-Type"] for path in thumbnail_urls] == ["image/webp"] * 3
    assert not Photo.objects.exists()

    assert admin_client.post(url, parse_form_values(preview)).url == "/admin/ratings/car/"
    assert get_stored_widths() == {"BMW": 70, "Volvo": 60}


def test_invalid_file_error_is_in_request_language(admin_client, upload_photos):
    admin_client.cookies["django_language"] = "ru"
    (file,) = admin_client.get(upload_photos({"Audi.txt": 0})).context["invalid_files"]
    assert re.search("[а-я]", file.error)


def test_organiser_reassigns_and_skips_files(admin_client, upload_photos):
    url = upload_photos({"BMW.jpg": 60, "IMG_1.jpg": 70})
    admin_client.post(url, {"car-0": "", "car-1": " ваз "})
    assert get_stored_widths() == {"ВАЗ": 70}


def test_exact_match_wins_among_files_for_one_car(admin_client, upload_photos):
    rows = admin_client.get(upload_photos({"1 BMW.jpg": 60, "BMW.jpg": 70})).context["rows"]
    assert [(row.car_name, bool(row.warning)) for row in rows] == [("", True), ("BMW", False)]


@pytest.mark.parametrize("name", ["Unknown", "bmw", "\0", "x" * 5000])
def test_unknown_or_repeated_car_saves_nothing_and_keeps_input(admin_client, upload_photos, name):
    url = upload_photos({"a.jpg": 60, "b.jpg": 70})
    response = admin_client.post(url, {"car-0": "BMW", "car-1": name})
    assert get_invalid_fields(response) == ["car-1"]
    assert parse_form_values(response)["car-0"] == "BMW"
    assert not Photo.objects.exists()


def test_photo_added_after_preview_is_replaced_only_after_it_is_shown(
    admin_client, upload_photos, create_image
):
    url = upload_photos({"BMW.jpg": 60})
    form = parse_form_values(admin_client.get(url))
    photo = photos.prepare_photo(create_image(size=(90, 50)))
    photos.set_photo(Car.objects.get(name="BMW"), photo)
    response = admin_client.post(url, form)
    assert (get_invalid_fields(response), get_stored_widths()) == (["car-0"], {"BMW": 90})
    admin_client.post(url, parse_form_values(response))
    assert get_stored_widths() == {"BMW": 60}


def test_duplicate_confirmation_is_replayed_and_staged_files_are_deleted(
    admin_client, upload_photos, settings, django_capture_on_commit_callbacks
):
    url = upload_photos({"BMW.jpg": 60})
    form = parse_form_values(admin_client.get(url))
    with django_capture_on_commit_callbacks(execute=True):
        response = admin_client.post(url, form)
    assert not list(settings.DATA_DIR.glob("uploads/*"))
    assert admin_client.post(url, form).url == response.url
    assert admin_client.get(url).url == UPLOAD_PATH


def test_upload_requires_permission_and_is_private_to_uploader(upload_photos):
    url = upload_photos({"BMW.jpg": 60})
    client, user = Client(), User.objects.create_user("helper", is_staff=True)
    client.force_login(user)
    assert {client.get(path).status_code for path in (UPLOAD_PATH, url, f"{url}0/")} == {403}
    user.user_permissions.add(Permission.objects.get(codename="change_car"))
    assert client.get(url).url == UPLOAD_PATH
    assert client.get(f"{url}0/").status_code == 404


def test_upload_over_default_body_limit_is_accepted(admin_client, create_image):
    file = io.BytesIO(create_image().read() + bytes(3 * 10**6))
    file.name = "BMW.jpg"
    preview = admin_client.post(UPLOAD_PATH, {"photos": file}, follow=True)
    assert preview.context["matched_count"] == 1


def test_too_many_files_error_states_limit(admin_client):
    admin_client.handler.enforce_csrf_checks = True
    admin_client.get(UPLOAD_PATH)
    response = admin_client.post(UPLOAD_PATH, {"photos": [io.BytesIO(b"x") for _ in range(201)]})
    assert response.status_code == 400
    assert "200 files" in response.text
