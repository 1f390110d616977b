from decimal import Decimal

import pytest
from django.urls import reverse
from PIL import Image

from ratings.models import Car
from ratings.services.cars import set_attributes
from tests.support.browser import PHONE, find_axe_violations

pytestmark = pytest.mark.browser


def test_car_filter_works_without_javascript(new_page):
    for name, price in (("Audi", 30000), ("Volvo", 20000), ("BMW", None)):
        price = price and Decimal(price)
        set_attributes(Car.objects.get(name=name), price=price, tags=["estate & more"])
    page = new_page(viewport=PHONE, java_script_enabled=False)
    page.goto("/cars/?by=name")
    page.click(".filter summary")
    page.get_by_label("estate & more").check()
    page.get_by_label("Highest price").fill("25 000")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert page.locator(".car h2").all_inner_texts() == ["Volvo"]
    assert "1 car is left out" in page.inner_text(".filter")
    with page.expect_navigation():
        page.get_by_role("link", name="up to 25,000").click()
    assert page.locator(".car h2").all_inner_texts() == ["Audi", "BMW", "Volvo"]


def test_pasted_car_gets_photo_in_admin(admin_page, tmp_path):
    page = admin_page
    page.goto(reverse("admin:import-cars"))
    page.fill("textarea", "car\tprice\tbody\nKia Rio\t€9,000\thatchback")
    page.get_by_role("button", name="Show the preview").click()
    page.get_by_role("button", name="Import the cars").dblclick()
    page.get_by_text("1 new, 0 changed").wait_for()

    page.get_by_role("link", name="Kia Rio").click()
    kia = Car.objects.get(name="Kia Rio")
    Image.new("RGB", (900, 600), "teal").save(photo := tmp_path / "kia.jpg")
    page.set_input_files("[name=new_photo]", photo)
    page.fill("[name=year]", "2019")
    with page.expect_navigation():
        page.keyboard.press("Enter")

    page.goto(kia.get_absolute_url())
    assert page.inner_text(".car-title").split()[2] == "2019"
    assert page.inner_text(".chips") == "hatchback"
    assert page.locator(".photo").evaluate("image => image.naturalWidth") == 900
    assert not find_axe_violations(page)
    page.goto("/cars/?tag=hatchback&max_price=cheap")
    assert not find_axe_violations(page)


def test_fans_and_critics_are_side_by_side_below_histogram(new_page):
    page = new_page()
    page.goto(Car.objects.get(name="BMW").get_absolute_url())
    chart, fans, critics = (
        page.locator(selector).bounding_box() for selector in (".distribution", "#fans", "#critics")
    )
    assert fans["x"] < chart["x"] < critics["x"]
    assert chart["y"] < fans["y"] == critics["y"]
