"""Importing the same sheet again reverts no edit made in the admin."""

from django.db import transaction

from ratings.models import (
    Car,
    Person,
    Rating,
)
from tests.support.admin_pages import (
    CARS,
    PEOPLE,
    RATINGS,
    get_admin_url,
    get_rating,
    get_row_prefix,
    parse_form_values,
    post_action,
    submit_form,
)

SHEET = "person,car,rating\nAnn,Kia,3\nAnn,Fiat,4\nAnne,Kia,2\nBob,Kia,1\nBob,KIA Motors,5\n"


def load_scores():
    return set(Rating.objects.values_list("person__name", "car__name", "score"))


def submit_row(client, url, field, value):
    row = get_row_prefix(parse_form_values(client.get(url)), get_rating("Ann", "Kia"))
    submit_form(client, url, **{f"{row}-{field}": value})


def build_edits(client):
    ann, anne, bob = (Person.objects.get(name=name) for name in ("Ann", "Anne", "Bob"))
    kia, duplicate = (Car.objects.get(name=name) for name in ("Kia", "KIA Motors"))
    rating, other_rating = get_rating("Ann", "Kia"), get_rating("Ann", "Fiat")
    return {
        "form": lambda: submit_form(client, get_admin_url(rating), score="0"),
        "list": lambda: submit_row(client, RATINGS, "score", "0"),
        "inline": lambda: submit_row(client, get_admin_url(ann), "score", "0"),
        "empty score": lambda: submit_row(client, RATINGS, "score", ""),
        "inline delete": lambda: submit_row(client, get_admin_url(ann), "DELETE", "on"),
        "delete": lambda: submit_form(client, get_admin_url(rating, "delete")),
        "bulk delete": lambda: post_action(
            client, f"{RATINGS}?q=ann", "delete_selected", [rating], select_across=1, post="yes"
        ),
        "other car": lambda: submit_form(client, get_admin_url(rating), car=duplicate.pk),
        "other person": lambda: submit_form(client, get_admin_url(other_rating), person=bob.pk),
        "rename person": lambda: submit_form(client, get_admin_url(ann), name="Anna"),
        "rename car": lambda: submit_form(client, get_admin_url(kia), name="Kia Rio"),
        "delete person": lambda: submit_form(client, get_admin_url(ann, "delete")),
        "delete people": lambda: post_action(client, PEOPLE, "delete_selected", [ann], post="yes"),
        "delete car": lambda: submit_form(client, get_admin_url(kia, "delete")),
        "delete cars": lambda: post_action(client, CARS, "delete_selected", [kia], post="yes"),
        "merge people": lambda: post_action(client, PEOPLE, "merge", [ann, anne], confirm=1),
        "merge cars": lambda: post_action(client, CARS, "merge", [kia, duplicate], confirm=1),
    }


def test_same_sheet_reverts_no_edit(admin_client, empty_site, run_command, tmp_path, subtests):
    (sheet := tmp_path / "survey.csv").write_text(SHEET)
    run_command("import_ratings", sheet)
    imported = load_scores()
    for name, apply_edit in build_edits(admin_client).items():
        with subtests.test(name), transaction.atomic():
            apply_edit()
            edited = load_scores()
            run_command("import_ratings", sheet)
            assert load_scores() == edited != imported
            transaction.set_rollback(True)
