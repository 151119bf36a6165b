"""From a shop's database and files to five services, with kills at each step and services in trouble."""

import hashlib
import os
import sqlite3
from collections import Counter, defaultdict
from contextlib import ExitStack, closing
from itertools import cycle
from random import Random

from django.core.management import CommandError

import meeseeks_core as mc
from tests.faults import timings
from tests.faults.harness.commands import Commands
from tests.faults.harness.world import STALLED, folder_and_servers
from tests.stand_ins import SERVICES

IDS = [f"u{n}" for n in range(24)]
SHARES, SPLIT_SEED = {"Sent": 80, "Held": 20}, 1
TROUBLES = [None] * 32 + ["throttle", "half", "drop"] * 2 + ["hang"]
SOURCES = {
    "kill a query's source": "people",
    "kill a folder's source": "orders",
    "kill a list's source": "stop",
}
SYNC, CLOCK, ERASURE = "kill a sync", "kill the passing on of opt-outs", "kill an erasure"
CAP = 100  # which these two are given, and others reach in a long run
WAITING, KEPT = "capped from the start", "capped once sent"


class Shop:
    """What the sources read, and the model of it. Its few addresses are shared and passed on."""

    def __init__(self, folder, random):
        self.folder, self.random = folder, random
        self.people, self.unsubscribed, self.spent, self.changes = {}, set(), 0, 0
        self.erased = set()
        self._execute("CREATE TABLE people (id PRIMARY KEY, email, plan, barred, changed)")
        self._execute("CREATE TABLE stop (email, changed)")
        self.change(IDS)
        self.enrol(WAITING)
        self.enrol(KEPT)

    def change(self, ids=None):
        choice = self.random.choice
        self.changes += 1
        for id in ids or self.random.sample(IDS, 8):
            self.people[id] = (
                self._some_email(),
                choice(["gold"] * 3 + ["free"]),
                choice(["no"] * 6 + ["yes"]),
            )
            self._execute("REPLACE INTO people VALUES (?, ?, ?, ?, ?)", id, *self.people[id], self.changes)
        for id in self.erased:  # the shop has not heard, so its source offers them again
            self._execute("UPDATE people SET changed = ? WHERE id = ?", self.changes, id)
        self.unsubscribed.add(email := self._some_email())
        self._execute("INSERT INTO stop VALUES (?, ?)", email, self.changes)
        # Each adds to the same day, so a file that was taken twice would count twice.
        (path := self.folder / f"orders-{self.changes}.csv").write_text(
            f"id,day,sum\nu0,2026-01-01,{self.changes}\n"
        )
        os.utime(path, (self.changes, self.changes))
        self.spent += self.changes

    def enrol(self, id):
        """Someone in the audience, with an address of their own, who never changes."""
        self.people[id] = (f"{id.replace(' ', '.')}@example.com", "gold", "no")
        self._execute("REPLACE INTO people VALUES (?, ?, ?, ?, ?)", id, *self.people[id], self.changes)

    def erase(self, id):
        self.erased.add(id)
        self.people.pop(id, None)

    def barred_addresses(self):
        return self.unsubscribed | {email for email, _, barred in self.people.values() if barred == "yes"}

    def _some_email(self):
        """Newer ones as time goes on, or in the end all would have unsubscribed."""
        return f"p{self.changes + self.random.randrange(30)}@example.com"

    def _execute(self, statement, *values):
        with closing(sqlite3.connect(self.folder / "shop.db")) as database, database:
            database.execute(statement, values)


class Connections:
    faults = [*SOURCES, SYNC, SYNC, SYNC, CLOCK, ERASURE, ERASURE]  # more of those that have more steps
    slack = timings.PRODUCT_SLACK

    def __init__(self, seed):
        self.random, self.tally = Random(seed), Counter()
        self._troubles = Random(seed)  # its own, as the stand-ins' threads draw from it
        self._kinds = cycle(each.kind for each in SERVICES)
        self._last_steps = defaultdict(int)

    def __enter__(self):
        with ExitStack() as stack:
            self.folder, (*shards, queue) = folder_and_servers(stack, 3)
            self.services = {each.kind: stack.enter_context(each()) for each in SERVICES}
            self.shop, urls = Shop(self.folder, self.random), [each.url for each in shards]
            self.commands = Commands(
                MEESEEKS_HOME=str(self.folder / "home"),
                MEESEEKS_SHARDS=" ".join(urls),
                MEESEEKS_JOBS_URL=queue.url,
            )
            stack.callback(self.commands.stop)
            self._connect_sources()
            self.db = stack.enter_context(mc.connect(urls, "shop"))
            self._connect_services()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, failure, *_):
        with self._stack:
            for kind in () if failure else self.services:
                assert not self._sync(kind, is_troubled=False).error

    def strike(self, fault, step=None):
        """At the step after the one at which it last struck. Past a run's last, it starts again.

        Runs that call a service vary in length, so several are tried first.
        """
        step, misses = step or self._last_steps[fault] + 1, 0
        while not (ending := self._try(fault, step)).was_killed:
            misses += not ending.error  # or it gave up early
            if misses == (1 if fault in SOURCES else 4):
                self.tally["sweeps", fault] += 1
                step, misses = 1, 0
        if isinstance(step, int):
            self._last_steps[fault] = step
            self.tally["step", fault, step] += 1
        self.tally["fault", fault, "killed"] += 1

    def _try(self, fault, step):
        before, spent = dict(self.shop.people), self.shop.spent
        self.shop.change()
        if fault in SOURCES:
            ending = self.commands.run("source", "run", SOURCES[fault], dying_at=step)
            assert self._stored() in (before, self.shop.people), "An import was half applied."
            assert self._spent() in (spent, self.shop.spent), "A file was half applied."
        self._catch_up()
        if fault == SYNC:
            ending = self._sync(kind := next(self._kinds), dying_at=step)
            if self.random.random() < 0.5:  # or else more changes come on top of the unfinished run
                self._sync(kind)
        elif fault == CLOCK:
            ending = self._pass_on_opt_outs(self.random.choice(list(self.services)), step)
        elif fault == ERASURE:
            ending = self._erase(f"leaver {self.shop.changes}", step)
        return ending

    def _catch_up(self):
        for name in SOURCES.values():
            self._do("source", "run", name)
        assert self._stored() == self.shop.people, "A source lost a row."
        assert self._spent() == self.shop.spent, "A source lost or doubled a file."

    def _sync(self, kind, dying_at=None, is_troubled=True):
        service = self.services[kind]
        ending = self._calling(service, is_troubled, "sync", "run", kind, "--force", dying_at=dying_at)
        if not (ending.was_killed or ending.error):
            getattr(service, "finish_imports", list)()
            differing = service.members ^ self._allowed(kind)
            assert differing <= self._delayed(kind) - service.members, f"{kind} does not equal the audience."
            self.tally["equal"] += 1
        return ending

    def _pass_on_opt_outs(self, kind, step):
        service = self.services[kind]
        ending = self._calling(service, True, pass_on_opt_outs, kind, dying_at=step)
        self._calling(service, False, pass_on_opt_outs, kind)
        getattr(service, "finish_imports", list)()
        barred = self.shop.barred_addresses()
        theirs = ((id, email) for id, (email, *_) in self.shop.people.items() if email in barred)
        assert not service.members & known_as(kind, theirs), f"An opt-out is still at {kind}."
        self._sync(kind)
        return ending

    def _erase(self, id, step):
        """One service has the person by then. Another is synced while the erasure is unfinished."""
        self.shop.enrol(id)
        self._catch_up()
        self.held = self._held()
        person, (first, second) = (id, self.shop.people[id][0]), self.random.sample(list(self.services), 2)
        self._sync(first)
        ending = self.commands.run("erase", id, "--dataset=shop", dying_at=step)
        if not self.commands.run(require_erasures, len(self.shop.erased) + 1).error:
            self.shop.erase(id)
        self._sync(second)
        if ending.was_killed or ending.error:
            self._do(finish_erasure, id, len(self.shop.erased | {id}))
        self.shop.erase(id)
        for kind, service in self.services.items():
            getattr(service, "finish_imports", list)()
            assert not service.members & known_as(kind, [person]), f"An erased person is still at {kind}."
        self.tally["erased"] += 1
        return ending

    def _calling(self, service, is_troubled, *words, dying_at=None):
        service.trouble = self._trouble if is_troubled else lambda request: None
        service.offered.clear()
        ending = self.commands.run(*words, dying_at=dying_at)
        service.trouble = lambda request: None
        assert service.offered <= self._allowed(service.kind), "Someone who must stay out was added."
        self.tally["adds"] += len(service.offered)
        return ending

    def _trouble(self, request):
        self.tally["trouble", trouble := self._troubles.choice(TROUBLES)] += 1
        return trouble

    def _allowed(self, kind):
        barred = self.shop.barred_addresses()
        gold = ((id, email) for id, (email, plan, _) in self.shop.people.items() if plan == "gold")
        out = {*self.held, WAITING}
        return known_as(kind, ((id, email) for id, email in gold if email not in barred and id not in out))

    def _delayed(self, kind):
        """Those who have reached the cap through the syncs' own adds."""
        capped = set(self.db.ids(f"sends() at least {CAP} times")) & set(IDS)
        return known_as(kind, ((id, self.shop.people[id][0]) for id in capped))

    def _held(self):
        return set(self.db.split(None, SHARES, seed=SPLIT_SEED)["Held"])

    def _reach_cap(self, id):
        assert id not in self.held
        for _ in range(CAP):
            self.db.record_ids(mc.SENDS, [id])

    def _stored(self):
        frames = self.db.rows(None, ["email", "plan", "barred"])
        return {id: tuple(cells) for frame in frames for id, *cells in frame.iter_rows()}

    def _spent(self):
        return sum(each[2] for each in self.db.fetch("u0")["orders"])

    def _do(self, *words):
        """With leases this short, a busy machine can cost a writer its turn."""
        while error := self.commands.run(*words).error:
            assert any(each in error for each in STALLED), error

    def _connect_sources(self):
        database, query = f"sqlite:///{self.folder}/shop.db", "--cursor=changed"
        events = "--events=orders:value=id,time=day,amount=sum", "--same-day=add"
        self._do("setup")
        for name, *options in [
            ("people", database, "--query=SELECT * FROM people", query),
            ("orders", f"file://{self.folder}/orders-*.csv", *events),
            ("stop", database, "--query=SELECT * FROM stop", query, "--list=Stop", "--id=email"),
        ]:
            self._do("source", "add", name, *options, "--dataset=shop")
            self._do("source", "run", name)

    def _connect_services(self):
        self._do(save_audience_and_rules)
        self.held = self._held()
        self._reach_cap(WAITING)
        for kind, service in self.services.items():
            self._do(
                "destination", "add", kind, kind, *(f"--set={k}={v}" for k, v in service.settings.items())
            )
            options = f"--target={service.target}" if service.target else "--field=email"
            self._do("sync", "add", kind, "--audience=Gold", f"--to={kind}", options)
            self._sync(kind, is_troubled=False)
        self._reach_cap(KEPT)

    @classmethod
    def report(cls, tally):
        print("| Fault | Kills | Steps struck | Times past a run's last step |\n|---|--:|--:|--:|")
        for name in dict.fromkeys(cls.faults):
            steps = sum(key[:2] == ("step", name) for key in tally)
            kills, sweeps = tally["fault", name, "killed"], tally["sweeps", name]
            print(f"| {name.capitalize()} | {kills} | 1 to {steps} | {sweeps} |")
        troubles = ", ".join(f"{each} {tally['trouble', each]:,}" for each in sorted(set(TROUBLES) - {None}))
        print(
            f"\nTroubled calls: {troubles}. Adds: {tally['adds']:,}. Erased: {tally['erased']:,}. "
            f"Found equal: {tally['equal']:,} times."
        )


def known_as(kind, people):
    if kind in ("google", "meta"):
        return {hashlib.sha256(email.encode()).hexdigest() for _, email in people}
    return {id if kind == "webhook" else email for id, email in people}


# These run in the product's process, where Django has been set up.


def save_audience_and_rules():
    from audience_site.audiences import consent, saving, splits, suppression
    from audience_site.audiences.models import Audience
    from audience_site.campaigns import sends
    from audience_site.datasets.models import Dataset

    dataset = Dataset.objects.named("shop")
    suppression.mark(None, dataset, dataset.open().lists[0], confirmed=True)
    consent.add_rule(None, dataset, mc.as_query("barred = yes"), "Barred")
    gold = saving.save(Audience(dataset=dataset, name="Gold"), mc.as_query("plan = gold"), None)
    shares = [{"name": name, "percent": share, "holdout": name == "Held"} for name, share in SHARES.items()]
    splits.create(None, gold, "Test", shares, SPLIT_SEED)
    sends.set_cap(None, dataset, CAP, 7)


def require_erasures(count):
    from audience_site.privacy.models import Erasure

    if Erasure.objects.count() < count:
        raise CommandError("It was killed before it was recorded.")


def finish_erasure(id, count):
    from audience_site.datasets.models import Dataset
    from audience_site.privacy import erasing
    from audience_site.privacy.models import Erasure

    if Erasure.objects.count() < count:
        erasing.request(Dataset.objects.named("shop"), id, None)
    for erasure in Erasure.objects.filter(finished=None):
        erasing.carry_out(erasure, lambda *_: None)


def pass_on_opt_outs(name):
    from audience_site.connections import running
    from audience_site.connections.models import Sync

    running.pass_on_barred(Sync.objects.get(name=name))
