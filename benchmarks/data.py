"""The files that every engine loads: generated people, their events and a list."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator
from numpy.typing import NDArray

SEPARATOR = "|"
CATEGORIES = ("gender", "age", "income", "country", "postcode")
TAGS = ("keywords", "domains")
LIST = "big"
EVENTS = "orders"
FIRST_DAY = date(2017, 1, 1)
DAYS = 90
SLICE = 250_000

AGES = {"13-17": 6, "18-24": 14, "25-34": 20, "35-44": 19, "45-54": 16, "55-64": 13, "65-74": 8, "75+": 4}
INCOMES = {"i0": 12, "i1": 18, "i2": 20, "i3": 18, "i4": 15, "i5": 10, "i6": 7}


@dataclass(frozen=True)
class Data:
    """A CSV of people, their events as Parquet, and a list that holds a tenth of them."""

    folder: Path

    @property
    def csv(self) -> Path:
        return self.folder / "people.csv"

    @property
    def events(self) -> Path:
        """A row for each person: the ID, the first two categories and their events."""
        return self.folder / "events"

    @property
    def listed(self) -> Path:
        return self.folder / "list.parquet"

    def scan(self) -> pl.LazyFrame:
        return pl.scan_csv(self.csv, infer_schema=False)

    @cached_property
    def head(self) -> pl.DataFrame:
        return self.scan().head(100_000).collect()

    @cached_property
    def values(self) -> dict[str, list[str]]:
        """Each field's values among the first people, commonest first."""
        events = pl.read_parquet(self.events / "0.parquet")[EVENTS].explode().struct.field("value")
        columns = {name: self.head[name] for name in CATEGORIES}
        columns |= {name: self.head[name].str.split(SEPARATOR).explode() for name in TAGS}
        return {name: _commonest_first(column) for name, column in {**columns, EVENTS: events}.items()}


def _commonest_first(column: pl.Series) -> list[str]:
    counts = column.drop_nulls().rename("value").value_counts()
    return counts.sort("count", "value", descending=True)["value"].to_list()


def generated(folder: Path, profiles: int) -> Data:
    data = Data(folder)
    if not data.listed.exists():
        _write(data, _slices(profiles))
    return data


def _write(data: Data, slices: Iterator[pl.DataFrame]) -> None:
    data.events.mkdir(parents=True, exist_ok=True)
    listed: list[str] = []
    with data.csv.open("wb") as csv:
        for number, people in enumerate(slices):
            people.select("id", *CATEGORIES, "spend", *TAGS).write_csv(csv, include_header=not number)
            events = people.select("id", *CATEGORIES[:2], EVENTS)
            events.write_parquet(data.events / f"{number}.parquet", compression="lz4")
            listed += people["id"].sample(fraction=0.1, seed=number).to_list()
    pl.DataFrame({"id": listed}).write_parquet(data.listed)  # last, so it marks the files as whole


def _slices(profiles: int) -> Iterator[pl.DataFrame]:
    starts = range(0, profiles, SLICE)
    with ThreadPoolExecutor(2) as pool:
        yield from pool.map(lambda start: people(min(SLICE, profiles - start), seed=start), starts)


def people(count: int, seed: int) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    ids = np.frombuffer(rng.bytes(16 * count).hex().encode(), "S32")
    return pl.DataFrame(
        {
            "id": pl.Series(pa.array(ids, pa.string())),
            "gender": _weighted(rng, count, {"male": 1, "female": 1}),
            "age": _weighted(rng, count, AGES),
            "income": _weighted(rng, count, INCOMES),
            "country": pl.Series(_names("c", 50).take(_zipf(rng, count, 50))),
            "postcode": pl.Series(rng.integers(40_000, size=count)).cast(pl.String).str.zfill(5),
            "spend": rng.lognormal(4, 1, count).round(2),
            "keywords": _tags(rng, count, "topic", values=200_000, draws=15.5),
            "domains": _tags(rng, count, "site", values=20_000, draws=5.2),
            EVENTS: _orders(rng, count),
        }
    )


def _weighted(rng: Generator, count: int, weights: dict[str, int]) -> pl.Series:
    shares = np.array([*weights.values()]) / sum(weights.values())
    return pl.Series([*weights]).gather(rng.choice(len(weights), count, p=shares))


def _names(prefix: str, count: int) -> pa.Array:
    return (prefix + pl.int_range(count, eager=True).cast(pl.String)).to_arrow().cast(pa.string())


def _zipf(rng: Generator, count: int, values: int) -> NDArray[np.int64]:
    """Ranks from 0, each about as likely as 1 / (rank + 1)."""
    return ((values + 1.0) ** rng.random(count)).astype(np.int64) - 1


def _sets(owners: int, keys: NDArray[np.int64]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """From keys of `owner << 32 | item`, where each owner's distinct items start, and the items."""
    keys.sort()
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return np.searchsorted(keys, np.arange(owners + 1) << 32).astype(np.int32), keys & 0xFFFFFFFF


def _tags(rng: Generator, count: int, prefix: str, values: int, draws: float) -> pl.Series:
    owners = np.repeat(np.arange(count) << 32, 1 + rng.poisson(draws - 1, count))
    starts, ranks = _sets(count, owners | _zipf(rng, len(owners), values))
    lists = pa.ListArray.from_arrays(starts, _names(prefix, values).take(ranks))
    return pl.Series(pc.binary_join(lists, SEPARATOR))


def _orders(rng: Generator, count: int) -> pl.Series:
    owners = np.repeat(np.arange(count) << 32, rng.poisson(3, count))
    starts, seconds = _sets(count, owners | rng.integers(DAYS * 86_400, size=len(owners)))
    times = np.datetime64(FIRST_DAY, "us") + seconds.astype("timedelta64[s]")
    products = _names("p", 5_000).take(_zipf(rng, len(seconds), 5_000))
    events = pa.StructArray.from_arrays([products, pa.array(times)], ["value", "time"])
    return pl.Series(pa.ListArray.from_arrays(starts, events))
