"""One prediction with its explanation. The sentence, the Why page and the JSON all read it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import StrEnum
from itertools import count, pairwise
from typing import Any, NamedTuple

from ratings.utils.rounding import round_half_up

DEFAULT_TOP_N = 10
MAX_REASON_COUNT, MAX_CITED_CAR_COUNT = 3, 2
# All in points.
AGREEMENT_TOLERANCE = 1
MIN_HIGH_SCORE = 3
MIN_CITED_TASTE = 0.03
# A smaller contribution of one rating would print as 0.00.
MIN_CONTRIBUTION = 0.005


class Part(StrEnum):
    """A term of predicted = site average + car + habit + taste."""

    CAR = "car"
    HABIT = "habit"
    TASTE = "taste"


class Agreement(StrEnum):
    """A score relative to the prediction."""

    AGREES = "agrees"
    HIGHER = "higher"
    LOWER = "lower"


class Step(NamedTuple):
    """The running total before and after `part`, rounded as displayed."""

    part: Part
    start: Decimal
    end: Decimal

    @property
    def change(self) -> Decimal:
        return self.end - self.start


class NeighbourScore[PersonT](NamedTuple):
    """The score that a neighbour gave the predicted car."""

    item: PersonT
    score: Decimal
    agreement: Agreement
    match: float
    overlap_count: int


class LikedCar[CarT](NamedTuple):
    """One of the person's own ratings that raises the prediction."""

    item: CarT
    score: Decimal
    # Whether it is related to the predicted car, beyond showing how high the person rates.
    is_specific: bool


@dataclass(frozen=True)
class ExplainedPrediction[CarT, PersonT]:
    """Scores are in points. The engine returns ids as cars and people: see `resolve_ids`."""

    car: CarT
    predicted: float
    # The central 80% interval.
    low: float
    high: float
    site_average: float
    # The car's baseline, and the person's bias.
    average: float
    habit: float
    # The number and the plain mean of the other people's ratings of the car.
    rater_count: int
    rater_mean: float | None
    # The five best matches over 50% who rated the car, best first.
    neighbours: list[NeighbourScore[PersonT]]
    liked: list[LikedCar[CarT]]

    @property
    def taste(self) -> float:
        return self.predicted - self.average - self.habit

    @property
    def is_high(self) -> bool:
        return round_half_up(self.predicted, 1) >= MIN_HIGH_SCORE

    @property
    def decimal_places(self) -> int:
        """The precision of `steps`: 2, or more until the printed value contradicts nothing.

        3.046 would print as both 3.05 and 3.0. 3.497 would print as 3.50, beside a score of 4.5
        that is more than a point above it.
        """
        return next(
            digits
            for digits in count(2)
            if round_half_up(printed := round_half_up(self.predicted, digits), 1)
            == round_half_up(self.predicted, 1)
            and all(
                classify_agreement(float(neighbour.score), float(printed))
                == classify_agreement(float(neighbour.score), self.predicted)
                for neighbour in self.neighbours
            )
        )

    @property
    def steps(self) -> list[Step]:
        """The totals are rounded, not the changes, so that the printed changes add up."""
        totals = self.site_average, self.average, self.average + self.habit, self.predicted
        digits = self.decimal_places
        bounds = pairwise(round_half_up(total, digits) for total in totals)
        return [Step(part, start, end) for part, (start, end) in zip(Part, bounds, strict=True)]

    @property
    def largest_step(self) -> Step:
        return max(self.steps, key=lambda step: abs(step.change))

    @property
    def majority(self) -> list[NeighbourScore[PersonT]]:
        """The neighbours with the same `agreement`, if they are more than half; otherwise none."""
        groups = (
            [neighbour for neighbour in self.neighbours if neighbour.agreement == agreement]
            for agreement in Agreement
        )
        return next((group for group in groups if 2 * len(group) > len(self.neighbours)), [])

    @property
    def because(self) -> list[NeighbourScore[PersonT]]:
        agreeing = [score for score in self.majority if score.agreement == Agreement.AGREES]
        return agreeing[:MAX_REASON_COUNT]

    @property
    def cited_cars(self) -> list[LikedCar[CarT]]:
        """The liked cars that explain this prediction. They explain only a high one."""
        if self.taste < MIN_CITED_TASTE or not self.is_high:
            return []
        return [liked for liked in self.liked if liked.is_specific][:MAX_CITED_CAR_COUNT]

    def resolve_ids[NewCarT, NewPersonT](
        self: ExplainedPrediction[Any, Any],
        cars: Mapping[int, NewCarT],
        people: Mapping[int, NewPersonT],
    ) -> ExplainedPrediction[NewCarT, NewPersonT]:
        """Replace each id by its value in `cars` or `people`; drop the reasons that have none."""
        return replace(
            self,
            car=cars[self.car],
            neighbours=_resolve_items(self.neighbours, people),
            liked=_resolve_items(self.liked, cars),
        )


def classify_agreement(score: float, predicted: float) -> Agreement:
    if abs(score - predicted) <= AGREEMENT_TOLERANCE:
        return Agreement.AGREES
    return Agreement.HIGHER if score > predicted else Agreement.LOWER


def _resolve_items(records: list[Any], items: Mapping[int, Any]) -> list[Any]:
    return [record._replace(item=items[record.item]) for record in records if record.item in items]
