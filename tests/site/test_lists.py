import gzip
import re

import polars as pl
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError

from audience_site.audiences import suppression
from audience_site.audiences.lists import changes
from audience_site.jobs.models import Job
from audience_site.platform import limits
from audience_site.platform.errors import Forbidden
from tests.site.exporting import OPTED_OUT, OSLO, save
from tests.site.exporting import shop as shop


def members(dataset, name):
    return set(dataset.open().ids(f'list "{name}"'))


def page_of(dataset, name):
    return f"/d/people/lists/{changes.find(dataset, name).id}/"


def upload(content):
    return SimpleUploadedFile("list.csv", content)


def test_every_row_of_an_upload_is_accounted_for(shop, as_marketer):
    content = b"\xef\xbb\xbfID,Name\r\nu1,A\r\nu1,A\r\nnew,B\r\n,C\r\n9.0072E+15,D\r\nu2,E\r\n"
    reply = as_marketer.post("/d/people/lists/new/", {"name": "Staff", "file": upload(content)})
    report = as_marketer.get(reply["HX-Redirect"]).context["report"]
    figures = [report[name] for name in ("read", "matched", "unknown", "duplicates", "blank", "rejected")]
    assert figures == [6, 2, 1, 1, 1, 1]
    assert report["rejections"][0][0] == 6
    assert members(shop, "Staff") == {"u1", "u2"}


def test_the_first_entry_of_a_file_with_no_header_is_kept(shop, as_marketer):
    as_marketer.post("/d/people/lists/new/", {"name": "Staff", "file": upload(b"\xef\xbb\xbfu1\r\nu2\r\n")})
    assert members(shop, "Staff") == {"u1", "u2"}


def test_addresses_that_match_nobody_yet_wait_on_the_email_field(shop, as_marketer):
    as_marketer.post("/d/people/lists/new/", {"name": "Early", "pasted": "Later@Example.com"})
    shop.open().index({"id": "late", "email": "later@example.com"})
    assert members(shop, "Early") == {"late"}


def test_an_unclear_column_is_asked_for(shop, as_marketer):
    form = {"name": "Pairs", "pasted": "u1,u2\nu3,u4\n"}
    columns = re.findall('name="column" value="(.+?)"', as_marketer.post("/d/people/lists/new/", form).text)
    as_marketer.post("/d/people/lists/new/", form | {"column": columns[1]})
    assert members(shop, "Pairs") == {"u2", "u4"}


@pytest.mark.parametrize(
    ("form", "reason"),
    [
        ({"name": "Staff"}, "Choose a file, or paste"),
        ({"name": " opted OUT", "pasted": "u1"}, "already a list"),
        ({"name": "a\0b", "pasted": "u1"}, "one line"),
        ({"name": " ", "pasted": "u1"}, "needs a name"),
        ({"name": "Staff", "pasted": "u1", "match_on": "city"}, "city"),
    ],
)
def test_a_bad_upload_says_why_and_makes_nothing(shop, as_marketer, form, reason):
    assert reason in as_marketer.post("/d/people/lists/new/", form).text
    assert [each.size for each in shop.open().lists] == [10]


def test_entries_are_added_removed_and_replaced(shop, as_marketer):
    as_marketer.post("/d/people/lists/new/", {"name": "Staff", "pasted": "u1\nu2"})
    for action, pasted, after in [
        ("add", "u3", "u1 u2 u3"),
        ("remove", "u1", "u2 u3"),
        ("replace", "u9", "u9"),
    ]:
        as_marketer.post(
            page_of(shop, "Staff") + "change/", {"action": action, "pasted": pasted, "confirmed": 2}
        )
        assert members(shop, "Staff") == set(after.split())


def test_a_frozen_audience_stays_as_it_was(shop, as_marketer):
    as_marketer.post(
        "/d/people/lists/freeze/", {"audience": save(shop, "Oslo", "city = Oslo").pk, "name": "Then"}
    )
    shop.open().update({"id": "u1", "city": "Rome"})
    assert members(shop, "Then") == OSLO


def test_a_list_shows_what_uses_it_and_cannot_be_deleted_until_nothing_does(shop, as_marketer):
    changes.add(None, shop, "Staff", pl.Series(["u1"]))
    promo, page = save(shop, "Promo", 'not list "Staff"'), page_of(shop, "Staff")
    as_marketer.post(page + "rename/", {"name": "Team"})
    assert "used by the audience &quot;Promo&quot;" in as_marketer.post(page + "delete/", follow=True).text
    promo.delete()
    as_marketer.post(page + "delete/")
    assert changes.look_up(shop, "Team") is None


@pytest.mark.parametrize("name", ["Opted out", " OPTED OUT", " {id} "])
def test_an_upload_to_a_never_export_list_adds_to_it(shop, admin, name):
    name = name.format(id=changes.find(shop, "Opted out").id)
    assert changes.replace(admin, shop, name, pl.Series(["u20@example.com"])).action == "added to"
    assert members(shop, "Opted out") == OPTED_OUT | {"u20"}


def test_only_an_admin_takes_anyone_off_it_and_after_seeing_how_many(shop, as_marketer, as_admin):
    url, form = (
        page_of(shop, "Opted out") + "change/",
        {"action": "remove", "pasted": "u1@example.com\nx@example.com"},
    )
    assert "only an admin" in as_marketer.post(url, form | {"confirmed": "1"}).text
    assert "take 1 off" in as_admin.post(url, form).text
    assert "take 1 off" in as_admin.post(url, form | {"confirmed": "2"}).text
    assert members(shop, "Opted out") == OPTED_OUT
    as_admin.post(url, form | {"confirmed": "1"})
    assert members(shop, "Opted out") == OPTED_OUT - {"u1"}


def test_lists_inside_a_never_export_audience_are_guarded_the_way_that_matters(shop, marketer):
    for name in ("Complained", "Consented"):
        changes.add(None, shop, name, pl.Series(["u1"]))
    suppression.mark(None, shop, save(shop, "No", 'list "Complained" or not list "Consented"'))
    with pytest.raises(Forbidden):
        changes.remove(marketer, shop, "Complained", pl.Series(["u1"]))
    with pytest.raises(Forbidden):
        changes.add(marketer, shop, "Consented", pl.Series(["u2"]))
    assert changes.add(marketer, shop, "Complained", pl.Series(["u2"])).report.size == 2
    assert changes.remove(marketer, shop, "Consented", pl.Series(["u1"])).report.size == 0


def test_the_list_command(shop, command, tmp_path):
    path = tmp_path / "entries.txt"
    path.write_text("u1@example.com\nnew@example.com\n")
    assert "Read 2: 1 matched, 1 unknown" in command("list", "save", "Staff", path)
    command("list", "freeze", "Romans", "city = Rome")
    with pytest.raises(CommandError, match="add --confirm 1"):
        command("list", "remove", "Opted out", path)
    command("list", "remove", "Opted out", path, "--confirm", 1)
    command("list", "delete", "Staff")
    assert command("list") == "Opted out\temail\t9\nRomans\tid\t20\n"


def test_a_large_audience_is_frozen_by_a_job_that_can_be_cancelled(shop, as_marketer, run_jobs, monkeypatch):
    monkeypatch.setattr(changes, "FROZEN_AT_ONCE", 5)
    form = {"audience": save(shop, "Oslo", "city = Oslo").pk}
    assert "already a list" in as_marketer.post("/d/people/lists/freeze/", form | {"name": "Opted out"}).text
    kept, stopped = (as_marketer.post("/d/people/lists/freeze/", form | {"name": name}).url for name in "AB")
    assert "Waiting to start" in as_marketer.get(kept).text
    Job.objects.filter(arguments__name="B").update(stopping=True)
    run_jobs()
    assert as_marketer.get(kept, follow=True).context["people"] == 40
    assert "was cancelled" in as_marketer.get(stopped).text
    assert changes.look_up(shop, "B") is None


def test_a_gzipped_list_is_held_to_the_limit_once_inflated(shop, as_marketer, monkeypatch):
    monkeypatch.setattr(limits, "LIST_UPLOAD_BYTES", 1000)
    file = SimpleUploadedFile("ids.gz", gzip.compress(b"u1\n" * 1000))
    assert "1,000" in as_marketer.post("/d/people/lists/new/", {"name": "Big", "file": file}).text
    assert changes.look_up(shop, "Big") is None


def test_a_never_export_list_counts_every_field_and_names_who_matches_nobody(
    shop, as_marketer, as_admin, command
):
    page = page_of(shop, "Opted out")
    as_marketer.post(page + "change/", {"pasted": "u20, mailto:u21@example.com\nstranger@example.com"})
    shown = as_marketer.get(page).context
    report = shown["report"]
    assert (report["matched"], report["unknown"], report["unmatched"]) == (2, 1, ["stranger@example.com"])
    assert shown["people"] == len(OPTED_OUT) + 2
    assert as_marketer.get(page + "unmatched/").status_code == 403
    assert as_admin.get(page + "unmatched/").context["entries"] == ["stranger@example.com"]
    assert command("list", "unmatched", "Opted out") == "stranger@example.com\n"


def test_a_replacement_first_shows_what_would_come_off(shop, as_marketer, command, tmp_path):
    changes.add(None, shop, "Staff", pl.Series(["u1", "u2"]))
    url = page_of(shop, "Staff") + "change/"
    asked = as_marketer.post(url, {"action": "replace", "pasted": "u2\nu3", "confirmed": 2})
    assert (asked.context["loss"].count, asked.context["loss"].examples) == (1, ["u1"])
    (path := tmp_path / "empty.csv").write_text("id,name\n")
    with pytest.raises(CommandError, match=r"2 of 2. Among them: u1, u2. To go ahead, add --confirm 2"):
        command("list", "save", "Staff", path)
    assert members(shop, "Staff") == {"u1", "u2"}
    for _ in range(2):  # the second changes nothing, so it does not push the good version out
        command("list", "save", "Staff", path, "--yes")
    assert members(shop, "Staff") == set()
    command("list", "put-back", "Staff")
    assert members(shop, "Staff") == {"u1", "u2"}


def test_putting_back_undoes_no_later_change(shop, as_marketer):
    changes.add(None, shop, "No", pl.Series(["u1", "u2"]))
    changes.replace(None, shop, "No", pl.Series(["u3@example.com", "u4@example.com"]), "email")
    changes.put_back(None, shop, "No")
    changes.replace(None, shop, "No", pl.Series(["u3", "u4"]))
    changes.add(None, shop, "No", pl.Series(["u3", "u5"]))
    changes.remove(None, shop, "No", pl.Series(["u2"]))
    with shop.open().transaction() as write:
        write.change_list("No", add=["u6"])
    as_marketer.post(page_of(shop, "No") + "put-back/")
    assert members(shop, "No") == {"u1", "u3", "u5", "u6"}
    suppression.mark(None, shop, changes.find(shop, "No"))
    changes.put_back(None, shop, "No")
    assert members(shop, "No") == {"u1", "u3", "u4", "u5", "u6"}
    assert "no previous version" in as_marketer.post(page_of(shop, "No") + "put-back/", follow=True).text


def test_erasure_and_deletion_reach_the_previous_version(shop):
    db = shop.open()
    changes.add(None, shop, "Staff", pl.Series(["u21@example.com", "u22@example.com"]))
    changes.replace(None, shop, "Staff", pl.Series(["u23@example.com"]))
    db.erase("u21")
    assert changes.put_back(None, shop, "Staff").size == 2
    assert pl.concat(db.list_entries("Staff")).to_list() == ["u22@example.com"]
    changes.delete(None, shop, "Staff")
    assert [each.name for each in db.handle.catalog.existing(db.name).manifest.lists] == ["Opted out"]
