"""What counts mean, with the mistakes that other audience tools have made."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

import meeseeks_core as mc

SPEC = {
    "city": "category",
    "plan": "category",
    "hobbies": "tags",
    "spend": "number",
    "joined": "date",
    "orders": "events",
    "email": "email",
    "phone": "phone",
    "note": "text",
}
JAN_1, JAN_2, JAN_3 = (datetime(2026, 1, day, 12, tzinfo=UTC) for day in (1, 2, 3))


@pytest.fixture
def having(connect):
    """A dataset in which the people a, b, c... have the given values of each field."""

    def load(time_zone=None, **columns):
        db = connect(SPEC, time_zone=time_zone)
        rows = zip("abcdefgh", zip(*columns.values(), strict=True), strict=False)
        db.index_many({"id": name, **dict(zip(columns, row, strict=True))} for name, row in rows)
        return db

    return load


def who(db, query):
    members = "".join(sorted(db.ids(query)))
    assert db.count(query) == len(members)
    return members


def test_a_negation_includes_people_with_no_value(having):
    db = having(plan=["gold", "free", None])
    for query in ("plan != gold", "not plan = gold", "plan not in (gold)", "plan does not contain go"):
        assert who(db, query) == "bc"
    assert who(db, mc.everyone() - ~mc.as_query("plan = gold")) == "a"


def test_an_empty_choice_matches_nobody(having):
    db = having(city=["Oslo", "Oslo", "Rome"], hobbies=[["golf"], [], None])
    db.save_list("E", [])
    for nobody in ("list E", "city in ()", "hobbies has all ()", "orders in () at most 1 times"):
        assert who(db, nobody) == who(db, f"city = Oslo and {nobody}") == ""
        assert who(db, f"city = Oslo or {nobody}") == who(db, f"city = Oslo and not {nobody}") == "ab"
    assert who(db, "hobbies is not set") == "bc"


@pytest.mark.parametrize("query", [mc.And(()), mc.Or(()), ~mc.And(()), mc.everyone() | mc.Or(()), {}])
def test_a_group_with_no_clauses_is_an_error(having, query):
    with pytest.raises(mc.QueryError):
        having(city=["Oslo"]).count(query)


def test_brackets_hold_in_any_order(having):
    db = having(city=["Oslo", None, None, "Oslo"], plan=["gold", "gold", "free", "free"])
    assert who(db, "(city = Oslo and plan = gold) or (city is not set and plan = gold)") == "ab"
    assert who(db, "plan = gold and city is not set or plan = gold and city = Oslo") == "ab"
    db.save_list("opted out", ["a"])
    assert who(db, '(city = Oslo or plan = gold) and not list "opted out"') == "bd"


def test_values_match_in_any_case_and_form_and_keep_their_spelling(having):
    db = having(city=["Caf\u00e9", "CAFE\u0301", "cafe"])
    assert who(db, 'CITY = " café "') == "ab"
    assert who(db, "city = Atlantis") == ""
    assert [db.fetch(each)["city"] for each in "ab"] == ["Caf\u00e9", "CAFE\u0301"]


def test_contains_takes_its_text_literally(having):
    db = having(city=["a.c", "abc", "50%", "a*"])
    assert [who(db, f"city contains {text}") for text in ".%*"] == ["a", "c", "d"]


def test_phones_match_in_their_international_form(connect):
    db = connect(SPEC)
    db.change_settings(country="GB")
    db.index_many([{"id": "a", "phone": "020 7946 0123"}, {"id": "b", "phone": "+44 (20) 7946-0123"}])
    db.save_list("calls", ["00442079460123"], match_on="phone")
    assert who(db, "phone = +442079460123") == who(db, "phone = 02079460123") == who(db, "list calls") == "ab"
    assert db.fetch("a")["phone"] == "020 7946 0123"


def test_ids_are_exact_text(connect):
    db = connect(SPEC)
    db.index_many({"id": each} for each in ["007", "7", 7, " 7 ", "aB1", "Ab1", 12345678901234567])
    assert sorted(db.ids(None)) == ["007", "12345678901234567", "7", "Ab1", "aB1"]
    assert db.fetch(7)["id"] == "7"
    assert db.fetch("ab1") is None


def test_a_dataset_keyed_by_email_ignores_case_in_ids(connect):
    db = connect(SPEC, id_kind="email")
    db.index({"id": "Ada@Example.com", "city": "Oslo"})
    db.update({"id": "ada@example.COM", "plan": "gold"})
    db.save_list("opted out", ["ADA@example.com"])
    assert db.count() == db.count('city = Oslo and plan = gold and list "opted out"') == 1
    db.unindex("ADA@EXAMPLE.COM")
    assert db.count() == 0


def test_a_whole_number_stands_for_its_text(having):
    db = having(plan=[7, "7", "007", 7.0], hobbies=[[1, 2], {"2"}, (3,), 2])
    assert who(db, {"plan": 7}) == who(db, "hobbies = 2") == "abd"


def test_numbers_compare_as_numbers(having):
    db = having(spend=[9, 10, 100, -2, None, 19.99])
    assert who(db, "spend >= 10") == "bcf"
    assert who(db, "spend < 10") == "ad"
    assert who(db, "spend between 9 and 10") == "ab"
    assert who(db, "spend = 19.990") == "f"
    assert who(db, "spend != 10.0") == "acdef"


@pytest.mark.parametrize("number", [2**53 + 1, str(2**53 + 1), 10**400, float("inf"), "ten"])
def test_a_number_that_cannot_be_held_is_rejected(connect, number):
    db = connect(SPEC)
    for profile in ({"spend": number}, {"orders": [("x", JAN_1, number)]}):
        with pytest.raises(mc.BadInput):
            db.index({"id": "a", **profile})
    assert db.count() == 0


def test_days_are_in_the_datasets_time_zone(having):
    tokyo = ZoneInfo("Asia/Tokyo")
    today = datetime.now(tokyo).date()
    midnight = datetime.combine(today, time(), tokyo).astimezone(UTC)
    naive_late_yesterday = datetime.combine(today - timedelta(1), time(23, 59, 59))
    joined = [midnight, midnight - timedelta(seconds=1), naive_late_yesterday, today, today + timedelta(1)]
    db = having("Asia/Tokyo", joined=joined)
    assert who(db, "joined within 1 days") == who(db, f"joined = {today}") == "ad"
    assert who(db, "joined more than 1 days ago") == who(db, f"joined < {today}") == "bc"
    assert who(db, f"joined between {today - timedelta(1)} and {today}") == "abcd"
    assert who(db, f"joined > {today}") == "e"


def test_a_bare_day_is_never_shifted(having):
    db = having("Pacific/Kiritimati", joined=[date(2026, 1, 1)], orders=[[("x", date(2026, 1, 1))]])
    for zone in ("America/Los_Angeles", "UTC"):
        db.change_settings(time_zone=zone)
        assert who(db, "joined = 2026-01-01 and orders = x on 2026-01-01") == "a"
        assert db.fetch("a")["joined"] == date(2026, 1, 1)


def test_a_day_is_whole_when_the_clocks_change(having):
    moments = [datetime(2026, 10, 24, 23, 59), datetime(2026, 10, 25), datetime(2026, 10, 25, 23, 59)]
    db = having("Europe/Oslo", joined=[*moments, datetime(2026, 10, 26)])
    assert who(db, "joined = 2026-10-25") == "bc"


def test_repeats_of_an_event_add_up_and_a_later_write_replaces_them(having):
    db = having(orders=[[("hat", JAN_1, 0.1), ("hat", JAN_1 + timedelta(microseconds=5), 0.2)]])
    assert who(db, "orders = hat exactly 1 times total = 0.3") == "a"
    for _ in range(2):
        db.update({"id": "a", "orders": [("hat", JAN_1, 5), ("hat", JAN_2, -7)]})
        assert who(db, "orders = hat exactly 1 times total = -2") == "a"


def test_times_are_distinct_times(having):
    one_order = [("hat", JAN_1), ("cap", JAN_1)]
    db = having(
        orders=[one_order, [*one_order, ("hat", JAN_2)], [*one_order, ("hat", JAN_2), ("cap", JAN_3)], []]
    )
    assert who(db, "orders in (hat, cap) at least 2 times") == "bc"
    assert who(db, "orders has all (hat, cap) at least 2 times") == "c"
    assert who(db, "orders is set at most 1 times") == "ad"
    assert who(db, "orders != hat since 2026-01-02") == "ad"
    assert who(db, "last(orders) = 2026-01-02 and first(orders) = 2026-01-01") == "b"


def test_a_list_matches_now_and_later(having):
    db = having(email=["ada@example.com", "bo@example.com"])
    report = db.save_list("ids", ["a", "z", "a", " a", "z"])
    assert (report.read, report.matched, report.unknown, report.duplicates) == (5, 1, 1, 3)
    db.save_list("emails", ["BO@example.com", "new@example.com"], match_on="email")
    assert (who(db, "list ids"), who(db, "list emails")) == ("a", "b")
    db.unindex("a")
    db.compact()
    db.index_many([{"id": "a", "email": "new@example.com"}, {"id": "z"}, {"id": "b"}])
    assert (who(db, "list ids"), who(db, "list emails")) == ("az", "a")


def test_a_retyped_field_keeps_its_meaning(having):
    db = having(plan=["3", "4", "n/a"])
    saved = db.with_ids("plan = 3")
    with pytest.raises(mc.BadInput):
        db.change_field("plan", kind="number")
    assert who(db, "plan = n/a") == "c"
    db.change_field("plan", kind="number", drop_unconvertible=True)
    assert who(db, saved) == "a"
    assert who(db, "plan > 3") == "b"


def test_a_dropped_field_is_an_error_even_once_its_name_is_reused(having):
    db = having(city=["Oslo", "Oslo"], plan=["vip", None])
    saved = db.with_ids("city = Oslo and plan = vip")
    db.drop_field("plan")
    db.add_fields({"plan": "category"})
    with pytest.raises(mc.UnknownField):
        db.count(saved)


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("citty = Oslo", 'Did you mean "city"'),
        ("city in () and nothing = 1", "nothing"),
        ("everyone or list ghosts", "ghosts"),
        ("audience Ghosts", "Ghosts"),
        ("spend > lots", "lots"),
        ("spend = nan", "nan"),
        ("spend contains 1", "spend"),
        ("city > 1", "city"),
        ("city = Oslo within 3 days", "city"),
        ("hobbies = golf at least 2 times", "hobbies"),
        ("last(joined) within 3 days", "joined"),
        ("note = hello", "note"),
        ("joined = 2026-02-30", "2026-02-30"),
        ("joined within -1 days", "-1"),
        ("orders is set at least 1.5 times", "1.5"),
        ("orders is set total > much", "much"),
    ],
)
@pytest.mark.parametrize("cities", [[], ["Oslo"]], ids=["empty", "filled"])
def test_a_query_that_does_not_fit_is_an_error_that_names_the_cause(having, cities, query, named):
    with pytest.raises(mc.QueryError, match=named):
        having(city=cities).count(query)


def test_a_shard_that_is_down_is_an_error_until_it_is_back(start_server):
    servers = [start_server(), start_server()]
    with mc.connect([server.url for server in servers], spec=SPEC) as db:
        db.index({"id": "a"})
        assert db.count() == 1
        for server in servers:
            server.kill()
            for call in (db.count, lambda: db.sample(None, 1), lambda: db.index({"id": "b"})):
                with pytest.raises(mc.StorageError, match=str(server.socket)):
                    call()
            server.start()
            assert db.count() == 1


def test_a_write_with_one_bad_profile_changes_nothing(having):
    db = having(city=["Oslo"])

    def interrupted():
        yield {"id": "a", "city": "Rome"}
        raise ZeroDivisionError

    with pytest.raises(mc.BadInput):
        db.index_many([{"id": "a", "city": "Rome"}, {"id": "b"}, {"id": "c", "spend": "much"}])
    with pytest.raises(ZeroDivisionError):
        db.update_many(interrupted())
    assert who(db, None) == who(db, "city = Oslo") == "a"


def test_a_server_that_may_lose_writes_gets_one_warning(start_server):
    server = start_server("--appendfsync", "everysec")
    with pytest.warns(Warning, match=str(server.socket)) as warned, mc.connect([server.url], spec=SPEC) as db:
        db.index({"id": "a"})
        db.index({"id": "b"})
    assert len(warned) == 1
