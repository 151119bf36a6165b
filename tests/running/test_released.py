"""What the first release stored opens whole today: its home folder, and its backup."""

import csv
import json
import re
import sqlite3
import tarfile
import zipfile
from contextlib import closing
from html.parser import HTMLParser
from pathlib import Path

import meeseeks_core as mc
from tests.builder_form import Builder
from tests.running.installation import Visitor, eventually
from tests.running.released.looking import PASSWORD, Api, answers, words_on

FOLDER = Path(__file__).with_name("released")
STORED = json.loads((FOLDER / "expected.json").read_text())
# The release counted a negative amount as an order. These answers differ now that it is a refund.
COUNTS_WITH_REFUNDS = {
    "orders = hat between 2026-01-01 and 2026-02-15": 79,
    "orders is set at least 3 times": 88,
    "last(orders) before 2026-02-01": 37,
    'audience "Gold in town" and not audience "No consent"': 42,
}
SIZES_WITH_REFUNDS = {"Gold in town": 49, "Old": 89}


def test_the_released_home_opens_whole(install):
    product = install()
    with tarfile.open(FOLDER / "home.tar.xz") as archive:
        archive.extractall(product.home, **({"filter": "data"} if hasattr(tarfile, "data_filter") else {}))
    with closing(sqlite3.connect(product.home / "site.sqlite3")) as database, database:
        # Still in the release's own tables. A stored export lasts only a week.
        database.execute("UPDATE exports_export SET created = datetime(), finished = datetime() WHERE id = 3")
    product.up()
    admin, api = Visitor(product.port).sign_in(PASSWORD), Api(product.port, STORED["token"])

    assert api.text(STORED["export"]["url"]) == STORED["export"]["text"]
    assert missing_words(admin, STORED["pages of the home"]) == {}
    eventually(lambda: api.count("tier = waiting", "members") == 1)  # left in the feed by the release
    check_everything(product, admin, api)
    assert "Datasets: 2." in product.output("check")


def test_the_released_backup_is_restored_whole(install):
    product = install()
    product.output("restore", FOLDER / "backup.zip")
    product.up()
    admin, api = Visitor(product.port).sign_in(PASSWORD), Api(product.port, product.output("token", "admin"))
    check_everything(product, admin, api)


def check_everything(product, admin, api):
    assert within(answers(api), STORED["answers"]) == with_refunds(STORED["answers"])
    with mc.connect(product.output("shards").split(), "shop") as db:
        db.change_field("orders", refunds=False)  # the changelog's upgrade step
    assert within(answers(api), STORED["answers"]) == STORED["answers"]
    assert missing_words(admin, STORED["pages"]) == {}
    check_no_row_is_lost(product)
    check_users(product)
    check_who_is_left_out(api)
    api.call("PATCH", "shop/profiles", profiles=[{"id": "c001", "plan": "platinum"}])
    assert api.count("plan = platinum") == 1
    assert api.call("POST", "shop/audiences", name="New", query='audience "Gold"')["size"] > 0
    check_a_sample_downloads(admin)


def with_refunds(released):
    audiences = released["audiences"]
    resized = {name: audiences[name] | {"size": size} for name, size in SIZES_WITH_REFUNDS.items()}
    return released | {"counts": released["counts"] | COUNTS_WITH_REFUNDS, "audiences": audiences | resized}


def check_no_row_is_lost(product):
    """Tables may be renamed, so a row is known by when it was made."""
    product.output("backup", "today.zip")
    today, then = (site_of(path) for path in (product.folder / "today.zip", FOLDER / "backup.zip"))
    rows = [row for row in json.loads(then)["rows"] if (row["model"], row["pk"]) != ("exports.export", 3)]
    made = [row["fields"][name] for row in rows for name in ("created", "at") if name in row["fields"]]
    assert len(made) > 60
    assert [moment for moment in made if moment not in today] == []


def site_of(backup):
    with zipfile.ZipFile(backup) as archive:
        return archive.read("attachments/site.json").decode()


def check_users(product):
    for name, can_sign_in in [("mara", True), ("vic", True), ("gone", False)]:
        visitor = Visitor(product.port)
        visitor.get("/login/")
        assert ("Sign out" in visitor.post("/login/", username=name, password=PASSWORD)[1]) == can_sign_in
        if can_sign_in:
            assert visitor.get("/users/")[0] == 403
            assert visitor.get("/d/shop/exports/")[0] == {"mara": 200, "vic": 403}[name]


def check_who_is_left_out(api):
    people = {name: set(ids) for name, ids in STORED["people"].items()}
    assert api.exported(None) == people["exportable"]
    assert api.exported('audience "Gold"') == people["gold"] - people["held back"] & people["exportable"]
    for_ads = api.call("POST", "shop/exports", query='audience "Gold in town"', format="google")
    assert (for_ads["rows"], for_ads["held_back"]) == tuple(STORED["ad file"])
    # The opt-out of someone who was deleted, and of someone who was erased, holds when they come back.
    api.call("PATCH", "shop/profiles", profiles=[{"id": "back", "email": STORED["deleted"]}])
    assert api.count('list "Unsubscribed" and id = back') == 1
    api.call("POST", "shop/delete-profiles", ids=["back"])
    api.call("PATCH", "shop/profiles", profiles=[{"id": "again", "email": STORED["erased"]}])
    assert api.exported(None) == people["exportable"]


def check_a_sample_downloads(admin):
    """As the builder's Sample panel asks for it."""
    _, page = admin.get("/d/shop/audiences/new/?q=plan+%3D+silver")
    _, outcome = admin.post("/d/shop/exports/sample/", **Form(page).fields, k=10, seed=1)
    status, text = admin.get(re.search(r'href="([^"]*/files/0/)"', outcome)[1])
    assert status == 200
    assert [row[0] for row in csv.reader(text.splitlines()[1:])] == STORED["sample"]


class Form(Builder):
    def __init__(self, page):
        HTMLParser.__init__(self)
        self.fields = {}
        self.feed(page)


def missing_words(visitor, pages):
    shown = {path: words_on(visitor, path) for path in pages}
    missing = {path: [word for word in words if word not in shown[path]] for path, words in pages.items()}
    return {path: words for path, words in missing.items() if words}


def within(today, then):
    """Today's answer, without the keys that have been added since."""
    if isinstance(today, dict) and isinstance(then, dict):
        return {key: within(today[key], then[key]) for key in then if key in today}
    if isinstance(today, list) and isinstance(then, list) and len(today) == len(then):
        return list(map(within, today, then))
    return today
