"""The Russian catalogue is complete, current and compiled. `make messages` updates it."""

import shutil
import subprocess
import sys

import pytest
from django.utils import translation

from tests.support.pages import get_page_text
from tests.support.sites import REPOSITORY_ROOT

CATALOGUE = "ratings/locale/ru/LC_MESSAGES/django"
SOURCES = [".python-version", "Makefile", "manage.py", "carsite", "ratings", "templates"]


def index_entries(file):
    return {
        (entry.msgctxt, entry.msgid, entry.msgid_plural): entry.msgstr or dict(entry.msgstr_plural)
        for entry in file
    }


@pytest.mark.system
def test_every_message_is_translated_and_compiled(tmp_path):
    import polib  # `make test` does not install it.

    for name in SOURCES:
        (shutil.copytree if (REPOSITORY_ROOT / name).is_dir() else shutil.copy)(
            REPOSITORY_ROOT / name, tmp_path / name
        )
    make = ["make", "messages", f"--assume-old={sys.prefix}/run.installed", f"VENV={sys.prefix}"]
    subprocess.run(make, cwd=tmp_path, check=True)

    extracted = polib.pofile(tmp_path / f"{CATALOGUE}.po")
    assert [entry.msgid for entry in extracted if not entry.translated()] == []
    assert index_entries(polib.pofile(REPOSITORY_ROOT / f"{CATALOGUE}.po")) == index_entries(
        extracted
    )
    assert index_entries(polib.mofile(str(REPOSITORY_ROOT / f"{CATALOGUE}.mo"))) == index_entries(
        extracted
    )


@pytest.mark.parametrize(
    ("count", "expected"), [(1, "1 оценка"), (3, "3 оценки"), (11, "11 оценок"), (21, "21 оценка")]
)
def test_russian_plurals(count, expected):
    with translation.override("ru"):
        phrase = translation.ngettext("%(count)s rating", "%(count)s ratings", count)
    assert phrase % {"count": count} == expected


def test_pages_admin_and_commands_are_translated(admin_client, run_command, settings, get_person):
    page = get_person("Вячеслав").get_absolute_url()
    assert "Most similar people" in admin_client.get(page, HTTP_ACCEPT_LANGUAGE="de").text
    russian = get_page_text(admin_client.get(page, HTTP_ACCEPT_LANGUAGE="ru-RU,en;q=0.5"))
    assert "6 общих машин, разница около полубалла" in russian
    form = admin_client.get("/admin/ratings/rating/add/", HTTP_ACCEPT_LANGUAGE="ru")
    assert "Добавление: оценка" in form.text
    settings.COMMAND_LANGUAGE = "ru"
    assert run_command("similar", "Вячеслав").startswith("Имя")
