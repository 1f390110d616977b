"""A member's pages, on a phone."""

import pytest
from django.contrib.auth.models import User

from ratings.accounts import links
from ratings.models import Car, CarListEntry, Person, Rating
from tests.support.browser import PHONE
from tests.support.pages import PASSWORD
from tests.support.rating_page import (
    PHONE_OPTIONS,
    get_row,
    hold_requests,
    load_scores,
    open_input,
    tap_score,
    wait_for_empty_queue,
    wait_for_requests,
    wait_for_text,
)

pytestmark = pytest.mark.browser


@pytest.fixture
def open_phone(new_page, create_ratings, private_site):
    """Sign in an imported person by their link, and return the page at My ratings."""

    def claim_link(**options):
        page = new_page(**PHONE_OPTIONS, **options)
        page.goto(links.create_personal_paths([create_ratings("Ольга", Volvo=0)])[0])
        page.locator("main button").tap()
        page.wait_for_url("**/me/")
        return page

    return claim_link


@pytest.mark.parametrize(
    ("language", "has_script", "separator"),
    [("en", True, "."), ("ru", True, ","), ("en", False, ".")],
)
def test_rating_correcting_and_clearing_update_matches(open_phone, language, has_script, separator):
    page = open_phone(locale=language, java_script_enabled=has_script)
    closest_name = "#matches li:first-child .name"
    first_match = page.inner_text(closest_name)
    assert get_row(page, "Volvo").locator(".score").inner_text() == "0"
    assert not get_row(page, "Volvo").locator(".unrated").is_visible()
    assert get_row(page, "BMW").locator(".unrated").is_visible()

    open_input(page, "Audi", "score").fill("4,3")
    page.keyboard.press("Enter")
    wait_for_text(get_row(page, "Audi"), ".score", f"4{separator}3")
    for car, score in [("BMW", f"4{separator}5"), ("Ford", "1"), ("BMW", "5"), ("Volvo", "5")]:
        tap_score(page, car, score)
        wait_for_text(get_row(page, car), ".score", score)
    open_input(page, "Ford", "clear").tap()
    get_row(page, "Ford").locator(".unrated").wait_for()

    page.locator(closest_name).filter(has_not_text=first_match).wait_for()
    page.locator("#progress", has_text="3").wait_for()
    wait_for_empty_queue(page)
    assert load_scores() == {"Audi": 4.3, "BMW": 5, "Volvo": 5}


@pytest.mark.parametrize("trigger", ["scroll", "pause"])
def test_distant_recommendations_are_refreshed_on_scroll_or_after_a_pause(open_phone, trigger):
    Car.objects.bulk_create(Car(name=f"Car {index}") for index in range(12))
    page = open_phone()
    page.clock.install()
    recommended = page.locator("#recommendations .list-buttons[data-car=BMW]")
    with page.expect_request("**/me/") as refresh:
        tap_score(page, "BMW", "5")
    assert (refresh.value.headers["x-fragment"], recommended.count()) == ("1", 1)
    with page.expect_request("**/me/", timeout=5000):
        if trigger == "scroll":
            page.evaluate("document.getElementById('recommendations').scrollIntoView()")
        else:
            page.clock.fast_forward(10_000)
    recommended.wait_for(state="detached")


def test_car_page_refreshes_after_a_tap(open_phone):
    page = open_phone()
    page.goto(Car.objects.get(name="Toyota").get_absolute_url())
    assert page.is_visible("#prediction")
    tap_score(page, "Toyota", "1")
    page.locator("#prediction").wait_for(state="detached")
    assert "Ольга" in page.inner_text("#critics")


@pytest.mark.parametrize("language", ["en", "ru"])
def test_phone_shows_three_rows_with_large_enough_buttons(open_phone, language):
    Car.objects.filter(name="BMW").update(price=1)  # So that the filter is displayed.
    page = open_phone(locale=language)
    row = page.locator(".rating-row").nth(2)
    bottom = row.bounding_box()["y"] + row.bounding_box()["height"]
    assert bottom <= page.locator(".dock").bounding_box()["y"]
    boxes = [button.bounding_box() for button in row.locator(".rating-scale button").all()]
    assert min(box["width"] for box in boxes) >= 24
    assert min(box["height"] for box in boxes) >= 44


@pytest.mark.parametrize(("width", "font_size"), [(320, "100%"), (360, "150%")])
def test_dock_shows_whole_names_without_overflow(open_phone, create_ratings, width, font_size):
    for number in (157, 158):
        create_ratings(f"Household {number}", Volvo=0)
    page = open_phone()
    page.set_viewport_size({**PHONE, "width": width})
    page.evaluate("size => document.documentElement.style.fontSize = size", font_size)
    for name in page.locator("#matches .name").all():
        assert name.evaluate("name => name.scrollWidth <= name.clientWidth")
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_long_name_does_not_enlarge_dock(open_phone, create_ratings):
    create_ratings("Константинопольский " * 9, Volvo=0)
    assert open_phone().locator(".dock").bounding_box()["height"] < PHONE["height"] / 4


def test_tap_is_displayed_at_once_without_layout_shift(open_phone):
    name = "Toyota Land Cruiser 200"
    Car.objects.filter(name="Toyota").update(name=name)
    page = open_phone(locale="ru")
    script = "[...document.querySelectorAll('.rating-scale')].map(row => row.offsetTop)"
    offsets, routes = page.evaluate(script), hold_requests(page)
    button = get_row(page, name).locator("button[value='4']")
    button.dblclick()
    assert (button.get_attribute("aria-pressed"), page.evaluate(script)) == ("true", offsets)
    page.get_by_text("Ещё не сохранено").wait_for()
    for route in routes:
        route.continue_()
    wait_for_empty_queue(page)
    assert load_scores() == {"Volvo": 0, name: 4}
    assert (page.evaluate(script), page.is_visible("#saving")) == (offsets, False)


def test_back_shows_score_given_on_car_page_and_restores_draft(open_phone):
    page = open_phone()
    open_input(page, "BMW", "note").fill("Not sure yet")
    get_row(page, "Volvo").get_by_role("link").tap()
    page.wait_for_url("**/cars/*/")
    tap_score(page, "Volvo", "4")
    page.go_back()
    wait_for_text(get_row(page, "Volvo"), ".score", "4")
    assert open_input(page, "Volvo", "score").input_value() == "4"
    assert get_row(page, "BMW").locator(".note input:visible").input_value() == "Not sure yet"

    tap_score(page, "BMW", "4")
    wait_for_empty_queue(page)
    assert Rating.objects.exclude(note="").get().note == "Not sure yet"
    page.reload()
    assert not page.locator("details[open]").count()


def test_saves_without_local_storage_and_newer_browser_apis(open_phone):
    page = open_phone()
    page.add_init_script(
        """delete HTMLFormElement.prototype.requestSubmit; delete AbortSignal.timeout;
        delete SubmitEvent.prototype.submitter; delete Element.prototype.replaceChildren;
        Object.defineProperty(window, "localStorage", { get() { throw Error("off") } })"""
    )
    page.reload()
    open_input(page, "Audi", "score").fill("4.3")
    tap_score(page, "BMW", "5")
    wait_for_text(get_row(page, "BMW"), ".status", "Saved")
    wait_for_empty_queue(page)
    assert load_scores() == {"Volvo": 0, "Audi": 4.3, "BMW": 5}


@pytest.mark.parametrize("has_script", [True, False])
def test_note_is_saved_and_empty_score_input_clears_nothing(open_phone, has_script):
    page = open_phone(java_script_enabled=has_script)
    open_input(page, "Volvo", "note").fill("Too <b>square</b>")
    page.keyboard.press("Enter")
    page.locator(".rating-row.has-note:not(.pending)").wait_for()
    open_input(page, "Volvo", "score").fill("")
    page.keyboard.press("Enter")
    page.goto("/me/")
    assert load_scores() == {"Volvo": 0}
    assert open_input(page, "Volvo", "note").input_value() == "Too <b>square</b>"


def test_invalid_score_is_reported_in_its_row(open_phone):
    page = open_phone()
    open_input(page, "BMW", "score").fill("9")
    page.keyboard.press("Enter")
    assert "from 0 to 5" in get_row(page, "BMW").locator(".error").inner_text()
    assert get_row(page, "BMW").locator(".unrated").is_visible()


@pytest.mark.parametrize("is_car_page", [False, True])
def test_double_tap_on_list_button_acts_once(open_phone, is_car_page):
    page = open_phone()
    if is_car_page:
        page.goto(Car.objects.get(name="BMW").get_absolute_url())

    def double_tap(label):
        page.locator(".list-buttons").first.get_by_role("button", name=label).dblclick()
        wait_for_empty_queue(page)
        return [entry.kind for entry in CarListEntry.objects.all()]

    results = [double_tap(label) for label in ("Not for me", "Undo", "Shortlist")]
    assert results == [["dismissed"], [], ["shortlisted"]]
    page.goto("/me/shortlist/")
    assert [double_tap(label) for label in ("Remove", "Undo")] == [[], ["shortlisted"]]


def submit_twice(page):
    """The server processes the first submission, but the browser never gets its response."""
    cookies, routes = page.context.cookies(), hold_requests(page, page.url)
    page.evaluate(
        """() => {
            const button = document.querySelector("main form > button");
            button.click();
            setTimeout(() => button.click(), 500);
        }"""
    )
    wait_for_requests(page, routes, 2)
    assert routes[0].fetch(max_redirects=0).status == 302
    page.context.clear_cookies()
    page.context.add_cookies(cookies)
    routes[1].continue_()


def test_double_tap_on_join_set_password_and_delete_acts_once(new_page):
    page = new_page(**PHONE_OPTIONS)
    page.goto(links.get_invitation_path())
    page.fill("[name=name]", "Ann")
    submit_twice(page)
    wait_for_text(page, "h1", "My ratings")

    page.goto("/me/password/")
    page.fill("[name=password]", PASSWORD)
    submit_twice(page)
    wait_for_text(page, ".notice", "Your password is set.")

    page.goto("/me/delete/")
    page.fill("[name=password]", PASSWORD)
    submit_twice(page)
    page.get_by_text("have been deleted").wait_for()
    assert (User.objects.count(), Person.objects.count()) == (0, 5)


def test_revealed_password_is_submitted_by_enter(new_page):
    page = new_page()
    page.goto("/join/")
    page.fill("[name=name]", "Ann")
    page.fill("[name=password]", PASSWORD)
    page.get_by_label("Show what I type").check()
    assert page.get_attribute("[name=password]", "type") == "text"
    page.press("[name=password]", "Enter")
    page.wait_for_url("**/me/")
    assert User.objects.get().check_password(PASSWORD)


def test_language_switch_overrides_browser_language(new_page):
    page = new_page(locale="en")
    page.goto("/cars/?by=count")
    page.get_by_role("button", name="Русский").click()
    wait_for_text(page, "h1", "Машины")
    assert page.url.endswith("/cars/?by=count")
