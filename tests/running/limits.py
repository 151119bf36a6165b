"""Input past each of the site's limits, and input of any size below them, for a real web process.

`python -m tests.running.limits` prints what each costs.
"""

import gzip
import json
import re
import resource
import tempfile
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from statistics import mean

import polars as pl

import meeseeks_core as mc
from audience_site.platform import limits
from tests.running.installation import Installation, Visitor, eventually
from tests.servers import Server

MEMORY_BYTES = 3 << 30
CPU_SECONDS = 300
PASSWORD = "limits-9d2f"
REPEATS = 5
PEOPLE = limits.SAMPLE_IN_A_REPLY + 1
BUILDER = "/d/people/audiences/new/"


class Caller:
    """Each method makes requests, and returns the last one's status and text."""

    def __init__(self, site, process, rate):
        self.site, self.processes, self.rate = site, [process], rate
        self.token = site.output("token", "admin").strip()
        self.visitor = Visitor(site.port).sign_in(PASSWORD)
        self.names = (f"name {number}" for number in count())
        self.chain = ["plan = gold"]

    def api(self, path, body, method=None):
        status, reply = self.visitor.call(self.token, f"people/{path}", body, method)
        return status, json.dumps(reply)

    def announce(self, path, length, content_type):
        """Says how long the body is, and sends none of it."""
        cookies = "; ".join(f"{each.name}={each.value}" for each in self.visitor.cookies)
        headers = {"Content-Length": length, "Content-Type": content_type, "Cookie": cookies}
        with closing(HTTPConnection("127.0.0.1", self.site.port, timeout=90)) as connection:
            connection.request("POST", path, headers=headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def save(self, query):
        name = next(self.names)
        status, reply = self.api("audiences", {"name": name, "query": query})
        return (status, reply), f'audience "{name}"'

    def nest(self, levels, around):
        """Saves audiences that each use the one before, as `around` says."""
        inner = "plan = gold"
        for _ in range(levels):
            reply, inner = self.save(around.format(inner))
            if reply[0] != 201:
                break
        return reply

    def use_nested(self, levels):
        while len(self.chain) <= levels:
            self.chain.append(self.save(self.chain[-1])[1])
        return self.api("count", {"query": self.chain[levels]})

    def reuse(self, copies, values):
        _, inner = self.save(any_of(values))
        query = " or ".join(f"({inner} and spend = {number})" for number in range(copies))
        return self.api("count", {"query": query})

    def build_on(self, copies, values):
        _, inner = self.save(any_of(values))
        return self.build(copies, values=0, subject=f"audience:{mc.Query.parse(inner).name}")

    def build(self, clauses, edits=(), depth=0, values=1, subject="field:plan"):
        keys, groups = [f"c{n}" for n in range(clauses)], [f"c{clauses + n}" for n in range(depth)]
        form = {"tree": ["include", *groups, *keys, *")" * (depth + 1), "exclude", ")"]}
        form |= {"include.mode": "any", "exclude.mode": "none"} | {f"{key}.mode": "all" for key in groups}
        for key in keys:
            test = "in many" if values else "set"
            chosen = json.dumps([f"{key} {number}" for number in range(values)])
            form |= {f"{key}.subject": subject, f"{key}.test": test, f"{key}.test.many": chosen}
        return self.visitor.post(f"{BUILDER}count/", do=list(map(json.dumps, edits)), **form)

    def upload(self, content):
        return self.visitor.upload("/imports/new/", content, dataset="people")

    def check_upload(self, content):
        """Has a worker, under the same caps, read every row."""
        self.processes.append(capped(self.site.launch("worker"), CPU_SECONDS))
        self.upload(content)
        [(record,)] = self.site.rows("SELECT max(id) FROM imports_import")
        self.visitor.post(f"/imports/{record}/choose/", id_column="id")
        eventually(lambda: self.site.rows("SELECT id FROM jobs_job WHERE finished"), seconds=3600)
        eventually(lambda: not self.processes[-1].children())  # its time counts once it has ended
        return self.visitor.get(f"/imports/{record}/")

    def upload_list(self, content):
        return self.visitor.upload("/d/people/lists/new/", content, name=next(self.names))

    def fail_to_sign_in(self, names):
        stranger = Visitor(self.site.port)
        stranger.get("/login/")
        return [stranger.post("/login/", username=name, password="wrong") for name in names][-1]

    def hurry(self):
        """A minute may end meanwhile, so it takes up to twice the limit."""
        for _ in range(2 * self.rate + 1):
            if (reply := self.visitor.get("/api/datasets", Authorization="Bearer wrong"))[0] != 401:
                break
        return reply

    def cost(self, attempt, *arguments):
        """The reply, and the seconds of CPU time that the site took over it."""
        before = self._cpu_seconds()
        return attempt(self, *arguments), self._cpu_seconds() - before

    def _cpu_seconds(self):
        return sum(sum(each.cpu_times()[:4]) for each in self.processes)


def any_of(values):
    return f"plan in ({', '.join(map(str, range(values)))})"


def inflating(megabytes):
    return gzip.compress(b"id\n") + gzip.compress((b"u" * 99 + b"\n") * 10_000) * megabytes


def rows(number):
    return "".join(["id\n", *(f"u{each}\n" for each in range(number))]).encode()


def profiles(number):
    return {"profiles": [{"id": f"u{each}", "plan": "gold"} for each in range(number)]}


JSON, FORM, FILES = "application/json", "application/x-www-form-urlencoded", "multipart/form-data; boundary=x"
DOUBLINGS = [["duplicate", f"c{number}"] for number in range(12, 1, -1)]
# Each attempt, and the limit that its refusal must state.
PAST = {
    "address": (lambda it: it.visitor.get(f"{BUILDER}?q={'x' * 300_000}"), limits.ADDRESS_BYTES),
    "request": (lambda it: it.announce("/api/datasets/people/count", 10**10, JSON), limits.REQUEST_BYTES),
    "upload": (lambda it: it.announce("/imports/new/", 10**12, FILES), limits.UPLOAD_BYTES),
    "list, inflated": (lambda it: it.upload_list(inflating(21_000)), limits.LIST_UPLOAD_BYTES),
    "form": (lambda it: it.visitor.send(f"{BUILDER}count/", b"a=b&" * 10**7), limits.FORM_FIELDS),
    "builder's clauses": (lambda it: it.build(40_000), mc.limits.QUERY_CLAUSES),
    "builder's depth": (lambda it: it.build(1, depth=5_000), mc.limits.QUERY_DEPTH),
    "builder's edits": (lambda it: it.build(1, [["switch", "c0"]] * 100_000), limits.EDITS_AT_ONCE),
    "builder, doubling": (
        lambda it: it.build(2_000, [["duplicate", "c2000"]] * 200, depth=1),
        mc.limits.QUERY_CLAUSES,
    ),
    "audiences, deep": (lambda it: it.nest(200, "not " * 9 + "{0}"), mc.limits.QUERY_DEPTH),
    "audiences, doubling": (lambda it: it.nest(60, "{0} or {0}"), mc.limits.QUERY_CLAUSES),
    "audiences, repeating values": (lambda it: it.reuse(3_000, 100_000), mc.limits.QUERY_CHARACTERS),
    "builder, doubling values": (
        lambda it: it.build(1, [["values", "c0", "test", *map(str, range(100_000))], *DOUBLINGS], depth=12),
        mc.limits.QUERY_CHARACTERS,
    ),
    "builder, repeating an audience": (lambda it: it.build_on(5_000, 100_000), mc.limits.QUERY_CHARACTERS),
    "K": (lambda it: it.api("sample", {"query": None, "k": 10**30}), mc.limits.SAMPLE_SIZE),
    "IDs in a reply": (lambda it: it.api("sample", {"query": None, "k": PEOPLE}), limits.SAMPLE_IN_A_REPLY),
    "profiles": (lambda it: it.api("profiles", profiles(500_000), "PATCH"), limits.PROFILES_IN_A_REQUEST),
    "description": (
        lambda it: it.api("audiences", {"name": "x", "query": None, "description": "x" * 10**7}),
        limits.DESCRIPTION_CHARACTERS,
    ),
    "columns": (
        lambda it: it.visitor.get(f"/d/people/audiences/1/members/?choose=1{'&column=x' * 20_000}"),
        limits.MEMBER_COLUMNS,
    ),
    "sign-ins": (lambda it: it.fail_to_sign_in(["eve"] * 11), limits.SIGN_IN_PAUSE_MINUTES),
}
TOO_SLOW_FOR_THE_SUITE = {
    "upload, inflated": (lambda it: it.check_upload(inflating(21_000)), limits.UPLOAD_BYTES),
    "sign-ins from an address": (lambda it: it.fail_to_sign_in(range(101)), limits.SIGN_IN_PAUSE_MINUTES),
    "rate": (Caller.hurry, limits.REQUESTS_A_MINUTE),
}
# Each request, and a size that users really bring.
BELOW = {
    "Clauses in the builder": (lambda it, n: it.build(n), 20),
    "Clauses in the builder, without figures": (lambda it, n: it.build(n), 500),
    "Clauses of 2,000 values in the builder": (lambda it, n: it.build(n, values=2_000), 20),
    "Groups inside each other": (lambda it, n: it.build(3, depth=n), 9),
    "Edits at once": (lambda it, n: it.build(20, [["switch", "c0"]] * n), 20),
    "Audiences inside each other": (lambda it, n: it.use_nested(n), 9),
    "Uses of one audience in a query": (lambda it, n: it.reuse(n, 100), 100),
    "Values in an audience": (lambda it, n: it.reuse(1, n), 10_000),
    "K, through the API": (lambda it, n: it.api("sample", {"query": None, "k": n}), 100_000),
    "Profiles in a request": (lambda it, n: it.api("profiles", profiles(n), "PATCH"), 10_000),
    "Rows in an upload, to its preview": (lambda it, n: it.upload(rows(n)), 100_000),
    "Entries in a list's upload": (lambda it, n: it.upload_list(rows(n)), 100_000),
}


def capped(process, cpu_seconds):
    process.rlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    process.rlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))
    return process


@contextmanager
def capped_site(folder, rate=limits.REQUESTS_A_MINUTE, cpu_seconds=CPU_SECONDS):
    """Gives a caller of one web process, which has a cap on memory and CPU time."""
    with ExitStack() as stack:
        shard, jobs = servers = Server(), Server()
        for server in servers:
            stack.callback(server.remove)
        with mc.connect([shard.url], "people", spec={"plan": "category", "spend": "number"}) as db:
            db.index_many(pl.select(id=pl.format("u{}", pl.int_range(PEOPLE))))
        settings = {"SHARDS": shard.url, "JOBS_URL": jobs.url, "ADMIN_PASSWORD": PASSWORD}
        settings |= {"WEB_PROCESSES": "1", "REQUESTS_A_MINUTE": str(rate)}
        site = Installation(folder, **{f"MEESEEKS_{name}": value for name, value in settings.items()})
        stack.callback(site.stop)
        site.output("setup")
        gunicorn = site.launch("web", "--bind", f"127.0.0.1:{site.port}")
        eventually(site.is_healthy)
        [process] = gunicorn.children()
        caller = Caller(site, capped(process, cpu_seconds), rate)
        caller.save(None)
        yield caller


def states(reply, limit):
    """Whether it refuses, and says why. An upload's refusal is in its form, with the status 200."""
    status, text = reply
    pattern = rf"(limit is|most|equal to|again in|&gt;) ({limit:,}|{limit})\b"
    return status < 500 and bool(re.search(pattern, text))


def print_growth(caller):
    print("| What | Usual size | CPU time | At ten times the size |\n|---|--:|--:|--:|")
    for name, (attempt, usual) in BELOW.items():
        caller.cost(attempt, 10 * usual)  # fills the caches
        costs = [[caller.cost(attempt, size) for _ in range(REPEATS)] for size in (usual, 10 * usual)]
        assert all(status < 300 for each in costs for (status, _), _ in each), name
        means = (f"{1000 * mean(seconds for _, seconds in each):,.0f} ms" for each in costs)
        print(f"| {name} | {usual:,} | {' | '.join(means)} |")


def print_refusals(caller):
    print("\n| Past the limit | CPU time |\n|---|--:|")
    for name, (attempt, limit) in (PAST | TOO_SLOW_FOR_THE_SUITE).items():
        reply, seconds = caller.cost(attempt)
        assert states(reply, limit), (name, reply)
        print(f"| {name} | {seconds:.2f} s |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, capped_site(Path(folder)) as caller:
        print_growth(caller)
        print_refusals(caller)
