"""Customer lists for ad platforms: each person's emails, phones and address, normalised and hashed."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, get_args

import polars as pl
import polars_hash

from meeseeks_core import limits
from meeseeks_core.destinations.formats import Format, Frames
from meeseeks_core.destinations.spreadsheet import write_csv
from meeseeks_core.errors import BadInput
from meeseeks_core.fields.countries import country_code, country_codes
from meeseeks_core.fields.email import Email, as_google_spells, bare_addresses
from meeseeks_core.query.objects import field
from meeseeks_core.query.tree import And, Or, Query
from meeseeks_core.spec import Role, Spec

if TYPE_CHECKING:
    from meeseeks_core.reading.snapshot import Snapshot

TITLE = r"^((mr|mrs|ms|miss|mx|dr|prof)(\.\s*|\s+))+(\S)"
SUFFIX = r"(\S)([,\s]+(jr|sr|2nd|3rd|ii|iii|iv|cpa|dds|esq|md|phd)\.?)+$"
_META_POSTCODES = {"US": r"^(\d{5})", "GB": r"^([a-z]{1,2}\d[a-z\d]?\d)[a-z]{2}$"}  # the part that it wants


@dataclass(frozen=True)
class Contacts:
    """The names of the fields by which a platform can recognise a person."""

    emails: list[str]
    phones: list[str]
    address: dict[Role, str]  # empty unless a whole address can be made

    @classmethod
    def of(cls, spec: Spec) -> Contacts:
        emails = [each.name for each in spec.fields if each.kind == "email"]
        phones = [each.name for each in spec.fields if each.kind == "phone"]
        roles = {each.role: each.name for each in spec.fields if each.role}
        whole = {*roles, *(["country"] if spec.country else [])} == set(get_args(Role))
        return cls(["id", *emails] if spec.id_kind == "email" else emails, phones, roles if whole else {})


@dataclass(frozen=True)
class PostalAddress:
    first_name: pl.Series
    last_name: pl.Series
    postcode: pl.Series
    country: pl.Series

    @classmethod
    def of(cls, frame: pl.DataFrame, fields: dict[Role, str], default_country: str | None) -> PostalAddress:
        """Each part is null for a person who lacks any of them."""
        parts = {role: frame[name].cast(pl.String).str.strip_chars() for role, name in fields.items()}
        country = country_codes(parts["country"]) if "country" in parts else pl.lit(default_country)
        table = pl.DataFrame([each.alias(role) for role, each in parts.items()]).with_columns(country=country)
        whole = pl.all_horizontal(pl.all().is_not_null())
        return cls(**table.select(pl.when(whole).then(pl.all()).name.keep()).to_dict())


HeadedCells = tuple[str, pl.Series]


class AdPlatform(Format):
    extension = "csv"
    for_ads = True
    most_repeats: int | None = None  # of the email column, and of the phone column

    @abstractmethod
    def email(self, addresses: pl.Series) -> HeadedCells:
        """Given trimmed, lower-case addresses."""

    @abstractmethod
    def phone(self, numbers: pl.Series) -> HeadedCells:
        """Given E.164 numbers."""

    @abstractmethod
    def address(self, address: PostalAddress) -> list[HeadedCells]: ...

    def contacts(self, spec: Spec) -> Contacts:
        found = Contacts.of(spec)
        if not (found.emails or found.phones or found.address):
            raise BadInput(
                f"A {self.label} file needs an email field, a phone field, or fields marked as the first "
                "name, last name, postcode and country. An admin can set them under Data."
            )
        return Contacts(found.emails[: self.most_repeats], found.phones[: self.most_repeats], found.address)

    def fields(self, spec: Spec, chosen: Sequence[str]) -> list[str]:
        if chosen:
            raise BadInput(f"A {self.label} file has fixed columns, so fields cannot be chosen for it.")
        contacts = self.contacts(spec)
        return super().fields(spec, [*contacts.emails, *contacts.phones, *contacts.address.values()])

    def usable(self, view: Snapshot) -> Query:
        contacts = self.contacts(view.spec)
        ways: list[Query] = [field(name).is_valid() for name in (*contacts.emails, *contacts.phones)]
        if contacts.address:
            ways.append(And(tuple(_has(view, role, name) for role, name in contacts.address.items())))
        return Or(tuple(ways))

    def write(self, frames: Frames, spec: Spec, file: IO[bytes]) -> int:
        batches = (self._columns(frame, spec) for frame in frames)
        first = next(batches)
        tables = (
            pl.DataFrame({str(at): cells for at, (_, cells) in enumerate(each)})
            for each in chain([first], batches)
        )
        return write_csv(tables, file, header=[heading for heading, _ in first], for_excel=False)

    def carries(self, path: Path, addresses: pl.Series, spec: Spec) -> bool:
        emails = addresses.filter(addresses.str.contains("@", literal=True))
        phones = addresses.filter(addresses.str.starts_with("+"))
        hashes = pl.concat([self.email(emails)[1], self.phone(phones)[1]]).implode()
        table = pl.scan_csv(path, has_header=False, infer_schema=False, glob=False)
        return bool(table.select(pl.any_horizontal(pl.all().is_in(hashes)).any()).collect().item())

    def _columns(self, frame: pl.DataFrame, spec: Spec) -> list[HeadedCells]:
        contacts = self.contacts(spec)
        return [
            *(self.email(valid_emails(frame[name])) for name in contacts.emails),
            *(self.phone(frame[name]) for name in contacts.phones),
            *(
                self.address(PostalAddress.of(frame, contacts.address, spec.country))
                if contacts.address
                else []
            ),
        ]


class Google(AdPlatform):
    name = "google"
    label = "Google Customer Match"
    description = "Hashed emails, phones and names, ready to upload to Google Ads."

    def email(self, addresses: pl.Series) -> HeadedCells:
        return "Email", sha256(as_google_spells(addresses))

    def phone(self, numbers: pl.Series) -> HeadedCells:
        return "Phone", sha256(numbers)

    def address(self, address: PostalAddress) -> list[HeadedCells]:
        return [
            ("First Name", sha256(_lower(address.first_name).str.replace(TITLE, "${4}"))),
            ("Last Name", sha256(_lower(address.last_name).str.replace(SUFFIX, "${1}"))),
            ("Country", address.country),
            ("Zip", address.postcode),
        ]


class Meta(AdPlatform):
    name = "meta"
    label = "Meta custom audience"
    description = "Hashed emails, phones and addresses, for Facebook and Instagram ads."
    most_repeats = 3

    def email(self, addresses: pl.Series) -> HeadedCells:
        return "email", sha256(addresses)

    def phone(self, numbers: pl.Series) -> HeadedCells:
        return "phone", sha256(numbers.str.strip_prefix("+"))

    def address(self, address: PostalAddress) -> list[HeadedCells]:
        return [
            ("fn", sha256(_lower(address.first_name).str.replace_all(r"\p{P}", "").str.strip_chars())),
            ("ln", sha256(_lower(address.last_name).str.replace_all(r"\p{P}", "").str.strip_chars())),
            ("zip", sha256(_meta_postcodes(address))),
            ("country", sha256(_lower(address.country))),
        ]


def sha256(texts: pl.Series) -> pl.Series:
    """Lower-case hex. Empty text becomes null: its hash would look like a value."""
    text = polars_hash.col("text")
    return texts.to_frame("text").select(pl.when(text != "").then(text.chash.sha2_256())).to_series()


def _lower(texts: pl.Series) -> pl.Series:
    return texts.str.normalize("NFC").str.to_lowercase()


def _meta_postcodes(address: PostalAddress) -> pl.Series:
    codes = _lower(address.postcode).str.replace_all(r"[\s\p{Pd}]", "")
    for country, kept in _META_POSTCODES.items():
        shortened = codes.str.extract(kept).fill_null(codes)
        codes = shortened.zip_with((address.country == country).fill_null(False), codes)
    return codes


def valid_emails(addresses: pl.Series) -> pl.Series:
    plain = bare_addresses(addresses).str.strip_chars().str.to_lowercase()
    return plain.set(~Email().are_valid(plain).fill_null(False), None)


def _has(view: Snapshot, role: Role, name: str) -> Query:
    if role != "country":
        return field(name).is_set()
    if view.spec.field(name).kind != "category":
        raise BadInput(
            f'"{name}" holds the country, so it must be a category. An admin can change that under Data.'
        )
    held = view.breakdown(None, name, top=limits.CLAUSE_VALUES)
    return field(name).any_of([value for value, _ in held if country_code(value)])
