"""Invisible characters, and phones in each person's own country: in new data, and in older data."""

import hashlib
import io
import random

import polars as pl
import pytest

import meeseeks_core as mc
from tests.faults import make_fixtures

SPEC = {"email": "email", "phone": "phone", "country": {"kind": "category", "role": "country"}}
MARKS = "\ufeff\u200b\u200d\u200e\u202a\u2060\u2066\xad"


def ids(db, query=None):
    return set(db.ids(query))


def phones(db):
    return dict(pl.concat(db.rows(None, ["phone"], international_phones=True)).drop_nulls().rows())


@pytest.mark.parametrize("mark", MARKS)
def test_invisible_characters_do_not_count(connect, mark):
    db = connect(SPEC, country="US")
    db.index(
        {"id": f"{mark} a{mark}", "email": f"a{mark}n@example.com", "phone": f"{mark}415 5{mark}55 0123"}
    )
    db.index({"id": f"b{mark}b", "email": mark})
    assert db.fetch(f"a{mark}") == {"id": "a", "email": "an@example.com", "phone": "415 555 0123"}
    assert db.fetch(f"b{mark}b") == {"id": f"b{mark}b"}
    assert db.fetch("bb") is None
    for field, value in {
        "id": f"{mark}a",
        "email": f"an@{mark}example.com",
        "phone": f"+1{mark}4155550123",
    }.items():
        assert ids(db, mc.field(field).any_of(value)) == {"a"}
        assert db.save_list("out", [value, mark], match_on=field).size == 1
        assert ids(db, 'list "out"') == {"a"}
    with pytest.raises(mc.BadInput, match="missing"):
        db.index({"id": mark})
    assert db.unindex(f"a{mark}")


def test_phones_follow_each_persons_country_through_random_writes(connect):
    db, chance, people = connect(SPEC, country="US"), random.Random(1), {}
    codes = {"France": "FR", "de": "DE", "USA": "US", "Atlantis": None, "Antarctica": None, None: None}
    values = {"country": list(codes), "phone": ["06 12 34 56 78", "415 555 0123", "+442079460123", None]}

    def expected(default, *, is_own=True):
        read = {
            id: mc.international(
                pl.Series([own["phone"]]), (is_own and codes[own.get("country")]) or default
            )[0]
            for id, own in people.items()
            if own.get("phone")
        }
        return {id: number for id, number in read.items() if number}

    for _ in range(15):
        fields = chance.choices(list(values), k=8)
        writes = [{"id": f"u{chance.randrange(20)}", field: chance.choice(values[field])} for field in fields]
        db.update_many(writes)
        for each in writes:
            people.setdefault(each["id"], {}).update(each)
        assert phones(db) == expected("US")
    db.change_settings(country="GB")
    assert phones(db) == expected("GB")
    db.change_field("country", name="origin", role=None)
    assert phones(db) == expected("GB", is_own=False)
    db.change_field("origin", role="country")
    assert phones(db) == expected("GB")
    db.drop_field("origin")
    assert phones(db) == expected("GB", is_own=False)


def test_a_national_number_is_found_as_it_is_written_and_as_it_is_read(connect):
    db = connect(SPEC, country="US")
    db.index_many({"id": each, "phone": "06 12 34 56 78", "country": each} for each in ("FR", "NL"))
    assert ids(db, 'phone = "06.12.34.56.78"') == set(db.match("phone", ["0612345678"])["id"]) == {"FR", "NL"}
    assert ids(db, 'phone = "+33612345678"') == {"FR"}
    assert ids(db, 'phone = "+10612345678"') == set()
    db.save_list("out", ["0612345678", "0699999999"], match_on="phone")
    assert ids(db, 'list "out"') == {"FR", "NL"}
    assert db.unmatched("out").to_list() == ["0699999999"]
    assert ids(db, mc.SharesAddress(mc.as_query("id = FR"), "meta")) == {"FR"}
    with db.snapshot() as view:
        mc.export(view, "id = FR", file := io.BytesIO(), format="google")
    assert hashlib.sha256(b"+33612345678").hexdigest() in file.getvalue().decode()


@pytest.fixture(params=["untidy-1.zip", "untidy-2.json.gz"])
def untidy(request, urls, shared_servers, monkeypatch):
    """A backup and Redis's keys. Both were written under the first key rules, and cannot be remade."""
    path = make_fixtures.FOLDER / request.param
    if path.suffix == ".gz":
        monkeypatch.setattr(make_fixtures, "KEYS", path)
        make_fixtures.load_keys(shared_servers[0].client)
    with mc.Store(urls[:1]) as store:
        if path.suffix == ".zip":
            store.restore(path)
        yield store


def test_what_was_stored_under_the_first_rules_is_read_by_todays(untidy, caplog):
    """It has the IDs "<BOM>marked", "twin", "twin<ZWSP>" and "<ZWSP>", and marks in addresses and lists."""
    db = untidy.open("people")
    assert ids(db, 'list "emails"') == {"ann", "bo"}
    assert ids(db, 'list "phones"') == {"fr", "us"}
    assert phones(db) == {"fr": "+33612345678", "us": "+14155550123"}
    [twin] = db.ids('id contains "twin (duplicate"')
    assert (db.count(), db.fetch("twin")["plan"], db.fetch(twin)["plan"]) == (9, "gold", "free")
    assert ids(db, 'list "ids"') == {"marked", "cy", "twin", twin}
    assert "2 IDs differed" in caplog.text
    db.index({"id": "back", "email": "gone@example.com"})  # the entry of someone who was erased
    assert "back" in ids(db, 'list "emails"')


@pytest.mark.parametrize("untidy", ["untidy-1.zip"], indirect=True)
def test_ids_that_are_emails_lose_their_marks_everywhere(untidy):
    assert ids(untidy.open("mailing")) == {"a@example.com", "B@example.com", "b@example.com (duplicate 1)"}


def test_a_first_write_finds_people_who_were_stored_under_the_first_rules(untidy):
    db = untidy.open("people")
    db.update({"id": "marked", "plan": "gold"})
    assert db.fetch("marked") == {"id": "marked", "email": "marked@example.com", "plan": "gold"}
    assert db.count() == 9


@pytest.mark.parametrize("untidy", ["untidy-1.zip"], indirect=True)
def test_an_older_backup_does_not_bring_back_an_erased_person_whose_id_had_a_mark(untidy):
    untidy.open("people").note_erasure("\ufeffmarked")
    untidy.restore(make_fixtures.FOLDER / "untidy-1.zip", overwrite=True)
    assert untidy.open("people").fetch("marked") is None


def test_a_no_break_space_matches_a_typed_one(connect):
    db = connect({"city": "category", "likes": "tags", "orders": "events"})
    for id, text in {"a": "New\xa0York", "b": "new york", "c": "New\u202fYork"}.items():
        db.index({"id": id, "city": text, "likes": [text], "orders": [(text, "2026-01-05")]})
    for name in ("city", "likes", "orders"):
        assert ids(db, f'{name} = "New York"') == ids(db, f'{name} contains "w\xa0y"') == set("abc")
    assert db.fetch("a")["city"] == "New\xa0York"
