from io import BytesIO

import pytest
from PIL import Image

from ratings.models import Car
from tests.support.api import get_error


def test_attributes_are_set_individually_and_cleared_by_null(api):
    car = api.send_json(
        "post", "/api/cars", name="Kia", price=19999.99, tags=["Estate", "estate"]
    ).json()
    url = f"/api/cars/{car['id']}"
    api.send_json("patch", url, year=2020, link="https://example.org/kia")
    expected = {
        "year": 2020,
        "price": 19999.99,
        "link": "https://example.org/kia",
        "tags": ["Estate"],
    }
    assert api.get(url).json() == {**car, **expected, "has_photo": False, "available": True}
    cleared = api.send_json("patch", url, price=None, link=None, tags=None).json()
    assert [cleared[name] for name in expected] == [2020, None, None, []]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("tag=ESTATE&max_price=19999.99", ["Kia"]),
        ("max_price=19999.98", []),
        ("tag=estate|SUV", ["Jeep", "Kia"]),
        ("tag=estate|SUV&tag=hybrid", ["Jeep"]),
        ("tag=estate&tag=SUV", []),
        ("min_year=2020", ["Kia"]),
        ("min_year=2021", []),
    ],
)
def test_list_is_filtered(api, query, expected):
    api.send_json("post", "/api/cars", name="Kia", price=19999.99, year=2020, tags=["estate"])
    api.send_json("post", "/api/cars", name="Jeep", tags=["SUV", "hybrid"])
    assert [car["name"] for car in api.get(f"/api/cars?{query}").json()["items"]] == expected


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("link", "javascript:alert(1)"),
        ("year", 20),
        ("price", -1),
        ("price", 0.001),
        ("tags", [1]),
        ("available", None),
    ],
)
def test_invalid_attribute_is_named_and_nothing_is_saved(api, field, value):
    for method, url in ("post", "/api/cars"), ("patch", f"/api/cars/{Car.objects.first().pk}"):
        assert get_error(api.send_json(method, url, name="Kia", **{field: value})) == (422, field)
    assert not Car.objects.filter_by_name("Kia").exists()


def test_photo_is_uploaded_served_and_deleted(api, create_image):
    url = f"/api/cars/{Car.objects.first().pk}/photo"
    assert api.post(url, {"photo": BytesIO(b"not a photo")}).status_code == 422
    assert api.post(url, {"photo": create_image("PNG", (30, 20))}).json()["has_photo"]
    assert Image.open(BytesIO(api.get(url).content)).size == (30, 20)
    assert (api.delete(url).status_code, api.get(url).status_code) == (204, 404)
