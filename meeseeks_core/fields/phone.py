"""One phone number, matched in its international form. One that has none is kept, but is not valid."""

import re
from collections.abc import Sequence

import polars as pl

from meeseeks_core.common.folding import contain_any, fold_keys, visible
from meeseeks_core.fields.base import Context, Problems, without
from meeseeks_core.fields.dialling import own_countries
from meeseeks_core.fields.key import KeyKind, Spelling, both
from meeseeks_core.index import roaring, rowsets, texts
from meeseeks_core.index.fingerprints import Fingerprints
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.spec import Field, Spec
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.metadata import Key
from meeseeks_core.storage.tasks import Task, together

_PUNCTUATION = r"[\s().\-/]"
_ABROAD = Key[bool]("abroad")


class Phone(KeyKind):
    name = "phone"
    description = "a phone number"
    settings = ("country",)
    dtype = pl.Struct({"text": pl.String, "key": pl.String})  # the key is kept, as it is slow to work out

    def keys(self, entries: pl.Series, spec: Spec) -> pl.Series:
        return international(entries, spec.country).fill_null(as_written(entries))

    def prints(self, entries: pl.Series, spec: Spec) -> Fingerprints:
        keys = self.keys(entries, spec)
        return both(keys, _if_abroad(entries, keys, spec))

    def sought(self, values: pl.Series, spec: Spec) -> tuple[str, ...]:
        keys = self.keys(values, spec)
        return (*keys, *_if_abroad(values, keys, spec).drop_nulls())

    def are_valid(self, keys: pl.Series) -> pl.Series:
        return keys.str.starts_with("+")

    def addresses(self, cells: pl.Series, spec: Spec, spelling: Spelling) -> pl.Series:
        keys = cells.struct["key"]
        return without(keys, ~keys.str.contains(r"^\+|^\?\+?\d{7,}$"))

    def stored_keys(self, cells: pl.Series, spec: Spec) -> pl.Series:
        return cells.struct["key"]

    def contain(self, cells: pl.Series, pieces: Sequence[str]) -> pl.Series:
        digits = [bare for piece in pieces if (bare := re.sub(_PUNCTUATION, "", piece))]
        in_key = contain_any(cells.struct["key"].str.strip_prefix("?"), digits)
        return super().contain(cells.struct["text"], pieces) | in_key

    def read(self, cells: pl.Series, context: Context) -> tuple[pl.Series, Problems]:
        phones, problems = super().read(cells, context)
        return _pair(phones, self.keys(phones, context.spec)), problems

    def reread(self, cells: pl.Series, before: Spec, context: Context) -> pl.Series:
        return (
            cells if before.country == context.spec.country else self.read(cells.struct["text"], context)[0]
        )

    def write(self, draft: SectionDraft, cells: pl.Series, context: Context) -> None:
        """A number that was read in another country than the default one is also found as it is written."""
        phones, keys = cells.struct.unnest()
        second_keys = None
        if context.spec.country_field:
            is_abroad = _is_national(phones) & self.are_valid(keys) & ~_is_in(keys, context.spec.country)
            second_keys = as_written(without(phones, ~is_abroad))
            roaring.write(draft, _ABROAD, is_abroad.fill_null(False).to_numpy())
            draft.metadata[_ABROAD] = True
        self.write_keys(draft, phones, keys, second_keys)
        texts.write(draft, "key", keys)

    def plain_addresses(self, section: Section, spec: Spec) -> Task[tuple[RowSet, RowSet]]:
        plain, others = yield from super().plain_addresses(section, spec)
        abroad = (
            (yield from roaring.read(section, _ABROAD)) if _ABROAD in section.metadata else rowsets.NOBODY
        )
        return rowsets.difference(plain, abroad, section.rows), rowsets.union([others, abroad], section.rows)

    def take(self, section: Section, rows: Positions) -> Task[pl.Series]:
        return _pair(*(yield from together(texts.take(section, name, rows) for name in ("text", "key"))))

    def show(self, cells: pl.Series, context: Context, sections: Sequence[Section]) -> pl.Series:
        return cells.struct["text"]

    def as_international(self, cells: pl.Series) -> pl.Series:
        keys = cells.struct["key"]
        return _pair(without(keys, ~self.are_valid(keys).fill_null(False)), keys)


def international(phones: pl.Series, country: str | None) -> pl.Series:
    """Each number in E.164, read with this default country; null where it is not a possible number."""
    import phonenumbers  # here, as it is slow to load and most datasets never need it

    def convert(text: str) -> str | None:
        if "@" in text:
            return None
        if country is None and text.lstrip().startswith("00"):
            text = text.replace("00", "+", 1)
        try:
            number = phonenumbers.parse(text, country)
        except phonenumbers.NumberParseException:
            return None
        if phonenumbers.is_possible_number_with_reason(number) != phonenumbers.ValidationResult.IS_POSSIBLE:
            return None
        return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)

    return pl.Series([convert(text) if text else None for text in visible(phones).to_list()], dtype=pl.String)


def as_written(phones: pl.Series) -> pl.Series:
    """The key of a number that cannot be read. An email address, which a list may hold, stays whole."""
    folded = fold_keys(visible(phones))
    return "?" + folded.zip_with(
        folded.str.contains("@", literal=True), folded.str.replace_all(_PUNCTUATION, "")
    )


def in_default_country(cells: pl.DataFrame, fields: Sequence[Field], default: str | None) -> pl.DataFrame:
    nowhere = pl.Series(dtype=pl.String).clear(len(cells))
    return cells.with_columns(
        in_own_country(cells[each.id], nowhere, default).alias(each.id) for each in fields
    )


def in_own_countries(cells: pl.DataFrame, spec: Spec) -> pl.DataFrame:
    """Whole profiles, with each national number read in the country that its person has now."""
    if spec.country_field is None:
        return cells
    phones = (field.id for field in spec.fields if field.kind == "phone" and field.id in cells)
    countries = cells.get_column(spec.country_field.id, default=pl.Series(dtype=pl.String).clear(len(cells)))
    return cells.with_columns(in_own_country(cells[id], countries, spec.country).alias(id) for id in phones)


def in_own_country(cells: pl.Series, countries: pl.Series, default: str | None) -> pl.Series:
    """Only the numbers whose keys are of another country are read again."""
    phones, keys = cells.struct.unnest()
    national = _is_national(phones).arg_true()
    if not len(national):
        return cells
    keys, own = keys.clone(), own_countries(countries.gather(national), default)
    for country in own.unique():
        rows = national.filter(own.eq_missing(country))
        if len(rows := rows.filter(~_is_in(keys.gather(rows), country))):
            keys.scatter(rows, _read_in(phones.gather(rows), country))
    return _pair(phones, keys)


def _read_in(phones: pl.Series, country: str | None) -> pl.Series:
    keys = international(phones, country)
    if keys.has_nulls():  # 00 stands for a plus even where people dial something else
        keys = keys.fill_null(international(without(phones, keys.is_not_null()), None))
        keys = keys.fill_null(as_written(phones))
    return keys


def _if_abroad(entries: pl.Series, keys: pl.Series, spec: Spec) -> pl.Series:
    """The second key of each entry that may be the national number of someone in another country."""
    if not (spec.country_field and spec.country):
        return entries.clear(len(entries))
    return as_written(without(entries, ~(_is_national(entries) & _is_in(keys, spec.country))))


def _is_national(phones: pl.Series) -> pl.Series:
    return ~phones.str.contains("[+＋]")


def _is_in(keys: pl.Series, country: str | None) -> pl.Series:
    """With no country, a national number cannot be read."""
    import phonenumbers

    return keys.str.starts_with(f"+{phonenumbers.country_code_for_region(country)}" if country else "?")


def _pair(phones: pl.Series, keys: pl.Series) -> pl.Series:
    return without(pl.DataFrame({"text": phones, "key": keys}).to_struct(), phones.is_null())
