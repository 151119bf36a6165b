"""Names for what the site makes by itself, which must not be taken."""

from collections.abc import Iterable, Iterator
from itertools import count

import meeseeks_core as mc


def first_unused(names: Iterable[str], taken: Iterable[str]) -> str:
    folded = set(map(mc.fold, taken))
    return next(each for each in names if mc.fold(each) not in folded)


def numbered(stem: str, form: str = "{} {}") -> Iterator[str]:
    """
    >>> first_unused(numbered("VIP", "{} ({})"), ["vip", "VIP (2)"])
    'VIP (3)'
    """
    return (form.format(stem, number) if number > 1 else stem for number in count(1))
