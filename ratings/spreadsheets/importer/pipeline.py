"""The import pipeline, and its two specializations. An import is stored entirely or not at all."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
from django.db import IntegrityError, connection
from django.utils.translation import gettext as _
from numpy.typing import NDArray

from ratings.constants import MAX_SCORE
from ratings.db.locks import acquire_advisory_lock
from ratings.exceptions import UserError
from ratings.models import ChangeSet, Club, ImportProfile
from ratings.services import history, sample_data
from ratings.spreadsheets.diagnostics import Ambiguity, AmbiguousInputError
from ratings.spreadsheets.importer import lookup, profiles, report
from ratings.spreadsheets.importer.cars import CarPlan
from ratings.spreadsheets.importer.name_resolution import NameResolution
from ratings.spreadsheets.importer.persistence import store_plan
from ratings.spreadsheets.importer.plan import ImportPlan, build_plan
from ratings.spreadsheets.importer.rating_set import ParsedRatings, RatingSet, raise_if_ambiguous
from ratings.spreadsheets.importer.report import ImportReport
from ratings.spreadsheets.options import (
    CAR_IMPORT_LIMITS,
    CAR_ROLES,
    CLI_IMPORT_LIMITS,
    RATING_ROLES,
    ImportLimits,
    ImportOptions,
    Layout,
)
from ratings.spreadsheets.parsing.car_roles import CarTable, detect_car_delimiter
from ratings.spreadsheets.parsing.cars import CarParser, CarRecord
from ratings.spreadsheets.parsing.layout import RatingTable
from ratings.spreadsheets.parsing.table import Table
from ratings.spreadsheets.parsing.validation import build_scale_resolution
from ratings.spreadsheets.readers import csv_reader
from ratings.spreadsheets.readers.dispatch import read_sheet
from ratings.spreadsheets.readers.sheet import Sheet
from ratings.utils.progress import ProgressCallback, ignore_progress
from ratings.utils.quoting import format_count

# So many scores in the lower half of a remembered scale suggest that the scale has changed.
MIN_SCORE_COUNT_TO_DOUBT_SCALE = 12

# Receives the label of a stage.
type ProgressFactory = Callable[[str], AbstractContextManager[ProgressCallback]]


class Importer[Parsed, Plan](ABC):
    """One import of one file. After an error, `table` holds what was understood before it.

    With `known_ids`, the only cars' ids that count as known, parsing uses no database.
    """

    operation: ChangeSet.Operation
    roles: Sequence[str]
    detect_delimiter: csv_reader.DelimiterDetector
    build_report: Callable[[Plan], ImportReport]
    table: Table | None = None
    profile: ImportProfile | None = None
    remembered_answers: Sequence[str] = ()

    def __init__(
        self, options: ImportOptions, limits: ImportLimits, known_ids: Container[str] | None = None
    ) -> None:
        self.options, self.limits, self.known_ids = options, limits, known_ids
        self.uses_database = known_ids is None

    def import_file(
        self, path: Path, source: str, dry_run: bool, show_progress: ProgressFactory
    ) -> ImportReport:
        """`source` is the file's name for the history. No lock is held while the file is parsed."""
        with show_progress(_("Reading the file…")) as progress:
            parsed = self.parse_file(path, progress)
        assert self.table
        with (
            show_progress(_("Comparing with the site…") if dry_run else _("Saving…")) as progress,
            nullcontext() if dry_run else self._open_transaction(source) as recorder,
        ):
            removal_notice = _apply_sample_removal(dry_run) if self.options.remove_sample else ""
            plan = self.apply_changes(parsed, recorder, progress)
            if recorder:
                with recorder.track(ImportProfile.objects.filter(operation=self.operation)):
                    profiles.save_profile(self.operation, self.table, self.profile)
        result = self.build_report(plan)
        result.notes = report.collect_notes(self.table, result.notes, self.remembered_answers)
        result.change_set = recorder.change_set if recorder else None
        result.sample_removal_notice = removal_notice
        return result

    def parse_file(self, path: Path, progress: ProgressCallback = ignore_progress) -> Parsed:
        try:
            sheet, options = self._read_sheet(path, progress), self.options
            if self.uses_database and (match := profiles.find_profile(self.operation, sheet)):
                self.profile, header_row = match
                if not options.forget:
                    options = profiles.apply_profile(self.profile, sheet, header_row, options)
                    self.remembered_answers = profiles.describe_answers(self.profile)
            return self.parse_sheet(sheet, options)
        except MemoryError:
            message = _("There is not enough memory for this file. Split it, and import the parts.")
            raise UserError(message, code="out_of_memory") from None

    def find_existing_names(self, role: str, texts: Sequence[str]) -> NDArray[np.bool_]:
        if self.known_ids is None:
            return lookup.find_existing_names(role, texts)
        return np.array([text in self.known_ids for text in texts], bool)

    def check_record_count(self, record_count: int) -> None:
        if record_count > self.limits.record_count:
            message = _("The file has %(count)s records, and the limit is %(limit)s. Split it.")
            values = {
                "count": format_count(record_count),
                "limit": format_count(self.limits.record_count),
            }
            raise UserError(message % values, code="too_many_records")

    @abstractmethod
    def parse_sheet(self, sheet: Sheet, options: ImportOptions) -> Parsed:
        """Set `table`, propose its roles, and validate its cells."""

    @abstractmethod
    def apply_changes(
        self, parsed: Parsed, recorder: history.ChangeRecorder | None, progress: ProgressCallback
    ) -> Plan:
        """Compare `parsed` with the site, and store it unless `recorder` is None."""

    def _read_sheet(self, path: Path, progress: ProgressCallback) -> Sheet:
        """If the encoding is ambiguous, use that of the profile for the resulting headers."""
        read_file = partial(
            read_sheet,
            path,
            limits=self.limits,
            progress=progress,
            detect_delimiter=self.detect_delimiter,
            is_numeric="rating" in self.roles,
        )
        try:
            return read_file(self.options)
        except AmbiguousInputError as error:
            is_explicit = self.options.encoding or self.options.forget
            # A pipe cannot be read twice.
            if (
                error.code != "encoding"
                or is_explicit
                or not (self.uses_database and path.is_file())
            ):
                raise
            for encoding in {item.answers["encoding"] for item in ImportProfile.objects.all()} - {
                ""
            }:
                with suppress(UserError):
                    sheet = read_file(replace(self.options, encoding=encoding))
                    match = profiles.find_profile(self.operation, sheet)
                    if match and match[0].answers["encoding"] == encoding:
                        self.options = replace(self.options, encoding=encoding)
                        return sheet
            raise

    @contextmanager
    def _open_transaction(self, source: str) -> Iterator[history.ChangeRecorder]:
        """Serialize imports."""
        try:
            with ExitStack() as stack:
                if connection.vendor == "sqlite" and not connection.in_atomic_block:
                    # Otherwise each statement's undo log goes to a file, which adds half the time.
                    cursor = stack.enter_context(connection.cursor())
                    cursor.execute("PRAGMA temp_store = MEMORY")
                    stack.callback(cursor.execute, "PRAGMA temp_store = DEFAULT")
                recorder = stack.enter_context(
                    history.record_changes(self.operation, source=source)
                )
                acquire_advisory_lock("import")
                yield recorder
        except IntegrityError as error:
            message = _(
                "A person or a car was added or deleted during the import, so nothing was saved. "
                "Import the file again."
            )
            raise UserError(message, code="concurrent_change") from error


class RatingImporter(Importer[ParsedRatings, ImportPlan]):
    operation, roles = ChangeSet.Operation.IMPORT_RATINGS, RATING_ROLES
    detect_delimiter = staticmethod(csv_reader.detect_delimiter)
    build_report = staticmethod(report.build_rating_report)

    def parse_sheet(self, sheet: Sheet, options: ImportOptions) -> ParsedRatings:
        self.table = table = RatingTable(sheet, options, self.find_existing_names)
        table.propose_roles()
        parsed = ParsedRatings(
            table,
            lookup.translate_external_ids
            if self.uses_database
            else lambda _role, texts: list(texts),
        )
        self.check_record_count(len(codes := parsed.entries.codes))
        is_remembered = options.scale_max > MAX_SCORE and not self.options.out_of
        is_remembered |= table.is_export and options.offset != self.options.offset
        if is_remembered and table.parser.parse_codes(codes, "number").max() <= MAX_SCORE:
            # Unrelated lists share their headers, and an export is always on the site's scale.
            if table.is_export:
                return self.parse_sheet(
                    sheet, replace(options, out_of=self.options.out_of, offset=self.options.offset)
                )
            if table.layout == Layout.LIST or len(codes) >= MIN_SCORE_COUNT_TO_DOUBT_SCALE:
                text = _(
                    "An earlier file with these headers had another scale, but no number in "
                    "this one exceeds 5."
                )
                resolutions = list(
                    map(build_scale_resolution, [Decimal(MAX_SCORE), options.scale_max])
                )
                raise AmbiguousInputError.from_ambiguities([Ambiguity("scale", text, resolutions)])
        return parsed

    def apply_changes(
        self,
        parsed: ParsedRatings,
        recorder: history.ChangeRecorder | None,
        progress: ProgressCallback,
    ) -> ImportPlan:
        plan = build_plan(parsed, self.options)
        if recorder:
            store_plan(plan, self.options.overwrite, recorder, progress)
        return plan


class CarImporter(Importer[list[CarRecord], CarPlan]):
    operation, roles = ChangeSet.Operation.IMPORT_CARS, CAR_ROLES
    detect_delimiter = staticmethod(detect_car_delimiter)
    build_report = staticmethod(report.build_car_report)

    def parse_sheet(self, sheet: Sheet, options: ImportOptions) -> list[CarRecord]:
        self.table = table = CarTable(sheet, options, self.find_existing_names)
        self.check_record_count(len(table.body_rows))
        table.currency = Club.get_current().currency if self.uses_database else ""
        table.propose_roles()
        return CarParser(table).parse_records()

    def apply_changes(
        self,
        parsed: list[CarRecord],
        recorder: history.ChangeRecorder | None,
        progress: ProgressCallback,
    ) -> CarPlan:
        plan = CarPlan(parsed, lock=bool(recorder))
        if recorder:
            plan.store_changes(recorder)
        return plan


def _apply_sample_removal(dry_run: bool) -> str:
    """Remove the sample data, or only count it if `dry_run`, and return the report's sentence."""
    if not dry_run:
        return sample_data.remove_sample().format_summary()
    people, cars = sample_data.get_sample_people(), sample_data.get_sample_cars()
    message = _("Sample data to remove. People: %(people)d. Cars: %(cars)d.")
    return message % {"people": people.count(), "cars": cars.count()}


def read_ratings(path: Path | str, options: ImportOptions | None = None) -> RatingSet:
    """Read a file of ratings without the database."""
    importer = RatingImporter(options or ImportOptions(), CLI_IMPORT_LIMITS, known_ids=())
    parsed = importer.parse_file(Path(path))
    people, cars = (
        NameResolution(
            parsed.raw_names[role],
            importer.options,
            lambda _role, texts, _occurrences: [lookup.NameLookupResult()] * len(texts),
        )
        for role in ("person", "car")
    )
    raise_if_ambiguous(people, cars)
    return parsed.build_rating_set(people, cars)


def read_cars(
    path: Path, options: ImportOptions | None = None, known_ids: Container[str] = ()
) -> list[CarRecord]:
    """Read a file of cars without the database."""
    return CarImporter(options or ImportOptions(), CAR_IMPORT_LIMITS, known_ids).parse_file(path)
