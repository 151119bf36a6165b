import math

from django import template
from django.utils.html import format_html

import meeseeks_core as mc
from audience_site.platform.cells import money_text

register = template.Library()


@register.simple_tag
def difference(interval: mc.Interval | None, unit: str, currency: str = "") -> str:
    """`unit` is "points", "people", "money" or "whole money"."""

    def signed(number: float) -> str:
        if unit.endswith("money"):
            size = money_text(abs(number), currency, cents=unit == "money")
        else:
            size = f"{100 * abs(number):.2f}" if unit == "points" else f"{abs(number):,.0f}"
        return f"{'−' if number < 0 else '+'}{size}"

    if interval is None:
        return "–"
    ends = (
        f"{signed(interval.low)} to {signed(interval.high)}"
        if math.isfinite(interval.low)
        else "too few people"
    )
    return format_html(
        '<b>{}{}</b><small class="muted">{}</small>',
        signed(interval.estimate),
        " points" * (unit == "points"),
        ends,
    )


@register.filter
def rate(share: float | None) -> str:
    return "–" if share is None else f"{share:.2%}"
