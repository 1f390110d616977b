"""The organiser's pages in a real browser."""

import pytest

from ratings.accounts import tokens
from ratings.models import ApiToken, ChangeSet, Person
from ratings.services import deletion
from tests.support.browser import PHONE, find_axe_violations
from tests.support.history import get_scores

pytestmark = pytest.mark.browser


def save_form(page):
    page.click("[name=_save]")
    page.wait_for_selector(".messagelist .success")


def test_editing_a_rating_reorders_the_neighbours(admin_page):
    page, person = admin_page, Person.objects.get(name="Вячеслав")

    def get_neighbour_names():
        page.goto(person.get_absolute_url())
        return page.locator(".neighbour .name").all_inner_texts()

    assert get_neighbour_names() == ["Андрей", "Евгений", "Сергей", "Петр"]
    page.goto("/admin/ratings/rating/")
    page.fill("#searchbar", "андрей audi")
    page.press("#searchbar", "Enter")
    page.wait_for_url("**?q=*")
    page.fill("[name=form-0-score]", "0,3")
    save_form(page)
    assert get_neighbour_names()[:2] == ["Евгений", "Андрей"]


def test_rating_is_added_inline_with_autocomplete(admin_page, create_ratings):
    page, person = admin_page, create_ratings("Ann", BMW=4.3)
    page.goto(f"/admin/ratings/person/{person.pk}/change/")
    page.click("#ratings-1 .select2-selection")
    page.keyboard.type("ваз")
    page.click(".select2-results__option:text('ВАЗ')")
    page.fill("[name=ratings-1-score]", "2,5")
    save_form(page)
    assert get_scores("Ann") == {"BMW": 4.3, "ВАЗ": 2.5}


def test_enter_saves_the_rating_list_and_actions_still_run(admin_page, create_ratings):
    page, person = admin_page, create_ratings("Ann", BMW=4.3)
    page.goto("/admin/ratings/rating/?q=ann")
    page.fill("[name=form-0-score]", "-0")
    page.press("[name=form-0-score]", "Enter")
    page.wait_for_selector(".messagelist .success")
    assert person.ratings.get().score == 0
    assert page.input_value("[name=form-0-score]") == "0"

    page.check("#action-toggle")
    page.select_option("[name=action]", "delete_selected")
    page.click("[name=index]")
    page.click("input.danger")
    page.wait_for_selector(".messagelist .success")
    assert not person.ratings.exists()


def test_outdated_person_page_reports_the_conflict_then_saves(admin_page, create_ratings):
    page, person = admin_page, create_ratings("Ann", Audi=1, BMW=2, Ford=3)
    page.goto(f"/admin/ratings/person/{person.pk}/change/")
    Person.objects.filter(pk=person.pk).update(hidden=True)
    person.ratings.filter(score=1).delete()
    create_ratings("Ann", BMW=2.5, Ford=3.5)
    page.fill("[name=ratings-1-score]", "5")
    page.click("[name=_save]")
    assert "now: “2.5”; yours: “5”." in page.inner_text(".errorlist")
    assert page.is_checked("[name=hidden]")
    save_form(page)
    assert get_scores("Ann") == {"BMW": 5, "Ford": 3.5}
    assert Person.objects.get(pk=person.pk).hidden


def test_merge_with_then_undo(admin_page, create_ratings):
    page, person = admin_page, create_ratings("Alexey Ivanov", BMW=1)
    create_ratings("Алексей Иванов", BMW=2, Audi=3)
    page.goto(f"/admin/ratings/person/{person.pk}/change/")
    page.click("text=Merge with…")
    page.click("button:text('Алексей Иванов')")
    page.click("[name=confirm]")
    page.click(".messagelist a.undo")
    assert get_scores("Alexey Ivanov") == {"BMW": 1, "Audi": 3}
    page.click("#content [type=submit]")
    page.wait_for_url("**/admin/history/")
    assert get_scores("Alexey Ivanov") == {"BMW": 1}
    assert get_scores("Алексей Иванов") == {"BMW": 2, "Audi": 3}


def test_lost_response_and_reload_create_one_token(admin_page):
    page = admin_page
    page.goto("/admin/ratings/apitoken/add/")
    page.fill("[name=name]", "Script")
    # The first submission reaches the server, but the page never displays its response.
    page.eval_on_selector(
        "[name=_save]",
        """button => fetch("", {
            method: "POST", body: new URLSearchParams(new FormData(button.form, button)),
        }).then(response => response.text())""",
    )
    token = ApiToken.objects.get()
    page.click("[name=_save]")
    secret = page.inner_text(".secret")
    page.reload()
    assert page.inner_text(".secret") == secret
    assert ApiToken.objects.get().digest == token.digest == tokens.hash_token(secret)


def test_pages_are_accessible_and_fit_a_phone(admin_page, create_ratings):
    deletion.delete_ratings(create_ratings("Петя", BMW=1).ratings.all())
    entry = f"history/{ChangeSet.objects.get().pk}"
    merge = f"ratings/person/{Person.objects.get(name='Петя').pk}/merge/"
    paths = ["", "invite/", "participation/", "remove-sample/", "history/", merge]
    admin_page.set_viewport_size(PHONE)
    for path in [*paths, "invite/poster/", f"{entry}/undo/", f"{entry}/erase/"]:
        admin_page.goto(f"/admin/{path}")
        assert find_axe_violations(admin_page) == [], path
        assert admin_page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_object_tools_are_aligned(admin_page):
    admin_page.goto(f"/admin/ratings/person/{Person.objects.first().pk}/change/")
    buttons = admin_page.locator(".object-tools :is(a, button)").all()
    assert len(buttons) == 4
    assert len({button.bounding_box()["y"] for button in buttons}) == 1
