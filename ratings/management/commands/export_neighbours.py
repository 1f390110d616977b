from pathlib import Path
from typing import Any

from ratings.management.exporting import ExportCommand
from ratings.spreadsheets.exporter.rows import generate_neighbour_rows


class Command(ExportCommand):
    help = "Export everyone's 20 most similar people, as of now, as CSV or XLSX."

    def handle(self, file: Path | None, **options: Any) -> None:
        self.write_export(file, generate_neighbour_rows)
