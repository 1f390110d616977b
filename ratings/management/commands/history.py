from argparse import ArgumentParser
from typing import Any

from django.utils.translation import gettext as _

from ratings.management import base
from ratings.models import ChangeSet
from ratings.services import history


class Command(base.Command):
    help = "List the imports, merges, deletions and sample removals that can be undone."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--json", action="store_true", help="print JSON instead of a table")

    def handle(self, *, json: bool, **options: Any) -> None:
        change_sets = ChangeSet.objects.exclude_expired().defer_payload()
        entries: list[dict[str, Any]] = [
            {
                "id": change_set.pk,
                "operation": change_set.operation,
                "created_at": change_set.created_at.isoformat(timespec="seconds"),
                "summary": history.format_summary(change_set),
            }
            for change_set in change_sets
        ]
        if json:
            self.print_json(entries)
        elif entries:
            rows = ([str(e["id"]), e["created_at"], e["summary"]] for e in entries)
            self.print_table(["ID", _("Time"), _("Operation")], rows, "><<")
        else:
            self.stdout.write(_("There is nothing to undo."))
