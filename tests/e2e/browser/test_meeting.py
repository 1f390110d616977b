import pytest

from ratings.accounts.services import create_member
from ratings.models import Car, CarListEntry
from tests.support.browser import PHONE, force_login

pytestmark = pytest.mark.browser


def test_live_screen_updates_and_reports_outage(new_page, admin_user, create_ratings):
    page = new_page()
    page.clock.install()
    force_login(page, admin_user)
    page.goto("/club/live/")
    page.route("**/club/live/", lambda route: route.abort(), times=1)
    page.clock.run_for(3000)
    page.locator("#live-error").wait_for()

    create_member("Ann", None)
    create_ratings("Ann", BMW=5)
    page.clock.run_for(3000)
    page.locator("#live-members").get_by_text("Ann").wait_for()
    page.locator("#live-error").wait_for(state="hidden")
    assert page.locator("#live-header dd").all_inner_texts() == ["1", "31"]
    assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")


@pytest.mark.parametrize("language", ["en", "ru"])
def test_result_card_fits_one_phone_screen(new_page, create_ratings, language):
    user = create_member("Ann", None)
    create_ratings("Ann", BMW=5, Audi=1, Ford=3)
    page = new_page(viewport=PHONE, locale=language)
    force_login(page, user)
    page.goto("/me/result/")
    assert page.locator(".result-cars li").count() == 3
    box = page.locator(".result-card").bounding_box()
    assert box["y"] + box["height"] <= PHONE["height"]


def test_rating_in_comparison_updates_match(new_page, create_ratings, get_person):
    user = create_member("Ann", None)
    ann = create_ratings("Ann", Kia=5)
    page = new_page(viewport=PHONE)
    force_login(page, user)
    page.goto(f"/people/{ann.pk}/compare/{get_person('Петр').pk}/")
    page.locator("#to-rate").get_by_role("button", name="5", exact=True).first.click()
    page.locator("#overlap").get_by_text("only 1 car in common").wait_for()
    assert "(5 − 5)²" in page.inner_text("#arithmetic")
    assert ann.ratings.get(car__name="Audi").score == 5


@pytest.mark.parametrize("language", ["en", "ru"])
def test_sort_tabs_fit_one_row_on_a_phone(new_page, language):
    page = new_page(viewport=PHONE, locale=language)
    page.goto("/cars/")
    assert len({tab.bounding_box()["y"] for tab in page.locator(".tabs a").all()}) == 1


def test_long_specification_wraps_in_shortlist(new_page):
    user = create_member("Ann", None)
    Car.objects.update(specifications=[["VIN", "X" * 60]])
    for car in Car.objects.all()[:2]:
        CarListEntry.objects.create(person=user.person, car=car, kind="shortlisted")
    page = new_page(viewport=PHONE)
    force_login(page, user)
    page.goto("/me/shortlist/")
    assert page.locator(".shortlist-table table").bounding_box()["width"] < PHONE["width"]
