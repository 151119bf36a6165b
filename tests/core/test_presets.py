"""Known exports, proposals, consent columns, and fields that have been renamed, deleted or retyped."""

import pytest

import meeseeks_core as mc
from meeseeks_core import sources

SHOPIFY = """Name,Email,Financial Status,Accepts Marketing,Created at,Lineitem quantity,Lineitem name,Lineitem price,Id
#1,kai@example.com,paid,no,2026-04-01 09:00:00 +0200,2,Mug,4.00,91
#1,kai@example.com,,,2026-04-01 09:00:00 +0200,1,Pot,12.00,
#2,lea@example.com,paid,yes,2026-04-02 09:00:00 +0200,1,Mug,4.00,92
#3,lea@example.com,refunded,yes,2026-04-03 09:00:00 +0200,1,Urn,50.00,93
#3,lea@example.com,,,2026-04-03 09:00:00 +0200,1,Lid,5.00,
"""  # noqa: E501
KNOWN = {
    "Shopify order": (SHOPIFY, "orders is set total = 20 and orders is set at most 1 times"),
    "WooCommerce": (
        "Order Number,Order Status,Order Date,Email (Billing),Order Total Amount,Item Name\n"
        "7,Completed,2026-04-01 09:00,kai@example.com,20,Mug\n"
        "7,Completed,2026-04-01 09:00,kai@example.com,20,Pot\n"
        "8,Cancelled,2026-04-02 09:00,kai@example.com,5,Mug\n",
        "orders is set total = 20",
    ),
    "Stripe": (
        "id,Created date (UTC),Amount,Amount Refunded,Status,Customer Email\n"
        "ch_1,2026-04-01 09:00:00,20.00,0.00,Paid,kai@example.com\n"
        "ch_2,2026-04-01 10:00:00,20.00,0.00,Failed,kai@example.com\n",
        "payments is set total = 20",
    ),
    "Shopify customer": (
        'Email,Accepts Email Marketing,Total Spent,Total Orders,Tags\nkai@example.com,no,0.00,1,"a, b"\n',
        "`Total Orders` >= 1 and Tags = b",
    ),
    "Mailchimp": (
        'Email Address,MEMBER_RATING,OPTIN_TIME,LEID,TAGS\nkai@example.com,2,,17,"""a"",""b"""\n',
        "TAGS = b",
    ),
    "Klaviyo": ("Klaviyo ID,Email,City\n01H7,kai@example.com,Graz\n", "id = kai@example.com"),
    "HubSpot": (
        "Record ID,Email,Lifecycle Stage,Associated Company IDs\n51,kai@example.com,Lead,7;8\n",
        "id = 51",
    ),
    "Google": (
        "First Name,Birthday,Labels,E-mail 1 - Value,Phone 1 - Value\n"
        "Kai,--05-17,A ::: B,kai@example.com,+44 20 7946 0123\n",
        'Labels = B and Phone = "+442079460123"',
    ),
}


def load(db, text, **options):
    return db.import_file(text.encode(), **options)


@pytest.mark.parametrize("name", KNOWN)
def test_a_known_export_needs_no_options(connect, name):
    db, (text, query) = connect(), KNOWN[name]
    assert f"Read as a {name}" in str(load(db, text))
    assert db.count(query) == 1
    assert load(db, text).created == 0
    assert db.count(query) == 1


def test_orders_find_customers_by_email_and_follow_a_refund(connect):
    db = connect({"Mail": "email"})
    db.index({"id": "c1", "Mail": "Kai@example.com"})
    load(db, SHOPIFY.replace("refunded", "paid"))
    for _ in range(2):
        [consent] = load(db, SHOPIFY.replace("refunded,yes", "refunded,no")).consents
        assert set(db.ids("orders = Mug")) == set(db.ids(*consent.rules)) == {"c1", "lea@example.com"}
        assert (db.count("orders = Urn"), db.event_totals(None, "orders").total) == (0, 24)
    assert load(db, SHOPIFY.replace("refunded", "voided")).orders_removed == 1
    assert len(db.fetch("lea@example.com")["orders"]) == 1


@pytest.mark.parametrize("options", [{"id_column": "Email"}, {"preset": False, "number_rows": True}])
def test_a_callers_own_choices_stand(connect, options):
    assert "orders" not in load(connect(), SHOPIFY, last_row_wins=True, **options).kinds


def test_the_columns_of_orders_are_proposed():
    text = b"Order No,Customer ID,E-Mail,Order Date,SKU,Brand,Qty,Unit Price\n"
    text += b"5,9,kai@example.com,1 May 2026,a,Z,2,3\n"
    spec = mc.Spec((mc.Field("f1", "mail", "email"),))
    found, unknown = (sources.propose(text, spec, lambda *_, each=each: each) for each in (True, False))
    parts = {"key": "Order No", "value": "SKU", "time": "Order Date", "amount": ["Qty", "Unit Price"]}
    assert found.events == {"orders": parts | {"properties": ["Brand"]}}
    assert (found.id_column, found.match_on, found.unmatched) == ("E-Mail", "mail", "create")
    assert (unknown.id_column, unknown.match_on) == ("Customer ID", None)
    assert not sources.propose(b"id,joined,total\n1,2026-01-01,5\n", spec).events


@pytest.mark.parametrize(
    ("heading", "out", "fine", "channel"),
    [
        ("Accepts Email Marketing", "no", "yes", "email"),
        ("sms_opt_in", "0", "1", "phone"),
        ("Do not contact", "TRUE", "FALSE", ""),
        ("Opted out of ads", "y", "n", "ads"),
        ("Email Marketing Consent", "NEVER_SUBSCRIBED", "SUBSCRIBED", "email"),
        ("Status", "unsubscribed", "active", ""),
        ("UNSUB_TIME", "2026-01-05 10:00:00", "", ""),
    ],
)
def test_a_consent_column_proposes_its_rule(connect, heading, out, fine, channel):
    db = connect()
    [consent] = load(
        db, f"id,{heading},Payment status,Active\nout,{out},declined,no\nin,{fine},paid,yes\n"
    ).consents
    assert consent.channel == channel
    assert all(list(db.ids(rule)) == ["out"] for rule in consent.rules)


def test_a_heading_follows_a_rename_and_a_deleted_field_stays_deleted(connect):
    db = connect()
    load(db, "id,Town,Fax,Mail\n1,Graz,a,kai@example.com\n")
    for old, new in ("Town", "Place"), ("Place", "City"), ("Mail", "Address"):
        db.change_field(old, name=new)
    db.drop_field("Fax")
    report = load(db, "Mail,TOWN,Fax,Pet\nkai@example.com,Linz,b,cat\n", match_on="Mail")
    assert db.fetch("1") == {"id": "1", "City": "Linz", "Address": "kai@example.com", "Pet": "cat"}
    assert all(each in str(report) for each in ('"Fax" is left out', 'New to the dataset: "Pet".'))
    assert "deleted before" in str(load(db, "id,Fax\n1,c\n", kinds={"Fax": "category"}))
    db.add_fields({"Town": "category"})
    load(db, "id,Town\n1,Wels\n")
    assert db.count("Town = Wels and City = Linz and Fax = c") == 1


def test_a_new_kind_reads_values_as_their_file_wrote_them(connect):
    db = connect()
    load(
        db,
        "id;Punkte;Preis;Seit;Gewicht\n1;2.214;429,79 €;25/12/2026;1,5\n2;offen;frei;nie;2\n"
        "3;37;1,50 €;01/02/2026;3\n",
    )
    assert db.preview_retype("Punkte", "number").samples == [("2.214", "2214"), ("37", "37")]
    for name, kind in {"Punkte": "number", "Preis": "number", "Seit": "date"}.items():
        assert db.preview_retype(name, kind).unconvertible == 1
        db.change_field(name, kind=kind, drop_unconvertible=True)
    assert db.count("Punkte = 2214 and Preis = 429.79 and Seit = 2026-12-25 or Seit = 2026-02-01") == 2


def test_a_new_kind_asks_where_nothing_settles_it(connect):
    db = connect({"points": "category", "mobile": "category"})
    db.index({"id": "1", "points": "2.214", "mobile": "4.47701E+11"})
    with pytest.raises(mc.Question, match="decimal"):
        db.change_field("points", kind="number")
    db.change_field("points", kind="number", decimal=",")
    assert db.fetch("1")["points"] == 2214
    assert db.preview_retype("mobile", "phone").unconvertible == 1


@pytest.mark.parametrize("blanks", ["clear", "keep"])
def test_a_rounded_phone_leaves_the_stored_one(connect, blanks):
    db = connect()
    load(db, "id,Phone\n1,+442079460123\n2,+442079460124\n")
    load(db, "id,Phone\n,1\n2,\n1,4.42079E+11\n", blanks=blanks)
    assert set(db.ids("Phone is set")) == ({"1"} if blanks == "clear" else {"1", "2"})
