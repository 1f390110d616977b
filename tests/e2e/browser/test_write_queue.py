"""No write is lost or stored under another member, on an unreliable network and in several tabs.

The browser reaches the site over plain HTTP by a name that is not `localhost`, as at a meeting, so
the pages have no secure context.
"""

import random

import pytest
from django.contrib.auth.models import User

from ratings.accounts import links
from ratings.accounts.services import create_member
from ratings.models import Car, Rating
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
from tests.support.sites import wait_until
from tests.support.unreliable_proxy import FAULTS, UnreliableProxy

pytestmark = pytest.mark.browser

HOST = "club.test"


@pytest.fixture
def proxy(site, settings):
    settings.SITE_URL, settings.SITE_IS_PUBLIC = f"http://{HOST}", False
    settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, HOST]
    with UnreliableProxy(site) as proxy:
        yield proxy


@pytest.fixture
def page(new_page, proxy):
    """My ratings of Ольга, who has a password."""
    create_member("Ольга", PASSWORD)
    page = new_page(**PHONE_OPTIONS, base_url=f"http://{HOST}", proxy={"server": proxy.url})
    sign_in(page, "Ольга")
    assert not page.evaluate("isSecureContext")
    return page


def sign_in(page, name):
    page.goto("/sign-in/")
    page.fill("[name=username]", name)
    page.fill("[name=password]", PASSWORD)
    page.press("[name=password]", "Enter")
    page.wait_for_url("**/me/")


def open_tab(page, path="/me/"):
    tab = page.context.new_page()
    tab.goto(path)
    return tab


def sign_out(page):
    page.goto("/me/account/")
    page.get_by_role("button", name="Sign out").tap()


def wait_for_sign_out(page):
    page.wait_for_url(lambda url: "/sign-in/" in url)


def wait_for_notice(page, text):
    page.locator("#saving", has_text=text).wait_for()


@pytest.mark.parametrize("seed", range(3))
def test_random_writes_from_two_tabs_are_stored_before_sign_out(page, proxy, seed):
    tabs, choices = [page, open_tab(page)], random.Random(seed)
    proxy.random.seed(seed)
    proxy.max_delay_seconds, proxy.fault_rate = 0.4, 0.5
    car_names, expected = [car.name for car in Car.objects.all()], {}
    for step in range(30):
        tab, name, action = choices.choice(tabs), choices.choice(car_names), choices.random()
        score, note = expected.get(name, (None, ""))
        if score is not None and action < 0.25:
            open_input(tab, name, "note").fill(note := f"Note {step}")
            tab.keyboard.press("Enter")
        elif score is not None and not note and action < 0.4:
            get_row(tab, name).locator(".clear").dispatch_event("click")
            score = None
        else:
            score = choices.randint(0, 10) / 2
            get_row(tab, name).locator(f"button[value='{score:g}']").dispatch_event("click")
        expected[name] = score, note
        if action > 0.9:
            tab.reload()
    expected = {name: values for name, values in expected.items() if values[0] is not None}

    def load_ratings():
        ratings = Rating.objects.filter(person__name="Ольга").select_related("car")
        return {rating.car.name: (float(rating.score), rating.note) for rating in ratings}

    proxy.fault_rate = 0.2
    sign_out(tabs[1])
    wait_for_sign_out(tabs[1])
    assert load_ratings() == expected
    assert len(proxy.fault_counts) > len(FAULTS) / 2
    wait_until(lambda: not proxy.active_count)
    assert load_ratings() == expected


def test_sign_out_waits_for_twenty_slow_writes(page, proxy):
    Car.objects.bulk_create(Car(name=f"Car {index}") for index in range(14))
    page.reload()
    proxy.max_delay_seconds = 1
    for _page_number in range(2):
        for button in page.locator("#to-rate .rating-scale [value='3']").all():
            button.dispatch_event("click")
        if page.get_by_text("More cars").count():
            page.goto("/me/" + page.get_by_text("More cars").get_attribute("href"))
    sign_out(page)
    wait_for_sign_out(page)
    assert list(load_scores().values()) == [3] * 20


@pytest.mark.parametrize("fault", ["portal_redirect", "portal_page", "timeout", "drop_request"])
def test_write_stays_queued_until_the_site_acknowledges_it(page, proxy, fault):
    proxy.faults, proxy.fault_rate = [fault], 1
    tap_score(page, "BMW", "2")
    wait_until(lambda: proxy.fault_counts[fault] >= 2)
    sign_out(page)
    wait_for_notice(page, "still trying: BMW. You will continue")
    proxy.fault_rate = 0
    wait_for_sign_out(page)
    assert load_scores() == {"BMW": 2}


def test_admin_log_out_waits_for_the_queue(page, proxy):
    User.objects.filter(person__name="Ольга").update(is_staff=True)
    proxy.faults, proxy.fault_rate = ["timeout"], 1
    tap_score(page, "BMW", "2")
    page.goto("/admin/")
    page.get_by_role("button", name="Log out").tap()
    wait_for_notice(page, "still trying: BMW. You will continue")
    proxy.fault_rate = 0
    wait_for_sign_out(page)
    assert load_scores() == {"BMW": 2}


def test_write_abandoned_at_sign_out_is_stored_only_under_its_member(page, proxy):
    create_member("Bob", PASSWORD)
    proxy.faults, proxy.fault_rate = ["timeout"], 1
    tap_score(page, "BMW", "2")
    tab = open_tab(page)
    sign_out(tab)
    tab.get_by_role("button", name="Continue without saving").tap()
    wait_for_sign_out(tab)
    proxy.fault_rate = 0
    tap_score(page, "Ford", "1")
    wait_for_notice(page, "You have been signed out")

    sign_in(tab, "Bob")
    tap_score(page, "Audi", "5")
    wait_for_notice(page, "Someone else is signed in")
    assert load_scores("Bob") == load_scores() == {}

    sign_in(tab, "Ольга")
    wait_for_empty_queue(page)
    assert (load_scores("Bob"), load_scores()) == ({}, {"BMW": 2, "Ford": 1, "Audi": 5})


def test_stalled_responses_do_not_affect_the_next_members_session(page, proxy):
    proxy.stalled_path = "/me/"  # The refresh that follows a write.
    tap_score(page, "BMW", "2")
    wait_until(lambda: proxy.active_count and load_scores() and proxy.stalled_count == 1)
    proxy.stalled_path = "/rate/"
    tap_score(page, "Ford", "1")
    wait_until(lambda: proxy.stalled_count == 2)
    proxy.stalled_path = None

    tab = open_tab(page, links.get_invitation_path())
    tab.fill("[name=name]", "Bob")
    tab.press("[name=name]", "Enter")
    tab.wait_for_url("**/me/")
    cookies = tab.context.cookies()
    proxy.release_event.set()
    tap_score(page, "Audi", "5")
    wait_for_notice(page, "Someone else is signed in")
    wait_until(lambda: not proxy.active_count)
    assert tab.context.cookies() == cookies
    assert (load_scores("Bob"), load_scores()) == ({}, {"BMW": 2, "Ford": 1})


def test_later_tap_wins_in_a_tab_that_loaded_slowly(page, proxy):
    proxy.page_delay_seconds = 2
    slow_tab = open_tab(page)
    tap_score(page, "BMW", "2")
    wait_for_text(get_row(slow_tab, "BMW"), ".status", "Saved")
    tap_score(slow_tab, "BMW", "5")
    wait_for_text(get_row(page, "BMW"), ".score", "5")
    wait_for_empty_queue(slow_tab)
    assert load_scores() == {"BMW": 5}


@pytest.mark.parametrize("shift_seconds", [-3600, 3600])
def test_taps_stay_ordered_when_the_phones_clock_changes(page, shift_seconds):
    tap_score(page, "BMW", "1")
    page.evaluate(f"{{ const now = Date.now; Date.now = () => now() + {shift_seconds}e3 }}; 0")
    tap_score(page, "Audi", "1")
    wait_for_empty_queue(page)
    routes = hold_requests(page)
    for score in "235":
        tap_score(page, "BMW", score)
    wait_for_requests(page, routes, 3)
    for route in reversed(routes):
        with page.expect_response("**/rate/"):
            route.continue_()
    wait_for_empty_queue(page)
    assert load_scores() == {"BMW": 5, "Audi": 1}
    assert get_row(page, "BMW").locator(".score").inner_text() == "5"
    assert not page.is_visible("#saving")


def test_pending_note_survives_a_score_from_another_tab(page, proxy):
    tap_score(page, "BMW", "2")
    wait_for_empty_queue(page)
    tab, _routes = open_tab(page), hold_requests(page)
    open_input(page, "BMW", "note").fill("Quick")
    page.keyboard.press("Enter")
    tap_score(tab, "BMW", "4")
    wait_for_text(get_row(page, "BMW"), ".status", "Saved")
    assert Rating.objects.filter(person__name="Ольга").values_list("score", "note").get() == (
        4,
        "Quick",
    )


@pytest.mark.parametrize("is_acknowledged_first", [False, True])
def test_car_page_rendered_before_the_write_shows_its_score(page, proxy, is_acknowledged_first):
    routes = hold_requests(page)
    tap_score(page, "BMW", "5")
    proxy.stalled_path = Car.objects.get(name="BMW").get_absolute_url()
    tab = page.context.new_page()
    tab.evaluate("url => { location.href = url }", f"http://{HOST}{proxy.stalled_path}")
    wait_until(lambda: proxy.stalled_count)
    if is_acknowledged_first:
        wait_for_requests(page, routes, 1)
        routes[0].continue_()
        wait_for_empty_queue(page)
    proxy.release_event.set()
    wait_for_text(get_row(tab, "BMW"), ".score", "5")
    tab.locator("#critics, #fans").get_by_text("Ольга").wait_for()


def test_rejected_writes_share_one_notice_that_outlasts_navigation(page):
    rows = [get_row(page, name) for name in ("BMW", "Audi")]
    Car.objects.filter(name__in=["BMW", "Audi"]).delete()
    for row in rows:
        row.locator(".rating-scale [value='3']").tap()
    wait_for_empty_queue(page)
    assert all(row.locator(".unrated").is_visible() for row in rows)
    page.goto("/cars/")
    wait_for_notice(page, "The car was deleted")
    assert page.inner_text("#saving").count("The car was deleted") == 1
    assert set(page.inner_text(".rejected .car-names").strip(".").split(", ")) == {"BMW", "Audi"}
    page.get_by_role("button", name="Close").tap()
    assert not page.is_visible("#saving")


def test_write_queued_by_previous_release_is_sent(page):
    url = get_row(page, "BMW").get_attribute("data-action")
    key = f"carsite:{page.get_attribute('#saving', 'data-member')}:{url}"
    write = {"url": url, "car": "BMW", "fields": {"score": "4", "note": "Quick"}, "tapped": 1}
    page.evaluate(
        "([key, write]) => localStorage.setItem(key, JSON.stringify(write))", [key, write]
    )
    page.reload()
    wait_for_text(get_row(page, "BMW"), ".status", "Saved")
    assert Rating.objects.get(note="Quick").score == 4
    assert page.evaluate("key => localStorage.getItem(key)", key) is None
