"""The exports of common shops and mail tools. Each is known by its headings, and fills in options."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from meeseeks_core.query.objects import field as column
from meeseeks_core.sources.options import IGNORE, Options
from meeseeks_core.sources.readers.table import Table
from meeseeks_core.spec import Spec


@dataclass(frozen=True)
class Preset:
    """`A|B` is the first of those headings that the file has. What it lacks is left out."""

    label: str
    marks: tuple[str, ...]  # the headings that it must have
    email: str = ""  # which identifies people
    kinds: Mapping[str, Any] = field(default_factory=dict)
    events: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    unpaid: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # the rows to filter out
    refunded: str = ""
    total: str = ""  # the amount, in a file that lacks one of its factors
    caveat: str = ""


_COMMAS = {"kind": "tags", "separator": ","}
_STRIPE_TIME = "Created date (UTC)|Created (UTC)"
PRESETS = (
    Preset(
        "a Shopify order export",
        ("Name", "Email", "Financial Status", "Created at", "Lineitem quantity", "Lineitem price"),
        "Email",
        events={
            "orders": {
                "key": "Name",
                "time": "Created at",
                "value": "Lineitem name|Lineitem sku",
                "amount": ["Lineitem quantity", "Lineitem price"],
                "properties": ["Lineitem sku", "Vendor", "Source", "Discount Code", "Accepts Marketing"],
            }
        },
        unpaid={"Financial Status": ("voided", "expired")},
        refunded="`Financial Status` = refunded",
        caveat="Amounts are the lines' prices, before discounts, shipping and partial refunds.",
    ),
    Preset(
        "a WooCommerce order export",
        ("Order Number", "Order Status", "Order Date", "Email (Billing)"),
        "Email (Billing)",
        events={
            "orders": {
                "key": "Order Number",
                "time": "Order Date",
                "value": "Item Name|SKU",
                "amount": ["Quantity (- Refund)|Quantity", "Item Cost"],
                "properties": ["SKU", "Category", "Payment Method Title", "Coupon Code"],
            }
        },
        unpaid={"Order Status": ("cancelled", "refunded", "failed", "pending payment", "draft")},
        total="Order Total Amount",
        caveat="Check the amount and the statuses: they depend on the plugin that made the file.",
    ),
    Preset(
        "a Stripe payment export",
        ("id", _STRIPE_TIME, "Amount", "Amount Refunded", "Status", "Customer Email"),
        "Customer Email",
        events={
            "payments": {
                "key": "id",
                "time": _STRIPE_TIME,
                "amount": ["Converted Amount|Amount"],
                "properties": ["Currency", "Card Brand"],
            }
        },
        unpaid={
            "Status": (
                "failed",
                "canceled",
                "incomplete",
                "uncaptured",
                "requires_payment_method",
            )
        },
        refunded="Status = refunded",
        caveat="Partial refunds are not taken off the amounts.",
    ),
    Preset(
        "a Shopify customer export",
        ("Email", "Accepts Email Marketing|Accepts Marketing", "Total Spent", "Total Orders"),
        kinds={"Tags": _COMMAS, "Total Spent": "number", "Total Orders": "number"},
    ),
    Preset(
        "a Mailchimp audience export",
        ("Email Address|Email", "MEMBER_RATING", "OPTIN_TIME"),
        "Email Address|Email",
        kinds=dict.fromkeys(["OPTIN_IP", "CONFIRM_IP", "GMTOFF", "DSTOFF", "LEID", "EUID"], IGNORE),
        caveat="Those who unsubscribed are in a file of their own.",
    ),
    Preset("a Klaviyo profile export", ("Email", "Klaviyo ID|Email Marketing Consent"), "Email"),
    Preset(
        "a HubSpot contact export",
        ("Record ID", "Email", "Contact owner|Lifecycle Stage|Marketing contact status|Lead Status"),
        kinds={"Associated Company IDs": IGNORE},
    ),
    Preset(
        "a Google Contacts export",
        ("E-mail 1 - Value", "Labels|Group Membership"),
        "E-mail 1 - Value",
        kinds={
            "E-mail 2 - Value": {"name": "Email 2"},
            "Phone 1 - Value": {"name": "Phone"},
            "Address 1 - Postal Code": {"name": "Postcode", "role": "postcode"},
            "Address 1 - Country": {"name": "Country", "kind": "category", "role": "country"},
            "Birthday": "text",
            "Photo": IGNORE,
        },
        caveat="Birthdays are kept as text, since some have no year.",
    ),
)


def recognise(table: Table) -> Preset | None:
    return next((each for each in PRESETS if all(_heading(table, mark) for mark in each.marks)), None)


def apply(preset: Preset, table: Table, spec: Spec) -> None:
    given, table.options = table.options, filled_in(preset, table, spec)
    chosen = [name for name, value in vars(table.options).items() if value != getattr(given, name)]
    table.options = replace(table.options, preset=False)
    if chosen:
        skipped = f" It takes only the rows where {table.options.where}." if "where" in chosen else ""
        table.note(
            f"Read as {preset.label}, which sets {', '.join(chosen)}.{skipped} {preset.caveat}".strip()
        )


def filled_in(preset: Preset, table: Table, spec: Spec) -> Options:
    """The caller's own choices stand, and so do the dataset's fields."""
    options = table.options
    knows_who = options.id_column or options.match_on or options.number_rows
    is_of_people = knows_who or options.kinds or options.last_row_wins or options.replace or options.blanks
    if options.events or (preset.events and is_of_people):
        return options
    events = {name: _columns(table, each, preset.total) for name, each in preset.events.items()}
    chosen: dict[str, Any] = {"events": events, "kinds": _kinds(preset, table, spec) | dict(options.kinds)}
    if preset.unpaid and not options.where:
        tests = (column(_heading(table, name)).none_of(values) for name, values in preset.unpaid.items())
        chosen |= {"where": " and ".join(map(str, tests)), "filtered": options.filtered or "remove"}
    chosen["refunded"] = options.refunded or preset.refunded or None
    options = Options.of(vars(options) | chosen)
    return (
        by_email(options, _heading(table, preset.email), spec) if preset.email and not knows_who else options
    )


def by_email(options: Options, heading: str, spec: Spec, name: str = "") -> Options:
    """People are found in the email field `name`, or the likeliest one, unless their IDs are addresses."""
    names = [each.name for each in spec.fields if each.kind == "email"]
    if spec.id_kind == "email" or not names:
        return replace(options, id_column=heading)
    namesake = spec.follow(heading)
    name = name or (namesake.name if namesake and namesake.name in names else names[0])
    unmatched = options.unmatched or ("create" if options.events else None)
    return replace(options, id_column=heading, match_on=name, unmatched=unmatched)


def _kinds(preset: Preset, table: Table, spec: Spec) -> dict[str, Any]:
    given = {heading.casefold() for heading in table.options.kinds}
    kinds = {}
    for name, settings in preset.kinds.items():
        heading, target = _heading(table, name), settings.get("name") if isinstance(settings, dict) else None
        if not heading or heading.casefold() in given or spec.follow(heading) or spec.has_dropped(heading):
            continue
        is_known = target and (spec.follow(target) or spec.has_dropped(target))
        kinds[heading] = {"name": target} if is_known else settings
    return kinds


def _columns(table: Table, parts: Mapping[str, Any], total: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for part, names in parts.items():
        headings = [_heading(table, name) for name in (names if isinstance(names, list) else [names])]
        if part == "amount" and not all(headings):  # half of a product is no amount
            headings = [_heading(table, total)]
        found[part] = list(filter(None, headings)) if isinstance(names, list) else headings[0]
    return {part: each for part, each in found.items() if each}


def _heading(table: Table, names: str) -> str:
    headings = {heading.casefold(): heading for heading in table.columns}
    return next(filter(None, map(headings.get, names.casefold().split("|"))), "")
