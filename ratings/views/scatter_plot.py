"""Draws the map of tastes as SVG, with greedy label placement.

All lengths are SVG user units, in which the font size is 12. The browser scales the whole drawing.
"""

from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from django.utils.html import escape
from django.utils.safestring import SafeString
from numpy.typing import NDArray

from ratings.engine.data.matrix import Float64Array
from ratings.utils.urls import build_url

MAX_LABEL_LENGTH = 18
# An upper estimate of a character's width, by its kind.
WIDE_CHARACTERS = frozenset("mwMW@%жмфшщыюЖМФШЩЫЮ")
WIDE_CHARACTER_WIDTH, UPPER_CASE_WIDTH, CHARACTER_WIDTH = 12, 9, 7.2
LINE_HEIGHT = 14
DOT_RADIUS = 4
MARGIN = 16
# The least (x, y) gap between a label and another label or another person's dot.
LABEL_GAP = np.array([6, 0])
# Up to this many points, a label may move away from its dot, with a leader line.
MAX_LEADER_POINT_COUNT = 60
# The distances from a dot at which its label is tried, in turn. The first needs no leader line.
LABEL_DISTANCES = 9, 22, 36, 52, 70, 90, 115, 145
# Unit vectors in order of preference: sideways, vertical, diagonal, then the rest.
_ANGLES = np.pi / 8 * np.array([0, 8, 12, 4, 14, 10, 2, 6, *range(1, 16, 2)])
DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).round(3)
TEXT_ANCHORS = {-1: "end", 0: "middle", 1: "start"}


class PointRole(StrEnum):
    """Why a dot is highlighted, in order of priority."""

    FOUND = "found"
    VIEWER = "viewer"
    MATCH = "match"
    NONE = ""


class PlotPoint(NamedTuple):
    person_id: int
    x: float
    y: float
    label: str
    title: str
    role: PointRole
    is_sample: bool


class PlotFormat(NamedTuple):
    # Tried in turn until every label fits. A greater width makes the text relatively smaller.
    # Without leader lines not all labels can fit, and only the second width is used.
    widths: tuple[int, ...]
    # The bounds of the height divided by the width.
    aspect_ratios: tuple[float, float]
    # Relative to the width.
    max_label_distance: float


NARROW_FORMAT = PlotFormat((340,), (0.7, 1.15), 0.07)
WIDE_FORMAT = PlotFormat((620, 740, 880, 1040), (0.56, 0.72), 0.14)


class ScatterPlot(NamedTuple):
    width: int
    height: int
    # The position of the average taste.
    origin: list[int]
    dots_html: SafeString


@lru_cache(maxsize=32)
def build_scatter_plot(points: tuple[PlotPoint, ...], plot_format: PlotFormat) -> ScatterPlot:
    coordinates = np.array([(0, 0), *((point.x, -point.y) for point in points)])
    coordinates -= (coordinates.min(axis=0) + coordinates.max(axis=0)) / 2
    extent = np.ptp(coordinates, axis=0) + 1e-9
    aspect_ratio = np.clip(extent[1] / extent[0], *plot_format.aspect_ratios)
    labels = [_truncate_label(point.label) for point in points]
    half_sizes = np.array([(_estimate_width(label), LINE_HEIGHT) for label in labels]) / 2
    priorities = np.array([list(PointRole).index(point.role) for point in points])

    has_leaders, widths = len(points) <= MAX_LEADER_POINT_COUNT, plot_format.widths
    for width in widths if has_leaders else widths[:2][-1:]:
        max_distance = width * plot_format.max_label_distance if has_leaders else LABEL_DISTANCES[0]
        size = np.array([width, round(width * aspect_ratio)])
        # One scale for both axes, so that distances are true.
        origin, *positions = coordinates * ((size - 2 * MARGIN) / extent).min() + size / 2
        offsets = _place_labels(np.array(positions), half_sizes, priorities, size, max_distance)
        if len(offsets) == len(points):
            break
    # Highlighted dots come last, so that they are drawn on top.
    dots = (
        _render_dot(points[index], labels[index], positions[index], offsets.get(index), width)
        for index in np.argsort(-priorities, stable=True).tolist()
    )
    dots_html = SafeString("\n".join(dots))
    return ScatterPlot(width, int(size[1]), origin.astype(int).tolist(), dots_html)


def _truncate_label(label: str) -> str:
    return label if len(label) <= MAX_LABEL_LENGTH else label[: MAX_LABEL_LENGTH - 1] + "…"


@lru_cache(maxsize=1000)
def _estimate_width(label: str) -> float:
    return sum(
        WIDE_CHARACTER_WIDTH
        if character in WIDE_CHARACTERS or character > "\u2000"
        else (UPPER_CASE_WIDTH if character.isupper() else CHARACTER_WIDTH)
        for character in label
    )


def _place_labels(
    positions: Float64Array,
    half_sizes: Float64Array,
    priorities: NDArray[np.int64],
    size: Float64Array,
    max_distance: float,
) -> dict[int, Float64Array]:
    """Return, for each label that fits, the offset from its dot to the nearest edge of its box.

    No label overlaps another. Only a highlighted one may cover dots, and only plain ones.
    """
    offsets: dict[int, Float64Array] = {}
    boxes: list[tuple[Float64Array, Float64Array]] = []
    is_highlighted = priorities < len(PointRole) - 1
    for distance in (distance for distance in LABEL_DISTANCES if distance <= max_distance):
        indices = np.array(
            [i for i in np.argsort(priorities, stable=True) if i not in offsets], int
        )
        directions = DIRECTIONS[: 8 if distance == LABEL_DISTANCES[0] else None]
        # (labels, directions, 2)
        halves = half_sizes[indices, None]
        centres = positions[indices, None] + distance * directions + np.sign(directions) * halves
        is_covered = _find_overlaps(
            centres[:, :, None], halves[:, :, None] + DOT_RADIUS + LABEL_GAP, positions
        )
        is_covered[np.arange(len(indices)), :, indices] = False
        costs = is_covered.sum(axis=2)
        is_free = (abs(centres - size / 2) + halves <= size / 2).all(axis=2)
        is_free &= ~is_covered[..., is_highlighted].any(axis=2)
        is_free &= is_highlighted[indices, None] | (costs == 0)
        for centre, half_size in boxes:
            is_free &= ~_find_overlaps(centres, halves + half_size, centre)
        for row, index in enumerate(indices.tolist()):
            if is_free[row].any():
                direction = np.where(is_free[row], costs[row], np.inf).argmin()
                offsets[index] = distance * directions[direction]
                boxes.append((centres[row, direction], half_sizes[index] + LABEL_GAP))
                is_free &= ~_find_overlaps(centres, halves + boxes[-1][1], boxes[-1][0])
    return offsets


def _find_overlaps(centres: Float64Array, half_sizes: Float64Array, points: Float64Array) -> Any:
    """Return whether each box contains each point. The last axis of each argument is (x, y)."""
    x, y = (abs(centres[..., axis] - points[..., axis]) < half_sizes[..., axis] for axis in (0, 1))
    return x & y


def _render_dot(
    point: PlotPoint, label: str, position: Float64Array, offset: Float64Array | None, width: int
) -> str:
    """A label without `offset` shows only on hover or focus. A template would take 10× as long."""
    x, y = position.tolist()
    classes = [point.role, "labelled" * (offset is not None), "sample-dot" * point.is_sample]
    dx, dy = (
        (LABEL_DISTANCES[0] * (1 if x < width / 2 else -1), 0)
        if offset is None
        else offset.tolist()
    )
    class_list = " ".join(filter(None, classes))
    has_leader = dx * dx + dy * dy > (LABEL_DISTANCES[0] + 1) ** 2
    leader = f'<line x2="{dx:.0f}" y2="{dy:.0f}"/>' * has_leader
    text_y = dy + ((dy > 0) - (dy < 0)) * LINE_HEIGHT / 2
    return (
        f'<a href="{build_url("person", point.person_id)}" class="{class_list}"'
        f' transform="translate({x:.1f} {y:.1f})"><title>{escape(point.title)}</title>{leader}'
        f'<circle r="{DOT_RADIUS}"/><text x="{dx:.1f}" y="{text_y:.1f}"'
        f' text-anchor="{TEXT_ANCHORS[(dx > 0) - (dx < 0)]}">{escape(label)}</text></a>'
    )
