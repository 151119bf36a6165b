"""What an engine is asked to do. Each method prepares a call, and only that call is timed."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from meeseeks_core import Query

TOP = 20
Breakdown = dict[str, list[tuple[str, int]]]


class Unsupported(Exception):
    """The engine is not asked this."""


class Peer(Protocol):
    """A loaded copy of the data, and the ways in which it can be asked."""

    def load_people(self) -> None:
        """From the CSV to ready for counts. This is the timed load."""

    def load_rest(self) -> None:
        """The events, the list, and whatever else speeds the peer up."""

    def engines(self) -> list["Engine"]: ...


class Engine:
    name: str

    def count(self, query: Query) -> Callable[[], int]:
        raise Unsupported

    def count_each(self, scope: Query, field: str, values: Sequence[str]) -> Callable[[], dict[str, int]]:
        raise Unsupported

    def sample(self, query: Query, k: int) -> Callable[[], Sequence[str]]:
        raise Unsupported

    def breakdown(self, query: Query, fields: Sequence[str]) -> Callable[[], Breakdown]:
        raise Unsupported

    def export(self, query: Query, path: Path) -> Callable[[], object]:
        """Writes the members' IDs as CSV, under the header `id`."""
        raise Unsupported
