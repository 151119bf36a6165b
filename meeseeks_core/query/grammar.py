"""The grammar of the text form.

The lexer looks only for what the parser can take next, which is why any bare word can be a value
and nearly any can be a field.
"""

import re
from typing import get_args

from meeseeks_core.query.derived import Function

LETTER = r'[^\s(),"=!<>`]'
WORD = rf"{LETTER}++"
VALUE = rf'(?:{WORD}|"(?:[^"]++|"")*+")'
VALUES = rf"{VALUE}(?:\s*+,\s*+{VALUE})*+"
NAME = rf"(?:{WORD}|`(?:[^`]++|``)*+`)"
RESERVED = "not|list|audience|everyone"
# After one of these, `left` was a field.
TEST_STARTS = (
    "is|in|has|not|does|contains|starts|between|on|before|after|since|until|within|more|anniversary|where"
)

RULES = r"""
?start: any_of
?any_of: all_of (_OR all_of)*
?all_of: clause (_AND clause)*
?clause: _NOT clause                                   -> negation
    | _OPEN any_of _CLOSE
    | _EVERYONE                                        -> everyone
    | _LIST value                                      -> in_list
    | _AUDIENCE value                                  -> in_audience
    | _SPLIT VALUE _CLOSE _BETWEEN VALUE _AND VALUE    -> in_split
    | subject test qualifier*                          -> condition
    | subject where qualifier*                         -> any_event
    | subject negated qualifier*                       -> negated_condition
    | RANK _BY subject (_AMONG _OPEN any_of _CLOSE)?   -> in_rank
    | _SEQUENCE events _CLOSE step*                    -> in_sequence
    | MOVED value qualifier*                           -> moved
    | _SENDS qualifier*                                -> sends

subject: NAME | formula
formula: FUNCTION events (_COMMA NAME)? _CLOSE
events: NAME (chosen qualifier*)?
    | NAME (events_window | where) qualifier*
events_window: period                                  -> window
step: _THEN NO? _OPEN events _CLOSE tie*
tie: _IN value UNIT                                    -> gap
    | _WITH _SAME NAME                                 -> same

?test: chosen | period | place
?chosen: equality | worded
    | _HAS _ANY _OF? choice                            -> is_in
    | _HAS _ALL _OF? choice                            -> has_all
    | _IS state
?negated: _UNEQUAL value                               -> is_in
    | _HAS _NONE _OF? choice                           -> is_in
    | _DOES _NOT _CONTAIN some                         -> contains
    | _DOES _NOT _START _WITH some                     -> starts
    | _IS _NOT state
    | _NOT (date_test | worded | place)
worded: _CONTAINS some                                 -> contains
    | _STARTS _WITH some                               -> starts
state: _SET                                            -> is_set
    | _VALID                                           -> is_valid
?number_test: equality | range
?date_test: equality | period
equality: _EQUALS value                                -> is_in
    | _IN choice                                       -> is_in
range: COMPARISON value                                -> comparison
    | _BETWEEN value _AND value                        -> between
?period: range
    | _ON some                                         -> is_in
    | (BEFORE | AFTER | SINCE | UNTIL) value           -> comparison
    | (_WITHIN | _IN _THE _LAST) value UNIT            -> within
    | _IN _THE _NEXT value UNIT                        -> upcoming
    | _MORE _THAN value UNIT _AGO                      -> ago
    | _ANNIVERSARY period                              -> anniversary
place: _WITHIN value LENGTH _OF choice

qualifier: date_test                                   -> window
    | (_AT (LEAST | MOST) | EXACTLY) value _TIMES      -> times
    | _TOTAL number_test                               -> total
    | where                                            -> qualifier
where: _WHERE _OPEN any_of _CLOSE

?some: value | choice
choice: _OPEN_CHOICE VALUES? _CLOSE
value: VALUE

%ignore /\s+/
"""

SIGNS = {
    "NAME": NAME,
    "VALUE": VALUE,
    "VALUES": VALUES,
    "FUNCTION": rf"(?:{'|'.join(get_args(Function))})\s*+\(",
    "RANK": r"(?:top|bottom)\s++[0-9.]++\s*+%?",
    "LENGTH": rf"(?:km|miles?)(?!{LETTER})",
    "NO": rf"not(?!{LETTER})",
    "_SEQUENCE": r"sequence\s*+\(",
    "MOVED": rf"(?:entered|left)(?!{LETTER})\s*+(?={VALUE})(?!(?:{TEST_STARTS})(?!{LETTER}))",
    "_SENDS": r"sends\s*+\(\s*+\)",
    "_COMMA": ",",
    "UNIT": rf"(?:day|hour|minute)s?(?!{LETTER})",
    "COMPARISON": r"<(?!>)=?|>=?",
    "_SPLIT": r"split\s*+\(",
    "_EQUALS": r"==?",
    "_UNEQUAL": r"!=|<>",
    "_OPEN": r"\(",
    "_OPEN_CHOICE": r"\(",
    "_CLOSE": r"\)",
}
PLURALS = {"_TIMES"}


def grammar() -> str:
    """The rules and their terminals. One that is not in `SIGNS` is the keyword that it spells."""
    terminals = sorted(set(re.findall(r"\b_?[A-Z][A-Z_]+\b", RULES)))
    return RULES + "".join(
        f"{name}.{int(name != 'NAME')}: /{SIGNS.get(name) or _keyword(name)}/i\n" for name in terminals
    )


def _keyword(terminal: str) -> str:
    return f"{terminal.strip('_')}{'?' if terminal in PLURALS else ''}(?!{LETTER})"
