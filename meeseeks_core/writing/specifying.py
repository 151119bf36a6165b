"""Checked changes to a spec."""

import secrets
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from meeseeks_core import limits
from meeseeks_core.common.folding import SPACES, fold
from meeseeks_core.errors import BadInput
from meeseeks_core.fields import KINDS
from meeseeks_core.fields.base import quoted
from meeseeks_core.spec import EVENT_PARTS, ID, Field, IdKind, Property, Role, Spec
from meeseeks_core.writing import formulas

Definitions = Mapping[str, str | Mapping[str, Any]]

_OPTIONS = (
    "kind",
    "separator",
    "personal",
    "role",
    "retention_days",
    "yes_no",
    "properties",
    "refunds",
    "as",
)
_HINTS = ("decimal", "date_order")  # which imports set
_FOR_EVENTS: dict[str, Any] = {"retention_days": None, "properties": (), "refunds": True}


def clean_name(name: object, noun: str) -> str:
    cleaned = name.strip(SPACES) if isinstance(name, str) else ""
    if not cleaned or "\0" in cleaned or cleaned.encode(errors="replace").decode() != cleaned:
        raise BadInput(f"A {noun} needs a name that is valid text.")
    limits.enforce(len(cleaned), limits.NAME_CHARACTERS, f"characters in a {noun}'s name")
    return cleaned


def with_fields(spec: Spec, definitions: Definitions) -> Spec:
    """Adds the new fields, and sets the options of the others. It never changes a kind."""
    if not isinstance(definitions, Mapping):
        raise BadInput('A spec maps each field to its kind, as in {"plan": "category"}.')
    limits.enforce(len(definitions), limits.FIELDS, "fields")
    for name, definition in sorted(definitions.items(), key=_is_computed):  # after the events that they read
        options: dict[str, Any] = (
            dict(definition) if isinstance(definition, Mapping) else {"kind": definition}
        )
        name = clean_name(name, "field")
        field = spec.find(name)
        if field is None:
            serial = spec.fields_added + 1
            kind = KINDS.get(str(options.get("kind")))
            field = Field(
                f"f{secrets.token_hex(6)}", name, "", personal=bool(kind and kind.personal), serial=serial
            )
            spec = replace(spec, fields=(*spec.fields, field), fields_added=serial)
        elif field is not ID and options.get("kind", field.kind) != field.kind:
            raise BadInput(
                f'The field "{field.name}" is of the kind {field.kind}. Use change_field to retype it.'
            )
        if "properties" in options:
            options["properties"] = _with_properties(field, _properties(field, options["properties"]))
        spec = with_options(spec, field, options)
    limits.enforce(len(spec.fields), limits.FIELDS, "fields")
    return spec


def _is_computed(entry: tuple[str, object]) -> bool:
    return isinstance(entry[1], Mapping) and "as" in entry[1]


def with_options(spec: Spec, field: Field, options: Mapping[str, Any]) -> Spec:
    if field is ID:
        raise BadInput('"id" is every profile\'s ID, so no field can have that name.')
    if unknown := options.keys() - {"name", *_OPTIONS, *_HINTS}:
        raise BadInput(f"A field has no option {quoted(str(unknown.pop()))}. It has: {', '.join(_OPTIONS)}.")
    changed = replace(field, **{name: value for name, value in options.items() if name != "as"})
    changed = replace(changed, yes_no=bool(changed.yes_no))
    changed = replace(changed, name=clean_name(changed.name, "field"), personal=bool(changed.personal))
    changed = replace(changed, properties=_properties(field, changed.properties))
    if not _is_timed(changed):
        changed = replace(changed, **{name: off for name, off in _FOR_EVENTS.items() if name not in options})
    if spec.find(changed.name) not in (None, field):
        raise BadInput(f'There is already a field "{changed.name}".')
    _check(changed)
    changed = formulas.defined(spec, field, changed, options.get("as"))
    news = {each.id: each for each in (changed, *formulas.following(spec, field, changed))}
    if fold(changed.name) != fold(field.name):
        spec = _remembering(spec, field)
    return replace(spec, fields=tuple(news.get(each.id, each) for each in spec.fields))


def without_field(spec: Spec, field: Field) -> Spec:
    if field is ID:
        raise BadInput("The ID cannot be dropped.")
    formulas.refuse_if_read(spec, field, "dropped")
    return replace(_remembering(spec, field), fields=tuple(each for each in spec.fields if each != field))


def _remembering(spec: Spec, field: Field) -> Spec:
    """Next week's file will still be headed with the name that the field is giving up."""
    others = (each for each in spec.former_names if each[0] != fold(field.name))
    return replace(spec, former_names=(*others, (fold(field.name), field.id))[-limits.FIELDS :])


def _is_timed(field: Field) -> bool:
    return any(name == field.kind and kind.timed for name, kind in KINDS.items())


def _properties(field: Field, given: Any) -> tuple[Property, ...]:
    """One that the field has keeps its spelling."""
    about = f'The field "{field.name}"'
    if isinstance(given, tuple) and all(isinstance(each, Property) for each in given):
        given = {each.name: each.kind for each in given}
    if not isinstance(given, Mapping) or any(kind not in ("category", "number") for kind in given.values()):
        raise BadInput(f'{about} needs a kind for each property: "category" or "number".')
    limits.enforce(len(given), limits.PROPERTIES, "properties of one field")
    found: dict[str, Property] = {}
    for name, kind in given.items():
        name = clean_name(name, "property")
        if fold(name) in (*EVENT_PARTS, *found):
            raise BadInput(f"{about} cannot have a property {quoted(name)}: its events already have that.")
        found[fold(name)] = replace(field.find_property(name) or Property(name, kind), kind=kind)
    return tuple(found.values())


def _with_properties(field: Field, more: tuple[Property, ...]) -> tuple[Property, ...]:
    for each in more:
        if (stored := field.find_property(each.name)) and stored != each:
            raise BadInput(f'The property "{stored.name}" is a {stored.kind}. Use change_field to retype it.')
    return tuple(dict.fromkeys(field.properties + more))


def _check(field: Field) -> None:
    about = f'The field "{field.name}"'
    if not isinstance(field.kind, str) or field.kind not in KINDS:
        raise BadInput(f"{about} needs a kind: one of {', '.join(KINDS)}.")
    if field.separator is not None and not (
        isinstance(field.separator, str) and 0 < len(field.separator) < 10
    ):
        raise BadInput(f"{about} needs a separator of 1 to 9 characters.")
    if field.role not in (None, *get_args(Role)):
        raise BadInput(f"{about} needs a role that is one of {', '.join(get_args(Role))}.")
    if field.decimal not in (None, ".", ",") or field.date_order not in (None, "dmy", "mdy"):
        raise BadInput(f'{about} needs "." or "," for decimal, and "dmy" or "mdy" for date_order.')
    if type(field.refunds) is not bool:
        raise BadInput(f"{about} needs True or False for refunds.")
    if (field.properties or not field.refunds) and not _is_timed(field):
        raise BadInput(f"{about} cannot have properties or refunds. They are for events.")
    days = field.retention_days
    if days is not None and not (_is_timed(field) and type(days) is int and 0 < days <= 100_000):
        raise BadInput(f"{about} cannot have that retention. It is for events, and is 1 to 100,000 days.")


def with_settings(spec: Spec, id_kind: IdKind | None, time_zone: str | None, country: str | None) -> Spec:
    """`None` leaves a setting as it is, and an empty country clears it."""
    if id_kind is not None:
        if id_kind not in get_args(IdKind):
            raise BadInput('id_kind is "text" or "email".')
        spec = replace(spec, id_kind=id_kind)
    if time_zone is not None:
        spec = replace(spec, time_zone=_zone_name(str(time_zone)))
    return (
        spec if country is None else replace(spec, country=_country_code(str(country)) if country else None)
    )


def _zone_name(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise BadInput(f"{quoted(name)} is not a time zone. Write one such as Europe/Oslo or UTC.") from None


def _country_code(country: str) -> str:
    import phonenumbers  # here, as it is slow to load

    code = country.strip().upper()
    if code not in phonenumbers.SUPPORTED_REGIONS:
        raise BadInput(f"{quoted(country)} is not a country's two-letter code, such as US or GB.")
    return code
