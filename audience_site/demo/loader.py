"""Makes the demo dataset, and keeps its events recent as the days pass."""

import json
import time
from dataclasses import asdict, dataclass, replace
from typing import Any

import polars as pl

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.datasets.models import DEMO, Dataset
from audience_site.demo import examples, lookalike, people
from audience_site.jobs.models import Job
from audience_site.platform import limits
from audience_site.platform.engine import store

PROFILES = 200_000
MARK = "demo"
OWN_PARTS = ("key", "time", "value", "amount")
RENEWAL_SECONDS = 6 * 3600


@dataclass(frozen=True)
class Origin:
    """Kept with the dataset, in the same write as its people: enough to invent them again."""

    profiles: int
    born: int
    renewed: int
    fields: dict[str, str]  # the permanent IDs of its fields, which the admin may rename
    version: int = 1

    @staticmethod
    def of(snapshot: mc.Snapshot) -> "Origin | None":
        return Origin(**json.loads(snapshot.marks[MARK])) if MARK in snapshot.marks else None

    def fields_in(self, spec: mc.Spec) -> dict[str, mc.Field]:
        """Those that have not been deleted, by the names that they were born with."""
        return {name: field for name, key in self.fields.items() if (field := spec.find(key))}

    def __str__(self) -> str:
        return json.dumps(asdict(self))


def now() -> int:
    return int(time.time())


def load_demo(profiles: int = PROFILES, progress: mc.Progress | None = None, name: str = DEMO) -> Dataset:
    """Replaces the people of an earlier demo, and keeps its audiences."""
    if profiles < 1:
        raise mc.BadInput("The demo needs at least one profile.")
    limits.enforce(profiles, limits.DEMO_PROFILES, "profiles in the demo")
    with store().open(name).transaction() as tx:
        earlier = None if tx.is_new else Origin.of(tx.before)
        if not tx.is_new and earlier is None:
            raise mc.BadInput(
                f'The dataset "{name}" is not a demo, so it is left as it is. Choose another name.'
            )
        _write_people(tx, earlier, profiles, progress or (lambda done, total: None))
    dataset = Dataset.objects.named(name)
    examples.furnish(dataset)
    lookalike.learn(dataset, profiles)
    return dataset


def load_demo_job(job: Job) -> None:
    load_demo(PROFILES, lambda done, total: job.progress(done, total, "Inventing people"))
    audit.record(job.user, "loaded demo", DEMO, profiles=PROFILES)


def _write_people(tx: mc.Transaction, earlier: Origin | None, profiles: int, progress: mc.Progress) -> None:
    born = now()
    if is_new := tx.is_new:
        tx.configure(country="US")
    kept = earlier.fields_in(tx.spec) if earlier else {}
    names = {name: kept[name].name if name in kept else name for name in people.SPEC}
    tx.add_fields(
        {names[name]: kind for name, kind in people.SPEC.items() if _lacks(tx.spec, names[name], kind)}
    )
    if is_new:
        tx.add_fields({name: {"kind": "computed", "as": text} for name, text in examples.COMPUTED.items()})
    for batch in people.batches(profiles, born):
        progress(batch.number * people.BATCH, profiles)
        tx.replace(batch.profiles().rename(names))
    tx.delete_others()
    fields = {name: tx.spec.field(names[name]).id for name in people.SPEC}
    tx.mark(MARK, str(Origin(profiles, born, born, fields)))


def _lacks(spec: mc.Spec, name: str, wanted: Any) -> bool:
    """Whether the field is missing, or is from before the demo's events had properties."""
    field = spec.find(name)
    return field is None or (mc.kind_of(field).timed and "properties" in wanted and not field.properties)


def renew(dataset: Dataset, until: int) -> None:
    """Adds a demo's events since last time. Other datasets are left alone."""
    db = dataset.open()
    with db.snapshot() as snapshot:
        if not _due(snapshot, until):
            return
    with db.transaction() as tx:
        if origin := _due(tx.before, until):
            for batch in people.batches(origin.profiles, origin.born):
                _add_events(tx, batch, origin, until)
            tx.mark(MARK, str(replace(origin, renewed=until)))


def _due(snapshot: mc.Snapshot, until: int) -> Origin | None:
    origin = Origin.of(snapshot)
    return origin if origin and until - origin.renewed >= RENEWAL_SECONDS else None


def _add_events(tx: mc.Transaction, batch: people.Crowd, origin: Origin, until: int) -> None:
    invented = batch.events(origin.renewed, until)
    events = {
        field.name: _as_declared(invented[name], field)
        for name, field in origin.fields_in(tx.spec).items()
        if name in invented and mc.kind_of(field).timed
    }
    if events:
        active = pl.any_horizontal(pl.exclude("id").list.len() > 0)
        rows = pl.DataFrame({"id": batch.ids, **events}).filter(active)
        # An update creates whoever it does not find, which would bring back the deleted.
        tx.update(rows[tx.before.match("id", rows["id"])["index"]])


def _as_declared(cells: pl.Series, field: mc.Field) -> pl.Series:
    """Without the properties that the field does not have."""
    parts = [each for each in cells.explode().struct.fields if each in OWN_PARTS or field.find_property(each)]
    return cells.list.eval(pl.struct(pl.element().struct.field(each) for each in parts))
