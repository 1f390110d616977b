"""Looks up a sheet's names in the database."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from django.db.models import Exists, OuterRef, Q
from numpy.typing import NDArray

from ratings.db.batching import split_query_batches
from ratings.models import Car, NameAlias, Person, Rating
from ratings.services import aliases, sample_data
from ratings.utils import names
from ratings.utils.fuzzy_matching import FuzzyIndex, split_tokens

MISSING_ID = -1
MODELS: dict[str, type[Person | Car]] = {"person": Person, "car": Car}
# With more keys than this, a table scan may be faster than lookups by index.
MAX_INDEXED_KEY_COUNT = 1000
MIN_NEAR_SIMILARITY = 85
MAX_NEAR_COMPARISON_COUNT = 5_000_000


class NameLookupResult(NamedTuple):
    id: int = MISSING_ID
    name: str = ""
    # A sample person or a self-registered member: the name does not prove the identity.
    is_unverified: bool = False
    alias: NameAlias | None = None
    # `alias` is a name that such a member chose and then gave up.
    is_unverified_alias: bool = False
    # An earlier import gave this name a suffix, to separate it from a namesake.
    has_suffix: bool = False


def look_up_names(
    role: str, raw_names: Sequence[str], occurrences: Sequence[int], exclude_sample: bool
) -> list[NameLookupResult]:
    """With `exclude_sample`, the result is what it will be once the sample data is removed."""
    sample = sample_data.get_sample_people() if role == "person" else sample_data.get_sample_cars()
    excluded_ids = set(sample.values_list("pk", flat=True) if exclude_sample else ())
    keys = list(map(names.normalize_name, raw_names))
    rows = fetch_rows(role, "key", keys)
    stored = {key: (pk, name) for key, pk, name in rows if pk not in excluded_ids}
    alias_by_index = {
        index: alias
        for index, alias in aliases.find_aliases(MODELS[role], raw_names, occurrences).items()
        if (alias.person_id or alias.car_id) not in excluded_ids
    }
    unverified = Person.objects.filter(Q(is_sample=True) | Q(is_self_registered=True)).order_by()
    unverified_ids = set(unverified.values_list("pk", flat=True)) if role == "person" else set()
    # Those among them who were renamed, and for whom no import has stored a rating.
    imported = Rating.objects.filter(person=OuterRef("pk"), set_on_site=False)
    renamed = unverified.filter(~Exists(imported), pk__in=NameAlias.objects.values("person"))
    renamed_ids = set(renamed.values_list("pk", flat=True)) if alias_by_index else set()
    suffixed_ids = set(
        NameAlias.objects.filter(reason=NameAlias.Reason.SEPARATED).values_list(role, flat=True)
    )
    results = []
    for index, key in enumerate(keys):
        (pk, name), alias = stored.get(key, (MISSING_ID, "")), alias_by_index.get(index)
        is_unverified_alias = bool(alias and pk == MISSING_ID and alias.person_id in renamed_ids)
        results.append(
            NameLookupResult(
                pk, name, pk in unverified_ids, alias, is_unverified_alias, pk in suffixed_ids
            )
        )
    return results


def find_existing_names(role: str, texts: Sequence[str]) -> NDArray[np.bool_]:
    """Return a mask of the `texts` that name a record of `role`, or did before a change.

    For the role `external_id`, return those that identify a car, as its id or as its name.
    """
    texts = list(map(names.replace_control_characters, texts))
    if role == "external_id":
        return np.asarray(
            (find_ids("car", texts) != MISSING_ID)
            | (np.array(translate_external_ids("car", texts)) != texts)
        )
    mask = find_ids(role, texts) != MISSING_ID
    mask[list(aliases.find_aliases(MODELS[role], texts) if texts else ())] = True
    # A number can be a row number, a person's id or a model's name, so it is no evidence.
    return np.asarray(mask & ~np.array([text.isdigit() for text in texts], bool))


def find_ids(role: str, raw_names: Sequence[str]) -> NDArray[np.int64]:
    keys = list(map(names.normalize_name, raw_names))
    ids = {key: pk for key, pk, _name in fetch_rows(role, "key", keys)}
    return np.array([ids.get(key, MISSING_ID) for key in keys], np.int64)


def translate_external_ids(role: str, texts: Sequence[str]) -> list[str]:
    """Replace each of `texts` that is a record's external id with that record's name.

    A deleted car's id is replaced with the name of its tombstone.
    """
    valid_texts = [text for text in texts if text.isprintable()]
    stored = {
        external_id: name for external_id, _pk, name in fetch_rows(role, "external_id", valid_texts)
    }
    prefixed = [aliases.EXTERNAL_ID_PREFIX + text for text in texts if role == "car"]
    deleted = {texts[index]: prefixed[index] for index in aliases.find_aliases(Car, prefixed)}
    return [stored.get(text) or deleted.get(text, text) for text in texts]


def find_near_names(role: str, new_names: Sequence[str], excluded: Sequence[str]) -> dict[str, str]:
    """Map each of `new_names` to a stored name that differs only in spelling or word order.

    Numbers must be equal, since an A4 is not an A6. `excluded` are the file's own names.
    """
    queryset = Person.objects.filter(is_sample=False) if role == "person" else Car.objects.all()
    candidates = (
        sorted(set(queryset.values_list("name", flat=True)) - set(excluded)) if new_names else []
    )
    index = FuzzyIndex(
        {(name, text): text for name in candidates for text in _list_word_orders(name)}
    )
    return {
        name: match[0]
        for name in new_names[
            : min(MAX_INDEXED_KEY_COUNT, MAX_NEAR_COMPARISON_COUNT // (len(candidates) + 1))
        ]
        for text in (_list_word_orders(name) if candidates else ())
        if (match := index.find_closest(text, MIN_NEAR_SIMILARITY))
        and sorted(re.findall(r"\d+", name)) == sorted(re.findall(r"\d+", match[0]))
    }


def fetch_rows(role: str, field: str, values: Sequence[str]) -> Iterator[Any]:
    """Yield (`field`, pk, name) for at least the records whose `field` is among `values`."""
    rows = MODELS[role].objects.order_by().values_list(field, "pk", "name")
    if len(values) > MAX_INDEXED_KEY_COUNT and rows.count() < 2 * len(values):
        yield from rows.iterator()
    else:
        for batch in split_query_batches(values):
            yield from rows.filter(**{f"{field}__in": batch})


def _list_word_orders(name: str) -> list[str]:
    tokens = split_tokens(name)
    return list(dict.fromkeys([" ".join(sorted(tokens)), " ".join(tokens)]))
