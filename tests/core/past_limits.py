"""Run by test_limits.py: gives the engine input far past each limit, under a cap on memory and CPU time."""

import gzip
import resource
import sys
from functools import reduce
from pathlib import Path

import meeseeks_core as mc

MEMORY_BYTES = 3 << 30
CPU_SECONDS = 60


def inflating_file(folder):
    path = folder / "people.csv.gz"
    endless_cell = gzip.compress(b"x" * (1 << 24)) * 20
    path.write_bytes(gzip.compress(b"id,note\nu1,") + endless_cell)
    return path


def attempts(db, folder):
    clause = mc.field("city").any_of("Oslo")
    return {
        "depth of text": lambda: db.count("(" * 1_000_000 + "city = x" + ")" * 1_000_000),
        "depth of negations": lambda: db.count("not " * 1_000_000 + "city = x"),
        "depth of objects": lambda: db.count(reduce(lambda query, _: ~query, range(5_000), clause)),
        "depth of JSON": lambda: mc.Query.from_json("[" * 1_000_000),
        "shared clauses": lambda: db.count(reduce(lambda query, _: mc.Or((query, query)), range(90), clause)),
        "clauses": lambda: db.count(" or ".join(["city = x"] * 300_000)),
        "characters": lambda: db.count("city = " + "x" * 100_000_000),
        "values": lambda: db.count({"city": range(1_000_000)}),
        "fields": lambda: db.add_fields({f"f{number}": "category" for number in range(100_000)}),
        "name": lambda: db.save_list("x" * 10_000_000, []),
        "ID": lambda: db.index({"id": "x" * 10_000_000}),
        "cell": lambda: db.index({"id": "u2", "city": "x" * 100_000_000}),
        "K": lambda: db.sample(None, 10**30),
        "row of a file": lambda: db.import_file(inflating_file(folder)),
    }


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    with mc.connect(sys.argv[2:], "people") as db:
        for name, attempt in attempts(db, Path(sys.argv[1])).items():
            try:
                attempt()
                print(f"{name}: accepted")
            except mc.BadInput as error:
                print(f"{name}: {error}")
