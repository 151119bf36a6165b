"""Whether an experiment's groups were alike when it began."""

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import meeseeks_core as mc
from audience_site.campaigns.models import Experiment
from audience_site.datasets.meanings import is_money
from meeseeks_core import statistics

FIELDS_COMPARED = 3  # of each kind
VALUES_COMPARED = 2
FALSE_ALARMS = 0.01
COORDINATE = re.compile(r"\b(lat|lng|lon|long|latitude|longitude)\b")


@dataclass(frozen=True)
class Trait:
    label: str
    unit: str  # "money", "number" or "share"
    means: list[float | None]  # of each group. None for an empty one
    z: float  # of the group that is furthest from the control
    is_uneven: bool = False


def measure(snapshot: mc.Snapshot, experiment: Experiment) -> dict[str, Any] | None:
    """Without the traits in which everyone is the same: on those, any split is even."""
    if not (records := snapshot.records(experiment.log)):
        return None
    control = experiment.groups.index(experiment.control)
    traits = [
        Trait(
            label,
            unit,
            [each.mean if each.count else None for each in groups],
            max(abs(statistics.z_score(each, groups[control])) for each in groups),
        )
        for label, unit, groups in _traits(snapshot, experiment, records[0].time.isoformat())
        if sum(groups, statistics.Moments()).squares > 1e-9
    ]
    return {"version": 1, "traits": list(map(asdict, traits))}


def traits_of(experiment: Experiment) -> list[Trait]:
    stored = experiment.balance["traits"] if experiment.balance else []
    limit = statistics.critical(FALSE_ALARMS / (len(stored) * (len(experiment.shares) - 1) or 1))
    return [Trait(**each | {"is_uneven": each["z"] > limit}) for each in stored]


def _traits(
    snapshot: mc.Snapshot, experiment: Experiment, start: str
) -> Iterator[tuple[str, str, list[statistics.Moments]]]:
    def compare(**asked: Any) -> list[mc.GroupResult]:
        return list(
            snapshot.compare_groups(experiment.entrants, control=experiment.control.name, **asked).values()
        )

    fields = [each for each in snapshot.spec.fields if not each.personal]
    for label, unit, value in _numbers(fields, start):
        yield (
            label,
            unit,
            [each.values or statistics.Moments() for each in compare(converted=None, value=value)],
        )
    for field in [each for each in fields if mc.kind_of(each).is_category][:FIELDS_COMPARED]:
        for choice, _ in snapshot.breakdown(mc.InLog(experiment.log), field.id, top=VALUES_COMPARED):
            groups = compare(converted=mc.field(field.id) == choice)
            yield (
                f"{field.name}: {choice}",
                "share",
                [statistics.proportion(each.converted, each.people) for each in groups],
            )


def _numbers(fields: list[mc.Field], start: str) -> Iterator[tuple[str, str, mc.Formula | str]]:
    for field in events_fields(fields)[:FIELDS_COMPARED]:
        earlier = mc.Condition(field.id, mc.Test("set")).when("<", start)
        yield f"{field.name}: past total", "money", mc.Formula("total", earlier)
        yield f"{field.name}: past number", "number", mc.Formula("count", earlier)
    numbers = [each for each in fields if mc.kind_of(each).holds == "number" and not mc.kind_of(each).timed]
    for field in [each for each in numbers if not COORDINATE.search(mc.fold(each.name).replace("_", " "))][
        :FIELDS_COMPARED
    ]:
        yield field.name, "money" if is_money(field) else "number", field.id


def events_fields(fields: list[mc.Field]) -> list[mc.Field]:
    """Those that sound like purchases come first."""
    timed = (each for each in fields if mc.kind_of(each).timed and not each.personal)
    return sorted(
        timed, key=lambda each: not re.search("order|purchase|transaction|sale", mc.fold(each.name))
    )
