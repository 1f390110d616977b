"""Encodings, workbooks and limits."""

import datetime
import io
import subprocess
import sys
import zipfile

import pytest
import xlsxwriter
from django.conf import settings

from ratings.exceptions import UserError
from ratings.spreadsheets.diagnostics import Resolution
from ratings.spreadsheets.importer.pipeline import RatingImporter
from ratings.spreadsheets.options import (
    CLI_IMPORT_LIMITS,
    MEGABYTE,
    WEB_IMPORT_LIMITS,
    ImportOptions,
)
from tests.support.spreadsheet_variants import WORKBOOK_SERIALIZERS, serialize_xls, serialize_xlsx
from tests.support.spreadsheets import CASE_DIRECTORY, read_scores

GRID = [["Name", "Kia"], ["Ann", 4]]
OTHER = [["Name", "Kia"], ["Bob", 2]]
HEADER = "person,car,rating,comment\n"
ENGLISH = "Christopher Anderson,Land Rover,4,I think that this is the best one there is\n"


def test_utf8_after_first_megabyte_is_detected(create_file, import_ratings):
    path = create_file(HEADER + ENGLISH * 15_000 + "Zoë,Citroën,3,\n")
    assert ("Zoë", "Citroën", 3) in import_ratings(path)


@pytest.mark.parametrize("english_rows", [0, 3, 100])
def test_single_cp1251_word_is_questioned(
    english_rows, create_file, get_error_text, import_ratings
):
    path = create_file((HEADER + ENGLISH * english_rows + "Ann,ВАЗ,3,\n").encode("cp1251"))
    assert "--encoding" in get_error_text(path)
    assert ("Ann", "ВАЗ", 3) in import_ratings(path, "--encoding", "cp1251")


def test_mixed_encodings_are_rejected(create_file, get_error_text):
    assert "--encoding" in get_error_text(
        create_file("Имя,Лада\nИван,4\n".encode() + "Ян,3".encode("cp1251"))
    )


def test_missing_file_is_rejected(tmp_path, get_error_text):
    assert "absent.csv" in get_error_text(tmp_path / "absent.csv")


@pytest.mark.parametrize("serialize", WORKBOOK_SERIALIZERS)
def test_cell_addresses_count_empty_rows_and_columns(serialize, create_file, get_error_text):
    rows = [[], [], [None, None, "Name", "Kia"], [None, None, "Ann", 4], [None, None, "Bob", 7]]
    assert "D5 “7”" in get_error_text(create_file(serialize(rows)))


def test_workbook_errors_and_dates_are_cited(create_file, get_error_text):
    values = ["#N/A", datetime.date(2026, 5, 4), datetime.time(4, 30)]
    message = get_error_text(
        create_file(serialize_xlsx([*GRID, *([str(cell), cell] for cell in values)]))
    )
    assert all(cited in message for cited in ["B3 “#N/A”", "B4 “2026-05-04", "B5 “04:30"])


def test_only_numeric_worksheet_is_selected(create_file, run_command):
    book = serialize_xlsx([["Thank you", "all"]], hidden=["Old"], Answers=GRID, Old=OTHER, Blank=[])
    report = run_command("import_ratings", create_file(book))
    assert "Sheet: “Answers”" in report
    assert "Other sheets, left out (3)" in report


@pytest.mark.parametrize("choice", ["Second", "second", "2"])
def test_two_numeric_worksheets_are_questioned(choice, create_file, get_error_text, import_ratings):
    path = create_file(serialize_xlsx(GRID, Second=OTHER))
    assert all(word in get_error_text(path) for word in ["First", "Second", "--sheet"])
    assert "no sheet “Third”" in get_error_text(path, "--sheet", "Third")
    assert import_ratings(path, "--sheet", choice) == {("Bob", "Kia", 2)}


def create_zip(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


@pytest.mark.parametrize("content", ["Ann,Kia,4", serialize_xlsx(GRID)], ids=["text", "workbook"])
def test_zip_with_one_file_is_read(content, create_file, import_ratings):
    archive = create_zip({"poll/": "", "poll/sheet": content, "__MACOSX/poll/._sheet": "x"})
    assert import_ratings(create_file(archive)) == {("Ann", "Kia", 4)}


def test_zip_with_several_files_is_rejected(create_file, get_error_text):
    assert "exactly one" in get_error_text(
        create_file(create_zip({"a.csv": "Ann,Kia,4", "b.csv": "Bob,Kia,4"}))
    )


@pytest.mark.parametrize(("newline", "stray"), [("\r\n", "\r"), ("\n", "\r"), ("\r\n", "\n")])
def test_stray_line_break_stays_in_cell(newline, stray, create_file, import_ratings):
    rows = ["Name,Car,Comment,Rating", f"Ann,Kia,Roomy{stray}and quiet,4", "Bob,Kia,,3", ""]
    assert import_ratings(create_file(newline.join(rows))) == {("Ann", "Kia", 4), ("Bob", "Kia", 3)}


def test_mixed_line_endings_separate_rows(create_file, import_ratings):
    assert len(import_ratings(create_file("Name,Kia\r\nAnn,4\r\nBob,3\nEve,1\rJoe,5\r\n"))) == 4


def test_uncalculated_formula_and_percentage_are_rejected(tmp_path, get_error_text, import_ratings):
    with xlsxwriter.Workbook(path := tmp_path / "shown.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["Name", "Kia", "Fiat", "Average"])
        sheet.write_row("A2", ["Ann", 4, 2, "=AVERAGE(B2:C2)"])
        sheet.write_row("A3", ["Bob", "=B2"])
        sheet.write("C3", 0.8, book.add_format({"num_format": "0.000%"}))
    message = get_error_text(path)
    assert all(word in message for word in ["never calculated", "B3", "C3 “80%”"])
    assert "D2" not in message
    assert import_ratings(path, "--ignore-rows", "3") == {("Ann", "Kia", 4), ("Ann", "Fiat", 2)}


def test_calculated_formula_uses_cached_value(tmp_path, import_ratings):
    with xlsxwriter.Workbook(path := tmp_path / "calculated.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["Name", "Kia", "Fiat"])
        sheet.write_row("A2", ["Ann", 4])
        sheet.write_formula("C2", "=B2-1", value=3)
    assert import_ratings(path) == {("Ann", "Kia", 4), ("Ann", "Fiat", 3)}


@pytest.mark.parametrize(
    ("limit", "content", "code"),
    [
        ({"file_bytes": MEGABYTE}, "Ann,Kia,4\n" * 100_001, "file_too_large"),
        ({"unpacked_bytes": 100}, serialize_xlsx(GRID), "unpacked_too_large"),
        ({"cell_count": 100}, "Name,Kia\nAnn,4" + "\n" * 50 + ",,,x", "too_many_cells"),
        ({"cell_count": 100}, "Name,Kia\nAnn,4" + "," * 200, "too_many_cells"),
        ({"cell_count": 3}, serialize_xlsx(GRID), "too_many_cells"),
        ({"distinct_cell_count": 3}, "Name,Kia\nAnn,4", "too_many_values"),
        ({"record_count": 1}, "Name,Kia\nAnn,4\nBob,3", "too_many_records"),
    ],
    ids=["size", "unpacked", "far cell", "long row", "workbook", "different", "ratings"],
)
def test_limit_is_enforced(limit, content, code, create_file):
    with pytest.raises(UserError, check=lambda error: error.code == code):
        RatingImporter(
            ImportOptions(), CLI_IMPORT_LIMITS._replace(**limit), known_ids=()
        ).parse_file(create_file(content))


def test_limits_admit_benchmark_shapes():
    for limits, ratings in (WEB_IMPORT_LIMITS, 10**6), (CLI_IMPORT_LIMITS, 10**7):
        assert limits.record_count > ratings
        assert limits.cell_count > 5 * ratings
        assert limits.file_bytes > 60 * ratings


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap.")
def test_distant_cell_is_rejected_under_memory_limit(tmp_path):
    script = f'ulimit -v 900000; CARSITE_DATA_DIR="{tmp_path}" OPENBLAS_NUM_THREADS=1 exec "$@"'
    command = [sys.executable, "manage.py", "import_ratings", CASE_DIRECTORY / "grid-far-cell.xlsx"]
    result = subprocess.run(
        ["sh", "-c", script, "sh", *command], cwd=settings.BASE_DIR, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert "CommandError" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("member", ["sheet.csv", "xl/workbook.xml"])
def test_zip_that_understates_its_size_hits_unpacked_limit(member, create_file):
    content = create_zip({member: "Ann,Kia,4\n" * 500_000})
    content = content.replace((5_000_000).to_bytes(4, "little"), (10).to_bytes(4, "little"))
    assert zipfile.ZipFile(io.BytesIO(content)).infolist()[0].file_size == 10
    limits = CLI_IMPORT_LIMITS._replace(file_bytes=MEGABYTE, unpacked_bytes=MEGABYTE)
    with pytest.raises(UserError, check=lambda error: error.code == "unpacked_too_large"):
        RatingImporter(ImportOptions(), limits, known_ids=()).parse_file(create_file(content))


@pytest.mark.parametrize("encoding", ["mac-roman", "cp850", "cp1254", "cp1250"])
def test_uncommon_encoding_is_asked_about_with_decoded_samples(
    encoding, create_file, get_import_error
):
    name = {"cp1254": "Ayşe Doğan", "cp1250": "Małgorzata"}.get(encoding, "Zoë Citroën")
    error = get_import_error(create_file(f"{HEADER}{ENGLISH * 50}{name},Kia,3,\n".encode(encoding)))
    assert Resolution(f"“{name}”", "encoding", encoding) in error.ambiguities[0].resolutions


def test_xls_fractions_are_asked_about(create_file, get_import_error, import_ratings):
    path = create_file(serialize_xls([["Name", "Kia"], ["Ann", 0.8], ["Bob", 1]]))
    assert get_import_error(path).code == "scale"
    assert import_ratings(path, "--out-of", "1") == {("Ann", "Kia", 4), ("Bob", "Kia", 5)}
    assert import_ratings(path, "--out-of", "5") == {("Ann", "Kia", 0.8), ("Bob", "Kia", 1)}


@pytest.mark.parametrize("name", ["Citroën C4", "Škoda", "Müller", "O’Brien", "Golf £900", "A – B"])
def test_cp1252_text_that_latin_code_pages_share_needs_no_question(name, create_file):
    path = create_file(f"{HEADER}{ENGLISH}Ann,{name},3,\n".encode("cp1252"))
    assert read_scores(path)["Ann", name] == 300


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("トヨタ プリウス", "cp932"), ("比亚迪 车型", "gb18030"), ("Γιώργος", "cp1253")],
)
def test_detected_rare_encoding_is_offered_first(name, encoding, create_file, get_import_error):
    error = get_import_error(create_file(f"{HEADER}Ann,{name},3,\n".encode(encoding)))
    assert error.ambiguities[0].resolutions[0] == Resolution(f"“{name}”", "encoding", encoding)


def test_cp1254_text_is_not_read_as_icelandic(create_file, get_import_error):
    rows = "".join(f"{name} Lee,Kia,3,\n" for name in ["İpek", "Şahin", "Doğan"])
    assert get_import_error(create_file((HEADER + rows * 20).encode("cp1254"))).code == "encoding"
