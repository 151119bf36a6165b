"""Results, priorities, caps and membership history, through the pages and the API."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from django.db import connection
from django.test import Client
from django.utils import timezone

import meeseeks_core as mc
from audience_site.audiences import resolve, saving, splits, suppression
from audience_site.audiences.lists import changes
from audience_site.campaigns import experiments, goals, membership, sends, tasks, verdicts
from audience_site.campaigns.models import Experiment
from audience_site.connections.models import Sync
from audience_site.datasets.uses import InUse
from tests.site.exporting import save
from tests.stand_ins import Receiver

SHARES = [{"name": "Mail", "percent": 70, "holdout": False}, {"name": "Held", "percent": 30, "holdout": True}]


def ids(start, end):
    return {f"u{n}" for n in range(start, end)}


@pytest.fixture
def shop(make_dataset):
    """The first ten of its 1,000 people have opted out."""
    long_ago = timezone.now() - timedelta(100)
    people = [
        {
            "id": f"u{n}",
            "n": n,
            "longitude": n,
            "email": f"u{n}@example.com",
            "orders": [("hat", long_ago, n % 50)],
        }
        for n in range(1000)
    ]
    dataset = make_dataset(
        {"n": "number", "longitude": "number", "email": "email", "orders": "events"}, people
    )
    suppression.mark(None, dataset, changes.add(None, dataset, "Out", pl.Series(sorted(ids(0, 10)))).list)
    return dataset


@pytest.fixture
def call(admin, command):
    client = Client(headers={"Authorization": f"Bearer {command('token', 'admin').strip()}"})

    def call(method, path, status=200, **body):
        reply = getattr(client, method)(f"/api/datasets/people/{path}", body, content_type="application/json")
        assert reply.status_code == status, reply.content
        return reply.json() if reply.content else None

    return call


def sample(call, query, **options):
    return set(call("post", "sample", query=query, k=5000, **options)["ids"])


def buy(shop, people, amount=20):
    shop.open().update_many({"id": id, "orders": [("tent", timezone.now(), amount)]} for id in people)


def group(shop, split, name):
    return set(shop.open().ids(next(each.people for each in split.groups if each.name == name)))


@pytest.mark.parametrize(
    ("percents", "rate"), [((90, 10), 0.04), ((30, 30, 30, 10), 0.04), ((95, 5), 0.005), ((50, 50), 0.7)]
)
def test_no_effect_is_seldom_called_one_however_often_it_is_looked_at(percents, rate):
    rng, sizes, days, called = np.random.default_rng(7), [200 * each for each in percents], 30, 0
    chances = [*[rate / days] * days, 1 - rate]
    for _ in range(1000):
        by_day = np.array([rng.multinomial(size, chances)[:days].cumsum() for size in sizes]).T.tolist()
        looks = ([*map(mc.GroupResult, sizes, hits)] for hits in by_day)
        called += any(
            verdicts.judge(each, groups[-1], len(sizes) - 1, is_final=day == days) in ("win", "loss")
            for day, groups in enumerate(looks, 1)
            for each in groups[:-1]
        )
    assert called <= 50


def test_the_lift_that_is_promised_is_found_four_times_in_five():
    rng, rise = np.random.default_rng(8), verdicts.detectable(0.04, 20_000, 10, [90])
    draws = rng.binomial([18_000, 2000], [0.04 + rise, 0.04], (1000, 2)).tolist()
    found = [
        verdicts.judge(mc.GroupResult(18_000, a), mc.GroupResult(2000, b), 1, is_final=True) for a, b in draws
    ]
    assert 760 <= found.count("win") <= 840
    assert verdicts.are_sizes_off([8800, 1200], [90, 10]) and not verdicts.are_sizes_off(
        [8950, 1050], [90, 10]
    )


def test_buyers_count_after_they_leave_and_opt_outs_are_in_no_group(shop, admin, as_admin, call):
    lapsed = save(shop, "Lapsed", "n < 800 and not orders is set within 30 days")
    split = splits.create(admin, lapsed, "Spring", SHARES, 1)
    mailed, held = (group(shop, split, name) & ids(10, 800) for name in ("Mail", "Held"))
    experiment = Experiment.objects.get()
    assert "Too early to tell" in as_admin.get(experiment.get_absolute_url()).text
    buyers = sorted(mailed)[:200], sorted(held)[:10]
    buy(shop, [*buyers[0], *buyers[1], "u1", "u900"])
    shop.open().add_to_list("Out", buyers[0][:5])

    # Someone who joins later enters when they are first sent to, though they leave again at once.
    late = min(group(shop, split, "Mail") & ids(901, 1000))
    shop.open().update({"id": late, "n": 50})
    assert late in sample(call, 'audience "Lapsed"')
    buy(shop, [late])

    first, second = call("get", f"experiments/{experiment.pk}/results")["groups"]
    assert (first["people"], first["converted"], first["verdict"]) == (len(mailed) + 1, 201, "win")
    assert (second["people"], second["converted"], second["verdict"]) == (len(held), 10, None)
    assert first["extra_value"]["estimate"] == pytest.approx(20 * (201 - 10 / len(held) * first["people"]))
    page = as_admin.get(experiment.get_absolute_url()).text
    assert "Mail did better than Held" in page and "The groups are balanced" in page
    assert "orders: past total" in page and "longitude" not in page

    as_admin.post(f"/d/people/splits/{split.pk}/end/")
    assert call("get", f"experiments/{experiment.pk}/results")["groups"][0] == first
    assert call("get", "experiments")[0]["ended"]


def test_a_goal_can_be_any_condition_and_survives_a_rename(shop, admin, as_admin, as_viewer, call):
    split = splits.create(admin, save(shop, "All", "everyone"), "Spring", SHARES, 1)
    url = (experiment := Experiment.objects.get()).get_absolute_url()
    assert (
        as_admin.post(
            url, {"basis": "condition", "condition": "n >= 900", "value": "total(orders)"}
        ).status_code
        == 302
    )
    shop.open().change_field("n", name="rank")
    tasks.follow_experiments()
    results = call("get", f"experiments/{experiment.pk}/results")
    assert (results["converted"], results["value"]) == ("rank >= 900", "total(orders)")
    assert results["groups"][0]["converted"] == len(group(shop, split, "Mail") & ids(900, 1000))
    assert len(Experiment.objects.get().rates) == 1
    for form, problem in [
        ({"basis": "condition", "condition": "email = u1@example.com"}, "is personal"),
        ({"basis": "condition", "condition": "rank >"}, "Syntax error"),
        ({"basis": "events", "events": "rank", "days": 3}, "no events"),
        ({"basis": "events", "events": "orders", "days": 3, "value": "last(orders)"}, "must be a number"),
    ]:
        assert problem in as_admin.post(url, form).text
    assert {as_viewer.get(each).status_code for each in (url, "/d/people/campaigns/")} == {403}


def test_a_split_that_follows_an_earlier_one_with_its_seed_is_warned_of(shop, admin, as_admin):
    lopsided = save(shop, "Lopsided", "split(1) between 0.3 and 1 or n > 800")
    splits.create(admin, lopsided, "Again", SHARES, 1)
    page = as_admin.get(f"/d/people/audiences/{lopsided.pk}/experiments/").text
    assert "further from their percentages" in page and "The groups are uneven" in page


def test_a_global_holdout_has_the_same_report(shop, call, run_jobs, as_marketer):
    holdout = Experiment.objects.get(pk=call("post", "global-holdout", 201, percent=20)["id"])
    call("post", "global-holdout", 422, percent=5)
    held = set(shop.open().ids(holdout.control.people)) & ids(10, 1000)
    assert sample(call, None) == ids(10, 1000) - held
    run_jobs()
    buy(shop, ids(0, 500))
    figures = call("get", f"experiments/{holdout.pk}/results")["groups"][1]
    assert (figures["people"], figures["converted"]) == (len(held), len(held & ids(0, 500)))
    assert as_marketer.post(f"{holdout.get_absolute_url()}end/").status_code == 403
    call("post", f"experiments/{holdout.pk}/end")
    assert sample(call, None) == ids(10, 1000)


def test_each_person_goes_to_one_level_and_a_holdout_to_none(shop, admin, call):
    for name, text in {"A": "n < 300", "B": "n between 200 and 599", "C": "everyone"}.items():
        save(shop, name, text)
    made = call("post", "priorities", 201, name="Week", audiences=["A", "B", "C"])
    assert [(each["gets"], each["can_go"], each["lost_to"]) for each in made["levels"]] == [
        (300, 290, {}),
        (300, 300, {"A": 100}),
        (400, 400, {"A": 300, "B": 300}),
    ]
    level = resolve.find(shop, "Week: A")
    held = group(shop, splits.create(admin, level, "Test", SHARES, 2), "Held") & ids(0, 300)
    call("put", f"priorities/{made['id']}", audiences=["B", "A", "C"], version=made["version"])
    call("put", f"priorities/{made['id']}", 422, audiences=["C"], version=made["version"])
    out = [sample(call, f'audience "Week: {name}"') for name in "BAC"]
    assert out == [ids(200, 600) - held, ids(10, 200) - held, ids(600, 1000)]
    with pytest.raises(mc.BadInput, match="sets who is in"):
        saving.save(resolve.find(shop, "Week: C"), mc.everyone(), admin)
    call("put", f"priorities/{made['id']}", 422, audiences=["Week: A"], version=made["version"] + 1)
    call("delete", f"priorities/{made['id']}", 409)
    experiments.end(admin, Experiment.objects.get())
    call("delete", f"priorities/{made['id']}", 204)
    assert [each.name for each in shop.audiences.all()] == ["A", "B", "C"]


def test_a_cap_of_two_holds_back_the_third_send_and_only_delays_a_sync(shop, call, command, as_admin):
    call("put", "cap", sends=2, days=7)
    audience = save(shop, "Some", "n < 40")
    with Receiver() as receiver:
        command(
            "destination", "add", "Hook", "webhook", *(f"--set={k}={v}" for k, v in receiver.settings.items())
        )
        command("sync", "add", "crm", "--audience=Some", "--to=Hook", "--dataset=people")
        for _ in range(2):
            command("sync", "run", "crm")
        for query in ("n between 30 and 59", "n between 50 and 69"):
            export = call("post", "exports", 201, query=query)
            for _ in range(2):
                call("post", f"exports/{export['id']}/sent", 204)
            assert as_admin.get(f"/d/people/exports/{export['id']}/files/0/").status_code == 200
        capped = ids(30, 40) | ids(50, 60)
        assert set(shop.open().ids("sends() within 7 days exactly 2 times")) == capped
        assert call("post", "exports", 201, query=None)["capped"] == 20
        with pytest.raises(mc.BadInput, match="cannot both use sends"):
            saving.save(resolve.find(shop, "Some"), mc.as_query("sends() at most 1 times"), None)
        saving.save(audience, mc.as_query("n < 70"), None)
        assert "would send 40 of 70" in command("sync", "add", "another", "--audience=Some", "--to=Hook")
        command("sync", "delete", "another", "--leave")
        command("sync", "run", "crm")
        assert (receiver.members, Sync.objects.get().last_run.delayed) == (ids(10, 70) - ids(50, 60), 10)
        call("delete", "cap", 204)
        command("sync", "run", "crm")
        assert receiver.members == ids(10, 70)


def test_two_syncs_at_once_keep_to_the_cap(shop, call, command):
    def run(name):
        command("sync", "run", name)
        connection.close()

    call("put", "cap", sends=1, days=7)
    save(shop, "Some", "n < 40")
    with Receiver() as one, Receiver() as two, ThreadPoolExecutor() as pool:
        for name, receiver in {"one": one, "two": two}.items():
            receiver.trouble = lambda request: time.sleep(0.5)  # so that both have asked who may go
            settings = (f"--set={key}={value}" for key, value in receiver.settings.items())
            command("destination", "add", name, "webhook", *settings)
            command("sync", "add", name, "--audience=Some", f"--to={name}")
        list(pool.map(run, ["one", "two"]))
        assert sorted([*one.members, *two.members]) == sorted(ids(10, 40))


def test_asking_for_the_holdout_releases_only_one(shop, admin, call):
    def sample(query, status=200, **asked):
        reply = call("post", "sample", status, query=query, k=1000, **asked)
        return set(reply["ids"]) if status == 200 else reply["detail"]

    held = {}
    for name, query in {"Inner": "n < 500", "Outer": 'audience "Inner"'}.items():
        path = f"audiences/{(audience := save(shop, name, query)).pk}/experiments"
        call("post", path, 201, name=f"{name} test", groups=SHARES, seed=len(held))
        held[name] = set(shop.open().ids(audience.splits.get().held_shares[0]))
    everywhere = set(shop.open().ids(experiments.start_global_holdout(admin, shop, 10).control.people))
    people, both = ids(10, 500), 'audience "Outer" and n < 900'
    assert sample('audience "Outer"', with_holdout=True) == people - held["Inner"] - everywhere
    assert sample('audience "Inner" and n < 900', with_holdout=True) == people - everywhere
    assert '"Inner: Inner test", "Outer: Outer test", "Global' in sample(both, 422, with_holdout=True)
    assert sample(both, with_holdout_of=["inner test", "global"]) == people - held["Outer"]
    assert 'No holdout here is called "Outer"' in sample('audience "Inner"', 422, with_holdout_of=["Outer"])
    files = call("post", "exports", 201, query='audience "Outer"', with_holdout=True)["files"]
    assert sum(each["rows"] for each in files) == len(people - held["Inner"] - everywhere)


def test_a_batch_that_comes_again_in_a_later_run_is_one_send(shop, command):
    save(shop, "Some", "n < 40")
    command(
        "destination",
        "add",
        "Hook",
        "webhook",
        "--set=url=http://127.0.0.1:9/",
        "--set=secret=whsec_" + "A" * 32,
    )
    command("sync", "add", "crm", "--audience=Some", "--to=Hook", "--dataset=people")
    sync = Sync.objects.get()
    for batch in ("one", "one", "two"):
        sends.note_added(sync, batch, pl.Series(["u20"]))
        sync.runs.create(finished=timezone.now())
    assert shop.open().count("sends() exactly 2 times") == 1


def test_history_makes_clauses_that_follow_renames_and_holdouts(shop, admin, as_admin, call):
    vip = save(shop, "VIP", "n < 100")
    assert "is not tracked" in call("post", "count", 422, query='left "VIP"')["detail"]
    call("post", f"audiences/{vip.pk}/history", 204)
    split = splits.create(admin, vip, "Test", SHARES, 3)
    gone = save(shop, "Gone", 'left "VIP" within 7 days')
    vip.name = "Stars"
    saving.save(vip, mc.as_query("n between 50 and 119"), admin)
    tasks.record_membership()
    [day] = call("get", f"audiences/{vip.pk}/history")
    assert (day["entered"], day["left"], day["changes"]) == (20, 50, ["Stars"])
    assert call("get", f"audiences/{gone.pk}")["text"] == 'left "Stars" within 7 days'
    assert sample(call, 'audience "Gone"') == ids(10, 50) - group(shop, split, "Held")
    assert (
        as_admin.get("/d/people/audiences/new/", {"q": 'entered "Stars" within 7 days'}).context["tally"].size
        == 20
    )
    assert (
        "Entered or left Stars"
        in as_admin.get("/d/people/audiences/search/", {"q": "star", "search": "star"}).text
    )
    assert as_admin.get(f"/d/people/audiences/{vip.pk}/history/").status_code == 200
    with pytest.raises(InUse, match="Gone"):
        membership.untrack(admin, vip)

    saving.delete(gone, admin)
    splits.end(admin, split)
    saving.delete(vip, admin)
    tasks.tidy_logs()
    with shop.open().snapshot() as snapshot:
        assert snapshot.logs == set()


def test_records_come_back_from_a_backup_but_for_the_erased(shop, admin, call, command, tmp_path, run_jobs):
    splits.create(admin, save(shop, "All", "everyone"), "Spring", SHARES, 1)
    shop.open().record("sends", "n < 100")
    command("backup", tmp_path / "backup.zip")
    shop.open().erase("u50")
    command("restore", tmp_path / "backup.zip", "--replace")
    experiment = Experiment.objects.get()
    experiment.dataset.open().index({"id": "u50"})
    assert experiment.dataset.open().count_many(["sends()", mc.InLog(experiment.log)]) == [99, 989]


def test_an_erasure_takes_the_person_out_of_goals_and_keeps_the_results_that_it_can(
    make_dataset, admin, as_admin, call, command, monkeypatch
):
    monkeypatch.setattr("audience_site.privacy.erasing.CACHES_SECONDS", 0)
    gone, address, soon = "12345678", "ann@example.com", timezone.now() + timedelta(minutes=5)
    orders = [{"time": soon, "amount": 5, "referrer": address}]
    people = [
        {"id": gone, "email": address},
        *({"id": f"u{n}", "orders": orders[: n % 2]} for n in range(40)),
    ]
    spec = {"email": "email", "orders": {"kind": "events", "properties": {"referrer": "category"}}}
    shop, referred = make_dataset(spec, people), f'orders where (referrer = "{address}")'
    shop.open().add_fields({"referrals": {"kind": "computed", "as": f"count({referred})"}})
    kept = [{"condition": each} for each in (referred, "referrals > 0", f"total(orders) < {gone}")]
    changed = [
        {"condition": "orders is set", "value": f"total({referred})"},
        {"condition": referred, "days": 9},
    ]
    everyone, made = save(shop, "All", "everyone"), []
    for number, goal in enumerate([*kept, *changed]):
        made.append(experiments.of(splits.create(admin, everyone, f"Test {number}", SHARES, 1)))
        goals.choose(admin, made[-1], mc.as_query(goal["condition"]), goal.get("days"), goal.get("value", ""))

    def converted():
        results = (call("get", f"experiments/{each.pk}/results") for each in made[:4])
        return [sum(group["converted"] for group in each["groups"]) for each in results]

    assert converted() == [20, 20, 41, 20]
    said = command("erase", gone, "--dataset", "people")
    assert converted() == [20, 20, 40, 20]
    assert "Experiments whose goal or value named the person, and must be chosen again: 2." in said
    assert address not in str(list(Experiment.objects.values()))
    assert all("[erased]" in as_admin.get(each.get_absolute_url()).text for each in made[3:])
