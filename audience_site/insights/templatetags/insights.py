import json
import math
from typing import Any
from urllib.parse import urlencode

from django import template
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html
from xxhash import xxh3_64_hexdigest

import meeseeks_core as mc
from audience_site.insights.reasons import Reason
from audience_site.platform.cells import cell_text
from audience_site.platform.templatetags.ui import people

register = template.Library()
register.filter("cell", cell_text)


@register.simple_tag
def panel_request(query: mc.Query, editable: bool) -> str:
    return json.dumps({"query": json.dumps(query.to_json())} | ({"editable": "yes"} if editable else {}))


@register.simple_tag(takes_context=True)
def builder_url(context: Any, query: mc.Query) -> str:
    return f"{reverse('audiences:new', args=[context['dataset']])}?{urlencode({'q': str(query)})}"


@register.simple_block_tag(takes_context=True)
def drill_down(context: Any, content: str, clause: mc.Query, style: str, title: str) -> str:
    """Beside the builder, a button that adds the clause. With a `scope`, a link to the builder on both."""
    if context.get("scope") is None:
        # By the ID, htmx gives the focus back to the same bar once the panel has been redrawn.
        button = (
            '<button type="button" id="{0}-{1}" class="{0}" title="{2}" data-add-clause="{3}">{4}</button>'
        )
        text = str(clause)
        return format_html(button, style, xxh3_64_hexdigest(text.encode()), title, text, content)
    url = builder_url(context, context["scope"] & clause)
    return format_html('<a class="{}" title="{}" href="{}">{}</a>', style, title, url, content)


@register.simple_tag
def reason_tree(reason: Reason) -> str:
    """From the leaves up: a template that included itself would run out of stack on a deep audience."""
    inside = [reason_tree(each) for each in reason.inside]
    return render_to_string("insights/reason.html", {"reason": reason, "inside": inside})


@register.filter
def holds(field: mc.Field) -> str:
    return mc.kind_of(field).holds


@register.filter
def length_in(share: float, scale: float) -> str:
    """A bar's length. Anybody at all gets a sliver."""
    return f"{max(100 * share / scale, 1.5) if share else 0:.1f}%"


@register.filter
def over(part: float, whole: float) -> float:
    return part / whole if whole else 0


@register.filter
def shade(count: int, most: int) -> int:
    return math.ceil(4 * count / most) if most else 0


@register.filter
def brief(count: int) -> str:
    """At most four characters, to fit above a column."""
    for size, suffix in ((10**9, "B"), (10**6, "M"), (1000, "k")):
        if count >= max(size * 0.9995, 1000):
            return f"{round(count / size, 1 if count < 9.95 * size else 0):g}{suffix}"
    return str(count)


@register.filter
def summary(lift: mc.Lift) -> str:
    return f"{lift.field} {lift.value}: {people(lift.count)}"


@register.filter
def times(lift: float) -> str:
    return "only here" if math.isinf(lift) else f"{lift:.1f}×" if lift < 10 else f"{lift:,.0f}×"
