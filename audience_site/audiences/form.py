"""Reads the builder's form, which holds the whole draft: the server keeps nothing between edits.

`tree` lists the clauses' keys in order, with `)` closing each group. A clause's inputs start with its
key. A group with a `role` belongs to the row before it. `do` lists the edits that no reply has shown yet.
"""

import re
from collections.abc import Iterator

import orjson
from django.http import QueryDict

import meeseeks_core as mc
from audience_site.audiences import operators
from audience_site.audiences.clauses import Clause, Group, Leaf, Rule
from audience_site.audiences.draft import AudienceDraft
from audience_site.audiences.edits import Editor
from audience_site.audiences.leaves import Garbled, Sequence, leaf_about
from audience_site.audiences.models import Audience
from audience_site.audiences.resolve import AudienceCatalog
from audience_site.datasets.models import Dataset
from audience_site.platform import limits

KEY = re.compile(r"c[0-9]{1,9}|include|exclude")


def query_from_post(dataset: Dataset, form: QueryDict) -> mc.Query:
    """What the builder shows, with permanent IDs. Refuses a draft with an unfinished clause."""
    with dataset.open().snapshot() as snapshot:
        return edited(form, snapshot, AudienceCatalog(dataset)).draft.finished_query()


def based_on(form: QueryDict) -> int:
    """The version that the user has seen. None was, if the form does not say."""
    seen = form.get("overwrite") or form.get("based_on", "")
    return int(seen) if re.fullmatch(r"[0-9]{1,9}", seen) else 0


def edited(form: QueryDict, snapshot: mc.Snapshot, catalog: AudienceCatalog) -> Editor:
    editor = Editor(_draft(form, snapshot.spec), snapshot, catalog)
    editor.settle()
    limits.enforce(len(form.getlist("do")), limits.EDITS_AT_ONCE, "edits at once")
    for edit in form.getlist("do"):
        match _texts(edit):
            case ["restore", earlier]:
                editor.draft = _draft(QueryDict(earlier), snapshot.spec)
                editor.settle()
            case arguments:
                editor.apply(arguments)
    return editor


def _draft(form: QueryDict, spec: mc.Spec) -> AudienceDraft:
    keys = [key for key in form.getlist("tree") if key != ")"]
    limits.enforce(len(keys) - 2, mc.limits.QUERY_CLAUSES, "clauses")  # the two blocks are not clauses
    if len(set(keys)) < len(keys) or not all(map(KEY.fullmatch, keys)):
        raise Garbled
    tree = iter([*form.getlist("tree"), ")"])
    match _clauses(form, spec, tree, 0), next(tree, None):
        case [
            Group(key="include", mode="all" | "any", off=False) as include,
            Group(key="exclude", mode="none", off=False) as exclude,
        ], None:
            return AudienceDraft(include, exclude)
    raise Garbled


def _clauses(form: QueryDict, spec: mc.Spec, tree: Iterator[str], depth: int) -> list[Clause]:
    limits.enforce(depth - 1, mc.limits.QUERY_DEPTH, "groups inside each other")
    clauses: list[Clause] = []
    for key in tree:
        if key == ")":
            return clauses
        mode, role, off = form.get(f"{key}.mode"), form.get(f"{key}.role"), f"{key}.off" in form
        if mode in Group.MODES and role in ("where", "among") and clauses and isinstance(clauses[-1], Leaf):
            clauses[-1].groups[role] = Group(mode, _clauses(form, spec, tree, depth + 1), key=key)
        elif mode in Group.MODES or mode in Sequence.MODES:
            sort = Group if mode in Group.MODES else Sequence
            clauses.append(sort(mode, _clauses(form, spec, tree, depth + 1), key=key, off=off))
        else:
            clauses.append(_leaf(form, spec, key, off))
    raise Garbled


def _leaf(form: QueryDict, spec: mc.Spec, key: str, off: bool) -> Leaf:
    leaf = leaf_about(form.get(f"{key}.subject", ""))
    leaf.key, leaf.off = key, off

    def choose(slot: str, menu: operators.Menu) -> Rule:
        """A menu that the page did not have yet starts at its first entry."""
        name = f"{key}.{slot}"
        chosen = form.get(name, "")
        operator = operators.find(menu, chosen) or (chosen and leaf.stray(slot, chosen)) or menu[0]
        return _rule(form, name, operator)

    leaf.fill(spec, choose)
    if form.get(f"{key}.window") and "window" not in leaf.rules:  # to drop it would widen the audience
        raise Garbled
    return leaf


def _rule(form: QueryDict, name: str, operator: operators.Operator) -> Rule:
    """Inputs are named by their shape, so a new operator takes only the values that suit it."""
    boxes, chosen = (
        form.getlist(f"{name}.{operator.shape}") if operator.boxes else [],
        form.get(f"{name}.many"),
    )
    return Rule(operator, boxes, _texts(chosen) if chosen else None, form.get(f"{name}.unit", ""))


def _texts(document: str) -> list[str]:
    try:
        texts = orjson.loads(document)
    except orjson.JSONDecodeError:
        raise Garbled from None
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise Garbled
    return texts


def chosen_audience(dataset: Dataset, data: QueryDict) -> Audience | None:
    number = data.get("audience", "")
    return AudienceCatalog(dataset).find(f"#{number}") if number not in ("", "None") else None
