"""Which cards the insights have, and how a user has arranged them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import meeseeks_core as mc
from audience_site.datasets.meanings import words_of
from audience_site.datasets.summary import has_choices

PREFERENCE = "cards"
PLACES = ("pinned", "shown", "hidden")

_NO_QUANTITY = re.compile(r"\b(lat|lon|lng|long|latitude|longitude|id|no|number|code|zip|postcode)$")


@dataclass(frozen=True)
class Card:
    field: mc.Field
    shape: str  # "values" or "histogram"
    place: str = ""  # one of PLACES, if the user has chosen

    @property
    def key(self) -> str:
        return f"{self.field.id}-{self.shape}"

    @property
    def title(self) -> str:
        is_last_time = self.shape == "histogram" and mc.kind_of(self.field).timed
        return f"{self.field.name}: last time" if is_last_time else self.field.name

    @property
    def is_hidden(self) -> bool:
        """Coordinates and serial numbers are numbers, but their histograms say nothing."""
        is_number = mc.kind_of(self.field).holds == "number" and self.field.formula is None
        says_nothing = is_number and bool(_NO_QUANTITY.search(words_of(self.field)))
        return self.place == "hidden" if self.place else says_nothing


def cards_of(fields: Iterable[mc.Field], places: Mapping[str, str] = {}) -> list[Card]:
    """The pinned come first."""
    plain = [
        Card(field, shape)
        for field in fields
        for shape, suits in (("values", has_choices(field)), ("histogram", mc.kind_of(field).ordered))
        if suits
    ]
    cards = [Card(each.field, each.shape, places.get(each.key, "")) for each in plain]
    return sorted(cards, key=lambda card: card.place != "pinned")
