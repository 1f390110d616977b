import re

import pytest

from ratings.accounts import links
from ratings.models import Car, CarListEntry, Club, Rating, Tag
from ratings.views.urls import urlpatterns
from tests.support.browser import DESKTOP, PHONE, find_axe_violations, force_login

pytestmark = pytest.mark.browser

LONG_NAME = "Константинопольский" * 4
SMALL_PHONE = {"width": 320, "height": 640}

# Returns truncated names, and words of the navigation, a control or a match that wrap.
FIND_BROKEN_TEXT = """() => {
  const broken = [...document.querySelectorAll(".matches .name")]
    .filter(name => name.scrollWidth > name.clientWidth + 1)
    .map(name => name.textContent);
  const selector = `.sections a, .account-links a, .tabs a, .button, .matches .name,
    .neighbour .name, .similar-cars li > span`;
  for (const control of document.querySelectorAll(selector)) {
    const text = control.firstChild;
    for (const word of text?.data?.matchAll(/\\p{L}+/gu) ?? []) {
      if (word[0].length > 18) continue;
      const range = new Range();
      range.setStart(text, word.index);
      range.setEnd(text, word.index + word[0].length);
      if (range.getClientRects().length > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""


@pytest.fixture
def member(site, create_ratings, django_user_model):
    """A member with a long name, and the path of every URL pattern in `paths`."""
    Club.objects.create(pk=1, name=LONG_NAME, currency="₽")
    person = create_ratings(LONG_NAME, **{LONG_NAME: 4.25, "BMW": 5, "Audi": 0, "Ford": 4})
    person.user = django_user_model.objects.create_user("member", is_staff=True)
    person.save()
    other = create_ratings(
        "Household 107", **{LONG_NAME: 3.75, "BMW": 4, "Audi": 1, "Volvo": 5, "Kia": 4}
    )
    create_ratings("Household 108", BMW=1, Audi=4, Volvo=2, Kia=4)
    Rating.objects.filter(person=other).update(note=LONG_NAME)
    Car.objects.update(year=1998, price=12_500_000)
    car = Car.objects.get(name="Volvo")
    car.tags.add(Tag.objects.create(name=LONG_NAME))
    CarListEntry.objects.create(person=person, car=car, kind=CarListEntry.ListType.SHORTLISTED)

    ids = {"people": person.pk, "compare": other.pk, "cars": car.pk}
    routes = [
        re.sub(r"(\w+)/<int:\w+>", lambda match: f"{match[1]}/{ids[match[1]]}", f"/{url.pattern}")
        for url in urlpatterns
    ]
    person.paths = [
        *(route for route in routes if "<" not in route),
        "/?q=nobody",
        "/club/?q=house",
        f"/people/{other.pk}/?by=euclidean",
        f"/together/?people={person.pk}&people={other.pk}",
        "/nowhere/",
    ]
    return person


def visit_pages(page, person):
    """Open pages as a visitor, then every page as `person`. Yield each path while it is open."""
    (link,) = links.create_personal_paths([person])
    for path in ("/", "/club/", "/sign-in/", "/join/", links.create_setup_path(), link):
        page.goto(path)
        yield path
    force_login(page, person.user)
    for path in person.paths:
        assert page.goto(path).status < 500
        yield path


def find_layout_errors(page):
    overflow = page.evaluate("document.documentElement.scrollWidth - innerWidth")
    return page.evaluate(FIND_BROKEN_TEXT) + ["scrolls sideways"] * (overflow > 0)


@pytest.mark.parametrize(
    ("theme", "viewport", "language"), [("light", PHONE, "ru"), ("dark", DESKTOP, "en")]
)
def test_pages_have_no_serious_axe_violation(new_page, member, theme, viewport, language):
    page, errors = new_page(color_scheme=theme, viewport=viewport, locale=language), []
    for path in visit_pages(page, member):
        errors += [(path, error) for error in find_layout_errors(page)]
        errors += [
            (path, violation["id"], violation["nodes"][0]["html"])
            for violation in find_axe_violations(page)
            if violation["impact"] in ("serious", "critical")
        ]
    assert not errors


@pytest.mark.parametrize(("viewport", "text_size"), [(SMALL_PHONE, 16), (PHONE, 24)])
def test_layout_fits_320_pixels_and_large_text(new_page, member, viewport, text_size):
    page = new_page(viewport=viewport, locale="ru")
    browser_settings = page.context.new_cdp_session(page)
    browser_settings.send("Page.setFontSizes", {"fontSizes": {"standard": text_size}})
    assert not [
        (path, error) for path in visit_pages(page, member) for error in find_layout_errors(page)
    ]
    assert page.evaluate("getComputedStyle(document.body).fontSize") == f"{text_size}px"


def test_russian_navigation_fits_one_line_at_320_pixels(new_page, member):
    page = new_page(viewport=SMALL_PHONE, locale="ru")
    force_login(page, member.user)
    page.goto("/me/")
    tops = page.locator(".sections a:visible").evaluate_all("all => all.map(a => a.offsetTop)")
    assert len(tops) == 5
    assert len(set(tops)) == 1


def test_reason_does_not_wrap_before_punctuation(new_page, member, create_ratings):
    create_ratings(f"{LONG_NAME} II", **{LONG_NAME: 4.25, "BMW": 5, "Audi": 0, "Ford": 4, "Kia": 4})
    Rating.objects.filter(car__name="Kia").exclude(person__name__endswith="II").delete()
    page = new_page(viewport=PHONE)
    page.goto(member.get_absolute_url())
    reason = page.locator(".because", has_text=f"{LONG_NAME} II").first
    indents = reason.evaluate("""reason => [...reason.childNodes]
      .filter(node => node.data?.includes("."))
      .map(node => {
        const mark = new Range();
        mark.setStart(node, node.data.indexOf("."));
        mark.setEnd(node, mark.startOffset + 1);
        return mark.getBoundingClientRect().x - reason.getBoundingClientRect().x;
      })""")
    assert min(indents) > 1
