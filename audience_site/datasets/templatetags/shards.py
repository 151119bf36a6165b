from django import template
from django.utils.html import format_html_join
from django.utils.safestring import mark_safe

import meeseeks_core as mc

register = template.Library()

NEARLY_FULL = 0.9


@register.filter
def with_commands(message: str) -> str:
    """Sets what stands between backticks as code."""
    words = message.split("`")
    pairs = zip(words[::2], [*words[1::2], ""], strict=False)
    html = format_html_join("", "{}<code>{}</code>", pairs)
    return mark_safe(html.removesuffix("<code></code>"))


@register.filter
def is_nearly_full(shard: mc.ShardStatus) -> bool:
    return 0 < shard.max_memory * NEARLY_FULL <= shard.memory
