"""Checks of a caller's arguments, so that one of the wrong type is refused by name like any bad input."""

from collections.abc import Callable, Iterable
from numbers import Integral
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from meeseeks_core.errors import BadInput

_WORDS: dict[object, str] = {
    str: "text",
    Integral: "a whole number",
    Iterable: "a list",
    Callable: "a function",
}


def require(kind: Any, /, **arguments: object) -> None:
    for name, value in arguments.items():
        # Text can be iterated, but whoever gives it for a list does not mean its letters.
        if not isinstance(value, kind) or (kind is Iterable and isinstance(value, str | bytes)):
            wanted = _WORDS.get(kind) or f"a {kind.__name__}"
            raise BadInput(f"{name} must be {wanted}, not {type(value).__name__}.")


def allow(kind: Any, /, **arguments: object) -> None:
    """For arguments that may also be `None`."""
    require(kind, **{name: value for name, value in arguments.items() if value is not None})


def as_path(path: object) -> Path:
    text = fspath(path) if isinstance(path, PathLike) else path
    if not isinstance(text, str) or "\0" in text:
        raise BadInput(f"A file's path is text or a Path, not {path!r:.60}.")
    return Path(text)
