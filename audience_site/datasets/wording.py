"""The spec in plain words."""

from typing import Any

import meeseeks_core as mc

KIND_HINTS = {
    "category": "one value, such as a plan",
    "tags": "several values, such as interests",
    "number": "one number",
    "date": "one day or moment",
    "events": "things that happened, each with a time",
    "email": "an email address",
    "phone": "a phone number",
    "text": "kept for export, not indexed",
}
ROLES = {"first_name": "First name", "last_name": "Last name", "postcode": "Postcode", "country": "Country"}


def kind_choices() -> list[tuple[str, str]]:
    return [(kind, ": ".join(filter(None, [kind.capitalize(), KIND_HINTS.get(kind)]))) for kind in mc.KINDS]


def describe_setting(name: str, value: Any) -> str:
    match name:
        case "name":
            return f'Rename it to "{value}".'
        case "kind":
            return f"Set its kind to {value}."
        case "separator":
            return f'Split its cells at "{value}".' if value else "Do not split its cells."
        case "personal":
            return "Mark it as personal." if value else "Stop marking it as personal."
        case "role":
            role = ROLES.get(value, "").lower()
            return f"Use it as the {role} in ad files." if role else "Do not use it in ad files."
        case "retention_days":
            return f"Keep its events for {value:,} days." if value else "Keep its events for ever."
    setting = name.replace("_", " ")
    return f"Set the {setting} to {value}." if value else f"Clear the {setting}."
