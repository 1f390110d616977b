from argparse import ArgumentParser
from typing import Any

from django.utils.translation import gettext as _

from ratings import schemas, similarity
from ratings.engine.measures import Measure
from ratings.management import base
from ratings.similarity import Neighbour
from ratings.utils.formatting import describe_rms_difference, format_fixed, format_percent


class Command(base.Command):
    help = "List the people whose taste is closest to one person's."

    def add_arguments(self, parser: ArgumentParser) -> None:
        base.add_list_arguments(parser, similarity.DEFAULT_NEIGHBOUR_COUNT)
        parser.add_argument(
            "--by",
            choices=list(map(str, Measure)),
            default=Measure.MATCH,
            help="the measure to sort by (default: %(default)s)",
        )

    def handle(self, *, name: str, by: str, limit: int, json: bool, **options: Any) -> None:
        person = base.find_person(name)
        neighbours = similarity.most_similar(person, Measure(by), limit)
        if json:
            self.print_json(schemas.serialize_results(schemas.NeighbourSchema, neighbours))
        elif neighbours:
            header = [_("Name"), _("Match"), _("Euclidean"), _("Pearson"), _("Shared cars")]
            self.print_table([*header, _("Typical gap")], map(_format_row, neighbours), "<>>>><")
        if not neighbours:
            self.print_notice(similarity.explain_empty_neighbours(person, Measure(by)))


def _format_row(neighbour: Neighbour) -> list[str]:
    likeness = neighbour.likeness
    return [
        neighbour.person.name,
        format_percent(likeness.match),
        format_fixed(likeness.euclidean, 4),
        format_fixed(likeness.pearson, 2),
        str(likeness.shared),
        describe_rms_difference(likeness.gap),
    ]
