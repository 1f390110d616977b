"""From a survey file to everyone's matches, as an organiser does it."""

import pytest

from ratings.models import Car, Person, Rating
from tests.support.browser import PHONE, find_axe_violations

pytestmark = pytest.mark.browser

SURVEY = "Имя;Лада Веста;УАЗ;Среднее\nОльга;9;0;4,5\nСергей;8;1;4,5\n".encode("cp1251")


def get_imported_ratings():
    rows = Rating.objects.filter(person__is_sample=False)
    return set(rows.values_list("person__name", "car__name", "score"))


def upload_file(page, content):
    page.goto("/admin/import/")
    page.set_input_files(
        "[name=file]", {"name": "a.csv", "mimeType": "text/csv", "buffer": content}
    )


def test_import_from_upload_to_matches(admin_page):
    page = admin_page
    page.set_viewport_size(PHONE)
    upload_file(page, SURVEY)
    page.get_by_text("B2 “9”").wait_for()
    page.get_by_label("Ratings are out of").fill("10")
    page.keyboard.press("Enter")
    page.get_by_text("One question first").wait_for()
    page.get_by_label("Remove the sample people first").check()
    page.get_by_text("Ready to import").wait_for()
    assert "Лада Веста" in page.inner_text(".is-ready .examples >> nth=0")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert Person.objects.count() == 5

    page.get_by_role("button", name="Import and see the matches").click()
    page.get_by_text("The file is imported.").wait_for()
    # Both cars are half a point apart: 1 / (1 + 0.25 / 2).
    assert "89%" in page.inner_text("main")
    assert sorted(Person.objects.values_list("name", flat=True)) == ["Ольга", "Сергей"]


def test_import_button_is_disabled_until_correction_is_previewed(admin_page):
    upload_file(admin_page, b"Name,Kia,Fiat\nAnn,4,2\n")
    admin_page.get_by_label("Ratings are out of").fill("10")
    assert admin_page.get_by_role("button", name="Import and see the matches").is_disabled()


def test_import_without_javascript(admin_page, new_page):
    page = new_page(java_script_enabled=False, storage_state=admin_page.context.storage_state())
    upload_file(page, b",Ann,Bob\nKia,4,3\n")
    page.get_by_role("button", name="Show the preview").click()
    page.get_by_label("a column for each person").check()
    page.get_by_role("button", name="Continue").click()
    page.get_by_role("button", name="Import and see the matches").click()
    page.get_by_text("New ratings: 2.").wait_for()
    assert Person.objects.filter(name="Bob").exists()


def test_words_rows_and_roles_are_set_in_preview(admin_page):
    page = admin_page
    upload_file(page, b"Name,Kia,Fiat,Van\nAnn,Good,Poor,1\nBob,Poor,Good,2\nTest,1,1,1\n")
    for word, score in ("Good", "4"), ("Poor", "Not rated"):
        page.get_by_role("group", name=word).get_by_label(score).check()
    page.get_by_role("button", name="Continue").click()
    with page.expect_navigation():
        page.get_by_label("Leave out row 4").click()
    with page.expect_navigation():
        page.get_by_label("Role of column D").select_option("$D=ignore")
    page.get_by_role("button", name="Import and see the matches").click()
    page.get_by_text("The file is imported.").wait_for()
    assert get_imported_ratings() == {("Ann", "Kia", 4), ("Bob", "Fiat", 4)}


def test_overwrite_checkbox_matches_url_after_back(admin_page, create_ratings):
    page = admin_page
    create_ratings("Ann", Kia=2).ratings.update(set_on_site=True)
    upload_file(page, b"Name,Kia\nAnn,4\n")
    box = page.get_by_label("Replace ratings that were set")
    for _click in range(2):
        with page.expect_navigation():
            box.click()
    for is_ticked in True, False:
        page.go_back()
        page.wait_for_load_state()
        assert box.is_checked() == is_ticked
    page.get_by_role("button", name="Import and see the matches").click()
    page.get_by_text("The file is imported.").wait_for()
    assert get_imported_ratings() == {("Ann", "Kia", 2)}


def test_import_without_request_submit_and_with_duplicate_post(admin_page):
    page = admin_page
    page.add_init_script("delete HTMLFormElement.prototype.requestSubmit")
    upload_file(page, b"Name,Kia\nAnn,4\n")
    page.get_by_text("Ready to import").wait_for()

    def send_twice(route):
        route.fetch(max_redirects=0)
        route.continue_()

    page.route("**/admin/import/*/", send_twice)
    page.get_by_role("button", name="Import and see the matches").click()
    page.get_by_text("New ratings: 1.").wait_for()


def test_reimport_preserves_rename_and_deletion(admin_page):
    page, survey = admin_page, "Name,Kia,Fiat\nAnn,4,2\nBob,1,5\nEve,3,1\n"

    def confirm_import():
        page.get_by_role("button", name="Import and see the matches").click()
        page.get_by_text("The file is imported.").wait_for()

    upload_file(page, survey.encode())
    confirm_import()
    page.goto(f"/admin/ratings/person/{Person.objects.get(name='Ann').pk}/change/")
    page.fill("[name=name]", "Ann Lee")
    with page.expect_navigation():
        page.click("[name=_save]")
    page.goto(f"/admin/ratings/person/{Person.objects.get(name='Eve').pk}/delete/")
    with page.expect_navigation():
        page.click("#content [type=submit]")

    upload_file(page, survey.replace("Ann,4", "Ann,5").encode())
    page.get_by_text("Ready to import").wait_for()
    for expected_text in "Ann Lee · Kia: 4 → 5", "Deleted on the site, and left out":
        assert expected_text in page.text_content("#content")
    confirm_import()
    assert get_imported_ratings() == {
        ("Ann Lee", "Kia", 5), ("Ann Lee", "Fiat", 2), ("Bob", "Kia", 1), ("Bob", "Fiat", 5)
    }  # fmt: skip


def test_proposed_car_roles_are_corrected_in_menus(admin_page):
    page = admin_page
    page.goto("/admin/ratings/car/import/")
    page.fill("textarea", "Marke;Modell;Preis;Sitze\nSkoda;Fabia;14500;5\nOpel;Corsa;17250;4")
    page.get_by_role("button", name="Show the preview").click()
    page.get_by_label("Role of column D").select_option("$D=specification")
    assert find_axe_violations(page) == []
    page.get_by_role("button", name="Continue").click()
    page.get_by_role("button", name="Import the cars").click()
    page.get_by_text("2 new").wait_for()
    assert Car.objects.values_list("price", "specifications").get(name="Opel Corsa") == (
        17250,
        [["Sitze", "4"]],
    )
