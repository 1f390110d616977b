"""Driving a member's rating rows in a browser."""

from ratings.models import Car, Rating
from tests.support.browser import PHONE
from tests.support.sites import wait_until

PHONE_OPTIONS = {"viewport": PHONE, "has_touch": True}


def get_row(page, car_name):
    return page.locator(f"#car-{Car.objects.get(name=car_name).pk}")


def tap_score(page, car_name, score):
    get_row(page, car_name).locator(f".rating-scale [value='{score}']").tap()


def open_input(page, car_name, name):
    """Open the row's details, and return the control that `name` selects in them."""
    row = get_row(page, car_name)
    if not row.locator(".rating-details").is_visible():
        row.locator("summary").tap()
    return row.locator(f".rating-details {'.clear' if name == 'clear' else f'input[name={name}]'}")


def wait_for_text(scope, selector, text):
    scope.locator(f"{selector}:text-is('{text}')").wait_for()


def wait_for_empty_queue(page):
    page.locator(".pending").first.wait_for(state="detached")


def load_scores(name="Ольга"):
    ratings = Rating.objects.filter(person__name=name)
    return {car: float(score) for car, score in ratings.values_list("car__name", "score")}


def hold_requests(page, pattern="**/rate/"):
    """Return the list that collects the page's matching requests, before they reach the server."""
    routes = []
    page.route(pattern, lambda route: routes.append(route))
    return routes


def wait_for_requests(page, routes, count):
    # Any call lets Playwright dispatch events; this one works during a navigation too.
    wait_until(lambda: page.context.cookies() is not None and len(routes) >= count)
