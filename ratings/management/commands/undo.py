from argparse import ArgumentParser
from typing import Any

from django.utils.translation import gettext as _

from ratings.management import base
from ratings.services import history
from ratings.utils import names


class Command(base.Command):
    help = "Undo one entry of the history. Rows that have changed since are left, and reported."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "id", metavar="ID", type=base.parse_positive_int, help="as listed by `history`"
        )
        parser.add_argument("--dry-run", action="store_true", help="report, and change nothing")

    def handle(self, *, dry_run: bool, **options: Any) -> None:
        change_set = history.get_change_set(options["id"])
        if dry_run:
            report, outcome = history.UndoPlan(change_set).report, _("Dry run: nothing was undone.")
        else:
            report, outcome = history.undo_change_set(change_set.pk), _("Undone.")
        skipped = (f"{_('Stays as it is')} — {line}" for line in report.format_skipped())
        for line in history.format_summary(change_set), *report.format_writes(), *skipped, outcome:
            self.stdout.write(names.replace_control_characters(line))
