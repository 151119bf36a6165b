"""The one value that says what a dataset holds. Replacing it is what makes a write all or nothing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from meeseeks_core.common.folding import fold
from meeseeks_core.errors import UnknownList
from meeseeks_core.spec import Field, Property, Spec
from meeseeks_core.storage.checksums import seal_record, unseal_record

Place = tuple[str, str]  # a bundle's shard and token
# Ends the ID of what a list held before it was replaced. That is stored as a list of its own, so that
# erasure, backups and moves reach it, but it cannot be named.
PREVIOUS = ".previous"

# How IDs, emails and phones are read. 1 kept invisible characters, and knew no person's own country.
KEY_RULES = 2


@dataclass(frozen=True)
class Patch:
    """In a bundle of its own: a newer version of one whole column of a part, or a run of later events."""

    field: str
    token: str
    shard: str
    weight: int
    is_run: bool = False


@dataclass(frozen=True)
class Part:
    """Up to about a million whole profiles, numbered from 0. A live person is in exactly one part."""

    base: str  # the token of the bundle that it was built as
    shard: str
    rows: int
    live: int
    weight: int  # about how many bytes its rows took in memory while it was built
    fields_added: int  # the spec's two counts when it was built
    fields_dropped: int
    oldest: dict[str, int] = field(default_factory=dict)  # the moment of each events field's first event
    dead: str | None = None  # the token of the bitmap of its rows that were since replaced or deleted
    patches: tuple[Patch, ...] = ()  # oldest first. A field has at most one that is not a run

    @property
    def token(self) -> str:
        """Changes whenever a cell does, so what is cached under it stays true."""
        return self.patches[-1].token if self.patches else self.base

    @property
    def total_weight(self) -> int:
        return self.weight + sum(each.weight for each in self.patches)

    def places(self) -> set[Place]:
        own = {(self.shard, token) for token in (self.base, self.dead) if token}
        return own | {(each.shard, each.token) for each in self.patches}

    def runs(self, field_id: str) -> list[Patch]:
        return [each for each in self.patches if each.is_run and each.field == field_id]

    def joined_places(self) -> dict[str, Place]:
        """For each field with runs. Nothing is stored there: it names what is cached of them together."""
        return {each.field: (each.shard, f"{each.token}+") for each in self.patches if each.is_run}


@dataclass(frozen=True)
class Piece:
    token: str
    shard: str
    rows: int


@dataclass(frozen=True)
class StoredList:
    id: str
    name: str
    match_on: str  # a field's permanent ID
    size: int = 0
    pieces: tuple[Piece, ...] = ()  # of added and removed entries, oldest first
    # A log's record is a list too, for the same reasons as a previous version. Its name is the log's.
    second: int = 0  # since 1970. Only a record has one
    key: str = ""  # by which more people can join the record
    gathers: str = ""  # a condition on events. Whoever is given such an event joins the list

    def time(self, zone: ZoneInfo) -> datetime:
        return datetime.fromtimestamp(self.second, zone)

    @property
    def is_previous(self) -> bool:
        return self.id.endswith(PREVIOUS)


@dataclass(frozen=True)
class Manifest:
    id: str
    spec: Spec = field(default_factory=Spec)
    parts: tuple[Part, ...] = ()
    lists: tuple[StoredList, ...] = ()
    marks: dict[str, str] = field(default_factory=dict)
    erasures: int = 0  # a process that sees this grow empties its cache
    key_rules: int = KEY_RULES

    @property
    def named_lists(self) -> tuple[StoredList, ...]:
        return tuple(each for each in self.lists if not (each.second or each.is_previous))

    def records(self, log: str) -> Sequence[StoredList]:
        """Oldest first."""
        return sorted((each for each in self.lists if each.second and each.name == log), key=_second)

    def previous(self, stored: StoredList) -> StoredList | None:
        return next((each for each in self.lists if each.id == stored.id + PREVIOUS), None)

    def find_list(self, reference: str) -> StoredList | None:
        key = fold(str(reference))
        return next(
            (each for each in self.named_lists if each.id == reference or fold(each.name) == key), None
        )

    def list(self, reference: str) -> StoredList:
        found = self.find_list(reference)
        if found is None:
            raise UnknownList(str(reference), (each.name for each in self.named_lists))
        return found

    def places(self) -> set[Place]:
        pieces = {(piece.shard, piece.token) for each in self.lists for piece in each.pieces}
        return pieces.union(*map(Part.places, self.parts))

    def seal(self) -> bytes:
        return seal_record(vars(self) | {"spec": asdict(self.spec)})

    @staticmethod
    def unseal(sealed: bytes | None, dataset: str) -> Manifest:
        return Manifest.from_record(unseal_record(sealed, f'The description of the dataset "{dataset}"'))

    @staticmethod
    def from_record(record: dict[str, Any]) -> Manifest:
        spec = record["spec"]
        spec["fields"] = tuple(map(_field, spec["fields"]))
        spec["former_names"] = tuple(map(tuple, spec.get("former_names", ())))
        record["spec"] = Spec(**spec)
        record["parts"] = tuple(map(_part, record["parts"]))
        record["lists"] = tuple(map(_stored_list, record["lists"]))
        record.setdefault("key_rules", 1)
        return Manifest(**record)


def _second(record: StoredList) -> int:
    return record.second


def _field(record: dict[str, Any]) -> Field:
    record["properties"] = tuple(Property(**each) for each in record.get("properties", ()))
    return Field(**record)


def _part(record: dict[str, Any]) -> Part:
    if "token" in record:  # as format 2 has it
        record["base"] = record.pop("token")
    record["patches"] = tuple(Patch(**each) for each in record.get("patches", ()))
    return Part(**record)


def _stored_list(record: dict[str, Any]) -> StoredList:
    record["pieces"] = tuple(Piece(**each) for each in record["pieces"])
    return StoredList(**record)
