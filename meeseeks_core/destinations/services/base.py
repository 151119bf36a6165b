"""What a destination is: it names its settings and limits, and sends one batch of adds or removals."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import polars as pl

from meeseeks_core.destinations.services.addressing import Addressing, ById
from meeseeks_core.destinations.services.settings import Setting
from meeseeks_core.errors import BadInput, MeeseeksError
from meeseeks_core.spec import Spec

_PERSONAL = re.compile(r"[^\s\"'(,]*(@|%40)[^\s\"'),]*|[0-9a-f]{64}|\+\d{7,}")


class DeliveryFailed(MeeseeksError):
    """A destination did not acknowledge a batch. `wait` is how many seconds it asked to be left alone."""

    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.wait = wait


class TryAgain(DeliveryFailed):
    """It is busy or did not answer, so the batch may or may not have been applied."""


@dataclass(frozen=True)
class Batch:
    id: str  # the same when it is tried again, and in the order in which batches were made
    rows: pl.DataFrame  # the ID and, for an add, the fields
    addresses: list[list[str]]  # each row's, as `kind:value`
    spec: Spec
    in_doubt: bool  # whether something sent earlier about these people went unacknowledged

    def ids_at(self, places: Mapping[int, str]) -> dict[str, str]:
        return {self.rows["id"][at]: reason for at, reason in places.items() if at < self.rows.height}

    @property
    def emails(self) -> list[str]:
        """For a mail tool: each address once, though people may share one."""
        return list(dict.fromkeys(email for each in self.addresses for email in of_kind("email", each)))

    def ids_with(self, emails: Mapping[str, str]) -> dict[str, str]:
        found = ((at, email) for at, each in enumerate(self.addresses) for email in of_kind("email", each))
        return self.ids_at({at: emails[email] for at, email in found if email in emails})


@dataclass(frozen=True)
class Receipt:
    rejected: dict[str, str] = field(default_factory=dict)  # the reason, by ID
    unnamed: int = 0  # rejected too, but the service does not say who
    applied: bool = True  # false if the rejected rows made it refuse the rest


class Destination(ABC):
    name: ClassVar[str]
    label: ClassVar[str]
    description: ClassVar[str]
    settings: ClassVar[tuple[Setting, ...]]
    target: ClassVar[Setting | None] = None  # the list there, which each sync names for itself
    batch_size: ClassVar[int]
    addressing: ClassVar[Addressing] = ById()
    is_service: ClassVar[bool] = False  # another company's, with which no real account has been tried

    def __init__(self, values: Mapping[str, str], *, sync: str = "", target: str = "") -> None:
        self._values, self.sync, self.list_name = values, sync, target

    @classmethod
    def checked(cls, values: Mapping[str, str]) -> dict[str, str]:
        keys = [each.key for each in cls.settings]
        if set(values) - set(keys):
            raise BadInput(f"A {cls.name} destination takes only these settings: {', '.join(keys)}.")
        given = {each.key: each.checked(values.get(each.key, "")) for each in cls.settings}
        cls(given).check()
        return {key: value for key, value in given.items() if value}

    def check(self) -> None:  # noqa: B027
        """Whatever its settings cannot check one at a time. It calls nothing."""

    def value(self, key: str) -> str:
        setting = next(each for each in self.settings if each.key == key)
        if not (value := self._values.get(key, "")) and setting.required:
            raise DeliveryFailed(f"{setting.label} is missing. An admin must enter it again.")
        return value

    @property
    def channel(self) -> str:
        """Whose consent rules it obeys. Empty is every channel's."""
        return self.addressing.channel or self._values.get("channel", "")

    @abstractmethod
    def add(self, batch: Batch) -> Receipt:
        """Safe to repeat, as `remove` is."""

    @abstractmethod
    def remove(self, batch: Batch) -> Receipt: ...

    @abstractmethod
    def test(self) -> str:
        """Makes a harmless call, and says what it showed."""

    def quote(self, words: object, secrets: Sequence[str] = ()) -> str:
        """A service's own words, fit to keep: they may repeat a credential or an address."""
        text = " ".join(str(words)[:5_000].split())
        for secret in (*secrets, *(self._values.get(each.key, "") for each in self.settings if each.secret)):
            text = text.replace(secret, "[hidden]") if secret else text
        return _PERSONAL.sub("[address]", text)[:300]


def of_kind(kind: str, addresses: Sequence[str]) -> list[str]:
    return [each.partition(":")[2] for each in addresses if each.startswith(f"{kind}:")]
