"""Exports are current, stay text in a spreadsheet, and come back as they left."""

import csv
import io

import openpyxl
import pytest
from django.core.management import CommandError
from hypothesis import given, settings
from hypothesis import strategies as st

from ratings.models import Car, Person
from ratings.spreadsheets import write_file
from ratings.spreadsheets.exporter import writers
from ratings.spreadsheets.options import RATINGS_HEADER
from ratings.spreadsheets.readers import sheet as sheet_module
from ratings.spreadsheets.readers import workbook_reader
from ratings.utils import names
from tests.support.spreadsheets import get_stored_ratings, read_scores

SPECIAL_NAMES = [
    *["=1+1", "+7", "-1", "@A1", "{=A1}", "＝1", "'=1+1", "''+1", "'t Hooft", "'", "007", "7"],
    *["1e3", "4.5", "4,5", "2026-01-02", "TRUE", "NA", "#N/A", "Total", "Среднее", "Name"],
    *["person", "car", "rating", "a,b", "a;b;c;d", '"', 'say "hi"', "a\\", "sep=;", "Q [X]"],
    *["a@b.org", "http://b.org", "<r>a&b</r>", "<r>", "_x0041_", "_x005F_", "李", "علي", "🚗"],
    *["x;=1+1;", "x; =1", "x;'=1", "a_x0041_x0042_", "<r>_x0041_</r>", "_x005f_x0041_", "---"],
    '<meta charset="cp1251">',
]


def parse_csv(text):
    return list(csv.reader(io.StringIO(text)))


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
def test_special_names_round_trip(extension, create_ratings, run_command, tmp_path):
    for number, name in enumerate(SPECIAL_NAMES):
        create_ratings(name, **{name: number / 10, "Kia": 4.35})
    Person.objects.filter(name="7").update(hidden=True)
    before, path = get_stored_ratings(), tmp_path / f"out.{extension}"
    run_command("export_ratings", path)
    Person.objects.all().delete()
    Car.objects.all().delete()
    run_command("import_ratings", path)
    assert get_stored_ratings() == before


NAMES = st.sampled_from(SPECIAL_NAMES) | st.text(
    st.characters(exclude_categories=["Cc", "Cs"]), max_size=8
).map(names.normalize_whitespace).filter(names.normalize_name)


@settings(max_examples=150)
@given(st.lists(NAMES, min_size=1, max_size=4, unique_by=names.normalize_name))
def test_generated_names_round_trip_through_csv(tmp_path, expected):
    write_file(path := tmp_path / "out.csv", RATINGS_HEADER, [(n, n, 4.3) for n in expected])
    assert read_scores(path, person="person") == {(name, name): 430 for name in expected}


def test_csv_on_stdout_escapes_formulas(empty_site, create_ratings, run_command):
    create_ratings("=1+1", **{"Лада": 0, "-x": 4.3})
    assert run_command("export_ratings") == "person,car,rating\n'=1+1,Лада,0.0\n'=1+1,'-x,4.3\n"


def test_xlsx_stores_names_as_text_and_scores_as_numbers(
    empty_site, create_ratings, run_command, tmp_path
):
    create_ratings("=1+1", **{"007": 4.3})
    run_command("export_ratings", tmp_path / "out.XLSX")
    sheet = openpyxl.load_workbook(tmp_path / "out.XLSX").active
    actual = [(cell.value, cell.data_type) for cell in sheet[2]]
    assert actual == [("=1+1", "s"), ("007", "s"), (4.3, "n")]


@pytest.mark.parametrize(("count", "sheets"), [(4, 1), (5, 2), (8, 2), (9, 3)])
def test_continuation_worksheets_round_trip(count, sheets, monkeypatch, tmp_path):
    for module in sheet_module, workbook_reader, writers:
        monkeypatch.setattr(module, "MAX_EXCEL_ROW_COUNT", 5)
    rows = [(f"P{number}", "Kia", 4) for number in range(count)]
    write_file(path := tmp_path / "out.xlsx", RATINGS_HEADER, rows)
    assert len(openpyxl.load_workbook(path).sheetnames) == sheets
    assert read_scores(path) == {(person, car): 400 for person, car, _score in rows}


def test_error_cites_continuation_worksheet(monkeypatch, tmp_path, get_error_text):
    for module in sheet_module, workbook_reader, writers:
        monkeypatch.setattr(module, "MAX_EXCEL_ROW_COUNT", 3)
    write_file(path := tmp_path / "out.xlsx", RATINGS_HEADER, [("A", "B", n) for n in (1, 2, 3, 9)])
    assert "“Sheet2”!C3 “9”" in get_error_text(path)


def test_failed_export_preserves_existing_file(tmp_path):
    def generate_then_fail():
        yield "Ann", "Kia", 4
        raise OSError("No space left")

    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(OSError, match="No space"):
        write_file(path, RATINGS_HEADER, generate_then_fail())
    assert [actual.read_text() for actual in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("name", "words"), [("out.ods", ".xlsx"), ("absent/out.csv", "does not exist")]
)
def test_unwritable_export_path_is_rejected(name, words, run_command, tmp_path):
    with pytest.raises(CommandError, match=words):
        run_command("export_ratings", tmp_path / name)


def test_neighbour_export_is_current_and_excludes_hidden(run_command):
    def get_neighbour_rows(name):
        header, *rows = parse_csv(run_command("export_neighbours"))
        assert header == ["person", "rank", "neighbour", "match", "euclidean", "shared"]
        return [row[1:] for row in rows if row[0] == name]

    run_command("recompute")
    rank, name, match, euclidean, shared = get_neighbour_rows("Вячеслав")[0]
    assert (rank, name, euclidean, shared) == ("1", "Андрей", "0.8", "6")
    assert float(match) == pytest.approx(0.979592, abs=1e-6)
    Person.objects.filter(name="Андрей").update(hidden=True)
    assert get_neighbour_rows("Вячеслав")[0][:2] == ["1", "Евгений"]
    assert get_neighbour_rows("Андрей") == []


def test_csv_formula_after_semicolon_is_escaped(empty_site, create_ratings, run_command):
    create_ratings("Ann", **{"x;=1+1;": 4, 'y; "@A1': 3})
    cells = [
        cell
        for row in csv.reader(io.StringIO(run_command("export_ratings")), delimiter=";")
        for cell in row
    ]
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell.lstrip(' "').startswith(("=", "@"))]


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
def test_hidden_column_round_trips(extension, empty_site, create_ratings, run_command, tmp_path):
    create_ratings("Ann", Kia=4)
    create_ratings("Bob", Kia=2)
    assert parse_csv(run_command("export_ratings"))[0] == RATINGS_HEADER
    Person.objects.filter(name="Bob").update(hidden=True)
    assert (
        run_command("export_ratings") == "person,car,rating,hidden\nAnn,Kia,4.0,\nBob,Kia,2.0,yes\n"
    )
    run_command("export_ratings", path := tmp_path / f"out.{extension}")
    Person.objects.all().delete()
    run_command("import_ratings", path)
    assert dict(Person.objects.values_list("name", "hidden")) == {"Ann": False, "Bob": True}


def test_import_hides_existing_person_and_never_reveals_one(
    create_ratings, create_csv, run_command
):
    create_ratings("Ann", Kia=4)
    Person.objects.filter(pk=create_ratings("Bob", Kia=2).pk).update(hidden=True)
    run_command("import_ratings", create_csv("person,car,rating,hidden|Ann,Kia,4,yes|Bob,Kia,2,"))
    assert {person.name for person in Person.objects.filter(hidden=True)} == {"Ann", "Bob"}
