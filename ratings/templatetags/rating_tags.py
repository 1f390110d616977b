"""The widgets with which a member rates a car or puts it on a list.

Their templates are memoized, so the fields that differ between requests are inserted afterwards.
"""

from decimal import Decimal
from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from ratings.constants import MAX_SCORE
from ratings.models import Car
from ratings.utils.formatting import format_decimal

HIDDEN_FIELDS_PLACEHOLDER = "<!--hidden fields-->"

register = template.Library()


@register.simple_tag(takes_context=True, name="rating_row")
def render_rating_row(
    context: template.Context, car: Car, rating: Any = None, heading: str = ""
) -> SafeString:
    """`rating` has `score` and `note`, or is None. With a `heading`, the row is a card."""
    return _render_widget(
        context,
        "includes/rating_row.html",
        car,
        year=car.year,
        photo_version=car.photo_version,
        score=format_decimal(rating.score) if rating else "",
        note=rating.note if rating else "",
        heading=str(heading),
    )


@register.simple_tag(takes_context=True, name="list_buttons")
def render_list_buttons(
    context: template.Context, car: Car, list_type: str | None, is_removal: bool = False
) -> SafeString:
    """With `is_removal`, the only choice is to take `car` off the shortlist."""
    return _render_widget(
        context,
        "includes/list_buttons.html",
        car,
        list_type=str(list_type or ""),
        is_removal=is_removal,
    )


@register.simple_tag
def list_score_steps() -> list[str]:
    return [format_decimal(Decimal(step) / 2) for step in range(2 * MAX_SCORE + 1)]


def _render_widget(
    context: template.Context, template_name: str, car: Car, **values: Any
) -> SafeString:
    request = context["request"]
    if not hasattr(request, "hidden_write_fields"):
        request.hidden_write_fields = format_html(
            '<input type="hidden" name="csrfmiddlewaretoken" value="{}">'
            '<input type="hidden" name="member" value="{}">'
            '<input type="hidden" name="next" value="{}">',
            context["csrf_token"],
            context["member"].pk,
            request.get_full_path(),
        )
    assert context.template is not None
    widget = context.template.engine.get_template(template_name)
    html = widget.render(context.new({"car_id": str(car.pk), "name": car.name, **values}))
    return SafeString(html.replace(HIDDEN_FIELDS_PLACEHOLDER, request.hidden_write_fields))
