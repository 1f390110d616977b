"""The base class of the import commands."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _

from ratings.management import base
from ratings.spreadsheets.importer.pipeline import Importer
from ratings.spreadsheets.importer.report import describe_format, describe_roles


class ImportCommand(base.Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")
        text = "show how the file is read and what it would change, and save nothing"
        parser.add_argument("--dry-run", action="store_true", help=text)
        text = "discard the answers that are remembered for these headers"
        parser.add_argument("--forget", action="store_true", help=text)

    def run_import(self, importer: Importer[Any, Any], file: Path, dry_run: bool) -> None:
        report = importer.import_file(Path(file), Path(file).name, dry_run, self.show_progress)
        assert importer.table
        properties = [*describe_format(importer.table), *describe_roles(importer.table)]
        self._print_paragraph(*(f"{label}: {value}" for label, value in properties))
        if dry_run and report.sample:
            self.print_table(report.sample[0], report.sample[1:], "<" * len(report.sample[0]))
            self.stdout.write("")
        self._print_paragraph(*report.notes, report.sample_removal_notice)
        self._print_paragraph(*report.new_names)
        if matches := report.near_matches:
            advice = _("If two of these are the same, merge them in the admin or with merge.")
            self._print_paragraph(
                *(matches if dry_run else [*(match.text for match in matches), advice])
            )
        self.stdout.write(report.summary)
        if report.protection_notice:
            self.stdout.write(
                f"{report.protection_notice}\n{_('To replace those too, add --overwrite.')}"
            )
        if dry_run:
            self.stdout.write(_("This was a dry run: nothing was saved."))
        elif report.change_set:
            self.print_notice(
                _("To revert this import: undo %(id)d") % {"id": report.change_set.pk}
            )

    def _print_paragraph(self, *lines: object) -> None:
        if any(lines):
            self.stdout.write("\n".join(map(str, filter(None, lines))) + "\n\n")
