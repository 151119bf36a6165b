"""Every error that the engine raises. Each message names its cause and is fit to show to a user."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any


class MeeseeksError(Exception):
    """The base of every error."""


class BadInput(MeeseeksError):
    """The caller asked for something that cannot be done. Nothing was changed."""


class QueryError(BadInput):
    """A query is malformed, or does not fit the dataset."""


class LimitExceeded(BadInput):
    """The input is past one of `meeseeks_core.limits`."""


class Question(BadInput):
    """The file can be read in more than one way. Setting `option` to one of `choices` settles it."""

    def __init__(self, option: str, problem: str, choices: Mapping[Any, str], remedy: str = "") -> None:
        self.option, self.problem, self.choices = option, problem, dict(choices)
        settings = " or ".join(f"{option}={choice!r}" for choice in list(choices)[:6])
        self.remedy = remedy or f"Set {settings or option}."
        super().__init__(f"{problem} {self.remedy}")


class UnknownName(BadInput):
    """A name that the dataset or the store does not have."""

    noun = "name"
    permanent_id = "(?!)"  # the form of one, which would mean nothing to a user

    def __init__(self, name: str, known: Iterable[str] = ()) -> None:
        spellings = {each.casefold(): each for each in known}
        nearest = get_close_matches(name[:200].casefold(), spellings, n=1, cutoff=0.5)
        hint = f' Did you mean "{spellings[nearest[0]]}"?' if nearest else ""
        if re.fullmatch(self.permanent_id, name):
            super().__init__(f"The {self.noun} that this refers to has been deleted.")
        else:
            super().__init__(f'There is no {self.noun} "{name[:200]}".{hint}')
        self.name = name


class UnknownDataset(UnknownName):
    noun = "dataset"


class UnknownField(UnknownName, QueryError):
    noun = "field"
    permanent_id = "f[0-9a-f]{12}"


class UnknownList(UnknownName, QueryError):
    noun = "list"
    permanent_id = "l[0-9a-f]{12}"


class UnknownAudience(UnknownName, QueryError):
    noun = "audience"
    permanent_id = "#[0-9]+"


class UnknownPerson(UnknownName):
    noun = "person with the ID"


class StorageError(MeeseeksError):
    """The shards could not do what was asked."""


class ShardProblem(StorageError):
    def __init__(self, message: str, address: str = "") -> None:
        super().__init__(message)
        self.address = address


class ShardUnavailable(ShardProblem):
    """A shard does not answer."""


class ShardRefused(ShardProblem):
    """A server is not the shard it should be, or is not safe to keep data on."""


class NodeUnavailable(StorageError):
    """A Ray cluster, or one of its machines, does not answer."""


class DataDamaged(StorageError):
    """Stored data is missing, or fails its checksum."""


class DataMissing(DataDamaged):
    """A stored key is gone."""

    def __init__(self, message: str, token: str = "", shard: str = "") -> None:
        super().__init__(message)
        self.token = token
        self.shard = shard


class SnapshotExpired(StorageError):
    """A reader stalled for so long that the data it was reading has been replaced."""


class WriteFailed(StorageError):
    """A write was not applied at all."""


class OutcomeUnknown(StorageError):
    """A write was applied wholly or not at all, and which of the two could not be learned."""


class DurabilityWarning(UserWarning):
    """A shard does not put each write on disk before it answers."""
