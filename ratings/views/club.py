"""The club page: the map of tastes, the records and the recent additions."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from ratings import similarity, snapshot
from ratings.accounts.permissions import get_member
from ratings.analytics import sampling
from ratings.analytics.activity import get_recent_cars, get_recent_people
from ratings.analytics.leaderboard import build_leaderboard
from ratings.analytics.projection import build_map
from ratings.engine.analysis.projection import MAX_PROJECTED_CAR_COUNT
from ratings.models import Person
from ratings.views.scatter_plot import (
    NARROW_FORMAT,
    WIDE_FORMAT,
    PlotPoint,
    PointRole,
    build_scatter_plot,
)
from ratings.views.shortcuts import get_search_query

HIGHLIGHTED_MATCH_COUNT = 3
MAX_SEARCH_RESULT_COUNT = 8


@require_safe
def show_club(request: HttpRequest) -> HttpResponse:
    query = get_search_query(request)
    results = _search_people(query)
    context = {
        **build_map_context(get_member(request), results[:MAX_SEARCH_RESULT_COUNT]),
        "query": query,
        "has_more_results": len(results) > MAX_SEARCH_RESULT_COUNT,
        "leaderboard": build_leaderboard(),
        "recent_cars": get_recent_cars(),
        "recent_people": get_recent_people(),
    }
    return render(request, "club/club.html", context)


def build_map_context(viewer: Person | None = None, found: Sequence[Person] = ()) -> dict[str, Any]:
    """Return the context of includes/map.html, highlighting `viewer`, their matches and `found`."""
    state = snapshot.get_snapshot()
    viewer_id = viewer.pk if viewer and state.is_counted(viewer.pk) else None
    matches = (
        similarity.most_similar(viewer, limit=HIGHLIGHTED_MATCH_COUNT)
        if viewer and viewer_id
        else []
    )
    roles = {neighbour.person.pk: PointRole.MATCH for neighbour in matches}
    roles |= {viewer_id: PointRole.VIEWER} if viewer_id else {}
    roles |= {person.pk: PointRole.FOUND for person in found}
    taste_map, sample_label = build_map(roles), _("sample")
    points = tuple(
        PlotPoint(
            person.pk,
            x,
            y,
            label=_("You") if person.pk == viewer_id else person.name,
            title=f"{person.name} ({sample_label})" if person.is_sample else person.name,
            role=roles.get(person.pk, PointRole.NONE),
            is_sample=person.is_sample,
        )
        for person, x, y in taste_map.points
    )
    plotted_ids = {point.person_id for point in points}
    return {
        "sample_size": sampling.SAMPLE_SIZE,
        "map": {
            "captions": taste_map.captions,
            "explained_variance_ratio": taste_map.explained_variance_ratio,
            "omitted_people": taste_map.omitted_people,
            # The template calls only those that it shows.
            "narrow_plot": partial(build_scatter_plot, points, NARROW_FORMAT),
            "wide_plot": partial(build_scatter_plot, points, WIDE_FORMAT),
            "point_count": len(points),
            "rater_count": len(state.matrix.rater_ids),
            "car_limit": len(state.matrix.car_ids) > MAX_PROJECTED_CAR_COUNT
            and MAX_PROJECTED_CAR_COUNT,
            "viewer": viewer,
            "is_viewer_plotted": viewer_id in plotted_ids,
            "matches": matches,
            "found": [(person, person.pk in plotted_ids) for person in found],
            "sample_person": next((p.person for p in taste_map.points if p.person.is_sample), None),
        },
    }


def _search_people(query: str) -> list[Person]:
    """Return the person with exactly that name, or else the first few whose names contain it."""
    if not query:
        return []
    people = snapshot.get_counted_people()
    return list(
        people.filter_by_name(query) or people.search_by_name(query)[: MAX_SEARCH_RESULT_COUNT + 1]
    )
