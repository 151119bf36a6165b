"""What the engine should answer, in plain Python. It shares only the query tree with the engine."""

import operator
import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import meeseeks_core as mc

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@cache
def fold(text):
    return unicodedata.normalize("NFC", str(text).strip()).casefold()


def phone_key(text):
    """For the international spellings that the tests use."""
    return re.sub(r"[^+\d]", "", text)


def id_key(text):
    return str(text).strip()


def key_for(kind):
    return {"phone": phone_key, "id": id_key}.get(kind, fold)


def compares(value, op, bounds):
    if op == "in":
        return value in bounds
    if op == "between":
        return bounds[0] <= value <= bounds[1]
    return COMPARISONS[op](value, bounds[0])


def number_passes(number, test):
    return compares(number, test.op, [float(text) for text in test.values])


@cache
def keys_of(test, key):
    return set(map(key, test.values))


def text_passes(text, test, key=fold):
    text, values = key(text), keys_of(test, key)
    if test.op == "in":
        return text in values
    matches = {"contains": operator.contains, "starts": str.startswith}
    return test.op == "set" or any(matches[test.op](text, value) for value in values)


class Line(NamedTuple):
    key: str | None
    value: str | None
    when: int
    properties: frozenset
    amount: float | None

    @property
    def is_refund(self):
        return (self.amount or 0) < 0


def is_replaced(old, new_lines):
    if old.key is not None:
        return any(new.key == old.key and (old.is_refund or not new.is_refund) for new in new_lines)
    return any(
        (new.value, new.when) == (old.value, old.when) and (new.key or new.properties == old.properties)
        for new in new_lines
    )


def dated(lines):
    """Each line with its order, that order's time, and whether it is a purchase."""
    orders = defaultdict(list)
    for line in lines:
        orders[line.key or line.when].append(line)
    for order, own in orders.items():
        when = min(line.when for line in [line for line in own if not line.is_refund] or own)
        total = round(sum(line.amount or 0 for line in own), 6)
        is_undone = own[0].key and total <= 0 and any(line.is_refund for line in own)
        yield from ((line, order, when, not (line.is_refund or is_undone)) for line in own)


def line_passes(line, clause):
    match clause:
        case mc.And(clauses):
            return all(line_passes(line, each) for each in clauses)
        case mc.Or(clauses):
            return any(line_passes(line, each) for each in clauses)
        case mc.Not(inner):
            return not line_passes(line, inner)
    part = dict(line.properties, value=line.value, amount=line.amount).get(clause.field.lower())
    if part is None or clause.test.op == "set":
        return part is not None
    return text_passes(part, clause.test) if isinstance(part, str) else number_passes(part, clause.test)


class Model:
    def __init__(self, spec, time_zone="UTC"):
        self.kinds = {}
        self.add_fields(spec)
        self.zone = ZoneInfo(time_zone)
        self.people = {}
        self.lists = {}

    def index_many(self, profiles):
        for profile in profiles:
            self.unindex_many([profile["id"]])
            self.update_many([profile])

    def update_many(self, profiles):
        for profile in profiles:
            person = self.people.setdefault(str(profile["id"]).strip(), {})
            for name in profile.keys() - {"id"}:
                value = profile[name]
                if value is not None and self.kinds[name] == "events":
                    new = self.lines_of(value)
                    value = [old for old in person.get(name, ()) if not is_replaced(old, new)] + new
                person[name] = value
                if value in (None, [], {}):
                    del person[name]

    def lines_of(self, events):
        keyed, amounts = [], defaultdict(list)
        for line in map(self.line_of, events):
            (keyed if line.key else amounts[line[:-1]]).append(line if line.key else line.amount)
        given = {line: [each for each in own if each is not None] for line, own in amounts.items()}
        return keyed + [Line(*line, round(sum(own), 9) if own else None) for line, own in given.items()]

    def line_of(self, event):
        parts = (
            event if isinstance(event, dict) else dict(zip(("value", "time", "amount"), event, strict=False))
        )
        parts = {name: part for name, part in parts.items() if part not in (None, "")}
        key, when = str(parts.pop("key", "")).strip() or None, self.instant(parts.pop("time"))
        parts = {name: fold(part) if isinstance(part, str) else part for name, part in parts.items()}
        value, amount = parts.pop("value", None), parts.pop("amount", None)
        return Line(key, value, when, frozenset(parts.items()), amount)

    def remove_events(self, name, first, last):
        for person in self.people.values():
            lines = person.pop(name, ())
            if kept := [line for line, _, when, _ in dated(lines) if not first <= self.day(when) <= last]:
                person[name] = kept

    def event_breakdown(self, query, events, by):
        """The people, times and total of each value."""
        orders, totals = defaultdict(set), Counter()
        for id in self.ids(query):
            for line, order, _, is_purchase in self.passing(events, self.people[id].get(events.field, ())):
                value = dict(line.properties, value=line.value).get(by)
                orders[value] |= {(id, order)} if is_purchase else set()
                totals[value] += line.amount or 0
        sums = {value: (len(dict(own)), len(own), round(totals[value], 6)) for value, own in orders.items()}
        return {value: own for value, own in sums.items() if any(own)}

    def unindex_many(self, ids):
        for each in ids:
            self.people.pop(str(each).strip(), None)

    def save_list(self, name, entries, match_on=None):
        self.lists[name] = (match_on, set())
        self.add_to_list(name, entries)

    def add_to_list(self, name, entries):
        match_on, kept = self.lists[name]
        kept.update(map(key_for(self.kinds.get(match_on, "id")), entries))

    def remove_from_list(self, name, entries):
        match_on, kept = self.lists[name]
        kept.difference_update(map(key_for(self.kinds.get(match_on, "id")), entries))

    def freeze_list(self, name, query):
        self.save_list(name, self.ids(query))

    def add_fields(self, kinds):
        self.kinds |= {name: kind if isinstance(kind, str) else kind["kind"] for name, kind in kinds.items()}

    def drop_field(self, name):
        del self.kinds[name]
        for person in self.people.values():
            person.pop(name, None)

    def rename_field(self, old, new):
        self.kinds[new] = self.kinds[old]
        for person in self.people.values():
            if old in person:
                person[new] = person[old]
        self.drop_field(old)
        self.lists = {name: (new if on == old else on, kept) for name, (on, kept) in self.lists.items()}

    def retype_field(self, name, kind, convert):
        self.kinds[name] = kind
        for person in self.people.values():
            if name in person:
                person[name] = convert(person[name])

    def ids(self, query=None):
        query = mc.as_query(query).active()
        return {each for each in self.people if query is None or self.holds(query, each)}

    def breakdown(self, query, name):
        """How many of the query's people have each folded value."""
        held = [self.people[each].get(name) for each in self.ids(query)]
        return Counter(value for cell in held if cell for value in self.values_in(cell))

    @staticmethod
    def values_in(cell):
        if isinstance(cell, list) and isinstance(cell[0], Line):
            return {line.value for line, _, _, is_purchase in dated(cell) if is_purchase} - {None}
        return set(map(fold, cell if isinstance(cell, list) else [cell]))

    def holds(self, query, person_id):
        person = self.people[person_id]
        match query:
            case mc.And(clauses):
                return all(self.holds(clause, person_id) for clause in clauses)
            case mc.Or(clauses):
                return any(self.holds(clause, person_id) for clause in clauses)
            case mc.Not(clause):
                return not self.holds(clause, person_id)
            case mc.Everyone():
                return True
            case mc.InList(name):
                match_on, entries = self.lists[name]
                value = person.get(match_on) if match_on else person_id
                return value is not None and key_for(self.kinds.get(match_on, "id"))(value) in entries
        if query.field == "id":
            return person_id in query.test.values
        return self.meets(query, self.kinds[query.field], person.get(query.field))

    def meets(self, condition, kind, value):
        test = condition.test
        if kind == "events":
            return self.events_meet(condition, value or [])
        if value is None or test.op == "set":
            return value is not None
        if kind == "number":
            return number_passes(value, test)
        if kind == "date":
            return self.day_passes(value, test)
        if kind == "tags" and test.op == "all":
            return bool(test.values) and set(map(fold, test.values)) <= set(map(fold, value))
        return any(text_passes(text, test, key_for(kind)) for text in (value if kind == "tags" else [value]))

    def events_meet(self, condition, lines):
        test = condition.test
        if condition.moment:
            times = [when for _, _, when, is_purchase in dated(lines) if is_purchase]
            return bool(times) and self.day_passes((min if condition.moment == "first" else max)(times), test)
        if test.op != "set" and not test.values:
            return False
        for choice in [mc.Test("in", (value,)) for value in test.values] if test.op == "all" else [test]:
            times, total = self.figures(replace(condition, test=choice), lines)
            if not number_passes(times, condition.times or mc.Test(">=", ("1",))):
                return False
            if condition.total and not number_passes(total, condition.total):
                return False
        return True

    def passing(self, condition, lines):
        """As `dated`, for the lines that pass the values, the `where` and the window."""
        tests = [] if condition.test.op == "set" else [mc.Condition("value", condition.test)]
        tests += [] if condition.where is None else [condition.where]
        return [
            (line, order, when, is_purchase)
            for line, order, when, is_purchase in dated(lines)
            if all(line_passes(line, each) for each in tests)
            and (condition.window is None or self.day_passes(when, condition.window))
        ]

    def figures(self, condition, lines):
        passing = self.passing(condition, lines)
        orders = {order for _, order, _, is_purchase in passing if is_purchase}
        return len(orders), round(sum(line.amount or 0 for line, *_ in passing), 6)

    def instant(self, when):
        if not isinstance(when, datetime):
            when = datetime.combine(when, time())
        return int((when if when.tzinfo else when.replace(tzinfo=self.zone)).timestamp())

    def day(self, when):
        if type(when) is date:
            return when
        return datetime.fromtimestamp(when if isinstance(when, int) else self.instant(when), self.zone).date()

    def day_passes(self, when, test):
        day, today = self.day(when), datetime.now(self.zone).date()
        if test.op in ("within", "ago", "next"):
            reach = timedelta(days=int(test.values[0]) - 1)
            spans = {"within": (today - reach, today), "next": (today, today + reach)}
            return day < today - reach if test.op == "ago" else compares(day, "between", spans[test.op])
        return test.op == "set" or compares(day, test.op, [date.fromisoformat(text) for text in test.values])
