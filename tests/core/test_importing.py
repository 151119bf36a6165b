import csv
import gzip
import io
import json
import os
import random
import threading
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import polars as pl
import pytest

import meeseeks_core as mc
from meeseeks_core import sources
from meeseeks_core.sources.guessing import dates, numbers
from meeseeks_core.sources.importing import spilling
from meeseeks_core.sources.readers import input_file

PUBLIC_DATA = Path(__file__).parents[3] / "shared" / "data"
needs_public_data = pytest.mark.skipif(not PUBLIC_DATA.exists(), reason="The public data is not here.")

ORDERS = """Customer ID,SKU,Date,Quantity,Price,Status
a,tea,2026-01-05 10:00,2,3.50,paid
b,tea,2026-01-06 10:00,1,3.50,Paid
a,cup,2026-01-05 10:00,1,10,paid
b,tea,2026-01-09 10:00,-1,3.50,refunded
a,tea,2026-01-05 10:00,1,3.50,paid
c,tea,soon,1,3.50,paid
"""
AS_EVENTS = {"orders": {"value": "SKU", "time": "Date", "amount": ["Quantity", "Price"]}}


@pytest.fixture
def db(connect):
    return connect()


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(input_file, "BLOCK_BYTES", 200)


def load(db, text, **options):
    report = db.import_file(text.encode(), **options)
    assert report.read == report.created + report.updated + report.merged + report.skipped + report.rejected
    return report


def exists(db):
    try:
        return db.count() >= 0
    except mc.UnknownDataset:
        return False


def counts(report):
    return report.created, report.updated, report.merged, report.skipped, report.rejected


def members(db, query=None):
    return set(db.ids(query))


def column(heading, cells, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [["id", heading], *([f"u{n}", c] for n, c in enumerate(cells))]
    )
    return text.getvalue()


def proposed(heading, cells):
    return sources.preview(column(heading, cells).encode(), mc.Spec()).columns[heading]


def test_leading_zeros_are_kept(db):
    load(db, 'id,zip\n007,"00420"\n7,420\n')
    assert (db.count(), members(db, "zip = 00420")) == (2, {"007"})


def test_a_file_from_excel_is_read_from_its_path(db, tmp_path):
    path = tmp_path / "people [1].xlsx"
    path.write_bytes(b'\xef\xbb\xbfid;city\r\nu1;"Bonn; Beuel"\r\n')
    db.import_file(str(path))
    assert db.fetch("u1") == {"id": "u1", "city": "Bonn; Beuel"}


@pytest.mark.parametrize(
    ("heading", "cells", "kind"),
    [
        ("spend", ["1", "2.5", " ", "NULL", "-3"], "number"),
        ("spend", ["$1,200.50", "$3"], "number"),
        ("spend", ["$1", "€3"], "category"),
        ("spend", ["1", "2", "NA"], "category"),
        ("senior", ["0", "1", "1"], "category"),
        ("store", ["012", "13"], "category"),
        ("card", ["1234567890123456", "1"], "category"),
        ("Postal Code", ["10001", "94110"], "category"),
        ("Last IP", ["192.168.100.200", "172.217.169.110"], "category"),
        ("origin", ["192.168.100.200", "172.217.169.110"], "category"),
        ("origin", ["192.168.001.010", "10.100.200.000"], "category"),
        ("revenue", ["1.200.000.000", "2.000.000.000"], "number"),
        ("revenue", ["1.200.100.150", "2.750.100.150"], "number"),
        ("contact", ["Ann <a@example.com>", "Bo Li <b@example.com>"], "email"),
        ("Mobile", ["2079460123", "2079460124"], "phone"),
        ("contact", ["+442079460123", "+442079460124"], "phone"),
        ("PhoneService", ["Yes", "No"], "category"),
        ("contact", ["a@example.com", "b@example.com"], "email"),
        ("joined", ["2026-01-31", "2026-02-01T10:00:00Z"], "date"),
        ("joined", ["31/01/2026", "01/31/2026"], "category"),
        ("Order date", ["46053", "46054.5"], "date"),
        ("Spend to date", ["46053", "46054.5"], "number"),
        ("share", ["0.5", "#DIV/0!", "NaN"], "number"),
        ("Tags", ["vip"], "tags"),
        ("likes", ["a;b", "b;c", "a;c", "a", "b;a;c"], "tags"),
        ("likes", ['["a", "b"]', "[]"], "tags"),
        ("city", [f"Town {n}, State {n % 5}" for n in range(200)], "category"),
        ("Name", [f"{a}, {b}" for a in "ABCD" for b in "EFGH"], "text"),
        ("Billing address", ["1 Main St"], "text"),
        (
            "why",
            [f"I have been a customer for {n} years and I would like to say so" for n in range(5)],
            "text",
        ),
        ("plan", ["gold"], "category"),
    ],
)
def test_kinds_are_inferred(heading, cells, kind):
    assert proposed(heading, cells).kind == kind


def test_tags_are_found_in_a_vocabulary_larger_than_the_file():
    draw = random.Random(1)
    cells = ["|".join(f"k{int(200_000 ** draw.random())}" for _ in range(15)) for _ in range(500)]
    assert (proposed("keywords", cells).kind, proposed("keywords", cells).separator) == ("tags", "|")


def test_personal_fields_and_roles_are_proposed(db):
    rows = "".join(f"u{n},Ada,Byron,a{n}@example.com,0{n % 3},GB,t{n},gold\n" for n in range(30))
    load(db, "id,First Name,Surname,Email,ZIP,Country,token,plan\n" + rows)
    assert {field.name for field in db.spec.fields if field.personal} == {
        "First Name",
        "Surname",
        "Email",
        "token",
    }
    roles = [field.role for field in db.spec.fields if field.role]
    assert roles == ["first_name", "last_name", "postcode", "country"]


def test_kinds_can_be_chosen_and_columns_renamed_or_ignored(db):
    kinds = {"LIKES": {"separator": "|"}, "tier": {"kind": "number", "name": "level"}, "secret": "ignore"}
    report = load(
        db, 'id,likes,tier,secret\nu1,golf|ski,3,x\nu2,"skiing, nordic",4,y\nu3,,top,z\n', kinds=kinds
    )
    assert list(report.rejections) == [(4, '"top" in "tier" is not a number.')]
    assert db.fetch("u2") == {"id": "u2", "likes": ["skiing, nordic"], "level": 4}
    assert members(db, "likes = ski") == {"u1"}
    with pytest.raises(mc.BadInput, match="cannot make it a category"):
        load(db, "id,level\nu1,1\n", kinds={"level": "category"})


def test_a_later_file_can_separate_tags_differently(db):
    load(db, "id,Tags\nu1,a|b\n")
    load(db, "id,tags\nu2,a; b\nu3,a\nu4,b\n")
    assert members(db, "tags has all (a, b)") == {"u1", "u2"}


def test_commas_that_may_be_inside_a_fields_values_are_asked_about(db):
    load(db, 'id,Tags\nu1,"Paris, France|Rome"\n')
    later = 'id,Tags\nu2,"Paris, France"\nu3,Paris\nu4,France\n'
    with pytest.raises(mc.BadInput, match=r'Commas in "Tags" .* --separator'):
        load(db, later)
    assert db.count() == 1
    load(db, later, kinds={"Tags": {"separator": "|"}})
    assert members(db, 'tags = "Paris, France"') == {"u1", "u2"}


@pytest.mark.parametrize(
    ("first", "last", "kind", "stored"),
    [
        ("12", "twelve", "category", "12"),
        ("12", "012", "category", "12"),
        ("1", "2", "number", 1),
        ("", "2.5", "number", None),
        ("01/02/2026", "01/13/2026", "date", date(2026, 1, 2)),
        ("1.234", "1,5", "number", 1234),
    ],
)
def test_the_last_row_can_change_how_the_first_is_read(db, small_batches, first, last, kind, stored):
    rejected = io.BytesIO()
    report = load(db, column("x", [first] * 60 + [last]).replace("u1,", "9.1E+15,"), rejected_to=rejected)
    assert (report.kinds, counts(report)) == ({"x": kind}, (60, 0, 0, 0, 1))
    assert db.fetch("u0").get("x") == stored
    assert len(rejected.getvalue().splitlines()) == 2


def test_the_report_says_why_a_column_is_not_a_number(db):
    assert 'mostly numbers, but "lots" on line 4 is not one' in str(load(db, column("x", ["1", "2", "lots"])))


@pytest.mark.parametrize(
    ("text", "option", "answer", "stored"),
    [
        (column("x", ["01/02/2026"]), "date_order", "dmy", date(2026, 2, 1)),
        (column("x", ["01.02.2026"]), "date_order", "mdy", date(2026, 1, 2)),
        (column("x", ["1.234"], ";"), "decimal", ",", 1234),
        (column("x", ["1,234"], "\t"), "decimal", ",", 1.234),
    ],
)
def test_an_ambiguous_column_asks_and_writes_nothing(db, text, option, answer, stored):
    with pytest.raises(sources.Question, match=f"{option}=") as asked:
        load(db, text)
    assert (asked.value.option, exists(db)) == (option, False)
    load(db, text, **{option: answer})
    assert db.fetch("u0")["x"] == stored


def test_one_column_settles_another(db):
    load(db, "id;a;b;c;d\nu1;29,85;1.234;31/01/2026;01/02/2026\n")
    assert list(db.fetch("u1").values()) == ["u1", 29.85, 1234, date(2026, 1, 31), date(2026, 2, 1)]


def test_numbers_are_dates_where_the_field_is_one(connect):
    db = connect({"x": "date"})
    load(db, column("X", ["46053", "20260131", "1769817600"]))
    assert db.count("x = 2026-01-31") == 3


@pytest.mark.parametrize(
    ("text", "chosen"),
    [
        ("Email,customerID,store_id\na@example.com,1,9\n", "customerID"),
        ("Order ID,E-mail\n1,a@example.com\n", "E-mail"),
        ("handle,city\nada,Oslo\nbob,Oslo\n", "handle"),
        ("handle,city\nada,Oslo\nbob,Rome\n", None),
        ("spend,city\n1.5,Oslo\n2.5,Oslo\n", None),
        ("user_id,customer_id\n1,2\n", None),
    ],
)
def test_the_id_column_is_the_one_that_is_plainly_it(db, text, chosen):
    if chosen:
        assert load(db, text).id_column == chosen
    else:
        with pytest.raises(sources.Question, match="id_column"):
            load(db, text)


def test_a_column_that_stops_being_unique_is_not_the_id(db, small_batches):
    with pytest.raises(sources.Question, match="id_column"):
        load(db, "handle,city\n" + "".join(f"h{n % 70},Oslo\n" for n in range(71)))


def test_rows_can_be_numbered(db, small_batches):
    load(db, "id,city\n" + "x,Oslo\n" * 50 + "x,Rome\n", number_rows=True)
    assert db.fetch("51") == {"id": "51", "id in file": "x", "city": "Rome"}


def test_addresses_as_ids_ignore_case(db):
    report = load(db, "Email,plan\nAda@example.com,gold\nada@example.com,gold\n")
    assert (counts(report), db.spec.id_kind) == ((1, 0, 1, 0, 0), "email")


def test_spreadsheet_marks_are_dropped_and_reported(db):
    report = load(db, "id,note\n1.0,'=1+1\n2.0,'tis\n")
    assert [db.fetch(each)["note"] for each in "12"] == ["=1+1", "'tis"]
    assert len(report.notes) == 2


def test_point_zero_stays_unless_every_id_has_it(db, small_batches):
    load(db, "id\n" + "".join(f"{n}.0\n" for n in range(80)) + "1.5\n")
    assert db.fetch("1.0")


def test_other_tools_habits_and_odd_headings_are_understood(db):
    load(db, 'id,Tags,*,^a$\nu1,"""VIP"",""a, b""",="00420",x\n')
    assert db.fetch("u1") == {"id": "u1", "Tags": ["VIP", "a, b"], "*": "00420", "^a$": "x"}


def test_missing_markers(db):
    load(db, column("x", ["none", "NA", "N/A", "?", "NULL"]), missing=["?"])
    assert members(db, "x is set") == {"u0", "u1"}
    load(db, column("x", ["NULL"]), standard_missing=False)
    assert members(db, "x = NULL") == {"u0"}


def test_rejected_rows_are_accounted_for_and_safe_in_a_spreadsheet(db):
    text = f"id,city\nu1,Oslo\n,=2+3\n9.0072E+15,Rome\nu4\n{'x' * 600},Bonn\nid,city\nTotal,5\n"
    rejected = io.BytesIO()
    report = load(db, text, rejected_to=rejected)
    reasons = dict(report.rejections)
    for line, cause in {3: "no ID", 4: "has rounded", 5: "has 1", 6: "512", 7: "header", 8: "totals"}.items():
        assert cause in reasons.pop(line)
    rows = list(csv.reader(io.StringIO(rejected.getvalue().decode("utf-8-sig"))))
    assert (rows[0], rows[1][::3], len(rows)) == (["Line", "Reason", "id", "city"], ["3", "'=2+3"], 7)
    assert (reasons, members(db)) == ({}, {"u1"})


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("id,city\n", {}, "no rows"),
        ("id,city\n,Oslo\n", {}, "Set id_column"),
        ("id,city\n,Oslo\n", {"id_column": "id"}, "Line 2: The row has no ID"),
        ("id,city\nu1,Oslo\n", {"where": "city = Rome"}, "skipped 1 of 1"),
        ("id,city\nu1,Oslo\n", {"where": "city > x"}, "cannot test"),
        ("id,city\nu1,Oslo\n", {"id_column": "cty"}, 'Did you mean "city"'),
        ("id,city\nu1,Oslo\n", {"blank": "keep"}, 'Did you mean "blanks"'),
        ("id,city\nu1,Oslo\n", {"blanks": "yes"}, "'keep' or 'clear'"),
        ("id,city\nu1,Oslo\n", {"kinds": {"city": "place"}}, "needs a kind"),
        ("id,city\nu1,Oslo\n", {"events": {"x": {"value": "city"}}}, "need a time"),
    ],
)
def test_an_import_of_nobody_is_an_error(db, text, options, cause):
    with pytest.raises(mc.BadInput, match=cause):
        load(db, text, **options)
    assert not exists(db)


@pytest.mark.parametrize(("blanks", "city"), [("keep", "Oslo"), ("clear", None)])
def test_blank_cells_that_meet_stored_values_ask(db, blanks, city):
    load(db, "id,city,plan\nu1,Oslo,gold\nu2,,free\n")
    with pytest.raises(sources.Question, match=r"1 blank cell.*blanks='keep'"):
        load(db, "ID,CITY\nu1,\nu2,\nu3,\n")
    assert counts(load(db, "ID,CITY\nu1,\nu2,\nu3,\n", blanks=blanks)) == (1, 2, 0, 0, 0)
    assert (db.fetch("u1").get("city"), db.fetch("u1")["plan"]) == (city, "gold")


def test_the_last_row_wins_however_far_apart(db, small_batches):
    report = load(db, column("plan", ["free"] * 100) + "u0,gold\n")
    assert (counts(report), members(db, "plan = gold")) == ((100, 0, 1, 0, 0), {"u0"})


def test_order_lines_ask(db):
    with pytest.raises(sources.Question, match=r"events=.*last_row_wins=True"):
        load(db, ORDERS)
    assert counts(load(db, ORDERS, last_row_wins=True)) == (3, 0, 3, 0, 0)


def test_order_lines_become_events_and_never_count_twice(db, small_batches, monkeypatch):
    monkeypatch.setattr(spilling, "GROUP_ROWS", 2)
    load(db, "id,Status\na,vip\n")
    for expected in [(1, 1, 3, 0, 1), (0, 2, 3, 0, 1)]:
        report = load(db, ORDERS, events=AS_EVENTS)
        assert counts(report) == expected
        at = datetime(2026, 1, 5, 10, tzinfo=UTC)
        assert sorted(db.fetch("a")["orders"]) == [("cup", at, 10), ("tea", at, 10.5)]
    assert db.fetch("a")["Status"] == "vip"
    assert "negative amount: 1" in report.warnings[0]


@pytest.mark.parametrize(
    ("where", "skipped", "rejected"),
    [
        ("Quantity > 0", 1, 1),
        ("status = PAID and SKU != cup", 2, 1),
        ("Price = 3.5 or SKU starts with x", 1, 1),
        ("Date between 2026-01-05 and 2026-01-06", 1, 1),
        ("`Customer ID` in (a, b)", 1, 0),
    ],
)
def test_a_row_filter_skips_rows(db, where, skipped, rejected):
    report = load(db, ORDERS, events=AS_EVENTS, where=where)
    assert (report.skipped, report.rejected) == (skipped, rejected)


def test_people_can_be_found_by_email(db):
    load(db, "id,Email\nu1,ada@example.com\nu2,both@example.com\nu3,both@example.com\n")
    text = "E-mail address,plan\nADA@example.com,gold\nboth@example.com,gold\nnew@example.com,gold\n"
    with pytest.raises(sources.Question, match="match_on='Email'"):
        load(db, text)
    report = load(db, text, match_on="email")
    assert [reason.split()[0] for _, reason in report.rejections] == ["Several", "Nobody"]
    assert db.fetch("u1") == {"id": "u1", "Email": "ada@example.com", "plan": "gold"}
    assert db.count() == 3


def test_replace_removes_only_the_people_absent_from_the_file(db):
    load(db, "id,spend,plan\na,1,gold\nb,2,gold\nc,3,gold\n")
    db.save_list("opted out", ["a"])
    text = "id,spend\na,5\nb,oops\nd,6\ne,oops\n"
    assert load(db, text, replace=True, dry_run=True).removed == 1
    with pytest.raises(mc.BadInput, match="more than the 0 agreed"):
        load(db, text, replace=True, remove_at_most=0)
    assert members(db) == {"a", "b", "c"}
    assert counts(load(db, text, replace=True)) == (1, 1, 0, 0, 2)
    assert (members(db), members(db, "plan = gold")) == ({"a", "b", "d"}, {"a", "b"})
    assert members(db, 'not list "opted out"') == {"b", "d"}


def test_a_file_that_matches_nobody_is_pointed_out(db):
    assert load(db, "id\na\n").warnings == ()
    assert "matches nobody" in load(db, "id\nb\n").warnings[0]


def test_progress_is_reported_and_can_cancel(db, small_batches):
    text, seen = column("x", ["a"] * 100), []

    def stop(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        load(db, text, progress=stop)
    assert not exists(db)
    load(db, text, progress=lambda *step: seen.append(step))
    assert (len(seen) > 2, seen == sorted(seen), seen[-1]) == (True, True, (len(text), len(text)))


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("same_spec", [True, False])
def test_an_export_imports_again_to_the_same_data(connect, form, same_spec):
    spec = {"city": "category", "Tags": "tags", "spend": "number", "joined": "date", "seen": "date"}
    spec |= {"orders": "events", "email": "email", "phone": "phone", "note": "text"}
    at = datetime(2026, 3, 1, 23, 30, 5, tzinfo=UTC)
    first = {
        "city": "=2+3",
        "Tags": ["golf", "skiing, nordic"],
        "spend": -0.1 - 0.2,
        "joined": at.date(),
        "seen": at,
    }
    first |= {"orders": [('t"ea', at, 3.5), ("cup", at)], "phone": "+44 20 7946 0123", "note": 'a\n"b", c'}
    profiles = [first | {"id": "007"}, {"id": "@b", "Tags": ["ski"], "email": "B@example.com"}, {"id": "-c"}]
    original = connect(spec, time_zone="Asia/Tokyo")
    original.index_many(profiles)
    file = io.BytesIO()
    with original.snapshot() as view:
        mc.export(view, None, file, format=form, fields=list(spec))
    copy = connect(spec if same_spec else None, dataset="copy", time_zone="Asia/Tokyo")
    assert copy.import_file(file.getvalue()).kinds == spec
    assert [copy.fetch(each["id"]) for each in profiles] == [original.fetch(each["id"]) for each in profiles]


@needs_public_data
@pytest.mark.parametrize(
    ("name", "options", "reading"),
    [
        ("Telco-Customer-Churn.csv", {}, "header=true"),
        ("bank-additional.csv", {"number_rows": True}, "header=true, delim=';'"),
        ("adult.data", {"number_rows": True, "header": False, "missing": ["?"]}, "header=false, delim=','"),
    ],
)
def test_public_files_agree_with_duckdb(db, name, options, reading):
    report = db.import_file(PUBLIC_DATA / name, **options)
    peer = duckdb.connect()
    peer.sql(f"create table t as from read_csv('{PUBLIC_DATA / name}', all_varchar=true, {reading})")
    assert db.count() == report.read == peer.sql("select count(*) from t").fetchall()[0][0]
    headings = peer.table("t").columns[-len(report.columns) :]
    for heading, field in zip(headings, report.columns, strict=True):
        cells = f"""(select trim("{heading}") as v from t where trim("{heading}") not in ('', '?'))"""
        words = peer.sql(f"select count(*) from {cells} where try_cast(v as double) is null").fetchall()[0][0]
        assert field.kind == ("category" if words or heading == "SeniorCitizen" else "number")
        if field.kind == "category":
            expected = dict(peer.sql(f"select v, count(*) from {cells} group by v").fetchall())
            assert dict(db.breakdown(None, field.name, top=100)) == expected
            continue
        mean = round(peer.sql(f"select avg(v::double) from {cells}").fetchall()[0][0], 3)
        sql = f"select count_if(v::double < {mean}), count_if(v::double >= {mean}) from {cells}"
        queries = [mc.field(field.name) < mean, mc.field(field.name) >= mean]
        assert tuple(db.count_many(queries)) == peer.sql(sql).fetchall()[0]


@needs_public_data
def test_csv_spectrum_is_read_as_its_answers_say(connect):
    answers = sorted((PUBLIC_DATA / "csv-spectrum" / "json").glob("*.json"))
    assert len(answers) == 12
    for answer in answers:
        path, expected = answer.parents[1] / "csvs" / f"{answer.stem}.csv", json.loads(answer.read_text())
        db = connect(dataset=answer.stem)
        kinds = dict.fromkeys(sources.open_table(path, sources.Options()).columns, "text")
        db.import_file(path, number_rows=True, kinds=kinds)
        if answer.stem != "location_coordinates":  # whose answer is wrong at its source
            rows = [{"id": str(n)} | {k: v for k, v in row.items() if v} for n, row in enumerate(expected, 1)]
            assert [db.fetch(each) for each in sorted(db.ids(None))] == rows


def test_of_two_columns_headed_like_an_id_the_unique_one_is_it(db):
    assert load(db, "account_id,user_id\n5,1\n5,2\n").id_column == "user_id"


@pytest.mark.parametrize("heading", ["Phone 1 - Value", "Telephone Nr", "mobile_num"])
def test_phones_are_no_numbers_under_their_usual_headings(heading):
    assert proposed(heading, ["2125551234", "2125551235"]).kind == "phone"


def test_the_points_of_a_code_do_not_decide_how_numbers_are_written(db):
    load(db, "id,origin,phone,weight\na,192.168.100.200,612.345.678,1.250\n")
    assert db.fetch("a") == {"id": "a", "origin": "192.168.100.200", "phone": "612.345.678", "weight": 1.25}


@pytest.mark.parametrize(("heading", "match_on"), [("id,Email\n1,", "Email"), ("Email\n", None)])
def test_an_address_matches_with_or_without_a_name(db, heading, match_on):
    load(db, f"{heading}a@x.org")
    load(db, f"{heading.replace('1', '2')}Bo <B@x.org>")
    pasted = sources.read_entries(b"Lee, Ann <A@x.org>; b@x.org; Cy <c@x.org>").values
    report = db.save_list("out", pasted, match_on=match_on)
    assert (report.matched, report.unknown, db.count("list out")) == (2, 1, 2)


def test_nobody_is_born_in_the_future(db):
    soon = date.today().year + 3
    load(db, f"id,Date of birth,renews\na,31/01/{soon % 100},31/01/{soon % 100}\nb,31/01/05,31/01/05\n")
    assert db.fetch("a") == {"id": "a", "Date of birth": date(soon - 100, 1, 31), "renews": date(soon, 1, 31)}
    assert db.fetch("b")["Date of birth"] == date(2005, 1, 31)


def test_options_survive_being_stored_as_json(db):
    events = {"orders": {"time": "Date", "amount": "Price"}}
    options = sources.Options.of(
        {"events": events, "kinds": {"SKU": "ignore"}, "missing": (-1,), "header": True}
    )
    stored = json.loads(json.dumps(options.to_json()))
    assert (sources.Options.of(stored), stored["version"]) == (options, 1)
    assert sources.Options().to_json() == {"version": 1}
    assert load(db, ORDERS, **stored).kinds == {"orders": "events"}
    with pytest.raises(mc.BadInput, match="version 2"):
        sources.Options.of(stored | {"version": 2})


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


def test_the_numbers_and_dates_of_parquet_are_never_parsed(db, monkeypatch):
    for module, name in (numbers, "plain"), (dates, "iso"):
        monkeypatch.setattr(module, name, None)
    at = datetime(2026, 3, 1, 23, 30, 5, tzinfo=UTC)
    person = {"id": 7, "spend": 1.234, "share": 0.1, "cost": Decimal("1.250"), "day": at.date(), "seen": at}
    codes = {"zip": 10001, "senior": 1, "card": 2**60 + 1, "phone": 2079460123}
    frame = pl.DataFrame([person | codes | {"age": -9}]).cast({"share": pl.Float32})
    report = db.import_file(parquet(frame), missing=[-9], where="spend > 1 and day = 2026-03-01")
    assert db.fetch("7") == person | {"id": "7", "cost": 1.25} | {name: str(n) for name, n in codes.items()}
    assert report.kinds["phone"] == "phone"


def test_several_files_are_one_import(db, tmp_path):
    (tmp_path / "a.csv").write_text(ORDERS)
    more = pl.read_csv(ORDERS.encode(), n_rows=1, try_parse_dates=True)
    report = db.import_file([tmp_path / "a.csv", io.BytesIO(parquet(more))], events=AS_EVENTS)
    assert (report.read, db.count("orders is set total = 27.5")) == (7, 1)
    assert list(report.rejections) == [(7, f'{tmp_path / "a.csv"}: "soon" in "Date" is not a date.')]
    with pytest.raises(mc.BadInput, match='only one has the column "city"'):
        db.import_file([b"id\na", b"id,city\nb,Oslo"])


def test_a_pipe_can_be_read_twice(db, small_batches, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    text = gzip.compress(column("x", ["1"] * 60 + ["one"]).encode())
    threading.Thread(target=pipe.write_bytes, args=[text]).start()
    assert (db.import_file(pipe).kinds, db.count()) == ({"x": "category"}, 61)
