"""The habits of real shops and mail tools. Each is read right, asked about, or stated in the report."""

import io
import json
from datetime import UTC, date, datetime

import polars as pl
import pytest

import meeseeks_core as mc
from meeseeks_core import sources
from meeseeks_core.sources.readers import input_file

LINES = """Name,Email,Financial Status,Accepts Marketing,Created at,\
Lineitem quantity,Lineitem price,Lineitem sku,Total,Id
#71,uma@example.org,paid,no,2026-04-01 09:00:00 +0200,3,4.00,PEN,32.00,901
#71,uma@example.org,,,2026-04-01 09:00:00 +0200,1,20.00,INK,,
#72,vic@example.org,voided,yes,2026-04-02 09:00:00 +0200,1,4.00,PEN,64.00,902
#72,,,,,1,60.00,DESK,,
#73,uma@example.org,paid,no,2026-04-08 09:00:00 +0200,1,7.00,PAD,9.00,903
#73,uma@example.org,,,2026-04-08 09:00:00 +0200,1,2.00,,,
"""
GUESTS = """Order,Customer No,Mail,Date,Total
1,{0},uma@example.org,2026-04-01,10
2,{0},vic@example.org,2026-04-02,20
3,{0},Wes@example.org,2026-04-03,30
4,52,xi@example.org,2026-04-04,40
5,52,xi@work.example.org,2026-04-05,50
"""
GERMAN = """Kunden-Nr.;Vorname;Nachname;Straße;Ort;Umsatz;Punkte
71;Uma;Falk;Allee 4;Ulm;1,50 €;12
72;Vic;Horn;Allee 5;Kiel;2,00 €;3.105
73;Wes;Korn;Allee 6;Jena;4,25 €;keine
"""


@pytest.fixture
def db(connect):
    return connect()


def load(db, text, **options):
    return db.import_file(text.encode(), **options)


def table(heading, cells):
    return pl.DataFrame({"id": [f"u{n}" for n in range(len(cells))], heading: cells}).write_csv()


def stored(db, field):
    return [db.fetch(each).get(field) for each in sorted(db.ids(None))]


def proposed(heading, cells):
    return sources.preview(table(heading, cells).encode(), mc.Spec()).columns[heading]


def asked(db, text, **options):
    with pytest.raises(sources.Question) as question:
        load(db, text, **options)
    return question.value.option, next(iter(question.value.choices))


@pytest.mark.parametrize(
    ("text", "person"),
    [
        (LINES, "Email"),
        ("id,Amount,Customer ID\npy_1,5,c1\npy_2,6,c2\n", "Customer ID"),
        ("ID,page,user_id\n1,a,7\n2,b,7\n3,a,7\n", "user_id"),
        ("id,email\n1,a@x.org\n,b@x.org\n,c@x.org\n", "email"),
    ],
)
def test_an_id_that_may_not_be_the_persons_asks(db, text, person):
    assert asked(db, text, preset=False) == ("id_column", person)


@pytest.mark.parametrize(
    ("text", "chosen"),
    [
        ("id,email\n,a@x.org\n,b@x.org\n", "email"),
        ("id,email,amount\n1,a@x.org,5\n2,b@x.org,6\n", "id"),
        ("id,account_id\n1,9\n2,9\n3,9\n", "id"),
        *((f"{each},x\n1,a\n2,b\n", each) for each in ["N° client", "Código do cliente", "Klantnummer"]),
    ],
)
def test_the_persons_id_is_found(db, text, chosen):
    assert load(db, text).id_column == chosen


@pytest.mark.parametrize("block", [330, 1000])
@pytest.mark.parametrize("amount", [["Lineitem quantity", "Lineitem price"], "Total"])
def test_later_lines_of_an_order_take_its_cells(db, monkeypatch, block, amount):
    monkeypatch.setattr(input_file, "BLOCK_BYTES", block)
    events = {"orders": {"value": "Lineitem sku", "time": "Created at", "amount": amount}}
    report = load(
        db, LINES, id_column="Email", events=events, where="`Financial Status` = paid and Total > 0"
    )
    assert (report.skipped, report.rejected, db.count()) == (2, 0, 1)
    assert db.count("orders is set exactly 2 times total = 41") == 1
    assert {each.value for each in db.event_breakdown(None, "orders")} == {"PEN", "INK", "PAD", None}
    assert 'Rows with the same "Name" are one order' in report.notes[0]
    assert 'Rows with no "Lineitem sku"' in report.warnings[0]


def test_the_last_line_of_an_order_does_not_wipe_consent(db):
    load(db, LINES, id_column="Email", last_row_wins=True)
    assert stored(db, "Accepts Marketing") == ["no", "yes"]


def test_an_orders_total_on_each_of_its_lines_counts_once(db):
    text = "Order Number,user id,Date,Order Total\n5,a,2026-04-01,30\n5,a,2026-04-01,30\n6,a,2026-04-02,30\n"
    load(db, text, events={"orders": {"time": "Date", "amount": "Order Total"}})
    assert db.count("orders is set total = 60") == 1


def test_two_people_with_the_same_order_number_share_nothing(db):
    load(db, "user id,Order number,consent\na,1,yes\nb,1,\n")
    assert stored(db, "consent") == ["yes", None]


@pytest.mark.parametrize("guest", ["0", "-1", "Guest", "9999"])
@pytest.mark.parametrize(("answer", "people"), [("email", 4), ("reject", 1), ("keep", 2)])
def test_an_id_that_guests_share_asks(db, guest, answer, people):
    text, events = GUESTS.format(guest), {"orders": {"time": "Date", "amount": "Total"}}
    assert asked(db, text, events=events) == ("guests", "email")
    load(db, text, events=events, guests=answer)
    assert (db.count(), db.count("orders is set total = 90")) == (people, 1)
    assert db.spec.id_kind == "text"


def test_guests_who_are_filtered_out_raise_no_question(db):
    assert load(db, GUESTS.format(0), events={"x": {"time": "Date"}}, where="`Customer No` != 0").created == 1


@pytest.mark.parametrize(
    ("heading", "hour"),
    [
        ("Paid (UTC)", 3),
        ("paid_utc", 3),
        ("Paid GMT+2", 1),
        ("Paid (Europe/Oslo)", 1),
        ("Paid EST", 7),
        ("Paid", 10),
    ],
)
def test_a_heading_can_name_the_zone_of_its_times(db, heading, hour):
    cells = ["2026-06-01 03:00:00", "2026-06-01", "2026-06-01T05:00:00Z"]
    report = load(db, table(heading, cells), time_zone="America/Los_Angeles")
    expected = [datetime(2026, 6, 1, hour, tzinfo=UTC), date(2026, 6, 1), datetime(2026, 6, 1, 5, tzinfo=UTC)]
    assert stored(db, heading) == expected
    assert len(report.notes) == (heading != "Paid")


def test_a_heading_names_the_zone_of_typed_times_too(db):
    file, at = io.BytesIO(), datetime(2026, 6, 1, 3)
    pl.DataFrame({"id": ["a"], "at_utc": [at], "at (CET)": [at]}).write_parquet(file)
    db.import_file(file.getvalue(), time_zone="Asia/Tokyo")
    assert [each.astimezone(UTC).hour for each in list(db.fetch("a").values())[1:]] == [3, 1]


@pytest.mark.parametrize(
    ("heading", "cells"),
    [("x", ["4.000 €", "75 €"]), ("x", ["EUR 4.125"]), ("x", ["4.500", "75"]), ("Umsatz", ["4.125"])],
)
def test_a_point_that_may_mark_thousands_asks(db, heading, cells):
    assert asked(db, table(heading, cells))[0] == "decimal"
    load(db, table(heading, cells), decimal=",")
    assert stored(db, heading)[0] >= 4000


def test_a_guessed_decimal_mark_is_stated(db):
    (note,) = load(db, table("weight", ["4.125"])).notes
    assert note.startswith('Read 4.125 and the like in "weight" with a decimal point')


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["62%", "0.5 %", "-3%", "0"], [62, 0.5, -3, 0]),
        (["CHF 1'200.50", "CHF -3", "4 CHF"], [1200.5, -3, 4]),
        (["R$ 1.200,50", "BRL 3"], [1200.5, 3]),
        (["USD 5", "$6", "US$7"], [5, 6, 7]),
        (["62%", "0.62"], None),
        (["USD 5", "EUR 5"], None),
        (["TOP 10", "TOP 20"], None),
    ],
)
def test_numbers_can_have_one_unit(db, cells, values):
    load(db, table("x", cells))
    assert stored(db, "x") == (values or cells)


def test_amounts_in_several_currencies_are_pointed_out(db):
    text = "user id,at,sum,Currency\na,2026-04-01,$5,usd\na,2026-04-02,€5,eur\n"
    report = load(db, text, events={"orders": {"time": "at", "amount": "sum"}})
    assert "mixes EUR and USD" in report.notes[0]
    assert "several currencies" in report.warnings[0]


def test_what_would_surprise_later_is_stated(db):
    events = {"orders": {"time": "at", "amount": ["n", "price"]}}
    (warning,) = load(db, "user id,at,n,price\na,2026-04-01,2,\na,2026-04-02,1,5\n", events=events).warnings
    assert warning == 'Rows with no "price": 1. They add nothing to totals.'


def test_a_typed_space_matches_a_no_break_one(db):
    assert load(db, table("city", ["San\u00a0Remo"])).notes == ()
    assert db.count('city = "San Remo"') == 1


def test_dates_as_people_and_other_languages_write_them(db):
    days = ["5. März 2026", "5 mars 2026", "5 de marzo de 2026", "5 de março de 2026", "05-mrt-2026"]
    days += ["giovedì 5 marzo 2026", "Do., 5. Mrz. 2026", "Thu, 5th of March 2026"]
    times = [
        "4pm",
        "4 P.M.",
        "4:00pm",
        "um 16:00 Uhr",
        "à 16h00",
        "11:00:00 EST",
        "18:00 CEST",
        "17:00 GMT+1",
    ]
    blanks = ["00/00/0000", "0000-00-00 00:00:00"]
    report = load(
        db, table("x", [*days, *(f"5 Mar 2026 {each}" for each in times), *blanks, "1er août 2026"])
    )
    found = [db.fetch(f"u{n}").get("x") for n in range(report.read)]
    at = datetime(2026, 3, 5, 16, tzinfo=UTC)
    assert found == [*[date(2026, 3, 5)] * 8, *[at] * 8, None, None, date(2026, 8, 1)]
    assert "CEST as UTC+02:00" in report.notes[0]


@pytest.mark.parametrize("cell", ["Room 1-2-2026", "5 Mar 2026 10:00 IST", "5 Main 2026", "5 Mar 2026 13pm"])
def test_what_is_nearly_a_date_is_none(cell):
    assert proposed("x", [cell]).kind == "category"


def test_every_spelling_of_yes_and_no_matches_the_others(db):
    spellings = ["True", "Y", "1", "ja", "NO", "0", "FALSE"]
    load(db, table("consent", spellings[:5]))
    load(db, table("consent", spellings))
    assert db.count_many(["consent = no", "consent = false", "consent = yes", "consent != 1"]) == [3, 3, 4, 3]
    assert stored(db, "consent") == spellings


def test_a_field_with_other_values_keeps_its_spellings_apart(db):
    load(db, table("nation", ["NO", "0", "SE"]))
    assert db.count("nation = no") == 1


def test_rounded_phones_are_reported_and_not_stored(db):
    report = load(db, table("Handy", ["4.91511E+12", "4915112345678.0", "4,91512E+12"]))
    assert (report.kinds, stored(db, "Handy")) == ({"Handy": "phone"}, [None, "4915112345678", None])
    assert "as in 4.47701E+11: 2" in report.warnings[0]


@pytest.mark.parametrize("between", [" ::: ", "; ", ",", "\n"])
def test_several_addresses_in_a_cell_each_get_a_field(db, between):
    emails = [f"uma@x.org{between}Uma F <u@y.org>", "vic@x.org"]
    phones = [f"+47 22 00 00 01{between}+47 22 00 00 02", "22/00/00/03"]
    cells = {"Groups": ["Choir ::: Board", "Choir"], "E-mail 1 - Value": emails, "Phone": phones}
    load(db, pl.DataFrame(cells).write_csv())
    assert db.count("Groups = Choir") == 2
    assert list(db.fetch("uma@x.org").values())[2:] == [
        "Uma F <u@y.org>",
        "+47 22 00 00 01",
        "+47 22 00 00 02",
    ]
    assert [field.kind for field in db.spec.fields] == ["tags", "email", "phone", "phone"]


@pytest.mark.parametrize("spell", [json.dumps, repr])
def test_the_keys_of_objects_become_fields_however_late(db, monkeypatch, spell):
    monkeypatch.setattr(input_file, "BLOCK_BYTES", 500)
    last = {"tier": "b", "id": 7, "home": {"zone": "N1"}, "pets": ["cat"], "visits": 2}
    report = load(db, table("traits", [*[spell({"tier": "a"})] * 40, spell(last), "{oops"]))
    expected = {"tier": "b", "traits id": "7", "home zone": "N1", "pets": ["cat"], "visits": 2}
    assert db.fetch("u40") == {"id": "u40"} | expected
    assert (db.count("tier = a"), [line for line, _ in report.rejections]) == (40, [43])


@pytest.mark.parametrize(
    "options", [{"kinds": {"Traits": {"personal": True}}}, {"where": "traits contains a"}]
)
def test_objects_stay_whole_in_a_column_that_the_options_name(db, options):
    load(db, table("traits", ['{"a": 1}']), **options)
    assert stored(db, "traits") == ['{"a": 1}']


def test_lists_as_pandas_saves_them_are_tags(db):
    load(db, table("x", ["['a', 'b, c']", "[]"]))
    assert stored(db, "x")[0] == ["a", "b, c"]


@pytest.mark.parametrize(
    "footer",
    [
        "Summe;;;;;7,75 €;\nErstellt am 3.4.2026;;;;;;",
        "Gesamt: 3;;;;;7,75 €;\n\nVertraulich;;;;;;",
        "Stand:;3.4.2026;;;;;\nSeite 1 von 1",
    ],
)
def test_totals_and_footers_are_no_people(db, footer):
    report = load(
        db, GERMAN.replace("73;", "Zwischensumme;;;;;3,50 €;\n73;") + footer, kinds={"Punkte": "number"}
    )
    assert (report.id_column, report.rejected, stored(db, "Punkte")) == ("Kunden-Nr.", 4, [12, 3105])
    assert [field.name for field in db.spec.fields if field.personal] == ["Vorname", "Nachname", "Straße"]


def test_people_whose_ids_are_words_are_no_footers(db):
    rows = ["Sum,Oslo", *(f"Uma {n},Oslo" for n in range(12)), "Vic Horn,"]
    assert load(db, "\n".join(["id,city", *rows])).created == 14


@pytest.mark.parametrize(
    ("heading", "kind", "role"),
    [
        *((each, "text", "first_name") for each in ["Prénom", "Nombre", "Voornaam"]),
        *((each, "text", "last_name") for each in ["Nom", "Apellidos", "Sobrenome", "Cognome", "Achternaam"]),
        *((each, "text", None) for each in ["Dirección", "Endereço", "Indirizzo", "Adresse de livraison"]),
        *((each, "category", None) for each in ["Imię", "Partner name"]),
    ],
)
def test_names_and_streets_are_personal_in_any_language(heading, kind, role):
    column = proposed(heading, ["Uma", "Vic"])
    assert (column.kind, column.role, column.personal) == (kind, role, True)


@pytest.mark.parametrize(
    ("heading", "cells"), [("Ville", ["Lyon", "Nice"]), ("x", ["Gold", "Gold", "Free", "Free"])]
)
def test_what_people_have_in_common_is_not_personal(heading, cells):
    assert not proposed(heading, cells).personal


@pytest.mark.parametrize("rows", [0, 20])
@pytest.mark.parametrize("after", ["", ",x"])
def test_an_inch_mark_does_not_close_a_stray_quote(db, rows, after):
    lines = ["id,item", 'u1,"lamp', *(f"u{n + 2},desk" for n in range(rows)), 'u99,screen 24"', "u100,pen"]
    with pytest.raises(mc.BadInput, match="line 2 opens a quote"):
        load(db, "".join(f"{line}{after}\n" for line in lines))


def test_a_cell_of_several_lines_with_commas_is_still_a_cell(db):
    assert load(db, 'id,address\nu1,"Flat 2\nElm Road, Leeds\nYorkshire, UK"\n').created == 1
