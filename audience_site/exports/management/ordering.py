"""What the `sample` and `export` commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.management import CommandParser

import meeseeks_core as mc
from audience_site.audiences.holdouts import WhichHoldout
from audience_site.audiences.rules import CHANNELS
from audience_site.datasets.models import Dataset
from audience_site.exports import planning
from audience_site.exports.forms import SampleForm, cleaned
from audience_site.exports.models import Export


def add_arguments(parser: CommandParser) -> None:
    parser.add_argument("--stratify", metavar="FIELD", help="give each of its values its share of K")
    parser.add_argument("--one-per", metavar="FIELD", help="keep one person for each of its values")
    parser.add_argument("--with-holdout", action="store_true", help="let the audience's holdout out too")
    parser.add_argument(
        "--with-holdout-of", metavar="SPLIT", action="append", default=[], help='that split\'s, or "global"'
    )
    parser.add_argument("--channel", choices=CHANNELS, help="obey only this channel's consent rules")
    parser.add_argument("--dataset")


def order(options: dict[str, Any], **choices: Any) -> Export:
    dataset, query = Dataset.objects.chosen(options["dataset"]), mc.Query.parse(options["query"])
    form = SampleForm(options)
    form.fields["k"].required = options["seed"] is not None and not options["one_per"]
    with _naming_the_option():
        return planning.order(
            None,
            dataset,
            query,
            via=Export.Via.COMMAND,
            channel=options["channel"] or "",
            with_holdout=options["with_holdout"],
            with_holdout_of=options["with_holdout_of"],
            one_per=options["one_per"] or "",
            **cleaned(form),
            **choices,
        )


@contextmanager
def _naming_the_option() -> Iterator[None]:
    try:
        yield
    except WhichHoldout as error:
        raise mc.BadInput(
            f"{error} Give each to --with-holdout-of." if error.choices else str(error)
        ) from None


def account(verb: str, export: Export) -> str:
    seed = f" with the seed {export.seed}" if export.seed else ""
    return "\n".join([f"{verb} {export.rows:,} of {export.size:,}{seed}.", *export.remarks])
