"""State that a page shares with the templates that it includes."""

from typing import Any, cast

from django.template import Context

from ratings.accounts.permissions import can_read_club_data
from ratings.models import Club


def get_page_club(context: Context) -> Club:
    """Return the club, read once for a page, or the defaults if the visitor may not see it.

    An error page is rendered without a request, so it needs no database.
    """
    state = cast(dict[str, Any], context.render_context.dicts[0])
    if "club" not in state:
        request = getattr(context, "request", None)
        state["club"] = Club.get_current() if request and can_read_club_data(request) else Club()
    return cast(Club, state["club"])
