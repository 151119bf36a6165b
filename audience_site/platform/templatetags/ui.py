from datetime import datetime
from typing import Any
from urllib.parse import unquote

from django import template
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.timesince import timesince

from audience_site.platform.cells import money_text

register = template.Library()


@register.filter
def number(value: object) -> str:
    return f"{value:,}" if isinstance(value, int | float) else "–"


@register.filter
def people(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"


@register.filter
def money(amount: float | None, currency: str) -> str:
    return money_text(amount, currency) if isinstance(amount, int | float) else "–"


@register.filter
def whole_money(amount: float, currency: str) -> str:
    return money_text(amount, currency, cents=False)


@register.filter
def percent(part: float, whole: float = 1) -> str:
    """Never rounds somebody down to 0%, nor nearly everybody up to 100%."""
    share = 100 * part / whole if whole else 0
    if 0 < share < 0.01:
        return "<0.01%"
    if 99.9 < share < 100:
        return ">99.9%"
    return f"{round(share, 2 if share < 1 else 1):g}%"


@register.filter
def ago(moment: datetime) -> str:
    recent = (timezone.now() - moment).total_seconds() < 60
    words = "just now" if recent else f"{timesince(moment, depth=1)} ago"
    exact = f"{timezone.localtime(moment):%d %b %Y, %H:%M %Z}"
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, words)


@register.simple_tag
def icon(name: str) -> str:
    return format_html('<svg class="icon" aria-hidden="true"><use href="#i-{}"/></svg>', name)


@register.simple_tag
def bar(part: float, whole: float = 1) -> str:
    width = max(100 * part / whole, 1) if part and whole else 0
    return format_html(
        '<svg class="bar" aria-hidden="true"><rect width="{}%" height="100%" rx="3"/></svg>', f"{width:.1f}"
    )


@register.simple_tag(takes_context=True)
def nav_link(context: Any, label: str, view: str, *arguments: object) -> str:
    """Marked as current on its page, and on every page below it."""
    url = reverse(view, args=arguments)
    return _link(url, label, context.request.path.startswith(unquote(url)))


@register.simple_tag(takes_context=True)
def tab_link(context: Any, label: str, view: str, *arguments: object) -> str:
    url = reverse(view, args=arguments)
    return _link(url, label, context.request.path == unquote(url))


def _link(url: str, label: str, current: bool) -> str:
    return format_html(
        '<a href="{}" aria-current="page">{}</a>' if current else '<a href="{}">{}</a>', url, label
    )
