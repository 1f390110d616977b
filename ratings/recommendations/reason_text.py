"""The sentence that explains a recommendation, for pages and the terminal.

Its clauses are the largest part of the prediction, the liked cars that bear on it, and what the
closest matches gave. Each is read from the `Recommendation` that the Why page tabulates.
"""

from collections.abc import Callable
from decimal import Decimal

from django.utils.text import get_text_list
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from ratings.engine.measures import MIN_RELIABLE_OVERLAP
from ratings.engine.ranking.recommendation import Agreement, NeighbourScore, Part
from ratings.models import Car, Person
from ratings.recommendations.individual import Recommendation
from ratings.utils.formatting import format_decimal

type NameFormatter = Callable[[Car | Person], str]

# With fewer raters, a prediction that no match supports is called a rough guess.
MIN_RELIABLE_RATER_COUNT = 3
# In points. A smaller part is not named.
MIN_NAMED_CHANGE = Decimal("0.05")


def format_reason(
    recommendation: Recommendation, name: str | None, format_name: NameFormatter = str
) -> str:
    """Return the sentence about the person called `name`, or about the reader if it is None.

    `format_name` renders each cited car and person.
    """
    cars = _join_items(
        [
            f"{format_name(liked.item)} ({format_decimal(liked.score)})"
            for liked in recommendation.cited_cars
        ]
    )
    step, reason = recommendation.largest_step, _describe_largest_part(recommendation, name)
    if cars and step.part == Part.TASTE:
        reason = _("Fits a liking for %(cars)s") % {"cars": cars}
    elif cars and step.change < 0:
        reason += _(", but it fits a liking for %(cars)s") % {"cars": cars}
    elif cars:
        reason += _(", and it fits a liking for %(cars)s") % {"cars": cars}
    return f"{reason}; {_describe_neighbours(recommendation, format_name)}."


def _describe_largest_part(recommendation: Recommendation, name: str | None) -> str:
    step, mean = recommendation.largest_step, recommendation.rater_mean
    is_positive = step.change > 0
    if abs(step.change) < MIN_NAMED_CHANGE:
        return _("Close to the site’s average")
    if step.part == Part.TASTE:
        return _("Personal taste lifts it") if is_positive else _("Personal taste lowers it")
    if step.part == Part.HABIT and name is None:
        return _("You rate high") if is_positive else _("You rate low")
    if step.part == Part.HABIT:
        return (_("%(name)s rates high") if is_positive else _("%(name)s rates low")) % {
            "name": name
        }
    if mean is None:
        return _("Its tags count in its favour") if is_positive else _("Its tags count against it")
    # The raters' biases and the tags can reverse the direction of the plain mean.
    if (mean - recommendation.site_average) * float(step.change) <= 0:
        return (
            _("Its adjusted average is high") if is_positive else _("Its adjusted average is low")
        )
    return _("Others rate it above average") if is_positive else _("Others rate it below average")


def _describe_neighbours(recommendation: Recommendation, format_name: NameFormatter) -> str:
    neighbours, majority = recommendation.neighbours, recommendation.majority
    if not recommendation.rater_count:
        return _("it has no ratings yet, only tags")
    if not recommendation.because and recommendation.rater_count < MIN_RELIABLE_RATER_COUNT:
        return ngettext(
            "this is a rough guess from %(count)d rating",
            "this is a rough guess from %(count)d ratings",
            recommendation.rater_count,
        ) % {"count": recommendation.rater_count}
    if not neighbours:
        return _("no good match has rated it")
    if not majority:
        return _("good matches are divided")
    count = len(neighbours)
    unanimous, most = {
        Agreement.AGREES: (
            ngettext("a good match agrees: %(people)s", "good matches agree: %(people)s", count),
            _("most good matches agree: %(people)s"),
        ),
        Agreement.HIGHER: (
            ngettext("a good match gave it more", "good matches gave it more", count),
            _("most good matches gave it more"),
        ),
        Agreement.LOWER: (
            ngettext("a good match gave it less", "good matches gave it less", count),
            _("most good matches gave it less"),
        ),
    }[majority[0].agreement]
    people = [_cite_neighbour(neighbour, format_name) for neighbour in recommendation.because]
    return (unanimous if len(majority) == count else most) % {"people": _join_items(people)}


def _cite_neighbour(neighbour: NeighbourScore[Person], format_name: NameFormatter) -> str:
    details, count = format_decimal(neighbour.score), neighbour.overlap_count
    if count < MIN_RELIABLE_OVERLAP:
        warning = ngettext("only %(count)d car in common", "only %(count)d cars in common", count)
        details += f", {warning % {'count': count}}"
    return f"{format_name(neighbour.item)} ({details})"


def _join_items(items: list[str]) -> str:
    return str(get_text_list(items, _("and")))
