"""What the dataset should hold, as plain Python, and the work that changes it."""

import json
from dataclasses import dataclass, replace

DATASET = "people"
SPEC = {"plan": "category", "spend": "number", "interests": "tags"}
IDS = [f"u{number:03}" for number in range(400)]
SEED = 7
QUERIES = {
    "everyone": lambda state, id: True,
    "plan = gold": lambda state, id: state.people[id].get("plan") == "gold",
    "spend >= 50": lambda state, id: state.people[id].get("spend", 0) >= 50,
    "not interests = golf": lambda state, id: "golf" not in state.people[id].get("interests", ()),
    "list chosen": lambda state, id: id in state.chosen,
}

# An error from one of these, other than OutcomeUnknown, promises that nothing was changed.
WRITES = ("update", "replace", "delete", "import", "add to list", "remove from list", "people and list")
KINDS = (*WRITES, "feed", "erase", "compact", "move", "export", "backup")  # the library's
IMPORTS = ("import", "import job")
READS = ("export", "small export", "backup", "upload")


@dataclass(frozen=True)
class State:
    people: dict
    chosen: frozenset = frozenset()

    def answers(self, ranking):
        """What `observe` must return."""
        counts = [sum(holds(self, id) for id in self.people) for holds in QUERIES.values()]
        sample = [id for id in ranking if self.people.get(id, {}).get("plan") == "gold"][:15]
        return counts, [(id, self.people[id].get("spend")) for id in sample]


def observe(db):
    with db.snapshot() as view:
        sample = view.sample("plan = gold", 15, seed=SEED, fields=["spend"])
        return view.count_many(list(QUERIES)), [(each["id"], each["spend"]) for each in sample]


def people_in(rows):
    return {row["id"]: _profile(row) for row in rows}


def _profile(row):
    profile = {name: value for name, value in row.items() if name != "id" and value is not None}
    if "interests" in profile:
        profile["interests"] = sorted(profile["interests"])
    if isinstance(profile.get("plan"), list):  # while it is retyped as tags
        [profile["plan"]] = profile["plan"]
    return profile


@dataclass(frozen=True)
class Work:
    kind: str
    profiles: tuple = ()
    ids: tuple = ()
    shard: int = 0

    @staticmethod
    def draw(random, kind):
        def profile(id):
            cells = {"plan": random.choice(["gold", "silver", "free"]), "spend": random.randrange(2, 100)}
            if kind not in (*IMPORTS, "upload"):
                cells["interests"] = random.sample(["golf", "ski", "chess", f"rare{random.random()}"], 2)
                del cells[random.choice(list(cells))]
            return {"id": id, **cells}

        profiles = tuple(map(profile, random.sample(IDS, random.choice([1, 20, 250]))))
        ids = tuple(random.sample(IDS, 1 if kind == "erase" else 30))
        return Work(kind, profiles, ids, random.randrange(2))

    def messages(self):
        messages = [{"op": "update", "profile": profile} for profile in self.profiles]
        messages.append({"op": "add_to_list", "list": "chosen", "entries": self.ids})
        return map(json.dumps, messages)

    def writes(self):
        """The feed commits its list changes first, on their own."""
        kinds = ("add to list", "update") if self.kind == "feed" else (self.kind,)
        return [replace(self, kind=kind) for kind in kinds]

    def applied_to(self, state):
        if self.kind in ("update", "replace", *IMPORTS, "people and list"):
            kept = {} if self.kind == "replace" else state.people
            written = {id: kept.get(id, {}) | new for id, new in people_in(self.profiles).items()}
            state = replace(state, people=state.people | written)
        if self.kind in ("delete", "erase"):
            state = replace(
                state, people={id: each for id, each in state.people.items() if id not in self.ids}
            )
        if self.kind in ("add to list", "people and list"):
            state = replace(state, chosen=state.chosen | set(self.ids))
        if self.kind == "remove from list":
            state = replace(state, chosen=state.chosen - set(self.ids))
        return state
