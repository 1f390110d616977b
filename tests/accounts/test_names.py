"""Signing in by variants of a name, renaming, and invisible or bidirectional characters."""

from importlib import import_module
from types import SimpleNamespace

import pytest
from django.contrib.auth import get_user
from django.contrib.auth.hashers import MD5PasswordHasher
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client

from ratings.models import Car, Person
from ratings.services import aliases, merging
from ratings.utils import names
from tests.support.pages import PASSWORD

pytestmark = pytest.mark.django_db

NAME_VARIANTS = [
    ("Алёна Фёдорова", "Алена Федорова"),
    ("Sean O'Brien", "Sean O’Brien"),
    ("Sean O’Brien", "sean o'brien"),
    ("José García", "Jose Garcia"),
    ("Anne-Marie", "Anne–Marie"),
]


def sign_in_person(name, password=PASSWORD):
    client = Client()
    client.post("/sign-in/", {"username": name, "password": password})
    return getattr(get_user(client), "person", None)


@pytest.mark.parametrize(("name", "variant"), NAME_VARIANTS)
def test_similar_spelling_signs_in_and_needs_confirmation_to_join(
    client, create_member_client, name, variant
):
    first = create_member_client(name).person
    assert sign_in_person(variant) == first

    form = {"name": variant, "password": "another long password"}
    warning_page = client.post("/join/", form).text
    assert "almost the same name" in warning_page
    assert "I am someone else" in warning_page
    assert client.post("/join/", form | {"someone_else": "on"}).url == "/me/"
    assert sign_in_person(name) == first
    assert sign_in_person(variant, form["password"]).name == variant


def test_merged_name_still_signs_in(create_member_client, create_ratings):
    merge_target = create_ratings("Ann Smith", BMW=3)
    merging.merge_records([merge_target, create_member_client("Annie").person])
    assert sign_in_person("annie") == sign_in_person("Ann Smith") == merge_target


def test_rename_keeps_both_names_for_sign_in(create_member_client):
    ann = create_member_client("Anm")
    assert ann.post("/me/rename/", {"name": " Ann "}).url == "/me/account/"
    assert sign_in_person("Ann") == sign_in_person("Anm") == ann.person
    assert aliases.find_aliases(Person, ["Anm"])[0].person.name == "Ann"
    ann.post("/me/rename/", {"name": "ANN"})
    assert Person.objects.get(pk=ann.person.pk).name == "ANN"


def test_rename_rejects_taken_name_and_marks_person_self_registered(create_member_client):
    ann = create_member_client("Ann")
    Person.objects.update(is_self_registered=False)
    assert "This name is taken" in ann.post("/me/rename/", {"name": "петр"}).text
    ann.post("/me/rename/", {"name": "Someone in the next sheet"})
    assert Person.objects.get(pk=ann.person.pk).is_self_registered


def test_failed_sign_in_computes_same_hash_count_for_every_name(
    create_member_client, admin_user, monkeypatch
):
    for name in ("Ann", "admin", "José", "Josè", "Off"):
        create_member_client(name)
    User.objects.filter(person__name="Off").update(is_active=False)
    encode, counts = MD5PasswordHasher.encode, []

    def count_hash(*arguments):
        counts[-1] += 1
        return encode(*arguments)

    monkeypatch.setattr(MD5PasswordHasher, "encode", count_hash)
    for name in ("Ann", "admin", "Jose", "Off", "Сергей", "Nobody"):
        counts.append(0)
        assert not sign_in_person(name, "wrong")
    assert counts == [2] * 6


@pytest.mark.parametrize(
    "name", ["\u3164", "\uffa0 \u115f", "\u2800", "\ufe0f", "\u0301", "\u202e"]
)
def test_invisible_name_is_rejected(client, name):
    assert client.post("/join/", {"name": name, "password": PASSWORD}).context["form"].errors
    assert not User.objects.exists()


@pytest.mark.parametrize("name", ["שרה", "نور", "민수", "👩‍👩‍👧", "007"])
def test_name_in_any_script_is_stored_unchanged(client, name):
    client.post("/join/", {"name": name, "password": PASSWORD})
    assert get_user(client).person.name == name


def test_bidi_controls_are_not_stored(client):
    client.post("/join/", {"name": "Eve\u202e \u2067Li", "password": PASSWORD})
    assert get_user(client).person.name == "Eve Li"
    Car.objects.bulk_create([Car(name="Kia\u202e")])
    assert Car.objects.filter_by_name("kia").get().name == "Kia"


def test_migration_normalizes_stored_names(create_ratings):
    old = "O’Brien\u202e"
    person = create_ratings(old)
    with connection.cursor() as cursor:
        change = "UPDATE ratings_person SET name = %s, search = %s WHERE id = %s"
        cursor.execute(change, [old, names.normalize_name(old), person.pk])
    migration = import_module("ratings.migrations.0005_fill_new_columns")
    migration.fill(None, SimpleNamespace(connection=connection))
    assert Person.objects.search_by_name("o'brien").get().name == "O’Brien"


@pytest.mark.parametrize(("name", "variant"), NAME_VARIANTS)
def test_similar_spelling_still_signs_in_after_merge(create_member_client, name, variant):
    merge_target = Person.objects.create(name="From the sheet")
    merging.merge_records([merge_target, create_member_client(name).person])
    assert sign_in_person(variant) == merge_target
