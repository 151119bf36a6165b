"""The people whom an experiment holds back. They follow an audience into whatever is made from it."""

import meeseeks_core as mc
from audience_site.audiences.models import Audience
from audience_site.audiences.resolve import Catalog
from audience_site.exports.models import Export, FrozenFrom, Split
from audience_site.exports.suppression import audiences_in


def held_back(export: Export, view: mc.Snapshot) -> mc.Query | None:
    """Every holdout of the export's audience and of those that it is made from, ready to count."""
    catalog = Catalog(export.dataset)
    audiences = _sources(catalog, export.query) | ({export.audience} if export.audience else set())
    held = tuple(
        group.people if split.audience == export.audience else _subjects(split, view) & group.people
        for split in Split.objects.filter(audience__in=audiences).select_related("audience")
        for group in split.groups
        if group.holdout
    )
    return catalog.expand(mc.Or(held)) if held else None


def note_frozen(catalog: Catalog, query: mc.Query, frozen: mc.ListInfo) -> None:
    """`query` has permanent IDs."""
    sources = _sources(catalog, query)
    FrozenFrom.objects.bulk_create(FrozenFrom(audience=each, list_id=frozen.id) for each in sources)


def _sources(catalog: Catalog, query: mc.Query) -> set[Audience]:
    """The audiences in it, and those that its lists were frozen from."""
    audiences = audiences_in(catalog, query)
    clauses = (clause for each in (query, *(each.query for each in audiences)) for clause in each.walk())
    lists = {clause.name for clause in clauses if isinstance(clause, mc.InList)}
    return audiences | set(catalog.dataset.audiences.filter(frozen__list_id__in=lists))


def _subjects(split: Split, view: mc.Snapshot) -> mc.Query:
    """Who is in the experiment: the audience today, and whoever was in it when its groups were kept."""
    kept = (mc.InList(each.id) for each in view.lists if each.id in split.list_ids)
    return mc.Or((split.audience.reference, *kept))
