"""Who is on a never-export list, and who shares an address with them, against plain Python sets."""

import random
from datetime import UTC, datetime, timedelta

import phonenumbers
import pytest

import meeseeks_core as mc
from tests.faults import timings

SPEC = {"email": "email", "work": "email", "phone": "phone", "plan": "category"}
LISTED = mc.InList("out", anywhere=True)


def ids(db, query):
    return set(db.ids(query))


def spelled(address, format):
    local, _, domain = address.lower().partition("@")
    if format == "google" and domain == "gmail.com":
        local = local.split("+")[0].replace(".", "")
    return f"{local}@{domain}"


def addresses(values, format, both_ways=False):
    found = {spelled(each, format) for each in values if each and "@" in each}
    for phone in (each for each in values if each and each[-1].isdigit() and each[0] != "u"):
        found.add(phone if phone[0] == "4" and not both_ways else "+49" + phone[-11:])
    return found


def on_list(people, listed, format):
    barred = addresses(listed, format, both_ways=True)
    return {
        id for id, own in people.items() if id in listed or addresses(own.values(), format, True) & barred
    }


@pytest.mark.parametrize(("seed", "match_on"), [(1, None), (2, "email"), (3, "phone")])
def test_random_writes_and_lists_bar_whom_plain_sets_do(connect, seed, match_on):
    db, chance = connect(SPEC, country="DE"), random.Random(seed)
    people, listed = {}, set()

    def email(n):
        return chance.choice(
            [f"p{n}@gmail.com", f"P.{n}@gmail.com", f"p{n}+a@gmail.com", f"p.{n}@example.com"]
        )

    def phone(n):
        return chance.choice(["+49", "0", "49"]) + f"151123{n:05}"

    def some(make):
        return chance.choice([make(chance.randrange(90)), make(chance.randrange(90)), None, "n/a"])

    pool = [make(n) for n in range(90) for make in (phone, "u{}".format, email)]
    db.save_list("out", [], match_on=match_on)
    for turn in range(6):
        written = []
        for n in chance.sample(range(60), 6 if turn else 40):
            id = f"u{n}" if n % 7 else f"P{n}@gmail.com"
            people[id] = {"id": id, "email": some(email), "work": some(email), "phone": some(phone)}
            people[id]["plan"] = chance.choice("abcdefgh")
            written.append(people[id])
        db.update_many(written)
        db.unindex(gone := chance.choice(sorted(people)))
        del people[gone]
        db.add_to_list("out", added := chance.sample(pool, 2 if turn else 24))
        listed |= set(added)
        db.remove_from_list("out", [lifted := chance.choice(sorted(listed))])
        listed.remove(lifted)

        assert ids(db, LISTED) == on_list(people, listed, "csv")
        ruled = on_list(people, listed, "csv") | {id for id, own in people.items() if own["plan"] == "a"}
        for format in ("csv", "google"):
            held = {id: addresses(own.values(), format) for id, own in people.items()}
            sharing = {id for id in people if any(held[id] & held[other] for other in ruled)}
            expected = ruled | sharing | on_list(people, listed, format)
            assert ids(db, mc.SharesAddress(LISTED | mc.as_query("plan = a"), format)) == expected


def test_a_listed_gmail_address_is_barred_from_a_google_file_although_nobody_has_it(connect):
    db = connect(SPEC)
    db.index_many([{"id": "a", "email": "johndoe@gmail.com"}, {"id": "b", "email": "b@gmail.com"}])
    db.save_list("out", ["John.Doe@gmail.com"])
    assert ids(db, mc.SharesAddress(LISTED, "google")) == {"a"}
    assert ids(db, mc.SharesAddress(LISTED, "meta")) == set()
    assert db.holds([mc.SharesAddress(LISTED, "google")], "a") == [True]


def test_an_erased_persons_entry_matches_in_any_field(connect, monkeypatch):
    timings.shorten(monkeypatch.setattr, slack=3)
    db = connect(SPEC)
    db.index({"id": "a", "email": "a@example.com"})
    db.save_list("out", ["a@example.com"], match_on="email")
    db.erase("a")
    db.index({"id": "b", "work": "A@example.com"})
    assert ids(db, LISTED) == {"b"}


def test_every_countrys_numbers_match_however_they_are_written(connect):
    db = connect({"phone": "phone", "country": {"kind": "category", "role": "country"}}, country="DE")
    forms, kinds = phonenumbers.PhoneNumberFormat, phonenumbers.PhoneNumberType
    examples = {
        f"{country}{kind}": number
        for country in [
            "US",
            "CA",
            "GB",
            "DE",
            "FR",
            "IT",
            "AR",
            "BR",
            "MX",
            "RU",
            "HU",
            "AU",
            "JP",
            "NO",
            "JM",
        ]
        for kind in (kinds.MOBILE, kinds.FIXED_LINE)
        if (number := phonenumbers.example_number_for_type(country, kind))
    }

    def written(form):
        return [phonenumbers.format_number(number, form) for number in examples.values()]

    whole = written(forms.E164)
    db.index_many(
        {"id": id, "country": id[:2], "phone": own} for id, own in zip(examples, whole, strict=True)
    )
    prefixed = [[prefix + each[1:] for each in whole] for prefix in ("", "00")]
    for entries in [*map(written, (forms.NATIONAL, forms.INTERNATIONAL, forms.RFC3966)), *prefixed]:
        db.save_list("out", entries)
        assert ids(db, LISTED) == set(examples)


def test_a_rule_that_covers_part_of_a_list_bars_only_that_part(connect):
    db = connect(SPEC)
    db.index_many({"id": plan, "email": f"{plan}@example.com", "plan": plan} for plan in "ab")
    db.save_list("out", ["a@example.com", "b@example.com", "c@example.com"])
    assert ids(db, mc.SharesAddress(LISTED & mc.as_query("plan = a"))) == {"a"}
    with db.snapshot() as view:
        assert view.unmatched("out", anywhere=True).to_list() == ["c@example.com"]
        assert len(view.unmatched("out")) == 3


@pytest.mark.parametrize("format", mc.FORMATS)
def test_an_old_file_is_known_to_carry_an_address_that_has_since_been_barred(connect, tmp_path, format):
    db, path, form = connect(SPEC, country="DE"), tmp_path / "old", mc.find_format(format)
    db.index({"id": "a", "email": "Old@example.com", "phone": "0151 12345678", "plan": "15112345679"})
    with db.snapshot() as view, path.open("wb") as file:
        mc.export(view, None, file, format=format, fields=[] if form.for_ads else list(SPEC))
    db.index({"id": "a", "email": "new@example.com"})
    db.index({"id": "b", "phone": "+4915112345678"})

    def is_barred(entry):
        db.save_list("out", [entry])
        with db.snapshot() as view:
            return form.carries(path, view.barred_addresses(LISTED, format), view.spec)

    assert all(map(is_barred, ["old@EXAMPLE.com", "4915112345678", "b"]))
    assert not any(map(is_barred, ["other@example.com", "15112345679", "c"]))


def test_who_shares_an_address_follows_the_clock_within_a_day(connect):
    db, noon = connect({"email": "email", "complaints": "events"}), datetime(2026, 3, 1, 12, tzinfo=UTC)
    db.index({"id": 1, "email": "a@example.com", "complaints": [("late", noon)]})
    db.index({"id": 2, "email": "a@example.com"})
    sharing = mc.SharesAddress(mc.as_query("complaints is set within 5 minutes"))

    def look(later):
        with db.snapshot() as snapshot:
            snapshot._view.now = noon + timedelta(minutes=later)
            return snapshot.count(sharing), snapshot.fingerprint([sharing])

    during, again, after = look(1), look(1), look(10)
    assert (during[0], after[0]) == (2, 0)
    assert during[1] == again[1] != after[1]
