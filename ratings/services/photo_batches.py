"""Many photos at once: staged in the data directory for a preview, and matched to cars by name."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import combinations
from pathlib import Path, PurePath
from typing import IO, NamedTuple

from django.utils import translation

from ratings.exceptions import UserError
from ratings.models import Car, Photo
from ratings.services.photos import DECODING_THREAD_COUNT, prepare_photo
from ratings.services.uploads import Upload
from ratings.utils.fuzzy_matching import FuzzyIndex, split_tokens
from ratings.utils.names import build_sort_key, normalize_query


class StagedFile(NamedTuple):
    name: str
    # Why the file cannot be used, or "" if it is a valid photo.
    error: str


class CarMatch(NamedTuple):
    car_id: int
    is_exact: bool


class PhotoBatch(Upload):
    """An upload of many photos, stored already scaled."""

    def stage_files(self, files: Sequence[IO[bytes]]) -> None:
        """Prepare and store `files`, indexed in the order of their names."""
        self.directory.mkdir(mode=0o700, parents=True)
        files = sorted(files, key=lambda file: build_sort_key(file.name))
        activate_language = partial(translation.activate, translation.get_language() or "en")
        with ThreadPoolExecutor(DECODING_THREAD_COUNT, initializer=activate_language) as pool:
            staged_files = list(pool.map(self._stage_file, range(len(files)), files))
        (self.directory / "files.json").write_text(json.dumps(staged_files))

    def _stage_file(self, index: int, file: IO[bytes]) -> StagedFile:
        try:
            photo = prepare_photo(file)
        except UserError as error:
            return StagedFile(file.name, str(error))
        (self.directory / f"{index}.webp").write_bytes(photo.image)
        self.get_thumbnail_path(index).write_bytes(photo.thumbnail)
        return StagedFile(file.name, "")

    def list_files(self) -> list[StagedFile]:
        """Raises `FileNotFoundError` if the batch was saved or has expired."""
        return [StagedFile(*row) for row in json.loads((self.directory / "files.json").read_text())]

    def get_thumbnail_path(self, index: int) -> Path:
        return self.directory / f"{index}-thumbnail.webp"

    def load_photo(self, index: int) -> Photo:
        image = (self.directory / f"{index}.webp").read_bytes()
        return Photo(image=image, thumbnail=self.get_thumbnail_path(index).read_bytes())


class CarMatcher:
    """Finds the car that a file name refers to."""

    def __init__(self) -> None:
        self.names = dict(Car.objects.values_list("pk", "name"))
        self.ids_by_key = {normalize_query(name): pk for pk, name in self.names.items()}
        self.ids_by_tokens = defaultdict(list)
        for pk, name in self.names.items():
            self.ids_by_tokens["".join(split_tokens(name))].append(pk)
        self.fuzzy_index = FuzzyIndex(self.names)

    def match_file_name(self, file_name: str) -> CarMatch | None:
        """Try the whole name, then a misspelling, then the longest span of its words.

        A match is exact if it is unique and differs only in case, punctuation or script.
        """
        stem = PurePath(file_name).stem
        if car_id := self.ids_by_key.get(normalize_query(stem)):
            return CarMatch(car_id, is_exact=True)
        tokens = split_tokens(stem)
        if tokens and (car_ids := self.ids_by_tokens.get("".join(tokens))):
            return CarMatch(car_ids[0], is_exact=len(car_ids) == 1)
        car_id = self.fuzzy_index.find_closest(stem)
        # A different number is a different model (Mazda 3 and Mazda 6), not a misspelling.
        if car_id and _find_numbers(self.names[car_id]) <= _find_numbers(stem):
            return CarMatch(car_id, is_exact=False)
        spans = (
            "".join(tokens[start:end]) for start, end in combinations(range(len(tokens) + 1), 2)
        )
        span = max(filter(self.ids_by_tokens.get, spans), key=len, default=None)
        return CarMatch(self.ids_by_tokens[span][0], is_exact=False) if span else None


def _find_numbers(text: str) -> set[str]:
    return set(re.findall(r"\d+", text))
