"""Who may go out, in plain Python: a random shop, and a model of it that shares no code with the site."""

import hashlib
from dataclasses import dataclass, field

SPEC = {"n": "number", "city": "category", "email": "email", "work": "email", "phone": "phone"}
CONTACTS = ("email", "work", "phone")
CITIES = ("Oslo", "Rome", "Lima")
PEOPLE = 60


def some_email(rng):
    """Few enough that people share them, in spellings that only Google takes for one."""
    name = f"ann{rng.randrange(70)}"
    spellings = [f"{name}@gmail.com", f"a.{name[1:]}@gmail.com", f"{name}+x@gmail.com"]
    return rng.choice([*spellings, f"{name}@example.com", f"{name.upper()}@Example.com"])


def some_phone(rng):
    return f"+1212555{rng.randrange(100, 250):04}"


def some_person(rng, n):
    contacts = {"email": some_email(rng), "work": some_email(rng), "phone": some_phone(rng)}
    chances = {"email": 0.9, "work": 0.3, "phone": 0.5}
    held = {name: value if rng.random() < chances[name] else None for name, value in contacts.items()}
    return {"id": f"u{n}", "n": n, "city": rng.choice(CITIES)} | held


def spelled(address, format):
    name, _, domain = address.lower().partition("@")
    if format == "google" and domain == "gmail.com":
        return f"{name.split('+')[0].replace('.', '')}@{domain}"
    return address.lower()


def digest(address, format):
    text = spelled(address, format)
    return hashlib.sha256((text.lstrip("+") if format == "meta" else text).encode()).hexdigest()


def text_of(clause):
    """A clause is ("city", name), ("below", n), ("list" or "audience", name), or an operator and clauses."""
    match clause:
        case ("city", name):
            return f"city = {name}"
        case ("below", n):
            return f"n < {n}"
        case ("list" | "audience" as kind, name):
            return f'{kind} "{name}"'
        case ("not", inner):
            return f"not ({text_of(inner)})"
    return "(" + f" {clause[0]} ".join(map(text_of, clause[1:])) + ")"


@dataclass
class Order:
    clause: tuple
    format: str = "csv"
    fields: tuple = ()
    releasing: tuple = ()  # the audiences whose holdouts it asks for, and "global"


@dataclass
class Model:
    people: dict
    lists: dict = field(default_factory=dict)  # name: (the field that it matches on, its entries)
    audiences: dict = field(default_factory=dict)
    rules: list = field(default_factory=list)
    held_shares: dict = field(default_factory=dict)  # audience: who of all people would be held back
    records: dict = field(default_factory=dict)  # audience: who was recorded as in it
    origins: dict = field(default_factory=dict)  # frozen list: the audiences that it was made from
    inside: dict = field(default_factory=dict)  # frozen list: the audiences that it lay within
    levels: dict = field(default_factory=dict)  # a priority's level: the audiences of its whole group
    global_holdout: set = field(default_factory=set)
    capped: set = field(default_factory=set)

    def addresses(self, id, format="csv"):
        return {spelled(self.people[id][name], format) for name in CONTACTS if self.people[id][name]}

    def members(self, clause, wide=None):
        """`wide` is True within a rule, False under a `not` there, and None elsewhere."""
        match clause:
            case ("city", name):
                return {id for id, person in self.people.items() if person["city"] == name}
            case ("below", n):
                return {id for id, person in self.people.items() if person["n"] < n}
            case ("list", name):
                on, entries = self.lists[name]
                names, keys = ("id", *CONTACTS) if wide else (on,), {each.lower() for each in entries}
                return {id for id, p in self.people.items() if keys & {str(p[x]).lower() for x in names}}
            case ("audience", name):
                return self.members(self.audiences[name], wide)
            case ("not", inner):
                return set(self.people) - self.members(inner, None if wide is None else not wide)
        combine = set.intersection if clause[0] == "and" else set.union
        return combine(*(self.members(each, wide) for each in clause[1:]))

    def sources(self, clause):
        match clause:
            case ("audience", name):
                return {name}.union(
                    self.sources(self.audiences[name]),
                    *(self.sources(("audience", each)) for each in self.levels.get(name, ())),
                )
            case ("list", name):
                return self.origins.get(name, set())
            case ("not" | "and" | "or", *clauses):
                return set().union(*map(self.sources, clauses))
        return set()

    def around(self, clause):
        match clause:
            case ("audience", name):
                return {name} | self.around(self.audiences[name])
            case ("list", name):
                return self.inside.get(name, set())
            case ("and" | "or" as operator, left, right):
                return (set.union if operator == "and" else set.intersection)(
                    *map(self.around, (left, right))
                )
        return set()

    def record(self, clause):
        for name in self.around(clause):
            self.records[name] = self.records.get(name, set()) | self.members(clause)

    def freeze(self, name, clause):
        self.record(clause)
        self.lists[name] = ("id", self.members(clause))
        self.origins[name], self.inside[name] = self.sources(clause), self.around(clause)

    def suppressed(self):
        return set().union(*(self.members(rule, wide=True) for rule in self.rules))

    def listed(self, clause):
        """The entries of the lists that a rule covers outright."""
        match clause:
            case ("list", name):
                return set(self.lists[name][1])
            case ("audience", name):
                return self.listed(self.audiences[name])
            case ("or", left, right):
                return self.listed(left) | self.listed(right)
        return set()

    def barred_addresses(self, format):
        listed = {spelled(entry, format) for rule in self.rules for entry in self.listed(rule)}
        return listed.union(*(self.addresses(id, format) for id in self.suppressed()))

    def holdouts(self, clause):
        return sorted(self.sources(clause) & self.held_shares.keys()) + ["global"] * bool(self.global_holdout)

    def held_back(self, names):
        held = self.global_holdout.copy() if "global" in names else set()
        for name in set(names) - {"global"}:
            held |= self.held_shares[name] & (self.members(("audience", name)) | self.records[name])
        return held

    def barred(self, order):
        """Of all people, by reason."""
        carries = order.format in ("google", "meta") or set(order.fields) & set(CONTACTS)
        addresses = self.barred_addresses(order.format) if carries else set()
        kept = set(self.holdouts(order.clause)) - set(order.releasing)
        return {
            "suppressed": self.suppressed(),
            "shared_address": {id for id in self.people if self.addresses(id, order.format) & addresses},
            "held_back": self.held_back(kept - {"global"}),
            "global_holdout": self.held_back(kept & {"global"}),
            "capped": self.capped,
        }

    def outcome(self, order):
        """Who comes out, and the accounting."""
        people = self.members(order.clause)
        figures = {"size": len(people)}
        for reason, barred in self.barred(order).items():
            figures[reason], people = len(people & barred), people - barred
        figures["released"] = len(people & self.held_back(order.releasing))
        if order.format in ("google", "meta"):
            people = set(filter(self.addresses, people))
        return people, figures

    def rows(self, ids, format):
        """How these people show in a file: by their ID, or in an ad file by their hashed addresses."""
        if format not in ("google", "meta"):
            return sorted(ids)
        cells = ([self.people[id][name] for name in CONTACTS] for id in ids)
        return sorted(",".join(digest(each, format) if each else "" for each in row) for row in cells)
