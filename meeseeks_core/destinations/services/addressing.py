"""How a destination knows a person: by ID, by a plain email address, or by hashes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

import polars as pl

from meeseeks_core.destinations.ads import AdPlatform, Contacts, PostalAddress, sha256, valid_emails
from meeseeks_core.destinations.formats import JsonLines
from meeseeks_core.errors import BadInput
from meeseeks_core.fields import key_kind_of
from meeseeks_core.query.objects import field
from meeseeks_core.query.tree import Or, Query
from meeseeks_core.spec import Spec

if TYPE_CHECKING:
    from meeseeks_core.reading.snapshot import Snapshot

Columns = list[tuple[str, pl.Series]]  # each with its kind: email, phone or postal


class Addressing(ABC):
    by_address = True  # then two people with one address are one entry there
    takes_fields = False
    channel = ""
    format = "csv"  # the file format that spells addresses as it does

    @abstractmethod
    def fields(self, spec: Spec, chosen: Sequence[str]) -> list[str]:
        """The names of the fields to read, beside the ID."""

    def usable(self, view: Snapshot) -> Query | None:
        """The people who can be sent. `None` is everyone."""
        return None

    def addresses(self, rows: pl.DataFrame, spec: Spec) -> pl.Series:
        """For each row, a list of `kind:value`."""
        cells = [pl.lit(f"{kind}:") + pl.lit(values) for kind, values in self._columns(rows, spec)]
        blank = pl.repeat(None, rows.height, dtype=pl.String)
        return pl.select(addresses=pl.concat_list(blank, *cells).list.drop_nulls()).to_series()

    def recognise(self, plain: pl.Series) -> pl.Series:
        """Lower-case emails and E.164 numbers, as `addresses` would give them."""
        emails = plain.filter(plain.str.contains("@", literal=True))
        phones = plain.filter(plain.str.starts_with("+"))
        return pl.concat(["email:" + self._email(emails), "phone:" + self._phone(phones)]).drop_nulls()

    @abstractmethod
    def _columns(self, rows: pl.DataFrame, spec: Spec) -> Columns: ...

    def _email(self, emails: pl.Series) -> pl.Series:
        return sha256(emails)

    def _phone(self, phones: pl.Series) -> pl.Series:
        return sha256(phones)


class ById(Addressing):
    """Its addresses are hashes that only tell when one has changed, or is barred."""

    by_address = False
    takes_fields = True

    def fields(self, spec: Spec, chosen: Sequence[str]) -> list[str]:
        return JsonLines().fields(spec, chosen)

    def _columns(self, rows: pl.DataFrame, spec: Spec) -> Columns:
        kinds = {
            each: spec.id_kind if each.kind == "id" else each.kind for each in map(spec.field, rows.columns)
        }
        return [
            (kind, sha256(key_kind_of(each).keys(rows[each.name], spec)))
            for each, kind in kinds.items()
            if kind in ("email", "phone")
        ]


class ByEmail(Addressing):
    """A person's first valid address."""

    channel = "email"

    def fields(self, spec: Spec, chosen: Sequence[str]) -> list[str]:
        if chosen:
            raise BadInput("A mail tool is sent email addresses only, so fields cannot be chosen for it.")
        return [name for name in self._emails(spec) if name != "id"]

    def usable(self, view: Snapshot) -> Query:
        return Or(tuple(field(name).is_valid() for name in self._emails(view.spec)))

    def _emails(self, spec: Spec) -> list[str]:
        if not (names := Contacts.of(spec).emails):
            raise BadInput("A mail tool needs an email field. An admin can set one under Data.")
        return names

    def _columns(self, rows: pl.DataFrame, spec: Spec) -> Columns:
        first = pl.coalesce([valid_emails(rows[name]) for name in self._emails(spec)])
        return [("email", pl.select(first).to_series())]

    def _email(self, emails: pl.Series) -> pl.Series:
        return emails


class Hashed(Addressing):
    """As the platform's file has them. A postal address is its four columns, joined by `|`."""

    channel = "ads"

    def __init__(self, platform: AdPlatform) -> None:
        self._platform, self.format = platform, platform.name

    def fields(self, spec: Spec, chosen: Sequence[str]) -> list[str]:
        return self._platform.fields(spec, chosen)

    def usable(self, view: Snapshot) -> Query:
        return self._platform.usable(view)

    def _columns(self, rows: pl.DataFrame, spec: Spec) -> Columns:
        contacts = self._platform.contacts(spec)
        columns = [("email", self._email(valid_emails(rows[name]))) for name in contacts.emails]
        columns += [("phone", self._phone(rows[name])) for name in contacts.phones]
        if contacts.address:
            parts = self._platform.address(PostalAddress.of(rows, contacts.address, spec.country))
            joined = pl.concat_str([cells for _, cells in parts], separator="|")
            columns.append(("postal", pl.select(joined).to_series()))
        return columns

    def _email(self, emails: pl.Series) -> pl.Series:
        return self._platform.email(emails)[1]

    def _phone(self, phones: pl.Series) -> pl.Series:
        return self._platform.phone(phones)[1]
