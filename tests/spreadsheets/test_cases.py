"""Small files as people save them. cases/expected.json has the right result of each."""

import pytest

from ratings.models import Car
from tests.support.spreadsheets import (
    CASE_DIRECTORY,
    CASES,
    dump_tables,
    extract_suggested_arguments,
    get_stored_ratings,
    is_rejected_case,
)


def parametrize_cases(predicate):
    cases = list(filter(predicate, CASES))
    return pytest.mark.parametrize(
        "case", cases, ids=lambda case: " ".join([case["file"], *case["args"]])
    )


def assert_case_result(case, run_command, *arguments):
    ratings, car_ids = get_stored_ratings(), list(Car.objects.values_list("pk", flat=True))
    run_command(
        case.get("command", "import_ratings"),
        CASE_DIRECTORY / case["file"],
        *case["args"],
        *arguments,
    )
    assert get_stored_ratings() - ratings == set(map(tuple, case.get("ratings", ())))
    if "cars" in case:
        cars = Car.objects.exclude(pk__in=car_ids)
        assert {
            car.name: {"price": car.price, "tags": [tag.name for tag in car.tags.all()]}
            for car in cars
        } == case["cars"]


@parametrize_cases(lambda case: not is_rejected_case(case))
def test_case_imports_expected_data_idempotently(case, run_command):
    assert_case_result(case, run_command)
    tables = dump_tables()
    run_command(case.get("command", "import_ratings"), CASE_DIRECTORY / case["file"], *case["args"])
    assert dump_tables() == tables


@parametrize_cases(is_rejected_case)
def test_case_is_rejected_with_expected_mentions(case, get_error_text):
    command = case.get("command", "import_ratings")
    message = get_error_text(CASE_DIRECTORY / case["file"], *case["args"], command=command)
    assert message
    assert [text for text in case["refusal_mentions"] if text not in message] == []


@parametrize_cases(
    lambda case: (
        is_rejected_case(case)
        and {"ratings", "cars"} & case.keys()
        and case["file"] != "markup-xls.xls"
    )
)
def test_suggested_options_give_expected_data(case, get_import_error, run_command):
    error = get_import_error(
        CASE_DIRECTORY / case["file"], command=case.get("command", "import_ratings")
    )
    names = {"person-named-ip.csv": "Ip", "car-named-custom.csv": "Custom"}
    arguments = (
        ["--keep", names[case["file"]]]
        if case["file"] in names
        else extract_suggested_arguments(error)
    )
    assert_case_result(case, run_command, *arguments)
