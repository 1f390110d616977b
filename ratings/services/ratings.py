"""Changes to ratings that are made on the site. A later import keeps them."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import chain
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from ratings.constants import SCORE_SCALE
from ratings.db.batching import split_query_batches
from ratings.exceptions import UserError
from ratings.models import Car, ClearedRating, Person, Rating
from ratings.services import privacy

# Raw SQL, because `bulk_create` spends most of its time building model instances.
# SQLite's grammar requires the WHERE clause.
UPSERT_RATINGS = f"""
    INSERT INTO ratings_rating (person_id, car_id, score, set_on_site, set_by_member, rated_at)
    SELECT column1, column2, column3 / {SCORE_SCALE}.0, true, %s, %s
    FROM ({{values}}) AS batch WHERE true
    ON CONFLICT (person_id, car_id) DO UPDATE SET
        score = excluded.score, set_on_site = true, rated_at = excluded.rated_at,
        set_by_member = ratings_rating.set_by_member OR excluded.set_by_member
"""
MATCHES_PAIR = "(person_id, car_id) IN (SELECT column1, column2 FROM ({values}) AS batch)"


@transaction.atomic
def set_scores(scores: Mapping[tuple[int, int], int | None], *, by_member: bool) -> None:
    """Store each (person id, car id) pair's score, in hundredths; None clears the rating."""
    # In a fixed order, so that concurrent batches cannot deadlock.
    rows = sorted((*pair, score) for pair, score in scores.items() if score is not None)
    cleared_pairs = [pair for pair, score in scores.items() if score is None]
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    with connection.cursor() as cursor:
        for batch in split_query_batches(rows, 3):
            cursor.execute(*_bind_rows(UPSERT_RATINGS, batch, by_member, now))
            cursor.execute(
                *_bind_rows(f"DELETE FROM ratings_clearedrating WHERE {MATCHES_PAIR}", batch)
            )
        for pairs in split_query_batches(cleared_pairs, 2):
            cursor.execute(
                *_bind_rows(f"SELECT id FROM ratings_rating WHERE {MATCHES_PAIR}", pairs)
            )
            if rating_ids := [pk for (pk,) in cursor.fetchall()]:
                clear_ratings(Rating.objects.filter(pk__in=rating_ids))


def set_score(person: Person, car: Car, score: Decimal | None, *, by_member: bool) -> None:
    """Store one `score`, in points; None clears the rating."""
    scaled_score = None if score is None else int(score * SCORE_SCALE)
    set_scores({(person.pk, car.pk): scaled_score}, by_member=by_member)


def set_note(person: Person, car: Car, note: str) -> None:
    """Store a member's `note`, which also marks the rating as set by them."""
    ratings = Rating.objects.filter(person=person, car=car)
    if note and not ratings.exists():
        message = _("Rate the car first: a note goes with a rating.")
        raise UserError(message, code="note_without_rating")
    changed = ratings.exclude(note=note)
    privacy.record_note_withdrawal(changed)
    changed.update(note=note, set_on_site=True, set_by_member=True)


@transaction.atomic
def save_rating(rating: Rating) -> None:
    """Save the organiser's `rating`: new, edited, or moved to another person or car."""
    old = Rating.objects.filter(pk=rating.pk).first()
    is_moved = old and (old.person_id, old.car_id) != (rating.person_id, rating.car_id)
    privacy.record_note_withdrawal(Rating.objects.filter(pk=rating.pk).exclude(note=rating.note))
    if not old:
        rating.pk = None
    elif old.person_id != rating.person_id:
        rating.note = ""
    if is_moved:
        _record_cleared_ratings(Rating.objects.filter(pk=rating.pk))
    if not old or is_moved or old.score != rating.score:
        rating.score += 0  # Turns -0 into 0.
        rating.set_on_site, rating.set_by_member, rating.rated_at = True, False, timezone.now()
    rating.save()
    ClearedRating.objects.filter(person=rating.person_id, car=rating.car_id).delete()


@transaction.atomic
def clear_ratings(ratings: QuerySet[Rating]) -> None:
    _record_cleared_ratings(ratings)
    privacy.record_note_withdrawal(ratings)
    ratings.delete()


def _record_cleared_ratings(ratings: QuerySet[Rating]) -> None:
    """Use one statement, for up to millions of rows. SQLite's grammar requires the WHERE."""
    pairs, parameters = ratings.order_by().values("person", "car").query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {ClearedRating._meta.db_table} (person_id, car_id) "
            f"SELECT * FROM ({pairs}) AS pairs WHERE true ON CONFLICT DO NOTHING",
            parameters,
        )


def _bind_rows(sql: str, rows: Sequence[Sequence[int]], *leading: Any) -> tuple[str, list[Any]]:
    """Return `sql` with a VALUES list for `rows`, and its parameters, `leading` first."""
    placeholders = ",".join([f"({','.join(['%s'] * len(rows[0]))})"] * len(rows))
    return sql.format(values=f"VALUES {placeholders}"), [*leading, *chain.from_iterable(rows)]
