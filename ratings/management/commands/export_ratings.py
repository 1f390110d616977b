from pathlib import Path
from typing import Any

from ratings.management.exporting import ExportCommand
from ratings.spreadsheets.exporter.rows import RATINGS_HEADER, rating_rows


class Command(ExportCommand):
    help = "Export everyone's ratings as CSV or XLSX."

    def handle(self, file: Path | None, **options: Any) -> None:
        self.export(file, RATINGS_HEADER, rating_rows)
