"""An experiment's report, for its page and for the API."""

from dataclasses import dataclass
from datetime import date, timedelta

from django.utils import timezone

import meeseeks_core as mc
from audience_site.audiences.models import SplitGroup
from audience_site.campaigns import goals, verdicts
from audience_site.campaigns.goals import Goal
from audience_site.campaigns.models import Experiment
from audience_site.campaigns.verdicts import Verdict

Curve = dict[int, float]  # the share that had converted, by the number of the day


@dataclass(frozen=True)
class Row:
    group: SplitGroup
    result: mc.GroupResult
    verdict: Verdict | None  # the control has none
    curve: Curve

    @property
    def extra_conversions(self) -> mc.Interval | None:
        return self.result.rate_difference and self.result.rate_difference.scaled(self.result.people)

    @property
    def extra_value(self) -> mc.Interval | None:
        return self.result.mean_difference and self.result.mean_difference.scaled(self.result.people)


@dataclass(frozen=True)
class Report:
    goal: Goal
    rows: list[Row]
    closes: date | None  # when the last entrant's days run out
    is_final: bool

    @property
    def rivals(self) -> list[Row]:
        return [each for each in self.rows if each.verdict]

    @property
    def has_values(self) -> bool:
        return any(each.result.mean for each in self.rows)

    @property
    def are_sizes_off(self) -> bool:
        return verdicts.are_sizes_off(
            [each.result.people for each in self.rows], [each.group.percent for each in self.rows]
        )


def report(snapshot: mc.Snapshot, experiment: Experiment) -> Report | None:
    """None until it has a goal."""
    if (goal := goals.stored(experiment) or goals.usual(snapshot.spec)) is None:
        return None
    results, records = goal.compare(snapshot, experiment), snapshot.records(experiment.log)
    closes = records[-1].time + timedelta(goal.days) if records and goal.days else None
    is_final = bool(experiment.ended and closes and closes < timezone.now())
    control, start = results[experiment.control.name], records[0].time.date() if records else snapshot.today

    def row(at: int, group: SplitGroup) -> Row:
        result = results[group.name]
        verdict = (
            verdicts.judge(result, control, len(results) - 1, is_final=is_final) if result.control else None
        )
        noted = {date.fromisoformat(day): rates[at] for day, rates in experiment.rates.items()}
        return Row(group, result, verdict, _curve(result, noted, start, snapshot.today))

    return Report(
        goal, [row(*each) for each in enumerate(experiment.groups)], closes and closes.date(), is_final
    )


def _curve(result: mc.GroupResult, noted: dict[date, float], start: date, today: date) -> Curve:
    if result.by_day:
        counts = [0, *result.by_day[: (today - start).days + 1]]
        return {day: count / (result.people or 1) for day, count in enumerate(counts)}
    return {(day - start).days: rate for day, rate in sorted((noted | {today: result.rate or 0}).items())}


def note_rates(experiment: Experiment) -> None:
    """A condition does not say when it came true, so its chart is kept a day at a time."""
    if (goal := goals.stored(experiment)) and goal.days is None:
        with experiment.dataset.open().snapshot() as snapshot:
            rates = [each.rate or 0 for each in goal.compare(snapshot, experiment).values()]
        unchanged = Experiment.objects.filter(pk=experiment.pk, goal=experiment.goal)
        unchanged.update(rates=experiment.rates | {str(snapshot.today): rates})
