from itertools import combinations

import pytest

from tests.support.browser import DESKTOP, PHONE
from tests.support.clubs import create_club

pytestmark = pytest.mark.browser

PROJECTOR = {"width": 1920, "height": 1080}


def get_visible_boxes(page, selector):
    script = "elements => elements.map(element => element.getBoundingClientRect().toJSON())"
    return [box for box in page.locator(selector).evaluate_all(script) if box["width"]]


@pytest.mark.parametrize(
    "viewport", [PHONE, DESKTOP, PROJECTOR], ids=["phone", "desktop", "projector"]
)
@pytest.mark.parametrize("person_count", [40, 187])
def test_labels_stay_inside_the_plot_without_overlap(new_page, viewport, person_count):
    create_club(person_count, name_format="Мария Шмелёва {}")
    page = new_page(viewport=viewport)
    page.goto("/club/")
    frame, *labels = get_visible_boxes(page, ".dots, .dots text")
    assert len(labels) >= (40 if person_count == 40 and viewport != PHONE else 3)
    for label in labels:
        assert frame["left"] - 2 <= label["left"] < label["right"] <= frame["right"] + 2
    for a, b in combinations(labels, 2):
        x_overlap = min(a["right"], b["right"]) - max(a["left"], b["left"])
        y_overlap = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
        # The boxes include the text's outline.
        assert min(x_overlap, y_overlap) < a["height"] / 3


def test_phone_plot_spans_the_screen_with_adjacent_captions(new_page):
    create_club(40)
    page = new_page(viewport=PHONE)
    page.goto("/club/")
    top, plot, left, bottom, right = get_visible_boxes(page, ".axis-caption, .dots")
    assert (plot["left"], plot["width"]) == (0, PHONE["width"])
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert 0 <= plot["top"] - top["bottom"] < 10
    assert all(0 <= caption["top"] - plot["bottom"] < 10 for caption in (left, bottom, right))
    assert left["right"] <= bottom["left"] < bottom["right"] <= right["left"]
    # A comma after an inline-block link could wrap to the start of the next line.
    *names, _last_name = page.locator(".axis-caption.right a").all_text_contents()
    assert {name[-1] for name in names} == {","}


def test_keyboard_reaches_a_person_or_skips_the_plot(new_page):
    create_club(187)
    page = new_page(viewport=DESKTOP)
    page.goto("/club/")
    dot = page.locator(".wide-plot a:not(.labelled)").first
    assert dot.locator("text").is_hidden()
    dot.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Shift+Tab")
    assert dot.locator("text").is_visible()
    name = dot.locator("text").text_content()
    page.keyboard.press("Enter")
    page.get_by_role("heading", name=name, exact=True).wait_for()

    page.go_back()
    page.get_by_text("Skip the people on the map").press("Enter")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.closest('#records') !== null")
