"""What the workbook library does not tell: how large a sheet claims to be, and which numbers show zeros."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree
from zipfile import ZipFile

_RELATIONSHIP = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"


def largest_area(archive: ZipFile) -> int:
    """In cells. The library holds the whole rectangle, however few of them are filled."""
    areas = [0]
    for path in _sheet_paths(archive).values():
        with archive.open(path) as sheet:
            corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', sheet.read(4096))
        areas += [(_column_index(corner[1]) + 1) * int(corner[2])] if corner else []
    return max(areas)


def padded_cells(archive: ZipFile, sheet: str) -> Iterator[tuple[int, int, int]]:
    """The column, row and width of each number that a format like 00000 shows with leading zeros."""
    if widths := _padding_by_style(archive):
        styles = "|".join(map(str, widths)).encode()
        cell = rb'<c r="([A-Z]+)(\d+)" s="(' + styles + rb')"(?: t="n")?>'
        for found in re.finditer(cell, archive.read(_sheet_paths(archive)[sheet])):
            yield _column_index(found[1]), int(found[2]) - 1, widths[int(found[3])]


def _padding_by_style(archive: ZipFile) -> dict[int, int]:
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/*")}
    used = [codes.get(each.get("numFmtId"), "") for each in styles.iterfind("{*}cellXfs/*")]
    return {style: code.count("0") for style, code in enumerate(used) if re.fullmatch(r"00[0\\ -]*", code)}


def _sheet_paths(archive: ZipFile) -> dict[str, str]:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "").removeprefix("/xl/") for link in links}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/*")
    linked = {each.get("name", ""): targets.get(each.get(_RELATIONSHIP)) for each in sheets}
    return {name: f"xl/{target}" for name, target in linked.items() if target}


def _column_index(letters: bytes) -> int:
    return sum(26**place * (letter - ord("A") + 1) for place, letter in enumerate(reversed(letters))) - 1
