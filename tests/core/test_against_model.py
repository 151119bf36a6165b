"""The engine and a plain model take the same random writes, and must give the same answers."""

import os
from collections import Counter
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import pairwise

import pytest

import meeseeks_core as mc
from meeseeks_core.fields.events import storage
from meeseeks_core.index import timeline
from meeseeks_core.reading import warming
from meeseeks_core.writing import building, editing, lists
from tests.core.model import Model, fold
from tests.core.randomness import EVENTS, SPEC, ZONES, Draw

ROUNDS = int(os.environ.get("MODEL_ROUNDS", 4))  # raise it to search for longer


class Twins:
    def __init__(self, connect, seed, population, spec=SPEC):
        zone = ZONES[seed % len(ZONES)]
        self.db = connect(spec, shards=1 + seed % 4, time_zone=zone)
        self.model = Model(spec, zone)
        self.draw = Draw(seed, population)
        self.steps = []

    def both(self, method, *arguments, **options):
        self.steps.append(method)
        getattr(self.db, method)(*arguments, **options)
        getattr(self.model, method)(*arguments, **options)

    def profiles(self, most, share):
        return self.draw.some(lambda: self.draw.profile(self.model.kinds, share), most, least=most // 2)

    def entries(self, match_on):
        return self.draw.some(lambda: self.draw.value(self.model.kinds.get(match_on, "id")), 12)

    def fields(self, *kinds):
        return sorted(name for name, kind in self.model.kinds.items() if kind in kinds)

    def index(self):
        self.both("index_many", self.profiles(self.draw.population // 2, 0.8))

    def update(self):
        self.both("update_many", self.profiles(self.draw.choice([2, self.draw.population // 2]), 0.3))

    def update_columns(self):
        names = self.draw.sample(sorted(self.model.kinds), 2)
        kinds = {name: self.model.kinds[name] for name in names}
        self.both("update_many", [self.draw.profile(kinds) for _ in range(self.draw.population)])

    def unindex(self):
        self.both("unindex_many", self.draw.some(self.draw.id, self.draw.population // 4))

    def compact(self):
        self.steps.append("compact")
        self.db.compact()

    def save_list(self):
        match_on = self.draw.choice([None, *self.fields("email", "phone")])
        self.both(
            "save_list", f"by {self.model.kinds.get(match_on)}", self.entries(match_on), match_on=match_on
        )

    def change_list(self):
        for name, (match_on, _) in self.model.lists.items():
            self.both(self.draw.choice(["add_to_list", "remove_from_list"]), name, self.entries(match_on))

    def freeze(self):
        self.both("freeze_list", f"frozen {len(self.model.lists)}", self.draw.query(self.model))

    def add_field(self):
        kind = self.draw.choice(["category", "tags", "number", "date", EVENTS])
        self.both("add_fields", {f"added {len(self.steps)}": kind})

    def replace_field(self):
        """A field that is dropped and added again starts empty."""
        name = self.draw.choice(self.fields("category", "tags", "number", "date", "events", "text"))
        kind = self.model.kinds[name]
        self.both("drop_field", name)
        self.both("add_fields", {name: EVENTS if kind == "events" else kind})

    def rename_field(self):
        self.steps.append("rename_field")
        old, new = self.draw.choice(sorted(self.model.kinds)), f"renamed {len(self.steps)}"
        self.db.change_field(old, name=new)
        self.model.rename_field(old, new)

    def retype_field(self):
        self.steps.append("retype_field")
        name = self.draw.choice(self.fields("category", "text"))
        kind = "text" if self.model.kinds[name] == "category" else "category"
        self.db.change_field(name, kind=kind)
        self.model.retype_field(name, kind, str)

    def write_rows_back(self):
        self.steps.append("write_rows_back")
        for rows in list(self.db.rows(self.draw.query(self.model), fields=list(self.model.kinds))):
            self.draw.choice([self.db.index_many, self.db.update_many])(rows)

    def remove_events(self):
        self.both("remove_events", "orders", *sorted([self.draw.day(), self.draw.day()]))

    def orders(self, day, most):
        """Of one day, counted from today. No other day has their keys."""
        draw, midnight = self.draw, datetime.combine(date.today() + timedelta(day), time())
        moments = [midnight.date(), midnight, midnight + timedelta(hours=9)]
        lines = draw.some(lambda: draw.event(draw.choice(moments)), most, least=1)
        return [
            each | {"key": f"{day} {draw.randrange(2)}"} if "key" in each and type(each) is dict else each
            for each in lines
        ]

    def compare_sums(self):
        query, by = self.draw.query(self.model), self.draw.choice(["value", "aisle", "price"])
        values = self.draw.choice([mc.Test("set"), self.draw.test("category")])
        window, where = (
            self.draw.choice([None, self.draw.date_test()]),
            self.draw.choice([None, self.draw.where()]),
        )
        events = mc.Condition("orders", values, window=window, where=where)
        found = {
            fold(each.value) if isinstance(each.value, str) else each.value: (
                each.people,
                each.times,
                each.total,
            )
            for each in self.db.event_breakdown(query, events, by, top=1000)
        }
        expected = self.model.event_breakdown(query, events, by)
        assert {value: sums for value, sums in found.items() if any(sums)} == expected, f"{events} by {by}"

    def compare_query(self, query=None):
        query = self.draw.query(self.model) if query is None else query
        expected, story = self.model.ids(query), f"{query} after {self.steps}"
        given = self.draw.choice([query, str(query), mc.Query.from_json(query.to_json())])
        assert Counter(self.db.ids(given)) == Counter(expected), story
        assert self.db.count(given) == len(expected), story
        return query, expected

    def compare_every_read(self):
        query, expected = self.compare_query()
        sample = self.db.sample(query, 7, seed=1)
        assert len(sample) == len(set(sample) & expected) == min(7, len(expected))

        others = [self.draw.query(self.model) for _ in range(3)]
        counts = [len(expected & self.model.ids(other)) for other in others]
        assert self.db.count_many(others, within=query) == counts, [str(each) for each in others]

        groups = self.db.split(query, {"a": 1, "b": 2}, seed=1)
        assert Counter([*groups["a"], *groups["b"]]) == Counter(expected)

        self.compare_breakdown(query, self.draw.choice(self.fields("category", "tags", "events")))
        self.compare_person(str(self.draw.id()).strip(), query, expected)

    def compare_breakdown(self, query, name):
        expected = self.model.breakdown(query, name)
        top = self.db.breakdown(query, name, top=self.draw.choice([3, 1000]))
        assert {fold(value): count for value, count in top}.items() <= expected.items()
        assert len(top) in (3, len(expected))
        assert [count for _, count in top] == sorted(expected.values(), reverse=True)[: len(top)]

    def compare_person(self, person_id, query, members):
        fetched = self.db.fetch(person_id)
        assert (fetched is None) == (person_id not in self.model.people)
        if fetched is not None:
            assert self.db.explain(query, person_id).holds == (person_id in members)
            again = Model(self.model.kinds, self.model.zone.key)
            again.index_many([fetched])
            assert comparable(again, person_id) == comparable(self.model, person_id)


def comparable(model, person_id):
    forms = {
        "tags": Model.values_in,
        "events": Counter,
        "date": model.instant,
        "number": float,
    }
    person = model.people[person_id]
    return {name: forms.get(model.kinds[name], str.strip)(value) for name, value in person.items()}


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_nested_queries_agree_with_the_model(connect, seed):
    twins = Twins(connect, seed, population=(40, 80, 160, 3000)[seed % 4])
    for step in (Twins.index, Twins.index, Twins.update, Twins.unindex, Twins.save_list, Twins.save_list):
        step(twins)
    found = [twins.compare_query()[1] for _ in range(60)]
    assert sum(0 < len(members) < len(twins.model.people) for members in found) > 12


STEPS = [Twins.index, Twins.update, Twins.update, Twins.unindex, Twins.compact, Twins.write_rows_back]
STEPS += [Twins.update_columns] * 3
STEPS += [Twins.save_list, Twins.change_list, Twins.freeze]
STEPS += [Twins.add_field, Twins.replace_field, Twins.rename_field, Twins.retype_field]


@pytest.mark.parametrize("seed", range(1, 1 + ROUNDS))
def test_every_read_agrees_after_every_change(connect, monkeypatch, seed):
    monkeypatch.setattr(building, "PART_ROWS", (1000, 16)[seed % 2])
    monkeypatch.setattr(lists, "LONG", (lists.LONG, 2, 2)[seed % 3])
    monkeypatch.setattr(editing, "LEAST_ROWS", (2, 4, editing.LEAST_ROWS)[seed % 3])
    twins = Twins(connect, seed, population=40)
    twins.compare_every_read()
    for step in twins.draw.sample(STEPS, len(STEPS)):
        step(twins)
        twins.compare_every_read()


@pytest.mark.parametrize("seed", range(ROUNDS // 2))
def test_orders_agree_through_replacement_and_compaction(connect, monkeypatch, seed):
    monkeypatch.setattr(storage, "_SCANNED_SIZE", (2, 255)[seed % 2])
    monkeypatch.setattr(timeline, "_FENCE", 4)
    monkeypatch.setattr(editing, "LEAST_ROWS", (editing.LEAST_ROWS, 2)[seed % 2])
    twins = Twins(connect, seed, population=30, spec={"orders": EVENTS})
    for step in (Twins.update, Twins.compact, Twins.remove_events, Twins.write_rows_back, Twins.unindex):
        twins.both("update_many", twins.profiles(60, 1))
        step(twins)
        for _ in range(3):
            twins.compare_every_read()
            twins.compare_sums()


@pytest.mark.parametrize("seed", range(ROUNDS // 2))
def test_daily_orders_agree_through_runs_and_their_merges(connect, monkeypatch, tmp_path, seed):
    monkeypatch.setattr(storage, "_SCANNED_SIZE", (2, 255)[seed % 2])
    monkeypatch.setattr(timeline, "_FENCE", 4)
    monkeypatch.setattr(editing, "LEAST_ROWS", 2)
    monkeypatch.setattr(warming, "LEAST_ROWS", 10)
    spec = {"orders": EVENTS, "spend": "number"}
    twins = Twins(partial(connect, cache_folder=tmp_path if seed % 2 else None), seed, 50, spec)
    people, file, depths = [f"u{number}" for number in range(50)], [], []
    twins.both("index_many", [{"id": id, "orders": twins.orders(-200, 20)} for id in people[:45]])
    twins.both("update_many", [{"id": id, "orders": twins.orders(-5, 9)} for id in people[5:]])
    twins.compact()
    for day in range(-4, 4):
        again = file[:3] * (day % 2)  # files may overlap
        file = [{"id": id, "orders": twins.orders(day, 2)} for id in twins.draw.sample(people, 15)]
        late = {"key": twins.draw.choice([f"{day - 1} 0", "-5 0"]), "time": date.today(), "amount": -10}
        changes = [{"spend": day}, {"orders": twins.draw.events()}, {"orders": [late]}, {}]
        changed = {"id": twins.draw.choice(file)["id"]} | changes[day % 4]
        twins.both("update_many", [*again, *file, changed])
        depths.append(most_runs(twins.db))
        if seed % 2:
            twins.db.warm()
        twins.compare_every_read()
        twins.compare_sums()
        twins.compare_breakdown(None, "orders")
        for _ in range(6):
            twins.compare_query(twins.draw.event_condition("orders"))
    assert max(depths) > 1, depths
    assert any(0 < later < earlier for earlier, later in pairwise(depths)), depths
    twins.both("update_many", [{"id": each["id"], "orders": None} for each in file[:2]])
    twins.draw.choice([twins.remove_events, twins.compact])()
    for person in people:
        twins.compare_person(person, None, people)


def most_runs(db):
    parts = db.handle.catalog.read(db.name).manifest.parts
    return max(len(part.runs(db.spec.field("orders").id)) for part in parts)
