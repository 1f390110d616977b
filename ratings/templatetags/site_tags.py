"""Tags and filters for every page. Loading it replaces `url` and `translate` with cached ones."""

import re
from decimal import Decimal

from django.template import Context, Library
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from ratings.constants import MAX_SCORE
from ratings.engine.measures import MIN_RELIABLE_OVERLAP, PairSimilarity
from ratings.models import Person
from ratings.services.cars import can_add_car
from ratings.templatetags import memoization
from ratings.templatetags.page_state import get_page_club
from ratings.utils import formatting, prices
from ratings.utils.qr_codes import render_qr_svg
from ratings.utils.urls import build_url

AVATAR_HUE_COUNT = 8
# Quotes in users' text are escaped, so only `render_sample_tag` can produce this.
SAMPLE_TAG_START = SafeString('<span class="tag sample">')

register = Library()
register.tag("memoize", memoization.parse_memoize_tag)
register.tag("translate", memoization.parse_translate_tag)
register.simple_tag(build_url, name="url")
register.filter(formatting.format_decimal)
register.filter(formatting.format_fixed)
register.filter(formatting.format_percent)
register.filter(can_add_car)
register.filter(render_qr_svg)


@register.filter
def format_scale_position(score: Decimal | float) -> str:
    """Return `score` as a percentage of the scale. Not localised: SVG takes no decimal comma."""
    return f"{float(score) / MAX_SCORE:.1%}"


@register.filter
def get_link_host(link: str) -> str:
    """Return a host such as "volvocars.com", or "" unless `link` is http or https."""
    match = re.match(r"https?://(?:[^/?#\\]*@)?(?:www\.)?([^/?#\\]+)", link, re.IGNORECASE)
    return match[1] if match else ""


@register.simple_tag(takes_context=True, name="site_name")
def get_site_name(context: Context) -> str:
    return str(get_page_club(context))


@register.simple_tag(takes_context=True, name="price")
def format_club_price(context: Context, amount: Decimal) -> str:
    return prices.format_price(amount, get_page_club(context).currency)


@register.simple_tag(name="sample_tag")
def render_sample_tag(person: Person) -> str:
    """Label a sample person. The label starts with a space."""
    return format_html(" {}{}</span>", SAMPLE_TAG_START, _("sample")) if person.is_sample else ""


@register.simple_block_tag(takes_context=True)
def detect_sample(context: Context, content: SafeString) -> SafeString:
    """Set the variable `has_sample` to whether `content` shows a sample person."""
    context["has_sample"] = SAMPLE_TAG_START in content
    return content


@register.simple_tag(name="overlap_warning")
def render_overlap_warning(overlap_count: int) -> str:
    """Label a match that rests on too few shared cars. The label starts with a space."""
    if overlap_count >= MIN_RELIABLE_OVERLAP:
        return ""
    message = ngettext(
        "only %(count)d car in common", "only %(count)d cars in common", overlap_count
    )
    return format_html(
        ' <span class="overlap-warning">{}</span>', message % {"count": overlap_count}
    )


@register.simple_tag(name="overlap")
def render_overlap(similarity: PairSimilarity) -> SafeString:
    """Render a phrase such as "6 cars in common, about half a point apart"."""
    count = similarity.shared
    message = ngettext("%(count)s car in common", "%(count)s cars in common", count)
    return format_html(
        '<span class="inline-block">{},</span> <span class="inline-block">{}</span>',
        render_overlap_warning(count) or message % {"count": count},
        formatting.describe_rms_difference(similarity.gap),
    )


@register.simple_tag(name="avatar")
def render_avatar(person: Person) -> SafeString:
    return format_html(
        '<span class="avatar hue-{}" aria-hidden="true" data-letter="{}"></span>',
        person.pk % AVATAR_HUE_COUNT,
        person.name[:1].upper(),
    )


@register.simple_tag(name="bar")
def render_bar(value: Decimal | float, maximum: int = 1, minimum: int = 0) -> SafeString:
    """Draw `value` in SVG, because the content security policy allows no inline styles."""
    return format_html(
        '<svg class="bar" aria-hidden="true"><rect width="{}" height="100%"/></svg>',
        f"{(float(value) - minimum) / (maximum - minimum):.1%}",
    )
