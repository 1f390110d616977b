from argparse import ArgumentParser
from typing import Any

from django.utils.translation import gettext as _

from ratings.exceptions import UserError
from ratings.management import base
from ratings.models import Car
from ratings.services import merging
from ratings.utils.names import replace_control_characters


class Command(base.Command):
    help = "Merge duplicate people or cars, as the admin does. `undo` reverts it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("kind", choices=["people", "cars"])
        parser.add_argument("keep", metavar="KEEP", help="the name that stays")
        parser.add_argument("others", metavar="OTHER", nargs="+", help="a name to merge into it")

    def handle(self, *, kind: str, keep: str, others: list[str], **options: Any) -> None:
        find_record = base.find_person if kind == "people" else _find_car
        plan = merging.merge_records([find_record(name) for name in (keep, *others)])
        lines = [_("Merged into “%(name)s”.") % {"name": plan.target}, plan.sign_in_notice]
        if plan.conflicts:
            message = _("Conflicting ratings: %(conflict_count)s")
            lines.append(message % {"conflict_count": len(plan.conflicts)})
        if plan.dropped_attributes:
            lines.append(f"{_('Facts that are dropped')}: {'; '.join(plan.dropped_attributes)}")
        for line in filter(None, lines):
            self.stdout.write(replace_control_characters(line))


def _find_car(name: str) -> Car:
    if car := Car.objects.filter_by_name(name).first():
        return car
    if suggestions := Car.objects.search_by_name(name).values_list("name", flat=True)[:5]:
        hint = _("Did you mean: %(names)s?") % {"names": ", ".join(suggestions)}
    else:
        hint = _("The export_cars command lists them all.")
    message = _("No car is called “%(name)s”.") % {"name": name}
    raise UserError(replace_control_characters(f"{message} {hint}"), code="car_not_found")
