"""Seeded profiles and queries, drawn from few enough values that they often meet."""

import random
from datetime import UTC, date, datetime, time, timedelta

import meeseeks_core as mc

EVENTS = {"kind": "events", "properties": {"aisle": "category", "price": "number"}}
SPEC = {
    "city": "category",
    "hobbies": "tags",
    "spend": "number",
    "joined": "date",
    "orders": EVENTS,
    "email": "email",
    "phone": "phone",
    "note": "text",
}
ZONES = ["UTC", "Asia/Tokyo", "America/Los_Angeles", "Pacific/Kiritimati", "Asia/Kathmandu"]
WORDS = ["Oslo", "OSLO", " oslo ", "Rome", "Tromsø", "Caf\u00e9", "cafe\u0301", "Straße", "STRASSE"]
WORDS += ["007", "7", "or", 'say "hi"', "a.c", "abc", "%", "none", "NA", "東京"]
FRAGMENTS = ["o", "OS", "é", "ss", ".", "7", "nobody", "京", "rare1", "(", "%"]
NUMBERS = [0, 1, -2, 9, 10, 100, 19.99, 0.1, 0.2, 0.3, -0.5, 2**53 - 1]
AMOUNTS = [0.1, 0.2, 0.3, -0.1, 10, 19.99, -10]
ODD_IDS = ["007", "7", 7, " 7 ", "aB1", "Ab1", 12345678901234567, 12345678901234568, "é", "a b", "a,b"]


class Draw(random.Random):
    def __init__(self, seed, population=60):
        super().__init__(seed)
        self.population = population

    def some(self, make, most, least=0):
        return [make() for _ in range(self.randint(least, most))]

    def id(self):
        return self.choice(ODD_IDS) if self.random() < 0.1 else f"u{self.randrange(self.population)}"

    def word(self):
        return f"rare{self.randrange(self.population)}" if self.random() < 0.2 else self.choice(WORDS)

    def day(self):
        return date.today() + timedelta(days=self.choice([*range(-5, 4), -200, -25_000]))

    def moment(self):
        hour = self.choice([time(0), time(23, 59, 59), time(15), time(8)])
        day = self.day()
        return self.choice([day, datetime.combine(day, hour), datetime.combine(day, hour, UTC)])

    def events(self):
        moments = self.some(self.moment, 3, least=1)
        return self.some(lambda: self.event(self.choice(moments)), 6)

    def event(self, when):
        if self.random() < 0.4:
            return self.word(), when, *self.some(self.amount, 1)
        parts = {
            "value": self.word(),
            "amount": self.amount(),
            "key": self.choice(["1", 1, " 2", "a", "A", ""]),
        }
        parts |= {"aisle": self.word(), "price": self.choice(NUMBERS)}
        return {"time": when} | {name: part for name, part in parts.items() if self.random() < 0.8}

    def amount(self):
        return self.choice(AMOUNTS)

    def value(self, kind):
        return {
            "id": self.id,
            "category": self.word,
            "text": self.word,
            "tags": lambda: self.some(self.word, 4),
            "number": lambda: self.choice(NUMBERS),
            "date": self.moment,
            "events": self.events,
            "email": lambda: f"{self.choice('pP')}{self.randrange(12)}@example.com",
            "phone": lambda: self.choice(["+44 20 7946 0", "+4420 79460"]) + str(100 + self.randrange(12)),
        }[kind]()

    def profile(self, kinds, share=0.8):
        names = [name for name in kinds if self.random() < share]
        return {"id": self.id()} | {n: self.value(kinds[n]) if self.random() < 0.9 else None for n in names}

    def query(self, model, depth=3):
        shape = self.random()
        if depth == 0 or shape < 0.35:
            return self.leaf(model)
        if shape < 0.55:
            return ~self.query(model, depth - 1)
        clauses = self.some(lambda: self.query(model, depth - 1), 3, least=1)
        clauses += [mc.Off(self.leaf(model))] * (self.random() < 0.1)
        return self.choice([mc.And, mc.Or])(tuple(clauses))

    def leaf(self, model):
        shape = self.random()
        if shape < 0.02:
            return mc.everyone()
        if shape < 0.05:
            return mc.field("id").any_of(str(each).strip() for each in self.some(self.id, 9))
        if shape < 0.2 and model.lists:
            return mc.in_list(self.choice(sorted(model.lists)))
        name = self.choice(sorted(model.kinds))
        if model.kinds[name] == "events":
            return self.event_condition(name)
        return mc.Condition(name, self.test(model.kinds[name]))

    def test(self, kind):
        if kind == "text" or self.random() < 0.1:
            return mc.Test("set")
        if kind == "number":
            return self.comparison(lambda: self.choice(NUMBERS))
        if kind == "date":
            return self.date_test()
        if kind in ("email", "phone"):
            choice = mc.Test.of("in", self.some(lambda: self.value(kind), 4))
            return self.choice(
                [choice, mc.Test.of("contains", self.sample(["11", "10", "79460"], self.randrange(3)))]
            )
        op = self.choice(["in", "in", "contains", "starts"] + ["all"] * (kind == "tags"))
        if op == "in" and self.random() < 0.05:  # so many that the engine scans the column instead
            return mc.Test.of(op, self.word(), (f"rare{n}" for n in range(0, 1400, 2)))
        if op in ("in", "all"):
            return mc.Test.of(op, self.some(self.word, 5 if op == "in" else 2))
        return mc.Test.of(op, self.some(lambda: self.choice(FRAGMENTS), 3))

    def comparison(self, make):
        op = self.choice(["in", "<", "<=", ">", ">=", "between"])
        return mc.Test.of(op, [make() for _ in range({"between": 2, "in": self.randrange(3)}.get(op, 1))])

    def date_test(self):
        relative = mc.Test.of(self.choice(["within", "ago", "next"]), self.randint(1, 5))
        return self.choice([relative, self.comparison(self.day)])

    def event_condition(self, name):
        if self.random() < 0.2:
            return mc.Condition(name, self.test("date"), self.choice(["first", "last"]))
        test = mc.Test("set") if self.random() < 0.3 else self.test("tags")
        window = self.choice([None, self.date_test()])
        times = self.choice([None, mc.Test.of(self.choice(["in", ">=", "<="]), self.randrange(4))])
        total = self.choice([None, None, self.comparison(lambda: self.choice([0, *AMOUNTS]))])
        return mc.Condition(name, test, None, window, times, total, self.choice([None, self.where()]))

    def where(self, depth=2):
        shape = self.random()
        if depth == 0 or shape < 0.5:
            name = self.choice(["aisle", "Value", "price", "amount"])
            return mc.Condition(name, self.test("number" if name in ("price", "amount") else "category"))
        if shape < 0.7:
            return ~self.where(depth - 1)
        return self.choice([mc.And, mc.Or])(tuple(self.some(lambda: self.where(depth - 1), 3, least=1)))
