"""For random rules, lists, splits and nested audiences, every route lets out just whom the model does."""

import io
import json
import random
from collections import Counter
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from django.test import Client
from django.utils import timezone

import meeseeks_core as mc
from audience_site.audiences import saving, splits, suppression
from audience_site.audiences.lists import changes
from audience_site.audiences.models import Split
from audience_site.campaigns import experiments, priorities, sends
from audience_site.connections import running
from audience_site.connections.models import Sync
from audience_site.exports.models import Export
from tests.builder_form import Builder
from tests.site.exporting import column, save
from tests.site.leaving import (
    CITIES,
    CONTACTS,
    PEOPLE,
    SPEC,
    Model,
    Order,
    digest,
    some_email,
    some_person,
    text_of,
)
from tests.stand_ins import Google, Klaviyo, Meta, Receiver

SEEDS = range(4)
ROUNDS = 3
SHARES = [{"name": "Mail", "percent": 65, "holdout": False}, {"name": "Held", "percent": 35, "holdout": True}]


class Shop:
    """Makes each random change to the site and to the model alike."""

    def __init__(self, rng, make_dataset, user):
        self.rng, self.user = rng, user
        self.model = Model({f"u{n}": some_person(rng, n) for n in range(PEOPLE)})
        self.dataset = make_dataset(SPEC, list(self.model.people.values()))
        self.saved = {}
        for name in ("Stop", "Complained", "Members"):
            self.add_to_list(name, rng.choice(["id", *CONTACTS]))
        self.mark(("list", "Stop"))
        for name in "ABCD":
            self.save(name, self.clause())
        self.save("No", self.rule())
        self.mark(("audience", "No"))
        self.split(rng.choice("AB"))

    def clause(self, depth=2, before="Z"):
        rng, earlier = self.rng, [name for name in self.saved if name < before and name != "No"]
        if depth and rng.random() < 0.7:
            operator = rng.choice(["and", "or", "or", "not"])
            return (operator, *(self.clause(depth - 1, before) for _ in range(1 if operator == "not" else 2)))
        plain = [("city", rng.choice(CITIES)), ("below", rng.randrange(20, PEOPLE))]
        references = [("audience", name) for name in earlier] + [
            ("list", name) for name in self.model.origins
        ]
        return rng.choice([*plain, *references, ("not", ("list", "Members"))])

    def rule(self):
        """Opt-outs that something else can outweigh, or a list of those who consented."""
        few = ("below", self.rng.randrange(8, 16))
        unconsenting = ("and", few, ("not", ("list", "Members")))
        return (
            "or",
            unconsenting,
            self.rng.choice([("list", "Complained"), ("and", ("list", "Complained"), few)]),
        )

    def save(self, name, clause):
        self.model.audiences[name] = clause
        if name in self.saved:
            saving.save(self.saved[name], mc.Query.parse(text_of(clause)), None)
        else:
            self.saved[name] = save(self.dataset, name, text_of(clause))

    def mark(self, rule):
        kind, name = rule
        thing = self.saved[name] if kind == "audience" else changes.find(self.dataset, name)
        suppression.mark(None, self.dataset, thing, confirmed=True)
        self.model.rules.append(rule)

    def add_to_list(self, name, on=None, entries=None):
        """Entries of any sort, whatever the list matches on."""
        on, held = self.model.lists.get(name, (on, set()))
        if entries is None:
            people = list(self.model.people.values())
            chosen = people[:16:2] if name == "Members" else self.rng.sample(people, 3)
            entries = [each[self.rng.choice(["id", *CONTACTS])] or some_email(self.rng) for each in chosen]
        self.dataset.open().add_to_list(name, entries, match_on=on)
        self.model.lists[name] = (on, held | set(entries))

    def split(self, name):
        seed = self.rng.randrange(1000)
        splits.create(self.user, self.saved[name], f"Split {self.rng.random()}", SHARES, seed)
        held = self.dataset.open().split(None, {"Mail": 65, "Held": 35}, seed=seed)["Held"]
        self.model.held_shares[name] = self.model.held_shares.get(name, set()) | set(held)
        self.model.record(("audience", name))

    def update(self, id):
        self.model.people[id] = some_person(self.rng, int(id[1:]))
        self.dataset.open().index(self.model.people[id])

    def note_entrants(self):
        """Each send records who is then in its experiments. Other tests check that record."""
        for split in Split.objects.select_related("audience"):
            self.model.records[split.audience.name] |= set(self.dataset.open().ids(mc.InLog(split.log)))

    def run_campaigns(self):
        """A priority group of A and B, a global holdout, and a cap that some have reached."""
        db = self.dataset.open()
        priorities.create(None, self.dataset, "P", [self.saved["A"], self.saved["B"]])
        self.model.audiences["P: A"] = ("audience", "A")
        self.model.audiences["P: B"] = ("and", ("audience", "B"), ("not", ("audience", "A")))
        self.model.levels = {"P: A": {"A", "B"}, "P: B": {"A", "B"}}
        holdout = experiments.start_global_holdout(None, self.dataset, 15)
        holdout.set(seed=self.rng.randrange(1000, 2000))
        self.model.global_holdout = set(db.ids(holdout.control.people))
        sends.set_cap(None, self.dataset, 2, 7)
        batches = [set(self.rng.sample(sorted(self.model.people), PEOPLE // 3)) for _ in range(3)]
        for days, batch in zip((0, 5, 9), batches, strict=True):
            db.record_ids("sends", batch, at=timezone.now() - timedelta(days))
        self.model.capped = batches[0] & batches[1]

    def move_on(self):
        self.note_entrants()
        rng, frozen = self.rng, f"Frozen {len(self.model.origins)}"
        clause = rng.choice([("audience", rng.choice("ABCD")), self.clause()])
        changes.freeze(None, self.dataset, frozen, mc.Query.parse(text_of(clause)))
        self.model.freeze(frozen, clause)
        name = rng.choice("ABCD")
        self.save(name, self.clause(before=name))
        self.split(rng.choice("ABCD"))
        for id in rng.sample(sorted(self.model.people), 2):
            self.update(id)


def rows_in(content, format):
    content = content if isinstance(content, bytes) else b"".join(content.streaming_content)
    if format == "parquet":
        return pl.read_parquet(io.BytesIO(content))["id"].to_list()
    if format == "jsonl":
        return [json.loads(line)["id"] for line in content.splitlines()]
    return column(content) if format == "csv" else content.decode().splitlines()[1:]


class Routes:
    """Each gives the rows that came out. Samples ask for more people than there are."""

    def __init__(self, shop, page, command, folder):
        self.shop, self.page, self.command, self.folder = shop, page, command, folder
        self.api = Client(headers={"Authorization": f"Bearer {command('token', 'marketer').strip()}"})

    def call(self, path, order, **more):
        body = {"query": text_of(order.clause), "with_holdout_of": order.releasing} | more
        return self.api.post(f"/api/datasets/people/{path}", body, content_type="application/json").json()

    def stored(self, order):
        export = Export.objects.first()
        replies = (self.page.get(f"{export.get_absolute_url()}files/{n}/") for n in range(len(export.files)))
        return [row for reply in replies for row in rows_in(reply, order.format)]

    def export_page(self, order):
        form = {"format": order.format, "fields": order.fields, "with_holdout_of": order.releasing}
        definition = json.dumps(mc.Query.parse(text_of(order.clause)).to_json())
        assert "HX-Redirect" in self.page.post("/d/people/exports/create/", form | {"definition": definition})
        return self.stored(order)

    def export_api(self, order):
        files = self.call("exports", order, format=order.format, fields=order.fields, split="")["files"]
        return rows_in(self.api.get(files[0]["url"]), order.format)

    def export_command(self, order):
        options = [
            f"--format={order.format}",
            *(f"--field={name}" for name in order.fields),
            *self.flag(order),
        ]
        paths = self.command("export", text_of(order.clause), "-o", self.folder, *options).splitlines()
        return [row for path in paths for row in rows_in(Path(path).read_bytes(), order.format)]

    def sample_page(self, order):
        builder = Builder(self.page, self.shop.dataset, text_of(order.clause))
        assert builder["tally"].exportable == len(self.shop.model.outcome(Order(order.clause))[0])
        form = builder.fields | {"k": PEOPLE, "with_holdout_of": order.releasing}
        assert "picked with the seed" in self.page.post("/d/people/exports/sample/", form).text
        return self.stored(order)

    def sample_api(self, order):
        return self.call("sample", order, k=PEOPLE)["ids"]

    def sample_command(self, order):
        return column(self.command("sample", text_of(order.clause), "-k", PEOPLE, *self.flag(order)))

    def flag(self, order):
        return [f"--with-holdout-of={each}" for each in order.releasing]


def orders(shop, routes):
    """Every route in every format."""
    rng = shop.rng
    for route in (routes.export_page, routes.export_api, routes.export_command):
        for format in mc.FORMATS:
            fields = (
                () if mc.find_format(format).for_ads else rng.choice([(), ("city",), ("email",), CONTACTS])
            )
            yield route, some_order(shop, format, fields)
    for route in (routes.sample_page, routes.sample_api, routes.sample_command):
        yield route, some_order(shop)


def some_order(shop, format="csv", fields=()):
    clause = some_clause(shop)
    releasing = tuple(each for each in shop.model.holdouts(clause) if shop.rng.random() < 0.2)
    return Order(clause, format, fields, releasing)


def some_clause(shop):
    return shop.rng.choice(
        [("audience", shop.rng.choice([*"ABCD", *shop.model.levels])), shop.clause(), shop.clause()]
    )


def check_stored_file(shop, routes, format):
    """Someone in it changes their addresses, and then one of the old ones may opt out."""
    model, rng = shop.model, shop.rng
    order = Order(("below", PEOPLE), format, () if mc.find_format(format).for_ads else CONTACTS)
    routes.export_page(order)
    url, people = f"{Export.objects.first().get_absolute_url()}files/0/", model.outcome(order)[0]
    carried = {id: model.addresses(id, format) for id in people}
    mover = rng.choice(sorted(filter(carried.get, people)))
    old = rng.choice(sorted(model.addresses(mover)))
    shop.update(mover)
    if rng.random() < 0.7:
        shop.add_to_list("Stop", entries=[old])
    is_stale = bool(
        people & set().union(*model.barred(order).values())
        or model.barred_addresses(format) & set().union(*carried.values())
    )
    assert routes.page.get(url).status_code == (422 if is_stale else 200)
    assert routes.api.get(url.replace("/d/", "/api/datasets/")[:-1]).status_code == (422 if is_stale else 200)
    current = rows_in(routes.page.post(f"{url}current/"), format)
    assert sorted(current) == model.rows(model.outcome(order)[0], format)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_route_lets_out_just_those_who_may_go(
    seed, make_dataset, marketer, as_marketer, command, tmp_path
):
    shop = Shop(random.Random(seed), make_dataset, marketer)
    routes, seen = Routes(shop, as_marketer, command, tmp_path), Counter()
    for _ in range(ROUNDS):
        shop.move_on()
    if seed % 2:
        shop.run_campaigns()
    for route, order in orders(shop, routes):
        people, figures = shop.model.outcome(order)
        assert sorted(route(order)) == shop.model.rows(people, order.format), (route.__name__, order)
        assert Export.objects.values(*figures).first() == figures, (route.__name__, order)
        seen.update(figures, out=len(people))
    assert all(seen[each] for each in ("suppressed", "shared_address", "held_back", "out")), seen
    assert bool(seen["global_holdout"]) == bool(seen["capped"]) == seed % 2
    for format in mc.FORMATS:
        check_stored_file(shop, routes, format)


def known_to(service, model, ids):
    people = [model.people[id] for id in ids]
    if service.kind == "klaviyo":
        return {email.lower() for each in people if (email := each["email"] or each["work"])}
    if service.kind == "webhook":
        return set(ids)
    return {digest(each[name], service.kind) for each in people for name in CONTACTS if each[name]}


def test_every_sync_holds_just_those_who_may_go(make_dataset, marketer, command):
    shop = Shop(random.Random(1), make_dataset, marketer)
    shop.run_campaigns()
    sends.lift_cap(None, shop.dataset)  # it only delays a sync, as test_campaigns.py shows
    model, seen, syncs = shop.model, Counter(), {}
    model.capped = set()
    with ExitStack() as stack:
        for stand_in, name in zip((Receiver, Google, Meta, Klaviyo), ["A", "P: B", "C", "D"], strict=True):
            service = stack.enter_context(stand_in())
            command(
                "destination",
                "add",
                name,
                service.kind,
                *(f"--set={k}={v}" for k, v in service.settings.items()),
            )
            options = [f"--target={service.target}"] if service.target else [f"--field={x}" for x in CONTACTS]
            command("sync", "add", name, f"--audience={name}", f"--to={name}", *options)
            format = service.kind if service.kind in mc.FORMATS else "csv"
            syncs[name] = service, Order(("audience", name), format, CONTACTS)
        for _ in range(ROUNDS):
            for name, (service, order) in syncs.items():
                command("sync", "run", name, "--force")
                (people, figures), run = model.outcome(order), Sync.objects.get(name=name).last_run
                assert service.members == known_to(service, model, people), name
                assert all(run.left_out[why] == figures[why] for why in model.barred(order)), name
                seen.update(figures, out=len(people), removed=run.removed)
            shop.add_to_list("Stop")
            for name, (service, order) in syncs.items():
                running.pass_on_barred(Sync.objects.get(name=name))
                assert service.members == known_to(service, model, model.outcome(order)[0]), name
            shop.move_on()
    assert all(
        seen[each]
        for each in ("suppressed", "shared_address", "held_back", "global_holdout", "out", "removed")
    ), seen
