"""The base class of the export commands."""

from argparse import ArgumentParser
from contextlib import closing
from pathlib import Path

from django.utils.translation import gettext as _

from ratings.management import base
from ratings.spreadsheets import write_csv, write_file
from ratings.spreadsheets.exporter.rows import Export
from ratings.utils.progress import ignore_progress


class ExportCommand(base.Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        text = "XLSX if it ends in .xlsx, otherwise CSV (default: standard output)"
        parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help=text)

    def write_export(self, file: Path | None, generate_rows: Export) -> None:
        # An unfinished generator must release its cursor before the connection closes.
        if file is None or str(file) == "-":
            if hasattr(self.stdout, "reconfigure"):
                self.stdout.reconfigure(encoding="utf-8")  # As in a file, in any locale.
            with closing(generate_rows(ignore_progress)) as rows:
                write_csv(self.stdout, next(rows), rows)
            return
        with (
            self.show_progress(_("Exporting")) as progress,
            closing(generate_rows(progress)) as rows,
        ):
            write_file(Path(file), next(rows), rows)
        self.print_notice(_("Saved as %(file)s.") % {"file": file})
