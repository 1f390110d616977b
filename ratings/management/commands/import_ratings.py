from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from ratings import recommendations
from ratings.management.importing import ImportCommand
from ratings.spreadsheets import ImportOptions, add_reading_arguments
from ratings.spreadsheets.importer.pipeline import RatingImporter
from ratings.spreadsheets.options import CLI_IMPORT_LIMITS, add_repeatable_argument


class Command(ImportCommand):
    help = "Import ratings from a CSV, TSV, XLSX, XLS or ODS file: all of them, or none."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add_reading_arguments(parser)
        add_repeatable_argument(
            parser, "match", "NEW=EXISTING", "a name in the file for one on the site"
        )
        text = "also replace ratings that were set or cleared on the site"
        parser.add_argument("--overwrite", action="store_true", help=text)
        text = "first remove the article's people"
        parser.add_argument("--remove-sample", action="store_true", help=text)

    def handle(self, file: Path, dry_run: bool, **options: Any) -> None:
        importer = RatingImporter(ImportOptions.from_mapping(options), CLI_IMPORT_LIMITS)
        self.run_import(importer, file, dry_run)
        if not dry_run:
            recommendations.refit_if_due()
