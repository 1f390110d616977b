"""Loading model instances whose order was computed outside the database."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from django.db.models import Model, QuerySet
from numpy.typing import NDArray


def load_objects[M: Model](queryset: QuerySet[M], ids: Iterable[int]) -> dict[int, M]:
    """Map each of `ids` that `queryset` still holds to its instance, in the order of `ids`."""
    ids = list(map(int, ids))
    instances = queryset.order_by().in_bulk(ids)
    return {pk: instances[pk] for pk in ids if pk in instances}


@dataclass(frozen=True)
class OrderedObjects[M: Model]:
    """The instances of `queryset` with these `ids`, in order, for `Paginator`.

    A slice loads only its own instances. Each array of `annotations` is parallel to `ids`, and
    sets the attribute of its name on each instance, as `QuerySet.annotate` does.
    """

    queryset: QuerySet[M]
    ids: NDArray[np.int64]
    annotations: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, indices: slice) -> list[M]:
        ids = self.ids[indices].tolist()
        instances = load_objects(self.queryset, ids)
        for name, values in self.annotations.items():
            for pk, value in zip(ids, values[indices].tolist(), strict=True):
                if pk in instances:
                    setattr(instances[pk], name, value)
        return list(instances.values())
