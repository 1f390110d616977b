"""The two pages of a club meeting: a member's result card and the projector screen."""

from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from ratings import similarity, snapshot
from ratings.accounts import links
from ratings.analytics.leaderboard import find_closest_pairs
from ratings.models import Person
from ratings.utils.urls import get_origin
from ratings.views.club import build_map_context
from ratings.views.comparison import MAX_AGREEMENT_GAP
from ratings.views.contexts import build_neighbour_context
from ratings.views.decorators import require_member
from ratings.views.recommendations import build_recommendation_context

RESULT_CAR_COUNT = 3
LIVE_PAIR_COUNT = 5
LIVE_MEMBER_COUNT = 60


@require_safe
@require_member
def show_result(request: HttpRequest, member: Person) -> HttpResponse:
    context = build_neighbour_context(member, limit=1)
    # Each pair is a neighbour, a list of at most one shared car, and whether it is the closest.
    pairs = []
    for closest in context["neighbours"]:
        pairs.append((closest, similarity.compare(member, closest.person)[:1], True))
    if opposite := similarity.find_opposite(member):
        pairs.append((opposite, similarity.compare(member, opposite.person)[-1:], False))
    context |= build_recommendation_context(request, member)
    context |= {
        **build_map_context(member),
        "pairs": pairs,
        "max_agreement_gap": MAX_AGREEMENT_GAP,
        "rating_count": member.ratings.count(),
        "recommendations": context["recommendations"][:RESULT_CAR_COUNT],
    }
    return render(request, "people/result.html", context)


@require_safe
@login_required
def show_live_screen(request: HttpRequest) -> HttpResponse:
    if not request.user.is_staff:
        raise PermissionDenied
    members = snapshot.get_counted_people().filter(user__isnull=False)
    can_invite = request.user.has_perm("ratings.change_person")
    context = {
        **build_map_context(),
        "invitation_url": get_origin(request) + links.get_invitation_path() if can_invite else "",
        "is_local": not settings.SITE_URL,
        "pairs": find_closest_pairs(LIVE_PAIR_COUNT),
        "member_count": members.count(),
        "latest_members": list(members.select_labels().order_by("-user")[:LIVE_MEMBER_COUNT]),
        "rating_count": snapshot.get_matrix().size,
    }
    return render(request, "club/live.html", context)
