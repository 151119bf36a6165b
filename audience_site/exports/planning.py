"""Who an export holds: the people asked for, less those who must not or cannot be in it."""

from collections.abc import Sequence
from dataclasses import dataclass

import meeseeks_core as mc
from audience_site.accounts.models import User
from audience_site.audiences import holdouts, resolve, rules
from audience_site.audiences.gate import Gate, gate_for
from audience_site.audiences.models import Audience, Split
from audience_site.datasets.models import Dataset
from audience_site.exports.models import Export
from audience_site.platform.errors import Forbidden

NO_SPLIT = ""


class UnknownSplit(mc.UnknownName):
    noun = "split"


@dataclass(frozen=True)
class Portion:
    """The people of one file."""

    group: str | None
    people: mc.Query
    rows: int


def order(
    user: User | None,
    dataset: Dataset,
    query: mc.Query,
    *,
    via: str,
    audience: Audience | None = None,
    format: str = "csv",
    fields: Sequence[str] = (),
    k: int | None = None,
    seed: int | None = None,
    stratify: str = "",
    one_per: str = "",
    split: str | None = None,
    channel: str = "",
    with_holdout: bool = False,
    with_holdout_of: Sequence[str] = (),
) -> Export:
    """An export that has been neither planned nor saved.

    `audience` is the one that `query` is a draft of. `split` names one of its splits; the default is the
    newest, and `NO_SPLIT` gives one file. `with_holdout_of` names the holdouts to let out, and
    `with_holdout` asks for the one that needs no name.
    """
    if k is not None and not 0 < k <= mc.limits.SAMPLE_SIZE:
        raise mc.BadInput(f"The number of people must be from 1 to {mc.limits.SAMPLE_SIZE:,}.")
    if stratify and k is None:
        raise mc.BadInput("Only a sample can be stratified. Say how many people to draw.")
    if audience is None and isinstance(query, mc.InAudience):
        audience = resolve.find(dataset, query.name)
    export = Export(
        user=user,
        dataset=dataset,
        audience=audience,
        via=via,
        definition=_active(query).to_json(),
        format=mc.find_format(format).name,
        fields=list(fields),
        k=k,
        seed="" if k is None and not one_per else str(mc.draw_seed() if seed is None else mc.as_seed(seed)),
        stratify=stratify and dataset.open().spec.field(stratify).id,
        one_per=one_per and dataset.open().spec.field(one_per).id,
        split=_split_of(audience, split),
        channel=_channel(format, channel),
    )
    if with_holdout or with_holdout_of:
        _release(export, with_holdout_of)
    return export


def _release(export: Export, names: Sequence[str]) -> None:
    catalog = export.catalog()
    with export.dataset.open().snapshot() as snapshot:
        query = catalog.with_ids(snapshot, export.query)
        applying = gate_for(snapshot, catalog, query, audience=export.audience).holdouts
    named = [each for name in names for each in holdouts.named(applying, name)]
    chosen = named or holdouts.the_holdout(applying, export.audience, export.split)
    export.holdouts = [each.key for each in chosen]
    export.with_holdout = any(each.split and each.split == export.split for each in chosen)


def order_exclusion(user: User | None, dataset: Dataset, format: str, *, via: str) -> Export:
    """The people who are never exported, hashed, so that an ad platform can leave them out too."""
    if user and not user.is_admin:
        raise Forbidden("Only an admin can export the people who are never exported.")
    if not mc.find_format(format).for_ads:
        raise mc.BadInput("An exclusion file is always hashed. Choose an ad platform's format.")
    if (people := rules.definition(dataset, "ads")) is None:
        raise mc.BadInput('Nothing is marked as "never export" for ads in this dataset.')
    export = order(user, dataset, people, via=via, format=format)
    export.title, export.is_exclusion = "Exclusion list: do not target", True
    return export


def plan(export: Export, snapshot: mc.Snapshot) -> list[Portion]:
    """Sets the export's figures as they are in `snapshot`, and says who goes in each file."""
    catalog = export.catalog()
    asked = catalog.expand(export.query)
    people = rules.widened(asked) if export.is_exclusion else asked
    _settle(export, snapshot, catalog)
    gate = gate_of(export, snapshot, catalog)
    admitted = gate.admit(people)
    matchable = export.file_format.usable(snapshot)
    groups = _groups(export, admitted if matchable is None else admitted & matchable)
    accounting, sizes = gate.account(snapshot, people, list(groups.values()))
    portions = [
        Portion(name, members, min(size, export.k or size))
        for (name, members), size in zip(
            groups.items(), _drawable(export, snapshot, groups, sizes), strict=True
        )
    ]
    export.record(accounting, usable=sum(sizes))
    export.rows, export.file_count = sum(portion.rows for portion in portions), len(portions)
    export.wording, export.fingerprint = str(snapshot.with_names(asked)), gate.fingerprint(snapshot)
    return portions


def gate_of(export: Export, snapshot: mc.Snapshot, catalog: resolve.AudienceCatalog) -> Gate:
    choices = ("audience", "format", "fields", "channel", "is_exclusion")
    chosen = {name: getattr(export, name) for name in choices}
    own = [export.split.permanent_id] if export.split and export.with_holdout else []
    chosen["releasing"] = {*export.holdouts, *own}  # the first release noted only its own
    # Once it has been sent, its own send must not make its files out of date.
    return gate_for(snapshot, catalog, export.query, cap_delays=export.sent is not None, **chosen)


def _settle(export: Export, snapshot: mc.Snapshot, catalog: resolve.AudienceCatalog) -> None:
    """From here on, neither a rename nor an edit of an audience changes what was asked for."""
    query = catalog.with_ids(snapshot, export.query)
    names = export.file_format.fields(snapshot.spec, export.fields)
    export.definition, export.fields = query.to_json(), names if export.fields else []
    export.title = export.title or _title(export.audience, query)
    export.versions = catalog.versions_in(query)


def _drawable(
    export: Export, snapshot: mc.Snapshot, groups: dict[str | None, mc.Query], sizes: list[int]
) -> list[int]:
    if export.one_per and len(groups) > 1:  # or a household would be in several of them
        raise mc.BadInput("One person for each value needs one file. Export it without the split.")
    if not export.sampling:
        return sizes
    return [snapshot.count_drawable(people, **export.sampling) for people in groups.values()]


def _channel(format: str, channel: str) -> str:
    if mc.find_format(format).for_ads and channel not in ("", "ads"):
        raise mc.BadInput("An ad platform's file is for ads, so it cannot name another channel.")
    return rules.checked_channel(channel)


def _title(audience: Audience | None, query: mc.Query) -> str:
    if audience is None:
        return "Unsaved audience"
    return str(audience) if query in (audience.reference, _active(audience.query)) else f"{audience} (edited)"


def _active(query: mc.Query) -> mc.Query:
    return mc.everyone() if (active := query.active()) is None else active


def _split_of(audience: Audience | None, name: str | None) -> Split | None:
    splits = list(audience.splits.all()) if audience and name != NO_SPLIT else []
    if not name:
        return next(iter(splits), None)
    for split in splits:
        if mc.fold(split.name) == mc.fold(name):
            return split
    raise UnknownSplit(name, map(str, splits))


def _groups(export: Export, people: mc.Query) -> dict[str | None, mc.Query]:
    if export.split is None:
        return {None: people}
    groups = (group for group in export.split.groups if export.with_holdout or not group.holdout)
    return {group.name: people & group.people for group in groups}
