"""Where data lives, and what is fetched from there."""

import mmap
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Self
from urllib.parse import parse_qsl, unquote

from meeseeks_core.errors import BadInput, MeeseeksError
from meeseeks_core.sources.options import Options

CONNECT_SECONDS = 10
QUERY_SECONDS = 3_600
SAMPLE_ROWS = 100

Position = Mapping[str, Any]  # JSON that says what has been taken; empty at first


class SourceFailed(MeeseeksError):
    """The database or the store refused, or could not be reached. The message holds no credentials."""


@dataclass(frozen=True)
class Address:
    scheme: str
    place: str  # the host and the path
    user: str = field(default="", repr=False)
    password: str = field(default="", repr=False)
    settings: Mapping[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, url: str) -> Self:
        """A password need not be escaped, since a wrong split would show a piece of it as the host."""
        if not (found := re.fullmatch(r"([A-Za-z0-9]+)://([^\x00-\x1f]+)", url.strip())):
            raise BadInput("The address must be like postgresql://user:password@host/name.")
        scheme = {"postgres": "postgresql", "mariadb": "mysql"}.get(found[1].lower(), found[1].lower())
        if scheme in ("file", "sqlite"):
            return cls(scheme, unquote(found[2]))
        login, _, rest = found[2].rpartition("@")
        if re.search(r"\?\w+=", login):
            raise BadInput('Write any "@" after the "?" in the address as %40.')
        (user, _, password), (place, _, settings) = login.partition(":"), rest.partition("?")
        if scheme == "s3" and ":" in place.partition("/")[0]:
            raise BadInput("The address must be like s3://KEY:SECRET@bucket/orders-*.csv.")
        return cls(scheme, place, unquote(user), unquote(password), dict(parse_qsl(settings)))

    def __str__(self) -> str:
        return f"{self.scheme}://{self.place}"

    @contextmanager
    def explaining(self, *errors: type[Exception]) -> Iterator[None]:
        try:
            yield
        except errors as error:
            reason = " ".join(str(error).partition("\n\nDebug source")[0].split())
            hidden = (value for name, value in self.settings.items() if re.search("password|token", name))
            for secret in filter(None, (self.password, *hidden)):
                reason = reason.replace(secret, "***")
            raise SourceFailed(f"Cannot read {self}: {reason[:500]}") from None


@dataclass(frozen=True)
class Delivery:
    name: str
    content: bytes | mmap.mmap | None  # None if there is nothing to import, and only the position moves
    position: Position  # to go on from, once it has been imported
    as_of: float = field(default_factory=time.time)  # when its data was current, in seconds since 1970
    time_column: str | None = None  # which may say when each row last changed


class Origin(ABC):
    defaults: Mapping[str, Any]  # import options, since nobody is there to answer a question

    def __init__(self, address: Address) -> None:
        self.address = address

    @abstractmethod
    def sample(self) -> Delivery:
        """A little of it, to test the connection with."""

    @abstractmethod
    def deliveries(self, position: Position, options: Options) -> Iterator[Delivery]:
        """What is new. Import each before asking for the next."""


def driver(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise SourceFailed(
            f'This needs the "{extra}" extra. On the server, in the folder of Meeseeks, run: '
            f'pip install ".[{extra}]"'
        ) from None
