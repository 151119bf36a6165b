"""The form of a file does not matter: each gives the same rows, or a refusal that names the cause."""

import contextlib
import csv
import gzip
import io
import json
import re
import zipfile
from datetime import date, datetime

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import meeseeks_core as mc
from meeseeks_core import limits, sources
from meeseeks_core.sources.guessing import dates, numbers
from meeseeks_core.sources.readers import delimited, input_file

CLEAN = 'id,city,spend\n007,Zürich,1.5\nu2,"Bonn; Beuel",2\nu3,São Paulo,\n'
ROWS = [("007", "Zürich", "1.5"), ("u2", "Bonn; Beuel", "2"), ("u3", "São Paulo", None)]


def read(content, **options):
    table = sources.open_table(
        content.encode() if isinstance(content, str) else content, sources.Options(**options)
    )
    batches = list(table.batches())
    rows = [row for batch in batches for row in zip(*batch.sound.cells.values(), strict=True)]
    faults = {line: why for each in batches for line, why in zip(each.lines, each.faults, strict=True) if why}
    return table.columns, rows, faults


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for line, row in enumerate(rows):
                sheet.write_row(line, 0, row)
    return file.getvalue()


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def with_sheet_xml(book, change):
    with zipfile.ZipFile(io.BytesIO(book)) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    return zipped({name: change(xml) if "worksheets/" in name else xml for name, xml in parts.items()})


def prefixed(xml):
    return re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x=")


def saved(method):
    file = io.BytesIO()
    getattr(pl.DataFrame(ROWS, ["id", "city", "spend"], orient="row").cast({"spend": float}), method)(file)
    return file.getvalue()


SHEET = [["id", "city", "spend"], ["007", "Zürich", 1.5], ["u2", "Bonn; Beuel", 2], ["u3", "São Paulo"]]
FORMS = {
    "byte-order mark": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "windows-1252": CLEAN.encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "a hint for excel": "sep=;\n" + CLEAN.replace(",", ";"),
    "a title": "Customers, March\n\n" + CLEAN.replace(",", ";"),
    "a padded title": "Customers,,\n,,\n" + CLEAN,
    "export details": "Exported by,Sales\nOn,2026-01-31\n\n" + CLEAN,
    "empty rows": CLEAN.replace("u2", "\n  \n,,\nu2") + ",,\n\n",
    "a stray last comma": CLEAN.replace("1.5", "1.5,"),
    "markers": CLEAN.replace("Paulo,", 'Paulo,"#N/A"').replace("007", "'007"),
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
    "xlsx": workbook(notes=[["Read me"], ["Some words"]], people=[["Customers"], [], *SHEET]),
    "json lines": saved("write_ndjson"),
    "json array": saved("write_json"),
    "indented json array": json.dumps(json.loads(saved("write_json")), indent=2).encode("utf-8-sig"),
    "zip": zipped({"out/people.csv": CLEAN, "__MACOSX/out/._people.csv": "x", "README.txt": "Hello"}),
    "zipped workbook": zipped({"people.xlsx": workbook(people=SHEET)}),
    "parquet": saved("write_parquet"),
    "gzipped parquet": gzip.compress(saved("write_parquet")),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(form):
    assert read(FORMS[form]) == (["id", "city", "spend"], ROWS, {})


@pytest.mark.parametrize("size", [1, 7, 16, 1000])
def test_rows_and_lines_do_not_depend_on_where_blocks_end(monkeypatch, size):
    monkeypatch.setattr(input_file, "BLOCK_BYTES", size)
    text = 'Title\r\nid,note\r\na,"one\r\n""two""\r\nthree"\r\n\r\nb,x,y\r\nc,5" nail\r\nd\r\ne,é\r\n'
    assert read(text)[1:] == (
        [("a", 'one\r\n"two"\r\nthree'), ("c", '5" nail'), ("e", "é")],
        {7: "The header has 2 cells, but this row has 3.", 9: "The header has 2 cells, but this row has 1."},
    )


@given(
    st.lists(st.tuples(*[st.text('ab,;|\t"\r\n é1', max_size=6).map(str.strip)] * 2), min_size=1, max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
@settings(max_examples=100)
def test_whatever_pythons_csv_module_writes_is_read_back(cells, delimiter, quoting):
    rows = [(f"u{n}", *(cell or None for cell in row)) for n, row in enumerate(cells)]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("id", "x", "y"), *rows])
    assert read(text.getvalue()) == (["id", "x", "y"], rows, {})


@given(st.sampled_from(list(FORMS)), st.integers(0, 10_000), st.integers(0, 3), st.binary(max_size=3))
@settings(max_examples=100)
def test_a_damaged_file_raises_only_our_errors(form, place, cut, added):
    content = FORMS[form].encode() if isinstance(FORMS[form], str) else FORMS[form]
    place %= len(content)
    with contextlib.suppress(mc.BadInput):
        assert read(content[:place] + added + content[place + cut :])[0]


def test_the_first_accent_can_be_far_into_the_file():
    text = "id,city\n" + "u,Oslo\n" * 200_000 + "z,Tromsø\n"
    assert read(text.encode("cp1252"))[1][-1] == ("z", "Tromsø")


def test_a_stray_byte_does_not_turn_utf8_into_another_encoding():
    with pytest.raises(sources.Question, match="not valid in its encoding"):
        read(CLEAN.encode() + b"u4,Troms\xf8,1\n")


def test_another_encoding_can_be_named():
    assert read("id,city\nu1,Москва\n".encode("cp1251"), encoding="cp1251")[1] == [("u1", "Москва")]


@pytest.mark.parametrize("rest", ["b,Rome\n", 'b,Rome\nc,"Bonn"\nd,Linz\n'])
def test_an_open_quote_never_swallows_rows(rest):
    with pytest.raises(mc.BadInput, match="line 2 opens a quote"):
        read('id,city\na,"Oslo\n' + rest)


def test_repeated_and_missing_headings_get_names():
    assert read("id,City,city,\nu1,a,b,c\n")[0] == ["id", "City", "city 2", "Column 4"]


@pytest.mark.parametrize(
    "title",
    ["Customers", "Customer IDs\n", "Report, March", "Exported on,2026-01-31", "Our emails\nAs of May"],
)
@pytest.mark.parametrize(
    "table", ["id\nu1\nu2", "email\na@x.com", "id,city\nu1,Oslo", "Name,Email\nAnn,a@x.com"]
)
def test_a_title_as_wide_as_the_table_is_ignored(title, table):
    assert read(f"{title}\n{table}") == read(table)


@pytest.mark.parametrize("text", ["Full name,country\nAnn,ID\nBo,NO", "Full name,by\nAnn,email\nBo,sms"])
def test_a_value_spelled_like_a_heading_is_no_header(text):
    assert [row[0] for row in read(text)[1]] == ["Ann", "Bo"]


def test_the_row_numbers_that_pandas_saves_are_no_column():
    frame = pl.DataFrame({"id": list("abcd")}).to_pandas().iloc[[0, 1, 3]]
    assert read(frame.to_parquet()) == (["id"], [("a",), ("b",), ("d",)], {})


@pytest.mark.parametrize(
    "text", ["u1,Oslo\nu2,Rome", "id-1\nid-2", "1,Main Street\n2,Quay", "a@x.com,mobile"]
)
def test_a_first_row_of_data_is_not_lost_as_a_header(text):
    with pytest.raises(sources.Question, match="header=False"):
        read(text)


@pytest.mark.parametrize("text", ["id-1\nid-2", "u1\nid\nu2", "+44 20 7946 0018\nid\nu2"])
def test_a_lists_first_entry_is_not_lost_as_a_header_or_a_title(text):
    assert sources.read_entries(text.encode()).values.to_list() == text.splitlines()


def test_a_file_without_a_header_asks():
    with pytest.raises(sources.Question, match="header=False"):
        read("39,Oslo\n40,Rome\n")
    assert read("39,Oslo\n", column_names=["age", "city"]) == (["age", "city"], [("39", "Oslo")], {})


def test_a_workbook_keeps_days_digits_and_decimals():
    rows = [
        ["id", "day", "at", "share"],
        [12, date(2026, 1, 31), datetime(2026, 1, 31, 9, 30), 0.1234567890123],
    ]
    rows += [["12345678901234560"], [12345678901234567]]
    first, text, number = read(workbook(people=rows))[1]
    assert first == ("12", "2026-01-31", "2026-01-31 09:30:00", "0.1234567890123")
    assert (text[0], number[0]) == ("12345678901234560", "1.234567890123457e+16")


@pytest.mark.parametrize(
    "respell", [str, prefixed, lambda xml: re.sub(r'<c (r="\w+") (s="\d")', r'<c \2 t="n" \1', xml)]
)
def test_a_workbook_keeps_the_zeros_that_its_formats_show(respell):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_row(1, 2, ["id", "zip"])
        sheet.write_row(2, 2, [7])
        sheet.write(2, 3, 420, book.add_format({"num_format": "00000"}))
    assert read(with_sheet_xml(file.getvalue(), respell))[1] == [("7", "00420")]


@pytest.mark.parametrize(
    ("corner", "cause"), [("XFD1000000", "cells in a sheet"), ("CA1000000", "stray cells")]
)
@pytest.mark.parametrize(
    "respell",
    [
        str,
        lambda xml: re.sub("<dimension[^>]*>", "", xml),
        lambda xml: prefixed(re.sub('<dimension ref="[^"]*"', '<dimension ref="A1:B2"', xml)),
        lambda xml: xml.replace('"', "'"),
    ],
)
def test_a_stray_cell_in_the_far_corner_of_a_sheet_is_refused(respell, corner, cause):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id")
        sheet.write(corner, "x")
    with pytest.raises(mc.LimitExceeded, match=cause):
        read(with_sheet_xml(file.getvalue(), respell))


def test_cells_that_do_not_state_their_places_are_measured_too():
    book = with_sheet_xml(workbook(people=SHEET[:2]), lambda xml: re.sub(r' r="\w+"', "", xml))
    assert read(book)[1] == ROWS[:1]
    far = f'<row r="1000000">{"<c/>" * 16_000}<c><v>1</v></c></row></sheetData>'
    with pytest.raises(mc.LimitExceeded, match="cells in a sheet"):
        read(with_sheet_xml(book, lambda xml: xml.replace("</sheetData>", far)))


def test_a_far_cell_that_has_only_a_format_is_harmless():
    far = '<row r="1000000"><c r="XFD1000000" s="0"/></row></sheetData>'
    book = with_sheet_xml(workbook(people=SHEET), lambda xml: xml.replace("</sheetData>", far))
    assert read(book)[1] == ROWS


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_a_json_array_does_not_depend_on_where_blocks_end(monkeypatch, size):
    monkeypatch.setattr(input_file, "BLOCK_BYTES", size)
    text = '[\r\n{"id": "a", "note": "}, {é\\n]"} ,\n {"id":\n "b"}\n]'
    assert read(text) == (["id", "note"], [("a", "}, {é\n]"), ("b", None)], {})


def test_a_zip_of_several_files_asks():
    both = zipped({"subscribed.csv": "id,city\na,Oslo", "unsubscribed.csv": "CITY;ID\nRome;b"})
    with pytest.raises(sources.Question, match=r"sheet='\*' or sheet='subscribed.csv'"):
        read(both)
    assert read(both, sheet="unsubscribed.csv")[1] == [("Rome", "b")]
    assert read(both, sheet="*") == (["id", "city"], [("a", "Oslo"), ("b", "Rome")], {})


def test_control_characters_do_not_hide_the_encoding():
    assert read("id,name\nu1,\x1b[1mZoë\n")[1] == [("u1", "\x1b[1mZoë")]


def test_a_workbook_with_two_tables_asks():
    both = workbook(people=SHEET, staff=SHEET[:2])
    with pytest.raises(sources.Question, match="sheet='people' or sheet='staff'"):
        read(both)
    assert read(both, sheet="staff")[1] == ROWS[:1]


def test_json_lines_can_differ_in_keys_and_types():
    text = '{"id": 12345678901234567, "a": 1}\n\n{"id": \n[1]\n{"id": "u2", "a": "x", "b": true, "c": NaN},\n'
    assert read(text) == (
        ["id", "a", "b", "c"],
        [("12345678901234567", "1", None, None), ("u2", "x", "true", None)],
        dict.fromkeys([3, 4], "The line is not a JSON object."),
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\n \n", "empty"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (FORMS["parquet"][:-20], "damaged"),
        (FORMS["xlsx"][:-200], "damaged"),
        (zipped({"[Content_Types].xml": "", "word/document.xml": ""}), "not an xlsx"),
        (zipped({"a.zip": zipped({"a.csv": CLEAN})}), "zip within a zip"),
        (b'[{"id": 1}, {"id"', "after its first 1 objects"),
        (b'[{"id": 1}, 2, {"id": 3}]', "after its first 1 objects"),
        (b"\n<!DOCTYPE html>\n<title>Sign in</title>\n<p>a\n<p>b", "web page"),
        ("<table><tr><td>id</td></tr>\n</table>".encode("utf-16"), "web page"),
        (b"%PDF-1.7", "PDF"),
        (bytes(range(256)) * 9, "encoding"),
    ],
    ids=range(13),
)
def test_what_cannot_be_read_says_why(content, cause):
    with pytest.raises(mc.BadInput, match=cause):
        read(content)


@pytest.mark.parametrize(
    "content",
    [gzip.compress(b"id\n" + b"u\n" * 50_000), FORMS["xlsx"], zipped({"a": "u\n" * 50_000})],
    ids=["gzip", "xlsx", "zip"],
)
def test_the_size_limit_applies_after_decompression(content):
    assert len(content) < 10_000
    with pytest.raises(mc.LimitExceeded, match="10,000 bytes after decompression"):
        read(content, max_bytes=10_000)


def test_an_endless_line_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "ROW_BYTES", 1000)
    monkeypatch.setattr(input_file, "BLOCK_BYTES", 300)
    with pytest.raises(mc.LimitExceeded, match="one line"):
        read("id\n" + "x" * 2000)


@pytest.mark.parametrize(
    ("cell", "mark", "plain"),
    [
        ("1,234.50", ".", "1234.50"),
        ("1.234,50", ",", "1234.50"),
        ("1\u00a0234,5", ",", "1234.5"),
        ("1'234.5", ".", "1234.5"),
        ("12,34,567", ".", "1234567"),
        ("($5.25)", ".", "-5.25"),
        ("5,25 €", ",", "5.25"),
        ("5.25-", ".", "-5.25"),
        ("−.5", ".", "-0.5"),
        ("1.5E+03", ".", "1.5E+03"),
        ("1,23", ".", None),
        ("18-24", ".", None),
        ("65+", ".", None),
    ],
)
def test_spellings_of_numbers(cell, mark, plain):
    assert numbers.plain(pl.Series([cell, None]), mark).to_list() == [plain, None]


@pytest.mark.parametrize(
    ("cell", "order", "iso"),
    [
        ("31/01/2026", "dmy", "2026-01-31"),
        ("1/31/26", "mdy", "2026-01-31"),
        ("31.01.65", "dmy", "1965-01-31"),
        ("2026/1/31", "mdy", "2026-01-31"),
        ("31-Jan-2026", "mdy", "2026-01-31"),
        ("Saturday, January 31st, 2026", "dmy", "2026-01-31"),
        ("1/31/2026 12:05 AM", "mdy", "2026-01-31T00:05:00"),
        ("1/31/2026 1:05:09 PM", "mdy", "2026-01-31T13:05:09"),
        ("2026-01-31 10:20:30 -0500", "dmy", "2026-01-31T10:20:30-05:00"),
        ("2026-01-31 10:20:30.5 UTC", "dmy", "2026-01-31T10:20:30.5Z"),
        ("31/01/2026", "mdy", None),
        ("2026-02-30", "dmy", None),
        ("2026-01-31 25:00", "dmy", None),
        ("1.2.10", "dmy", None),
    ],
)
def test_spellings_of_dates(cell, order, iso):
    assert dates.iso(pl.Series([cell, None]), order).to_list() == [iso, None]


@pytest.mark.parametrize(
    ("text", "entries", "column"),
    [
        ("\ufeffu1\r\nu2\r\n", ["u1", "u2"], None),
        ("anna\nbob", ["anna", "bob"], None),
        ("Customer ID\n007\n\n'+44", ["007", "+44"], "Customer ID"),
        ("email@example.com\nb@example.com", ["email@example.com", "b@example.com"], None),
        ("a@example.com, b@example.com", ["a@example.com", "b@example.com"], None),
        ("Ada,a@example.com\nBob,b@example.com", ["a@example.com", "b@example.com"], None),
        ("Opt-outs\n\nName;Email\nAda;a@example.com\nBob;", ["a@example.com"], "Email"),
        ("a@x.org; c@x.org\nb@x.org", ["a@x.org", "c@x.org", "b@x.org"], None),
        ("Ann <a@x.org>\nb@x.org\nLi, Cy <c@x.org>", ["a@x.org", "b@x.org", "c@x.org"], None),
        ('b@x.org, "Li; Cy" <c@x.org>,<d@x.org>;', ["b@x.org", "c@x.org", "d@x.org"], None),
        ("'a@x.org' <a@x.org>; Phone <b@x.org>", ["a@x.org", "b@x.org"], None),
        ("City,Email\nOslo,Ann <a@x.org>", ["a@x.org"], "Email"),
        ("1.0\n2.0", ["1", "2"], None),
        ("id\n", [], None),
        (" \n", [], None),
    ],
)
def test_list_entries_are_read_with_or_without_a_header(text, entries, column):
    found = sources.read_entries(text.encode())
    assert (found.values.to_list(), found.columns) == (entries, [column] if column else [])


def test_list_entries_account_for_every_row():
    text = b"id,phone\n1,+442079460123\n9.0072E+15,\n,+442079460124\n"
    by_id, by_phone = (sources.read_entries(text, match_on=field) for field in ("id", "Mobile"))
    assert (by_id.values.to_list(), by_id.blank, [line for line, _ in by_id.rejected]) == (["1"], 1, [3])
    assert len(by_phone.values) == 2
    with pytest.raises(sources.Question, match="Which columns hold the entries"):
        sources.read_entries(b"a,b\nc,d\n")


def test_a_list_is_not_inflated_beyond_its_limit():
    packed = gzip.compress(b"u1\n" * 1000)
    assert len(sources.read_entries(packed, max_bytes=3000).values) == 1000
    with pytest.raises(mc.LimitExceeded, match="2,999 bytes"):
        sources.read_entries(packed, max_bytes=2999)


def test_the_first_accent_decides_the_encoding_however_late(monkeypatch):
    monkeypatch.setattr(input_file, "BLOCK_BYTES", 1 << 16)
    text = "id\n" + "plain\n" * 200_000 + "Muñoz\n"
    for encoding in "utf-8", "cp1252":
        found = sources.read_entries(text.encode(encoding))
        assert (found.values[-1], len(found.notes)) == ("Muñoz", encoding == "cp1252")


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("Иван Петров", "cp1251"),
        ("Μαρία", "cp1253"),
        ("Małgorzata Dąbrowska", "cp1250"),
        ("Jiří Dvořák", "cp1250"),
        ("Barış Yıldız", "cp1254"),
        ("山田太郎", "cp932"),
        ("王小明", "gb18030"),
    ],
)
def test_another_code_page_asks(names, encoding):
    text = f"id,name\nu1,{names}\n".encode(encoding)
    with pytest.raises(sources.Question, match="Which encoding") as asked:
        read(text)
    assert encoding in asked.value.choices
    assert read(text, encoding=encoding)[1] == [("u1", names)]
    assert sources.read_entries(text).values.to_list() == ["u1"]
    with pytest.raises(mc.BadInput, match="Save it as UTF-8"):
        sources.read_entries(text, columns=["name"])


@pytest.mark.parametrize(
    "names",
    ["Muñoz", "Conceição", "Søren Æbelø", "Jääskeläinen", "créée", "Þórður", "£5 «été»", "Forlì, 3 m³"],
)
def test_western_european_text_does_not_ask(names):
    assert read(f'id,name\nu1,"{names}"\n'.encode("cp1252"))[1] == [("u1", names)]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("long", [0, 200])
def test_rows_keep_their_lines_wherever_the_parser_takes_a_step(monkeypatch, end, long):
    lines = [f"u{n},Oslo" + ",odd" * (n % 7 == 0) if n % 5 else "" for n in range(1, 300)]
    text = end.join(["id,city", *lines, "last,Rome" + "o" * long]).encode()
    expected = read(text)
    assert list(expected[2])[:3] == [8, 15, 22]
    for step in range(40, 60):
        monkeypatch.setattr(delimited, "_STEP_BYTES", step)
        assert read(text) == expected
