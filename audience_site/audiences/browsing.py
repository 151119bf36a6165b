"""Finding audiences among many: by words, tag and favour, in the order asked for."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import meeseeks_core as mc
from audience_site.accounts import privacy
from audience_site.accounts.models import User
from audience_site.audiences.models import Audience, Favourite
from audience_site.audiences.sentence import Wording
from audience_site.datasets.models import Dataset


@dataclass(frozen=True)
class Tag:
    name: str
    audiences: int


def tags_of(audiences: Iterable[Audience]) -> list[Tag]:
    tags = [tag for each in audiences for tag in each.tags]
    spellings = {mc.fold(tag): tag for tag in reversed(tags)}
    return [Tag(spellings[key], count) for key, count in sorted(Counter(map(mc.fold, tags)).items())]


def has_tag(audience: Audience, tag: str) -> bool:
    return mc.fold(tag) in map(mc.fold, audience.tags)


def favourites(dataset: Dataset, user: User) -> set[int]:
    return set(
        Favourite.objects.filter(user=user, audience__dataset=dataset).values_list("audience", flat=True)
    )


def matching(audiences: list[Audience], search: str, wording: Wording, user: User) -> list[Audience]:
    """Those that have every word somewhere."""
    words = mc.fold(search).split()
    texts = ((each, _searchable(each, wording, user)) for each in audiences)
    return [each for each, text in texts if all(word in text for word in words)] if words else audiences


def _searchable(audience: Audience, wording: Wording, user: User) -> str:
    """A sentence abridges long choices, but only it keeps personal values from viewers."""
    texts = [audience.name, audience.description, str(audience.owner or ""), *audience.tags]
    if privacy.sees_people(user):
        texts.append(str(wording.named(audience.query)))
    return mc.fold(" ".join([*texts, wording.sentence(audience.query)]))
