"""The match's arithmetic as the comparison page prints it.

Each step is computed from the printed results of the steps before it, so that a reader who repeats
it with a calculator gets the printed figure.
"""

from decimal import Decimal
from typing import NamedTuple

from ratings.constants import SCORE_SCALE
from ratings.engine.measures import MatchTerms, ScoreMoments
from ratings.utils.rounding import round_half_up

MIN_DECIMAL_PLACES, MAX_DECIMAL_PLACES = 4, 10


class ScoreSummary(NamedTuple):
    """One person's ratings, in points. `mean` and `variance` include an extra 2 and 4."""

    rating_count: int
    score_sum: Decimal
    square_sum: Decimal
    mean: Decimal
    variance: Decimal


class MatchCalculation(NamedTuple):
    terms: MatchTerms
    decimal_places: int
    first: ScoreSummary
    second: ScoreSummary
    expected_squared_difference: Decimal
    mean_squared_difference: Decimal
    match: Decimal


def build_match_calculation(terms: MatchTerms, match: float) -> MatchCalculation:
    """Use the fewest decimal places whose result equals `match` at 4 places and as a percentage."""
    for decimal_places in range(MIN_DECIMAL_PLACES, MAX_DECIMAL_PLACES + 1):
        calculation = _compute_steps(terms, decimal_places)
        if all(
            round_half_up(calculation.match, shown) == round_half_up(Decimal(str(match)), shown)
            for shown in (2, MIN_DECIMAL_PLACES)
        ):
            break
    return calculation


def _compute_steps(terms: MatchTerms, decimal_places: int) -> MatchCalculation:
    first, second = (
        _summarize_scores(each, decimal_places) for each in (terms.first, terms.second)
    )
    expected = (first.mean - second.mean) ** 2 + (first.variance + second.variance) / 2 + 1
    expected = round_half_up(expected, decimal_places)
    total = terms.ssd + terms.imputed_count * expected
    mean = round_half_up(total / (terms.overlap_count + terms.imputed_count), decimal_places)
    match = round_half_up(1 / (1 + mean / 2), decimal_places)
    return MatchCalculation(terms, decimal_places, first, second, expected, mean, match)


def _summarize_scores(moments: ScoreMoments, decimal_places: int) -> ScoreSummary:
    count = int(moments.rating_count)
    score_sum = Decimal(int(moments.score_sum)) / SCORE_SCALE
    square_sum = Decimal(int(moments.square_sum)) / SCORE_SCALE**2
    mean = round_half_up((score_sum + 2 + 4) / (count + 2), decimal_places)
    variance = round_half_up((square_sum + 2**2 + 4**2) / (count + 2) - mean**2, decimal_places)
    return ScoreSummary(count, score_sum, square_sum, mean, variance)
