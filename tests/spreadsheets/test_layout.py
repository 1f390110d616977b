"""The rules for reading a table, one small file each."""

from decimal import Decimal

import pytest
import xlsxwriter

from ratings.spreadsheets import read_ratings
from ratings.spreadsheets.parsing.cell_values import CellType, parse_cell
from ratings.spreadsheets.parsing.header_vocabulary import HeaderLabel, classify_header

BOTH = {("Ann", "Mazda", 4), ("Ann", "Kia", 0), ("Bob", "Mazda", 3), ("Bob", "Kia", 5)}
ONE_CAR = {("Ann", "Mazda", 4), ("Bob", "Mazda", 3)}
FULL_NAMES = {("Ann Lee", "Mazda", 4), ("Bob Ray", "Mazda", 3)}
ROWS = "Ann,Mazda,4|Ann,Kia,0|Bob,Mazda,3|Bob,Kia,5"
IN_ROWS = "--layout people-in-rows"

ACCEPTED = [
    # Lists
    (ROWS, "", BOTH),
    ("Our survey||" + ROWS, "", BOTH),
    ("Ann,Fiat|" + ROWS, "", BOTH),
    ("Ann,Fiat,never driven|" + ROWS, "", BOTH),
    ("Ann,Mazda,4,nice|Bob,Mazda,3", "", ONE_CAR),
    ("Ann;Mazda;4,0|Bob;Mazda;3,0", "", ONE_CAR),
    ("Ann Mazda 4|Bob Mazda 3", "", ONE_CAR),
    ('person  car   rating|"Ann Lee" Mazda 4 |"Bob Ray"   Mazda   3', "", FULL_NAMES),
    ("sep=;|Ann;Mazda;4,0|Bob;Mazda;3,0", "", ONE_CAR),
    ("\ufeffsep=/|Ann/Mazda/4|Bob/Mazda/3", "", ONE_CAR),
    ("Name,Car,Rating [0-5]|" + ROWS, "", BOTH),
    ("Name,Car,Verdict|" + ROWS, "", BOTH),
    ("Name,Car,Year,Mark|Ann,Mazda,2001,4|Bob,Mazda,2002,3", "", ONE_CAR),
    ("Name,Car,Rating|" + ROWS + "|Name,Car,Rating|Average,Kia,2.5|Total,,12", "", BOTH),
    ("person,car,rating|" + ROWS + "|Average,,3", "", BOTH),
    ("person,car,rating,|Ann,Mazda,4,|Bob,Mazda,3,", "", ONE_CAR),
    ("№;Оценка;Марка;ФИО;Дата|1;4;Mazda;Ann;01.02.2026|2;3;Mazda;Bob;02.02.2026", "", ONE_CAR),
    ("user_id,userName,carId,carName,stars|7,Ann,9,Mazda,4|8,Bob,9,Mazda,3", "", ONE_CAR),
    ("Login,First name,Last name,Car,Score|a,Ann,Lee,Mazda,4|b,Bob,Ray,Mazda,3", "", FULL_NAMES),
    ("Name,Make,Model,Rating|Ann,Kia,Rio,4", "", {("Ann", "Kia Rio", 4)}),
    ("Name,Car,Rating|Max,Total Recall,4", "", {("Max", "Total Recall", 4)}),
    ("userId,movieId,rating,time|1,1,4.0,9649", "", {("1", "1", 4)}),
    ("x,y,z|4,Mazda,Ann|3,Mazda,Bob", "--person C --car b --rating x", ONE_CAR),
    ("Q1,Q2,Q3|" + ROWS, "--layout list", BOTH),
    ("4,Mazda,Ann|3,Mazda,Bob", "--person C --car B --rating A", ONE_CAR),
    ("User,Kia,4", "--person A --car B --rating C", {("User", "Kia", 4)}),
    ("B,A,C|Mazda,Ann,4|Mazda,Bob,3", "--person A --car B --rating C", ONE_CAR),
    ("B,A,C|Ann,Mazda,4|Bob,Mazda,3", "--person $A --car $B --rating $C", ONE_CAR),
    ("Lee, Ann;Kia;4,5|Ray, Bob;Kia;3,1", "", {("Lee, Ann", "Kia", 4.5), ("Ray, Bob", "Kia", 3.1)}),
    ("Lee, Ann\tKia\t4,5", "", {("Lee, Ann", "Kia", 4.5)}),
    ("Car name,Reviewer,Overall rating|Mazda,Ann,4|Mazda,Bob,3", "", ONE_CAR),
    ("Ann Mazda 4 nice|Bob Mazda 3", "", ONE_CAR),
    ("Имя;Машина;Общая оценка|Ann;Mazda;4|Bob;Mazda;3", "", ONE_CAR),
    # Grids
    ("Name,Mazda,2107|Ann,4,|name,Mazda,2107|Bob,3,", "", ONE_CAR),
    ("Name,Mazda,Rank,Std dev|Ann,4,1,0|Bob,3,2,0|Number of ratings,2,,", "", ONE_CAR),
    ("Name,Rate them / Mazda,Rate them / Kia|Ann,4,0|Bob,3,5", "", BOTH),
    ("Name,Kia / A,Kia / B|Ann,4,0", "", {("Ann", "Kia / A", 4), ("Ann", "Kia / B", 0)}),
    ("Name,Age?,Q [Mazda],Kia|Ann,1,4,0|Bob,2,3,5", "--ignore B", BOTH),
    ("Name,Cars,,Mean|,Mazda,Kia,|Ann,4,0,2|Bob,3,5,4", "", BOTH),
    ("Name / Car,Mazda,Kia|Ann,4,0|Bob,3,5", "", BOTH),
    ("Марка / Участник;Ann;Bob;Рейтинг|Mazda;4;3;1|Kia;0;5;2", "", BOTH),
    ("Name,Mazda,Kia,Rating|Ann,4,0,2|Bob,3,5,4", "", BOTH),
    ("Name,Mazda,Max,Min|Ann,4,4,4|Bob,3,3,3|Average for the car,3.5,,", "", ONE_CAR),
    ("Имя;Mazda;Средний балл по строке|Ann;4;4|Bob;3;3|Итого по клубу;7;", "", ONE_CAR),
    ("Name,Mazda|Ann,4 - «хорошо»|Bob,3 - 😐", "", ONE_CAR),
    ("Name,Mazda|Ann,4|Bob,3", "", ONE_CAR),
    (",Mazda|Ann,4|Bob,3", IN_ROWS, ONE_CAR),
    ('"Our survey" |Car Ann Bob|Mazda 4 3', "", ONE_CAR),
    ("Name Mazda Kia|Ann 4 0|Bob 3 5", "", BOTH),
    ("Name Mazda Kia|Ann  0|Bob 3 ", "", {("Ann", "Kia", 0), ("Bob", "Mazda", 3)}),
    ("Cars, 2026|Name;Mazda;Kia|Ann;4;0|Bob;3;5", "", BOTH),
    ("Author:,Olga|,Mazda,Kia|Ann,4,0|Bob,3,5", IN_ROWS, BOTH),
    ("Club survey, Moscow, spring|Name,Mazda,Kia|Ann,4,0|Bob,3,5", "", BOTH),
    (",Our survey,|,Mazda,Kia|Ann,4,0|Bob,3,5", IN_ROWS, BOTH),
    ("Title||,,Name,Mazda,Kia|,,Ann,4,0|,,Bob,3,5|Thank you all", "", BOTH),
    (",Name,Mazda,Kia|0,Ann,4,0|1,Bob,3,5", "", BOTH),
    ("Response,Name,Mazda,Kia|1,Ann,4,0|2,Bob,3,5|Average,,3.5,2.5", "", BOTH),
    ("Member,Name,Mazda,Kia|1,Ann,4,0|2,Bob,3,5", "", BOTH),
    ("№ п/п;Ф.И.О.;Mazda;Kia;Средний балл|1;Ann;4;0;2|2;Bob;3;5;4|;ИТОГО:;7;5;6", "", BOTH),
    ("Фамилия;Имя;Mazda|Ann;Lee;4|Bob;Ray;3", "", FULL_NAMES),
    ("Mazda,Kia,Your name|4,0,Ann|3,5,Bob", "", BOTH),
    ("Name,Your car,Mazda,Kia|Ann,Fiat,4,0|Bob,Opel,3,5", "", BOTH),
    ("Name,Car,Rate [Mazda],Rate [Kia],Score|Ann,Fiat,4,0,4|Bob,Opel,3,5,8", "", BOTH),
    ("When,Contact,Name,Mazda|2026-01-02 10:00,1@a.org,Ann,4|,2@a.org,Bob,3", "", ONE_CAR),
    ("Name,Joined,Mazda|Ann,01.02.2026,4|Bob,03.02.2026,3", "", ONE_CAR),
    ("Email,Name,Your name,Mazda|anonymous,,Ann,4|anonymous,,Bob,3", "", ONE_CAR),
    ("Timestamp,Handle,Q [Mazda]|1/2/2026 9:00,Ann,4|1/2/2026 9:05,Bob,3", "", ONE_CAR),
    ("ID,Handle,Mazda,Kia|17,Ann,4,0|9,Bob,3,5", IN_ROWS, BOTH),
    ("Name,Age,Mazda|Ann,35,4|Bob,41,3", "--ignore age", ONE_CAR),
    ("City,Handle,Mazda,Kia|Oslo,Ann,4,0|Rome,Bob,3,5", "--person Handle", BOTH),
    ("Name,3,6|Ann,4,0", "", {("Ann", "3", 4), ("Ann", "6", 0)}),
    ("Taste,BMW,2107|Ann,4,0", "", {("Ann", "BMW", 4), ("Ann", "2107", 0)}),
    (",Mazda,Kia|Андрей,,|Ann,4,0|Bob,3,5", "", BOTH),
    ("Car,Ann,Bob,Total|Date,1.2.2026,2.2.2026,|Mazda,4,3,7|Kia,0,5,5|Mean,2,4,", "", BOTH),
    ("Car,Mark,Max|Model S,4,3", "", {("Mark", "Model S", 4), ("Max", "Model S", 3)}),
    ("Name,Ann,Bob|Mazda,4,3|Kia,0,5", "--layout people-in-columns", BOTH),
    ("Name,Kia,kia|Ann,1,2", "--same-name separate", {("Ann", "Kia", 1), ("Ann", "kia (2)", 2)}),
]

REJECTED = [
    ("Name,Car,Comfort,Price|Ann,Kia,4,3", "unknown_header", "", "--rating"),
    ("Name,Thing,Verdict|Ann,Kia,4|Bob,Fiat,3", "unknown_header", "", "--car --layout"),
    ("foo,bar,baz|Ann,Kia,4|Bob,Fiat,3", "unknown_header", "", "--person --layout"),
    ("Name,Owner,Car,Rating|Ann,Bob,Kia,4", "ambiguous_columns", "", "A1 B1 --person"),
    ("Name,Car,Rating|Ann,Kia,4", "unknown_column", "--car Brand", "Brand Name"),
    ("Name,Car,Rating|Ann,Kia,4", "unknown_header", "--car A", "--person --car"),
    ("Ann,4,3|Bob,2,5", "ambiguous_layout", "", "--layout"),
    ("Ann,Kia,3|Ann,Mazda,4,5", "split_score", "", "D2"),
    ("Name,Ann,Bob|BMW,4,3|Audi,0,5", "ambiguous_layout", "", "--layout"),
    ("Name,Mazda,Kia|Ann,4,3||NAME,Kia,Mazda|Bob,1,5", "second_table", "", "A4 second"),
    ("Name,Car,Rating|Ann,Kia,4|Name,Rating,Car|Bob,5,Kia", "second_table", "", "A3 second"),
    ("Name,How many cars?,Q [Kia]|Ann,1,4", "possible_attribute", "", "B1 --ignore --keep"),
    ("Ann Mazda 3 4|Bob Kia 5|Bob Mazda 3 1", "split_name", "", "D1 D3 quotes"),
    (
        "Name      Mazda 3  Kia Rio|Ann Lee   4.5      0|Bob Ray   3        2",
        "misaligned_row",
        "",
        "quotes",
    ),
    ("Name,Thing,Comfort,Price,Rating|Ann,Kia,4,3,4", "unknown_header", "", "--car"),
    ("Time,Q [Mazda],Q [Kia]|1/2/2026 9:00,4,3", "no_names", "", "--person"),
    ("Place,Alias,Q [Mazda]|Oslo,Ann,4|Rome,Bob,3", "unknown_header", "", "--person"),
    ("Name,Japan,Korea|,Mazda,Kia|Ann,4,3", "two_header_rows", "", "Japan --keep --ignore-rows"),
    (",Handle,Mazda,Kia|17,Ann,4,0|9,Bob,3,5", "off_scale", IN_ROWS, "A2 --ignore"),
    ("Name,Mazda|Ann,4,5", "beyond_header", "", "C2"),
    ("Name,,Kia|Ann,4,5", "invalid_name", "", "B1"),
    ("Name,Mazda,Kia|Ann,4,5|,3,3", "invalid_name", "", "A3"),
    (
        "Name,Mazda,Kia|Ann,#N/A,04.май|Bob,-1,4-5|Eve,2,2",
        "not_a_number",
        "",
        "B2 #N/A C2 04.май B3 C3",
    ),
    ("Name,Mazda,Kia|Ann,4,04.05.2026|Bob,3,", "date_as_score", "", "C2"),
    ("Name,Mazda,Height|Ann,4,35", "possible_attribute", "", "C1 --ignore"),
    ("Name,Rate comfort [Kia],Rate price [Kia]|Ann,4,5", "namesake", "", "Kia --same-name"),
    ("Name  Mazda  Kia|Ann   4      0|Bob          5", "misaligned_row", "", "C3"),
    ("person,car,rating|Ann,,4|\u200b,Kia,3", "invalid_name", "", "B2 A3"),
    (f"person,car,rating|{'n' * 201},Kia,4", "invalid_name", "", "A2 200"),
    ("person,car,rating|Ann\x1b[2J,Kia,4", "invalid_name", "--encoding utf-8", "A2 control"),
    ('person,car,rating|Ann,Kia,4|"Bob,Kia,3|Eve,Kia,2', "invalid_csv", "", "Row 3 quotation"),
    ("person,car,rating", "no_ratings", "", "No ratings"),
    ("just some words", "encoding", "--encoding nonsense", "nonsense --encoding"),
    ("just some words", "encoding", "--encoding hex", "hex --encoding"),
    ("words|and|more", "no_ratings", "", "table"),
]


@pytest.mark.parametrize(
    ("text", "arguments", "expected"), ACCEPTED, ids=[case[0] for case in ACCEPTED]
)
def test_layout_is_inferred(text, arguments, expected, create_file, import_ratings):
    assert import_ratings(create_file(text.replace("|", "\n")), *arguments.split()) == expected


@pytest.mark.parametrize(
    ("text", "code", "arguments", "words"), REJECTED, ids=[c[0][:60] for c in REJECTED]
)
def test_invalid_layout_is_rejected(text, code, arguments, words, create_csv, get_import_error):
    error = get_import_error(create_csv(text), *arguments.split())
    message = str(error)
    assert error.code == code
    assert [word for word in words.split() if word not in message] == []
    assert "\x1b" not in message


def test_read_ratings_needs_no_database(create_file):
    table = read_ratings(create_file("Name,Mazda,Kia\nAnn,4.3,0\nBob,,5\n"))
    assert (table.person_names, table.car_names) == (["Ann", "Bob"], ["Mazda", "Kia"])
    rows = zip(table.person_indices, table.car_indices, table.scores, strict=True)
    assert list(rows) == [(0, 0, 430), (0, 1, 0), (1, 1, 500)]


def test_report_lists_exclusions_and_conversions(create_file, run_command):
    text = (
        "Poll\nName,Time,Kia,Fiat,Note,Mean\nAnn,9:00,4.625,n/a,hi,4.63\nBob,9:05,,2,,2\n"
        "ann,9:10,1,,,\nEve"
    )
    report = run_command("import_ratings", create_file(text), "--same-name", "merge")
    for line in [
        "Titles, left out (1): A1 “Poll”",
        "addresses and ids, left out (1): B2 “Time”",
        "Comments and other text, left out (1): E2 “Note”",
        "Averages and totals, left out (1): F2 “Mean”",
        "Rows without a rating (1): A6 “Eve”",
        "Read as “not rated” (1): D3 “n/a”",
        "Rounded to two places (1): C3 “4.625”",
        "by the same person (1): C3 “4.625”",
        "New cars (2): “Kia”, “Fiat”",
        "New people (2): “Ann”, “Bob”",
        "New ratings: 2. Changed: 0. Unchanged: 0. New people: 2. New cars: 2.",
    ]:
        assert line in report


def test_merged_cell_repeats_name(tmp_path, import_ratings):
    with xlsxwriter.Workbook(tmp_path / "merged.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("B2", ["Person", "Car", "Rating"])
        sheet.merge_range("B3:B4", "Ann")
        sheet.merge_range("B5:B6", "Bob")
        sheet.write_column("C3", ["Mazda", "Kia"] * 2)
        sheet.write_column("D3", [4, 0, 3, 5])
    assert import_ratings(tmp_path / "merged.xlsx") == BOTH


@pytest.mark.parametrize("rows", ["Сергей,4", "Сергей,4\nСергей,2"])
def test_suffix_is_stable_after_sample_removal(rows, create_file, import_ratings):
    arguments = create_file(f"Name,Kia\n{rows}"), "--same-name", "separate"
    assert ("Сергей (2)", "Kia", 4) in import_ratings(*arguments)
    assert import_ratings(*arguments, "--remove-sample") == set()
    assert import_ratings(arguments[0]) == set()
    assert import_ratings(*arguments) == set()


def test_error_examples_are_truncated(create_file, get_error_text):
    message = get_error_text(create_file("Name,Kia\n" + "".join(f"P{n},9\n" for n in range(500))))
    assert "(500): B2 “9”, B3 “9”" in message
    assert "and 450 more" in message


@pytest.mark.parametrize(
    ("text", "out_of", "expected"),
    [
        *[(text, 5, 450) for text in ("4.5", "4,5", "+4.50", "4.5e0", "４．５", "4,5 балла")],
        *[(text, 5, 500) for text in ("5.", "5 - Love it", "5—отлично", "5 (best)", "5 stars")],
        *[(".5", 5, 50), ("0", 5, 0), ("2.675", 5, 268), ("1.005", 5, 101), ("0.004", 5, 0)],
        *[("8.6", 10, 430), ("1", 3, 167), ("0.01", 10, 1), ("100", 100, 500)],
    ],
)
def test_scores_are_scaled_and_rounded_half_up(text, out_of, expected):
    value = parse_cell(text, Decimal(out_of))
    assert (value.type >= CellType.EXACT, value.score) == (True, expected)


@pytest.mark.parametrize(
    "text",
    [
        "4..5",
        "4/5",
        "4-5",
        "4 5",
        "4,5,",
        "4+",
        "4%",
        "4-May",
        "4 мая",
        "04.05",
        "1.2.2026",
        "4:30",
        "5.001",
        "-1",
        "1e9",
        "0_5",
        "about 4",
        "4 or 5",
        "4½",
        "#N/A",
        "#Н/Д",
        "#ЗНАЧ!",
        "####",
    ],
)
def test_malformed_number_is_not_a_score(text):
    assert CellType.NEVER_DRIVEN < parse_cell(text, Decimal(5)).type < CellType.EXACT


@pytest.mark.parametrize(
    ("expected", "texts"),
    [
        (HeaderLabel.NAME, "NAME|What's your name?|1. Your name (optional)|Ваше имя|Full name"),
        (
            HeaderLabel.PERSON,
            "User Name|member|ФИО|Участник|Как вас зовут?|Имя и фамилия|Пользователь",
        ),
        (HeaderLabel.CAR, "Vehicle|car_name|Автомобиль|Машина|Марка и модель|Название авто"),
        (
            HeaderLabel.RATING,
            "Score out of 10|Car rating|Оценка (0–5)|БАЛЛ|Рейтинг|Оценка автомобиля",
        ),
        (
            HeaderLabel.AGGREGATE,
            "Avg.|Grand Total|Average rating|Итого:|Средняя оценка|Ср. балл|Сумма",
        ),
        (HeaderLabel.AGGREGATE, "Общий балл|Средний результат|Средняя оценка участников клуба"),
        (HeaderLabel.AGGREGATE, "Average rating given|Number of ratings|Std dev|Число оценок"),
        (None, "Min|Dev|Frank|Total Recall|Count Basie|Average Joe|Ford C-Max"),
        (HeaderLabel.TIME, "Timestamp|Start time|Отметка времени|Дата и время|created_at"),
        (HeaderLabel.METADATA, "E-mail|Email Address|Адрес электронной почты|Телефон"),
        (HeaderLabel.ROW_NUMBER, "#|№|No.|ID|№ п/п|Unnamed: 0"),
        (None, "Model S|Model 3|Person 1|Car B|Mark|Max|Марк|Mean Machine|Rating [Kia]|"),
    ],
)
def test_classify_header(expected, texts):
    assert {text: classify_header(text) for text in texts.split("|")} == dict.fromkeys(
        texts.split("|"), expected
    )
