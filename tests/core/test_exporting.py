import csv
import hashlib
import io
import json
from datetime import UTC, datetime

import polars as pl
import pytest

import meeseeks_core as mc

FORMULAS = ["=2+3", "+2+3", "-2+3", "@A1"]
ADDRESS = {
    "first": {"kind": "text", "role": "first_name"},
    "last": {"kind": "text", "role": "last_name"},
    "zip": {"kind": "category", "role": "postcode"},
    "country": {"kind": "category", "role": "country"},
}


def export(db, query=None, **options):
    file = io.BytesIO()
    with db.snapshot() as view:
        written = mc.export(view, query, file, **options)
    return file.getvalue(), written


def table(content):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def sha(text):
    return hashlib.sha256(text.encode()).hexdigest()


def test_no_text_cell_is_a_formula_but_numbers_and_phones_stay(connect):
    db = connect({"=note": "text", "balance": "number"})
    db.index_many({"id": text, "=note": text, "balance": -5} for text in [*FORMULAS, "+4420794601"])
    content, written = export(db, fields=["=note", "balance"])
    header, *rows = table(content)
    assert header == ["id", "'=note", "balance"]
    assert sorted(rows) == sorted(
        [[f"'{text}", f"'{text}", "-5"] for text in FORMULAS] + [["+4420794601"] * 2 + ["-5"]]
    )
    assert written == mc.Written(rows=5, escaped=9)


@pytest.mark.parametrize("cell", ["\t=1", "\r=1", "  =1", "\n@x", "-", "+1\n=2", "-1, 2+A1"])
def test_white_space_does_not_hide_a_formula(cell):
    file = io.BytesIO()
    assert mc.write_csv([pl.DataFrame({"a": [cell, None]})], file) == 1
    assert table(file.getvalue())[1] == ["'" + cell]


def test_a_place_south_of_the_equator_is_no_formula(connect):
    db = connect({"home": "location"})
    db.index({"id": "a", "home": (-17.5, -179.25)})
    assert table(export(db, fields=["home"])[0])[1] == ["a", "-17.5, -179.25"]


def test_csv_tells_excel_its_encoding_and_keeps_quotes_and_newlines(connect):
    db = connect({"note": "text"})
    db.index({"id": "007", "note": 'Zoë said "hi",\nthen left'})
    content, _ = export(db, fields=["note"])
    assert content.startswith(b"\xef\xbb\xbfid,note\r\n")
    assert table(content)[1:] == [["007", 'Zoë said "hi",\nthen left']]


@pytest.mark.parametrize(("format", "read"), [("jsonl", pl.read_ndjson), ("parquet", pl.read_parquet)])
def test_data_formats_keep_values_exact(connect, format, read):
    db = connect({"note": "text"})
    db.index_many({"id": text, "note": text} for text in FORMULAS)
    content, written = export(db, format=format, fields=["note"])
    assert sorted(read(io.BytesIO(content)).rows()) == sorted((text, text) for text in FORMULAS)
    assert written.escaped == 0


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_an_export_imports_back_as_the_same_data(connect, tmp_path, format):
    spec = {
        "sports": {"kind": "tags", "separator": "|"},
        "orders": "events",
        "spend": "number",
        "seen": "date",
        "note": "text",
    }
    noon = datetime(2026, 5, 10, 12, 30, 5, tzinfo=UTC)
    db, copy = (connect(spec, dataset=name, time_zone="Asia/Tokyo") for name in ("people", "copy"))
    db.index_many(
        [
            {
                "id": "u1",
                "sports": ["golf", "ski"],
                "orders": [('a "b"', noon, -2.5), ("c", noon)],
                "spend": 1e-7,
            },
            {"id": "007", "sports": ["skiing, nordic"], "seen": noon, "spend": 2**53 - 1, "note": "=2+3"},
            {"id": "@u3"},
            {"id": "u4", "sports": ["this|that", "golf"]},
            {"id": "u5", "sports": ['["boxed"]']},
        ]
    )
    path = tmp_path / f"people.{format}"
    path.write_bytes(export(db, format=format, fields=list(spec))[0])
    copy.import_file(path)
    assert {id: copy.fetch(id) for id in copy.ids(None)} == {id: db.fetch(id) for id in db.ids(None)}


@pytest.mark.parametrize("format", mc.FORMATS)
def test_a_file_holds_all_that_was_counted_across_shards(connect, format):
    db = connect({"email": "email"}, shards=3)
    for batch in (range(3), range(3, 6), [6]):
        db.index_many({"id": f"u{n}", "email": f"u{n}@example.com"} for n in batch)
    for k, expected in [(None, 7), (5, 5), (20, 7)]:
        content, written = export(db, format=format, k=k)
        read = {"jsonl": pl.read_ndjson, "parquet": pl.read_parquet}.get(format, pl.read_csv)
        rows = read(io.BytesIO(content))
        assert written.rows == len(rows) == rows.n_unique() == expected


@pytest.mark.parametrize(
    ("format", "content"), [("csv", b"\xef\xbb\xbfid\r\n"), ("jsonl", b""), ("google", b"Email\n")]
)
def test_nobody_gives_a_file_with_no_rows(connect, format, content):
    assert export(connect({"email": "email"}), format=format) == (content, mc.Written(0, 0))


def test_a_sample_file_is_the_sample_in_its_order(connect):
    db = connect({"plan": "category"})
    db.index_many({"id": n} for n in range(100))
    lines = export(db, format="jsonl", k=10, seed=3)[0].splitlines()
    assert [json.loads(line)["id"] for line in lines] == db.sample(None, 10, seed=3)


VECTORS = {
    ("email", " Ada.Lovelace+promo@Gmail.com ", "google"): (
        "cd98a25152ad884b29e524ea5d3d8d35615ed0afbbc5ea3a6d4215572b0b2bde"
    ),
    ("email", " Ada.Lovelace+promo@Gmail.com ", "meta"): (
        "5a84cf942288a16d8cc8f65e226f8770b101cc2c1a5467e300985e4b6dabc4cb"
    ),
    ("email", "Ada.Lovelace+promo@Example.com", "google"): (
        "69bc28fdc7328b7ac9ef6eeb6a56fbebb41eced5866de0ea271375731fee2504"
    ),
    ("email", "Ada.Lovelace+promo@Example.com", "meta"): (
        "69bc28fdc7328b7ac9ef6eeb6a56fbebb41eced5866de0ea271375731fee2504"
    ),
    ("email", "Ada Lovelace <Ada.Lovelace+promo@Example.com>", "meta"): (
        "69bc28fdc7328b7ac9ef6eeb6a56fbebb41eced5866de0ea271375731fee2504"
    ),
    ("phone", "+44 20 7946 0123", "google"): (
        "13745d12e37fafef7863b39f53fe5e43f3861156b0bac7bb322b71efb9414ea9"
    ),
    ("phone", "+44 20 7946 0123", "meta"): (
        "9b48e488a39eabd0e13d5893897b88695cec8e22d254304d278a7008a0b2a439"
    ),
}


@pytest.mark.parametrize(("kind", "value", "format"), VECTORS)
def test_hash_vectors(connect, kind, value, format):
    db = connect({"contact": kind})
    db.index({"id": "u1", "contact": value})
    heading = kind.capitalize() if format == "google" else kind
    assert export(db, format=format)[0] == f"{heading}\n{VECTORS[kind, value, format]}\n".encode()


def test_addresses_follow_each_platforms_rules(connect):
    db = connect(ADDRESS)
    db.index(
        {
            "id": "u1",
            "first": " Dr. Zoë",
            "last": "O'Neil, Jr.",
            "zip": "SW1A 1AA",
            "country": "United Kingdom",
        }
    )
    assert table(export(db, format="google")[0]) == [
        ["First Name", "Last Name", "Country", "Zip"],
        [sha("zoë"), sha("o'neil"), "GB", "SW1A 1AA"],
    ]
    assert table(export(db, format="meta")[0]) == [
        ["fn", "ln", "zip", "country"],
        [sha("dr zoë"), sha("oneil jr"), sha("sw1a1"), sha("gb")],
    ]


def test_metas_postcodes_follow_the_persons_country(connect):
    cases = [("US", "94107-1234", "94107"), ("US", "941071234", "94107"), ("GB", "m11ae", "m11")]
    cases += [("GB", "N1", "n1"), ("PL", "00-950", "00950"), ("BR", "01310–100", "01310100")]
    db = connect(ADDRESS)
    for country, code, _ in cases:
        db.index({"id": code, "first": "A", "last": "B", "zip": code, "country": country})
    rows = table(export(db, format="meta")[0])[1:]
    assert sorted(row[2] for row in rows) == sorted(sha(hashed) for *_, hashed in cases)


def test_unusable_people_are_left_out_before_k_is_drawn(connect):
    db = connect({"email": "email", "phone": "phone", **ADDRESS})
    whole = {"first": "A", "last": "B", "zip": "=1+1", "country": "no"}
    unusable = [
        {},
        {"email": "nope"},
        {"phone": "12"},
        whole | {"country": "Atlantis"},
        whole | {"last": None},
    ]
    db.index_many({"id": n, **unusable[n % 5]} for n in range(50))
    db.index_many(
        [
            {"id": "a", "email": "=a@example.com", "phone": "12", "first": "Only"},
            {"id": "b", "email": "nope", "phone": "+442079460123"},
            {"id": "c", **whole},
        ]
    )
    assert sorted(table(export(db, format="google", k=3)[0])[1:]) == sorted(
        [
            [sha("=a@example.com"), "", "", "", "", ""],
            ["", sha("+442079460123"), "", "", "", ""],
            ["", "", sha("a"), sha("b"), "NO", "'=1+1"],
        ]
    )


def test_an_email_id_is_an_address_and_columns_repeat(connect):
    db = connect({"work": "email"}, id_kind="email")
    db.index_many([{"id": "Ada@Example.com", "work": "ada@example.org"}, {"id": "no address"}])
    assert table(export(db, format="meta")[0]) == [
        ["email", "email"],
        [sha("ada@example.com"), sha("ada@example.org")],
    ]


def test_the_datasets_country_completes_phones_and_addresses(connect):
    db = connect({"phone": "phone"} | {name: ADDRESS[name] for name in ("first", "last", "zip")})
    db.change_settings(country="GB")
    db.index({"id": "u1", "phone": "020 7946 0123", "first": "Miss", "last": "B", "zip": "N1"})
    assert table(export(db, format="google")[0])[1] == [
        sha("+442079460123"),
        sha("miss"),
        sha("b"),
        "GB",
        "N1",
    ]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"format": "google"}, "needs an email field"),
        ({"format": "parket"}, 'Did you mean "parquet"'),
        ({"fields": ["plam"]}, 'Did you mean "plan"'),
    ],
)
def test_what_cannot_be_written_is_refused(connect, options, reason):
    with pytest.raises(mc.BadInput, match=reason):
        export(connect({"plan": "category"}), **options)
