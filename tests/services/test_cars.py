from decimal import Decimal

import pytest
from django.core.exceptions import ValidationError

from ratings.models import Car, Tag
from ratings.services.cars import set_attributes


def get_tag_names(car):
    return [tag.name for tag in car.tags.all()]


def test_omitted_attribute_is_kept_and_empty_value_clears(create_car):
    kia = create_car(
        "Kia", year=2020, price=Decimal(0), link="https://kia.example/", tags=["small"]
    )
    set_attributes(kia, year=None, link="")
    assert (kia.year, kia.price, kia.link, get_tag_names(kia)) == (None, 0, "", ["small"])


def test_tags_are_normalised_like_names(create_car):
    create_car("Kia", tags=["Seven  Seats", "Citroën"])
    fiat = create_car("Fiat", tags=[" seven\N{NO-BREAK SPACE}seats, CITROE\u0308N | 007", "7", ""])
    assert set(get_tag_names(fiat)) == {"Seven Seats", "Citroën", "007", "7"}
    assert Tag.objects.count() == 4


def test_unused_tag_is_deleted(create_car):
    create_car("Kia", tags=["small", "red"])
    create_car("Fiat", tags=["small"])
    create_car("Kia", tags=[])
    assert [tag.name for tag in Tag.objects.all()] == ["small"]


@pytest.mark.parametrize(
    "invalid",
    [
        {"year": 95},
        {"price": Decimal(-1)},
        {"price": Decimal("1e15")},
        {"price": Decimal("NaN")},
        {"link": "javascript:alert(1)"},
        {"link": "ftp://example.com/"},
        {"link": "https://example.com/\0"},
        {"tags": ["a\0b"]},
        {"tags": ["x" * 201]},
        {"tags": [f"tag {n}" for n in range(51)]},
    ],
)
def test_invalid_attribute_is_named_and_nothing_is_saved(create_car, invalid):
    with pytest.raises(ValidationError) as caught:
        create_car("Kia", **{"year": 2020, "tags": ["small"]} | invalid)
    assert caught.value.message_dict.keys() == invalid.keys()
    assert (Car.objects.get(name="Kia").year, Tag.objects.count()) == (None, 0)


def test_setting_attribute_clears_sample_flag(create_car):
    assert create_car("BMW", year=None, tags=[]).is_sample
    assert not create_car("BMW", tags=["saloon"]).is_sample
