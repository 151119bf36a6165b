"""What a row says beside its figures: a rank's cut-off, and how far back its events are kept."""

from datetime import date, timedelta

import meeseeks_core as mc
from audience_site.audiences.clauses import Leaf
from audience_site.audiences.sentence import Wording
from audience_site.audiences.tally import DraftCounts
from audience_site.platform import limits
from audience_site.platform.cells import cell_text

IN_A_DAY = {"days": 1, "hours": 24, "minutes": 24 * 60}
BEYOND = {
    ("top", False): "more",
    ("bottom", False): "less",
    ("top", True): "later",
    ("bottom", True): "earlier",
}


def cutoff(leaf: Leaf, tally: DraftCounts, wording: Wording) -> str:
    """It is one person's value, so a viewer sees it only where they could see a breakdown."""
    found = tally.cutoff(leaf)
    if found is None or found.value is None:
        return ""
    if wording.is_for_viewer and found.population < limits.FEWEST_IN_A_BREAKDOWN:
        return ""
    rule, value = leaf.rules["test"], found.value
    share = f"{rule.op} {rule.typed[0]}{'%' if rule.unit == '%' else ''}"
    return (
        f"{share}: {wording.symbol_for(leaf)}{_figure(value)} or {BEYOND[rule.op, isinstance(value, date)]}"
    )


def _figure(value: object) -> str:
    """Money has two decimals. Any more are kept, since the cut-off is exact."""
    has_cents = isinstance(value, float) and value % 1 and round(value, 2) == value
    return f"{value:,.2f}" if has_cents else cell_text(value)


def retention(leaf: Leaf, wording: Wording) -> str:
    field = wording.spec.find(leaf.name) if "window" in leaf.rules and leaf.is_filled else None
    if field is None or not (days := field.retention_days):
        return ""
    window = leaf.test("window")
    if window is None and leaf.choice("measure") in ("first", "last") and not leaf.choice("among"):
        window = leaf.test("test")
    if window is None or not _reaches_past(window, days, wording.today):
        return ""
    kept = "day" if days == 1 else f"{days:,} days"
    return f"“{field.name}” keeps only the last {kept}, so nothing earlier can match."


def _reaches_past(window: mc.Test, days: int, today: date) -> bool:
    try:
        if window.op == "within":
            return int(window.values[0]) > days * IN_A_DAY[window.unit]
        if window.op in ("in", "between", ">=", ">"):
            first = min(date.fromisoformat(value[:10]) for value in window.values)
            return (today - first - timedelta(window.op == ">")).days >= days
    except ValueError:  # the row shows why it cannot be read
        return False
    return window.op not in ("next", "set")
