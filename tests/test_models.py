from contextlib import suppress
from decimal import Decimal

import pytest
from django.core.exceptions import ValidationError
from django.core.management import call_command
from django.db import IntegrityError, connection, transaction

from ratings.models import Car, Person, Rating
from ratings.models.fields import ScoreFormField

pytestmark = pytest.mark.django_db


def test_migration_loads_article_as_sample_data(get_person):
    assert Person.objects.filter(is_sample=True).count() == 5
    assert Car.objects.filter(is_sample=True).count() == 6
    assert Rating.objects.count() == 30
    assert get_person("Андрей").ratings.get(car__name="Audi").score == Decimal("4.8")


def test_no_migration_is_missing():
    call_command("makemigrations", "--check", "--dry-run")


@pytest.mark.django_db(transaction=True)
def test_reversing_migrations_keeps_non_sample_people(create_ratings):
    call_command("migrate", "ratings", "zero", verbosity=0)
    call_command("migrate", verbosity=0)
    create_ratings("Ann", BMW=4)
    call_command("migrate", "ratings", "0002", verbosity=0)
    assert list(Rating.objects.values_list("person__name", "car__name")) == [("Ann", "BMW")]
    assert Car.objects.count() == 1
    call_command("migrate", verbosity=0)
    assert Rating.objects.count() == 31


@pytest.mark.parametrize("score", ["-0.01", "5.01"])
def test_score_range_constraint(score):
    with pytest.raises(IntegrityError), connection.cursor() as cursor:
        cursor.execute(f"UPDATE ratings_rating SET score = {score}")


def test_rating_is_unique_per_person_and_car():
    first = Rating.objects.first()
    with pytest.raises(IntegrityError):
        Rating.objects.create(person=first.person, car=first.car, score=1)


@pytest.mark.parametrize("model", [Person, Car])
@pytest.mark.parametrize(
    "duplicate",
    ["CITROËN ДС", " citroën  дс ", "Citroën\u00a0ДС", "Citroe\u0308n ДС", "Citro\u200bën ДС"],
)
def test_name_uniqueness_ignores_case_spacing_and_normal_form(model, duplicate):
    model.objects.create(name="Citroën ДС")
    with pytest.raises(ValidationError) as caught:
        model(name=duplicate).full_clean()
    assert caught.value.error_dict["name"][0].code == "unique"
    with pytest.raises(IntegrityError):
        model.objects.bulk_create([model(name=duplicate)])


def test_name_uniqueness_distinguishes_accents_and_leading_zeros():
    names = ["007", "7", "NA", "Пётр", "Citroen", "Citroën"]
    Person.objects.bulk_create(Person(name=name) for name in names)
    assert [Person.objects.filter_by_name(name).get().name for name in names] == names


def test_update_save_and_bulk_update_rebuild_name_keys(get_person):
    Person.objects.filter(name="Петр").update(name="Иван")
    other = get_person("Сергей")
    other.name = "Олег"
    other.save(update_fields=["name"])
    third = get_person("Андрей")
    third.name = "Яна"
    Person.objects.bulk_update([third], ["name"])
    for name in ("иван", "олег", "яна"):
        assert (
            Person.objects.filter_by_name(name).get() == Person.objects.search_by_name(name).get()
        )
    assert not Person.objects.search_by_name("петр").exists()


@pytest.mark.parametrize(
    ("text", "score"), [("4.3", "4.3"), ("4,3", "4.3"), (" 0 ", "0"), ("5", "5"), (",5", "0.5")]
)
def test_score_field_accepts_decimal_point_and_comma(text, score):
    assert ScoreFormField().clean(text) == Decimal(score)


@pytest.mark.parametrize("text", ["5.01", "-1", "4.333", "4..5", "NaN", "0_5", "1e999", "four"])
def test_score_field_rejects_invalid_input(text):
    with pytest.raises(ValidationError) as caught:
        ScoreFormField().clean(text)
    assert caught.value.error_list[0].code in ScoreFormField().error_messages


@pytest.mark.django_db
def test_score_precision_constraint():
    with connection.cursor() as cursor:
        for scaled_score in range(501):
            cursor.execute("UPDATE ratings_rating SET score = %s", [scaled_score / 100])
        with suppress(IntegrityError), transaction.atomic():
            cursor.execute("UPDATE ratings_rating SET score = 4.555")
        cursor.execute("SELECT DISTINCT score FROM ratings_rating")
        # SQLite rejects it, and PostgreSQL rounds it.
        assert float(cursor.fetchone()[0]) == (5 if connection.vendor == "sqlite" else 4.56)
