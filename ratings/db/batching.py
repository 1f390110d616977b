"""Splitting long value lists to fit the database's limit on query parameters."""

from collections.abc import Iterable, Iterator
from itertools import batched

from django.db import connection


def split_query_batches[T](items: Iterable[T], width: int = 1) -> Iterator[tuple[T, ...]]:
    """Yield batches of `items`, each item using `width` parameters; 99 are left for others."""
    limit = min(connection.features.max_query_params or 2**15, 2**15) - 99
    return batched(items, limit // width, strict=False)
