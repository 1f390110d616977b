import pytest

from ratings.models import Person

pytestmark = pytest.mark.django_db


def search_people(query):
    return [person.name for person in Person.objects.exclude_hidden().search_by_name(query)[:]]


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("иван", "Иван Ёлкин"),
        ("елкин ИВАН", "Иван Ёлкин"),
        ("пётр", "Петр"),
        ("citroen", "Citroën"),
        ("lukasz", "Łukasz"),
        ("%", "100% Volvo"),
    ],
)
def test_search_ignores_case_accents_and_word_order(query, name):
    for new_name in ("Иван Ёлкин", "Citroën", "Łukasz", "100% Volvo"):
        Person.objects.create(name=new_name)
    assert search_people(query) == [name]


def test_search_reflects_creation_rename_hiding_and_deletion():
    assert search_people("") == ["Андрей", "Вячеслав", "Евгений", "Петр", "Сергей"]
    Person.objects.create(name="Борис")
    assert search_people("")[1] == "Борис"
    Person.objects.filter(name="Петр").update(name="Аарон")
    assert search_people("")[0] == "Аарон"
    Person.objects.filter(name="Сергей").update(hidden=True)
    assert len(Person.objects.exclude_hidden()) == 5
    Person.objects.all().delete()
    assert search_people("") == search_people("а") == []


def test_exact_match_ranks_first_and_numbers_sort_numerically():
    names = ["Old Household 7", "Household 100", "Household 17", "Household 70", "Household 7"]
    Person.objects.bulk_create(Person(name=name) for name in names)
    assert search_people("household 7") == ["Household 7", "Household 70", "Household 17", names[0]]
    assert search_people("")[:4] == ["Household 7", "Household 17", "Household 70", "Household 100"]
