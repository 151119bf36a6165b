import pytest
from django.core.management import CommandError
from django.urls import reverse

import meeseeks_core as mc
from audience_site.accounts.models import AuditEntry
from audience_site.datasets import tasks
from audience_site.datasets.models import Dataset
from audience_site.datasets.shards import changes
from audience_site.platform import disk, engine
from audience_site.platform.engine import store
from audience_site.platform.models import Shard

PEOPLE = [{"id": "a", "city": "Oslo"}, {"id": "b", "city": "Rome"}]


@pytest.fixture
def people(make_dataset):
    return make_dataset({"city": "category"}, PEOPLE)


def test_an_added_shard_is_used_at_once_and_its_password_is_never_shown(
    as_admin, people, start_server, command
):
    server = start_server()
    server.client.config_set("requirepass", "s3cret")
    url = f"unix://:s3cret@{server.socket}"

    tested = as_admin.post("/shards/add/", {"url": url, "test": "1"})
    assert "answers" in tested.text
    assert len(store().shards()) == 2
    assert as_admin.post("/shards/add/", {"url": url})["HX-Refresh"] == "true"
    assert command("shards").split()[-1] == url
    assert command("count", "everyone") == "2\n"

    page = as_admin.get("/shards/").text
    assert page.count("Healthy") == 3
    wrong = as_admin.post("/shards/add/", {"url": url.replace("s3cret", "s3cret2")}).text
    assert "notice bad" in wrong
    assert "s3cret" not in page + tested.text + wrong + AuditEntry.objects.get().subject


def test_an_unfit_shard_is_refused_with_the_reason(as_admin, people, start_server, urls, tmp_path):
    evicting = start_server("--maxmemory-policy", "allkeys-lru")
    reasons = {
        evicting.url: "noeviction",
        urls[0]: "already a shard",
        "localhost:6379": "starts with redis://",
        f"unix://{tmp_path}/gone": "gone",
        "redis://:s3cret@127.0.0.1:port": "URL",
    }
    for url, reason in reasons.items():
        answer = as_admin.post("/shards/add/", {"url": url}).text
        assert "notice bad" in answer
        assert reason in answer
        assert "s3cret" not in answer
    assert Shard.objects.count() == 2


def test_a_shard_that_is_down_is_named_everywhere_until_it_is_back(
    as_admin, people, start_server, command, settings
):
    settings.METRICS_TOKEN = "token"
    server = start_server()
    as_admin.post("/shards/add/", {"url": server.url})
    server.kill()

    builder = as_admin.get("/d/people/audiences/new/?q=everyone")
    assert builder.status_code == 503
    assert str(server.socket) in builder.text
    assert "Down" in as_admin.get("/shards/").text
    assert as_admin.get("/users/").status_code == 200
    assert as_admin.get("/healthz").status_code == 503
    metrics = as_admin.get("/metrics", headers={"Authorization": "Bearer token"}).text
    assert f'meeseeks_shard_up{{shard="{server.url}"}} 0.0' in metrics
    assert "dataset_profiles{" not in metrics
    with pytest.raises(CommandError, match=str(server.socket)):
        command("count", "everyone")

    server.start()
    assert as_admin.get("/healthz").status_code == 200
    assert command("count", "everyone") == "2\n"


def test_metrics_need_their_token(client, people, settings):
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404
    settings.METRICS_TOKEN = "token"
    assert client.get("/metrics", headers={"Authorization": "Bearer other"}).status_code == 401
    metrics = client.get("/metrics", headers={"Authorization": "Bearer token"}).text
    assert 'meeseeks_dataset_profiles{dataset="people"} 2.0' in metrics


def test_rows_follow_the_store(people, make_dataset):
    store().rename_dataset("people", "customers")
    assert Dataset.objects.named("customers").pk == people.pk
    newcomer = make_dataset({"city": "category"})
    assert (people.open().count(), newcomer.open().count()) == (2, 0)

    store().drop_dataset("customers")
    assert list(Dataset.objects.live()) == [newcomer]
    with pytest.raises(mc.UnknownDataset):
        people.open()


def test_count_needs_a_dataset_only_when_there_are_several(make_dataset, command):
    with pytest.raises(CommandError, match="no dataset yet"):
        command("count", "everyone")
    make_dataset({"city": "category"}, PEOPLE)
    assert command("count", "city = oslo") == "1\n"
    make_dataset({"city": "category"}, name="others")
    with pytest.raises(CommandError, match="--dataset: others, people"):
        command("count", "everyone")


@pytest.mark.parametrize("name", ["a/b", "50%2F", "..", "Kunden ü?#"])
def test_any_dataset_name_has_an_address(as_viewer, make_dataset, name):
    dataset = make_dataset({"city": "category"}, name=name)
    assert as_viewer.get(reverse("audiences:list", args=[dataset])).context["dataset"] == dataset


def test_only_idle_datasets_are_tidied(people, monkeypatch):
    tidied = []
    monkeypatch.setattr(mc.Database, "tidy", lambda db: tidied.append(db))
    tasks.tidy_idle_datasets()
    people.open().index({"id": "c"})
    tasks.tidy_idle_datasets()
    assert len(tidied) == 0
    tasks.tidy_idle_datasets()
    assert len(tidied) == 1


def test_a_shard_asked_for_by_id_while_all_are_down_names_that_cause(start_server):
    server = start_server()
    Shard.objects.all().delete()
    Shard.objects.create(location=server.url)
    [(status, _)] = changes.statuses()
    server.kill()
    engine.open_store.cache_clear()  # as in a job's new process
    with pytest.raises(mc.ShardUnavailable):
        changes.find(status.id)


def test_a_drained_shard_may_be_switched_off_and_then_removed(
    as_admin, people, start_server, command, run_jobs
):
    server = start_server()
    command("shards", "add", server.url)
    command("shards", "drain", server.url)
    server.kill()
    engine.open_store.cache_clear()

    assert (as_admin.get("/healthz").status_code, command("count", "everyone")) == (200, "2\n")
    page = as_admin.get("/shards/").text
    assert ">Off<" in page
    assert "<code>meeseeks shards remove " in page
    as_admin.post("/shards/change/", {"action": "remove", "shard": server.url})
    run_jobs()
    assert "It was off, so delete its files" in as_admin.get("/shards/").text
    assert Shard.objects.count() == 2


def test_lost_data_shows_until_it_is_restored(as_admin, make_dataset, site_servers, command, tmp_path):
    [other] = [each for each in site_servers if not changes.find(each.url)[0].home]
    [home] = [each for each in site_servers if each is not other]
    home.client.set("ballast", bytes(20_000_000))
    make_dataset({"city": "category"}, PEOPLE).open().save_list("staff", ["a"])
    command("backup", tmp_path / "backup")
    other.client.flushall()
    assert "Accept the loss" in as_admin.get("/shards/").text

    as_admin.post("/shards/change/", {"action": "accept-loss"})
    engine.open_store.cache_clear()
    assert "Data missing" in as_admin.get("/shards/").text
    assert "meeseeks restore FILE --replace" in command("shards", "status")
    assert as_admin.get("/healthz").status_code == 503

    command("restore", tmp_path / "backup", "--replace")
    assert (as_admin.get("/healthz").status_code, command("count", "city = Oslo")) == (200, "1\n")


def test_a_full_disk_is_named_as_the_cause(as_admin, people, start_server, command, monkeypatch):
    server = start_server()
    command("shards", "add", server.url)
    server.kill()
    monkeypatch.setattr(disk, "FULL_BELOW_BYTES", 1 << 60)
    for path in ("/shards/", "/d/people/audiences/new/?q=everyone"):
        assert "is full" in as_admin.get(path).text
    with pytest.raises(CommandError, match=r"^The disk that holds .* is full"):
        command("count", "everyone")


def test_a_jobs_server_that_may_evict_is_unhealthy_and_refused(client, start_server, settings, urls, command):
    settings.JOBS_URL = start_server("--maxmemory-policy", "allkeys-lru").url
    settings.FIRST_SHARD_URLS = urls[:2]
    assert client.get("/healthz").status_code == 503
    with pytest.raises(CommandError, match="may evict"):
        command("setup")
