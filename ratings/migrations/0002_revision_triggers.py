"""Triggers that keep `Revision` current. Signals would miss bulk operations and raw SQL.

From 0004 on, ratings/models/triggers.py has them instead.
"""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

WHO_IS_HIDDEN, WHO_IS_LISTED = "0", "-1"
# Forty bits: the sum over millions of topics still fits a bigint.
TOKENS = 2**40

# Name: the event, the rows it concerns, and the topics that it changes.
SQLITE_TRIGGERS = {
    "rating_added": ("INSERT ON ratings_rating", "1", ["NEW.car_id"]),
    "rating_changed": (
        "UPDATE ON ratings_rating",
        "(OLD.person_id, OLD.car_id, OLD.score) != (NEW.person_id, NEW.car_id, NEW.score)",
        ["OLD.car_id", "NEW.car_id"],
    ),
    "rating_removed": ("DELETE ON ratings_rating", "1", ["OLD.car_id"]),
    "person_added": ("INSERT ON ratings_person", "1", [WHO_IS_LISTED]),
    "person_added_hidden": ("INSERT ON ratings_person", "NEW.hidden", [WHO_IS_HIDDEN]),
    "person_renamed": ("UPDATE ON ratings_person", "OLD.search != NEW.search", [WHO_IS_LISTED]),
    "person_hidden": (
        "UPDATE ON ratings_person",
        "OLD.hidden != NEW.hidden",
        [WHO_IS_HIDDEN, WHO_IS_LISTED],
    ),
    "person_removed": ("DELETE ON ratings_person", "1", [WHO_IS_LISTED]),
    "person_removed_hidden": ("DELETE ON ratings_person", "OLD.hidden", [WHO_IS_HIDDEN]),
}
# An upsert, because a statement's own OR IGNORE would override OR REPLACE in here.
SQLITE_REVISE = f"""
    INSERT INTO ratings_revision (id, topic, token)
    VALUES ({{topic}}, {{topic}}, random() & {TOKENS - 1})
    ON CONFLICT (id) DO UPDATE SET token = excluded.token;
"""

# Name: the event, its transition tables, and a query for the topics that it changed.
BOTH = "REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows"
POSTGRESQL_TRIGGERS = {
    "rating_added": (
        "INSERT ON ratings_rating",
        "REFERENCING NEW TABLE AS new_rows",
        "SELECT DISTINCT car_id FROM new_rows",
    ),
    "rating_changed": (
        "UPDATE ON ratings_rating",
        BOTH,
        """SELECT DISTINCT car_id FROM (
               SELECT person_id, car_id, score FROM old_rows
               UNION ALL SELECT person_id, car_id, score FROM new_rows
           ) AS rows GROUP BY person_id, car_id, score HAVING count(*) = 1""",
    ),
    "rating_removed": (
        "DELETE ON ratings_rating",
        "REFERENCING OLD TABLE AS old_rows",
        "SELECT DISTINCT car_id FROM old_rows",
    ),
    "ratings_emptied": (
        "TRUNCATE ON ratings_rating",
        "",
        "SELECT DISTINCT topic FROM ratings_revision",
    ),
    "person_added": (
        "INSERT ON ratings_person",
        "REFERENCING NEW TABLE AS new_rows",
        f"""SELECT {WHO_IS_LISTED} FROM new_rows
            UNION SELECT {WHO_IS_HIDDEN} FROM new_rows WHERE hidden""",
    ),
    "person_changed": (
        "UPDATE ON ratings_person",
        BOTH,
        f"""SELECT {WHO_IS_LISTED} FROM (
                SELECT id, search, hidden FROM new_rows
                EXCEPT SELECT id, search, hidden FROM old_rows
            ) AS changed
            UNION SELECT {WHO_IS_HIDDEN} FROM (
                SELECT id, hidden FROM new_rows EXCEPT SELECT id, hidden FROM old_rows
            ) AS changed""",
    ),
    "person_removed": (
        "DELETE ON ratings_person",
        "REFERENCING OLD TABLE AS old_rows",
        f"""SELECT {WHO_IS_LISTED} FROM old_rows
            UNION SELECT {WHO_IS_HIDDEN} FROM old_rows WHERE hidden""",
    ),
}
# Tokens that another transaction holds stay for a later one to clear. No writer ever waits
# here, so a long import does not block members, and there is no lock order to get wrong.
POSTGRESQL_REVISE = f"""
    DECLARE topics bigint[] := ARRAY({{topics}});
    BEGIN
        DELETE FROM ratings_revision WHERE id = ANY(ARRAY(
            SELECT id FROM ratings_revision WHERE topic = ANY(topics) FOR UPDATE SKIP LOCKED
        ));
        INSERT INTO ratings_revision (topic, token)
        SELECT topic, floor(random() * {TOKENS}) FROM unnest(topics) AS topic;
        RETURN NULL;
    END
"""


def create_triggers(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    if editor.connection.vendor == "sqlite":
        for name, (event, condition, topics) in SQLITE_TRIGGERS.items():
            body = "".join(SQLITE_REVISE.format(topic=topic) for topic in topics)
            editor.execute(f"CREATE TRIGGER {name} AFTER {event} WHEN {condition} BEGIN {body} END")
        return
    for name, (event, tables, query) in POSTGRESQL_TRIGGERS.items():
        body = POSTGRESQL_REVISE.format(topics=query)
        editor.execute(f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $${body}$$")
        editor.execute(f"CREATE TRIGGER {name} AFTER {event} {tables} EXECUTE FUNCTION {name}()")


def drop_triggers(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    if editor.connection.vendor == "sqlite":
        for name in SQLITE_TRIGGERS:
            editor.execute(f"DROP TRIGGER {name}")
        return
    for name in POSTGRESQL_TRIGGERS:
        editor.execute(f"DROP FUNCTION {name} CASCADE")


class Migration(migrations.Migration):
    dependencies = [("ratings", "0001_initial")]
    operations = [migrations.RunPython(create_triggers, drop_triggers)]
