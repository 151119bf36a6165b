"""Syncs, against stand-ins for the services."""

import hashlib
import json
import time
from contextlib import contextmanager
from types import SimpleNamespace

import polars as pl
import pytest

import meeseeks_core as mc
from meeseeks_core.destinations import syncing
from meeseeks_core.destinations.services import http, klaviyo
from meeseeks_core.destinations.syncing import ledger as ledgers
from meeseeks_core.destinations.syncing import running
from tests import stand_ins
from tests.stand_ins import KEY, SECRET, SERVICES, Google, Klaviyo, Mailchimp, Meta, Receiver

SPEC = {"email": "email", "phone": "phone", "plan": "category", "stop": "category", "likes": "tags"}
GOLD, STOPPED = mc.as_query("plan = gold"), mc.as_query("stop = yes")


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """Noted rather than waited for."""
    asked = []
    clock = SimpleNamespace(sleep=asked.append, monotonic=time.monotonic)
    monkeypatch.setattr(http, "time", clock)
    monkeypatch.setattr(klaviyo, "time", SimpleNamespace(sleep=lambda _: None, monotonic=time.monotonic))
    return asked


def person(n, **changes):
    return {"id": f"u{n}", "email": f"u{n}@example.com", "plan": "gold", "stop": "no"} | changes


def sha(text):
    return hashlib.sha256(text.encode()).hexdigest()


class Sync:
    """Of those on the gold plan."""

    def __init__(self, db, service, folder, fields=(), size=4):
        self.db, self.service, self.ledger, self.delayed = (
            db,
            service,
            syncing.Ledger(folder / "ledger"),
            None,
        )
        self.kind, self.size, self.added = syncing.find_destination(service.kind), size, []
        self.fields = fields or (["email"] if service.kind == "webhook" else [])

    @contextmanager
    def look(self):
        barred = STOPPED | mc.SharesAddress(STOPPED, self.kind.addressing.format)
        with self.db.snapshot() as snapshot:
            yield syncing.Wanted(snapshot, GOLD - barred, self.fields, barred, STOPPED, self.delayed)

    def run(self, only_barred=False, **options):
        destination = self.kind(
            self.kind.checked(self.service.settings), sync="Gold", target=self.service.target
        )
        destination.batch_size = self.size or destination.batch_size
        run = syncing.Run(destination, self.ledger, self.look, on_added=lambda _, ids: self.added.extend(ids))
        with self.ledger.locked():
            run.remove_barred() if only_barred else run.send_all(**options)
        return run.report

    def known_as(self, people):
        if self.service.kind == "webhook":
            return {each["id"] for each in people}
        return {
            sha(each["email"]) if self.service.kind in ("google", "meta") else each["email"]
            for each in people
        }

    def stored(self):
        return "".join(pl.read_parquet(each).write_json() for each in self.ledger.folder.glob("*.parquet"))


@pytest.fixture
def db(connect):
    db = connect(SPEC)
    db.index_many([person(n) for n in range(10)])
    return db


@pytest.fixture
def hook(db, tmp_path):
    with Receiver() as receiver:
        yield Sync(db, receiver, tmp_path)


def counts(report):
    return report.added, report.updated, report.removed


@pytest.mark.parametrize("stand_in", SERVICES)
def test_only_differences_are_sent_and_old_addresses_are_not_kept(stand_in, db, tmp_path):
    with stand_in() as service:
        sync = Sync(db, service, tmp_path)
        assert counts(sync.run()) == (10, 0, 0)
        calls = len(service.requests)
        assert (counts(sync.run()), len(service.requests)) == ((0, 0, 0), calls)
        swapped = [person(3, email="u4@example.com"), person(4, email="u3@example.com")]
        db.index_many([person(0, plan="free"), person(1, stop="yes"), *swapped, person(10)])
        db.unindex("u2")
        sync.size = 1
        assert counts(sync.run()) == (3, 0, 5)
        assert service.members == sync.known_as(map(person, range(3, 11)))
        assert not any(each in sync.stored() for each in ('"u0"', "u0@", sha("u0@example.com")))


def test_a_retry_keeps_its_id_even_in_the_next_run_and_waits_as_long_as_it_is_told(hook, pauses):
    troubles = iter([(429, {}, {"Retry-After": "7"}), (500, {}), (503, {}, {"Retry-After": "3600"})])
    hook.service.trouble, hook.size = lambda request: next(troubles, None), 10
    with pytest.raises(syncing.DeliveryFailed, match="HTTP 503") as failure:
        hook.run()
    assert (pauses, failure.value.wait, hook.added) == ([7, 2], 3600, [])
    hook.run()
    assert [each.headers["webhook-id"] for each in hook.service.requests] == [*hook.service.messages] * 4
    [message] = hook.service.messages.values()
    assert (message["sync"], message["removed"], len(hook.added)) == ("Gold", [], 10)
    assert {"id": "u3", "email": "u3@example.com"} in message["added"]


def test_someone_who_opts_out_during_a_hang_is_not_in_the_retry_and_is_removed(hook, monkeypatch):
    def hang_once(request):
        if len(hook.service.requests) == 1:
            hook.db.update({"id": "u3", "stop": "yes"})
            return "hang"
        return None

    monkeypatch.setattr(http, "ANSWER_SECONDS", stand_ins.HANG_SECONDS / 2)
    hook.service.trouble, hook.size = hang_once, 10
    hook.run()
    assert [len(each["added"]) for each in hook.service.messages.values()] == [10, 9, 0]
    assert hook.service.members == {f"u{n}" for n in range(10)} - {"u3"}


def test_a_long_run_removes_an_opt_out_before_it_adds_the_rest(hook, monkeypatch):
    def opt_out(request):
        if len(hook.service.requests) == 1:
            hook.db.update({"id": json.loads(request.body)["added"][0]["id"], "stop": "yes"})

    monkeypatch.setattr(running, "ROUND_SECONDS", 0)
    hook.service.trouble = opt_out
    hook.run()
    assert [(len(x["added"]), len(x["removed"])) for x in hook.service.messages.values()] == [
        (4, 0),
        (0, 1),
        (4, 0),
        (2, 0),
    ]


def test_among_many_removals_an_opt_out_goes_first_and_a_later_one_next(hook, monkeypatch):
    def opt_out(request):
        if len(hook.service.members) == 8:
            hook.db.update({"id": "u8", "stop": "yes"})

    hook.run()
    monkeypatch.setattr(running, "ROUND_SECONDS", 0)
    monkeypatch.setattr(running, "_MANY_BATCHES", 2)
    hook.db.index_many([*(person(n, plan="free") for n in range(7)), person(7, stop="yes")])
    hook.service.trouble, hook.size = opt_out, 1
    assert hook.run(force=True).removed == 9
    removed = [each["id"] for message in hook.service.messages.values() for each in message["removed"]]
    assert (removed[0], removed[3], hook.service.members) == ("u7", "u8", {"u9"})


def test_a_changed_field_is_sent_again_without_a_removal_and_a_mere_respelling_is_not(db, tmp_path):
    with Receiver() as receiver, Mailchimp() as mail:
        hook, tag = Sync(db, receiver, tmp_path / "a", ["likes", "phone"]), Sync(db, mail, tmp_path / "b")
        hook.run(), tag.run()
        db.update({"id": "u1", "likes": ["tea"], "email": "U1@Example.com"})
        calls = len(mail.requests)
        assert (counts(hook.run()), counts(tag.run()), len(mail.requests)) == ((0, 1, 0), (0, 0, 0), calls)
        assert (receiver.rows["u1"]["likes"], len(hook.added)) == (["tea"], 10)


@pytest.mark.parametrize("stand_in", [Meta, Klaviyo])
def test_an_address_stays_for_as_long_as_anyone_in_the_audience_has_it(stand_in, db, tmp_path):
    db.index(person(10, email="u0@example.com"))
    with stand_in() as service:
        sync = Sync(db, service, tmp_path, size=None)
        sync.run()
        for leaver, first in (("u0", 0), ("u10", 1)):
            db.unindex(leaver)
            sync.run()
            assert service.members == sync.known_as(map(person, range(first, 10)))


def test_over_half_leaving_removes_only_opt_outs_and_the_erased(hook):
    hook.run()
    hook.db.index_many([person(0, stop="yes"), *(person(n, plan="free") for n in range(3, 9)), person(10)])
    hook.db.unindex("u1")
    hook.db.unindex("u2")
    hook.db.index(person(11, email="u2@example.com", stop="yes"))
    note = hook.ledger.note_erasure(["u1"])
    with pytest.raises(syncing.TooManyRemovals, match="6 of the 10"):
        hook.run()
    assert (hook.service.members, note.exists()) == ({f"u{n}" for n in range(3, 10)}, False)
    assert counts(hook.run(only_barred=True)) == (0, 0, 0)
    hook.run(force=True)
    assert hook.service.members == {"u9", "u10"}


def test_an_opt_out_reaches_a_deleted_person_whose_id_was_their_address(connect, tmp_path):
    db = connect({"contact": "email", "plan": "category", "stop": "category"}, id_kind="email")
    db.index_many([{"id": f"{name}@example.com", "plan": "gold"} for name in "ab"])
    with Receiver() as receiver:
        (hook := Sync(db, receiver, tmp_path, ["plan"])).run()
        db.unindex("a@example.com")
        db.index({"id": "c@example.com", "contact": "A@example.com", "stop": "yes"})
        hook.run(only_barred=True)
        assert receiver.members == {"b@example.com"}


def test_a_delay_holds_back_only_new_people(hook):
    hook.run()
    hook.delayed = mc.everyone()
    hook.db.index_many([person(0, email="new@example.com"), person(10)])
    report = hook.run()
    assert (counts(report), report.delayed, len(hook.service.members)) == ((1, 0, 1), 1, 10)


def test_rejected_people_are_counted_by_reason_and_offered_again(db, tmp_path):
    with Klaviyo() as lists, Mailchimp() as tags, Google() as ads:
        lists.malformed, lists.failing, tags.strangers = (
            {"u1@example.com"},
            {"u2@example.com"},
            {"u1@example.com"},
        )
        ads.malformed = {sha("u1@example.com")}
        syncs = [Sync(db, each, tmp_path / each.kind, size=None) for each in (lists, tags, ads)]
        assert [(report.added, report.rejected) for report in map(Sync.run, syncs)] == [
            (8, {"Invalid email address [address]": 1, "No.": 1}),
            (9, {"Not a contact in the Mailchimp audience.": 1}),
            (9, {"Bad hash.": 1}),
        ]
        tags.strangers = set()
        assert (syncs[1].run().added, len(tags.members)) == (1, 10)


@pytest.mark.parametrize(
    ("stand_in", "expected"), [(Google, {"+12025550143", "20001"}), (Meta, {"12025550143", "20001"})]
)
def test_ad_platforms_get_phones_and_postal_addresses_as_their_files_have_them(
    stand_in, expected, connect, tmp_path
):
    roles = {role: {"kind": "text", "role": role} for role in ("first_name", "last_name", "postcode")}
    db = connect(SPEC | roles, country="US")
    db.index_many(
        [
            person(
                0, email=None, phone="(202) 555-0143", first_name="Ann", last_name="Lee", postcode="20001"
            ),
            person(1, email="nonsense"),
        ]
    )
    with stand_in() as service:
        assert Sync(db, service, tmp_path).run().added == 1
        assert service.members == {
            each if (stand_in, each) == (Google, "20001") else sha(each) for each in expected
        }


def test_full_batches_keep_to_the_published_limits(connect, tmp_path):
    db = connect(SPEC)
    db.index_many([person(n) for n in range(1_100)])
    for stand_in in (Klaviyo, Mailchimp):
        with stand_in() as service:
            sync = Sync(db, service, tmp_path / service.kind, size=None)
            assert sync.run().added == len(service.members) == 1_100
            db.update_many([{"id": f"u{n}", "plan": "free"} for n in range(1_100)])
            assert (sync.run(force=True).removed, service.members) == (1_100, set())
            db.index_many([person(n) for n in range(1_100)])


def test_calls_are_spaced_to_the_rate(pauses):
    with Mailchimp() as service:
        destination = syncing.find_destination("mailchimp")(service.settings)
        destination.rates = {60: 3}
        for _ in range(4):
            assert "Newsletter" in destination.test()
    assert len(pauses) == 1 and 50 < pauses[0] <= 60


def test_a_redirect_is_not_followed_and_no_error_has_a_credential(hook):
    with Receiver() as elsewhere:
        hook.service.trouble = lambda request: (307, {}, {"Location": elsewhere.url})
        with pytest.raises(syncing.DeliveryFailed, match="Redirects are not followed"):
            hook.run()
    assert elsewhere.requests == []
    with Receiver() as receiver:
        receiver.trouble = lambda request: (401, {"you sent": SECRET})
        with pytest.raises(syncing.DeliveryFailed, match=r"^Webhook refused the call \(HTTP 401\)\.$"):
            syncing.find_destination("webhook")(receiver.settings).test()
    with Meta() as meta, pytest.raises(syncing.DeliveryFailed, match=r"Malformed access token \[hidden\]$"):
        syncing.find_destination("meta")(meta.settings | {"access_token": f"not{KEY}"}).test()


@pytest.mark.parametrize("stand_in", SERVICES)
def test_testing_a_connection_changes_nothing(stand_in):
    with stand_in() as service:
        assert syncing.find_destination(service.kind)(service.settings).test()
    assert (len(service.requests), service.members) == (1, set())


@pytest.mark.parametrize(
    ("kind", "settings", "complaint"),
    [
        ("webhook", {"url": "ftp://127.0.0.1", "secret": SECRET}, "must be an http:// or https:// address"),
        ("webhook", {"url": "http://127.0.0.1", "secret": "hunter2!"}, "must be whsec_"),
        ("webhook", {"url": "http://127.0.0.1"}, r"\(secret\) is missing"),
        ("webhook", {"uri": "x"}, "takes only these settings: url, secret, channel"),
        ("klaviyo", {"api_key": "two\nlines"}, "with no spaces"),
        ("files", {"url": "s3://bucket"}, "needs an access key"),
        ("klavio", {}, 'Did you mean "klaviyo"'),
    ],
)
def test_bad_settings_are_refused(kind, settings, complaint):
    with pytest.raises(mc.BadInput, match=complaint):
        syncing.find_destination(kind).checked(settings)


def test_files_in_a_folder_and_a_bucket_sort_in_the_order_of_their_changes(db, tmp_path):
    from moto.server import ThreadedMotoServer
    from obstore.store import LocalStore, S3Store
    from urllib3 import request

    (s3 := ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
    try:
        endpoint = f"http://127.0.0.1:{s3.get_host_and_port()[1]}"
        keys = {"access_key_id": "id", "secret_access_key": KEY, "endpoint": endpoint}
        assert request("PUT", f"{endpoint}/bucket").status == 200
        places = [{"url": (tmp_path / "out here").as_uri()}, {"url": "s3://bucket/out", **keys}]
        services = [SimpleNamespace(kind="files", target="", settings=each) for each in places]
        syncs = [Sync(db, each, tmp_path / str(at), ["email"], None) for at, each in enumerate(services)]
        for _ in range(2):
            assert all(each.kind(each.service.settings).test() and each.run() for each in syncs)
            db.update({"id": "u1", "stop": "yes"})
        for store in (
            LocalStore(tmp_path / "out here"),
            S3Store("bucket", prefix="out", **keys, client_options={"allow_http": True}),
        ):
            paths = sorted(each["path"] for each in store.list().collect())
            added, removed = (pl.read_csv(bytes(store.get(path).bytes())) for path in paths)
            assert [path.rpartition("-")[2] for path in paths] == ["added.csv", "removed.csv"]
            assert (added.shape, removed.to_dicts()) == ((10, 2), [{"id": "u1"}])
        with pytest.raises(syncing.DeliveryFailed, match="could not be written"):
            syncs[1].kind(places[1] | {"url": "s3://missing"}).test()
    finally:
        s3.stop()


def test_a_ledger_is_used_by_one_run_and_refuses_a_newer_format(hook, monkeypatch):
    with hook.ledger.locked(), pytest.raises(syncing.AlreadyRunning):
        hook.run()
    hook.run()
    monkeypatch.setattr(ledgers, "FORMAT", "0")
    with pytest.raises(mc.BadInput, match="has format 1"):
        hook.run()
