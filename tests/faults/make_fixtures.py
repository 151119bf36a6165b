"""Writes the stored fixtures of the present format. Those of a released format must never be made again.

python -m tests.faults.make_fixtures
"""

import gzip
import json
import os
import shutil
import tempfile
from base64 import b64decode, b64encode
from pathlib import Path

import meeseeks_core as mc
from meeseeks_core.storage import keys
from meeseeks_core.storage.checksums import seal_record
from meeseeks_core.storage.roster import Member, Roster
from tests.faults.samples import answers, fill
from tests.servers import Server

FOLDER = Path(__file__).with_name("fixtures")
ARCHIVE = FOLDER / "archive-1.zip"
KEYS = FOLDER / "redis-2.json.gz"
EXPECTED = FOLDER / "answers-1.json"


def summary(db):
    found = answers(db)
    lists = {each.name: [each.size, entries] for each, entries in found["lists"].items()}
    plain = {"counts": found["counts"], "sample": found["everyone"][:4], "lists": lists}
    return json.loads(json.dumps(plain, default=str))


def load_keys(client):
    for key, value in json.loads(gzip.decompress(KEYS.read_bytes())).items():
        if isinstance(value, dict):
            client.hset(key, mapping={name: b64decode(data) for name, data in value.items()})
        else:
            client.set(key, b64decode(value))


def save_keys(client, store):
    identity = client.hget(keys.SHARD, "id").decode()
    client.hset(keys.SHARD, "roster", seal_record(Roster(1, identity, (Member(identity, "unix:///shard"),))))
    tokens = [token for _, token in store.catalog.read("people").manifest.places()]
    saved = {}
    for key in [
        keys.SHARD,
        *(key.decode() for each in tokens for key in client.keys(keys.blobs(each) + "*")),
    ]:
        if client.type(key) == b"hash":
            saved[key] = {
                name.decode(): b64encode(data).decode() for name, data in client.hgetall(key).items()
            }
        else:
            saved[key] = b64encode(client.get(key)).decode()
    KEYS.write_bytes(gzip.compress(json.dumps(saved).encode()))


def back_up_with_a_site():
    from django.core.management import call_command

    from audience_site.accounts.models import User
    from audience_site.audiences import saving
    from audience_site.audiences.models import Audience
    from audience_site.datasets.models import Dataset

    call_command("setup")
    audience = Audience(dataset=Dataset.objects.named("people"), name="Gold")
    saving.save(audience, mc.Query.parse("plan = gold and not list staff"), User.objects.get())
    call_command("backup", ARCHIVE)


def main():
    server, home = Server(), tempfile.mkdtemp()
    FOLDER.mkdir(exist_ok=True)
    os.environ.update(MEESEEKS_HOME=home, MEESEEKS_SHARDS=server.url)
    try:
        with mc.Store([server.url]) as store:
            db = fill(store, 40)
            db.erase("p00005")
            db.update({"id": "p00006", "spend": 1})
            EXPECTED.write_text(json.dumps(summary(db), indent=1) + "\n")
            from audience_site import cli

            cli.set_up()
            back_up_with_a_site()
            save_keys(server.client, store)
    finally:
        server.remove()
        shutil.rmtree(home)


if __name__ == "__main__":
    main()
