import json
import re
from datetime import timedelta
from pathlib import Path

import pytest
from django.core.management import CommandError
from django.utils import timezone

import meeseeks_core as mc
from audience_site.accounts.models import AuditEntry
from audience_site.audiences import rules, saving, suppression
from audience_site.audiences.lists import changes
from audience_site.datasets.uses import InUse
from audience_site.exports import erasure, files, planning, running
from audience_site.exports.models import Export
from audience_site.platform.engine import store
from audience_site.platform.errors import Forbidden
from audience_site.platform.models import Shard
from tests.builder_form import Builder
from tests.site.exporting import NO_EMAIL, OPTED_OUT, OSLO, column, hashed, person, save
from tests.site.exporting import shop as shop

GROUPS = {
    "name": "Spring",
    "seed": "1",
    "group0-name": "Mail",
    "group0-percent": "70",
    "group1-name": "Holdout",
    "group1-percent": "30",
    "group1-holdout": "on",
}


def take(client, text, **form):
    """Fills in the export form. Returns the export, and the first column of each of its files."""
    definition = json.dumps(mc.Query.parse(text).to_json())
    reply = client.post("/d/people/exports/create/", {"definition": definition, **form})
    assert "HX-Redirect" in reply, reply.text
    export = Export.objects.first()
    return export, contents(client, export)


def contents(client, export):
    return [column(client.get(f"{export.get_absolute_url()}files/{n}/")) for n in range(len(export.files))]


def split(client, audience, **changed):
    return client.post(f"/d/people/audiences/{audience.pk}/experiments/", GROUPS | changed)


def test_suppressed_people_are_left_out_before_k_is_drawn(shop, as_marketer):
    export, [ids] = take(as_marketer, "city = Oslo", who="sample", k="30")
    assert set(ids) == OSLO - OPTED_OUT
    assert (export.size, export.suppressed, export.rows, export.shortfall) == (40, 10, 30, "")


def test_a_k_past_the_size_says_so(shop, as_marketer):
    export, [ids] = take(as_marketer, "city = Rome", who="sample", k="1,000")
    assert len(set(ids)) == 20
    assert (
        "You asked for 1,000, but only 20 are available." in as_marketer.get(export.get_absolute_url()).text
    )


def test_a_rule_covers_every_branch_of_a_union(shop, as_marketer):
    _, [ids] = take(as_marketer, "spend < 12 or spend = 50")
    assert set(ids) == {"u10", "u11", "u50"}


def test_an_opt_out_survives_deleting_and_importing_the_person_again(shop, as_marketer):
    shop.open().unindex("u1")
    shop.open().index_many([person(1), person(20)])
    assert take(as_marketer, "id in (u1, u20)")[1] == [["u20"]]


def test_an_export_follows_the_audiences_that_it_depends_on(shop, as_marketer):
    save(shop, "Buyers", "spend > 1000")
    save(shop, "Leads", 'id in (u20, u21) and not audience "Buyers"')
    shop.open().update({"id": "u21", "spend": 2000})
    export, taken = take(as_marketer, 'audience "Leads"')
    assert taken == [["u20"]]
    assert (export.user.username, export.title) == ("marketer", "Leads")
    assert export.wording == "id in (u20, u21) and not spend > 1000"
    assert AuditEntry.objects.filter(action="exported", subject="Leads", detail__rows=1).exists()


def test_the_recorded_seed_draws_the_same_people_again(shop, as_marketer):
    export, [ids] = take(as_marketer, "city = Rome", who="sample", k="5")
    assert ids == shop.open().sample("city = Rome", 5, seed=int(export.seed))


def test_an_ad_file_accounts_for_everyone(shop, as_marketer):
    export, [digests] = take(as_marketer, "city = Oslo", format="google")
    assert set(digests) == hashed(OSLO - OPTED_OUT - NO_EMAIL)
    assert (export.size, export.suppressed, export.unusable, export.rows) == (40, 10, 5, 25)


@pytest.mark.parametrize("k", ["0", "-1", "1.5", "many", "", "1,5", "9" * 5000])
def test_a_k_that_is_no_positive_number_is_refused(shop, as_marketer, k):
    definition = json.dumps(mc.everyone().to_json())
    reply = as_marketer.post("/d/people/exports/create/", {"definition": definition, "who": "sample", "k": k})
    assert "must be a whole number from 1" in reply.text
    assert not Export.objects.exists()


def test_a_group_with_no_clauses_cannot_be_exported(shop):
    with pytest.raises(mc.QueryError, match="no clauses"):
        planning.order(None, shop, mc.And(()), via="command")


def test_names_stay_text_in_file_names_and_pages(shop, as_marketer):
    save(shop, '=cmd|"x"; ../<b>Zoë</b>', "city = Rome")
    export, _ = take(as_marketer, f'audience "#{shop.audiences.get().pk}"')
    disposition = as_marketer.get(f"{export.get_absolute_url()}files/0/")["Content-Disposition"]
    assert disposition == f"attachment; filename*=utf-8''cmdx-bzo%C3%ABb-{timezone.now().date()}.csv"
    assert "<b>" not in as_marketer.get("/d/people/exports/").text


def test_a_large_export_is_a_job_and_has_no_file_until_it_is_done(shop, as_marketer, run_jobs, monkeypatch):
    monkeypatch.setattr(running, "CELLS_AT_ONCE", 5)
    export, _ = take(as_marketer, "city = Rome")
    assert export.status == "working"
    assert as_marketer.get(f"{export.get_absolute_url()}files/0/").status_code == 422
    shop.open().add_to_list("Opted out", ["u40@example.com"])
    run_jobs()
    export = Export.objects.get()
    [ids] = contents(as_marketer, export)
    assert (export.status, export.rows, len(ids), "u40" in ids) == ("ready", 19, 19, False)


def test_a_shard_lost_part_way_leaves_no_file_and_a_retry_is_whole(
    shop, as_marketer, start_server, caplog, monkeypatch
):
    monkeypatch.setattr(
        "meeseeks_core.storage.catalog._SMALL_PART_BYTES", 0
    )  # or the count would fetch it all
    extra = start_server()
    store().add_shard(extra.url)
    Shard.objects.create(location=extra.url)
    for n in range(60, 66):  # each goes to the emptiest shard, and the last are beyond what is read ahead
        shop.open().index(person(n))
    export = planning.order(None, shop, mc.Query.parse("city = Rome"), via="command", fields=["spend"])
    with pytest.raises(mc.StorageError):
        running.write(export, lambda done, total: extra.kill())
    extra.start()
    export.refresh_from_db()
    assert (export.status, export.folder.exists()) == ("failed", False)
    assert f"Export {export.pk} failed" in caplog.text
    assert "There is no file" in as_marketer.get(export.get_absolute_url()).text
    assert len(take(as_marketer, "city = Rome")[1][0]) == 26


def test_files_are_private_and_a_cut_one_is_not_offered(shop, as_marketer):
    export, _ = take(as_marketer, "city = Rome")
    assert {path.stat().st_mode & 0o077 for path in (export.folder, *export.folder.iterdir())} == {0}
    (export.folder / "0").write_bytes(b"id\r\nu4")
    assert "no longer whole" in as_marketer.get(f"{export.get_absolute_url()}files/0/").text


def test_files_expire_and_the_record_stays(shop, as_marketer):
    old, new = take(as_marketer, "city = Rome")[0], take(as_marketer, "city = Oslo")[0]
    Export.objects.filter(pk=old.pk).update(finished=timezone.now() - timedelta(days=8))
    assert "expired" in as_marketer.get(f"{old.get_absolute_url()}files/0/").text
    files.remove_expired()
    assert (old.folder.exists(), new.folder.exists(), Export.objects.count()) == (False, True, 2)


def test_a_split_gives_a_file_and_a_dated_list_for_each_group(shop, as_marketer):
    split(as_marketer, save(shop, "Oslo", "city = Oslo"))
    groups = shop.open().split("city = Oslo", {"Mail": 70, "Holdout": 30}, seed=1)
    export, taken = take(as_marketer, 'audience "Oslo"', with_holdout="on")
    assert {file["group"]: set(ids) for file, ids in zip(export.files, taken, strict=True)} == {
        name: set(ids) - OPTED_OUT for name, ids in groups.items()
    }
    for name, ids in groups.items():
        assert set(shop.open().ids(mc.in_list(f"Oslo: Spring, {name} ({timezone.now().date()})"))) == set(ids)


def test_the_holdout_reaches_an_ad_file_only_when_asked_for(shop, as_marketer):
    oslo = save(shop, "Oslo", "city = Oslo")
    save(shop, "Built on it", 'audience "Oslo" and spend >= 0')
    split(as_marketer, oslo)
    holdout = set(shop.open().split("city = Oslo", {"Mail": 70, "Holdout": 30}, seed=1)["Holdout"])
    usable = OSLO - OPTED_OUT - NO_EMAIL
    assert holdout & usable
    for text, form in [
        ('audience "Oslo"', {}),
        ('audience "Oslo"', {"split": ""}),
        ('audience "Built on it"', {}),
        ("city = Oslo and spend >= 0", {"audience": oslo.pk}),
    ]:
        export, [digests] = take(as_marketer, text, format="meta", **form)
        assert set(digests) == hashed(usable - holdout)
        assert export.held_back == len(holdout - OPTED_OUT)
    _, (_, held) = take(as_marketer, 'audience "Oslo"', format="meta", with_holdout="on")
    assert set(held) == hashed(usable & holdout)


def test_the_groups_are_compared_on_the_main_fields(shop, as_marketer):
    everyone = save(shop, "All", "everyone")
    split(as_marketer, everyone)
    [experiment] = as_marketer.get(f"/d/people/audiences/{everyone.pk}/experiments/").context["experiments"]
    groups = shop.open().split('not list "Opted out"', {"Mail": 70, "Holdout": 30}, seed=1).values()
    [oslo] = [trait for trait in experiment["traits"] if trait.label == "city: Oslo"]
    assert oslo.means == pytest.approx([len(OSLO & set(ids)) / len(ids) for ids in groups])


@pytest.mark.parametrize(
    ("changed", "reason"),
    [
        ({"group0-percent": "60"}, "add up to 90%"),
        ({"group0-name": "holdout"}, "its own name"),
        ({"group0-percent": "nan"}, "a percentage"),
        ({"group0-holdout": "on"}, "Every group is held out"),
        ({"name": " "}, "Give the split a name"),
    ],
)
def test_a_split_that_makes_no_sense_is_refused(shop, as_marketer, changed, reason):
    assert reason in split(as_marketer, save(shop, "All", "everyone"), **changed).text
    assert len(shop.open().lists) == 1


def test_an_audience_can_be_never_export_and_then_only_an_admin_changes_it(shop, as_admin, marketer):
    inner = save(shop, "No consent", "consent = no")
    rule = save(shop, "Do not contact", 'audience "No consent"')
    as_admin.post("/d/people/never-export/", {"subject": f"audience:{rule.permanent_id}"})
    assert take(as_admin, "spend >= 58")[1] == [["u58"]]
    with pytest.raises(Forbidden):
        saving.save(inner, mc.Query.parse("consent = maybe"), marketer)
    with pytest.raises(InUse, match="Never export"):
        saving.delete(rule, None)


def test_a_rule_that_matches_nobody_must_be_confirmed(shop, as_admin):
    subject = {"subject": f"audience:{save(shop, 'Typo', 'consent = noo').permanent_id}"}
    assert "matches nobody" in as_admin.post("/d/people/never-export/", subject).text
    assert shop.never_export.count() == 1
    as_admin.post("/d/people/never-export/", subject | {"confirmed": ""})
    assert shop.never_export.count() == 2


def test_a_rule_whose_list_is_gone_stops_exports_until_it_is_lifted(shop, as_admin, command):
    shop.open().drop_list("Opted out")
    with pytest.raises(CommandError, match='"never export" rule'):
        command("sample", "everyone", "-k", 5)
    assert "A deleted list" in as_admin.get("/d/people/never-export/").text
    as_admin.post(f"/d/people/never-export/{shop.never_export.get().pk}/lift/")
    assert rules.suppressed(shop) is None


def test_the_exclusion_file_is_hashed_labelled_and_for_admins(shop, as_admin, as_marketer):
    assert as_admin.post("/d/people/never-export/exclusion/", {"format": "csv"}).status_code == 422
    as_admin.post("/d/people/never-export/exclusion/", {"format": "meta"})
    export = Export.objects.get()
    assert set(contents(as_admin, export)[0]) == hashed(OPTED_OUT)
    assert export.files[0]["name"].startswith("exclusion-list-do-not-target-meta")
    assert as_marketer.get(f"{export.get_absolute_url()}files/0/").status_code == 403
    assert as_marketer.post(f"{export.get_absolute_url()}files/0/current/").status_code == 403


def purge(dataset, person):
    traces = mc.Traces([person], [], dataset.open().spec)
    erasure.redact_records(dataset, traces)
    return erasure.withdraw_exports(dataset, traces)


def test_purging_a_person_withdraws_just_the_exports_that_hold_them(shop, as_marketer):
    holding = [take(as_marketer, "city = Rome", format="google")[0], take(as_marketer, "id = u50")[0]]
    other, _ = take(as_marketer, "city = Oslo")
    shop.open().update({"id": "u50", "email": "changed@example.com"})
    shop.open().unindex("u50")
    assert purge(shop, "u50") == 2
    assert [export.folder.exists() for export in (*holding, other)] == [False, False, True]
    assert [export.status for export in Export.objects.order_by("id")] == ["withdrawn", "withdrawn", "ready"]
    assert "u50" not in str(list(Export.objects.values("definition", "wording")))


def test_an_erasure_stops_an_export_that_is_under_way(shop):
    export = planning.order(None, shop, mc.everyone(), via="command")
    with pytest.raises(mc.WriteFailed, match="was erased"):
        running.write(export, lambda done, total: purge(shop, "u50"))
    assert not export.folder.exists()


def test_the_sample_command_prints_plain_csv_after_the_rules(shop, command, capsys):
    expected = shop.open().sample('city = Oslo and not list "Opted out"', 5, seed=7)
    assert command("sample", "city = Oslo", "-k", 5, "--seed", 7) == "\n".join(["id", *expected, ""])
    assert (
        capsys.readouterr().err == 'Sampled 5 of 40 with the seed 7.\nLeft out by "never export" rules: 10.\n'
    )
    assert Export.objects.get().status == "delivered"


def test_the_export_command_writes_the_file(shop, command, tmp_path):
    path = tmp_path / "oslo.jsonl"
    assert (
        command("export", "spend in (1, 20)", "--format", "jsonl", "--field", "CITY", "-o", path)
        == f"{path}\n"
    )
    assert json.loads(path.read_text()) == {"id": "u20", "city": "Oslo"}


def held_out_of_oslo(shop):
    return set(shop.open().split("city = Oslo", {"Mail": 70, "Holdout": 30}, seed=1)["Holdout"])


def test_a_stored_file_is_refused_once_someone_in_it_has_opted_out(shop, as_marketer):
    stale, current = take(as_marketer, "city = Rome")[0], take(as_marketer, "city = Oslo")[0]
    shop.open().add_to_list("Opted out", ["u40@example.com"])
    refusal = as_marketer.get(f"{stale.get_absolute_url()}files/0/")
    assert refusal.status_code == 422
    assert "1 person in it" in refusal.text
    assert set(contents(as_marketer, current)[0]) == OSLO - OPTED_OUT
    again = as_marketer.get(f"/d/people/exports/new/?again={stale.pk}")
    assert again.context["export"].rows == 19


def test_a_stored_file_is_held_to_rules_and_holdouts_made_since(shop, as_marketer):
    oslo = save(shop, "Oslo", "city = Oslo")
    ads, rome = take(as_marketer, 'audience "Oslo"', format="meta")[0], take(as_marketer, "city = Rome")[0]
    split(as_marketer, oslo)
    suppression.mark(None, shop, save(shop, "No consent", "consent = no"))
    for export in (ads, rome):
        assert as_marketer.get(f"{export.get_absolute_url()}files/0/").status_code == 422
    oslo.splits.get().delete()
    assert set(contents(as_marketer, ads)[0]) == hashed(OSLO - OPTED_OUT - NO_EMAIL)


def test_an_opt_out_holds_against_a_large_export_just_written(shop, as_marketer, run_jobs, monkeypatch):
    monkeypatch.setattr(running, "CELLS_AT_ONCE", 5)
    url = f"{take(as_marketer, 'city = Rome')[0].get_absolute_url()}files/0/"
    run_jobs()
    shop.open().add_to_list("Opted out", ["u40@example.com"])
    refusal = as_marketer.get(url)
    assert (refusal.status_code, f"{url}current/" in refusal.text) == (422, True)
    assert set(column(as_marketer.post(f"{url}current/"))) == {f"u{n}" for n in range(41, 60)}
    assert [export.rows for export in Export.objects.all()] == [19, 20]


def test_a_current_file_is_of_the_same_group_with_the_same_choices(shop, as_marketer):
    oslo = save(shop, "Oslo", "city = Oslo")
    split(as_marketer, oslo)
    export, (_, held) = take(as_marketer, 'audience "Oslo"', who="sample", k="3", seed="5", with_holdout="on")
    shop.open().unindex(held[0])
    url = f"{export.get_absolute_url()}files/1/current/"
    current = column(as_marketer.post(url))
    assert (current[:2], len(current), held[0] in current) == (held[1:], 3, False)
    assert set(current) <= held_out_of_oslo(shop)
    oslo.splits.get().delete()
    assert "has ended" in as_marketer.post(url).text


@pytest.mark.parametrize("how", ["duplicate", "save a copy"])
def test_a_copy_of_an_audience_holds_the_same_people_back_and_says_so(shop, as_marketer, how):
    oslo = save(shop, "Oslo", "city = Oslo")
    split(as_marketer, oslo)
    if how == "duplicate":
        url = as_marketer.post(f"{oslo.get_absolute_url()}duplicate/").url
    else:
        url = Builder(as_marketer, shop, audience=oslo).save(as_copy="1")["HX-Redirect"]
    assert "The copy keeps the split “Spring”" in as_marketer.get(url).text
    oslo.splits.get().delete()
    saving.delete(oslo, None)
    _, [digests] = take(as_marketer, 'audience "Oslo (copy)"', format="google")
    assert set(digests) == hashed(OSLO - OPTED_OUT - NO_EMAIL - held_out_of_oslo(shop))


def test_the_holdout_follows_the_lists_frozen_from_its_audience(shop, as_marketer):
    oslo = save(shop, "Oslo", "city = Oslo")
    changes.freeze(None, shop, "Before", oslo.reference)
    split(as_marketer, oslo)
    changes.freeze(None, shop, "Copy", mc.in_list("before"))
    save(shop, "On the copy", "list Copy")
    saving.save(oslo, mc.Query.parse("city = Oslo and spend < 20"), None)
    for text in ("list Before", "list Copy", 'audience "On the copy"'):
        _, [digests] = take(as_marketer, text, format="google")
        assert set(digests) == hashed(OSLO - OPTED_OUT - NO_EMAIL - held_out_of_oslo(shop))
    dated = f'list "Oslo: Spring, Holdout ({timezone.now().date()})"'
    assert take(as_marketer, dated, format="google")[1] == [[]]


def test_an_audience_that_is_just_another_keeps_its_own_holdout(shop, as_marketer):
    save(shop, "Oslo", "city = Oslo")
    campaign = save(shop, "Campaign", 'audience "Oslo"')
    split(as_marketer, campaign)
    export, [digests] = take(as_marketer, 'audience "Oslo"', audience=campaign.pk, format="meta")
    assert export.title == "Campaign"
    assert set(digests) == hashed(OSLO - OPTED_OUT - NO_EMAIL - held_out_of_oslo(shop))


def test_groups_with_like_names_get_files_of_their_own(shop, as_marketer, command, tmp_path):
    split(as_marketer, save(shop, "Rome", "city = Rome"), **{"group0-name": "A+", "group1-name": "A-"})
    paths = command("export", 'audience "Rome"', "--with-holdout", "-o", tmp_path).splitlines()
    assert sum(len(column(Path(path).read_bytes())) for path in set(paths)) == 20


def test_exporting_again_starts_from_the_same_choices(shop, as_marketer):
    export, _ = take(
        as_marketer, "city = Rome", format="jsonl", fields="spend", who="sample", k="5", seed="9"
    )
    page = as_marketer.get(f"/d/people/exports/new/?again={export.pk}").text
    ticked = re.findall(r'value="([^"]+)" checked', page)
    assert ticked == ["jsonl", "sample", shop.open().spec.field("spend").id]
    assert 'name="k" value="5"' in page
    assert 'name="seed" value="9"' in page


def test_a_file_is_refused_once_someone_in_it_has_opted_out_and_been_deleted(shop, as_marketer):
    stale, current = take(as_marketer, "city = Rome")[0], take(as_marketer, "city = Oslo")[0]
    shop.open().add_to_list("Opted out", ["u40@example.com"])
    shop.open().unindex("u40")
    assert "1 person in it" in as_marketer.get(f"{stale.get_absolute_url()}files/0/").text
    assert set(contents(as_marketer, current)[0]) == OSLO - OPTED_OUT


def test_purging_finds_an_address_that_is_an_id_in_any_letter_case(make_dataset, as_marketer):
    dataset = make_dataset({}, [{"id": "Zoë@Example.com"}], id_kind="email")
    take(as_marketer, "everyone")
    assert purge(dataset, " ZOË@example.com") == 1


def test_a_large_split_holds_back_at_once_and_leaves_its_lists_to_a_job(
    shop, as_marketer, run_jobs, monkeypatch
):
    monkeypatch.setattr(changes, "FROZEN_AT_ONCE", 5)
    oslo = save(shop, "Oslo", "city = Oslo")
    url = split(as_marketer, oslo).url
    assert "already has a split" in split(as_marketer, oslo).text
    assert "Waiting to start" in as_marketer.get(url).text
    assert take(as_marketer, 'audience "Oslo"', format="meta")[0].held_back == len(
        held_out_of_oslo(shop) - OPTED_OUT
    )
    run_jobs()
    [experiment] = as_marketer.get(url).context["experiments"]
    assert [each.size for each in experiment["lists"]] == [size for _, size, _ in experiment["groups"]]


def test_a_holdout_is_marked_wherever_it_is_handed_out(shop, as_marketer, command, capsys):
    oslo = save(shop, "Oslo", "city = Oslo")
    split(as_marketer, oslo, **{"group1-name": "B"})
    export, _ = take(as_marketer, 'audience "Oslo"', with_holdout="on")
    page = as_marketer.get(export.get_absolute_url()).text
    assert re.findall(r'<strong>(\w+)</strong> <span class="badge warn">Held back', page) == ["B"]
    command("sample", 'audience "Oslo"', "-k", 5)
    assert f"Left out as the holdout: {export.released}." in capsys.readouterr().err
    command("sample", 'audience "Oslo"', "-k", 5, "--with-holdout")
    assert f"Held back, but let through as asked: {export.released}." in capsys.readouterr().err
    split(as_marketer, oslo, name="Summer")
    assert '"Spring" selected' in as_marketer.get(f"/d/people/exports/new/?again={export.pk}").text
