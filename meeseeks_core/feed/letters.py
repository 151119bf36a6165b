"""Dead letters: the messages that could not be applied."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import orjson
import xxhash

from meeseeks_core import limits
from meeseeks_core.maintenance.traces import Traces


@dataclass(frozen=True)
class DeadLetter:
    message: str
    reason: str
    time: datetime
    id: str

    @staticmethod
    def encode(message: bytes, reason: str) -> bytes:
        # Cut short or escaped, a message is still not JSON, so a retry cannot apply an altered one.
        text = message[: limits.FEED_MESSAGE_BYTES + 1].decode(errors="backslashreplace")
        return _encoded(text, reason, datetime.now(UTC))

    @staticmethod
    def decode(letter: bytes) -> "DeadLetter":
        record = orjson.loads(letter)
        time = datetime.fromisoformat(record["time"])
        return DeadLetter(record["message"], record["reason"], time, id_of(letter))


def id_of(letter: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(letter)


def without(person: Traces, letter: bytes) -> bytes | None:
    """The letter with all that it says of other people, or nothing if it is about this one alone."""
    old = DeadLetter.decode(letter)
    try:
        record = json.loads(old.message)
        kept = _pruned(person, record)
        message = old.message if kept == record else None if kept is _GONE else json.dumps(kept)
    except (ValueError, RecursionError):
        message = _redacted(person, old.message)
    if message is None:
        return None
    reason = person.redact(old.reason)
    return letter if (message, reason) == (old.message, old.reason) else _encoded(message, reason, old.time)


_GONE = object()


def _pruned(person: Traces, value: Any, key: str = "") -> Any:
    """A short ID counts only where an ID belongs: elsewhere it is someone's age, or a price."""
    if isinstance(value, dict):
        kept = {name: _pruned(person, each, name) for name, each in value.items() if not person.is_in(name)}
        is_theirs = any(kept[name] is _GONE for name in kept if name.lower() in ("id", "profile", "entries"))
        return _GONE if is_theirs else {name: each for name, each in kept.items() if each is not _GONE}
    if isinstance(value, list):
        rest = [kept for each in value if (kept := _pruned(person, each, key)) is not _GONE]
        return _GONE if value and not rest else rest
    if key.lower() in ("id", "ids", "entries"):
        return _GONE if person.is_named_by(str(value)) else value
    return _GONE if person.is_in(str(value)) else value


def _redacted(person: Traces, text: str) -> str | None:
    """For a message that is not JSON."""
    plain = re.sub(r"(?:\\u[0-9a-fA-F]{4}|\\/)+", lambda run: json.loads(f'"{run[0]}"'), text)
    ids = re.findall(r"""\bid["']?\s*[:=]\s*(?:"([^"]*)|'([^']*)|([^\s,;}]+))""", plain)
    if ids and all(person.is_named_by("".join(each)) for each in ids):
        return None
    return person.redact(plain) if person.is_in(plain) else text


def _encoded(message: str, reason: str, time: datetime) -> bytes:
    message, reason = (each.encode(errors="backslashreplace").decode() for each in (message, reason))
    return orjson.dumps({"message": message, "reason": reason, "time": time})
