"""Apart from 0004, because PostgreSQL will not alter a table whose rows have just changed."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from ratings.utils import names


def fill(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """Names also lose their direction controls, and their search keys the style of quotes."""
    with editor.connection.cursor() as cursor:
        cursor.execute("UPDATE ratings_rating SET set_on_site = true WHERE set_by_member")
        for table in ("ratings_person", "ratings_car"):
            cursor.execute(f"SELECT name, id FROM {table}")
            rows = [
                (
                    names.normalize_whitespace(name),
                    names.build_search_key(name),
                    names.build_sort_key(name),
                    pk,
                )
                for name, pk in cursor.fetchall()
            ]
            change = f"UPDATE {table} SET name = %s, search = %s, sort = %s WHERE id = %s"
            cursor.executemany(change, rows)


class Migration(migrations.Migration):
    dependencies = [("ratings", "0004_club_cars_and_memory")]
    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
