"""The forms for cars and tags."""

from decimal import Decimal

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.urls import reverse

from ratings.models import (
    Car,
    Photo,
    Tag,
)
from ratings.services import photos
from ratings.services.cars import set_attributes
from tests.support.admin_pages import (
    CARS,
    create_staff_client,
    get_admin_url,
    get_error_codes,
    parse_form_values,
    submit_form,
)
from tests.support.pages import get_page_text

ADD = f"{CARS}add/"


def test_attributes_and_photo_are_added_and_cleared(admin_client, create_image):
    attributes = {"year": 2021, "price": "31 500,50", "tag_names": "estate|Hybrid, hybrid"}
    admin_client.post(ADD, {"name": "Saab", "new_photo": create_image("HEIF"), **attributes})
    saab = Car.objects.get(name="Saab")
    assert (saab.year, saab.price) == (2021, Decimal("31500.5"))
    html = admin_client.get(get_admin_url(saab)).text
    assert 'value="estate, Hybrid"' in html
    assert saab.photo_version in html

    admin_client.post(get_admin_url(saab), {"name": "Saab", "remove_photo": "on"})
    saab.refresh_from_db()
    assert (saab.year, saab.price, saab.photo_version) == (None, None, "")
    assert (Tag.objects.count(), Photo.objects.count()) == (0, 0)


def test_photo_is_decoded_outside_the_transaction(admin_client, create_image, monkeypatch):
    transaction_depths, prepare = [], photos.prepare_photo

    def record_depth(file):
        transaction_depths.append(len(connection.atomic_blocks))
        return prepare(file)

    monkeypatch.setattr(photos, "prepare_photo", record_depth)
    admin_client.post(ADD, {"name": "Saab", "new_photo": create_image()})
    assert transaction_depths == [len(connection.atomic_blocks)]
    assert Photo.objects.get().car.name == "Saab"


def test_each_invalid_attribute_has_an_error(admin_client):
    invalid = {"price": "cheap", "link": "javascript:alert(1)", "tag_names": "x" * 201, "year": 95}
    file = SimpleUploadedFile("car.jpg", b"not a photo")
    response = admin_client.post(ADD, {"name": "Saab", "new_photo": file, **invalid})
    assert response.context["adminform"].form.errors.keys() == {*invalid, "new_photo"}
    assert not Car.objects.filter(name="Saab").exists()


def test_error_in_another_field_asks_for_the_photo_again(admin_client, create_image):
    response = admin_client.post(ADD, {"name": "", "new_photo": create_image()})
    assert "Choose the photo again" in get_page_text(response)


def test_outdated_form_does_not_remove_a_newer_photo(admin_client, create_image):
    bmw = Car.objects.get(name="BMW")
    photos.set_photo(bmw, photos.prepare_photo(create_image()))
    form = parse_form_values(admin_client.get(get_admin_url(bmw)))
    photos.set_photo(bmw, photos.prepare_photo(create_image(size=(300, 300))))
    response = admin_client.post(get_admin_url(bmw), form | {"remove_photo": "on"})
    assert get_error_codes(response) == ["version_conflict"]
    assert Photo.objects.exists()
    admin_client.post(get_admin_url(bmw), parse_form_values(response))
    assert not Photo.objects.exists()


def test_specifications_availability_and_external_id_are_edited(admin_client):
    imported = [["Ratio: final", "4.1"], ["Notes", "two\nlines"]]
    kia = Car.objects.create(name="Kia", specifications=imported)
    url = get_admin_url(kia)
    form = parse_form_values(admin_client.get(url))
    assert form["specifications"] == "Ratio: final: 4.1\nNotes: two lines"
    del form["available"]
    text = f"{form['specifications']}\r\n\r\n Мотор : 1.6, 0–100: 9 s"
    admin_client.post(url, form | {"specifications": text, "external_id": "K-1"})
    kia.refresh_from_db()
    assert kia.specifications == [*imported, ["Мотор", "1.6, 0–100: 9 s"]]
    assert (kia.available, kia.external_id) == (False, "K-1")
    submit_form(admin_client, url, specifications="", external_id="", available="on")
    kia.refresh_from_db()
    assert (kia.specifications, kia.available, kia.external_id) == ([], True, None)


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ({"specifications": "no colon"}, "specification_format"),
        ({"specifications": "x" * 201 + ": 1"}, "specification_format"),
        ({"specifications": "".join(f"{n}: 1\n" for n in range(51))}, "specification_count"),
        ({"external_id": "a/b"}, "invalid"),
        ({"external_id": "taken"}, "unique"),
    ],
)
def test_invalid_specifications_and_external_ids_are_rejected(admin_client, values, code):
    Car.objects.filter(name="BMW").update(external_id="taken")
    assert get_error_codes(submit_form(admin_client, ADD, name="Kia", **values)) == [code]


def test_photo_clears_the_sample_flag(admin_client, create_image):
    bmw = Car.objects.get(name="BMW")
    admin_client.post(get_admin_url(bmw), {"name": "BMW", "new_photo": create_image()})
    bmw.refresh_from_db()
    assert bmw.photo_version
    assert not bmw.is_sample


def test_deleting_a_car_deletes_its_unused_tags(admin_client, create_car):
    create_car("Fiat", tags=["small"])
    kia = create_car("Kia", tags=["small", "Korean"])
    admin_client.post(reverse("admin:ratings_car_delete", args=[kia.pk]), {"post": "yes"})
    assert [tag.name for tag in Tag.objects.all()] == ["small"]


def test_tag_is_renamed_and_deleted_for_all_its_cars(admin_client, create_car):
    kia = create_car("Kia", tags=["suv"])
    assert "/cars/?tag=suv" in admin_client.get(reverse("admin:ratings_tag_changelist")).text
    url = reverse("admin:ratings_tag_change", args=[Tag.objects.get().pk])
    assert "Give one tag" in get_page_text(admin_client.post(url, {"name": "SUV, large"}))
    admin_client.post(url, {"name": "SUV"})
    assert kia.tags.get().name == "SUV"
    url = url.replace("change", "delete")
    assert "uses on cars" in get_page_text(admin_client.get(url)).lower()
    admin_client.post(url, {"post": "yes"})
    assert not kia.tags.exists()


def test_view_permission_shows_a_cars_attributes(db):
    kia = Car.objects.create(name="Kia", specifications=[["Engine", "1.6"]])
    set_attributes(kia, tags=["small"])
    text = get_page_text(create_staff_client("view_car").get(get_admin_url(kia)))
    assert "small" in text
    assert "Engine: 1.6" in text
