"""Which of a sheet's columns hold the entries."""

from dataclasses import dataclass, field

import polars as pl

from meeseeks_core.sources.entries import spotting
from meeseeks_core.sources.entries.people import EntryChoice, People
from meeseeks_core.sources.entries.sheets import ROWS_TRIED, Sheet
from meeseeks_core.sources.guessing.headings import says
from meeseeks_core.sources.guessing.sample import INTERNATIONAL_PHONE


class Unclear(Exception):
    pass


@dataclass(frozen=True)
class ColumnChoice:
    columns: list[str]
    spare: list[str] = field(default_factory=list)  # for the rows in which the columns find nobody
    notes: list[str] = field(default_factory=list)
    is_loose: bool = False  # the cells are not in columns, so names and remarks lie among them


def holds_entries(sheet: Sheet, wanted: EntryChoice, people: People) -> bool:
    """Unlike a workbook's sheet of notes or totals."""
    if sheet.named(wanted.columns) or _ids_by_heading(sheet, wanted) or _phones(sheet, people):
        return True
    samples = [sheet.sample(name) for name in sheet.columns]
    if len(samples) == 1 and _mostly(spotting.are_words(samples[0])):
        return True
    return any(_mostly(people.know(each)) or spotting.have_addresses(each).any() for each in samples)


def choose(sheet: Sheet, wanted: EntryChoice, people: People) -> ColumnChoice:
    if named := sheet.named(wanted.columns):
        return ColumnChoice(named)
    if len(sheet.columns) <= 1:
        return ColumnChoice(sheet.columns)
    if not sheet.has_header and _is_loose(sheet, people):
        return ColumnChoice(sheet.columns, is_loose=True)
    (emails, others), phones = _emails(sheet, wanted, people), _phones(sheet, people)
    phones_alone = [name for name in phones if name not in emails + others]
    if wanted.kind == "email" and emails:
        return ColumnChoice(emails, notes=[f'Left out the addresses under "{name}".' for name in others])
    if wanted.kind == "phone" and phones:
        return ColumnChoice(phones)
    if others and not wanted.anywhere and not wanted.kind:
        raise Unclear(f'The addresses under "{others[0]}" may be other people\'s.')
    contacts = [*emails, *(others if wanted.anywhere else ()), *phones_alone]
    return _with_ids(sheet, wanted, people, contacts, [each for each in (emails, phones_alone) if each])


def _with_ids(
    sheet: Sheet, wanted: EntryChoice, people: People, contacts: list[str], groups: list[list[str]]
) -> ColumnChoice:
    """Another system's IDs can be the same numbers as ours. The addresses beside them give that away."""
    candidates = _ids_by_heading(sheet, wanted) or _ids_by_content(sheet, people, contacts)
    agreement = {name: _agrees(sheet, name, contacts, people) for name in candidates if name not in contacts}
    if wanted.kind == "id" and len(agreement) == 1:
        return ColumnChoice([*agreement])
    possible = [name for name, agrees in agreement.items() if agrees is not False]
    known = [name for name in possible if people.know(sheet.sample(name), "id").any()]
    ids = [name for name in possible if agreement[name]] or known or possible
    notes = [
        f'Left out "{name}": its IDs are not these people\'s.' for name in agreement if name not in possible
    ]
    if not contacts:
        if len(ids) != 1:
            raise Unclear("No column is plainly the one.")
        return ColumnChoice(ids)
    if wanted.anywhere:
        return ColumnChoice([*(name for name in ids if name in known), *contacts], ids, notes)
    if known and not any(agreement.values()) and people.have("email") and _hold_addresses(sheet, contacts[0]):
        raise Unclear(f'The IDs under "{known[0]}" find people, but the addresses beside them find nobody.')
    ranked = [*groups[:1], ids[:1], *groups[1:]] if people.have("email") and not known else [ids[:1], *groups]
    best = max(filter(None, ranked), key=lambda group: _found(sheet, group, people))
    return ColumnChoice(best, [name for name in ids + contacts if name not in best], notes)


def _mostly(flags: pl.Series) -> bool:
    return 2 * flags.sum() > len(flags)


def _hold_addresses(sheet: Sheet, column: str) -> bool:
    return _mostly(spotting.have_addresses(sheet.sample(column)))


def _is_loose(sheet: Sheet, people: People) -> bool:
    """One line, lines of different lengths, or addresses and phones with nothing but IDs among them."""
    rows = sheet.rows
    lengths = pl.select(pl.sum_horizontal(cells.is_not_null() for cells in rows.cells.values())).to_series()
    cells = pl.concat(map(sheet.sample, sheet.columns))
    are_ids = people.know(cells, "id") & cells.str.contains(r"\D")  # a bare number could be anything
    are_contacts = spotting.have_addresses(cells) | spotting.are_phones(cells) & cells.str.contains(r"^\+")
    return (
        len(rows) == 1
        or 4 * (lengths == 1).sum() >= len(rows)
        or len(rows.faulty) > 0
        or (are_contacts.any() and (are_contacts | are_ids).all())
    )


def _emails(sheet: Sheet, wanted: EntryChoice, people: People) -> tuple[list[str], list[str]]:
    """The columns of people's own addresses, and those such as "Referred by" that stand beside them."""

    def holds_them(name: str) -> bool:
        cells = sheet.sample(name)
        has_address = spotting.have_addresses(cells)
        return has_address.any() and _mostly(
            has_address | spotting.are_phones(cells) | people.know(cells, "id")
        )

    def is_headed(name: str) -> bool:
        has_any = sheet.rows.cells[name].str.contains("@", literal=True).any()
        return has_any and ("mail" in name.casefold() or name in sheet.named([wanted.field or ""]))

    headed = [name for name in sheet.columns if is_headed(name)]
    others = [name for name in sheet.columns if name not in headed and holds_them(name)]
    return (headed, others) if headed else (others, [])


def _phones(sheet: Sheet, people: People) -> list[str]:
    def holds_them(name: str) -> bool:
        cells = sheet.sample(name)
        if says(name, "phone"):
            return cells.str.contains(r"\d{2}").any()
        numbers = cells.filter(spotting.are_phones(cells))
        return _mostly(cells.str.contains(INTERNATIONAL_PHONE)) or people.know(numbers, "phone").any()

    return [name for name in sheet.columns if holds_them(name)]


def _ids_by_heading(sheet: Sheet, wanted: EntryChoice) -> list[str]:
    bare, personal = (
        [name for name in sheet.columns if says(name, each)] for each in ("bare id", "person id")
    )
    return sheet.named(["id"]) if wanted.kind == "id" and sheet.named(["id"]) else bare + personal


def _ids_by_content(sheet: Sheet, people: People, contacts: list[str]) -> list[str]:
    """Any column of small numbers finds people by ID, so beside addresses it has to agree with them."""
    found = [name for name in sheet.columns if people.know(sheet.sample(name), "id").any()]
    return [name for name in found if not contacts or _agrees(sheet, name, contacts, people)]


def _agrees(sheet: Sheet, column: str, contacts: list[str], people: People) -> bool | None:
    """Whether a row's ID and its address are the same person's. None if no address finds anyone."""
    cells = {name: each.head(ROWS_TRIED) for name, each in sheet.rows.cells.items()}
    by_id = people.matches(cells[column], "id")
    by_contact = pl.concat(
        [by_id.clear(), *(people.matches(cells[name], "email", "phone") for name in contacts)]
    )
    by_contact = by_contact.filter(cells[column].gather(by_contact["index"]).is_not_null())
    if by_contact.is_empty():
        return None
    return 2 * by_contact.join(by_id, on=["index", "id"])["index"].n_unique() > by_contact["index"].n_unique()


def _found(sheet: Sheet, columns: list[str], people: People) -> int:
    """In how many of the first rows they find someone."""
    found = (people.matches(sheet.rows.cells[name].head(ROWS_TRIED))["index"] for name in columns)
    return pl.concat(found).n_unique()
