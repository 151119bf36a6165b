"""Every read that callers can make, all on one version of a dataset."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from hashlib import sha256
from itertools import chain
from numbers import Integral, Real
from typing import Any, Self

import polars as pl

from meeseeks_core import limits
from meeseeks_core.common.arguments import require
from meeseeks_core.common.folding import fold
from meeseeks_core.common.scalars import as_seed, as_text, as_texts
from meeseeks_core.errors import BadInput, UnknownPerson
from meeseeks_core.execute import breakdown, quantiles, ranking
from meeseeks_core.fields import kind_of
from meeseeks_core.fields.ordered import Ordered
from meeseeks_core.fields.term import TermKind
from meeseeks_core.query import QueryLike, as_query
from meeseeks_core.query.derived import Formula, InRank, InSequence
from meeseeks_core.query.objects import split_groups
from meeseeks_core.query.tree import Condition, Query, Reference, SharesAddress
from meeseeks_core.reading import (
    barring,
    columns,
    comparing,
    event_sums,
    explaining,
    insights,
    listing,
    ranks,
    retention,
    rows,
    spreading,
    strata,
)
from meeseeks_core.reading.columns import FieldLike
from meeseeks_core.reading.comparing import GroupResult
from meeseeks_core.reading.explaining import Verdict
from meeseeks_core.reading.following_up import AfterEntry
from meeseeks_core.reading.listing import ListInfo
from meeseeks_core.reading.ranks import Cutoff
from meeseeks_core.reading.view import Handle, View
from meeseeks_core.spec import ID, Field
from meeseeks_core.storage.catalog import Version
from meeseeks_core.storage.tasks import together


class Sample(list[Any]):
    """IDs, or dicts when fields were asked for, and the seed that draws them again."""

    def __init__(self, people: Iterable[Any], seed: int) -> None:
        super().__init__(people)
        self.seed = seed


@dataclass(frozen=True)
class Record:
    """Of a log."""

    time: datetime
    size: int


class Snapshot:
    def __init__(self, handle: Handle, version: Version) -> None:
        self._view = View(handle, version)
        self._pin = handle.catalog.pin(version)
        self.spec = version.manifest.spec
        self.marks: Mapping[str, str] = version.manifest.marks
        self.dataset_id = version.manifest.id
        self.version = version.head

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pin.release()

    @property
    def today(self) -> date:
        return self._view.today

    @property
    def lists(self) -> tuple[ListInfo, ...]:
        return listing.described(self._view)

    @property
    def logs(self) -> set[str]:
        return {each.name for each in self._view.manifest.lists if each.second}

    def records(self, log: str) -> list[Record]:
        require(str, log=log)
        return [Record(each.time(self.spec.zone), each.size) for each in self._view.manifest.records(log)]

    def validate(self, query: QueryLike) -> None:
        self._view.plan([query])

    def fingerprint(self, queries: Iterable[QueryLike]) -> str:
        """While it stays the same, so do the people of these queries."""
        require(Iterable, queries=queries)
        return sha256(repr([self.version, *map(self._view.meaning, queries)]).encode()).hexdigest()

    def with_ids(self, query: QueryLike) -> Query:
        """The query with permanent IDs for its fields and lists, so that it survives their renaming."""
        return self._refer_by("id", query)

    def with_names(self, query: QueryLike) -> Query:
        return self._refer_by("name", query)

    def references(self, query: QueryLike) -> list[Reference]:
        """What it refers to, and the events behind each computed field among those, by their names."""
        named = self.with_names(query).references()
        fields = [self.spec.field(each.name) for each in named if each.to == "field"]
        behind = [self.spec.formula_of(each).events.field for each in fields if each.formula is not None]
        return list(dict.fromkeys([*named, *(Reference("field", name) for name in behind)]))

    def field(self, field: FieldLike) -> Field:
        """A field of the dataset, or a formula as the computed field that it would make."""
        return columns.field_for(self._view, field)

    def count(self, query: QueryLike = None) -> int:
        [people] = spreading.count(self._view, self._view.plan([query]))
        return people

    def count_many(self, queries: Iterable[QueryLike], within: QueryLike = None) -> list[int]:
        if isinstance(queries, str | Mapping) or not isinstance(queries, Iterable):
            raise BadInput("count_many takes a list of queries. For one query, use count.")
        view = self._view
        return spreading.count(view, view.plan(queries), None if within is None else view.plan([within]))

    def cutoff(self, rank: QueryLike) -> Cutoff:
        if not isinstance(clause := as_query(rank).active(), InRank):
            raise BadInput("cutoff takes one rank, such as top 10% by spend.")
        return ranks.outcome(self._view, clause).cutoff

    def funnel(self, sequence: QueryLike, within: QueryLike = None) -> list[int]:
        """How many people reach each step."""
        if not isinstance(clause := as_query(sequence), InSequence):
            raise BadInput("funnel takes one sequence, such as sequence (carts is set) then (orders is set).")
        return self.count_many(clause.stages(), within)

    def compare_groups(
        self,
        groups: Mapping[str, QueryLike],
        *,
        control: str,
        converted: QueryLike | AfterEntry,
        value: FieldLike | None = None,
    ) -> dict[str, GroupResult]:
        """The intervals take it that the groups share nobody, and that this is the one look at them."""
        return comparing.compare(self._view, groups, control, converted, value)

    def sample(
        self,
        query: QueryLike,
        k: int,
        *,
        seed: int | None = None,
        fields: Sequence[FieldLike] | None = None,
        stratify: FieldLike | None = None,
        one_per: FieldLike | None = None,
    ) -> Sample:
        """`stratify` gives each of a field's values its share of `k`. `one_per` keeps one person for each."""
        view, chosen = self._view, self._fields(fields or ())
        sample = Sample((), ranking.draw_seed() if seed is None else as_seed(seed))
        drawn = strata.draw(view, query, _sample_size(k), sample.seed, stratify, one_per)
        for frame in rows.sampled(view, drawn, chosen):
            if fields is None:
                sample += view.handle.translation.outward(frame[ID.id]).to_list()
            else:
                sample += rows.to_dicts(view, frame, chosen)
        return sample

    def count_drawable(
        self, query: QueryLike, *, stratify: FieldLike | None = None, one_per: FieldLike | None = None
    ) -> int:
        """The most people that such a sample can have."""
        return strata.count(self._view, query, stratify, one_per)

    def ids(self, query: QueryLike = None) -> Iterator[str]:
        batches = (batch for frame in self.rows(query) for batch in frame.iter_slices(1 << 16))
        return chain.from_iterable(batch[ID.name].to_list() for batch in batches)

    def rows(
        self,
        query: QueryLike = None,
        fields: Sequence[FieldLike] = (),
        k: int | None = None,
        seed: int | None = None,
        *,
        stratify: FieldLike | None = None,
        one_per: FieldLike | None = None,
        international_phones: bool = False,
    ) -> Iterator[pl.DataFrame]:
        """The ID and these fields of every member, or of the sample of `k`. Yields at least one frame.

        `international_phones` gives phones in E.164, and null for those that are not valid.
        """
        view, chosen = self._view, self._fields(fields)
        if k is None and stratify is None and one_per is None:
            frames = spreading.stored(view, view.plan([query]), chosen)
        else:
            seed = ranking.draw_seed() if seed is None else as_seed(seed)
            drawn = strata.draw(view, query, None if k is None else _sample_size(k), seed, stratify, one_per)
            frames = rows.sampled(view, drawn, chosen)
        frames = chain([next(frames, rows.empty(chosen))], frames)
        if international_phones:
            frames = (rows.with_international_phones(frame, chosen) for frame in frames)
        return (rows.show(view, retention.hidden(view, frame, chosen), chosen) for frame in frames)

    def page(
        self,
        query: QueryLike = None,
        fields: Sequence[FieldLike] = (),
        start: int = 0,
        size: int = 50,
        *,
        sort: FieldLike | None = None,
        descending: bool = False,
    ) -> pl.DataFrame:
        """Events sort by their last time. People with no value come last."""
        require(Integral, start=start, size=size)
        view, chosen = self._view, self._fields(fields)
        if sort is None:
            frames = rows.page(view, view.members(query), chosen, start, size)
        else:
            frames = rows.sorted_page(
                view, view.select(query), chosen, start, size, self.field(sort), bool(descending)
            )
        frame = pl.concat([rows.empty(chosen), *frames])
        return rows.show(view, retention.hidden(view, frame, chosen), chosen)

    def split(self, query: QueryLike, weights: Mapping[str, float], *, seed: int) -> dict[str, list[str]]:
        members = as_query(query)
        return {
            name: list(self.ids(members & group)) for name, group in split_groups(weights, seed=seed).items()
        }

    def fetch(self, id: str | int) -> dict[str, Any] | None:
        for part, row, _ in self._view.find(ID, self._view.entries(ID, [id])):
            return rows.profile(self._view, part, row)
        return None

    def value_of(self, field: FieldLike, id: str | int) -> Any:
        """One person's value, or `None` if it is not set."""
        view, chosen = self._view, self._fields([field])
        for part, row, _ in view.find(ID, view.entries(ID, [id])):
            return rows.to_dicts(view, view.run(part.frame(chosen, row)), chosen)[0][chosen[-1].name]
        raise UnknownPerson(as_text(id))

    def match(self, field: str, values: Iterable[str | int] | pl.Series) -> pl.DataFrame:
        """The people with these IDs, emails or phones: for each, the value's `index` and their `id`."""
        view, keyed = self._view, self.spec.field(field)
        found = view.find(keyed, view.entries(keyed, values))
        ids = view.run(together(part.take(ID, own) for part, own, _ in found))
        frames = [
            pl.DataFrame({"index": places, "id": view.handle.translation.outward(own)}, _MATCHES)
            for (_, _, places), own in zip(found, ids, strict=True)
        ]
        return pl.concat([_MATCHES.to_frame(), *frames]).sort("index")

    def holds(self, queries: Iterable[QueryLike], id: str | int) -> list[bool]:
        require(Iterable, queries=queries)
        plan = self._view.plan(queries)
        for part, [row], _ in self._view.find(ID, self._view.entries(ID, [id])):
            return self._view.executor.holds(plan, self._view.parts.index(part), int(row))
        raise UnknownPerson(as_text(id))

    def explain(self, query: QueryLike, id: str | int) -> Verdict:
        """Whether each clause is true of one person."""
        return explaining.explain(as_query(query), lambda clauses: self.holds(clauses, id))

    def breakdown(
        self, query: QueryLike, field: FieldLike, *, top: int = 20, containing: str = "", at_least: int = 1
    ) -> list[tuple[Any, int]]:
        view, chosen = self._view, self.field(field)
        if not kind_of(chosen).counts_values:
            raise BadInput(f'"{chosen.name}" is not indexed. Make it a category to see its values.')
        require(str, containing=containing)
        require(Integral, at_least=at_least)
        wanted = breakdown.TopValues(_positive(top, "top"), fold(containing), max(at_least, 1))
        if not kind_of(chosen).stored and view.parts:
            return view.run(breakdown.of_cells(view.context(chosen), view.members(query), wanted))
        commonest = partial(spreading.commonest, view, view.plan([query]), chosen)
        if not view.run(view.sections(chosen)):
            return []
        if retention.cutoff(view, chosen) is not None:
            return retention.commonest(self, query, chosen, commonest, wanted)
        if isinstance(kind_of(chosen), TermKind):
            return commonest(wanted)
        return view.run(breakdown.of_cells(view.context(chosen), view.members(query), wanted))

    def has_amounts(self, field: str) -> bool:
        """Whether any of its events has an amount. It reads no events."""
        return event_sums.has_amounts(self._view, self.spec.field(field))

    def event_totals(self, query: QueryLike, events: str | Condition) -> event_sums.EventSums:
        """`events` is a field, or a condition on it that picks values, lines or a window."""
        return event_sums.in_all(self._view, query, events)

    def event_breakdown(
        self,
        query: QueryLike,
        events: str | Condition,
        by: str = "value",
        *,
        top: int = 20,
        containing: str = "",
    ) -> list[event_sums.EventSums]:
        """The same for each value of a property. Those that most people bought come first."""
        require(str, by=by, containing=containing)
        return event_sums.by_part(self._view, query, events, by, _positive(top, "top"), fold(containing))

    def quantiles(self, field: FieldLike, shares: Sequence[float]) -> list[Any]:
        view, chosen = self._view, self.field(field)
        kind = kind_of(chosen)
        if not isinstance(kind, Ordered):
            raise BadInput(f'"{chosen.name}" is of the kind {chosen.kind}, whose values have no order.')
        if (
            isinstance(shares, bytes)
            or not isinstance(shares, Iterable)
            or not all(isinstance(each, Real) for each in shares)
        ):
            raise BadInput("shares must be a list of numbers from 0 to 1.")
        if kind.stored:
            points = view.run(quantiles.quantiles(view.parts, chosen, kind.index, shares))
        else:
            points = columns.quantiles(view, chosen, shares)
        if (first := retention.cutoff(view, chosen)) is not None:
            points = [max(point, first) for point in points]
        return [kind.point(point, view.context(chosen)) for point in points]

    def histogram(self, query: QueryLike, field: FieldLike, *, bins: int = 10) -> list[insights.Bin]:
        """About `bins` ranges with round edges. Of events, it is the last time that counts."""
        return insights.histogram(self, query, field, _positive(bins, "bins"))

    def contrast(
        self, query: QueryLike, fields: Sequence[str] | None = None, *, against: QueryLike = None
    ) -> list[insights.Lift]:
        """Each value that is common in `query`, beside its share of `against`. Highest lift first."""
        return insights.contrast(self, query, None if fields is None else as_texts(fields), against)

    def distinctive(
        self,
        query: QueryLike,
        fields: Sequence[str] | None = None,
        *,
        against: QueryLike = None,
        top: int = 10,
    ) -> list[insights.Lift]:
        """The values most over-represented in `query`, compared with everyone or with `against`."""
        lifts = self.contrast(query, fields, against=against)
        return [each for each in lifts if each.beyond_chance][: _positive(top, "top")]

    def list_entries(self, name: str) -> Iterator[pl.Series]:
        """A list's entries, but for those of erased people."""
        yield listing.entries(self._view, name)

    def unmatched(self, name: str, *, anywhere: bool = False, among: pl.Series | None = None) -> pl.Series:
        """A list's entries that are nobody now. With `anywhere`, in no ID, email or phone field."""
        return listing.unmatched(self._view, name, bool(anywhere), among)

    def entries_besides(self, name: str, others: pl.Series) -> pl.Series:
        """A list's entries that are not among the others, however those are spelled."""
        return listing.besides(self._view, name, others)

    def barred_addresses(self, query: QueryLike, format: str = "csv") -> pl.Series:
        """The emails and phones by which `SharesAddress` leaves people out, for `Format.carries`."""
        require(str, format=format)
        return barring.barred_addresses(self._view, SharesAddress(as_query(query), format))

    def _fields(self, names: Sequence[FieldLike]) -> list[Field]:
        if isinstance(names, list | tuple):
            names = [str(each) if isinstance(each, Formula) else each for each in names]
        return list(dict.fromkeys([ID, *map(self.field, as_texts(names))]))

    def _refer_by(self, attribute: str, query: QueryLike) -> Query:
        def refer(reference: Reference) -> str:
            if reference.to == "audience":
                return reference.name
            find = self.spec.field if reference.to == "field" else self._view.manifest.list
            return str(getattr(find(reference.name), attribute))

        return as_query(query).renamed(refer)


_MATCHES = pl.Schema({"index": pl.UInt32, "id": pl.String})


def _positive(number: object, name: str) -> int:
    if isinstance(number, bool) or not isinstance(number, Integral) or int(number) < 1:
        raise BadInput(f"{name} must be a whole number of 1 or more.")
    return int(number)


def _sample_size(k: object) -> int:
    limits.enforce(size := _positive(k, "K"), limits.SAMPLE_SIZE, "people in a sample")
    return size
