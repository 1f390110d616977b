"""Detects the series that are computed from the others, by recomputing them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise, permutations, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ratings.spreadsheets.parsing.entries import Axis
from ratings.spreadsheets.parsing.header_vocabulary import (
    HeaderLabel,
    classify_header,
    is_aggregate_label,
)

# Reduces an array of shape (series, cells) along `axis`, ignoring NaN.
type Statistic = Callable[..., Any]
# Maps a series to "aggregate", or to a key of `classification.QUESTIONS`.
type Classification = dict[int, str]

# Aggregates are sought within this many series of an edge, in this many cells of each.
MAX_EDGE_DISTANCE, SAMPLE_CELL_COUNT = 8, 24
# This many matching cells are not a coincidence.
CONCLUSIVE_CELL_COUNT = 6
# An ordinary-looking series is questioned only if it follows from this many scores.
MIN_SUSPICIOUS_SCORE_COUNT = 9


def _count_values(cells: NDArray[Any], axis: int) -> Any:
    return np.isfinite(cells).sum(axis)


COMMON_STATISTICS: list[Statistic] = [np.nanmean, np.nansum]
ALL_STATISTICS: list[Statistic] = [
    *COMMON_STATISTICS,
    np.nanmin,
    np.nanmax,
    np.nanmedian,
    np.nanstd,
    lambda cells, axis: (
        np.nanstd(cells, axis) / np.sqrt(1 - 1 / _count_values(cells, axis).clip(2))
    ),
    _count_values,
]
# These are also people's names, so they count only if the values match their own statistic.
AMBIGUOUS_LABELS: dict[str, Sequence[Any]] = {
    **dict.fromkeys(["max", "макс", "best"], (np.nanmax,)),
    **dict.fromkeys(["min", "мин", "worst"], (np.nanmin,)),
    **dict.fromkeys(["sum", "mean", "all", "everyone", "все"], COMMON_STATISTICS),
    "count": [_count_values],
}


class AggregateDetector:
    """Classifies the series of `axis`. `numbers` and `is_off_scale` have one value per entry."""

    def __init__(
        self, axis: Axis, other_axis: Axis, numbers: NDArray[Any], is_off_scale: NDArray[Any]
    ) -> None:
        self.is_grid = axis.is_header or other_axis.is_header
        self.series = np.flatnonzero(axis.count_entries())
        self.words = [name.lower().strip(".:") for name in axis.names]
        self.is_labelled = self._find_aggregate_labels(axis)
        self.is_off_scale = axis.count_entries(is_off_scale) > 0
        # The decimal places that each series uses, up to 3.
        has_more = (abs(numbers - numbers.round(digits)) > 1e-4 for digits in range(3))
        self.decimals = np.sum([axis.count_entries(mask) > 0 for mask in has_more], axis=0)
        # Sample where the likely aggregates have values, except where two aggregates cross.
        is_likely = self.is_labelled.copy()
        is_likely[[*self.series[:1], *self.series[-2:]]] = True
        crossing = np.flatnonzero(other_axis.count_entries(is_likely[axis.series_indices]))
        sample = [
            i for i in crossing[:SAMPLE_CELL_COUNT] if not is_aggregate_label(other_axis.names[i])
        ]
        mask = np.isin(other_axis.series_indices, sample)
        self.cells = np.full((len(axis.names), len(sample)), np.nan, np.float32)
        sample_indices = np.searchsorted(sample, other_axis.series_indices[mask])
        self.cells[axis.series_indices[mask], sample_indices] = numbers[mask]

    def classify_series(self) -> Classification:
        result: Classification = {}

        def get_remaining() -> NDArray[Any]:
            return self.series[~np.isin(self.series, list(result))]

        # Aggregates come last more often than first, so less evidence is required there.
        for direction, min_match_count in (1, 2), (-1, 3):
            order = get_remaining()[::direction]
            # A labelled aggregate that does not match must not mask those beside it.
            result |= self._classify_trailing(order, min_match_count) or self._classify_trailing(
                order[~self.is_labelled[order]], min_match_count
            )
        order = get_remaining()
        base = order[~self.is_labelled[order]]
        for index in order[self.is_labelled[order]].tolist():
            statistics = AMBIGUOUS_LABELS.get(self.words[index])
            is_aggregate = self._matches_statistic(index, base, statistics or ALL_STATISTICS) or (
                not statistics and self._is_outlier(index, base)
            )
            result[index] = "aggregate" if is_aggregate else "stale_aggregate"
        result |= dict.fromkeys(
            [*self._find_subtotals(base), *self._find_range(base)], "possible_aggregate"
        )
        # What follows a grid's total, such as a rank or a range, is seldom a person or a car.
        last = max((index for index in result if result[index] == "aggregate"), default=-1)
        trailing = base[base > last].tolist()
        is_short = self.is_grid and len(trailing) <= min(2, len(base) // 3)
        return dict.fromkeys(trailing if is_short else (), "possible_attribute") | result

    def _find_aggregate_labels(self, axis: Axis) -> NDArray[np.bool_]:
        """On the person axis, "Max" counts only at the end, after an aggregate or beside "Min"."""
        mask = np.array(
            [
                (axis.role == "car" if word in AMBIGUOUS_LABELS else is_aggregate_label(word))
                or (axis.is_header and classify_header(word) == HeaderLabel.RATING)
                for word in self.words
            ],
            bool,
        )
        reverse_order = self.series[::-1].tolist()
        run = list(
            takewhile(lambda i: mask[i] or self.words[i] in AMBIGUOUS_LABELS, reverse_order)
        )[::-1]
        mask[run] = np.logical_or.accumulate(mask[run])
        mask[run[-2:]] |= (
            sum(self.words[index] in ("min", "max", "мин", "макс") for index in run) > 1
        )
        return mask

    def _classify_trailing(self, order: NDArray[Any], min_match_count: int) -> Classification:
        """Find the longest run at the end of `order` that follows from the series before it."""
        for start in range(max(2, len(order) - MAX_EDGE_DISTANCE), len(order)):
            base, run = order[:start][~self.is_labelled[order[:start]]], order[start:].tolist()
            if len(base) > 1 and all(
                self._matches_statistic(index, base, self._get_statistics(index, base, run))
                for index in run
            ):
                return dict(self._classify_run(run, base, min_match_count))
        return {}

    def _classify_run(
        self, run: list[int], base: NDArray[Any], min_match_count: int
    ) -> Iterator[tuple[int, str]]:
        """Decide whether the match is a coincidence. After a certain aggregate, none is."""
        is_certain = False
        for index in run:
            match_count = self._count_informative_cells(index, base)
            is_outlier = self._is_outlier(index, base)
            required_count = CONCLUSIVE_CELL_COUNT if self.words[index] else 2
            if is_outlier:
                is_strong = self.is_off_scale[index] or self.decimals[index] > 1
                required_count = min(required_count, 2 if is_strong else 3)
            is_certain |= self.is_labelled[index] or match_count >= required_count
            is_ambiguous = self.words[index] in AMBIGUOUS_LABELS
            is_suspicious = is_outlier or match_count * len(base) >= MIN_SUSPICIOUS_SCORE_COUNT
            if is_certain or (is_ambiguous and self.is_labelled[run].any()):
                yield index, "aggregate"
            elif is_ambiguous or (match_count >= min_match_count and is_suspicious):
                yield index, "possible_aggregate"

    def _find_subtotals(self, order: NDArray[Any]) -> Iterator[int]:
        """Yield the few atypical series that follow from their group, or from all typical ones."""
        is_finer = self.decimals[order] > np.median(self.decimals[order] if len(order) else 0)
        ends = np.flatnonzero(is_finer | self.is_off_scale[order]).tolist()
        for start, end in pairwise([-1, *ends] if 3 * len(ends) <= len(order) else []):
            bases = [
                order[start + 1 : end],
                np.delete(order, ends) if len(ends) <= MAX_EDGE_DISTANCE else order[:0],
            ]
            if any(self._is_derived(int(order[end]), base, COMMON_STATISTICS) for base in bases):
                yield int(order[end])

    def _find_range(self, order: NDArray[Any]) -> list[int]:
        """Return the last two series only if one is the minimum and the other the maximum."""
        base, pair = order[:-2], order[-2:].tolist()
        is_range = len(base) > 2 and any(
            self._is_derived(low, base, [np.nanmin]) and self._is_derived(high, base, [np.nanmax])
            for low, high in permutations(pair)
        )
        return pair if is_range else []

    def _matches_statistic(
        self, index: int, base: NDArray[Any], statistics: Iterable[Statistic]
    ) -> bool:
        values, cells = self._get_overlap(index, base)
        # Among integer scores, a mean that is rounded to an integer looks like any other score.
        is_rounded = bool(self.decimals[index] or self.is_labelled[index])
        tolerance = 1e-3 + is_rounded * 0.5 * 10.0 ** -min(self.decimals[index], 2)
        # One cell may differ, since the crossing of two aggregates can belong to either.
        return bool(len(values)) and any(
            (~(abs(statistic(cells, axis=0) - values) <= tolerance)).sum()
            <= (len(values) > CONCLUSIVE_CELL_COUNT)
            for statistic in statistics
        )

    def _is_outlier(self, index: int, base: NDArray[Any]) -> bool:
        """Return whether the series is off the scale, or has more decimals than all of `base`."""
        return bool(
            self.is_off_scale[index] or self.decimals[index] > self.decimals[base].max(initial=0)
        )

    def _is_derived(self, index: int, base: NDArray[Any], statistics: list[Statistic]) -> bool:
        is_match = len(base) > 1 and self._matches_statistic(index, base, statistics)
        return is_match and self._count_informative_cells(index, base) > 2

    def _count_informative_cells(self, index: int, base: NDArray[Any]) -> int:
        """Count the distinct, non-constant samples of `base` in which the series has a value."""
        _values, cells = self._get_overlap(index, base)
        varied = cells[:, np.nanmax(cells, axis=0) > np.nanmin(cells, axis=0)]
        return len({column.tobytes() for column in varied.T})

    def _get_overlap(self, index: int, base: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the values of the series and of `base`, where both have any."""
        cells = self.cells[base]
        mask = np.isfinite(self.cells[index]) & np.isfinite(cells).any(axis=0)
        return self.cells[index, mask], cells[:, mask]

    def _get_statistics(
        self, index: int, base: NDArray[Any], run: list[int]
    ) -> Sequence[Statistic]:
        is_likely = self.is_labelled[index] or index != run[0] or self._is_outlier(index, base)
        return AMBIGUOUS_LABELS.get(
            self.words[index], ALL_STATISTICS if is_likely else COMMON_STATISTICS
        )
