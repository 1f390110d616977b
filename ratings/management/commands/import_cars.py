from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from ratings.management.importing import ImportCommand
from ratings.spreadsheets.importer.pipeline import CarImporter
from ratings.spreadsheets.options import (
    CAR_IMPORT_LIMITS,
    CAR_ROLES,
    ImportOptions,
    add_table_arguments,
)


class Command(ImportCommand):
    help = "Add and update cars from a list of names, or from a sheet with a header: all, or none."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add_table_arguments(parser, CAR_ROLES)

    def handle(self, file: Path, dry_run: bool, **options: Any) -> None:
        importer = CarImporter(ImportOptions.from_mapping(options), CAR_IMPORT_LIMITS)
        self.run_import(importer, file, dry_run)
