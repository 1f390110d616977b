"""Triggers that keep `Revision` current. Signals would miss bulk operations and raw SQL.

SQLite drops a table's triggers whenever a migration rebuilds it, so no migration creates them:
they are removed before any migration runs, and installed again afterwards.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.db import connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper as Database

from ratings.models.computed import Revision

FLAGS_TOPIC, MODEL_TOPIC = Revision.PERSON_FLAGS, Revision.MODEL_INPUTS
MODEL_TABLES = ["ratings_car_tags", "ratings_fittedweights"]
EVENTS = ["INSERT", "UPDATE", "DELETE"]
# With 40-bit tokens, the sum over millions of topics still fits a bigint.
TOKEN_RANGE = 2**40


class RowTrigger(NamedTuple):
    event: str
    condition: str
    # For each changed topic, SQL for the topic and for the only rater concerned, or NULL.
    changes: list[str]


OLD_RATING, NEW_RATING = "OLD.car_id, OLD.person_id", "NEW.car_id, NEW.person_id"
FLAGS_CHANGE = f"{FLAGS_TOPIC}, NULL"
# REPLACE deletes a conflicting row without firing a trigger, so that row is looked up beforehand.
REPLACED_CAR = "SELECT car_id FROM ratings_rating WHERE id = NEW.id"
SQLITE_TRIGGERS = [
    RowTrigger("AFTER INSERT ON ratings_rating", "1", [NEW_RATING]),
    RowTrigger("AFTER DELETE ON ratings_rating", "1", [OLD_RATING]),
    RowTrigger(
        "AFTER UPDATE ON ratings_rating",
        "(OLD.person_id, OLD.car_id) = (NEW.person_id, NEW.car_id) AND OLD.score != NEW.score",
        [NEW_RATING],
    ),
    RowTrigger(
        "AFTER UPDATE ON ratings_rating",
        "(OLD.person_id, OLD.car_id) != (NEW.person_id, NEW.car_id)",
        [OLD_RATING, NEW_RATING],
    ),
    RowTrigger(
        "BEFORE INSERT ON ratings_rating",
        f"NEW.id != -1 AND EXISTS ({REPLACED_CAR})",
        [f"({REPLACED_CAR}), NULL"],
    ),
    RowTrigger(
        "BEFORE UPDATE ON ratings_rating",
        f"NEW.id != OLD.id AND EXISTS ({REPLACED_CAR})",
        [f"({REPLACED_CAR}), NULL"],
    ),
    RowTrigger(
        "BEFORE INSERT ON ratings_person",
        "NEW.hidden OR NEW.is_sample"
        " OR (SELECT hidden OR is_sample FROM ratings_person WHERE id = NEW.id)",
        [FLAGS_CHANGE],
    ),
    RowTrigger(
        "AFTER UPDATE ON ratings_person",
        "(OLD.hidden, OLD.is_sample) != (NEW.hidden, NEW.is_sample)",
        [FLAGS_CHANGE],
    ),
    RowTrigger("AFTER DELETE ON ratings_person", "OLD.hidden OR OLD.is_sample", [FLAGS_CHANGE]),
    *(
        RowTrigger(f"AFTER {event} ON {table}", "1", [f"{MODEL_TOPIC}, NULL"])
        for table in MODEL_TABLES
        for event in EVENTS
    ),
]
# An upsert, because the outer statement's OR IGNORE would override an OR REPLACE here.
SQLITE_REVISE = f"""
    INSERT INTO ratings_revision (id, topic, rater, token)
    VALUES ({{topic}}, {{change}}, random() & {TOKEN_RANGE - 1})
    ON CONFLICT (id) DO UPDATE SET previous = token, token = excluded.token, rater = excluded.rater;
"""

OLD, NEW = "OLD TABLE AS old_rows", "NEW TABLE AS new_rows"
CHANGED_ROWS = """(
    SELECT {0} FROM (SELECT {0} FROM old_rows UNION ALL SELECT {0} FROM new_rows) AS both_rows
    GROUP BY {0} HAVING count(*) = 1
) AS changed"""
CAR_TOPICS = """
    SELECT car_id, CASE WHEN min(person_id) = max(person_id) THEN min(person_id) END
    FROM {} GROUP BY car_id
"""
FLAG_TOPICS = f"SELECT DISTINCT {FLAGS_TOPIC}, NULL::bigint FROM {{}} WHERE hidden OR is_sample"
# For each event, a query for the changed topics, each with its only rater or NULL.
POSTGRESQL_TRIGGERS = {
    f"INSERT ON ratings_rating REFERENCING {NEW}": CAR_TOPICS.format("new_rows"),
    f"DELETE ON ratings_rating REFERENCING {OLD}": CAR_TOPICS.format("old_rows"),
    f"UPDATE ON ratings_rating REFERENCING {OLD} {NEW}": CAR_TOPICS.format(
        CHANGED_ROWS.format("person_id, car_id, score")
    ),
    "TRUNCATE ON ratings_rating": "SELECT DISTINCT topic, NULL::bigint FROM ratings_revision",
    f"INSERT ON ratings_person REFERENCING {NEW}": FLAG_TOPICS.format("new_rows"),
    f"DELETE ON ratings_person REFERENCING {OLD}": FLAG_TOPICS.format("old_rows"),
    f"UPDATE ON ratings_person REFERENCING {OLD} {NEW}": FLAG_TOPICS.format(
        CHANGED_ROWS.format("id, hidden, is_sample")
    ),
    **{
        f"{' OR '.join(EVENTS)} OR TRUNCATE ON {table}": f"SELECT {MODEL_TOPIC}, NULL::bigint"
        for table in MODEL_TABLES
    },
}
# Rows locked by another transaction are left for a later one to delete. No writer waits here, so
# a long import does not block members, and there can be no deadlock.
POSTGRESQL_REVISE = f"""BEGIN
    WITH changes (topic, rater) AS ({{changes}}),
    replaced AS (
        DELETE FROM ratings_revision WHERE id = ANY(ARRAY(
            SELECT id FROM ratings_revision WHERE topic = ANY(ARRAY(SELECT topic FROM changes))
            FOR UPDATE SKIP LOCKED
        )) RETURNING topic, token
    )
    INSERT INTO ratings_revision (topic, rater, token, previous)
    SELECT topic, rater, floor(random() * {TOKEN_RANGE}), sum(token)
    FROM changes LEFT JOIN replaced USING (topic) GROUP BY topic, rater;
    RETURN NULL;
END"""
ALL_TOPICS = f"SELECT id FROM ratings_car UNION SELECT {FLAGS_TOPIC} UNION SELECT {MODEL_TOPIC}"


def install_triggers(database: Database) -> None:
    """Also renew every revision, because changes made without the triggers are unknown."""
    generate_sql = _generate_sqlite_sql if database.vendor == "sqlite" else _generate_postgresql_sql
    with transaction.atomic(database.alias), database.cursor() as cursor:
        remove_triggers(database)
        for statement in generate_sql():
            cursor.execute(statement)
        renew_revisions(database)


def renew_revisions(database: Database) -> None:
    """Give every topic a revision that no process has seen."""
    values = f"(topic, token) SELECT id, floor(random() * {TOKEN_RANGE})"
    if database.vendor == "sqlite":
        values = f"(id, topic, token) SELECT id, id, random() & {TOKEN_RANGE - 1}"
    with database.cursor() as cursor:
        cursor.execute("DELETE FROM ratings_revision")
        cursor.execute(f"INSERT INTO ratings_revision {values} FROM ({ALL_TOPICS}) AS topics")


def remove_triggers(database: Database) -> None:
    if database.vendor == "sqlite":
        query = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND name GLOB 'revise_*'"
        drop_statement = "DROP TRIGGER {}"
    else:
        query = "SELECT proname FROM pg_proc WHERE proname ~ '^revise_[0-9]+$'"
        query += " AND pg_function_is_visible(oid)"
        drop_statement = "DROP FUNCTION {} CASCADE"
    with database.cursor() as cursor:
        cursor.execute(query)
        for (name,) in cursor.fetchall():
            cursor.execute(drop_statement.format(name))


def handle_pre_migrate(using: str, plan: Any = (), **_signal: Any) -> None:
    if plan:
        remove_triggers(connections[using])


def handle_post_migrate(using: str, **_signal: Any) -> None:
    """A database at the schema of 0.1.0 lacks `MODEL_TABLES`, and has that release's triggers."""
    database = connections[using]
    if set(MODEL_TABLES) <= set(database.introspection.table_names()):
        install_triggers(database)


def _generate_sqlite_sql() -> Iterator[str]:
    for number, (event, condition, changes) in enumerate(SQLITE_TRIGGERS):
        body = "".join(
            SQLITE_REVISE.format(topic=change.rpartition(",")[0], change=change)
            for change in changes
        )
        yield f"CREATE TRIGGER revise_{number} {event} WHEN {condition} BEGIN {body} END"


def _generate_postgresql_sql() -> Iterator[str]:
    for number, (event, changes) in enumerate(POSTGRESQL_TRIGGERS.items()):
        name, body = f"revise_{number}", POSTGRESQL_REVISE.format(changes=changes)
        yield f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $${body}$$"
        yield f"CREATE TRIGGER {name} AFTER {event} EXECUTE FUNCTION {name}()"
