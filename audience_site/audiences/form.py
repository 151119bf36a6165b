"""Reads the builder's form, which holds the whole draft: the server keeps nothing between edits.

`tree` lists the clauses' keys in order, with `)` closing each group. A clause's inputs start with its
key. `do` lists the edits that no reply has shown yet.
"""

import re
from collections.abc import Iterator

import orjson
from django.http import QueryDict

import meeseeks_core as mc
from audience_site.audiences.draft import MODES, AudienceDraft, Clause, Group, Leaf, Rule
from audience_site.audiences.edits import Editor, Garbled
from audience_site.audiences.models import Audience
from audience_site.audiences.operators import BY_KEY, QUALIFIER_MENUS, Operator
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
    editor = Editor(_draft(form), snapshot, catalog)
    limits.enforce(len(form.getlist("do")), limits.EDITS_AT_ONCE, "edits at once")
    for edit in form.getlist("do"):
        match _texts(edit):
            case ["restore", earlier]:
                editor.draft = _draft(QueryDict(earlier))
            case arguments:
                editor.apply(arguments)
    return editor


def _draft(form: QueryDict) -> AudienceDraft:
    keys = [key for key in form.getlist("tree") if key != ")"]
    limits.enforce(len(keys) - 2, mc.limits.QUERY_CLAUSES, "clauses")  # the two blocks are not clauses
    if len(set(keys)) < len(keys) or not all(map(KEY.fullmatch, keys)):
        raise Garbled
    tree = iter([*form.getlist("tree"), ")"])
    match _clauses(form, tree, 0), next(tree, None):
        case [
            Group(key="include", mode="all" | "any", off=False) as include,
            Group(key="exclude", mode="none", off=False) as exclude,
        ], None:
            return AudienceDraft(include, exclude)
    raise Garbled


def _clauses(form: QueryDict, tree: Iterator[str], depth: int) -> list[Clause]:
    limits.enforce(depth - 1, mc.limits.QUERY_DEPTH, "groups inside each other")
    clauses: list[Clause] = []
    for key in tree:
        if key == ")":
            return clauses
        mode, off = form.get(f"{key}.mode"), f"{key}.off" in form
        if mode in MODES:
            clauses.append(Group(mode, _clauses(form, tree, depth + 1), key=key, off=off))
        else:
            clauses.append(Leaf(form.get(f"{key}.subject", ""), _rules(form, key), key=key, off=off))
    raise Garbled


def _rules(form: QueryDict, key: str) -> dict[str, Rule]:
    test = _rule(form, f"{key}.test", BY_KEY)
    qualifiers = {
        slot: _rule(form, f"{key}.{slot}", {each.key: each for each in menu})
        for slot, menu in QUALIFIER_MENUS.items()
        if form.get(f"{key}.{slot}") and not test.operator.moment
    }
    return {"test": test, **qualifiers}


def _rule(form: QueryDict, name: str, operators: dict[str, Operator]) -> Rule:
    """Inputs are named by their shape, so a new operator keeps only the values that still suit it."""
    operator = operators.get(form.get(name, ""))
    if operator is None:
        raise Garbled
    values = form.getlist(f"{name}.{operator.shape}")
    if operator.shape == "many":
        return Rule(operator, _texts(values[0]) if values and values[0] else None)
    return Rule(operator, values)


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
