"""Turns Segment's messages into the feed's."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import orjson

import meeseeks_core as mc
from audience_site.connections.sources.tracking.counts import Outcome, Unknown
from audience_site.connections.sources.tracking.keys import EVENTS

SIGNS = {"order completed": 1, "order refunded": -1}  # of the events that have an amount
LONGEST_NAME = 100
_NOT_OFFERED = {"trait": {"id", "userid"}, "property": {"orderid", "value", "time", "amount", "key"}}


class Translation:
    def __init__(self, spec: mc.Spec, is_trusted: bool, sent_at: object) -> None:
        self.messages: list[bytes] = []
        self.outcomes: Counter[Outcome] = Counter()
        self.unknown: Counter[Unknown] = Counter()
        self._is_trusted, self._sent_at, self._now = is_trusted, sent_at, datetime.now(UTC)
        self._names = names_in(spec)

    def add(self, message: object, usual_type: str | None) -> None:
        try:
            self.outcomes[self._translate(message, usual_type)] += 1
        except (ValueError, OverflowError, orjson.JSONEncodeError):
            self.outcomes["malformed"] += 1

    def _translate(self, message: object, usual_type: str | None) -> Outcome:
        if not isinstance(message, dict):
            raise ValueError
        if (kind := usual_type or message.get("type")) not in ("identify", "track"):
            return "unsupported"
        if (person := _text(message.get("userId"))) is None:
            return "anonymous"
        if isinstance(message["userId"], float):  # as a whole number too long to be read exactly is
            raise ValueError
        time = self._time(message)
        if kind == "track":
            fields = {EVENTS: [self._event(message, time or self._now)]}
        else:
            context = _object(message.get("context"))  # where RudderStack's libraries put them
            fields = self._known("trait", _object(context.get("traits")) | _object(message.get("traits")))
        tracked = time and time.timestamp(), self._is_trusted
        self.messages.append(
            orjson.dumps({"op": "update", "profile": fields | {"id": person}, "tracked": tracked})
        )
        return "accepted"

    def _event(self, message: dict[str, Any], time: datetime) -> dict[str, Any]:
        if (name := _text(message.get("event"))) is None:
            raise ValueError
        given = _object(message.get("properties"))
        event = self._known("property", given) | {"value": name, "time": time}
        order = _text(given.get("order_id")) or _text(given.get("orderId"))
        if identity := order or _text(message.get("messageId")):
            event["key"] = f"{name}:{identity}"
        amount = given.get("total") if given.get("revenue") is None else given["revenue"]
        if (sign := SIGNS.get(name.lower())) and (figure := _text(amount)):
            event["amount"] = sign * abs(float(figure))
        return event

    def _known(self, of: str, given: dict[str, Any]) -> dict[str, Any]:
        known, names = {}, self._names[of]
        for name, value in _flattened(given):
            if (plain := plain_name(name)) in names:
                if of == "trait" or not isinstance(value, list):
                    known[names[plain]] = value
            elif plain and plain not in _NOT_OFFERED[of] and (kind := _suggested_kind(of, plain, value)):
                self.unknown[Unknown(of, kind, name)] += 1
        return known

    def _time(self, message: dict[str, Any]) -> datetime | None:
        """Never in the future. A device's clock is corrected by how wrong it was when it sent this."""
        time = _instant(message.get("timestamp"))
        if time is None and (time := _instant(message.get("originalTimestamp"))):
            sent_at = _instant(message.get("sentAt") or self._sent_at)
            time += self._now - (sent_at or self._now)
        return time and min(time, self._now)


def names_in(spec: mc.Spec) -> dict[str, dict[str, str]]:
    """The traits and the properties that it has, by their plain names."""
    traits = [each.name for each in spec.fields if not mc.kind_of(each).timed]
    properties = [each.name for each in events.properties] if (events := spec.find(EVENTS)) else []
    return {
        of: {plain_name(each): each for each in names}
        for of, names in [("trait", traits), ("property", properties)]
    }


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """`firstName` and `first_name` are the field "First name"."""
    return re.sub(r"[\W_]", "", name.casefold())


def _flattened(given: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in given.items():
        inner = (
            [(f"{name} {part}", each) for part, each in value.items()]
            if isinstance(value, dict)
            else [(name, value)]
        )
        for whole, each in inner:
            if len(whole) <= LONGEST_NAME and whole.isprintable() and not isinstance(each, dict):
                yield whole, each


def _suggested_kind(of: str, name: str, value: object) -> str | None:
    if isinstance(value, list):
        return "tags" if of == "trait" and all(isinstance(each, str) for each in value) else None
    if value is None:
        return None
    if of == "trait" and (kind := next((each for each in ("email", "phone") if name.endswith(each)), None)):
        return kind
    if type(value) in (int, float) and not name.endswith("id"):
        return "number"
    return "date" if of == "trait" and re.match(r"\d{4}-\d\d-\d\d(T|$)", str(value)) else "category"


def _instant(value: object) -> datetime | None:
    if value is None:
        return None
    instant = datetime.fromisoformat(str(value))
    return instant if instant.tzinfo else instant.replace(tzinfo=UTC)


def _text(value: object) -> str | None:
    return (str(value).strip() or None) if type(value) in (str, int, float) else None


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
