"""Section headings, foreign headers, and headers of several lines or rows."""

import pytest

from ratings.models import Car
from tests.support.spreadsheets import extract_suggested_arguments, read_scores

CARS = {"Kia Rio", "Fiat 500", "Volvo V60"}


def get_car_names():
    return set(Car.objects.values_list("name", flat=True))


@pytest.mark.parametrize(
    "text",
    [
        "Car,Price|Small cars,|Kia Rio,9000|Fiat 500,8000|Family cars,|Volvo V60,30000",
        "Car,Price|Hatchbacks|Kia Rio,9000|Fiat 500,8000|Volvo V60,30000",
        "Car,Price|Kia Rio,9000|Fiat 500,8000||Estates|Volvo V60,30000",
        "Car,Price|Kia Rio,9000|Fiat 500,8000|ESTATES|Volvo V60,30000",
        "Make,Model,Price|Малые,,|Kia,Rio,9000|Fiat,500,8000|Большие,,|Volvo,V60,30000",
        "Small|Kia Rio - $9,000|Fiat 500 - $8,000|Large|Volvo V60 - $30,000",
        "Small:|Kia Rio|Fiat 500|Large:|Volvo V60",
        "Fahrzeug|Kia Rio|Fiat 500|Volvo V60",
        "Ajoneuvo|Kia Rio|Fiat 500|Volvo V60",
        "Nom du véhicule|Kia Rio|Fiat 500|Volvo V60",
    ],
)
def test_heading_is_asked_about_once(text, empty_site, create_csv, get_import_error, run_command):
    error = get_import_error(path := create_csv(text), command="import_cars")
    assert error.code == "possible_heading"
    run_command("import_cars", path, *extract_suggested_arguments(error))
    run_command("import_cars", path)
    assert get_car_names() == CARS


@pytest.mark.parametrize(
    "text",
    [
        "Car,Price|Kia Rio,|Fiat 500,8000|Volvo V60,30000",
        "Car,Price|Fiat 500,|Kia Rio,9000|Volvo V60,",
        "Car,Price|Fiat 500,8000|Kia Rio,|Volvo V60,30000",
    ],
)
def test_car_without_price_is_not_a_heading(text, empty_site, create_csv, run_command):
    run_command("import_cars", create_csv(text))
    assert get_car_names() == CARS


def test_keep_option_imports_possible_heading(empty_site, create_csv, run_command):
    run_command("import_cars", create_csv("Trabant|Kia Rio|Fiat 500|Volvo V60"), "--keep=Trabant")
    assert get_car_names() == {"Trabant", *CARS}


@pytest.mark.parametrize(
    "question",
    [
        "How Would You Rate This Car\n{}",
        "Rate The Following Vehicles\r\n{}",
        "Bitte Bewerten Sie\n{}",
        "{}\nYour Overall Rating",
        "Please rate\nthe {}",
    ],
)
def test_question_on_its_own_line_is_removed(question, create_csv):
    headers = ",".join(f'"{question.format(car)}"' for car in sorted(CARS))
    assert {car for _person, car in read_scores(create_csv(f"Name,{headers}|Ann,4,3,1"))} == CARS


def test_make_on_its_own_line_is_kept(create_csv):
    path = create_csv('Name,"Land Rover\nDefender","Land Rover\nDiscovery"|Ann,4,3')
    assert ("Ann", "Land Rover Defender") in read_scores(path)


@pytest.mark.parametrize(
    "header",
    [
        "Name,Mazda,Mazda,Kia|,3,6,Rio",
        "Name,Mazda,,Kia|,3,6,Rio",
        "Name,Mazda,,Kia|Name,3,6,Rio",
        "Our poll|,Mazda,,Kia|Name,3,6,Rio",
    ],
)
def test_makes_above_models_are_joined(header, create_csv, get_import_error, import_ratings):
    error = get_import_error(path := create_csv(f"{header}|Ann,4,3,1"))
    assert error.code == "two_header_rows"
    assert import_ratings(path, *extract_suggested_arguments(error)) == {
        ("Ann", "Mazda 3", 4),
        ("Ann", "Mazda 6", 3),
        ("Ann", "Kia Rio", 1),
    }
    assert import_ratings(path) == set()


def test_second_header_row_can_be_ignored(create_csv, get_error_text, import_ratings):
    assert "--ignore-rows 2" in get_error_text(path := create_csv("Name,Kia|,Korea|Ann,4"))
    assert import_ratings(path, "--ignore-rows=2") == {("Ann", "Kia", 4)}
