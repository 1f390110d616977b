from decimal import Decimal

import openpyxl
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from ratings.exceptions import UserError
from ratings.models import Car, ChangeSet, Club, Tag
from ratings.services import aliases, deletion
from ratings.spreadsheets.importer.pipeline import read_cars
from ratings.spreadsheets.options import ImportOptions
from tests.support.spreadsheets import extract_suggested_arguments, get_stored_ratings


@pytest.fixture
def create_workbook(tmp_path):
    def write_sheets(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(path := tmp_path / "cars.xlsx")
        return path

    return write_sheets


def read_records(path, **options):
    return {row.name: (row.attributes, row.tags) for row in read_cars(path, **options)}


def dump_cars():
    return {
        car.name: (car.year, car.price, car.link, [tag.name for tag in car.tags.all()])
        for car in Car.objects.prefetch_related("tags")
    }


@pytest.mark.parametrize(
    "names",
    [
        ["Skoda Fabia", "Volvo V60", "Mazda MX-5"],
        ["Ford Focus, estate", "Kia Ceed, estate"],
        ["Tesla Model 3", "Corolla, auto", "Polo; the old one", "Smart,fortwo"],
        ["Golf 1,6", "Polo 1,4"],
        ['"Копейка" ВАЗ-2101', "Лада «Нива»", 'Jeep 17"'],
        ["007", "7", "NA", "Total"],
        ["Fiat"],
    ],
)
def test_headerless_line_is_one_name(create_file, names):
    assert list(read_records(create_file("\r\n\r\n".join(names)))) == names


@pytest.mark.parametrize(
    "text",
    ["1. Kia Rio\n2) Fiat 500", "• Kia Rio\n- Fiat 500", "Cars we like:\n- Kia Rio\n- Fiat 500"],
)
def test_bullets_and_numbering_are_stripped(create_file, text):
    assert list(read_records(create_file(text))) == ["Kia Rio", "Fiat 500"]


def test_single_column_header_and_quotes_are_stripped(create_file):
    names = read_records(create_file('Car\n"Ford Focus, estate"\n"The ""Bug"""\n\'=1+1\n'))
    assert list(names) == ["Ford Focus, estate", 'The "Bug"', "=1+1"]


@pytest.mark.parametrize(
    "text",
    [
        'car,year,price,body,fuel\nVolvo V60,2021,"€31,500",estate,hybrid\n',
        "Our cars\n\nNo.;Make;Model;Model year;Price (€);Type\n"
        "1;Volvo;V60;2021;31.500;estate|hybrid",
        "Tags\tCost\tYear\tName\nestate, hybrid\t31.5k\t2021.0\tVolvo V60\n\t31500\t\tTotal",
        "Автомобиль;Год выпуска;Цена, тыс. руб.;Кузов\nVolvo V60;2021 г.;31,5;estate, hybrid",
        "Wagen,year,price,estate,hybrid,diesel\nVolvo V60,2021,31500,yes,x,no",
        "car,year,price,tags,seats,owner,notes,photo,story\nVolvo V60,2021,31500,estate|hybrid,5,"
        "Ann,Nice,https://example.com/1,It took us to the sea and back",
    ],
)
def test_header_and_value_variants_are_parsed(create_file, text):
    expected = {"year": 2021, "price": 31500}, ["estate", "hybrid"]
    assert read_records(create_file(text)) == {"Volvo V60": expected}


def test_cp1251_car_sheet_is_read(create_file):
    path = create_file("Машина;Цена;Ссылка\nНива;по запросу;www.example.com\n".encode("cp1251"))
    assert read_records(path) == {"Нива": ({"link": "https://www.example.com"}, [])}


def test_only_non_empty_worksheet_is_selected(create_workbook):
    assert list(read_records(create_workbook(Empty=[], Cars=[["Kia Rio"], [2107]]))) == [
        "Kia Rio",
        "2107",
    ]
    path = create_workbook(Old=[["Lada"]], New=[["Kia"]])
    with pytest.raises(UserError, match="--sheet"):
        read_records(path)
    assert list(read_records(path, options=ImportOptions(sheet="New"))) == ["Kia"]


@pytest.mark.parametrize(
    ("text", "code", "mention"),
    [
        ("car,year|Kia,2020|Fiat,95", "invalid_year", "B3 “95”"),
        ("car,price|Kia,1|Fiat,20-30k", "invalid_price", "B3 “20-30k”"),
        ("Машина;Цена, тыс. руб.|Нива;1,250", "invalid_price", "B2 “1,250”"),
        ("car,link|Kia,|Fiat,javascript:alert(1)", "invalid_link", "B3"),
        ("car,external_id|Kia,a/b", "invalid_external_id", "B2"),
        ("car,year|Kia,2020|,2021", "invalid_name", "A3"),
        ("car,year|Kia,2020|KIA,2021", "conflicting_value", "B3"),
        ("Kia|" + "x" * 201, "invalid_name", "A2"),
        ("year,price|2020,9000", "no_names", "--column"),
        ("year,body|2020,estate", "no_names", "--column"),
        ("car,year,body|,2020,estate", "no_names", "--column"),
        ("car,year", "no_cars", ""),
        ("person,car,rating|Ann,Kia,4", "ratings_as_cars", "import_ratings"),
        ("Name,Kia,Fiat|Ann,4,5|Bob,3.5,", "ratings_as_cars", "import_ratings"),
        ("", "empty_file", ""),
    ],
)
def test_invalid_file_is_rejected(create_csv, get_import_error, text, code, mention):
    error = get_import_error(create_csv(text), command="import_cars")
    assert error.code == code
    assert mention in str(error)


FABIA_AND_CORSA = {"Skoda Fabia": (2019, 14500), "Opel Corsa": (2021, 17250)}
GOLFS = "Golf,2019,GTI,14500|Golf,2021,GTI,17250"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Marque;Modèle;Année;Prix|Skoda;Fabia;2019;14 500 €|Opel;Corsa;2021;17 250 €",
            FABIA_AND_CORSA,
        ),
        ("Fahrzeug,Baujahr,Preis|Skoda Fabia,2019,14500|Opel Corsa,2021,17250", FABIA_AND_CORSA),
        (
            "Nr;Merk;Model;Jaar;Prijs|1;Skoda;Fabia;2019;14.500|2;Opel;Corsa;2021;17.250",
            FABIA_AND_CORSA,
        ),
        (
            "Our cars||Fahrzeug;Jahr;Preis|Skoda Fabia;2019;14500|Opel Corsa;2021;17250",
            FABIA_AND_CORSA,
        ),
        ("Car,Value|Lada,900|Trabant,1200", {"Lada": (None, 900), "Trabant": (None, 1200)}),
        ("Skoda Fabia,2019,14500|Opel Corsa,2021,17250", FABIA_AND_CORSA),
        ("Skoda Fabia, 2019, 14500|Opel Corsa, 2021, 17250", FABIA_AND_CORSA),
        ("Skoda Fabia\t2019\t€14,500|Opel Corsa\t2021\t€17,250", FABIA_AND_CORSA),
        ("car,year,Amount|Skoda Fabia,2019,14500|Opel Corsa,2021,17250", FABIA_AND_CORSA),
        ("car,year,Selling_Price|Skoda Fabia,2019,14500|Opel Corsa,2021,17250", FABIA_AND_CORSA),
        (
            "car,year,Price in thousands TRY|Skoda Fabia,2019,14.5|Opel Corsa,2021,17.25",
            FABIA_AND_CORSA,
        ),
        (f"car,year,trim,price|{GOLFS}", {"Golf 2019": (2019, 14500), "Golf 2021": (2021, 17250)}),
        (
            "car,trim,price|Golf,GTI,14500|Golf,R,17250",
            {"Golf GTI": (None, 14500), "Golf R": (None, 17250)},
        ),
    ],
)
def test_suggested_roles_give_expected_cars(
    empty_site, create_csv, get_import_error, run_command, text, expected
):
    error = get_import_error(path := create_csv(text), command="import_cars")
    run_command("import_cars", path, *extract_suggested_arguments(error))
    assert {car.name: (car.year, car.price) for car in Car.objects.all()} == expected


def test_markdown_table_is_read(create_file):
    path = create_file("| Car | Price |\n|---|---:|\n| Kia Rio | 9000 |\n| Fiat 500 | 800 |\n")
    assert read_records(path) == {
        "Kia Rio": ({"price": 9000}, []),
        "Fiat 500": ({"price": 800}, []),
    }


def test_no_header_option_keeps_first_row(create_csv):
    options = ImportOptions(column=["A=name", "B=tags"], no_header=True)
    assert list(read_records(create_csv("Kia Rio\tsmall|Fiat Doblo\tvan"), options=options)) == [
        "Kia Rio",
        "Fiat Doblo",
    ]


@pytest.mark.parametrize("text", ["car,price|Kia,R 9000", "car,Price (R)|Kia,9000"])
def test_price_in_club_currency_is_read(empty_site, create_csv, run_command, text):
    club = Club.get_current()
    club.currency = "R"
    club.save()
    run_command("import_cars", create_csv(text))
    assert Car.objects.get().price == 9000


def test_specifications_need_explicit_role_and_update_by_label(empty_site, create_csv, run_command):
    run_command("import_cars", path := create_csv("car,Seats,Boot,Phone|Kia,5,300,555 0100"))
    assert Car.objects.get().specifications == []
    run_command(
        "import_cars", path, "--column", "Seats=specification", "--column", "C=specification"
    )
    run_command(
        "import_cars", create_csv("car,Power,Seats|Kia,90 kW,7"), "--column", "B:C=specification"
    )
    assert Car.objects.get().specifications == [["Seats", "7"], ["Boot", "300"], ["Power", "90 kW"]]


@pytest.mark.parametrize("is_ratings_first", [True, False])
def test_movielens_files_import_onto_same_cars(
    empty_site, create_file, run_command, is_ratings_first
):
    imports = [
        (
            "import_ratings",
            create_file("userId,movieId,rating\n7,1,4\n7,3,2\n8,2,5", "ratings.csv"),
        ),
        (
            "import_cars",
            create_file('movieId,title,genres\n1,"Heat, The",Crime\n2,Emma,Drama\n3,Emma,Comedy'),
        ),
    ]
    for arguments in imports[:: 1 if is_ratings_first else -1] * 2:
        run_command(*arguments)
    assert dict(Car.objects.values_list("external_id", "name")) == {
        "1": "Heat, The",
        "2": "Emma",
        "3": "Emma (2)",
    }
    assert get_stored_ratings() == {("7", "Heat, The", 4), ("7", "Emma (2)", 2), ("8", "Emma", 5)}
    assert Car.objects.search_by_name("heat").count() == 1


def test_deleted_car_is_not_recreated_by_external_id(
    empty_site, create_csv, run_command, import_ratings
):
    run_command("import_cars", create_csv("carId,car|500,Kia|2,Opel"))
    deletion.delete_cars(Car.objects.filter(name="Kia"))
    path = create_csv("userId,carId,rating|7,500,4|7,2,3")
    assert import_ratings(path) == {("7", "Opel", 3)}
    assert import_ratings(create_csv("Name,Car,Rating|Ann,500,4")) == {("Ann", "500", 4)}


def test_bare_id_column_is_not_an_external_id(empty_site, create_csv, run_command):
    for name in "Kia", "Fiat":
        run_command("import_cars", create_csv(f"id,car|1,{name}"))
    assert dict(Car.objects.values_list("name", "external_id")) == {"Kia": None, "Fiat": None}


def test_undo_reverts_car_import(empty_site, create_csv, run_command, create_car):
    create_car("Kia", price=Decimal(1), tags=["old"])
    before = dump_cars()
    run_command("import_cars", create_csv("car,price,tags|Kia,2,new|Fiat,3,van"))
    run_command("undo", ChangeSet.objects.get().pk)
    assert dump_cars() == before


def test_dry_run_prints_cars_and_saves_nothing(empty_site, run_command, create_file):
    output = run_command("import_cars", create_file("car,price,tags\nKia,9k,small"), "--dry-run")
    assert "Kia" in output
    assert "9,000" in output
    assert (Car.objects.count(), Tag.objects.count()) == (0, 0)


def test_empty_cell_leaves_attribute_unchanged(empty_site, run_command, create_file, create_car):
    create_car("Kia Rio", year=2020, price=Decimal(9000), tags=["small"])
    create_car("Fiat", year=2010, tags=["small", "old"])
    path = create_file(
        "car,year,price,tags,fuel\nKIA  rio,,0,,petrol\nFiat,,,SMALL,\nLada,1980,,,\n"
    )
    assert "1 new, 2 changed, 0 unchanged" in run_command("import_cars", path)
    assert dump_cars() == {
        "Kia Rio": (2020, 0, "", ["petrol", "small"]),
        "Fiat": (2010, None, "", ["small"]),
        "Lada": (1980, None, "", []),
    }
    assert Tag.objects.count() == 2
    assert "0 new, 0 changed, 3 unchanged" in run_command("import_cars", path)


def test_car_aliases_and_tombstones_apply(empty_site, run_command, create_file, create_car):
    aliases.record_rename(create_car("Škoda Fabia"), "Skoda")
    aliases.record_merge(create_car("VW Golf"), duplicate := create_car("Golf"))
    duplicate.delete()
    aliases.record_deletion(queryset := Car.objects.filter(pk=create_car("Lada").pk))
    queryset.delete()
    rows = ["Skoda,2019,", "Golf,2001,old", "VW Golf,2015,small", "Lada,1980,"]
    run_command("import_cars", create_file("\n".join(["car,year,tags", *rows])))
    assert dump_cars() == {
        "Škoda Fabia": (2019, None, "", []),
        "VW Golf": (2015, None, "", ["old", "small"]),
    }


def test_imported_sample_car_loses_sample_flag(run_command, create_file):
    run_command("import_cars", create_file("Toyota\nKia"))
    run_command("remove_sample")
    assert dump_cars().keys() == {"Toyota", "Kia"}


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
def test_car_export_round_trips(empty_site, run_command, create_car, tmp_path, extension):
    create_car("=1+1", year=1800, price=Decimal("0.5"), tags=["=SUM(A1)", "@home"])
    create_car(
        "'=2", price=Decimal("999999999999.99"), tags=["-"], link="https://example.com/?a=1,2;3"
    )
    create_car('"Bug", the; first|one', price=Decimal(0), tags=["007", "n/a", "x" * 200, "yes"])
    for name in ("car", "007", "7", "NA", "Лада", "Total"):
        create_car(name, tags=["+1"] if name.isdigit() else [])
    Car.objects.filter(name="NA").update(
        external_id="aB3", specifications=[["Price", "low\nish"], ["Seats", "-"]]
    )
    before, text = dump_cars(), run_command("export_cars")
    assert text.startswith(
        "car,year,price,tags,link,external_id,specification: Price,specification: Seats\n"
    )
    assert "'=1+1,1800,0.50,\"'=SUM(A1), @home\",,,,\n" in text
    run_command("export_cars", path := tmp_path / f"cars.{extension}")
    assert "0 new, 0 changed, 9 unchanged" in run_command("import_cars", path)
    Car.objects.all().delete()
    Tag.objects.all().delete()
    run_command("import_cars", path)
    assert (dump_cars(), run_command("export_cars")) == (before, text)


def test_car_import_query_count_is_bounded(empty_site, run_command, create_file):
    for year in (2020, 2021):
        rows = (f"Car {n},{year},kind {n}|of {year}" for n in range(2000))
        with CaptureQueriesContext(connection) as queries:
            run_command("import_cars", create_file("\n".join(["car,year,tags", *rows])))
        assert len(queries) < 100
    assert Car.objects.filter_by_attributes(["of 2021"]).filter(year=2021).count() == 2000
    assert Tag.objects.count() == 2001


def test_parsing_opens_no_transaction(create_csv, get_import_error):
    with CaptureQueriesContext(connection) as queries:
        error = get_import_error(create_csv("car,year|Kia,2020|Fiat,95"), command="import_cars")
    assert error.code == "invalid_year"
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}


def test_price_after_name_in_plain_list_is_read(create_csv):
    path = create_csv("Mazda 3 - $24,000|Kia Rio: 17 000 €|Peugeot - 208|Golf - 1.4 TSI")
    assert read_records(path) == {
        "Mazda 3": ({"price": 24000}, []),
        "Kia Rio": ({"price": 17000}, []),
        "Peugeot - 208": ({}, []),
        "Golf - 1.4 TSI": ({}, []),
    }
