"""The few small values that a section keeps about its data, stored as one JSON object.

Each structure declares the keys that it writes, with the type of their values: `ORIGIN = Key[int]("origin")`.
A tuple is read back as a list.
"""

from typing import Any, Generic, Protocol, TypeVar, cast

T = TypeVar("T")


class Key(str, Generic[T]):
    __slots__ = ()


class ArrayKey(Key[tuple[str, int, bool]]):
    """An array's name. Its value is the array's type, its length, and whether it is packed in triples."""

    __slots__ = ()


class Metadata(Protocol):
    def __getitem__(self, key: Key[T], /) -> T: ...
    def __setitem__(self, key: Key[T], value: T, /) -> None: ...
    def __contains__(self, key: Key[T], /) -> bool: ...
    def __len__(self) -> int: ...
    def get(self, key: Key[T], /) -> T | None: ...


def describes_an_array(value: object) -> bool:
    return isinstance(value, list | tuple) and list(map(type, value)) == [str, int, bool]


def of(entries: dict[str, Any]) -> Metadata:
    return cast("Metadata", entries)
