"""What happens around a lookalike. The browser test follows one from start to export."""

from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.test import Client
from django.utils import timezone

import meeseeks_core as mc
from audience_site.audiences import saving, splits
from audience_site.campaigns.lookalikes.models import Lookalike
from audience_site.datasets.uses import InUse
from audience_site.jobs import schedules
from audience_site.jobs.models import Schedule
from tests.site.exporting import column, save


@pytest.fixture
def dataset(make_dataset):
    people = [{"id": f"u{n}", "plan": "gold" if n % 5 == 0 else "free", "age": n // 10} for n in range(200)]
    return make_dataset({"plan": "category", "age": "number"}, people)


def test_a_seed_that_is_too_small_is_refused_on_the_page(dataset, as_marketer, run_jobs):
    url = f"{save(dataset, 'Two', 'id in (u1, u2)').get_absolute_url()}lookalikes/"
    as_marketer.post(f"{url}train/")
    run_jobs()
    assert "too few people to be like: 2" in as_marketer.get(url).text
    assert "No score has been learned" in as_marketer.post(f"{url}save/", follow=True).text


def test_it_follows_a_rename_on_its_schedule_and_goes_only_when_unused(dataset, as_marketer, run_jobs):
    seed, db = save(dataset, "Gold", "plan = gold"), dataset.open()
    url = f"{seed.get_absolute_url()}lookalikes/"
    as_marketer.post(f"{url}train/", {"cron": "0 5 * * *"})
    run_jobs()
    assert "no better than chance" in as_marketer.get(url).text

    db.change_field("likeness to Gold", name="likely")
    db.index({"id": "new", "age": 3})
    Schedule.objects.update(since=timezone.now() - timedelta(2))
    schedules.tick()
    run_jobs()
    assert (db.count("likely is set"), len(db.spec.fields)) == (201, 3)

    as_marketer.post(f"{url}save/", {"percent": 10, "name": "More"})
    assert "Its score is used by" in as_marketer.post(f"{url}delete/", follow=True).text
    saving.delete(dataset.audiences.get(name="More"), None)
    with pytest.raises(InUse, match="lookalike"):
        saving.delete(seed, None)
    as_marketer.post(f"{url}delete/")
    assert (Lookalike.objects.count(), Schedule.objects.count(), db.spec.find("likely")) == (0, 0, None)


def test_the_api_and_the_command_work_on_the_same_lookalike(dataset, as_marketer, command, run_jobs):
    api = Client(headers={"Authorization": f"Bearer {command('token', 'marketer').strip()}"})
    seed, db = (
        save(dataset, "Old", "id in (" + ", ".join(f"u{n}" for n in range(150, 200)) + ")"),
        dataset.open(),
    )
    url = f"/api/datasets/people/audiences/{seed.pk}/lookalike"
    assert api.get(url).status_code == 404
    assert api.post(url, {"ignore": ["plna"]}, "application/json").status_code == 422
    assert api.post(url, {"ignore": ["plan"], "every": "7 3 * * *"}, "application/json").json()["is_learning"]
    assert api.post(f"{url}/audiences", {}, "application/json").status_code == 422
    run_jobs()
    assert "age gives the answer away" in command("lookalike", "learn", "Old")
    found = api.get(url).json()
    assert (found["ignore"], found["every"], found["is_learning"]) == (["plan"], "7 3 * * *", False)
    assert (found["field"], found["report"]["giveaways"]) == ("likeness to Old", ["age"])
    assert '"7 3 * * *" selected' in as_marketer.get(f"{seed.get_absolute_url()}lookalikes/").text

    made = api.post(f"{url}/audiences", {"percent": 10}, "application/json").json()
    assert made["size"] == db.count(f"top 10% by `{found['field']}` among (age < 15)") >= 15
    assert f"of {made['size']} people" in command("lookalike", "save", "Old", "--percent=10", "--name=Again")
    with pytest.raises(CommandError, match="from 1 to 30"):
        command("lookalike", "save", "Old", "--percent=0")
    assert api.delete(url).status_code == 409
    dataset.audiences.exclude(pk=seed.pk).delete()
    command("lookalike", "delete", "Old")
    assert db.spec.find("likeness to Old") is None


def test_a_holdout_stays_out_of_what_is_built_on_its_audiences_score(dataset, admin, command):
    shares = [{"name": name, "percent": 50, "holdout": name == "Held"} for name in ("Sent", "Held")]
    split = splits.create(admin, save(dataset, "Gold", "plan = gold"), "Test", shares, 1)
    held = set(dataset.open().ids(mc.as_query("plan = gold") & split.held_shares[0]))
    command("lookalike", "learn", "Gold")
    save(dataset, "Likely", "top 100% by `likeness to Gold`")
    out = set(column(command("sample", 'audience "Likely"', "-k", 999)))
    assert held and out == {f"u{n}" for n in range(200)} - held
