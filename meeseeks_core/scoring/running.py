"""Learns a score from a sample, and writes it for everyone as one column."""

import math
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import expit

from meeseeks_core.errors import BadInput, WriteFailed
from meeseeks_core.execute.parts import PartReader
from meeseeks_core.fields.computed import stored_as
from meeseeks_core.query.tree import Query
from meeseeks_core.reading import rows, spreading
from meeseeks_core.reading.columns import field_for
from meeseeks_core.reading.view import View
from meeseeks_core.scoring import judging, models
from meeseeks_core.scoring.features import Features, FeatureSource, Floats, sources
from meeseeks_core.scoring.models import FOLDS, Examples, Model
from meeseeks_core.scoring.report import ScoreReport
from meeseeks_core.spec import ID, Spec
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.writing import specifying
from meeseeks_core.writing.draft import Drafting, Progress

FEWEST = 2 * FOLDS
_SAMPLE_PEOPLE, _SAMPLE_CELLS = 40_000, 2_000_000
_CELLS_AT_ONCE = 2_000_000
_LEARNING = 40  # percent of the work


@dataclass(frozen=True)
class Scorer:
    features: Features
    model: Model
    shift: float  # from the sample's log odds to everyone's
    ids: pl.Series  # of those it learned from
    out_of_fold: Floats

    def of_part(self, view: View, part: PartReader, pool: ThreadPoolExecutor) -> Floats:
        """For each row, the chance in percent that such a person is alike."""

        def log_odds(some: Positions) -> Floats:
            return self.model.log_odds(self.features.codes(view.run(part.frame(self.features.fields, some))))

        every_row = np.arange(part.part.rows, dtype=np.uint32)
        pieces = np.array_split(every_row, len(every_row) * len(self.features.encoders) // _CELLS_AT_ONCE + 1)
        scores = np.concatenate(list(pool.map(log_odds, pieces)))
        for _, own, places in view.find(ID, self.ids, [part]):
            scores[own] = self.out_of_fold[places]
        return np.asarray(100 * expit(scores + self.shift)).round(5)


def add_score(
    db: Drafting,
    view: View,
    name: str,
    like: Query,
    among: Query,
    ignore: Iterable[str],
    seed: int,
    progress: Progress,
) -> ScoreReport:
    """Other writers wait only while the column is stored, and for the parts that they made meanwhile."""
    name, tested = _with_score(view.spec, name).field(name).name, _tested(view, like & among)
    given = list(sources(view, {*tested, *(view.spec.field(each).id for each in ignore)}))
    with models.workers() as pool:
        progress(0, 100)
        scorer, report = _learn(view, given, (among & like, among - like), seed, pool, progress)
        scores = {}
        for done, part in enumerate(view.parts):
            progress(_LEARNING + (100 - _LEARNING) * done // len(view.parts), 100)
            scores[part.part.base] = scorer.of_part(view, part, pool)
        _write(db, name, scorer, scores, pool)
    return replace(report, field=name, tested=[view.spec.field(each).name for each in tested])


def _with_score(spec: Spec, name: str) -> Spec:
    if (field := spec.find(name)) and not (field.score and field.kind == "number"):
        raise BadInput(f'There is already a field "{field.name}", which is not a score. Choose another name.')
    spec = specifying.with_fields(spec, {name: "number"})
    field = spec.field(name)
    marked = (replace(each, score=True) if each == field else each for each in spec.fields)
    return replace(spec, fields=tuple(marked))


def _tested(view: View, query: Query) -> list[str]:
    view.plan([query])
    references = [] if (active := query.active()) is None else active.references()
    named = (each.name for each in references if each.to == "field")
    fields = [field_for(view, name) for name in named]
    return list(dict.fromkeys(each.id for each in (*fields, *map(stored_as, fields))))


def _learn(
    view: View,
    given: list[FeatureSource],
    groups: tuple[Query, Query],
    seed: int,
    pool: ThreadPoolExecutor,
    progress: Progress,
) -> tuple[Scorer, ScoreReport]:
    alike, others = (view.select(each).size for each in groups)
    sizes = _sample_sizes(alike, others, len(given))
    fields = list(dict.fromkeys([ID, *(each.field for each in given)]))
    drawn = (
        spreading.lowest(view, view.plan([each]), k, seed) for each, k in zip(groups, sizes, strict=True)
    )
    frame = pl.concat((each for people in drawn for each in rows.sampled(view, people, fields)), rechunk=True)
    if not (features := Features(view, given, frame)).encoders:
        raise BadInput(
            "There is nothing to learn from. A score leaves out personal fields, other scores, "
            "and the fields that choose the people to be like."
        )
    labels, folds = np.repeat([True, False], sizes), (np.arange(len(frame)) % FOLDS).astype(np.uint8)
    examples = Examples(features.encoders, features.codes(frame), labels, folds)
    recipe, unseen = models.choose(examples, pool, lambda fold: progress(_LEARNING * fold // FOLDS, 100))
    drivers = pool.submit(judging.drivers, examples, features.names, recipe, seed)
    shift = math.log(alike / others * sizes[1] / sizes[0])
    return Scorer(features, recipe.fit(examples), shift, frame[ID.id], unseen), ScoreReport(
        field="",
        alike=alike,
        others=others,
        learned_from=sizes,
        model=str(recipe),
        auc=judging.auc(unseen, labels),
        gains=judging.gains(unseen, labels, alike / (alike + others)),
        giveaways=judging.giveaways(examples, features.names),
        drivers=drivers.result(),
        tested=[],
    )


def _sample_sizes(alike: int, others: int, columns: int) -> tuple[int, int]:
    """The smaller group gets up to half of the sample."""
    for count, who in ((alike, "to be like"), (others, "to tell them from")):
        if count < FEWEST:
            raise BadInput(f"There are too few people {who}: {count:,}. A score needs at least {FEWEST}.")
    room = min(_SAMPLE_PEOPLE, max(_SAMPLE_CELLS // max(columns, 1), 2_000))
    return min(alike, max(room // 2, room - others)), min(others, max(room // 2, room - alike))


def _write(
    db: Drafting, name: str, scorer: Scorer, scores: dict[str, Floats], pool: ThreadPoolExecutor
) -> None:
    with db.drafting(must_exist=True) as draft:
        if any(draft.spec.find(each.id) != each for each in map(stored_as, scorer.features.fields)):
            raise WriteFailed("A field was changed while the score was learned from it. Try again.")
        draft.spec, now = _with_score(draft.spec, name), draft.before
        for part in draft.parts():
            base = part.part.base
            column = scores.pop(base) if base in scores else scorer.of_part(now, part, pool)
            column[now.run(part.dead()).rows()] = np.nan
            draft.patch(base, {draft.spec.field(name): pl.Series(column, nan_to_null=True)})
