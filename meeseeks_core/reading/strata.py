"""Samples that look at a field: in proportion to its values, or one person for each."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from meeseeks_core.errors import BadInput
from meeseeks_core.execute.ranking import Order, Ranked
from meeseeks_core.fields import kind_of
from meeseeks_core.fields.identity import IDENTITY
from meeseeks_core.query import QueryLike
from meeseeks_core.reading import spreading
from meeseeks_core.reading.columns import FieldLike, comparable, field_for
from meeseeks_core.reading.view import View
from meeseeks_core.spec import Field


def draw(
    view: View,
    query: QueryLike,
    k: int | None,
    seed: int,
    stratify: FieldLike | None,
    one_per: FieldLike | None,
) -> Ranked:
    """In the order of a plain sample with this seed."""
    if k is not None and stratify is None and one_per is None:
        return spreading.lowest(view, view.plan([query]), k, seed)
    if k is None and stratify is not None:
        raise BadInput("stratify shares out K, so it needs a number of people to draw.")
    people = _people(view, query, _fields(view, stratify=stratify, one_per=one_per))
    hashes = people["hash"].to_numpy()
    people = people.with_columns(rank=Order.of(seed, "sample").ranks(hashes))
    if one_per is not None:
        # An order of its own, or a large household would be likelier to be drawn than a small one.
        people = _one_each(people.with_columns(turn=Order.of(seed, "one_per").ranks(hashes)))
    people = people.select(pl.exclude("hash", "turn", "one_per")).sort("rank")
    if k is not None and k < people.height:
        people = people.head(k) if stratify is None else _in_proportion(people, k)
    return Ranked(*(people[name].to_numpy() for name in ("part", "row", "rank")))


def count(view: View, query: QueryLike, stratify: FieldLike | None, one_per: FieldLike | None) -> int:
    """How many there are to draw from, whatever the seed."""
    fields = _fields(view, stratify=stratify, one_per=one_per)
    if one_per is None:
        return view.select(query).size
    values = _people(view, query, {"one_per": fields["one_per"]})["one_per"]
    return values.null_count() + values.drop_nulls().n_unique()


def _fields(view: View, **given: FieldLike | None) -> dict[str, Field]:
    fields = {use: field_for(view, name) for use, name in given.items() if name is not None}
    for use, field in fields.items():
        if kind_of(field).several:
            raise BadInput(f'{use} needs one value for each person, and "{field.name}" can have several.')
    return fields


def _people(view: View, query: QueryLike, fields: Mapping[str, Field]) -> pl.DataFrame:
    frames = []
    for index, (part, members) in enumerate(view.members(query)):
        if len(rows := members.rows().astype(np.uint32)):
            hashes = view.run(IDENTITY.hashes(view.run(part.ids())).take(rows))
            values = {
                use: comparable(view, field, view.run(part.take(field, rows)))
                for use, field in fields.items()
            }
            place = {"part": np.full(len(rows), index, np.uint32), "row": rows, "hash": hashes}
            frames.append(pl.DataFrame(place | values))
    nobody = {"part": pl.UInt32, "row": pl.UInt32, "hash": pl.UInt64} | dict.fromkeys(fields, pl.String)
    return pl.concat(frames) if frames else pl.DataFrame(schema=nobody)


def _one_each(people: pl.DataFrame) -> pl.DataFrame:
    turn = pl.col("turn")
    return people.filter(pl.col("one_per").is_null() | (turn == turn.min().over("one_per")))


def _in_proportion(people: pl.DataFrame, k: int) -> pl.DataFrame:
    """By largest remainder. Equal remainders go by the draw, since `people` are in its order."""
    strata = people.group_by("stratify", maintain_order=True).len()
    quotas, remainders = np.divmod(strata["len"].to_numpy().astype(np.int64) * k, people.height)
    quotas[np.argsort(-remainders, stable=True)[: k - quotas.sum()]] += 1
    strata = strata.select("stratify", quota=quotas)
    people = people.join(strata, "stratify", nulls_equal=True, maintain_order="left")
    return people.filter(pl.int_range(pl.len()).over("stratify") < pl.col("quota"))
