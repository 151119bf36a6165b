"""Who an export holds: the people asked for, less those who must not or cannot be in it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import meeseeks_core as mc
from audience_site.accounts.models import User
from audience_site.audiences.models import Audience
from audience_site.audiences.resolve import Catalog
from audience_site.datasets.models import Dataset
from audience_site.errors import Forbidden
from audience_site.exports.holdouts import held_back
from audience_site.exports.models import Export, Split
from audience_site.exports.suppression import suppressed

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
    split: str | None = None,
    with_holdout: bool = False,
) -> Export:
    """An export that has been neither saved nor run.

    `audience` is the one that `query` is a draft of. `split` names one of its splits; the default is the
    newest, and `NO_SPLIT` gives one file.
    """
    if k is not None and not 0 < k <= mc.limits.SAMPLE_SIZE:
        raise mc.BadInput(f"The number of people must be from 1 to {mc.limits.SAMPLE_SIZE:,}.")
    catalog = Catalog(dataset)
    if audience is None and isinstance(query, mc.InAudience):
        audience = catalog.find(query.name)
    with dataset.open().snapshot() as view:
        query = catalog.checked(view, query)
        names = mc.find_format(format).fields(view.spec, fields)
    is_saved = audience is not None and query in (audience.reference, audience.query)
    return Export(
        user=user,
        dataset=dataset,
        audience=audience,
        via=via,
        title=str(audience) if is_saved else f"{audience} (edited)" if audience else "Unsaved audience",
        definition=(mc.everyone() if (active := query.active()) is None else active).to_json(),
        format=format,
        fields=names if fields else [],
        k=k,
        seed="" if k is None else str(mc.draw_seed() if seed is None else mc.as_seed(seed)),
        split=_split_of(audience, split),
        with_holdout=with_holdout,
    )


def order_exclusion(user: User | None, dataset: Dataset, format: str, *, via: str) -> Export:
    """The people who are never exported, hashed, so that an ad platform can leave them out too."""
    if user and not user.is_admin:
        raise Forbidden("Only an admin can export the people who are never exported.")
    if not mc.find_format(format).for_ads:
        raise mc.BadInput("An exclusion file is always hashed. Choose an ad platform's format.")
    if (people := suppressed(dataset)) is None:
        raise mc.BadInput('Nothing is marked as "never export" in this dataset.')
    export = order(user, dataset, people, via=via, format=format)
    export.title, export.is_exclusion = "Exclusion list: do not target", True
    return export


def plan(export: Export, view: mc.Snapshot) -> list[Portion]:
    """Sets the export's figures as they are in `view`, and says who goes in each file."""
    steps = [Catalog(export.dataset).expand(export.query)]
    barred = barred_from(export, view)
    for people in barred:
        steps.append(steps[-1] if people is None else steps[-1] - people)
    matchable = export.file_format.usable(view)
    steps.append(steps[-1] if matchable is None else steps[-1] & matchable)
    groups = _groups(export, steps[-1])
    export.size, allowed, reachable, usable, *sizes = view.count_many([*steps, *groups.values()])
    export.suppressed, export.held_back = export.size - allowed, allowed - reachable
    export.unusable = reachable - usable
    portions = [
        Portion(name, people, min(size, export.k or size))
        for (name, people), size in zip(groups.items(), sizes, strict=True)
    ]
    export.rows, export.file_count = sum(portion.rows for portion in portions), len(portions)
    export.wording, export.basis = str(view.with_names(steps[0])), basis_of(barred, view)
    return portions


def barred_from(export: Export, view: mc.Snapshot) -> list[mc.Query | None]:
    """Who must not be in it: those under a "never export" rule, and those who are held back."""
    return [_never_exported(export, view), held_back(export, view) if export.holds_back else None]


def basis_of(barred: list[mc.Query | None], view: mc.Snapshot) -> str:
    """For as long as this stays the same, so do the people who are barred."""
    return hashlib.sha256(repr((barred, view.version, view.today)).encode()).hexdigest()


def _split_of(audience: Audience | None, name: str | None) -> Split | None:
    splits = list(audience.splits.all()) if audience and name != NO_SPLIT else []
    if not name:
        return next(iter(splits), None)
    for split in splits:
        if mc.fold(split.name) == mc.fold(name):
            return split
    raise UnknownSplit(name, map(str, splits))


def _never_exported(export: Export, view: mc.Snapshot) -> mc.Query | None:
    if export.is_exclusion or (people := suppressed(export.dataset)) is None:
        return None
    try:
        view.validate(people)
    except mc.QueryError as error:
        raise mc.BadInput(
            f'Nothing can be exported until an admin mends a "never export" rule. {error}'
        ) from None
    return people


def _groups(export: Export, people: mc.Query) -> dict[str | None, mc.Query]:
    if export.split is None:
        return {None: people}
    groups = (group for group in export.split.groups if not (group.holdout and export.holds_back))
    return {group.name: people & group.people for group in groups}
