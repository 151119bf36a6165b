"""One phone number, matched in its international form. One that has none is kept, but is not valid."""

import re
from collections.abc import Sequence

import polars as pl

from meeseeks_core.columns import texts
from meeseeks_core.fields.base import Context, Problems, read_texts, without
from meeseeks_core.fields.keyed import Keyed, Spelling
from meeseeks_core.folding import contain_any, fold_all
from meeseeks_core.spec import Spec
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.tasks import Task, together

_PUNCTUATION = r"[\s().\-/]"


class Phone(Keyed):
    name = "phone"
    description = "a phone number"
    settings = ("country",)
    dtype = pl.Struct({"text": pl.String, "key": pl.String})  # the key is kept, as it is slow to work out

    def keys(self, entries: pl.Series, spec: Spec) -> pl.Series:
        unreadable = "?" + fold_all(entries).str.replace_all(_PUNCTUATION, "")
        return international(entries, spec.country).fill_null(unreadable)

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
        phones, problems = read_texts(cells)
        return _pair(phones, self.keys(phones, context.spec)), problems

    def reread(self, cells: pl.Series, before: Spec, context: Context) -> pl.Series:
        return (
            cells if before.country == context.spec.country else self.read(cells.struct["text"], context)[0]
        )

    def write(self, draft: SectionDraft, cells: pl.Series, context: Context) -> None:
        self.write_keys(draft, cells.struct["text"], cells.struct["key"])
        texts.write(draft, "key", cells.struct["key"])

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
        if country is None and text.lstrip().startswith("00"):
            text = text.replace("00", "+", 1)
        try:
            number = phonenumbers.parse(text, country)
        except phonenumbers.NumberParseException:
            return None
        if phonenumbers.is_possible_number_with_reason(number) != phonenumbers.ValidationResult.IS_POSSIBLE:
            return None
        return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)

    return pl.Series([convert(text) if text else None for text in phones.to_list()], dtype=pl.String)


def _pair(phones: pl.Series, keys: pl.Series) -> pl.Series:
    return without(pl.DataFrame({"text": phones, "key": keys}).to_struct(), phones.is_null())
