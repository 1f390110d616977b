"""The pages that merge people and cars."""

import pytest

from ratings.models import (
    Car,
    Person,
    Rating,
)
from tests.support.admin_pages import (
    CARS,
    PEOPLE,
    create_staff_client,
    get_admin_url,
    parse_form_values,
    post_action,
)
from tests.support.history import get_scores
from tests.support.pages import PASSWORD, get_page_text


def test_merge_is_confirmed_first_and_keeps_the_chosen_name(admin_client, create_ratings):
    create_ratings("Петр", Lada=3)
    pair = Car.objects.filter(name__in=["ВАЗ", "Lada"])
    assert "Петр 0 (ВАЗ) 3 (Lada)" in get_page_text(post_action(admin_client, CARS, "merge", pair))
    keep = pair.get(name="Lada").pk
    assert "Петр 3 (Lada) 0 (ВАЗ)" in get_page_text(
        post_action(admin_client, CARS, "merge", pair, keep=keep)
    )
    assert pair.count() == 2
    post_action(admin_client, CARS, "merge", pair, keep=keep, confirm=1)
    assert pair.get().ratings.count() == 5
    assert Rating.objects.get(person__name="Петр", car=keep).score == 3


def test_merge_announces_a_members_new_name_and_the_old_one_signs_in(
    admin_client, client, create_member_client, create_ratings
):
    target = create_ratings("Ann Lee")
    pair, notice = [target, create_member_client("Ann").person], "“Ann” becomes “Ann Lee”"
    assert notice not in get_page_text(post_action(admin_client, PEOPLE, "merge", pair))
    response = post_action(admin_client, PEOPLE, "merge", pair, keep=target.pk)
    assert notice in get_page_text(response)
    result = admin_client.post(PEOPLE, parse_form_values(response) | {"confirm": "1"}, follow=True)
    assert notice in get_page_text(result)
    assert client.post("/sign-in/", {"username": "Ann", "password": PASSWORD}).status_code == 302


def get_candidate_names(client, record, **query):
    return [c.name for c in client.get(get_admin_url(record, "merge"), query).context["candidates"]]


def test_merge_with_suggests_a_transliteration_and_searches(admin_client, create_ratings):
    latin, cyrillic = (
        create_ratings("Alexey Ivanov", BMW=1),
        create_ratings("Алексей Иванов", Audi=2),
    )
    assert get_admin_url(latin, "merge") in admin_client.get(get_admin_url(latin)).text
    assert get_candidate_names(admin_client, latin)[0] == "Алексей Иванов"
    assert get_candidate_names(admin_client, latin, q="пётр") == ["Петр"]
    assert "Alexey Ivanov" not in get_candidate_names(admin_client, latin, q="alexey")

    form = parse_form_values(admin_client.get(get_admin_url(latin, "merge")))
    form["_selected_action"].append(cyrillic.pk)
    confirmation = parse_form_values(admin_client.post(PEOPLE, form))
    admin_client.post(PEOPLE, confirmation | {"confirm": "1"})
    assert get_scores("Alexey Ivanov") == {"BMW": 1, "Audi": 2}


@pytest.mark.parametrize("model", [Person, Car])
def test_merge_with_requires_the_change_and_delete_permissions(db, model):
    record, name = model.objects.first(), model._meta.model_name
    for verbs, is_allowed in [(["change"], False), (["change", "delete"], True)]:
        client = create_staff_client(*(f"{verb}_{name}" for verb in verbs))
        url = get_admin_url(record, "merge")
        assert (url in client.get(get_admin_url(record)).text) == is_allowed
        assert client.get(url).status_code == (200 if is_allowed else 403)
