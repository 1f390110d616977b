"""The ratings that an import wrote, as one array: a million row images would be too slow.

An import gives all its ratings the same `rated_at`, by which undo tells them from later writes.
"""

from collections import defaultdict
from compression import zstd
from datetime import UTC
from typing import Any

import numpy as np
from django.db.models import Count, QuerySet, StringAgg, TextField, Value
from django.db.models.functions import Cast
from numpy.typing import NDArray

from ratings.constants import SCORE_SCALE
from ratings.db.batching import split_query_batches
from ratings.models import SCALED_SCORE, Rating

# Scores are in hundredths. The `previous` fields are set only where `is_overwrite` is.
UPSERT_DTYPE = np.dtype(
    [
        ("person_id", "<i8"),
        ("car_id", "<i8"),
        ("score", "<i2"),
        ("is_overwrite", "?"),
        ("previous", [("score", "<i2"), ("on_site", "?"), ("by_member", "?"), ("at", "<M8[us]")]),
    ]
)
PERSON_IDS_PER_QUERY = 500

type Upserts = NDArray[np.void]


def build_upserts(
    person_ids: NDArray[Any],
    car_ids: NDArray[Any],
    scores: NDArray[Any],
    is_overwrite: NDArray[np.bool_],
) -> Upserts:
    """Return the records of ratings about to be written, reading those that they overwrite."""
    upserts = np.zeros(len(scores), UPSERT_DTYPE)
    upserts["person_id"], upserts["car_id"], upserts["score"] = person_ids, car_ids, scores
    indices = np.flatnonzero(is_overwrite)
    indices = indices[person_ids[indices].argsort(kind="stable")]
    boundaries = np.flatnonzero(np.diff(person_ids[indices] // PERSON_IDS_PER_QUERY)) + 1
    for segment in filter(len, np.split(indices, boundaries)):
        stored = _load_previous_values(person_ids[segment[[0, -1]]].tolist())
        in_segment, in_stored = _match_pairs(upserts[segment], stored)
        upserts["is_overwrite"][segment[in_segment]] = True
        upserts["previous"][segment[in_segment]] = stored["previous"][in_stored]
    return upserts


def compress_upserts(upserts: Upserts) -> bytes:
    return zstd.compress(upserts.tobytes(), level=1)


def decompress_upserts(data: bytes | memoryview) -> Upserts:
    return np.frombuffer(zstd.decompress(data), UPSERT_DTYPE)


def find_unchanged_ratings(
    ratings: QuerySet[Rating], upserts: Upserts, rated_at: str
) -> NDArray[np.int64]:
    """Return, for each upsert, the id of its rating if that is still as written, or else 0."""
    rating_ids = np.zeros(len(upserts), np.int64)
    if len(upserts):
        written = ratings.filter(rated_at=rated_at, set_on_site=False, set_by_member=False)
        rows = written.values_list("pk", "person", "car", SCALED_SCORE).iterator(chunk_size=50_000)
        stored = np.fromiter(
            rows, [(name, "i8") for name in ("id", "person_id", "car_id", "score")]
        )
        in_upserts, in_stored = _match_pairs(upserts, stored)
        is_equal = upserts["score"][in_upserts] == stored["score"][in_stored]
        rating_ids[in_upserts] = stored["id"][in_stored] * is_equal
    return rating_ids


def revert_upserts(upserts: Upserts, rating_ids: NDArray[np.int64]) -> None:
    """Delete the ratings that `upserts` inserted, and restore those that they overwrote."""
    is_overwrite = upserts["is_overwrite"]
    for batch in split_query_batches(np.sort(rating_ids[~is_overwrite]).tolist()):
        Rating.objects.filter(pk__in=batch).delete()
    ids_by_values = defaultdict(list)
    previous = upserts["previous"][is_overwrite].tolist()
    for values, rating_id in zip(previous, rating_ids[is_overwrite].tolist(), strict=True):
        ids_by_values[values].append(rating_id)
    for (score, on_site, by_member, rated_at), ids in ids_by_values.items():
        for batch in split_query_batches(ids):
            Rating.objects.filter(pk__in=batch).update(
                score=f"{score / SCORE_SCALE:.2f}",
                set_on_site=on_site,
                set_by_member=by_member,
                rated_at=rated_at and rated_at.replace(tzinfo=UTC),
            )


def _load_previous_values(person_id_range: list[int]) -> Upserts:
    """Fetch one row for each distinct timestamp and flags: a row for each rating is far slower."""
    columns = (StringAgg(Cast(c, TextField()), Value(" ")) for c in ("person", "car", SCALED_SCORE))
    ratings = Rating.objects.filter(person__id__range=person_id_range)
    groups = ratings.values_list("set_on_site", "set_by_member", "rated_at").annotate(
        count=Count("*"), **dict(zip(("people", "cars", "scores"), columns, strict=True))
    )
    on_site, by_member, timestamps, counts, *texts = list(zip(*groups, strict=True)) or [()] * 7
    stored = np.zeros(sum(counts), UPSERT_DTYPE)
    previous = stored["previous"]
    arrays = (np.fromstring(" ".join(column), np.int64, sep=" ") for column in texts)
    stored["person_id"], stored["car_id"], previous["score"] = arrays
    naive = np.array([at and at.replace(tzinfo=None) for at in timestamps], "M8[us]")
    for name, values in ("on_site", on_site), ("by_member", by_member), ("at", naive):
        previous[name] = np.repeat(values, np.array(counts, np.int64))
    return stored


def _match_pairs(left: Upserts, right: Upserts) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the indices, in `left` and in `right`, of the (person, car) pairs that both hold."""
    stride = max(array["car_id"].max(initial=0) for array in (left, right)) + 1
    left_keys, right_keys = (
        array["person_id"] * stride + array["car_id"] for array in (left, right)
    )
    _keys, in_left, in_right = np.intersect1d(left_keys, right_keys, True, return_indices=True)
    return in_left, in_right
