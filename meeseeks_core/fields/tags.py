"""A set of text values."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from meeseeks_core.common.folding import SPACES
from meeseeks_core.fields.base import Context, Problems, cell_text, read_texts, text_series, without
from meeseeks_core.fields.term import TermKind
from meeseeks_core.index import ragged, terms
from meeseeks_core.index.texts import may_start_with
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.tasks import Task


class Tags(TermKind):
    name = "tags"
    description = "several values, such as interests"
    several = True
    options = ("separator",)
    ops = frozenset({"in", "all", "contains", "starts", "set"})
    dtype = pl.List(pl.String)

    def collect(self, cells: Sequence[Any], context: Context) -> tuple[pl.Series, Problems]:
        problems: Problems = {}
        items: list[str | None] = []
        lengths = []
        for row, cell in enumerate(cells):
            tags = _tags_in(cell, context.field.separator)
            items += [tag if type(tag) is str else cell_text(tag, row, problems) for tag in tags]
            lengths.append(len(tags))
        return ragged.nest(text_series(items), np.array(lengths, np.int64)), problems

    def read(self, cells: pl.Series, context: Context) -> tuple[pl.Series, Problems]:
        if cells.dtype in (pl.List, pl.Array):
            items, rows = ragged.flatten(cells.arr.to_list() if cells.dtype == pl.Array else cells)
            items, problems = read_texts(items)
            lengths = np.bincount(rows[ragged.present(items)], minlength=len(cells))
            return ragged.nest(items.drop_nulls(), lengths), {
                int(rows[i]): why for i, why in problems.items()
            }
        texts, problems = read_texts(cells)
        return _split(texts, context.field.separator), problems

    def write(self, draft: SectionDraft, cells: pl.Series, context: Context) -> None:
        coded = terms.Coded.of(*ragged.flatten(cells))
        terms.write_postings(draft, coded)
        if draft.metadata[terms.REPEATS]:
            coded, draft.metadata[terms.REPEATS] = coded.without_repeats(), False
        terms.write_items(draft, coded, one_each=False)

    def take(self, section: Section, rows: Positions) -> Task[pl.Series]:
        codes, lengths = yield from terms.take_codes(section, rows)
        return ragged.nest((yield from terms.spell(section, codes)), lengths)


def _tags_in(cell: object, separator: str | None) -> Collection[Any]:
    if cell is None:
        return ()
    if isinstance(cell, str) and separator:
        return [tag.strip(SPACES) for tag in cell.split(separator)]
    if isinstance(cell, Collection) and not isinstance(cell, str | bytes | Mapping):
        return cell
    return (cell,)


def _split(texts: pl.Series, separator: str | None) -> pl.Series:
    if separator is None:
        return ragged.nest(texts.drop_nulls(), ragged.present(texts).astype(np.int64))
    if not _need_trimming(texts, separator):
        return texts.str.split(separator)
    tag = pl.element().str.strip_chars()
    tags = texts.str.split(separator).list.eval(tag.filter(tag != ""))
    return without(tags, tags.list.len() == 0)


def _need_trimming(texts: pl.Series, separator: str) -> bool:
    """Searching the cells for a stray space or separator is far quicker than trimming every tag."""
    mark = pl.escape_regex(separator)
    # Spelled out, since a choice of plain strings is found six times as quickly as a class such as \s.
    pairs = [mark + mark, *(mark + space for space in SPACES), *(space + mark for space in SPACES)]
    patterns = ["|".join(pairs), rf"(\s|{mark})$"]
    patterns += [rf"^(\s|{mark})"] if may_start_with(texts, SPACES + separator[0]) else []
    return any(texts.str.contains(each).any() for each in patterns)
