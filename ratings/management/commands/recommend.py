from argparse import ArgumentParser, ArgumentTypeError
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from ratings import recommendations
from ratings.management import base
from ratings.models import Car, Person, Tag
from ratings.recommendations import Recommendation
from ratings.recommendations.reason_text import format_reason
from ratings.schemas import GroupChoiceSchema, RecommendationSchema, serialize_results
from ratings.utils import names, prices
from ratings.utils.formatting import format_fixed


class Command(base.Command):
    help = "List the cars that one person will probably like, or that suit a group best."

    def add_arguments(self, parser: ArgumentParser) -> None:
        base.add_list_arguments(parser, recommendations.DEFAULT_TOP_N)
        parser.add_argument(
            "--with",
            dest="other_names",
            action="append",
            default=[],
            metavar="NAME",
            help="choose together with this person; repeatable",
        )
        parser.add_argument(
            "--tag",
            dest="tags",
            action="append",
            default=[],
            metavar="TAG",
            help="only cars with this tag, or with either of 'A|B'; repeatable",
        )
        parser.add_argument(
            "--max-price", type=_parse_price, metavar="N", help="only cars with a price up to N"
        )
        parser.add_argument(
            "--min-year", type=base.parse_positive_int, metavar="N", help="only cars from year N on"
        )

    def handle(
        self,
        *,
        name: str,
        other_names: list[str],
        tags: list[str],
        max_price: Decimal | None,
        min_year: int | None,
        limit: int,
        json: bool,
        **options: Any,
    ) -> None:
        person, *companions = map(base.find_person, [name, *other_names])
        cars = Car.objects.filter_by_attributes(tags, max_price, min_year)
        if companions:
            self.print_group_choices([person, *companions], limit, cars, json)
        else:
            self.print_recommendations(person, limit, cars, json)
        for tag in filter(str.strip, "|".join(tags).split("|")):
            if not Tag.objects.filter_by_name(tag).exists():
                message = _("No car has the tag “%(tag)s”.")
                self.print_notice(message % {"tag": names.replace_control_characters(tag)})
        unpriced = Car.objects.filter_by_attributes(tags, min_year=min_year).filter(price=None)
        if max_price is not None and (count := unpriced.count()):
            self.print_notice(_("Cars left out for having no price: %(count)d.") % {"count": count})
        undated = Car.objects.filter_by_attributes(tags, max_price).filter(year=None)
        if min_year is not None and (count := undated.count()):
            self.print_notice(_("Cars left out for having no year: %(count)d.") % {"count": count})

    def print_recommendations(
        self, person: Person, limit: int, cars: QuerySet[Car], as_json: bool
    ) -> None:
        results = recommendations.recommend(person, limit, cars)
        if as_json:
            self.print_json(serialize_results(RecommendationSchema, results))
        elif results:
            header = [_("Car"), _("Predicted"), _("Range"), _("Why")]
            self.print_table(header, (_format_row(result, person) for result in results), "<>><")
        if not results:
            self.print_notice(recommendations.explain_empty_recommendations(person, cars).message)

    def print_group_choices(
        self, people: list[Person], limit: int, cars: QuerySet[Car], as_json: bool
    ) -> None:
        choices = recommendations.recommend_for_group(people, limit, cars)
        if as_json:
            self.print_json(serialize_results(GroupChoiceSchema, choices))
        elif choices:
            header = [
                _("Car"),
                _("Lowest"),
                *(entry.person.name for entry in choices[0].member_scores),
            ]
            rows = (
                [choice.car.name, *map(str, [choice.lowest_member, *choice.member_scores])]
                for choice in choices
            )
            self.print_table(header, rows, "<" + ">" * (len(header) - 1))
            self.print_notice(_("≈ marks a prediction; the rest are ratings."))
        if not choices:
            self.print_notice(_("No car with a rating to go on fits."))


def _parse_price(text: str) -> Decimal:
    try:
        return prices.parse_price(text).amount
    except ValidationError as error:
        raise ArgumentTypeError(error.messages[0]) from None


def _format_row(result: Recommendation, person: Person) -> list[str]:
    interval = f"{format_fixed(result.low, 1)}–{format_fixed(result.high, 1)}"
    reason = format_reason(result, person.name)
    return [result.car.name, format_fixed(result.predicted, 1), interval, reason]
