import random
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest

import meeseeks_core as mc
from meeseeks_core.execute import cutting
from meeseeks_core.reading.view import View
from meeseeks_core.writing import editing
from tests.core.segment_model import SegmentModel

EVENTS = {"kind": "events", "properties": {"category": "category", "price": "number"}}
SPEC = {"orders": EVENTS, "carts": EVENTS, "spend": "number", "born": "date", "home": "location"}
# Just after each change of the clocks, New Year and 29 February, and just before the last two.
NOWS = [
    datetime(*when, tzinfo=ZoneInfo(zone))
    for zone, *when in [
        ("Europe/Berlin", 2026, 3, 31, 0, 30),
        ("America/New_York", 2026, 11, 3, 23, 30),
        ("Pacific/Auckland", 2027, 1, 2, 9, 0),
        ("Pacific/Honolulu", 2027, 12, 30, 22, 0),
        ("UTC", 2028, 2, 29, 12, 0),
        ("America/Santiago", 2027, 2, 28, 12, 0),
    ]
]
PLACES = [(52.52, 13.405), (-16.8, 179.9), (-16.8, -179.9), (89.9, 10), (0, 0)]


class Chance(random.Random):
    def __init__(self, now):
        super().__init__(str(now))
        self.now = now

    def when(self):
        day = self.now.date() - timedelta(days=self.choice([0, 1, 2, 2, 3, 4, 365]))
        hour = self.choice([None, None, 0, 1, 12, 23])
        return day if hour is None else datetime(*day.timetuple()[:3], hour, 30, tzinfo=self.now.tzinfo)

    def event(self):
        return {
            "time": self.when(),
            "key": self.choice([None, None, None, "a", "b", "c"]),
            "value": self.choice(["hat", "Hat", "tent", "stove", None]),
            "amount": self.choice([None, 0, 0.1, 0.2, 10, 25.5, 80, -10, -25.5]),
            "category": self.choice(["Garden", "garden", "Toys", None]),
            "price": self.choice([0, -1, 12, 60, None]),
        }

    def person(self, number):
        born = self.now.date().replace(day=1, year=self.choice([1604, 1999, 2000, self.now.year, 2040]))
        latitude, longitude = self.choice(PLACES)
        home = min(latitude + self.uniform(-0.4, 0.4), 90), (longitude + self.uniform(179, 181)) % 360 - 180
        fields = {
            "orders": [self.event() for _ in range(self.choice([1, 1, 2, 4, 9]))],
            "carts": [self.event() for _ in range(self.choice([1, 2, 5]))],
            "spend": self.choice([self.randint(-3, 3), round(self.gauss(0, 50), 2)]),
            "born": born + timedelta(days=self.choice([-2, -1, 0, 1, 2, 26, 27, 28, 29, 30, 31, 32])),
            "home": home,
        }
        return {"id": f"u{number}"} | {name: each for name, each in fields.items() if self.random() < 0.8}

    def events(self):
        values = self.choice(["", "", "= hat", "in (tent, stove)", "contains t"])
        where = self.choice(["", "", "", "where (category = garden)", "where (price > 5 or amount < 0)"])
        window = self.choice(["", "", "within 3 days", f"before {self.now.date()}"])
        return f"{self.choice(['orders', 'carts'])} {values} {where} {window}"

    def formula(self, *functions):
        function = self.choice(functions)
        part = self.choice(["value", "category", "price"]) if function in ("distinct", "commonest") else ""
        return f"{function}({self.events()}{part and ', ' + part})"

    def date_test(self):
        days = self.choice([0, 1, 2, 3, 7, 366])
        return f"{self.choice(['anniversary within', 'anniversary in the next', 'within'])} {days} days"

    def computed(self):
        numbers = self.choice(
            ["> 0", "= 0", "< 0", "<= 1", "= 0.3", "between -10 and 25.5", "in (1, 2, 80)", "is set"]
        )
        return self.choice(
            [
                f"{self.formula('count', 'total', 'average', 'largest', 'distinct')} {numbers}",
                f"{self.formula('first', 'last')} {self.date_test()}",
                f"commonest({self.events()}, value) {self.choice(['= HAT', 'starts with s', 'is not set'])}",
                f"commonest({self.events()}, price) {numbers}",
            ]
        )

    def sequence(self):
        def step(word):
            gap = self.choice(["", "", "in 1 day", "in 23 hours", "in 2 days", "in 60 minutes"])
            same = self.choice(["", "", "with same value", "with same category", "with same price"])
            return f" {word} ({self.events()}) {gap} {same}"

        steps = [step("then") for _ in range(self.choice([0, 0, 1, 1, 2]))]
        return f"sequence ({self.events()})" + "".join(steps + [step("then not")] * self.randint(0, 1))

    def rank(self):
        functions = "count", "total", "average", "largest", "distinct", "first", "last"
        by = self.choice(["spend", "born", self.formula(*functions), self.formula(*functions)])
        size = self.choice(["0", "1", "7", "50", "1000", "0%", "0.1%", "10%", "33.3%", "100%"])
        among = self.choice(["", "", "among (spend > 0)", "among (top 40% by count(carts))"])
        return f"{self.choice(['top', 'bottom'])} {size} by {by} {among}"

    def anniversary(self):
        return f"born {self.date_test()}"

    def distance(self):
        reach = self.choice(["0 km", "30 km", "30 miles", "100 km", "15000 km", "30000 km"])
        return f"home within {reach} of {self.choice(PLACES)}"


@pytest.fixture
def set_clock(monkeypatch):
    return lambda now: monkeypatch.setattr(View, "now", now)


def add_runs(db, model, chance, monkeypatch):
    """Cuts the last days off some histories, and adds others a day at a time."""
    monkeypatch.setattr(editing, "LEAST_ROWS", 2)
    days = [chance.now.date() - timedelta(ago) for ago in (2, 1, 0)]
    for name in ("orders", "carts"):
        for each in (db, model):
            each.remove_events(name, days[0], days[-1])
    for day in days:
        noon, people = datetime(*day.timetuple()[:3], 12, tzinfo=chance.now.tzinfo), []
        for number in chance.sample(range(170), 60):
            when = [
                {"time": chance.choice([day, noon]), "key": chance.choice([None, str(day)])} for _ in range(4)
            ]
            lines = [chance.event() | each for each in when]
            people.append({"id": f"u{number}", "orders": lines[:2], "carts": lines[2:]})
        db.update_many(people)
        model.update_many(people)
    parts = db.handle.catalog.read(db.name).manifest.parts
    assert max(sum(patch.is_run for patch in part.patches) for part in parts) == 4


@pytest.mark.parametrize("now", NOWS, ids=lambda now: now.tzinfo.key)
def test_segments_match_the_model(connect, set_clock, monkeypatch, now):
    set_clock(now)
    monkeypatch.setattr(cutting, "_SAMPLE", 40)
    chance, model = Chance(now), SegmentModel(SPEC, now)
    db = connect(SPEC, time_zone=now.tzinfo.key, cache_results=now.day % 2 == 0)
    parts = [list(map(chance.person, numbers)) for numbers in (range(120), range(110, 170))]
    for people in [*parts, [{"id": "u1", "spend": 1}, {"id": "new"}]]:
        db.index_many(people)
        model.index_many(people)
    if now.month % 2:
        add_runs(db, model, chance, monkeypatch)
    makers = [chance.sequence] * 3 + [chance.computed, chance.rank, chance.anniversary, chance.distance]
    sizes = set()
    for query in (make() for _ in range(12) for make in makers):
        expected = model.ids(query)
        assert set(db.ids(query)) == expected, query
        sizes.add(len(expected))
    assert len(sizes) > 20
    for function in ["count", "total", "average", "largest", "first", "last", "distinct", "commonest"] * 2:
        formula = mc.Formula.parse(chance.formula(function))
        for row in db.sample(None, 500, fields=[formula]):
            expected = model.value(formula, model.people[row["id"]])
            assert model.comparable(row[str(formula)]) == expected, (formula, row)


def test_a_usual_shop_with_many_prices_and_no_refunded_carts_matches_the_model(connect, set_clock):
    """The kernels have loops of their own for it."""
    set_clock(now := NOWS[0])
    chance, model, db = Chance(now), SegmentModel(SPEC, now), connect(SPEC, time_zone=now.tzinfo.key)
    people = list(map(chance.person, range(300)))
    for person in people:
        for line in person.get("orders") or ():
            line["amount"] = chance.randint(-2000, 9000) / 100
        for line in person.get("carts") or ():
            line["amount"] = None
    db.index_many(people)
    model.index_many(people)
    events = ["orders", "orders within 3 days"]
    sums = [f"{function}({each})" for function in ("count", "total", "average") for each in events]
    texts = [form.format(each) for each in sums for form in ("{} >= 2", "{} > 40", "bottom 30% by {}")]
    for query in [*map(mc.as_query, texts), *(chance.sequence() for _ in range(20))]:
        assert set(db.ids(query)) == model.ids(query), query


def at(day, hour=12):
    return datetime(2026, 3, day, hour, tzinfo=UTC)


@pytest.fixture
def shop(connect, set_clock):
    set_clock(at(31).astimezone(ZoneInfo("UTC")))
    db = connect(SPEC | {"spend 12m": {"kind": "computed", "as": "total(orders within 365 days)"}})
    garden = {"time": at(3), "value": "Hat", "amount": 30, "category": "Garden"}
    db.index_many(
        [
            {"id": "a", "spend": 5, "orders": [("tent", at(1), 100), ("stove", at(20), 50)]},
            {"id": "b", "spend": 5, "orders": [garden], "carts": [("hat", at(2))]},
            {"id": "c", "spend": 9, "carts": [("hat", at(30))], "home": (52.52, 13.405)},
            {"id": "d", "orders": [("hat", date(2020, 1, 1), 999), ("hat", date(2026, 3, 5), 30)]},
        ]
    )
    return db


def test_a_funnel_counts_those_who_reach_each_step(shop):
    assert shop.funnel("sequence (carts is set) then not (orders is set)") == [2, 1]
    assert shop.funnel("sequence (carts is set) then not (orders is set) in 2 days") == [2, 0]
    assert shop.funnel(mc.sequence("carts").then("orders", same="value"), within="spend = 5") == [1, 1]


def test_a_rank_has_a_cut_off_and_explains_itself(shop):
    assert shop.cutoff("top 50% by spend") == mc.Cutoff(5, people=3, population=3)
    assert shop.cutoff("top 2 by `spend 12m`") == mc.Cutoff(30, people=2, population=3)
    assert shop.cutoff("bottom 1 by first(orders)") == mc.Cutoff(date(2020, 1, 1), people=1, population=3)
    assert shop.cutoff("top 5 by spend among (spend > 100)") == mc.Cutoff(None, people=0, population=0)
    verdict = shop.explain("top 1 by spend among (spend = 5)", "b")
    assert (verdict.holds, verdict.children[0].holds) == (False, True)


def test_a_remembered_result_follows_the_clock_and_writes(shop, set_clock):
    queries = ["top 1 by count(carts within 2 days)", "sequence (carts) then not (orders) in 2 days"]
    assert shop.count_many(queries) == [1, 0]
    set_clock(at(31).astimezone(ZoneInfo("UTC")) + timedelta(days=2))
    assert shop.count_many(queries) == [0, 1]
    shop.update({"id": "a", "carts": [("hat", date(2026, 4, 2))]})
    assert shop.count_many(queries) == [1, 1]


def test_a_computed_field_is_a_column_and_a_chart(shop):
    shop.add_fields({"likes": {"kind": "computed", "as": "commonest(orders, value)"}})
    page = shop.page(None, ["spend 12m", "likes", "last(carts)"], sort="spend 12m", descending=True)
    assert page.rows() == [
        ("a", 150, "stove", None),
        ("b", 30, "Hat", at(2)),
        ("d", 30, "hat", None),
        ("c", 0, None, at(30)),
    ]
    assert shop.value_of("spend 12m", "a") == shop.value_of("largest(orders)", "a") + 50
    assert shop.breakdown(None, "likes") == [("Hat", 2), ("stove", 1)]
    assert shop.breakdown(None, "likes", containing="V") == [("stove", 1)]
    assert shop.quantiles("spend 12m", [0, 0.5, 1]) == [0, 30, 150]
    for field, people in [("spend 12m", 4), ("average(orders)", 3), ("first(carts)", 2)]:
        bins = shop.histogram(None, field)
        assert sum(each.count for each in bins) == people
        assert [shop.count(each.clause) for each in bins] == [each.count for each in bins]


@pytest.mark.parametrize(
    ("sort", "descending", "ids"),
    [("spend", False, "abcd"), ("spend", True, "cabd"), ("id", True, "dcba"), ("orders", False, "bdac")],
)
def test_a_page_sorts_by_any_column_with_no_value_last(shop, sort, descending, ids):
    shop.update({"id": "b", "born": "2000-01-01"})
    pages = [shop.page(None, start=start, size=3, sort=sort, descending=descending) for start in (0, 3, 6)]
    assert "".join(pl.concat(pages)["id"]) == ids


def test_a_computed_field_follows_its_events(shop):
    shop.add_fields({"garden": {"kind": "computed", "as": "count(orders where (Category = garden))"}})
    shop.change_field("orders", name="bought", personal=True)
    field = shop.spec.field("spend 12m")
    assert (str(shop.spec.formula_of(field)), field.personal) == ("total(bought within 365 days)", True)
    assert [each.name for each in shop.references("top 1 by garden")] == ["garden", "bought"]
    shop.change_field("spend 12m", personal=False, **{"as": "total(bought)"})
    assert (shop.value_of("spend 12m", "d"), shop.spec.field("spend 12m").personal) == (1029, True)
    shop.change_field("bought", retention_days=3000)
    shop.change_settings(time_zone="Europe/Oslo")
    shop.compact()
    assert list(shop.ids("garden = 1")) == ["b"]


def test_events_past_their_retention_count_for_nothing(shop, set_clock):
    shop.change_field("orders", retention_days=40)
    set_clock(datetime(2026, 4, 11, tzinfo=ZoneInfo("UTC")))
    assert shop.value_of("spend 12m", "a") == 50
    assert shop.count_many(["count(orders) = 2", "sequence (orders = tent) then (orders = stove)"]) == [0, 0]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda db: db.drop_field("orders"), 'read by the computed "spend 12m", "kinds"'),
        (lambda db: db.change_field("orders", kind="tags"), "cannot be retyped"),
        (
            lambda db: db.change_field("orders", properties={"price": "number"}),
            '"category" cannot be dropped',
        ),
        (lambda db: db.change_field("kinds", kind="number"), "between stored and computed"),
        (lambda db: db.change_field("kinds", **{"as": "last(orders)"}), "gives a date"),
        (lambda db: db.add_fields({"x": "computed"}), "needs a formula"),
        (lambda db: db.add_fields({"x": {"kind": "computed", "as": "total(spend)"}}), "takes events"),
        (lambda db: db.update({"id": "a", "kinds": 1}), "nothing can be written"),
        (lambda db: db.update({"id": "a", "home": (91, 0)}), "is not a place"),
        (lambda db: db.count("top 5 by spend among (" * 11 + "everyone" + ")" * 11), "Too many ranks"),
        (lambda db: db.count("top 5 by orders"), r"Try count\(orders\)"),
        (lambda db: db.count("kinds contains 1"), 'does not apply to "kinds"'),
        (lambda db: db.count("sequence (orders) then (spend is set)"), "takes events"),
        (lambda db: db.count("sequence (orders) then (carts) with same colour"), "no property"),
        (lambda db: db.count("home within -1 km of (0, 0)"), "not a distance"),
        (lambda db: db.count("home within 1 km of (0, 181)"), "A place is"),
    ],
)
def test_what_cannot_be_done_says_why(shop, change, problem):
    shop.add_fields({"kinds": {"kind": "computed", "as": "distinct(orders, category)"}})
    spec = shop.spec
    with pytest.raises(mc.BadInput, match=problem):
        change(shop)
    assert shop.spec == spec


def test_computed_fields_and_places_survive_a_backup(shop, urls, tmp_path):
    with mc.Store(urls[:2]) as store:
        store.back_up(tmp_path / "backup.zip")
    with mc.Store(urls[2:]) as store:
        store.restore(tmp_path / "backup.zip")
        restored = store.open("people")
        assert restored.value_of("spend 12m", "a") == 150
        assert restored.fetch("c")["home"] == (52.52, 13.405)


def test_an_import_proposes_a_place_for_a_latitude_and_a_longitude(connect, tmp_path):
    db, path = connect(), tmp_path / "people.csv"
    path.write_text("id;Location;Lat;Lng\na;Berlin;52,52;13,405\nb;Sydney;-33,87;151,21\nc;Nowhere;999;\n")
    assert db.import_file(path).created == 3
    kinds = {each.name: each.kind for each in db.spec.fields}
    assert kinds == {"Location": "category", "Lat": "number", "Lng": "number", "coordinates": "location"}
    assert list(db.ids("coordinates within 30 km of (-33.9, 151.2)")) == ["b"]


def test_an_export_with_places_and_computed_fields_can_be_imported_again(shop, tmp_path):
    shop.update({"id": "a", "home": (-33.87, 151.21)})
    with shop.snapshot() as view, (path := tmp_path / "export.csv").open("wb") as file:
        mc.export(view, None, file, fields=["home", "spend 12m"])
    assert pl.read_csv(path).sort("id")["spend 12m"].to_list() == [150, 30, 0, 30]
    shop.update({"id": "a", "home": None})
    report = shop.import_file(path)
    assert (report.updated, shop.fetch("a")["home"]) == (4, (-33.87, 151.21))
    assert any("computed from events" in note for note in report.notes)


def test_long_histories_add_up(connect):
    db, start = connect(SPEC), datetime(2026, 1, 1, tzinfo=UTC)
    lengths = {"a": 1024, "b": 0, "c": 3000, "d": 1, "e": 0}
    db.index_many(
        {
            "id": id,
            "orders": [{"key": n // 3, "time": start + timedelta(n), "amount": 0.1} for n in range(length)],
        }
        for id, length in lengths.items()
    )
    queries = ["total(orders) = 102.4", "total(orders) = 300", "count(orders) = 1000", "total(orders) = 0"]
    assert [sorted(db.ids(query)) for query in queries] == [["a"], ["c"], ["c"], ["b", "e"]]


@pytest.mark.parametrize("amounts", [(0.000001, 2147.483647), (0.000001, 2147.483648), (-5e9, 1e9), (0, 0)])
def test_totals_are_exact_whatever_unit_the_amounts_share(connect, amounts):
    db = connect(SPEC)
    db.index_many(
        [{"id": "a", "orders": [("hat", at(1), amounts[0]), ("cap", at(2), amounts[1])]}, {"id": "b"}]
    )
    assert "a" in db.ids(f"total(orders) = {sum(amounts):.6f}")
