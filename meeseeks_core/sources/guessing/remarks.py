"""What a report says about how a column's cells were read."""

from collections.abc import Iterator

from meeseeks_core.sources.guessing import dates, numbers, zones
from meeseeks_core.sources.guessing.sample import FileSample


def remarks(heading: str, kind: str, sample: FileSample) -> Iterator[str]:
    if kind == "number":
        yield from _on_numbers(heading, sample)
    elif kind == "date":
        yield from _on_dates(heading, sample)


def _on_numbers(heading: str, sample: FileSample) -> Iterator[str]:
    units = numbers.units(sample.cells) if sample.share(numbers.UNIT) else set()
    if "%" in units:
        yield f'Read the percentages in "{heading}" as they are written: 45% is 45.'
    if len(units) > 1:
        yield f'"{heading}" mixes {" and ".join(sorted(units))}. No amount was converted.'


def _on_dates(heading: str, sample: FileSample) -> Iterator[str]:
    if zone := zones.of_heading(heading):
        yield f'Read the times in "{heading}" as {"UTC" if zone == zones.UTC else zone}, as its heading says.'
    endings = sample.cells.str.tail(5).unique().str.to_uppercase().str.extract("([A-Z]+)$").drop_nulls()
    if named := sorted(zones.OFFSETS.keys() & set(endings)):
        yield (
            f'In "{heading}", read '
            + ", ".join(f"{each} as UTC{zones.OFFSETS[each]}" for each in named)
            + "."
        )
    if sample.share(dates.NO_DATE):
        yield f'Dates that are all zeros in "{heading}" were read as no value.'
