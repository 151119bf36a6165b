"""One query tree, and its forms: text, JSON, objects and the dict shorthand."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from meeseeks_core.errors import QueryError
from meeseeks_core.query.checking import checked
from meeseeks_core.query.derived import Formula
from meeseeks_core.query.json_form import from_json, to_json
from meeseeks_core.query.objects import from_shorthand
from meeseeks_core.query.parsing import parse, parse_formula
from meeseeks_core.query.printing import formula_text, to_text
from meeseeks_core.query.tree import Everyone, Query

Query.parse, Query.to_text = staticmethod(parse), to_text
Query.from_json, Query.to_json = staticmethod(from_json), to_json
Formula.parse, Formula.to_text = staticmethod(parse_formula), formula_text

QueryLike: TypeAlias = Query | str | Mapping[str, Any] | None


def as_query(query: QueryLike) -> Query:
    """The well-formed tree that any form of a query stands for. `None` is everyone."""
    match query:
        case None:
            return Everyone()
        case str():
            return parse(query)
        case Query():
            return checked(query)
        case Mapping():
            return checked(from_shorthand(query))
    raise QueryError(f"A query is text, a dict or a Query, not {type(query).__name__}.")
