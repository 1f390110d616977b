"""The exports. Each generator yields a header, and then the rows."""

from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from typing import Any

import numpy as np
from django.db.models import Case, FloatField, Value, When
from django.db.models.functions import Cast

from ratings import similarity, snapshot
from ratings.engine import measures
from ratings.models import Car, Person, Rating
from ratings.spreadsheets.options import CARS_HEADER, RATINGS_HEADER, SPECIFICATION_PREFIX
from ratings.utils import prices
from ratings.utils.progress import ProgressCallback, ignore_progress

type RowGenerator = Generator[Sequence[Any]]
type Export = Callable[[ProgressCallback], RowGenerator]

FETCH_ROW_COUNT = 5000


def generate_rating_rows(progress: ProgressCallback) -> RowGenerator:
    """Yield everyone's ratings from one query, with a `hidden` column if anyone in it is hidden."""
    total = Rating.objects.count() if progress is not ignore_progress else 0
    has_hidden = Rating.objects.filter(person__in=Person.objects.filter(hidden=True)).exists()
    yield [*RATINGS_HEADER, "hidden"] if has_hidden else RATINGS_HEADER
    # Without the column, omit anyone who hid since the check, so that no import reveals them.
    ratings = Rating.objects.all() if has_hidden else Rating.objects.filter(person__hidden=False)
    hidden = [Case(When(person__hidden=True, then=Value("yes")))] if has_hidden else []
    rows = ratings.order_by("person_id", "car_id").values_list(
        "person__name", "car__name", Cast("score", FloatField()), *hidden
    )
    for index, row in enumerate(rows.iterator(FETCH_ROW_COUNT)):
        if not index % FETCH_ROW_COUNT:
            progress(index, total)
        yield row


def generate_neighbour_rows(progress: ProgressCallback) -> RowGenerator:
    """`progress` runs twice: while everyone is compared, and while the lists are written."""
    yield ["person", "rank", "neighbour", "match", "euclidean", "shared"]
    batches = similarity.iter_neighbour_batches(snapshot.get_matrix(), progress)
    # Read after the search, so that everyone in the lists has a name.
    names = dict(Person.objects.exclude_hidden().order_by().values_list("pk", "name"))
    done_count = 0
    for person_ids, lengths, entries in batches:
        rows, ranks = np.nonzero(np.arange(similarity.DEFAULT_NEIGHBOUR_COUNT) < lengths[:, None])
        neighbours: Any = entries[rows, ranks]
        overlap_counts = neighbours["shared"]
        scores = neighbours["match"], measures.compute_euclidean(overlap_counts, neighbours["ssd"])
        columns = person_ids[rows], ranks + 1, neighbours["person"], *scores, overlap_counts
        for person_id, rank, neighbour_id, *values in zip(
            *(np.asarray(column).tolist() for column in columns), strict=True
        ):
            if person_id in names and neighbour_id in names:
                yield names[person_id], rank, names[neighbour_id], *values
        progress(done_count := done_count + len(person_ids), len(names))


def generate_car_rows(progress: ProgressCallback) -> RowGenerator:
    """Columns for external ids and specifications follow, if any car has them."""
    tags = fetch_tags_by_car()
    cars = Car.objects.values_list(
        "pk", "name", "year", "price", "link", "external_id", "specifications", named=True
    )
    id_count = int(any(car.external_id for car in cars))
    labels = dict.fromkeys(label for car in cars for label, _text in car.specifications)
    yield [
        *CARS_HEADER,
        *["external_id"][:id_count],
        *(SPECIFICATION_PREFIX + label for label in labels),
    ]
    for index, car in enumerate(cars):
        progress(index, len(cars))
        price = None if car.price is None else prices.quantize_price(car.price)
        optional = [*[car.external_id][:id_count], *map(dict(car.specifications).get, labels)]
        yield (
            car.name,
            car.year,
            price,
            ", ".join(tags[car.pk]) or None,
            car.link or None,
            *optional,
        )


def fetch_tags_by_car() -> dict[int, list[str]]:
    tags = defaultdict(list)
    for car_id, tag in Car.tags.through.objects.order_by("tag__sort", "tag__key").values_list(
        "car", "tag__name"
    ):
        tags[car_id].append(tag)
    return tags
