"""Invents the demo's people, a batch at a time. The same size and time of birth give the same people."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from audience_site.demo import shop, shopping
from audience_site.demo.drawing import Array, Menu, Words, label, lists
from audience_site.demo.places import CITIES, COUNTRIES, EMAIL_DOMAINS, NAMES
from audience_site.demo.shopping import DAY

SEED = 6
BATCH = 100_000
FIRST_ID = 1_000_001
INTERESTS_EACH = 4
SEARCH_DAYS = 60
BROWSING_DAYS = 30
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
    "birthday": {"kind": "date", "personal": True},
    "home": "location",
    "keywords": {"kind": "events", "retention_days": 90},
    "views": {"kind": "events", "retention_days": 90, "properties": {"category": "category"}},
    "carts": {"kind": "events", "retention_days": 90, "properties": {"category": "category"}},
    "orders": {
        "kind": "events",
        "retention_days": 730,
        "properties": {"category": "category", "channel": "category"},
    },
    "email": {"kind": "email", "personal": True},
    "phone": {"kind": "phone", "personal": True},
    "first name": {"kind": "text", "personal": True, "role": "first_name"},
    "last name": {"kind": "text", "personal": True, "role": "last_name"},
    "postcode": {"kind": "category", "personal": True, "role": "postcode"},
}


def _spell_out(pattern: str, digits: str = "0123456789") -> list[str]:
    choices = ({"#": digits, "?": "ABEHJ"}.get(mark, mark) for mark in pattern)
    return ["".join(marks) for marks in product(*choices)]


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
TASTES = Menu(
    [
        [1 + 22 * (topic in persona.interests) + 9 * (topic == country.pastime) for topic in TOPICS]
        for persona in shop.PERSONAS
        for country in HOMELANDS
    ]
)


@dataclass(frozen=True)
class Crowd:
    """Some of the people. Each trait has its own random stream, so it can be drawn again alone, any day."""

    number: int
    everyone: int
    born: int  # when the demo was made, in seconds since 1970

    def profiles(self) -> pl.DataFrame:
        events = self.events(0, self.born)
        orders = events["orders"]
        spend = orders.list.eval(pl.element().struct.field("amount")).list.sum().round(2)
        return pl.DataFrame(
            {
                "id": self.ids,
                **self._traits(),
                **self._contact_details(),
                "interests": lists(self._interest_count, label(TOPICS, self._interests[self._is_interest])),
                "spend": spend.set(orders.list.len() == 0, None),
                "joined": pl.Series(self._joined // DAY, dtype=pl.Int32).cast(pl.Date),
                "birthday": self._mostly("birthday", self._birthdays(), 0.7),
                "home": self._mostly("home", self._homes(), 0.85),
                **events,
            }
        ).with_columns(pl.col("interests").list.unique(maintain_order=True))

    def events(self, start: int, end: int) -> dict[str, pl.Series]:
        """What each person did between two times."""
        rng = self._stream(f"events {start}")
        looks = self._of_persona("searches_a_month") / 30 * self._keenness
        buys = self._of_persona("orders_a_year") / 365 * self._keenness * np.take(shop.APPETITE, self._plan)
        searches = self._visits(rng, looks, max(start, end - SEARCH_DAYS * DAY), end)
        lately = max(start, end - BROWSING_DAYS * DAY)
        checkouts = self._visits(rng, buys, max(start, end - ORDER_DAYS * DAY), end)
        bought = shopping.purchases(rng, checkouts, self._by_persona("devices"))
        views, carts = shopping.browsing(rng, self._visits(rng, looks / 2, lately, end), bought, lately, end)
        lines = {
            "keywords": shopping.searches(rng, searches),
            "orders": shopping.with_refunds(rng, bought, end),
            "views": views,
            "carts": carts,
        }
        return {name: shopping.by_person(each, self._size) for name, each in lines.items()}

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

    def _visits(self, rng: np.random.Generator, daily: Array, start: int, end: int) -> shopping.Visits:
        since = np.maximum(self._joined, start)
        span = np.maximum(np.minimum(self._left, end) - since, 0)
        sizes = rng.poisson(daily * span / DAY)
        who = np.repeat(np.arange(self._size), sizes)
        times = since[who] + (span[who] * rng.random(len(who))).astype(np.int64)
        slots = rng.integers(np.maximum(self._interest_count, 2)[who])
        return shopping.Visits(who, times, self._interests[who, slots])

    def _birthdays(self) -> pl.Series:
        band, edges = self._by_persona("ages"), np.array(shop.AGE_EDGES)
        years = edges[band] + np.diff(edges)[band] * self._chance("birthday")
        return pl.Series((self.born / DAY - years * 365.25).astype(np.int32)).cast(pl.Date)

    def _homes(self) -> pl.Series:
        centres = np.array([city.centre for city in CITIES])[self._city]
        north, east = self._stream("home").normal(centres, 0.1).round(3).T
        return pl.Series(north).cast(pl.String) + ", " + pl.Series(east).cast(pl.String)

    def _traits(self) -> dict[str, pl.Series]:
        consents = self._chance("consent") < np.take([country.consent for country in HOMELANDS], self._city)
        return {
            "gender": self._mostly("gender", label(shop.GENDERS, self._gender), 0.97),
            "age": self._mostly("age", label(shop.AGES, self._by_persona("ages")), 0.95),
            "country": label([city.country for city in CITIES], self._city),
            "city": label([city.name for city in CITIES], self._city),
            "plan": label(shop.PLANS, self._plan),
            "channel": label(shop.CHANNELS, self._channel),
            "device": self._mostly("device", label(shop.DEVICES, self._by_persona("devices")), 0.92),
            "accepts marketing": label(("no", "yes"), consents.astype(int)),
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
            phones.scatter(owners, label(ours, rng.permutation(len(ours))[: len(owners)]))
        return phones


def _batch_count(everyone: int) -> int:
    return -(-everyone // BATCH)


def batches(everyone: int, born: int) -> Iterator[Crowd]:
    return (Crowd(number, everyone, born) for number in range(_batch_count(everyone)))
