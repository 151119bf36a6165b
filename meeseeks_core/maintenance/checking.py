"""Verifying every checksum and every server's settings."""

from dataclasses import dataclass, field

from meeseeks_core.errors import DataDamaged, DataMissing, StorageError
from meeseeks_core.maintenance import health, inventory
from meeseeks_core.storage.catalog import Catalog
from meeseeks_core.storage.manifest import Place
from meeseeks_core.storage.shards import fragility
from meeseeks_core.writing.draft import Progress


@dataclass
class CheckReport:
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    datasets: int = 0
    verified_bytes: int = 0
    orphans: int = 0  # keys that belong to nothing; gone, if it was asked to sweep


def check(catalog: Catalog, sweep: bool, progress: Progress) -> CheckReport:
    statuses = health.statuses(catalog.shards)
    report = CheckReport([status.problem for status in statuses if status.problem and not status.drained])
    report.warnings = [fragility([each.address]) for each in statuses if not (each.problem or each.durable)]
    report.warnings += [each.problem for each in statuses if each.problem and each.drained]
    try:
        _verify(catalog, report, progress)
        # Not after a problem: if a server's files are the wrong ones, these keys may be the only copy.
        should_sweep = sweep and not report.problems
        report.orphans = inventory.sweep(catalog) if should_sweep else len(inventory.orphans(catalog))
    except StorageError as error:
        report.problems.append(str(error))
    report.problems = list(dict.fromkeys(report.problems))
    return report


def _verify(catalog: Catalog, report: CheckReport, progress: Progress) -> None:
    versions = catalog.read_all()
    work = [(name, place) for name, version in versions.items() for place in version.manifest.places()]
    report.datasets = len(versions)
    with catalog.pinning(versions.values()):
        for done, (name, place) in enumerate(work):
            progress(done, len(work))
            try:
                report.verified_bytes += _verify_bundle(catalog, name, place)
            except DataDamaged as error:
                report.problems.append(f'In the dataset "{name}": {error}')


def _verify_bundle(catalog: Catalog, dataset: str, place: Place) -> int:
    try:
        return inventory.StoredBundle(catalog.bundle(*place), catalog.shards.server(place[0])).size
    except DataMissing:
        if place in catalog.read(dataset).manifest.places():
            raise
        return 0  # a write has replaced it
