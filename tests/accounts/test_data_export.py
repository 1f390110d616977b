"""Downloading a member's data, and erasing it when they delete their account."""

import re
from decimal import Decimal
from pathlib import Path

import pytest
from django.apps import apps
from django.contrib.admin.models import CHANGE, LogEntry
from django.db import connection

from ratings.accounts import links
from ratings.models import Car, Link, Person, Rating
from ratings.services import aliases, merging
from tests.support.pages import PASSWORD


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
@pytest.mark.parametrize("scores", [{"BMW": 0, "Audi": 4.3, "Volvo": 5}, {"BMW": 2}])
@pytest.mark.parametrize("note", ["", "5", "=Roomy, but slow"])
def test_downloaded_ratings_can_be_imported(
    create_member_client, create_ratings, run_command, tmp_path, extension, scores, note
):
    ann = create_member_client("Ann")
    create_ratings("Ann", **scores).ratings.filter(car__name="BMW").update(note=note)
    ann.person.marks.create(car=Car.objects.get(name="Ford"), kind="shortlisted")
    file = tmp_path / f"mine.{extension}"
    file.write_bytes(ann.get(f"/me/ratings.{extension}").getvalue())
    Person.objects.filter(name="Ann").delete()

    run_command("import_ratings", file)
    imported = Rating.objects.filter(person__name="Ann").values_list("car__name", "score")
    assert dict(imported) == {car: Decimal(str(score)) for car, score in scores.items()}


def test_account_deletion_erases_current_and_former_names(
    create_member_client, create_ratings, get_person, admin_user
):
    def log_changes(*objects):
        for item in objects:
            LogEntry.objects.log_actions(admin_user.pk, [item], CHANGE)

    member, duplicate = create_member_client("Zenobia First"), create_ratings("Zenobia Twin", BMW=1)
    create_ratings("Zenobia First", Audi=2).ratings.update(note="Zenobia wrote this")
    links.create_personal_paths([member.person])
    log_changes(member.person, member.person.user, Link.objects.get(), duplicate)
    log_changes(member.person.ratings.get(), duplicate.ratings.get())
    merging.merge_records([member.person, duplicate])
    member.post("/me/rename/", {"name": "Zenobia Last"})
    other_rating = get_person("Петр").ratings.first()
    log_changes(get_person("Петр"), other_rating, Car.objects.first())
    other_rating.delete()

    member.post("/me/delete/", {"password": PASSWORD})
    all_rows = [list(model._base_manager.values_list()) for model in apps.get_models()]
    assert "zenobia" not in str(all_rows).lower()
    assert LogEntry.objects.count() == 3
    former_names = aliases.find_aliases(Person, ["Zenobia First", "Zenobia Twin", "Zenobia Last"])
    assert [alias.reason for alias in former_names.values()] == ["deleted"] * 3


@pytest.mark.skipif(connection.vendor != "sqlite", reason="reads SQLite's files")
@pytest.mark.django_db(transaction=True)
def test_account_deletion_erases_name_from_sqlite_files(create_member_client, create_ratings):
    member = create_member_client("Xanthippe")
    create_ratings("Xanthippe", Kia=2).ratings.update(note="Xanthippe wrote this")
    database = Path(connection.settings_dict["NAME"])

    def is_readable():
        files = database.parent.glob(f"{database.name}*")
        return any(re.search(b"[Xx]anthippe", file.read_bytes()) for file in files)

    assert is_readable()
    member.post("/me/delete/", {"password": PASSWORD})
    assert not is_readable()
