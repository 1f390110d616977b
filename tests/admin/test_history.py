"""The Undo button, the history page and its confirmations."""

import re

import pytest
from django.db import connection

from ratings.models import Car, ChangeSet, Person, Rating
from ratings.services import deletion
from tests.support.admin_pages import (
    CARS,
    PEOPLE,
    create_staff_client,
    get_admin_url,
    parse_form_values,
    submit_form,
)
from tests.support.history import dump_club_data, get_scores
from tests.support.pages import get_page_text

HISTORY = "/admin/history/"


def post_confirmed_action(client, url, action, model):
    ids = list(model.objects.values_list("pk", flat=True)[:2])
    form = parse_form_values(client.post(url, {"action": action, "_selected_action": ids}))
    return client.post(url, form | {"confirm": "1"}, follow=True)


OPERATIONS = {
    "merge": lambda client: post_confirmed_action(client, PEOPLE, "merge", Person),
    "bulk delete": lambda client: post_confirmed_action(client, CARS, "delete_selected", Car),
    "delete": lambda client: submit_form(client, get_admin_url(Person.objects.first(), "delete")),
    "remove sample": lambda client: submit_form(client, "/admin/remove-sample/"),
}


@pytest.mark.parametrize("operation", OPERATIONS)
def test_success_message_has_an_undo_button(admin_client, operation):
    original = dump_club_data()
    html = OPERATIONS[operation](admin_client).text
    [url] = re.findall(r'class="button undo" href="(.+?)"', html)
    assert url in admin_client.get(HISTORY).text
    form = parse_form_values(admin_client.get(url))
    assert dump_club_data() != original
    for _submission in range(2):
        assert "Undone." in get_page_text(admin_client.post(url, form, follow=True))
    assert dump_club_data() == original
    assert "The history has no entry" in get_page_text(admin_client.get(url, follow=True))


def test_names_are_escaped_in_the_message_and_the_history(admin_client, create_ratings):
    ids = [create_ratings(name).pk for name in ("<i>Ann", "<i>Anne")]
    values = {"action": "merge", "_selected_action": ids, "confirm": "1"}
    for response in admin_client.post(PEOPLE, values, follow=True), admin_client.get(HISTORY):
        assert "&lt;i&gt;Ann" in response.text
        assert "<i>" not in response.text


def test_undo_asks_again_when_a_row_changed_under_the_confirmation(admin_client, create_ratings):
    change_set = deletion.delete_ratings(create_ratings("Ann", BMW=1, Audi=2).ratings.all())
    url = f"{HISTORY}{change_set.pk}/undo/"
    response = admin_client.get(url)
    assert "Bring back: ratings (2)" in get_page_text(response)
    create_ratings("Ann", BMW=5)
    response = admin_client.post(url, parse_form_values(response))
    assert response.context["confirmation"].is_outdated
    assert "Ratings changed since (1): Ann – BMW" in get_page_text(response)
    admin_client.post(url, parse_form_values(response))
    assert get_scores("Ann") == {"BMW": 5, "Audi": 2}


def test_undo_and_erase_require_the_operations_permissions(create_ratings):
    change_set = deletion.delete_people(Person.objects.filter(name="Петр"))
    client = create_staff_client("delete_car", "change_person")
    for url in HISTORY, "/admin/":
        assert "Петр" not in client.get(url).text
    for action in "undo", "erase":
        url = f"{HISTORY}{change_set.pk}/{action}/"
        assert client.get(url).status_code == client.post(url, {"post": "yes"}).status_code == 403
    submit_form(create_staff_client("delete_person"), f"{HISTORY}{change_set.pk}/undo/")
    assert Person.objects.filter(name="Петр").exists()


def test_erased_deletion_leaves_the_name_in_no_table(admin_client, create_member_client):
    person = create_member_client("Zebediah").person
    submit_form(admin_client, get_admin_url(person), name="Zebediah Quux")
    submit_form(admin_client, get_admin_url(person, "delete"))
    assert "Zebediah" in admin_client.get(HISTORY).text
    submit_form(admin_client, f"{HISTORY}{ChangeSet.objects.get().pk}/erase/")
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            assert "zebediah" not in repr(cursor.fetchall()).lower(), table


@pytest.mark.parametrize("model", [Person, Car, Rating])
def test_deletion_above_the_limit_warns_and_is_not_recorded(admin_client, monkeypatch, model):
    monkeypatch.setattr(deletion, "MAX_UNDOABLE_RATING_COUNT", 0)
    url = get_admin_url(model.objects.first(), "delete")
    assert "cannot be undone" in get_page_text(admin_client.get(url))
    assert "button undo" not in submit_form(admin_client, url).text
    assert Rating.objects.count() < 30
    assert not ChangeSet.objects.exists()


def test_refused_undo_can_be_resubmitted_once_the_name_is_free(admin_client):
    url = f"{HISTORY}{deletion.delete_people(Person.objects.filter(name='Петр')).pk}/undo/"
    form = parse_form_values(admin_client.get(url))
    namesake = Person.objects.create(name="Петр")
    assert "cannot be restored" in get_page_text(admin_client.post(url, form, follow=True))
    namesake.delete()
    admin_client.post(url, form)
    assert len(get_scores("Петр")) == 6
