"""Remembers an import's answers by the sheet's headers, and turns them back into options.

Headers and rows can hold people's names, so only their hashes are stored.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
from django.utils.translation import gettext as _
from numpy.typing import NDArray

from ratings.models import ImportProfile
from ratings.spreadsheets.options import ColumnRole, ImportOptions, Layout, parse_assignments
from ratings.spreadsheets.parsing.header_vocabulary import classify_header
from ratings.spreadsheets.parsing.table import MAX_TITLE_ROW_COUNT, Table
from ratings.spreadsheets.readers.sheet import Sheet, get_column_letter
from ratings.utils import names
from ratings.utils.quoting import quote_text, shorten_text

MAX_REMEMBERED_ROW_COUNT = 10_000
# Several columns can have these roles, so a new answer does not replace the remembered ones.
ADDITIVE_ROLES = {"ignore", "tags", "specification", "name"}


def find_profile(operation: str, sheet: Sheet) -> tuple[ImportProfile, int] | None:
    """Return the profile whose headers best match one of the first rows of `sheet`, and that row.

    Up to half of the columns may have been added or removed. If both, three must be shared,
    and not only recognized labels, which unrelated sheets have too.
    """
    profiles = list(ImportProfile.objects.filter(operation=operation).order_by("-updated_at"))
    rows = (
        np.flatnonzero(sheet.codes.any(axis=1))[:MAX_TITLE_ROW_COUNT].tolist() if profiles else []
    )
    best, best_similarity = None, 0.5
    for row in rows:
        texts = list(filter(None, sheet.get_texts(row)))
        text_by_hash = dict(zip(_hash_texts(texts), texts, strict=True))
        for profile in profiles:
            smaller, larger = sorted([set(text_by_hash), set(profile.header_hashes)], key=len)
            shared = [text_by_hash[key] for key in smaller & larger]
            is_related = smaller <= larger or (
                len(shared) > 2 and not all(map(classify_header, shared))
            )
            if is_related and len(shared) / len(larger) > best_similarity:
                best, best_similarity = (profile, row), len(shared) / len(larger)
    return best


def apply_profile(
    profile: ImportProfile, sheet: Sheet, header_row: int, options: ImportOptions
) -> ImportOptions:
    """Return `options`, completed with the answers in `profile`."""
    answers, roles = profile.answers, {role for _reference, role in options.role_assignments}
    columns = {key: column for column, key in enumerate(_build_column_keys(sheet, header_row))}
    rows, kept_names = [], []
    if answers["rows"] or answers["keep"]:
        is_ignored = np.isin(_compute_fingerprints(sheet), np.array(answers["rows"], np.int64)).any(
            axis=0
        )
        rows = [str(row + 1) for row in np.flatnonzero(is_ignored) if row != header_row]
        pairs = zip(sheet.texts, _hash_texts(sheet.texts), strict=True)
        kept_names = [text for text, text_hash in pairs if text_hash in answers["keep"]]
    return replace(
        options,
        remembered_roles=[
            (f"${get_column_letter(columns[key])}", role)
            for key, (role, _label) in answers["columns"].items()
            if key in columns and (role in ADDITIVE_ROLES or role not in roles)
        ],
        ignore_rows=[*options.ignore_rows, *rows],
        keep=[*options.keep, *kept_names],
        word=[*(f"{word}={score}" for word, score in answers["words"].items()), *options.word],
        out_of=options.out_of or (answers["out_of"] and Decimal(answers["out_of"])),
        offset=answers["offset"] if options.offset is None else options.offset,
        layout=options.layout or ("" if roles & {"person", "car"} else answers["layout"]),
        no_header=options.no_header or answers["no_header"],
    )


def save_profile(operation: str, table: Table, previous: ImportProfile | None) -> None:
    """Store the options of `table` in place of `previous`, or delete that if there are none."""
    options, sheet = table.options, table.sheet
    keys = _build_column_keys(sheet, table.header_row)
    is_private = not table.has_header or table.layout == Layout.PEOPLE_IN_COLUMNS
    labels = [
        get_column_letter(column) if is_private or not text else shorten_text(text)
        for column, text in enumerate(table.headers)
    ]
    answers = {
        "columns": {
            keys[column]: [role, labels[column]] for column, role in table.explicit_roles.items()
        },
        "rows": _select_fingerprints(sheet, table.ignored_rows[:MAX_REMEMBERED_ROW_COUNT]),
        "keep": sorted(set(_hash_texts(options.keep))),
        "words": parse_assignments(map(names.replace_control_characters, options.word)),
        "out_of": options.out_of and str(options.out_of),
        "offset": options.offset,
        "layout": str(Layout.LIST if options.rating else options.layout),
        "no_header": options.no_header,
        "encoding": options.encoding,
    }
    values = {
        "header_hashes": sorted(set(_hash_texts(filter(None, sheet.get_texts(table.header_row))))),
        "title": ", ".join(labels[column] for column in sorted(table.roles)[:8]),
        "answers": answers,
    }
    if not any(answers.values()) and options.offset is None:
        ImportProfile.objects.filter(pk__in=[previous.pk] if previous else []).delete()
    elif not previous or any(getattr(previous, field) != value for field, value in values.items()):
        ImportProfile(pk=previous.pk if previous else None, operation=operation, **values).save()


def describe_answers(profile: ImportProfile) -> list[str]:
    answers = profile.answers
    texts = {
        _("Ratings out of %(max)s") % {"max": answers["out_of"]}: answers["out_of"],
        _("1 means a rating of 0"): answers["offset"],
        str(dict(Layout.choices).get(answers["layout"])): answers["layout"],
        _("No header"): answers["no_header"],
        answers["encoding"]: answers["encoding"],
        _("Rows left out: %(count)d") % {"count": len(answers["rows"])}: answers["rows"],
        _("Rows or columns kept: %(count)d") % {"count": len(answers["keep"])}: answers["keep"],
    }
    return [
        *(
            f"{quote_text(label)} → {ColumnRole(role).label}"
            for role, label in answers["columns"].values()
        ),
        *(
            f"{quote_text(word)} → {score or _('Not rated')}"
            for word, score in answers["words"].items()
        ),
        *filter(texts.get, texts),
    ]


def _hash_texts(texts: Iterable[str]) -> list[int]:
    """Return 48-bit hashes, which JSON represents exactly."""
    keys = (names.normalize_name(text).encode(errors="replace") for text in texts)
    return [int.from_bytes(hashlib.blake2b(key, digest_size=6).digest()) for key in keys]


def _build_column_keys(sheet: Sheet, header_row: int) -> list[str]:
    """Identify each column by its header's hash, and by its occurrence if that is repeated."""
    hashes = _hash_texts(sheet.get_texts(header_row))
    return [f"{value}.{hashes[:column].count(value)}" for column, value in enumerate(hashes)]


def _compute_fingerprints(sheet: Sheet) -> NDArray[np.int64]:
    """Return an array of shape (2, rows): a hash of each row's words, and one of all its cells."""
    hashes = np.array([0, *_hash_texts(sheet.texts[1:])], np.int64)
    word_hashes = hashes * [any(map(str.isalpha, text)) for text in sheet.texts]
    fingerprints = np.zeros((2, len(sheet.codes)), np.int64)
    for codes in sheet.codes.T:
        fingerprints = (fingerprints + np.stack([word_hashes[codes], hashes[codes]])) % 2**48
    return fingerprints


def _select_fingerprints(sheet: Sheet, rows: NDArray[Any]) -> list[int]:
    """Identify each of `rows` by its words, or by all its cells if another row has those words."""
    if not len(rows):
        return []
    fingerprints = _compute_fingerprints(sheet)
    is_unique = ~np.isin(fingerprints[:, rows], np.append(np.delete(fingerprints, rows, axis=1), 0))
    selected = np.where(is_unique[0], fingerprints[0, rows], fingerprints[1, rows])
    return sorted(set(selected[is_unique.any(axis=0)].tolist()))
