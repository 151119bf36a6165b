"""The spec in plain words."""

from typing import Any

ROLES = {"first_name": "First name", "last_name": "Last name", "postcode": "Postcode", "country": "Country"}
_STYLES = {".": "a decimal point", ",": "a decimal comma", "dmy": "the day first", "mdy": "the month first"}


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
        case "yes_no":
            return (
                "Match every spelling of yes, and of no."
                if value
                else "Match yes and no as they are spelled."
            )
        case "refunds":
            return f"Count a negative amount as {'a refund' if value else 'an ordinary event'}."
        case "properties":
            listed = ", ".join(f"{each} ({kind})" for each, kind in value.items())
            return f"Give its events the properties {listed}." if value else "Give its events no properties."
        case "decimal" | "date_order" if value:
            return f"Read its values with {_STYLES[value]}."
        case "retention_days":
            return f"Keep its events for {value:,} days." if value else "Keep its events for ever."
    setting = name.replace("_", " ")
    return f"Set the {setting} to {value}." if value else f"Clear the {setting}."
