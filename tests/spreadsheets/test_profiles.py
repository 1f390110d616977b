"""Answers are remembered by a sheet's headers."""

import pytest
from django.urls import reverse

from ratings.models import Car, ImportProfile
from tests.support.pages import get_page_text

HEADER = "Teilnehmer;Alter;Kia;Fiat"
JANUARY = f"{HEADER}|Ann;34;8;gut|Probe;1;1;1|Bob;58;4;10"
ANSWERS = [
    "--column",
    "Teilnehmer=person",
    "--ignore",
    "B",
    "--word",
    "gut=6",
    "--out-of",
    "10",
    "--ignore-rows",
    "3",
]


@pytest.fixture
def january_import(create_csv, import_ratings):
    assert len(import_ratings(create_csv(JANUARY), *ANSWERS)) == 4


def test_next_version_asks_nothing(january_import, create_csv, import_ratings):
    rows = "Eve;2;gut;2;10|Ann;34;8;gut;|Bob;58;4;10;|Probe;1;3;2;1"
    assert import_ratings(create_csv(f"February|{HEADER};Saab|{rows}")) == {
        ("Eve", "Kia", 3),
        ("Eve", "Fiat", 1),
        ("Eve", "Saab", 5),
    }


def test_report_lists_remembered_answers(january_import, create_csv, run_command):
    report = run_command("import_ratings", create_csv(JANUARY), "--dry-run")
    assert all(
        text in report for text in ["“Alter” → Left out", "“gut” → 6", "out of 10", "left out: 1"]
    )


def test_other_headers_use_no_profile(january_import, create_csv, import_ratings):
    assert import_ratings(create_csv("Name;Kia;Fiat|Joe;4;2")) == {
        ("Joe", "Kia", 4),
        ("Joe", "Fiat", 2),
    }


def test_option_overrides_profile_and_is_remembered(january_import, create_csv, import_ratings):
    assert import_ratings(path := create_csv(JANUARY), "--word", "gut=8") == {("Ann", "Fiat", 4)}
    assert import_ratings(path) == set()
    assert ImportProfile.objects.count() == 1


def test_forget_option_deletes_profile(create_csv, import_ratings):
    import_ratings(path := create_csv("Name,Kia|Ann,4"), "--out-of", "10")
    assert import_ratings(path, "--forget") == {("Ann", "Kia", 4)}
    assert not ImportProfile.objects.exists()


def test_dry_run_stores_no_profile(create_csv, import_ratings):
    import_ratings(create_csv(JANUARY), *ANSWERS, "--dry-run")
    assert not ImportProfile.objects.exists()


def test_organiser_sees_and_forgets_profile(
    january_import, admin_client, create_csv, get_import_error
):
    url = reverse("admin:ratings_importprofile_changelist")
    assert "“Teilnehmer” → Person" in get_page_text(admin_client.get(url, {"q": "alter"}))
    admin_client.post(url, {"action": "forget", "_selected_action": ImportProfile.objects.get().pk})
    assert get_import_error(create_csv(JANUARY)).code == "off_scale"


def test_remembered_scale_is_questioned_for_unrelated_list(
    create_csv, import_ratings, get_import_error
):
    import_ratings(create_csv("Name,Car,Rating|Ann,Kia,8"), "--out-of", "10")
    assert get_import_error(create_csv("Name,Car,Rating|Bob,Kia,4")).code == "scale"


@pytest.mark.parametrize("option", ["--out-of=10", "--offset=1"])
def test_remembered_scale_does_not_apply_to_export(
    option, create_csv, import_ratings, run_command, tmp_path
):
    import_ratings(create_csv("person,car,rating|Ann,Kia,6"), option)
    run_command("remove_sample")
    run_command("export_ratings", path := tmp_path / "export.csv")
    assert import_ratings(path) == set()


def test_ignored_row_is_told_from_its_namesake(create_csv, import_ratings):
    import_ratings(create_csv("Name,Kia|Ann,1|Ann,4"), "--ignore-rows", "2")
    assert import_ratings(create_csv("Name,Kia|Bob,2|Ann,1|Ann,5")) == {
        ("Bob", "Kia", 2),
        ("Ann", "Kia", 5),
    }


def test_encoding_is_remembered(create_file, import_ratings):
    import_ratings(create_file("Name,Kia\nZoë,4".encode("mac-roman")), "--encoding", "mac-roman")
    assert import_ratings(create_file("Name,Kia\nRené,3".encode("mac-roman"))) == {
        ("René", "Kia", 3)
    }


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("Car,Zelda,Yorick|Kia,8,4|Fiat,6,2", "--ignore Yorick --keep Zelda --out-of 10"),
        ("Zelda,Kia,8|Yorick,Kia,4", "--ignore-rows 2 --out-of 10"),
    ],
)
def test_profile_stores_no_person_name(text, arguments, create_csv, import_ratings):
    import_ratings(create_csv(text), *arguments.split())
    stored = str(ImportProfile.objects.values().get()).lower()
    assert "zelda" not in stored
    assert "yorick" not in stored


def test_car_roles_follow_reordered_columns(empty_site, create_csv, run_command):
    roles = [f"--column={text}" for text in ["Wagen=name", "Preis=price", "Sitze=specification"]]
    run_command("import_cars", create_csv("Wagen;Preis;Sitze|Kia Rio;9000;5"), *roles)
    run_command("import_cars", create_csv("Sitze;Wagen;Preis|4;Fiat 500;8000"))
    assert Car.objects.values_list("price", "specifications").get(name="Fiat 500") == (
        8000,
        [["Sitze", "4"]],
    )


def test_profile_matches_added_and_removed_columns(january_import, create_csv, import_ratings):
    assert import_ratings(create_csv("Teilnehmer;Alter;Kia;Saab;Opel|Eve;2;gut;2;10")) == {
        ("Eve", "Kia", 3),
        ("Eve", "Saab", 1),
        ("Eve", "Opel", 5),
    }


def test_shared_labels_alone_match_no_profile(create_csv, import_ratings):
    import_ratings(create_csv("Name,Email,Comment,Kia|Ann,a@example.com,Hi,8"), "--out-of", "10")
    path = create_csv("Name,Email,Comment,Fiat|Ann,a@example.com,Hi,4")
    assert import_ratings(path) == {("Ann", "Fiat", 4)}
