"""What a request costs where the shards are across a network."""

import json

import pytest
from django.test import Client

import meeseeks_core as mc
from audience_site.datasets.models import Dataset
from audience_site.platform.engine import store
from audience_site.platform.models import Shard
from tests.counting import round_trips
from tests.site.exporting import SPEC
from tests.site.exporting import shop as shop

API = "/api/datasets/people"


@pytest.fixture
def client(command, admin):
    client = Client(headers={"Authorization": f"Bearer {command('token', 'admin').strip()}"})
    client.force_login(admin)
    return client


@pytest.fixture
def colleague(shop):
    """Another process."""
    with mc.connect(Shard.objects.urls(), "people") as db:
        yield db


def trips_of(send, path, *body, **options):
    def request():
        assert send(path, *body, **options).status_code == 200

    return round_trips(request)


def trips_by_api(send, path, **body):
    return trips_of(send, f"{API}/{path}", body, content_type="application/json")


def test_warm_pages_and_samples(client, shop):
    def costs():
        return {
            "sample": trips_by_api(client.post, "sample", query="city = Oslo", k=5),
            "builder": trips_of(client.get, "/d/people/audiences/new/", {"q": "city = Oslo"}),
            "person": trips_of(client.get, "/d/people/people/", {"id": "u20"}),
        }

    costs()
    assert costs() == {"sample": 1, "builder": 3, "person": 2}


def test_a_write_takes_one_more_round_trip_after_another_process_has_written(client, colleague):
    def write(id):
        return trips_by_api(client.patch, "profiles", profiles=[{"id": id, "spend": 1}])

    write("u1")
    assert write("u2") == 5
    colleague.update({"id": "u3", "city": "Bergen"})
    assert write("u4") == 6
    assert (colleague.count("spend = 1"), colleague.count("city = Bergen")) == (3, 1)


def test_insights_after_a_write(client, colleague):
    def insights():
        query = json.dumps(mc.Query.parse("city = Oslo").to_json())
        return trips_of(client.post, "/d/people/insights/", {"query": query})

    insights()
    colleague.update({"id": "u3", "city": "Bergen"})
    assert insights() == 3


def test_a_write_to_an_unknown_dataset_does_not_create_it(client, shop):
    body = {"profiles": [{"id": "u1"}]}
    for send in (client.patch, client.put):
        reply = send("/api/datasets/peeple/profiles", body, content_type="application/json")
        assert reply.status_code == 404
        assert "people" in reply.json()["detail"]
    assert list(store().datasets()) == ["people"]


def test_a_request_never_reaches_a_dataset_that_took_the_name_while_it_ran(shop, make_dataset):
    row = Dataset.objects.for_request("people")
    store().rename_dataset("people", "earlier")
    with pytest.raises(mc.UnknownDataset):
        row.open().update({"id": "u1"})
    assert list(store().datasets()) == ["earlier"]

    newcomer = make_dataset(SPEC, [{"id": "new"}]).open()
    newcomer.save_list("Mine", ["new"])
    uses = [
        lambda db: db.sample(None, 1),
        lambda db: db.update({"id": "u1"}),
        lambda db: db.add_to_list("Mine", ["u1"]),
        lambda db: db.drop_list("Mine"),
        lambda db: db.spec,
    ]
    for use in uses:
        with pytest.raises(mc.UnknownDataset):
            use(row.open())
    assert (newcomer.count(), [each.size for each in newcomer.lists]) == (1, [1])
