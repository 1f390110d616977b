"""What a header shows about its column: a car's name, the scale, or a price and its unit."""

import pytest

from ratings.models import Car
from ratings.spreadsheets.diagnostics import AmbiguousInputError
from tests.support.spreadsheets import extract_suggested_arguments, read_scores

CARS = "Mazda 3", "Kia cee'd", "Audi A4 allroad"
LOW_SCORES = "|Ann,5,3,1|Bob,4,0,2|Cid,3,5,1|Dan,2,4,1|Eve,0,1,2|Fay,5,3,2"


@pytest.mark.parametrize(
    "question",
    [
        "How would you rate the *{}*?",
        "Rate the '{}' please",
        "Оцените автомобиль «{}» по шкале от 0 до 5",
        "Rate [{}]",
        "Rating ({})",
        "{} [Rating]",
        "{} rating",
        "rating_{}",
        "Rate these cars:{}",
        "Rate these cars-{}",
    ],
)
def test_shared_question_is_removed_and_names_stay_whole(question, create_csv):
    path = create_csv(f"Name,{','.join(map(question.format, CARS))}|Ann,4,3,1|Bob,1,5,0")
    assert {car for _person, car in read_scores(path)} == set(CARS)


@pytest.mark.parametrize("name", ["Fiat 500", "Audi A2", "ВАЗ-2107", "Kia Picanto", "BMW Isetta"])
def test_car_rated_only_one_or_two_is_imported(name, create_csv, import_ratings):
    assert ("Bob", name, 2) in import_ratings(create_csv(f"Name,Kia Rio,Golf,{name}{LOW_SCORES}"))


@pytest.mark.parametrize("name", ["Sexo", "Estado Civil", "Gruppe 2", "Treffen 2025", "Kia owner"])
def test_column_of_two_codes_is_asked_about(name, create_csv, get_import_error):
    error = get_import_error(create_csv(f"Name,Kia Rio,Golf,{name}{LOW_SCORES}"))
    assert error.code == "possible_codes"


@pytest.mark.parametrize(
    "text", ["Name,Car,Score (out of 10)|Ann,Kia,4", "Name,Rate 1-10 [Kia],Rate 1-10 [Up]|Ann,4,5"]
)
def test_scale_in_header_is_asked_about_when_no_score_exceeds_five(text, create_csv):
    with pytest.raises(AmbiguousInputError, check=lambda error: error.code == "scale"):
        read_scores(create_csv(text))
    assert read_scores(create_csv(text), out_of=10)["Ann", "Kia"] == 200


def test_overall_column_is_proposed_as_rating(create_csv, get_import_error, import_ratings):
    path = create_csv("Name,Car,Comfort,Looks,Overall|Ann,Kia,5,3,4|Bob,Kia,2,5,3")
    arguments = extract_suggested_arguments(get_import_error(path))
    assert import_ratings(path, *arguments) == {("Ann", "Kia", 4), ("Bob", "Kia", 3)}


@pytest.mark.parametrize(
    "text",
    [
        "Name;Preis (T€)|Golf;25|Polo;18,5",
        "Name;Prix (k€)|Golf;25|Polo;18,5",
        "Name;Cena (tys. zł)|Golf;25|Polo;18,5",
        "Name;Precio (miles de euros)|Golf;25|Polo;18,5",
        "车型;指导价(万元)|Golf;2,5|Polo;1,85",
        "Name;Cena (Kč)|Golf;25000|Polo;18500",
        "Name;Price range|Golf;25000|Polo;18500",
        "Name;Laufleistung;Preis|Golf;80000;25000|Polo;120000;18500",
        "Name;Monthly price;OTR|Golf;299;£25000|Polo;199;£18500",
    ],
)
def test_proposed_price_column_gives_prices(text, create_csv, get_import_error, run_command):
    error = get_import_error(path := create_csv(text), command="import_cars")
    run_command("import_cars", path, *extract_suggested_arguments(error))
    assert dict(Car.objects.exclude(price=None).values_list("name", "price")) == {
        "Golf": 25000,
        "Polo": 18500,
    }


def test_unit_row_under_header_applies_to_prices(create_csv, run_command):
    run_command("import_cars", create_csv("Car,Price,Power|,k€,kW|Golf,25,110|Polo,18,70"))
    assert Car.objects.get(name="Golf").price == 25000


def test_numeric_models_are_proposed_as_name(create_csv, get_import_error):
    path = create_csv("Marca,Modello,Prezzo|Fiat,500,9000|Peugeot,208,12000|Fiat,Panda,7000")
    assert "Modello=name" in extract_suggested_arguments(
        get_import_error(path, command="import_cars")
    )
