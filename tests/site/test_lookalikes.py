"""What happens around a lookalike. The browser test follows one from start to export."""

from datetime import timedelta

import pytest
from django.utils import timezone

from audience_site.audiences import saving
from audience_site.campaigns.lookalikes.models import Lookalike
from audience_site.datasets.uses import InUse
from audience_site.jobs import schedules
from audience_site.jobs.models import Schedule
from tests.site.exporting import save


@pytest.fixture
def dataset(make_dataset):
    people = [{"id": f"u{n}", "plan": "gold" if n % 5 == 0 else "free", "age": n // 10} for n in range(200)]
    return make_dataset({"plan": "category", "age": "number"}, people)


def test_a_seed_that_is_too_small_is_refused_on_the_page(dataset, as_marketer, run_jobs):
    url = f"{save(dataset, 'Two', 'id in (u1, u2)').get_absolute_url()}lookalikes/"
    as_marketer.post(f"{url}train/")
    run_jobs()
    assert "too few people to be like: 2" in as_marketer.get(url).text
    assert as_marketer.post(f"{url}save/").status_code == 404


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
