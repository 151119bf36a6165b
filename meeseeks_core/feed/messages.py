"""The JSON that producers push."""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from meeseeks_core import limits
from meeseeks_core.errors import BadInput

FORMS = {
    "update": '"profile", an object with an "id"',
    "delete": '"id"',
    "add_to_list": '"list", a name, and "entries", an array',
    "remove_from_list": '"list", a name, and "entries", an array',
}


class Tracked(NamedTuple):
    """How an update came through the tracking API."""

    time: float | None  # when it happened, in seconds since 1970, if the sender said
    is_trusted: bool


@dataclass(slots=True)
class Update:
    profile: dict[str, Any]
    tracked: Tracked | None = None

    @property
    def is_trusted(self) -> bool:
        return self.tracked is None or self.tracked.is_trusted

    def encode(self) -> str:
        return json.dumps({"op": "update", "profile": self.profile, "tracked": self.tracked})


@dataclass(slots=True)
class Delete:
    id: str


@dataclass(slots=True)
class ListChange:
    name: str
    entries: list[str]
    op: str


Change = Update | Delete | ListChange


def read_change(message: bytes) -> Change:
    limits.enforce(len(message), limits.FEED_MESSAGE_BYTES, "bytes in a message")
    try:
        record = _DECODER.decode(message.decode())
        if b"\\u" in message:  # an escape may be half of a surrogate pair, which is not text
            json.dumps(record, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise BadInput(f"The message is not JSON in UTF-8: {error}.") from None
    match record:
        case {"op": "update", "profile": {"id": person} as profile} if len(record) == 2:
            profile["id"] = _identifier(person)
            return Update(profile)
        case {
            "op": "update",
            "profile": {"id": person} as profile,
            "tracked": [float() | None as time, bool(is_trusted)],
        } if len(record) == 3:
            profile["id"] = _identifier(person)
            return Update(profile, Tracked(time, is_trusted))
        case {"op": "delete", "id": person} if len(record) == 2:
            return Delete(_identifier(person))
        case {"op": "add_to_list" | "remove_from_list" as op, "list": str(name), "entries": list(entries)}:
            if len(record) == 3:
                return ListChange(name, list(map(_identifier, entries)), op)
    op = record.get("op") if isinstance(record, dict) else None
    if isinstance(op, str) and op in FORMS:
        raise BadInput(f'A message with the op "{op}" has {FORMS[op]}, and nothing else.')
    raise BadInput(f'A message is an object whose "op" is one of: {", ".join(FORMS)}.')


def _identifier(value: object) -> str:
    if type(value) not in (str, int) or not (text := str(value)).strip():
        raise BadInput("An ID or a list's entry is a whole number, or text that is not blank.")
    limits.enforce(len(text.encode()), limits.ID_BYTES, "bytes in an ID or a list's entry")
    return text


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


# Not orjson, which rounds whole numbers of over 64 bits.
_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)
