from pathlib import Path
from typing import Any

from ratings.management.exporting import ExportCommand
from ratings.spreadsheets.exporter.rows import generate_car_rows


class Command(ExportCommand):
    help = "Export the cars and their attributes as CSV or XLSX."

    def handle(self, file: Path | None, **options: Any) -> None:
        self.write_export(file, generate_car_rows)
