"""A dataset with every kind of field, and everything that can be read from it."""

from datetime import UTC, date, datetime, timedelta

import meeseeks_core as mc

SPEC = {
    "plan": "category",
    "interests": {"kind": "tags", "separator": "|"},
    "spend": "number",
    "joined": "date",
    "orders": "events",
    "email": "email",
    "phone": "phone",
    "name": "text",
}
QUERIES = [
    "everyone",
    "plan = gold",
    "interests has all (golf, ski)",
    "spend between 10 and 60",
    "joined < 2026-01-20",
    "orders = hat at least 2 times",
    "orders is set total > 40",
    'email contains "7@"',
    "phone is valid",
    "list staff",
    'list "opted out"',
]


def person(number):
    noon = datetime(2026, 1, 1, 12, tzinfo=UTC) + timedelta(days=number % 50)
    profile = {
        "id": f"p{number:05}",
        "plan": ("gold", "Silver", "Økonomi")[number % 3],
        "interests": ["golf", "ski", "a|b", f"rare {number}"][number % 3 :],
        "spend": (number % 100 + 0.99, 1e300, -0.1)[number % 7 // 5 * (1 + number % 2)],
        "joined": noon if number % 4 else date(2026, 1, 1 + number % 28),
        "orders": [("hat", noon, 19.99), ("hat", noon + timedelta(1), number % 40), ("cap", noon.date())],
        "email": f"Person{number}@example.com",
        "phone": f"(202) 555-{number:04}" if number % 9 else "none",
        "name": f'Name "{number}"\nsecond line',
    }
    gaps = list(SPEC)[number % 11 : number % 11 + 1]
    return {name: value for name, value in profile.items() if name not in gaps}


def fill(store, people=600, dataset="people"):
    """With dead rows, and lists of several pieces."""
    db = store.open(dataset, spec=SPEC, time_zone="America/New_York", country="US")
    db.index_many(map(person, range(people)))
    db.update_many({"id": f"p{number:05}", "plan": "gold"} for number in range(0, people, 20))
    db.unindex_many(["p00003", "p00004"])
    db.save_list("staff", [f"p{number:05}" for number in range(0, people, 5)] + ["not yet"])
    db.remove_from_list("staff", ["p00010"])
    db.save_list("opted out", ["person1@example.com", "PERSON2@example.com"], match_on="email")
    return db


def answers(db):
    with db.snapshot() as view:
        return {
            "counts": dict(zip(QUERIES, view.count_many(QUERIES), strict=True)),
            "everyone": list(view.sample(None, 10_000, seed=5, fields=list(SPEC))),
            "breakdown": view.breakdown("plan = gold", "interests", top=3),
            "lists": {each: sorted(*view.list_entries(each.name)) for each in view.lists},
            "spec": view.spec,
            "id": view.dataset_id,
        }


def cold_answers(urls, dataset="people"):
    with mc.connect(urls, dataset) as db:
        return answers(db)


def files_holding(folder, *words):
    wanted = [word.lower().encode() for word in words]
    files = [path for path in folder.rglob("*") if path.is_file()]
    return [path for path in files if any(word in path.read_bytes().lower() for word in wanted)]
