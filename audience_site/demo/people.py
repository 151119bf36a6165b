"""Invents the demo's people, a batch at a time. The same size and time of birth give the same people."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from audience_site.demo import shop
from audience_site.demo.places import CITIES, COUNTRIES, EMAIL_DOMAINS, NAMES

Array = NDArray[Any]

SEED = 6
BATCH = 100_000
FIRST_ID = 1_000_001
DAY = 86_400
INTERESTS_EACH = 4
SEARCH_DAYS = 60
ORDER_DAYS = 540

SPEC: dict[str, Any] = {
    "gender": "category",
    "age": "category",
    "country": {"kind": "category", "role": "country"},
    "city": "category",
    "plan": "category",
    "channel": "category",
    "device": "category",
    "accepts marketing": "category",
    "interests": "tags",
    "spend": "number",
    "joined": "date",
    "keywords": {"kind": "events", "retention_days": 90},
    "orders": {"kind": "events", "retention_days": 730},
    "email": {"kind": "email", "personal": True},
    "phone": {"kind": "phone", "personal": True},
    "first name": {"kind": "text", "personal": True, "role": "first_name"},
    "last name": {"kind": "text", "personal": True, "role": "last_name"},
    "postcode": {"kind": "category", "personal": True, "role": "postcode"},
}


class Menu:
    """Weighted choices in groups, so that one call picks for everybody from their own group."""

    def __init__(self, weights: Sequence[Sequence[float]]) -> None:
        self.starts = np.cumsum([0, *map(len, weights)])
        # Group n's choices share out the line from n to n + 1.
        self.line = np.concatenate([n + np.cumsum(each) / np.sum(each) for n, each in enumerate(weights)])

    def pick(self, rng: np.random.Generator, groups: Array) -> Array:
        """Positions among the choices of all groups."""
        spots = np.searchsorted(self.line, groups + rng.random(groups.shape), side="right")
        return np.asarray(np.clip(spots, self.starts[groups], self.starts[groups + 1] - 1))

    def pick_within(self, rng: np.random.Generator, groups: Array) -> Array:
        return np.asarray(self.pick(rng, groups) - self.starts[groups])


class Words:
    """Groups of words, in each of which the earlier words are the commoner."""

    def __init__(self, groups: Sequence[Sequence[str]], skew: float = 0.7) -> None:
        self.menu = Menu([[rank**-skew for rank in range(1, len(group) + 1)] for group in groups])
        self.words = [word for group in groups for word in group]

    def pick(self, rng: np.random.Generator, groups: Array) -> pl.Series:
        return _label(self.words, self.menu.pick(rng, groups))


def _label(words: Sequence[str], codes: Array) -> pl.Series:
    return pl.Series(words, dtype=pl.String).gather(codes)


def _spell_out(pattern: str, digits: str = "0123456789") -> list[str]:
    choices = ({"#": digits, "?": "ABEHJ"}.get(mark, mark) for mark in pattern)
    return ["".join(marks) for marks in product(*choices)]


def _lists(sizes: Array, items: pl.Series) -> pl.Series:
    offsets = np.concatenate([[0], np.cumsum(sizes)])
    return pl.Series(pa.LargeListArray.from_arrays(offsets, items.rechunk().to_arrow()))


def _plain(name: str) -> str:
    return "".join(mark for mark in unicodedata.normalize("NFD", name.lower()) if "a" <= mark <= "z")


@cache
def _phone_book() -> list[list[str]]:
    return [[number for pattern in city.phones for number in _spell_out(pattern)] for city in CITIES]


TOPICS = list(shop.AISLES)
HOMELANDS = [COUNTRIES[city.country] for city in CITIES]
LANGUAGE = np.array([list(NAMES).index(country.language) for country in HOMELANDS])
FIRST_NAMES = Words([each.split() for names in NAMES.values() for each in (names.female, names.male)], 0.3)
LAST_NAMES = Words([names.family.split() for names in NAMES.values()], 0.4)
PLAIN_NAMES = {name: _plain(name) for name in FIRST_NAMES.words + LAST_NAMES.words}
POSTCODES = Words([_spell_out(city.postcodes, "123456789") for city in CITIES], 0.2)
SEARCHES = Words([aisle.searches.split(", ") for aisle in shop.AISLES.values()])
PRODUCTS = Words([list(aisle.prices) for aisle in shop.AISLES.values()], 1.2)
PRICES = np.array([price for aisle in shop.AISLES.values() for price in aisle.prices.values()])
TASTES = Menu(
    [
        [1 + 22 * (topic in persona.interests) + 9 * (topic == country.pastime) for topic in TOPICS]
        for persona in shop.PERSONAS
        for country in HOMELANDS
    ]
)


@dataclass(frozen=True)
class Batch:
    """Some of the people. Each trait has its own random stream, so it can be drawn again alone, any day."""

    number: int
    everyone: int
    born: int  # when the demo was made, in seconds since 1970

    def profiles(self) -> pl.DataFrame:
        orders = self.orders(0, self.born)
        spend = orders.list.eval(pl.element().struct.field("amount")).list.sum().round(2)
        return pl.DataFrame(
            {
                "id": self.ids,
                **self._traits(),
                **self._contact_details(),
                "interests": _lists(self._interest_count, _label(TOPICS, self._interests[self._is_interest])),
                "spend": spend.set(orders.list.len() == 0, None),
                "joined": pl.Series(self._joined // DAY, dtype=pl.Int32).cast(pl.Date),
                "keywords": self.keywords(0, self.born),
                "orders": orders,
            }
        ).with_columns(pl.col("interests").list.unique(maintain_order=True))

    def keywords(self, start: int, end: int) -> pl.Series:
        rng = self._stream(f"keywords {start}")
        daily = self._of_persona("searches_a_month") / 30 * self._keenness
        sizes, times, topics = self._visits(rng, daily, max(start, end - SEARCH_DAYS * DAY), end)
        return _events(sizes, SEARCHES.pick(rng, topics), times, np.full(len(times), np.nan))

    def orders(self, start: int, end: int) -> pl.Series:
        rng = self._stream(f"orders {start}")
        daily = self._of_persona("orders_a_year") / 365 * self._keenness * np.take(shop.APPETITE, self._plan)
        sizes, times, topics = self._visits(rng, daily, max(start, end - ORDER_DAYS * DAY), end)
        products = PRODUCTS.menu.pick(rng, topics)
        amounts = (PRICES[products] * rng.geometric(0.85, len(times))).round(2)
        return _events(sizes, _label(PRODUCTS.words, products), times, amounts)

    @cached_property
    def ids(self) -> pl.Series:
        return "C" + self._serials

    @cached_property
    def _serials(self) -> pl.Series:
        return pl.Series(FIRST_ID + self.number * BATCH + np.arange(self._size)).cast(pl.String)

    @property
    def _size(self) -> int:
        return min(BATCH, self.everyone - self.number * BATCH)

    def _stream(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([SEED, self.number, *purpose.encode()])

    def _chance(self, purpose: str) -> Array:
        return self._stream(purpose).random(self._size)

    def _by_size(self, purpose: str, sizes: list[float]) -> Array:
        return Menu([sizes]).pick(self._stream(purpose), np.zeros(self._size, int))

    def _by_persona(self, trait: str) -> Array:
        menu = Menu([getattr(persona, trait) for persona in shop.PERSONAS])
        return menu.pick_within(self._stream(trait), self._persona)

    def _of_persona(self, trait: str) -> Array:
        return np.take([getattr(persona, trait) for persona in shop.PERSONAS], self._persona)

    def _mostly(self, name: str, values: pl.Series, share: float) -> pl.Series:
        """Real data has gaps."""
        return values.scatter(np.flatnonzero(self._chance(f"has {name}") > share), None)

    @cached_property
    def _persona(self) -> Array:
        return self._by_size("persona", [persona.size for persona in shop.PERSONAS])

    @cached_property
    def _city(self) -> Array:
        return self._by_size("city", [city.size for city in CITIES])

    @cached_property
    def _gender(self) -> Array:
        return self._by_persona("genders")

    @cached_property
    def _plan(self) -> Array:
        return self._by_persona("plans")

    @cached_property
    def _channel(self) -> Array:
        return self._by_persona("channels")

    @cached_property
    def _keenness(self) -> Array:
        return self._stream("keenness").gamma(2, 0.5, self._size)

    @cached_property
    def _interests(self) -> Array:
        tastes = np.repeat(self._persona * len(CITIES) + self._city, INTERESTS_EACH)
        return TASTES.pick_within(self._stream("interests"), tastes).reshape(-1, INTERESTS_EACH)

    @cached_property
    def _interest_count(self) -> Array:
        return self._stream("interest count").binomial(INTERESTS_EACH, 0.62, self._size)

    @property
    def _is_interest(self) -> Array:
        return np.asarray(np.arange(INTERESTS_EACH) < self._interest_count[:, None])

    @cached_property
    def _joined(self) -> Array:
        """The shop has been growing, and its better plans are held by its older customers."""
        years = 6 * self._stream("joined").beta(1.1 + 0.5 * self._plan, 2.4)
        return np.asarray(self.born - years * 365 * DAY, np.int64)

    @cached_property
    def _left(self) -> Array:
        lapsed = self._chance("lapsed") < np.take(shop.CHANCE_OF_LAPSING, self._channel)
        away = np.minimum(self.born - self._joined, ORDER_DAYS * DAY) * self._chance("left")
        return np.where(lapsed, self.born - away.astype(np.int64), np.iinfo(np.int64).max)

    def _visits(self, rng: np.random.Generator, daily: Array, start: int, end: int) -> tuple[Array, ...]:
        """How often each person came between two times; then each visit's time and topic."""
        since = np.maximum(self._joined, start)
        span = np.maximum(np.minimum(self._left, end) - since, 0)
        sizes = rng.poisson(daily * span / DAY)
        who = np.repeat(np.arange(self._size), sizes)
        times = since[who] + (span[who] * rng.random(len(who))).astype(np.int64)
        slots = rng.integers(np.maximum(self._interest_count, 2)[who])
        return sizes, times, self._interests[who, slots]

    def _traits(self) -> dict[str, pl.Series]:
        consents = self._chance("consent") < np.take([country.consent for country in HOMELANDS], self._city)
        return {
            "gender": self._mostly("gender", _label(shop.GENDERS, self._gender), 0.97),
            "age": self._mostly("age", _label(shop.AGES, self._by_persona("ages")), 0.95),
            "country": _label([city.country for city in CITIES], self._city),
            "city": _label([city.name for city in CITIES], self._city),
            "plan": _label(shop.PLANS, self._plan),
            "channel": _label(shop.CHANNELS, self._channel),
            "device": self._mostly("device", _label(shop.DEVICES, self._by_persona("devices")), 0.92),
            "accepts marketing": _label(("no", "yes"), consents.astype(int)),
        }

    def _contact_details(self) -> dict[str, pl.Series]:
        rng, language = self._stream("contact"), LANGUAGE[self._city]
        style = np.where(self._gender < 2, self._gender, rng.integers(2, size=self._size))
        first, last = FIRST_NAMES.pick(rng, language * 2 + style), LAST_NAMES.pick(rng, language)
        domains = Words([EMAIL_DOMAINS]).pick(rng, np.zeros(self._size, int))
        mailbox = first.replace_strict(PLAIN_NAMES) + "." + last.replace_strict(PLAIN_NAMES)
        number = pl.Series(self.number * BATCH + np.arange(1, self._size + 1)).cast(pl.String)
        return {
            "email": self._mostly("email", mailbox + number + "@" + domains, 0.94),
            "phone": self._phones(rng),
            "first name": first,
            "last name": last,
            "postcode": self._mostly("postcode", POSTCODES.pick(rng, self._city), 0.88),
        }

    def _phones(self, rng: np.random.Generator) -> pl.Series:
        """Fictional numbers are few. The batches share them out, so that no two people have the same."""
        phones = pl.repeat(None, self._size, dtype=pl.String, eager=True)
        for city, numbers in enumerate(_phone_book()):
            ours = numbers[self.number :: _batch_count(self.everyone)]
            residents = rng.permutation(np.flatnonzero(self._city == city))
            owners = np.sort(residents[: min(len(ours), len(residents) // 2)])
            phones.scatter(owners, _label(ours, rng.permutation(len(ours))[: len(owners)]))
        return phones


def _events(sizes: Array, values: pl.Series, seconds: Array, amounts: Array) -> pl.Series:
    times = pl.Series(seconds * 1_000_000).cast(pl.Datetime("us", "UTC"))
    events = pl.DataFrame({"value": values, "time": times, "amount": pl.Series(amounts, nan_to_null=True)})
    return _lists(sizes, events.to_struct())


def _batch_count(everyone: int) -> int:
    return -(-everyone // BATCH)


def batches(everyone: int, born: int) -> Iterator[Batch]:
    return (Batch(number, everyone, born) for number in range(_batch_count(everyone)))
