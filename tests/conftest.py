"""Fixtures for the whole suite. Every test database starts with the article's data."""

import io
import os
from decimal import Decimal
from io import StringIO

import pytest
from django.conf import settings
from django.core.management import call_command
from django.test import Client
from django.utils import translation
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from PIL import Image

from ratings.accounts.services import create_member
from ratings.models import Car, Person, Rating
from ratings.services.cars import set_attributes
from tests.support.pages import PASSWORD

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(scope="session")
def django_db_modify_db_settings(tmp_path_factory):
    """Use a file, so that threads and subprocesses share the database as in production."""
    database = settings.DATABASES["default"]
    if database["ENGINE"].endswith("sqlite3"):
        database["TEST"]["NAME"] = str(tmp_path_factory.mktemp("data") / "carsite.sqlite3")
    else:
        database["TEST"]["NAME"] = f"test_carsite_{os.getpid()}"


@pytest.fixture(autouse=True)
def default_settings(settings, tmp_path_factory):
    """A local site with CARSITE_PUBLIC, in English, with a temporary data directory."""
    settings.SITE_URL, settings.SITE_IS_PUBLIC = "", True
    settings.COMMAND_LANGUAGE = "en"
    translation.activate("en")  # A request leaves its language active in the thread.
    settings.DATA_DIR = tmp_path_factory.mktemp("site")
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    settings.WHITENOISE_AUTOREFRESH = True


@pytest.fixture
def private_site(settings):
    settings.SITE_URL, settings.SITE_IS_PUBLIC = "http://testserver", False


@pytest.fixture
def local_site(settings):
    """The default settings, under which anonymous visitors need the key."""
    settings.SITE_URL, settings.SITE_IS_PUBLIC = "", False


@pytest.fixture
def empty_site(db):
    """A site without the article's data."""
    Person.objects.all().delete()
    Car.objects.all().delete()


@pytest.fixture
def create_ratings(db):
    """`create_ratings("Ann", Kia=4.5)` also creates missing records, and returns the person."""

    def store_ratings(name, /, **scores):
        person, _ = Person.objects.get_or_create(name=name)
        for car_name, score in scores.items():
            car, _ = Car.objects.get_or_create(name=car_name)
            Rating.objects.update_or_create(
                person=person, car=car, defaults={"score": Decimal(str(score))}
            )
        return person

    return store_ratings


@pytest.fixture
def get_person(db):
    return lambda name: Person.objects.get(name=name)


@pytest.fixture
def create_member_client(db):
    """Return a client that is signed in as a new member, available as `client.person`."""

    def create_client(name):
        client, user = Client(), create_member(name, PASSWORD)
        client.force_login(user)
        client.person = user.person
        return client

    return create_client


@pytest.fixture
def run_command(db):
    """Runs a command and returns its standard output."""

    def capture_output(*arguments):
        output = StringIO()
        call_command(*map(str, arguments), stdout=output)
        return output.getvalue()

    return capture_output


@pytest.fixture
def create_car(db):
    """`create_car("Kia", price=9000, tags=["small"])` returns the car with those attributes."""

    def create_with_attributes(name, **attributes):
        instance, _ = Car.objects.get_or_create(name=name)
        set_attributes(instance, **attributes)
        return instance

    return create_with_attributes


@pytest.fixture
def create_image():
    """A file whose left half is red and whose right half is blue."""

    def draw_image(image_format="JPEG", size=(400, 200), mode="RGB", **options):
        image = Image.new("RGB", size, "blue")
        image.paste("red", (0, 0, size[0] // 2, size[1]))
        file = io.BytesIO()
        image.convert(mode).save(file, image_format, **options)
        file.seek(0)
        file.name = f"photo.{image_format.lower()}"
        return file

    return draw_image
