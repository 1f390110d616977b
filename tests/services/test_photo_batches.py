import unicodedata

import pytest

from ratings.models import Car
from ratings.services.photo_batches import CarMatcher

CAR_NAMES = ["Toyota", "Toyota Corolla", "Citroën C3", "Mazda 3", "Mazda CX-5", "Нива", "A+", "A-"]


@pytest.mark.parametrize(
    ("file_name", "expected"),
    [
        ("toyota.JPG", ("Toyota", True)),
        ("Toyota_Corolla.jpeg", ("Toyota Corolla", True)),
        (unicodedata.normalize("NFD", "Citroën C3.heic"), ("Citroën C3", True)),
        ("citroen-c3.png", ("Citroën C3", True)),
        ("mazda cx5.jpg", ("Mazda CX-5", True)),
        ("niva.jpg", ("Нива", True)),
        ("A-.jpg", ("A-", True)),
        ("Toyota Corolla (2).jpg", ("Toyota Corolla", False)),
        ("2019-toyota-corolla-front.jpg", ("Toyota Corolla", False)),
        ("Toyta Corola.jpg", ("Toyota Corolla", False)),
        ("Toyota Corola.jpg", ("Toyota Corolla", False)),
        ("Тойота.jpg", ("Toyota", True)),
        ("Mazda 6.jpg", None),
        ("IMG_0003.jpg", None),
        ("….jpg", None),
    ],
)
def test_file_name_is_matched_to_car(empty_site, file_name, expected):
    for name in CAR_NAMES:
        Car.objects.create(name=name)
    match = CarMatcher().match_file_name(file_name)
    assert (match and (Car.objects.get(pk=match.car_id).name, match.is_exact)) == expected
