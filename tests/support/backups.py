"""Helpers for the tests of backups and of the privacy log."""

from pathlib import Path
from zipfile import ZipFile

from django.apps import apps
from django.db import connection

from ratings.models import Neighbours, Person, Revision
from ratings.operations.backups import archive, restore


def dump_tables():
    return {
        model: list(model._default_manager.order_by("pk").values())
        for model in apps.get_models(include_auto_created=True)
        if model not in (Revision, Neighbours)
    }


def get_visible_names():
    return set(Person.objects.filter(hidden=False).values_list("name", flat=True))


def restore_file(file, **options):
    with archive.open_archive(file) as backup:
        return restore.restore_backup(backup, **options)


def extract_database(file):
    with ZipFile(file) as source:
        return Path(source.extract(archive.DATABASE_MEMBER, file.parent))


def destroy_database():
    """Overwrite the SQLite file's header, or drop the site's identity and rows on PostgreSQL."""
    if connection.vendor == "sqlite":
        connection.close()
        with Path(connection.settings_dict["NAME"]).open("r+b") as file:
            file.write(b"damage" * 100)
    else:
        tables = set(connection.introspection.table_names()) - {"django_migrations"}
        with connection.cursor() as cursor:
            cursor.execute(f"TRUNCATE {', '.join(tables)} RESTART IDENTITY")
            cursor.execute("UPDATE django_migrations SET applied = clock_timestamp()")
