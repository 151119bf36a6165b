"""Recognising one person's ID and addresses, however they are written, and nobody else's."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import polars as pl

from meeseeks_core.common.folding import INVISIBLE, SPACES, contain_any, fold, visible
from meeseeks_core.fields.base import text_series
from meeseeks_core.fields.email import bare_addresses, email_keys
from meeseeks_core.fields.identity import IDENTITY
from meeseeks_core.fields.phone import Phone
from meeseeks_core.spec import Spec

ERASED = "[erased]"

_GAP = rf"[\s().\-/\u2010-\u2015{INVISIBLE}]{{0,3}}"
_WORD = r"(?<![^\W_])(?:{})(?![^\W_])"
# Where a text says that a value is an ID: in a query, and in the engine's own messages.
_ID_IN_TEXT = re.compile(
    r'\bid\s*(?:!?=|(?:not\s+)?in)\s*(?:\([^)]*\)|"[^"]*"|\S+)|\("[^"]*"\)', re.IGNORECASE
)


@dataclass(frozen=True)
class _Trace:
    key: str  # the form in which the engine matches it
    skeleton: str  # that of every mention contains it, so few texts need the pattern
    pattern: str

    @cached_property
    def mention(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.IGNORECASE)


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
        return self._as_id(value) in self._ids

    def key_of(self, value: str) -> str | None:
        """Which of their keys a value has that is meant to name someone, such as a list's entry."""
        return self._address_in(value) or (self._as_id(value) if self.is_id(value) else None)

    def is_named_by(self, value: str) -> bool:
        return self.key_of(value) is not None

    def is_in(self, text: str) -> bool:
        return self.redact(text) != text

    def redact(self, text: str) -> str:
        for trace in _likely(self._anywhere, text):
            text = trace.mention.sub(ERASED, text)
        return _ID_IN_TEXT.sub(self._without_ids, text)

    def candidates(self, texts: pl.Series) -> pl.Series:
        """The places of the few texts, among millions, that may name or mention the person."""
        if not self.keys:
            return pl.Series(dtype=pl.UInt32)
        skeletons = texts.str.to_lowercase().str.replace_all(r"[^\p{L}\p{N}]+", "")
        may_mention = contain_any(skeletons, [each.skeleton for each in self._anywhere])
        return (may_mention | skeletons.is_in(list(map(_skeleton, self._ids)))).arg_true()

    def _as_id(self, value: str) -> str:
        value = value.strip(SPACES + INVISIBLE)
        return fold(value) if self._folds_ids else value

    def _address_in(self, text: str) -> str | None:
        return next((each.key for each in _likely(self._addresses, text) if each.mention.search(text)), None)

    def _without_ids(self, clause: re.Match[str]) -> str:
        return re.sub(r'[^\s,()"=]+', lambda word: ERASED if self.is_id(word[0]) else word[0], clause[0])


def _skeleton(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.lower())


def _likely(traces: list[_Trace], text: str) -> list[_Trace]:
    skeleton = _skeleton(text)
    return [each for each in traces if each.skeleton in skeleton]


def _is_telling(text: str) -> bool:
    """Anything shorter is taken for a coincidence, as in "Tier 1" or "Spent over 100000"."""
    return len(text) >= (8 if text.isdigit() else 6)


def _address(text: str, spec: Spec) -> _Trace | None:
    if "@" in text:
        given = visible(text_series([text]))
        return _email(email_keys(given).item(), bare_addresses(given).item())
    key = Phone().keys(text_series([text]), spec).item()
    if re.fullmatch(r"\+\d+|\?\+?\d{7,}", key or ""):
        return _phone(key)
    return _word(fold(text), text) if _is_telling(text) else None


def _word(key: str, text: str) -> _Trace:
    core = re.escape(text)
    mention = rf"(?<!\d[.,\-]){_WORD.format(core)}(?![.,]\d)" if text.isdigit() else _WORD.format(core)
    return _Trace(key, _skeleton(text), mention)


def _email(key: str, text: str) -> _Trace:
    """Not as the end of another's address, nor its start. In a file's name it has lost its punctuation."""
    core = f"[{INVISIBLE}]*".join(map(re.escape, text))
    longer = r"(?![\w@]|-\w|\.(?!csv|tsv|txt|xls|json|parquet|zip)\w)"
    slug = _WORD.format(re.escape(re.sub(r"[^\w-]", "", text) or text))
    return _Trace(key, _skeleton(text), rf"(?<!\w)(?<!\w[.+'\-]){core}{longer}|{slug}")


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
    return _Trace(key, national, rf"(?<![\d+])(?<!\+\d )(?<!\+\d\d )(?<!\+\d\d\d ){lead}{core}(?!\d)")
