"""Who may go out. Whatever hands people over, or says how many it would, asks `gate_for`."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path

import meeseeks_core as mc
from audience_site.audiences import consent, holdouts, rules
from audience_site.audiences.english import listed
from audience_site.audiences.holdouts import Holdout
from audience_site.audiences.models import Audience
from audience_site.audiences.resolve import AudienceCatalog
from audience_site.datasets.models import Dataset
from audience_site.platform.registry import Registry

# In the order in which they apply: a person is counted under the first that fits.
REASONS = {
    "suppressed": 'by "never export" rules',
    "shared_address": "for sharing an email or phone with someone who is never exported",
    "held_back": "as the holdout",
    "global_holdout": "as the global holdout",
    "capped": "for having reached the cap on sends",
}
CAUSES = {
    "suppressed": "“never export” rules",
    "held_back": "the holdout",
    "global_holdout": "the global holdout",
    "capped": "the cap",
}
MENDING = {
    "suppressed": 'Nothing can be exported until an admin mends a "never export" rule.',
    "held_back": "Nothing can be exported from this until the audience whose holdout it keeps is mended.",
}
BARRED_IDS = Registry[Callable[[Dataset], Iterable[str]]]("holdings")  # left out as if under a rule
POLICIES = Registry[Callable[[Dataset], dict[str, mc.Query]]]("holdings")  # "global_holdout" and "capped"


@dataclass(frozen=True)
class Accounting:
    size: int
    left_out: dict[str, int]  # for each of `REASONS`
    released: int  # of those who may go out, how many a holdout would have kept in

    @property
    def admitted(self) -> int:
        return self.size - sum(self.left_out.values())


@dataclass(frozen=True)
class Gate:
    barred: dict[str, mc.Query]  # by reason
    released: mc.Query | None = None  # the holdouts that have been asked for
    delayed: mc.Query | None = None  # whom a sync may keep, but not add yet
    opted_out: mc.Query | None = None  # whom the rules cover, and so whose addresses are barred
    holdouts: Sequence[Holdout] = ()  # all that apply, released or not

    @property
    def causes(self) -> str:
        return listed([words for reason, words in CAUSES.items() if reason in self.barred], "and")

    def admit(self, people: mc.Query) -> mc.Query:
        return self._steps(people)[-1]

    def account(
        self, snapshot: mc.Snapshot, people: mc.Query, also: Sequence[mc.Query] = ()
    ) -> tuple[Accounting, list[int]]:
        """With the sizes of `also`, which are counted in the same pass."""
        steps = self._steps(people)
        released = [] if self.released is None else [steps[-1] & self.released]
        try:
            counts = snapshot.count_many([*steps, *also, *released])
        except mc.QueryError:
            self.check(snapshot)
            raise
        lost = (before - after for before, after in pairwise(counts))
        left_out = dict.fromkeys(REASONS, 0) | dict(zip(self.barred, lost, strict=False))
        return Accounting(counts[0], left_out, counts.pop() if released else 0), counts[len(steps) :]

    def reasons(self, snapshot: mc.Snapshot, ids: Sequence[str]) -> dict[str, str]:
        """The first reason why each of a few people may not go out, for those who have one."""
        chosen = mc.field("id").any_of(ids)
        return {
            id: reason
            for reason in reversed(self.barred)
            for id in snapshot.ids(chosen & self.barred[reason])
        }

    def bars_an_address_in(self, snapshot: mc.Snapshot, files: Iterable[Path]) -> bool:
        """A stored file has the addresses that its people had then, which may not be theirs any more."""
        if not isinstance(sharing := self.barred.get("shared_address"), mc.SharesAddress):
            return False
        addresses = snapshot.barred_addresses(sharing.clause, sharing.format)
        return any(mc.find_format(sharing.format).carries(path, addresses, snapshot.spec) for path in files)

    def check(self, snapshot: mc.Snapshot) -> None:
        """A program can break a rule or an audience, by dropping what it uses. Then nobody goes out."""
        for reason, advice in MENDING.items():
            try:
                snapshot.validate(self.barred.get(reason))
            except mc.QueryError as error:
                raise mc.BadInput(f"{advice} {error}") from None

    def fingerprint(self, snapshot: mc.Snapshot) -> str:
        """For as long as this stays the same, so do the people who are barred."""
        self.check(snapshot)
        return snapshot.fingerprint(self.barred.values())

    def _steps(self, people: mc.Query) -> list[mc.Query]:
        return list(accumulate(self.barred.values(), mc.Query.__sub__, initial=people))


def gate_for(
    snapshot: mc.Snapshot,
    catalog: AudienceCatalog,
    query: mc.Query,
    *,
    audience: Audience | None = None,
    format: str = "csv",
    fields: Sequence[str] = (),
    channel: str = "",
    releasing: Collection[str] = (),
    is_exclusion: bool = False,
    cap_delays: bool = False,
    sparing_seed: int | None = None,
) -> Gate:
    """For the people of `query`, going out in `format` with `fields` beside their IDs.

    `query` has permanent IDs, and is not expanded. `audience` is the one that it is a draft of.
    Only the rules of the `channel` apply, or all if there is none. An ad platform's format is for ads.
    `releasing` has the keys of the holdouts to let out. Someone who is in another as well stays in.
    With `cap_delays`, those at the cap are `delayed` and not barred. A holdout that was drawn with
    `sparing_seed` is let in, so that its experiment can treat all of its groups alike.
    """
    if is_exclusion:  # to leave someone out of an exclusion is to show them the ads
        return Gate({})
    suppressed = _under_rules(snapshot, catalog.dataset, "ads" if mc.find_format(format).for_ads else channel)
    held = holdouts.held_back(snapshot, catalog, query, audience, sparing_seed)
    policies = policies_of(catalog.dataset)
    if isinstance(share := policies.get("global_holdout"), mc.InSplit) and share.seed != sparing_seed:
        held.append(Holdout(share, f"#global {share.seed}"))
    kept = [each for each in held if each.key not in releasing]
    carries = _carries_addresses(snapshot.spec, format, fields)
    barred = {
        "suppressed": _or_barred_ids(suppressed, catalog.dataset),
        "shared_address": mc.SharesAddress(suppressed, format)
        if carries and suppressed is not None
        else None,
        "held_back": _any_of(each for each in kept if each.split),
        "global_holdout": _any_of(each for each in kept if not each.split),
        "capped": None if cap_delays else policies.get("capped"),
    }
    return Gate(
        {reason: people for reason, people in barred.items() if people is not None},
        released=_any_of(each for each in held if each.key in releasing),
        delayed=policies.get("capped") if cap_delays else None,
        opted_out=suppressed,
        holdouts=held,
    )


def policies_of(dataset: Dataset) -> dict[str, mc.Query]:
    return {reason: people for source in POLICIES for reason, people in source(dataset).items()}


def _under_rules(snapshot: mc.Snapshot, dataset: Dataset, channel: str) -> mc.Query | None:
    noted = (each for each in consent.awaited(snapshot) if not channel or each.channel in ("", channel))
    awaited, made = [mc.Query.parse(each.query) for each in noted], rules.suppressed(dataset, channel)
    return mc.Or((*awaited, *([] if made is None else [made]))) if awaited else made


def _any_of(held: Iterable[Holdout]) -> mc.Query | None:
    return mc.Or(people) if (people := tuple(each.people for each in held)) else None


def _or_barred_ids(suppressed: mc.Query | None, dataset: Dataset) -> mc.Query | None:
    if not (ids := [id for source in BARRED_IDS for id in source(dataset)]):
        return suppressed
    barred = mc.field("id").any_of(*ids)
    return barred if suppressed is None else suppressed | barred


def _carries_addresses(spec: mc.Spec, format: str, fields: Sequence[str]) -> bool:
    """A field that is gone was one of a stored file, and may have held anything."""
    if spec.id_kind == "email" or mc.find_format(format).for_ads:
        return True
    return any(each is None or mc.kind_of(each).finds_people for each in map(spec.find, fields))
