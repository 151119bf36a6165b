"""How a lower app learns what the apps above it hold, without importing them."""

from collections.abc import Iterator
from functools import cache
from typing import Generic, TypeVar

from django.utils.module_loading import autodiscover_modules

T = TypeVar("T")

_discover = cache(autodiscover_modules)


class Registry(Generic[T]):
    """Each app adds to it in a module of the given name. Those are imported before it is first read."""

    def __init__(self, module: str) -> None:
        self._module = module
        self._entries: list[T] = []

    def add(self, entry: T) -> T:
        self._entries.append(entry)
        return entry

    def __iter__(self) -> Iterator[T]:
        _discover(self._module)
        return iter(self._entries)
