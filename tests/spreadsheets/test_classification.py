"""Surveys, totals, words and other things that stand among ratings, in English and Russian."""

import random
import re
import shlex

import pytest

from ratings.exceptions import UserError
from ratings.spreadsheets import read_ratings
from ratings.spreadsheets.parsing.surveys import extract_subjects
from tests.support.spreadsheets import extract_suggested_arguments

RIO, VESTA = "Kia Rio", "Lada Vesta"
TWO = {("Ann", RIO, 4), ("Ann", VESTA, 1), ("Bob", RIO, 2), ("Bob", VESTA, 5)}
THREE = TWO | {("Eve", RIO, 5), ("Eve", VESTA, 2)}
FOUR = THREE | {("Joe", RIO, 3), ("Joe", VESTA, 2)}
WIDE = {
    (name, car, int(score))
    for name, scores in {"Ann": "412", "Bob": "125", "Eve": "521", "Joe": "232"}.items()
    for car, score in zip("ABC", scores, strict=True)
}
GRID = "Name,Kia Rio,Lada Vesta|Ann,4,1|Bob,2,5"
LONGER = GRID + "|Eve,5,2"
LIST = "Name,Car,Rating|Ann,Kia Rio,4|Ann,Lada Vesta,1|Bob,Kia Rio,2|Bob,Lada Vesta,5"
STAMPED = "|2026/05/02 10:00:00,Ann,4,1|2026/05/02 10:05:00,Bob,2,5"
LATEST = {("Ann", RIO, 4)}

ACCEPTED = {
    "google": ("Timestamp,What is your name?,Sedans [Kia Rio],Sedans [Lada Vesta]" + STAMPED, TWO),
    "google, two grids": (
        "Timestamp,Name,Rate imports [Kia Rio],Rate ours [Lada Vesta]" + STAMPED,
        TWO,
    ),
    "google, russian": (
        "Отметка времени,Адрес электронной почты,Как к вам обращаться?,"
        "Оцените машины [Kia Rio],Оцените машины [Lada Vesta],Комментарий"
        "|02.05.2026 10:00:00,a@example.org,Ann,4,1,5|02.05.2026 10:05:00,b@example.org,Bob,2,5,"
        "|02.05.2026 10:09:00,c@example.org,Eve,5,2,Всё отлично",
        THREE,
    ),
    **{
        f"a one-word question joined by {joint}": (
            f"Timestamp,Name,Bewertung{joint}Kia Rio,Bewertung{joint}Lada Vesta" + STAMPED,
            TWO,
        )
        for joint in [".", " - ", " / "]
    },
    "yandex": (
        "ID;Время создания;Ваше имя;Оцените автомобили / Kia Rio;Оцените автомобили / Lada Vesta"
        "|1873001;2026-05-02 10:00:00;Ann;4;1|1873002;2026-05-02 10:05:00;Bob;2;5",
        TWO,
    ),
    "microsoft": (
        "Id,Start time,Completion time,Email,Name,Last modified time,Total points,Your name,"
        "Rate these cars.Kia Rio,Rate these cars.Lada Vesta"
        "|1,5/2/26 11:00:22,5/2/26 11:01:24,anonymous,,,,Ann,4,1"
        "|2,5/2/26 11:05:22,5/2/26 11:06:24,anonymous,,,,Bob,2,5",
        TWO,
    ),
    "microsoft, russian": (
        "ID;Время начала;Время выполнения;Электронная почта;Имя;Имя2;Kia Rio;Lada Vesta"
        "|1;02.05.26 11:00:22;02.05.26 11:01:24;anonymous;;Ann;4;1",
        {("Ann", RIO, 4), ("Ann", VESTA, 1)},
    ),
    "surveymonkey": (
        "Respondent ID,Collector ID,Start Date,IP Address,Contact details,,Rate these,,Why?"
        "|,,,,Name,Town,Kia Rio,Lada Vesta,Open-Ended Response"
        "|118001,4,05/02/2026 10:00:00 AM,192.0.2.1,Ann,Oslo,4,1,Good"
        "|118002,4,05/02/2026 11:00:00 AM,192.0.2.2,Bob,Rome,2,5,",
        TWO,
    ),
    "surveymonkey, a question each": (
        "Respondent ID,Start Date,Your name,How do you like the Kia Rio?,"
        "How do you like the Lada Vesta?|,,Open-Ended Response,Response,Response"
        "|118001,05/02/2026 10:00:00 AM,Ann,4,1|118002,05/02/2026 11:00:00 AM,Bob,2,5",
        TWO,
    ),
    "qualtrics": (
        "StartDate,Status,IPAddress,Progress,Duration (in seconds),Finished,RecordedDate,"
        "ResponseId,RecipientLastName,RecipientFirstName,RecipientEmail,ExternalReference,"
        "LocationLatitude,LocationLongitude,DistributionChannel,UserLanguage,Q1,Q2_1,Q2_2"
        "|Start Date,Response Type,IP Address,Progress,Duration (in seconds),Finished,"
        "Recorded Date,Response ID,Recipient Last Name,Recipient First Name,Recipient Email,"
        "External Data Reference,Location Latitude,Location Longitude,Distribution Channel,"
        "User Language,Your name,How good are they? - Kia Rio,How good are they? - Lada Vesta|"
        + ",".join(['"{""ImportId"":""x""}"'] * 19)
        + "|2026-05-02 10:00:00,0,192.0.2.1,100,4,1,2026-05-02 10:01:00,R_1a,,,,,4.6,-74.1,"
        "anonymous,EN,Ann,4,1|2026-05-02 10:05:00,1,192.0.2.2,100,77,0,2026-05-02 10:06:00,"
        "R_2b,,,,,3.4,-76.5,anonymous,EN,Bob,2,5",
        TWO,
    ),
    "typeform": (
        "#,Your name,Kia Rio,Lada Vesta,Start Date (UTC),Submit Date (UTC),Network ID"
        "|9f3ab,Ann,4,1,2026-05-02 10:00:00,2026-05-02 10:01:00,4be0"
        "|c01de,Bob,2,5,2026-05-02 10:05:00,2026-05-02 10:06:00,77aa",
        TWO,
    ),
    "an odd total": (LONGER + "|The club,3.67,2.67", THREE),
    "an odd sum and mean": (LONGER + "|Σ,11,8|Ø,3.7,2.7", THREE),
    "a nameless total": (LONGER + "||,3.7,2.7", THREE),
    "a total on top": ("Name,Kia Rio,Lada Vesta|Клуб,11,8|Ann,4,1|Bob,2,5|Eve,5,2", THREE),
    "a block of totals": (LONGER + "|Min,2,1|Max,5,5|Average,3.67,2.67|Count,3,3", THREE),
    "russian totals": (LONGER + "|Среднее,3.7,2.7|Мин,2,1|Макс,5,5", THREE),
    "an odd total column": (
        "Name,Kia Rio,Lada Vesta,Ours|Ann,4,1,2.5|Bob,2,5,3.5|Eve,5,2,3.5",
        THREE,
    ),
    "totals both ways": (
        "Марка;Ann;Bob;Eve;Вместе|Kia Rio;4;2;5;11|Lada Vesta;1;5;2;8|Итого;5;7;7;19",
        THREE,
    ),
    "totals of a list": (LIST + "|Average,Kia Rio,3|Average,Lada Vesta,3|Total,,12", TWO),
    "a person called Max": (GRID + "|Max,5,2", TWO | {("Max", RIO, 5), ("Max", VESTA, 2)}),
    "people called Nick and Max": ("Car,Nick,Max|Kia Rio,4,2", {("Nick", RIO, 4), ("Max", RIO, 2)}),
    "a car called Note": ("Name,Note|Ann,4|Bob,2", {("Ann", "Note", 4), ("Bob", "Note", 2)}),
    "facts about cars": (
        "Car,Year,Body,Price,Ann,Bob|Kia Rio,2020,Sedan,9000,4,2|Lada Vesta,2021,Estate,8000,1,5",
        TWO,
    ),
    "facts about people": (
        "Car,Ann,Bob|Age,34,58|E-mail,a@example.org,b@example.org|Kia Rio,4,2|Lada Vesta,1,5"
        "|Comments,Good,None of them",
        TWO,
    ),
    "sections": ("Car,Ann,Bob|Korean,,|Kia Rio,4,2||Russian,,|Lada Vesta,1,5", TWO),
    "never driven": (GRID + "|Eve,Не ездила,0 (haven’t tried it)|Joe,—,Don't know", TWO),
    "stars and labels": ("Name,Kia Rio,Lada Vesta|Ann,⭐️⭐️⭐️⭐️,Плохо (1)|Bob,Meh - 2,5 - Ура", TWO),
    "a name asked for at length": ("Time,Tell us your name,Kia Rio|5/2/2026 9:00,Ann,4", LATEST),
    "a list from a form": ("Name,Which car?,How would you rate it?|Ann,Kia Rio,4", LATEST),
    "a list of books": ("User-ID;ISBN;Book-Rating|7;034545104X;4", {("7", "034545104X", 4)}),
    "questions in rows": (
        "Car,Ann's rating,Bob's rating|Rate [Kia Rio],4,2|Rate [Lada Vesta],1,5",
        TWO,
    ),
    "a total beside no name": ("No,Name,Kia Rio,Lada Vesta|1,Ann,4,1|2,Bob,2,5|Total,,6,6", TWO),
    "rows that only count up": (
        "Name,Kia,Fiat|Ann,1,1|Bob,2,2|Eve,3,3",
        {
            (name, car, n)
            for n, name in enumerate(["Ann", "Bob", "Eve"], 1)
            for car in ["Kia", "Fiat"]
        },
    ),
    "the mean of two by chance": (GRID + "|Eve,3,3", TWO | {("Eve", RIO, 3), ("Eve", VESTA, 3)}),
    "a deviation alone": (LONGER + "|Spread,1.53,2.08", THREE),
    "limesurvey": (
        "id,submitdate,lastpage,seed,Name,Rate [Kia Rio],Rate [Lada Vesta]"
        "|1,2026-05-02 10:00:00,1,1234,Ann,4,1|2,2026-05-02 11:00:00,1,987,Bob,2,5",
        TWO,
    ),
    "cars that sound like facts": (
        "Name,honda city,Transit 9 seats|Ann,4,1",
        {("Ann", "honda city", 4), ("Ann", "Transit 9 seats", 1)},
    ),
    "a question in German": (
        "Name,Bewerten Sie die Autos - Kia Rio,Bewerten Sie die Autos - Lada Vesta|Ann,4,1|Bob,2,5",
        TWO,
    ),
    **{
        f"a question joined by {joint}": (
            f"Name,Noten von 0 bis 5{joint}Kia Rio,Noten von 0 bis 5{joint}Lada Vesta"
            "|Ann,4,1|Bob,2,5",
            TWO,
        )
        for joint in [".", " - ", " / ", ": "]
    },
    "one person with half points": (
        LONGER + "|Joe,2.5,4.5",
        THREE | {("Joe", RIO, 2.5), ("Joe", VESTA, 4.5)},
    ),
    "a remark": (GRID + "|Eve,was away,", TWO),
    "a key in words": (GRID + "||Key|5,Superb|0,Dreadful|5 = superb", TWO),
    "the column left over": ("Кто;Что;Оценка;Отзыв|Ann;Kia Rio;4;Ура", LATEST),
    "a member's download": ("person,car,rating,note,date,list|Ann,Kia Rio,4,5,2026-03-04,", LATEST),
    **{
        f"the latest of {new}": (
            f"When,Name,Car,Rating|{new},Ann,Kia Rio,4|{old},Ann,Kia Rio,1",
            LATEST,
        )
        for new, old in [
            ("01.06.2026", "02.05.2026"),
            ("6/1/2026", "5/13/2026"),
            ("1/6/2026", "13/5/2026"),
            ("5/2/2026 1:00 PM", "5/2/2026 11:00 AM"),
            ("1 июня 2026", "2 мая 2026"),
            ("2026-05-02T10:00:00Z", "2026-05-02T11:00:00+03:00"),
            ("1 Jan 2026", "2 Dec 2025"),
        ]
    },
    "the latest by seconds": ("Ann\tKia Rio\t4\t1764982703|Ann\tKia Rio\t1\t964982703", LATEST),
}

# Each with what its message must cite, and the first advice that it gives, which must work.
QUESTIONED = {
    "a total by chance": (LONGER + "|Joe,3,2|The club,3.5,2.5", "A6", "--ignore-rows", FOUR),
    "a total in an export's shape": (
        LIST.replace("Name,Car,Rating", "person,car,rating")
        + "|Eve,Kia Rio,5|Eve,Lada Vesta,2|All,Kia Rio,3.67|All,Lada Vesta,2.67",
        "All", "--ignore-rows", THREE,
    ),
    "a rank after the total": (LONGER + "|Total,11,8|Place,1,2", "Place", "--ignore-rows", THREE),
    "an average in the middle": (
        "Name,A,B,C|Ann,4,1,2|Bob,1,2,5|Eve,5,2,1|Ø,3,2,2.5|Joe,2,3,2", "Ø", "--ignore-rows", WIDE
    ),
    "subtotals": (
        "Name,A,B,C|Ann,4,1,2|Bob,1,2,5|North,2.5,1.5,3.5|Eve,5,2,1|Joe,2,3,2|South,3.5,2.5,1.5",
        "North", "--ignore-rows", WIDE,
    ),
    "extremes under odd names": (
        "Name,A,B,C|Ann,4,1,2|Bob,1,2,5|Eve,5,2,1|Joe,2,3,2|Top,5,3,5|Flop,1,1,1",
        "Flop", "--ignore-rows", WIDE,
    ),
    **{
        header: (f"Name,{header},Kia Rio,Lada Vesta|Ann,3,4,1|Bob,2,2,5", "B1", "--ignore", TWO)
        for header in ["Household size", "How many have you had", "Лет в клубе"]
    },
    "a stale total": (LONGER + "|Итого,5,0", "Итого", "--ignore-rows", THREE),
    "a person called Total": (GRID + "|Total,5,", "A4", "--keep", TWO | {("Total", RIO, 5)}),
    "stale extremes": (LONGER + "|Min,0,1|Max,4,5", "Max", "--ignore-rows", THREE),
    "a yes or no": ("Name,Has vans,Kia Rio,Lada Vesta|Ann,1,4,1|Bob,0,2,5", "van", "--ignore", TWO),
    "a trait": ("Имя,Пол,Kia Rio,Lada Vesta|Ann,2,4,1|Bob,1,2,5", "Пол", "--ignore", TWO),
    "a coded answer": (
        "Name,Smoker (1=yes),Kia Rio,Lada Vesta|Ann,1,4,1|Bob,0,2,5", "Smoker", "--ignore", TWO
    ),
    "zeros and ones": (
        "Name,Married,Kia Rio,Lada Vesta|Ann,1,4,1|Bob,0,2,5|Eve,0,5,2|Joe,1,,",
        "Married", "--ignore", THREE,
    ),
    "other numbers": (
        "Name,Height,Kia Rio,Lada Vesta|Ann,170,4,1|Bob,181,2,5", "Height", "--ignore", TWO
    ),
    "another question": (
        "Name,Rate [Kia Rio],Rate [Lada Vesta],Recommend us|Ann,4,1,5|Bob,2,5,5",
        "Recommend", "--ignore", TWO,
    ),
    "a stale mean": (LONGER + "|Schnitt,3.33,2.17", "Schnitt", "--ignore-rows", THREE),
    "a status with valid scores": (
        "Name,Kia Rio,Lada Vesta,Status|Ann,4,1,3|Bob,2,5,5", "Status", "--ignore", TWO
    ),
    "a legend": (GRID + "|Шкала:|Отлично,5|Плохо,1", "Шкала", "--ignore-rows", TWO),
    "a legend without a caption": (GRID + "||Top,5|Flop,0", "Top", "--ignore-rows", TWO),
    "a second table": (GRID + "||Vans,Transit,Doblo|Eve,1,2", "Transit", "--ignore-rows", TWO),
    "a second list": (LIST + "||Model,Reviewer,Score|Fiat,Eve,3", "Reviewer", "--ignore-rows", TWO),
    "a table beside": (
        "Name,Kia Rio,Lada Vesta,,Name,Fiat|Ann,4,1,,Eve,3|Bob,2,5,,Joe,2", "E1", "--ignore", TWO
    ),
}  # fmt: skip

REJECTED = {
    "words": (
        "Имя;Kia;Lada|Ann;Отлично;Плохо|Bob;Плохо;Так себе",
        "word",
        "Отлично",
        "Так себе",
        "--word",
    ),
    "strange words": ("Name,Kia,Lada|Ann,Zippy,Dull|Bob,Dull,Zippy", "word", "Zippy", "--word"),
    "a column of words": ("Name,Kia,Lada|Ann,4,Good|Bob,2,Poor", "word", "Good", "--word"),
    "one word in a row": (GRID + "|Eve,zippy,", "word", "zippy", "--word"),
    "words and never driven": (
        "Name,Kia,Lada|Ann,4,Zippy|Bob,2,Never driven",
        "word",
        "Zippy",
        "--word",
    ),
    "a zero with an excuse": (GRID + "|Eve,0 - Never sat in one,1", "word", "Never sat", "--word"),
    "ratings turned to dates": (
        "Name,Kia,Lada|Ann,4,04.май|Bob,2,03.май",
        "date_as_score",
        "C2",
        "C3",
    ),
    "a row of words": (GRID + "|Eve,Zippy,Dull|Joe,1,1", "word", "Zippy", "--word"),
    "numbers with foreign words": ("Name,Kia,Lada|Ann,4 gut,1|Bob,2 naja,5", "word", "'4 gut=4'"),
    "codes beside people": (
        "Car,Ann,Bob,Klasse|A,4,1,1|B,2,5,2|C,5,2,1|D,0,2,2|E,3,3,1|F,3,4,2",
        "possible_codes",
        "Klasse",
        "--ignore",
    ),
    "a word in a list": (LIST + "|Eve,Kia Rio,so so", "word", "C6", "--word"),
    "only addresses": (
        "Time,Email,Kia|5/2/2026 14:37,a@example.org,4",
        "no_names",
        "no names",
        "--person",
    ),
    "addresses for names": ("Name,Car,Rating|a@example.org,Kia,4", "no_names", "--person"),
    "an address among names": (GRID + "|eve@example.org,1,1", "email_as_name", "A4", "public"),
    "only ids": ("Respondent ID,Start Date,Kia|1180,5/2/2026 14:37,4", "no_names", "no names"),
    "only a town": (
        "Timestamp,Where from?,Kia|5/2/2026 14:37,Oslo,4",
        "unknown_header",
        "“Where from?”",
        "--column",
    ),
    "only ratings": ("Kia Rio,Lada Vesta|4,1|2,5", "no_names", "no names"),
    "a list without names": ("Date,Car,Rating|2026-05-02,Kia,4", "no_names", "no names"),
    "rating first": ("4,Ann,Kia Rio|2,Bob,Kia Rio", "unknown_header", "--rating"),
    "cars": ("Лада Веста|Москвич 3|УАЗ Патриот|Haval Jolion", "no_ratings", "import_cars"),
    "one-word cars": ("Kia|Fiat|Opel", "no_ratings", "import_cars"),
    "cars under a header": ("Car|Tesla Model 3|Opel Corsa|Mazda 6", "no_ratings", "import_cars"),
    "cars and facts": ("Car,Year,Price,Body|Kia Rio,2020,9000,Sedan", "no_ratings", "import_cars"),
    "films": (
        "movieId,title,genres|11,Heat (1995),Action|12,Casino (1995),Crime",
        "no_ratings",
        "import_cars",
    ),
    "exported cars": (
        "car,year,price,tags,link|Kia Rio,2020,9000,small,",
        "no_ratings",
        "import_cars",
    ),
    "dates either way": (
        "Date,Name,Car,Rating|1/6/2026,Ann,Kia,4|2/5/2026,Ann,Kia,1",
        "ambiguous_dates",
        "A2",
        "A3",
        "latest",
    ),
}


@pytest.mark.parametrize(("text", "expected"), ACCEPTED.values(), ids=ACCEPTED)
def test_sheet_is_imported_without_question(text, expected, create_csv, import_ratings):
    assert import_ratings(create_csv(text)) == expected


@pytest.mark.parametrize(
    ("text", "cited", "option", "expected"), QUESTIONED.values(), ids=QUESTIONED
)
def test_ambiguous_series_is_questioned_and_suggestion_works(
    text, cited, option, expected, create_csv, get_error_text, import_ratings
):
    message = get_error_text(path := create_csv(text))
    assert cited in message
    suggestion = re.findall(f"(?m)(?<=: ){option} .+$", message)
    assert import_ratings(path, *shlex.split(" ".join(suggestion))) == expected


@pytest.mark.parametrize("case", REJECTED.values(), ids=REJECTED)
def test_rejection_cites_cause(case, create_csv, get_import_error):
    text, code, *words = case
    error = get_import_error(create_csv(text))
    message = str(error)
    assert error.code == code
    assert [word for word in words if word not in message] == [], message


@pytest.mark.parametrize(
    ("name", "arguments", "count"),
    [
        ("words", "--word отлично=10 --word Плохо=2 --word 'Так себе=' --out-of 10", 3),
        ("only addresses", "--person Email", 1),
        ("an address among names", "--person Name", 6),
        ("only ids", "--person A", 1),
        ("rating first", "--rating A --person B --car C", 2),
        ("dates either way", "--ignore Date", 1),
    ],
)
def test_option_resolves_rejection(name, arguments, count, create_csv, import_ratings):
    assert len(import_ratings(create_csv(REJECTED[name][0]), *shlex.split(arguments))) == count


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ("How is the Kia Rio?|How is the Kia Ceed?", "Kia Rio|Kia Ceed"),
        ("Do you like the Ceed estate?|Do you like the Ceed?", "Ceed estate|Ceed"),
        ("1. Rate the Kia from 0 to 5|2. Rate the Mazda 3 from 0 to 5", "Kia|Mazda 3"),
        ("Оцените Лада Веста|Оцените ВАЗ 2107", "Лада Веста|ВАЗ 2107"),
        ("Как вам Лада Веста?|Как вам УАЗ?|Сколько вам лет?", "Лада Веста|УАЗ|"),
        ("Would you buy a Kia Rio?|Would you buy an Opel?", "Kia Rio|Opel"),
        ("I like the Kia Rio|I like the Kia Ceed", "Kia Rio|Kia Ceed"),
        ("Поставьте оценку «Лада Веста»|Поставьте оценку «УАЗ»", "Лада Веста|УАЗ"),
        ("HOW WOULD YOU RATE THE KIA RIO?|HOW WOULD YOU RATE THE LADA?", "KIA RIO|LADA"),
        ("Wie gefällt Ihnen der Kia?|Wie gefällt Ihnen der Opel?", "Kia|Opel"),
        ("Kia Rio rating|Lada rating", "Kia Rio|Lada"),
        ("Kia Rio (0-5)|Lada (0-5)", "Kia Rio|Lada"),
        ("Kia Rio: how is it?|Lada: how is it?", "Kia Rio|Lada"),
        ("Rating: Kia Rio|Rating: Kia Ceed", "Kia Rio|Kia Ceed"),
        (
            "Rate these - VW ID. Buzz|Rate these - VW ID.3|Rate these - Golf - GTI",
            "VW ID. Buzz|VW ID.3|Golf - GTI",
        ),
        (
            "Rate from 0 to 5.Mazda 3|Rate from 0 to 5.BMW 3.0|Rate from 0 to 5.2107",
            "Mazda 3|BMW 3.0|2107",
        ),
        ("VW ID.3|VW ID.4|VW ID. Buzz|Alfa Romeo - Giulia|Alfa Romeo - Mito", "||||"),
        ("Rate these [BMW X5 [E70]]|Rate these [up!]", "BMW X5 [E70]|up!"),
        ("BMW X5 [E70]|BMW X5 [F15]|Kia Rio|Kia Ceed|Audi Q5|Infiniti Q50", "|||||"),
        ("Audi Q5|Audi Q7|Kia / A|Kia / B|Lada 4x4|Honda e|Honda up", "||||||"),
        ("Ann the driver|Ludwig van Beek|Ludwig van Dam|The Beast|The Van", "||||"),
    ],
)
def test_shared_question_is_stripped_but_shared_make_is_not(headers, expected):
    assert extract_subjects(headers.split("|"), is_survey=False) == expected.split("|")


def test_random_grids_are_rarely_questioned(create_file):
    generator, question_count = random.Random(1), 0
    for _round in range(300):
        cars, people = generator.randint(3, 12), generator.randint(4, 20)
        choices = generator.choice([[1, 2, 3, 4, 5], [0, 1, 2, 2.5, 3, 3.5, 4, 4.5, 5, "", ""]])
        rows = [[f"P{n}", *generator.choices(choices, k=cars)] for n in range(people)]
        lines = [["Name", *(f"C{n}" for n in range(cars))], *rows]
        path = create_file("\n".join(",".join(map(str, line)) for line in lines))
        try:
            table = read_ratings(path)
        except UserError:
            question_count += 1
        else:
            assert len(table.scores) == sum(cell != "" for row in rows for cell in row[1:])
    assert question_count <= 3


QUALTRICS = (
    "ResponseId,Q1,Q2_1,Q2_2|Response ID,Your name,Rate - Kia Rio,Rate - Lada Vesta"
    "|R_1,Ann,5,2|R_2,Bob,3,"
)


@pytest.mark.parametrize(
    ("text", "code", "expected"),
    [
        ("Teilnehmer;Kia Rio;Lada Vesta|Ann;4;1|Bob;2;5", "ambiguous_layout", TWO),
        (
            "Fahrer;Wagen;Wertung|Ann;Kia Rio;4|Ann;Lada Vesta;1|Bob;Kia Rio;2|Bob;Lada Vesta;5",
            "unknown_header",
            TWO,
        ),
        (
            "Teilnehmer;Auto;Note|Ann;Kia Rio;4|Ann;Lada Vesta;1|Bob;Kia Rio;2|Bob;Lada Vesta;5",
            "unknown_header",
            TWO,
        ),
        ("Ort;Teilnehmer;Kia Rio;Lada Vesta|Ulm;Ann;4;1|Ulm;Bob;2;5", "unknown_header", TWO),
        (
            "Zeitstempel,Wie heißt du?,Autos [Kia Rio],Autos [Lada Vesta]" + STAMPED,
            "unknown_header",
            TWO,
        ),
        ("Name,Alter,Kia Rio,Lada Vesta|Ann,34,4,1|Bob,58,2,5", "possible_attribute", TWO),
        ("Name,Kia Rio,Lada Vesta|Ann,8,2|Bob,4,10", "off_scale", TWO),
        ("Name,Kia Rio,Lada Vesta|Ann,80,20|Bob,40,100", "off_scale", TWO),
        (QUALTRICS + "6", "off_scale", TWO),
    ],
)
def test_suggested_options_give_expected_ratings(
    text, code, expected, create_csv, get_import_error, import_ratings
):
    error = get_import_error(path := create_csv(text))
    assert error.code == code
    assert import_ratings(path, *extract_suggested_arguments(error)) == expected


@pytest.mark.parametrize(
    "text", [QUALTRICS + "6", GRID + "|Eve,45,2", "Name,Alter,Kia|Ann,34,4|Bob,58,2"]
)
def test_scale_is_not_suggested_without_evidence(text, create_csv, get_error_text):
    assert "--out-of" not in get_error_text(create_csv(text))


def test_qualtrics_codes_within_scale_are_reported(create_csv, run_command):
    assert "one too high" in run_command("import_ratings", create_csv(QUALTRICS + "4"))
