"""Template tags for recommendations."""

from decimal import Decimal

from django.template import Library
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from ratings.constants import MAX_SCORE
from ratings.models import Car, Person
from ratings.recommendations import Recommendation
from ratings.recommendations.reason_text import format_reason
from ratings.templatetags.site_tags import format_scale_position, render_sample_tag
from ratings.utils.formatting import format_fixed
from ratings.utils.urls import build_url

register = Library()


@register.simple_tag(name="reason")
def render_reason(recommendation: Recommendation, person: Person, is_own: bool) -> SafeString:
    """Render the sentence with links. With `is_own`, it addresses `person` as "you"."""

    def render_link(item: Car | Person) -> str:
        if isinstance(item, Car):
            return format_html('<a href="{}">{}</a>', item.get_absolute_url(), item.name)
        url = build_url("compare", person.pk, item.pk)
        return format_html('<a href="{}">{}</a>{}', url, item.name, render_sample_tag(item))

    # Every name is escaped; the rest of the text is from the catalogue.
    name = None if is_own else escape(person.name)
    return mark_safe(format_reason(recommendation, name, render_link).replace("> (", ">&nbsp;("))


@register.filter
def format_signed(points: Decimal, decimal_places: int) -> str:
    sign = "+" if points > 0 else "−" if points < 0 else ""
    return sign + format_fixed(abs(points), decimal_places)


@register.filter
def format_clipped_position(score: Decimal) -> str:
    """Return the position on the scale of a subtotal, which can lie outside it."""
    return format_scale_position(min(max(float(score), 0), MAX_SCORE))
