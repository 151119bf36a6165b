"""An import's options as flags, for the commands `import` and `source`."""

import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from dataclasses import fields
from typing import Any

from meeseeks_core import sources

_FLAGS = {"id_column": "--id", "events": "--events"}


def add_options(parser: ArgumentParser) -> None:
    _add_people(parser)
    _add_columns(parser)
    _add_form(parser)


def _add_people(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("people").add_argument
    add("--id", "--id-column", dest="id_column", metavar="COLUMN", help="the column that identifies a person")
    add("--number-rows", action="store_true", help="use each row's number as its ID")
    add("--match-on", metavar="FIELD", help="find people by this email or phone field")
    add("--unmatched", choices=["reject", "create"], help="what becomes of events whose email nobody has")
    add(
        "--guests",
        choices=["email", "reject", "keep"],
        help="what becomes of rows with a shared ID such as 0",
    )
    add("--id-kind", choices=["text", "email"], help="whether IDs ignore letter case, as addresses do")
    add("--where", metavar="CONDITION", help='import only these rows, such as "Quantity > 0"')
    add("--blanks", choices=["keep", "clear"], help="what a blank cell does to a stored value")
    add("--last-row-wins", action="store_true", help="keep each person's last row, however many they have")
    add("--replace", action="store_true", help="remove the people who are not in the file")
    add("--remove-at-most", type=int, metavar="N", help="refuse a --replace that would remove more")
    add(
        "--events",
        action="append",
        type=_events,
        metavar="NAME:PART=COLUMN,...",
        help="import each row as an event: orders:key=Order,time=Date,value=SKU,amount=A*B,properties=C+D",
    )
    add("--refunded", metavar="CONDITION", help="these rows were refunded in full")
    add("--filtered", choices=["remove", "keep"], help="what becomes of stored orders that --where skips")
    add("--same-day", choices=["add", "replace"], help="what events with bare days do to stored amounts")
    add("--replace-events", metavar="WHICH", help="all, alike, none, or days such as 2026-01-01..2026-01-31")


def _add_columns(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("columns (each of the first six can be repeated)").add_argument
    add("--kind", action="append", type=_pair, metavar="COLUMN=KIND")
    add("--separator", action="append", type=_pair, metavar="COLUMN=TEXT", help="what separates its tags")
    add("--rename", action="append", type=_pair, metavar="COLUMN=FIELD")
    add("--ignore", action="append", metavar="COLUMN")
    add(
        "--personal",
        action="append",
        type=_pair,
        metavar="COLUMN=yes|no",
        help="hide a new field from viewers",
    )
    add("--missing", action="append", metavar="TEXT", help='another marker for "no value"')
    add(
        "--standard-missing", action=BooleanOptionalAction, help="whether NULL, N/A and #N/A are such markers"
    )
    add("--date-order", choices=["dmy", "mdy"])
    add("--decimal", choices=[".", ","], metavar="MARK", help="a point or a comma")
    add("--time-zone", metavar="ZONE", help="of a new dataset, such as Europe/Oslo")
    add("--country", metavar="CODE", help="of a new dataset's phone numbers, such as GB")


def _add_form(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the form of the file (worked out unless given)").add_argument
    add(
        "--preset",
        action=BooleanOptionalAction,
        help="whether a known export, such as Shopify's, sets options",
    )
    add("--encoding")
    add("--delimiter", type=lambda text: "\t" if text in ("tab", r"\t") else text)
    add("--sheet", metavar="NAME", help="or one of a zip archive's files, or * for them all")
    add("--header", action=BooleanOptionalAction, help="whether the file has a header")
    add("--header-line", type=int, metavar="N")
    add("--column-names", type=lambda text: text.split(","), metavar="A,B,C")
    add("--max-bytes", type=int, metavar="N", help="refuse a file that is larger after decompression")


def _pair(text: str) -> tuple[str, str]:
    if not (found := re.fullmatch(r"(?s)(.+)=(.+)", text)):
        raise ArgumentTypeError(f'"{text}" needs a name, then "=", then a value')
    return found[1], found[2]


def _events(text: str) -> tuple[str, dict[str, Any]]:
    name, _, parts = text.partition(":")
    columns: dict[str, Any] = dict(
        map(_pair, re.split(r", *(?=(?:key|value|time|amount|properties)=)", parts or text))
    )
    if not parts:
        raise ArgumentTypeError("write it like orders:value=SKU,time=Date,amount=Quantity*Price")
    signs = {"amount": "*", "properties": "+"}
    return name, columns | {
        part: columns[part].split(sign) for part, sign in signs.items() if part in columns
    }


def options_from(given: dict[str, Any]) -> sources.Options:
    settings = {
        "kind": [*(given["kind"] or ()), *((column, sources.IGNORE) for column in given["ignore"] or ())],
        "separator": given["separator"],
        "name": given["rename"],
        "personal": [
            (column, answer.casefold() not in ("no", "false")) for column, answer in given["personal"] or ()
        ],
    }
    kinds: dict[str, dict[str, Any]] = {}
    for setting, pairs in settings.items():
        for column, value in pairs or ():
            kinds.setdefault(column, {})[setting] = value
    given |= {"kinds": kinds, "events": dict(given["events"] or ())}
    return sources.Options.of({each.name: given[each.name] for each in fields(sources.Options)})


def with_flags(remedy: str) -> str:
    """The library's `date_order='dmy'` is `--date-order 'dmy'` here."""

    def flag(option: re.Match[str]) -> str:
        name = _FLAGS.get(option[1], "--" + option[1].replace("_", "-"))
        endings = {"=False": name.replace("--", "--no-"), "=": f"{name} "}
        return endings.get(option[2], name)

    names = "|".join(each.name for each in fields(sources.Options))
    return re.sub(rf"(?<= )({names})(=True|=False|=\.\.\.|=|(?<=id_column)|(?<=column_names))", flag, remedy)
