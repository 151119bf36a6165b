"""Spec changes that rebuild the parts from their own rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl

from meeseeks_core.common.scalars import as_text
from meeseeks_core.errors import BadInput
from meeseeks_core.fields import kind_of
from meeseeks_core.fields.base import Context, Problems, quoted, text_series, without
from meeseeks_core.index import ragged
from meeseeks_core.reading import rows
from meeseeks_core.reading.view import View
from meeseeks_core.spec import Field, Spec
from meeseeks_core.storage.manifest import Manifest
from meeseeks_core.writing import events
from meeseeks_core.writing.draft import Draft, Progress

_EXAMPLES = 20
_GLANCE = 5_000
_FORMER_ZONES = "former-zones-1"

Respell = Callable[[pl.Series], pl.Series]  # spells texts as a kind takes them, or gives null
Respeller = Callable[[Field, Iterable[pl.Series]], Respell]  # from the new field, and all the texts


@dataclass(frozen=True)
class RetypePreview:
    converted: int
    unconvertible: int
    examples: list[tuple[str, int]]  # the commonest values that would not convert
    samples: list[tuple[str, str]] = field(default_factory=list)  # before and after, one of each shape


def preview_retype(
    view: View, old: Field, new: Field, reader: Respeller, progress: Progress | None = None
) -> RetypePreview:
    done, filled, failures, samples = 0, 0, Counter[str](), dict[str, tuple[str, str]]()
    read = _reading(view, old, new, reader)
    for frame in rows.stored(view, view.members(None), [old]):
        if progress:
            progress(done, view.select(None).size)
        done += len(frame)
        texts, converted, problems = _convert(frame[old.id], view.context(old), view.context(new), read)
        filled += texts.count()
        failures.update(problems.values() if new.kind == old.kind else texts.gather(list(problems)))
        if len(samples) < _EXAMPLES and not kind_of(new).timed:
            samples = _samples(texts, converted, problems, view.context(new)) | samples
    examples, shown = failures.most_common(_EXAMPLES), list(samples.values())[:_EXAMPLES]
    return RetypePreview(filled - failures.total(), failures.total(), examples, shown)


def _samples(
    texts: pl.Series, converted: pl.Series, problems: Problems, new: Context
) -> dict[str, tuple[str, str]]:
    rows = (texts.is_first_distinct() & converted.is_not_null()).arg_true()
    rows = rows.filter(~rows.is_in(list(problems))).head(_GLANCE)
    shapes = texts[rows].str.replace_all(r"\d", "0").str.replace_all(r"\p{L}+", "a")
    rows, shapes = (each.filter(shapes.is_first_distinct()).head(_EXAMPLES) for each in (rows, shapes))
    after = kind_of(new.field).to_python(converted[rows], new)
    written = (" · ".join(map(as_text, cell if isinstance(cell, list) else [cell])) for cell in after)
    return dict(zip(shapes, zip(texts[rows], written, strict=True), strict=True))


def _reading(view: View, old: Field, new: Field, reader: Respeller) -> Respell:
    if kind_of(old).timed or kind_of(new).timed:
        return lambda texts: texts
    frames = rows.stored(view, view.members(None), [old])
    return reader(new, (_as_texts(frame[old.id], view.context(old), "|")[0] for frame in frames))


def retype(
    draft: Draft,
    old: Field,
    new: Field,
    reader: Respeller,
    drop_unconvertible: bool,
    progress: Progress | None,
) -> None:
    view, read = draft.before, _reading(draft.before, old, new, reader)
    change = "be changed" if new.kind == old.kind else f"become {new.kind}"

    def convert(cells: pl.DataFrame) -> pl.DataFrame:
        _, converted, problems = _convert(cells[old.id], view.context(old), view.context(new), read)
        if problems and not drop_unconvertible:
            raise BadInput(
                f'"{old.name}" cannot {change}: {next(iter(problems.values()))}'
                " Pass drop_unconvertible=True to clear such values."
            )
        failed = np.zeros(len(cells), bool)
        failed[list(problems)] = new.kind != old.kind  # of events, only the one property is cleared
        return cells.with_columns(without(converted, pl.Series(failed)).alias(old.id))

    parts = [part for part in draft.parts() if draft.before.run(part.section(old))]
    draft.rewrite(parts, convert, progress)


def change_settings(draft: Draft, spec: Spec, progress: Progress | None = None) -> None:
    """Stored days and phone numbers are read again under a new time zone or country."""
    before, parts = draft.spec, draft.parts()
    if parts and spec.id_kind != before.id_kind:
        raise BadInput(
            f'The dataset\'s IDs are of the kind "{before.id_kind}", which cannot change once it has people.'
        )
    draft.spec = spec
    if parts and spec.time_zone != before.time_zone:
        draft.steps.append(partial(_with_former_zone, before.time_zone))
    affected = [
        field
        for field in draft.before.spec.fields
        if kind_of(field).stored
        and any(getattr(spec, name) != getattr(before, name) for name in kind_of(field).settings)
    ]

    def convert(cells: pl.DataFrame) -> pl.DataFrame:
        return cells.with_columns(
            kind_of(field).reread(cells[field.id], before, Context(field, spec, draft.today)).alias(field.id)
            for field in affected
        )

    if affected:
        draft.rewrite(parts, convert, progress)


def former_zones(marks: Mapping[str, str]) -> list[str]:
    """Those under which a file's local times may have been read."""
    return marks.get(_FORMER_ZONES, "").split()


def _with_former_zone(zone: str, manifest: Manifest) -> Manifest:
    zones = " ".join(dict.fromkeys([*former_zones(manifest.marks), zone]))
    return replace(manifest, marks=manifest.marks | {_FORMER_ZONES: zones})


def _convert(
    cells: pl.Series, old: Context, new: Context, read: Respell
) -> tuple[pl.Series, pl.Series, Problems]:
    """The cells as text, the same in the new kind, and why some do not convert."""
    texts, problems = _as_texts(cells, old, new.field.separator or old.field.separator or "|")
    if kind_of(old.field).timed and kind_of(new.field).timed:
        return texts, *events.converted(cells, old.field, new.field)
    if kind_of(old.field).timed and new.field.kind == "tags":
        lines, owners = ragged.flatten(cells)
        values = lines.struct["value"]
        lengths = np.bincount(owners[ragged.present(values)], minlength=len(cells))
        return texts, ragged.nest(values.drop_nulls(), lengths), {}
    spelled = read(texts)
    converted, more = kind_of(new.field).read(spelled, new)
    unread = (spelled.is_null() & texts.is_not_null()).arg_true()
    more |= {row: f"{quoted(texts[row])} is not a {new.field.kind}." for row in unread}
    return texts, converted, more if new.field.kind == "text" else more | problems


def _as_texts(cells: pl.Series, context: Context, separator: str) -> tuple[pl.Series, Problems]:
    kind = kind_of(context.field)
    if kind.timed:
        values = cells.list.eval(pl.element().struct.field("value")).list.join(separator)
        return values, dict.fromkeys(cells.is_not_null().arg_true(), "Events are not one value.")
    if cells.dtype == pl.List:
        return cells.list.join(separator), dict.fromkeys(
            (cells.list.len() > 1).arg_true(), "Someone has several values."
        )
    if cells.dtype == pl.String:
        return cells, {}
    return text_series(
        [None if cell is None else as_text(cell) for cell in kind.to_python(cells, context)]
    ), {}
