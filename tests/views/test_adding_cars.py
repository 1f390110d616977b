import io

import pytest

from ratings.accounts import rate_limits
from ratings.models import Car, Club
from ratings.services import aliases
from ratings.services.cars import find_near_matches


@pytest.fixture
def ann(create_member_client):
    return create_member_client("Ann")


@pytest.mark.parametrize("path", ["/me/", "/cars/"])
def test_search_without_result_links_to_add_car(ann, client, path):
    link = "/cars/add/?name=Kia%20%26%20Co"
    assert link in ann.get(path, {"q": "Kia & Co"}).text
    assert "/cars/add/" not in ann.get(path, {"q": "bmw"}).text + ann.get(path).text
    assert link not in client.get("/cars/", {"q": "Kia & Co"}).text


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Toyta", "Toyota"),
        ("Тойота", "Toyota"),
        ("Вольво", "Volvo"),
        ("VAZ 2101", "ВАЗ"),
        ("mazda cx5", "Mazda CX-5"),
        ("Golf Volkswagon", "Volkswagen Golf"),
        ("БМВ", "BMW"),
        ("Фольксваген Поло", "Volkswagen Polo"),
        ("Beemer", "BMW"),
    ],
)
def test_near_matches_rank_intended_car_first(db, query, expected):
    for name in ("Mazda 3", "Mazda CX-5", "Volkswagen Polo", "Volkswagen Golf"):
        Car.objects.create(name=name)
    aliases.record_rename(Car.objects.get(name="BMW"), "Beemer")
    assert find_near_matches(query)[0].name == expected


def test_common_suffix_is_not_near_match(db):
    for name in ("Mazda MX-5", "Fiat Panda", "Honda Jazz", "Skoda Octavia"):
        Car.objects.create(name=name)
    assert find_near_matches("Lada Niva") == []
    assert [car.name for car in find_near_matches("Шкода")] == ["Skoda Octavia"]


def test_add_car_requires_near_matches_to_be_seen(ann):
    response = ann.post("/cars/add/", {"name": "Toyota  Yaris"})
    (toyota,) = response.context["near_matches"]
    assert (toyota.name, Car.objects.count()) == ("Toyota", 6)
    form = {"name": "Toyota  Yaris", "seen": toyota.pk}
    urls = {ann.post("/cars/add/", form).url for _ in range(2)}
    assert urls == {Car.objects.get(name="Toyota Yaris").get_absolute_url()}


@pytest.mark.parametrize("name", ["", "\u3164", "x" * 201, "a\x00b"])
def test_add_car_rejects_invalid_name(ann, name):
    assert ann.post("/cars/add/", {"name": name}).context["form"].errors
    assert Car.objects.count() == 6


def test_add_car_can_be_disabled(ann):
    Club.objects.update_or_create(pk=1, defaults={"members_add_cars": False})
    assert "/cars/add/" not in ann.get("/me/?q=Kia").text
    assert ann.post("/cars/add/", {"name": "Kia"}).status_code == 403
    assert Car.objects.count() == 6


def test_add_car_is_rate_limited_per_member(ann, create_member_client, monkeypatch):
    monkeypatch.setattr(rate_limits, "ADDED_CARS", rate_limits.ADDED_CARS._replace(max_count=2))
    responses = [ann.post("/cars/add/", {"name": name}) for name in ("Kia", "kia", "Jeep", "Mini")]
    assert [response.status_code for response in responses] == [302, 302, 302, 429]
    assert create_member_client("Bob").post("/cars/add/", {"name": "Mini"}).status_code == 302


def test_add_car_form_is_prefilled_with_query(ann):
    assert 'value="Kia Rio"' in ann.get("/cars/add/", {"name": "Kia Rio"}).text


def test_add_car_stores_year_and_photo(ann, create_image):
    photo = create_image()
    photo.seek(0, io.SEEK_END)
    photo.write(bytes(3_000_000))  # Larger than the default limit on a request body.
    photo.seek(0)
    ann.post("/cars/add/", {"name": "Kia", "year": "2019", "photo": photo})
    car = Car.objects.get(name="Kia")
    assert car.year == 2019
    assert ann.get(f"/cars/{car.pk}/thumbnail/{car.photo_version}.webp").status_code == 200


def test_add_car_leaves_existing_car_unchanged(ann, create_image):
    response = ann.post("/cars/add/", {"name": "bmw", "year": "2019", "photo": create_image()})
    car = Car.objects.get(name="BMW")
    assert (response.url, car.year, car.photo_version) == (car.get_absolute_url(), None, "")


@pytest.mark.parametrize(
    ("field", "value", "code"),
    [("year", "1799", "min_value"), ("photo", io.BytesIO(b"not a photo"), "invalid_photo")],
)
def test_add_car_rejects_invalid_year_or_photo(ann, field, value, code):
    form = ann.post("/cars/add/", {"name": "Kia", field: value}).context["form"]
    assert form.has_error(field, code)
    assert not Car.objects.filter(name="Kia").exists()


def test_redisplayed_form_asks_for_photo_again(ann, create_image):
    response = ann.post("/cars/add/", {"name": "Toyota Yaris", "photo": create_image()})
    assert "Choose it again" in response.text
