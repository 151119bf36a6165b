"""Whom a sync's destination should have. Runs and previews both ask here, and so ask the gate."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

import polars as pl

import meeseeks_core as mc
from audience_site.audiences import rules
from audience_site.audiences.gate import Gate, gate_for
from audience_site.audiences.resolve import AudienceCatalog
from audience_site.connections.models import Sync, SyncRun
from meeseeks_core.destinations.syncing import Wanted

Look = Callable[[Sync], AbstractContextManager[Wanted]]

NOBODY = ~mc.everyone()
PREVIEW_ROWS = 10


@contextmanager
def look(sync: Sync) -> Iterator[Wanted]:
    with sync.dataset.open().snapshot() as snapshot:
        if sync.is_ending:
            yield Wanted(snapshot, NOBODY)
        else:
            yield _wanted(sync, snapshot)


@contextmanager
def look_for_barred(sync: Sync) -> Iterator[Wanted]:
    """A broken audience must not hold up an opt-out, nor a broken rule an erasure."""
    with sync.dataset.open().snapshot() as snapshot:
        try:
            wanted = _wanted(sync, snapshot)
        except mc.BadInput:
            wanted = _only_rules(sync, snapshot)
        yield wanted


def account(sync: Sync, run: SyncRun) -> None:
    """Sets the run's size and who is left out, as they are now."""
    with sync.dataset.open().snapshot() as snapshot:
        people, gate = _people_and_gate(sync, snapshot)
        usable = sync.destination.service.addressing.usable(snapshot)
        sent = gate.admit(people) if usable is None else gate.admit(people) & usable
        accounting, [count] = gate.account(snapshot, people, [sent])
    run.size, run.left_out = accounting.size, accounting.left_out | {"unusable": accounting.admitted - count}


def first_run(sync: Sync) -> SyncRun:
    """Its figures, were it made now."""
    account(sync, run := SyncRun())
    with look(sync) as wanted:
        run.added = wanted.view.count(_addable(sync, wanted))
    run.delayed = max(run.admitted - run.added, 0)
    return run


def preview(sync: Sync) -> tuple[SyncRun, pl.DataFrame]:
    """The figures of a first run, and a few of its people as the destination would get them."""
    addressing = sync.destination.service.addressing
    with look(sync) as wanted:
        people = _addable(sync, wanted)
        few = mc.field("id").any_of(wanted.view.page(people, size=PREVIEW_ROWS)["id"].to_list())
        rows, entries = wanted.entries(addressing, few)
    plain = pl.col("addresses").list.eval(pl.element().str.replace(r"^\w+:", ""))
    return first_run(sync), entries.select(plain) if addressing.by_address else rows


def fingerprint(wanted: Wanted) -> str:
    return Gate({} if wanted.barred is None else {"": wanted.barred}).fingerprint(wanted.view)


def _addable(sync: Sync, wanted: Wanted) -> mc.Query:
    usable = sync.destination.service.addressing.usable(wanted.view)
    people = wanted.people if usable is None else wanted.people & usable
    return people if wanted.delayed is None else people - wanted.delayed


def _wanted(sync: Sync, snapshot: mc.Snapshot) -> Wanted:
    people, gate = _people_and_gate(sync, snapshot)
    gate.check(snapshot)
    snapshot.validate(people)
    return replace(_behind(gate, snapshot), people=gate.admit(people), fields=sync.fields)


def _only_rules(sync: Sync, snapshot: mc.Snapshot) -> Wanted:
    try:
        (gate := _gate(sync, snapshot, AudienceCatalog(sync.dataset), NOBODY, [])).check(snapshot)
    except mc.BadInput:
        gate = Gate({})
    return _behind(gate, snapshot)


def _behind(gate: Gate, snapshot: mc.Snapshot) -> Wanted:
    barred = mc.Or(tuple(gate.barred.values())) if gate.barred else None
    return Wanted(snapshot, NOBODY, barred=barred, opted_out=gate.opted_out, delayed=gate.delayed)


def _people_and_gate(sync: Sync, snapshot: mc.Snapshot) -> tuple[mc.Query, Gate]:
    catalog = AudienceCatalog(sync.dataset)
    people = catalog.expand(sync.query)
    fields = sync.destination.service.addressing.fields(snapshot.spec, sync.fields)
    gate = _gate(sync, snapshot, catalog, sync.query, fields)
    if not sync.is_exclusion:
        return people, gate
    inside = sync.dataset.never_export.filter(audience__in=catalog.reached_from(sync.query, active=True))
    refused = (mc.InList(rule.kept_in) for rule in inside.exclude(kept_in=""))  # their event may be gone
    return rules.widened(mc.Or((people, *refused))), gate


def _gate(
    sync: Sync, snapshot: mc.Snapshot, catalog: AudienceCatalog, query: mc.Query, fields: list[str]
) -> Gate:
    destination = sync.destination
    return gate_for(
        snapshot,
        catalog,
        query,
        format=destination.service.addressing.format,
        fields=fields,
        channel=destination.channel,
        is_exclusion=sync.is_exclusion,
        cap_delays=True,
    )
