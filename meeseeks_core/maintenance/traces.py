"""Recognising one person's ID and addresses, however they are written, and nobody else's."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import polars as pl

from meeseeks_core.common.folding import fold
from meeseeks_core.fields.base import text_series
from meeseeks_core.fields.email import email_keys
from meeseeks_core.fields.identity import IDENTITY
from meeseeks_core.fields.phone import Phone
from meeseeks_core.spec import Spec

ERASED = "[erased]"

_UNSEEN = r"\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufeff"
_GAP = rf"[\s().\-/\u2010-\u2015{_UNSEEN}]{{0,3}}"
_WORD = r"(?<![^\W_])(?:{})(?![^\W_])"
# Where a text says that a value is an ID: in a query, and in the engine's own messages.
_ID_IN_TEXT = re.compile(
    r'\bid\s*(?:!?=|(?:not\s+)?in)\s*(?:\([^)]*\)|"[^"]*"|\S+)|\("[^"]*"\)', re.IGNORECASE
)


@dataclass(frozen=True)
class _Trace:
    key: str  # the form in which the engine matches it
    core: str  # a pattern that polars can run: every mention has it
    mention: re.Pattern[str]


class Traces:
    """An address counts wherever it stands. So does an ID, unless it could be a mere number or word."""

    def __init__(self, ids: Iterable[str], addresses: Iterable[str], spec: Spec) -> None:
        self._folds_ids = spec.id_kind == "email"
        self._ids = {key for key in IDENTITY.keys(text_series(list(ids)), spec) if key}
        self._addresses: list[_Trace] = []
        # International forms first, since they say which country a national form is from.
        for text in sorted({*addresses, *(key for key in self._ids if "@" in key)}):
            if not self._address_in(text) and (trace := _address(text.strip(), spec)):
                self._addresses.append(trace)
        telling = [_word(key, key) for key in self._ids if "@" not in key and _is_telling(key)]
        self._anywhere = sorted([*self._addresses, *telling], key=lambda each: -len(each.key))
        self.keys = sorted({*self._ids, *(each.key for each in self._addresses)})

    @classmethod
    def of_any_kind(cls, texts: Iterable[str], spec: Spec) -> Self:
        """For texts of which it is not known which is the ID."""
        given = list(texts)
        return cls(given, given, spec)

    def is_id(self, value: str) -> bool:
        return (fold(value) if self._folds_ids else value.strip()) in self._ids

    def key_of(self, value: str) -> str | None:
        """Which of their keys a value has that is meant to name someone, such as a list's entry."""
        if self.is_id(value):
            return fold(value) if self._folds_ids else value.strip()
        return self._address_in(value)

    def is_named_by(self, value: str) -> bool:
        return self.key_of(value) is not None

    def is_in(self, text: str) -> bool:
        return self.redact(text) != text

    def redact(self, text: str) -> str:
        for trace in self._anywhere:
            text = trace.mention.sub(ERASED, text)
        return _ID_IN_TEXT.sub(self._without_ids, text)

    def candidates(self, texts: pl.Series) -> pl.Series:
        """The places of the few texts, among millions, that may name or mention the person."""
        cores = [*(each.core for each in self._anywhere), *(rf"^\s*{_escaped(key)}\s*$" for key in self._ids)]
        return (
            texts.str.contains(f"(?i){'|'.join(cores)}").arg_true() if cores else pl.Series(dtype=pl.UInt32)
        )

    def _address_in(self, text: str) -> str | None:
        return next((each.key for each in self._addresses if each.mention.search(text)), None)

    def _without_ids(self, clause: re.Match[str]) -> str:
        return re.sub(r'[^\s,()"=]+', lambda word: ERASED if self.is_id(word[0]) else word[0], clause[0])


def _is_telling(text: str) -> bool:
    """Anything shorter is taken for a coincidence, as in "Tier 1" or "Spent over 100000"."""
    return len(text) >= (8 if text.isdigit() else 6)


def _address(text: str, spec: Spec) -> _Trace | None:
    if "@" in text:
        return _email(email_keys(text_series([text])).item())
    key = Phone().keys(text_series([text]), spec).item()
    if re.fullmatch(r"\+\d+|\?\+?\d{7,}", key or ""):
        return _phone(key)
    return _word(fold(text), text) if _is_telling(text) else None


def _word(key: str, text: str) -> _Trace:
    core = _escaped(text)
    mention = rf"(?<!\d[.,\-]){_WORD.format(core)}(?![.,]\d)" if text.isdigit() else _WORD.format(core)
    return _Trace(key, core, re.compile(mention, re.IGNORECASE))


def _email(key: str) -> _Trace:
    """Not as the end of another's address, nor its start. In a file's name it has lost its punctuation."""
    core = f"[{_UNSEEN}]*".join(map(_escaped, key))
    longer = r"(?![\w@]|-\w|\.(?!csv|tsv|txt|xls|json|parquet|zip)\w)"
    slug = _WORD.format(_escaped(re.sub(r"[^\w-]", "", key) or key))
    return _Trace(key, core, re.compile(rf"(?<!\w)(?<!\w[.+'\-]){core}{longer}|{slug}", re.IGNORECASE))


def _phone(key: str) -> _Trace:
    """With or without its country's code and trunk prefix, but not after another country's code."""
    import phonenumbers  # here, as it is slow to load and most datasets never need it

    if key.startswith("+"):
        number = phonenumbers.parse(key)
        code, national = str(number.country_code), phonenumbers.national_significant_number(number)
        country = phonenumbers.region_code_for_country_code(int(code))
        trunk = phonenumbers.ndd_prefix_for_region(country, True) or "0"
    else:
        code, national, trunk = r"\d{1,3}", key.lstrip("?+0") or key[1:], "0"
    core = _GAP.join(national)
    lead = rf"(?:(?:\+|00|011)?{code}{_GAP})?(?:\(?{trunk}{_GAP})?\(?"
    return _Trace(key, core, re.compile(rf"(?<![\d+])(?<!\+\d )(?<!\+\d\d )(?<!\+\d\d\d ){lead}{core}(?!\d)"))


def _escaped(text: str) -> str:
    """For Python's patterns and for polars's."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)
