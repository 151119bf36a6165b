"""A write whose process dies at its commit is logged, and shown as done, exactly if it was applied."""

import pytest

from audience_site.accounts.models import AuditEntry
from audience_site.imports.models import Import
from audience_site.jobs import receipts
from audience_site.jobs.models import Job
from audience_site.platform.engine import store
from meeseeks_core.storage.catalog import Catalog
from tests.site.test_imports import PEOPLE
from tests.site.test_imports import wizard as wizard


class Killed(BaseException):
    pass


@pytest.fixture
def kill_import(wizard, monkeypatch):
    def kill(*, after_the_swap):
        def die(catalog, *arguments):
            if after_the_swap:
                swap(catalog, *arguments)
            receipts.settle()  # the clock may come at any moment
            raise Killed

        wizard.upload(PEOPLE, dataset_name="people")
        wizard.check(id_column="id")
        swap = Catalog.swap
        monkeypatch.setattr(Catalog, "swap", die)
        with pytest.raises(Killed):
            wizard.apply()
        Job.objects.fail()
        return Import.objects.get().job

    return kill


def test_an_import_killed_after_its_swap_is_done_and_logged_once(kill_import, wizard, as_admin):
    job = kill_import(after_the_swap=True)
    as_admin.get(f"/jobs/{job.pk}/")
    assert Job.objects.get(pk=job.pk).status == "done"
    assert "2 people created" in as_admin.get(wizard.url).text
    entry = AuditEntry.objects.get(action="imported")
    assert (entry.user.username, entry.detail["created"], entry.detail["rejected"]) == ("admin", 2, 1)
    assert (store().receipts(), Import.objects.get().upload.exists()) == ({}, False)


def test_an_import_killed_before_its_swap_has_failed(kill_import):
    job = kill_import(after_the_swap=False)
    receipts.settle()
    assert Job.objects.get(pk=job.pk).status == "failed"
    assert not AuditEntry.objects.filter(action="imported")
    assert store().datasets() == {}


def test_a_write_that_ends_well_is_logged_once_with_all_its_details(make_dataset):
    db = make_dataset({"city": "category"}).open()
    with receipts.audited(None, "wrote", "people") as detail:
        db.index({"id": "a"})
        receipts.settle()
        detail["late"] = 1
    assert AuditEntry.objects.get(action="wrote").detail == {"late": 1}
