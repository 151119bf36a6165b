"""The names of destinations and syncs, by which commands find them."""

import re
from typing import TypeVar

import meeseeks_core as mc
from audience_site.connections.models import Destination, Sync
from audience_site.platform import limits

Named = TypeVar("Named", Destination, Sync)


class UnknownDestination(mc.UnknownName):
    noun = "destination"


class UnknownSync(mc.UnknownName):
    noun = "sync"


def find(model: type[Named], name: str) -> Named:
    every = list(model.objects.all())
    for each in every:
        if mc.fold(each.name) == mc.fold(name):
            return each
    raise (UnknownSync if model is Sync else UnknownDestination)(name, map(str, every))


def check(thing: Named) -> None:
    """Names must differ in more than punctuation, since a sync's is also that of its folder."""
    model, thing.name = type(thing), " ".join(thing.name.split())
    limits.enforce(len(thing.name), mc.limits.NAME_CHARACTERS, "characters in the name")
    if not _words(thing.name) or not thing.name.isprintable():
        raise mc.BadInput(f"Give the {model.__name__.lower()} a name, with a letter or a digit in it.")
    for other in model.objects.exclude(key=thing.key):
        if _words(other.name) == _words(thing.name):
            raise mc.BadInput(f'There is already a {model.__name__.lower()} called "{other}".')


def _words(name: str) -> list[str]:
    return re.findall(r"\w+", mc.fold(name))
