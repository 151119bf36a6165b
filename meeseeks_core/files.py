"""The name under which the manual gives an import's questions."""

from meeseeks_core.sources import Options, Question, as_text, open_table

__all__ = ["Options", "Question", "as_text", "open_table"]
