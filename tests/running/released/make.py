"""Made the files beside it, by using the first release (commit b4f6e48). They must never be made again.

python -m tests.running.released.make PATH/OF/THAT/RELEASE/bin/meeseeks

A later release gets a folder of its own. Everyone in the data is invented.
"""

import json
import random
import re
import shutil
import sqlite3
import sys
import tarfile
import time
from contextlib import closing
from pathlib import Path

import redis

import meeseeks_core as mc
from tests.running.installation import Installation, Visitor, eventually
from tests.running.released.looking import PASSWORD, Api, answers, words_on

FOLDER = Path(__file__).parent
WORK = Path("/tmp/released")  # the shards keep their sockets' paths
DELETED, ERASED = "person299@example.com", "person250@example.com"
KINDS = {"plan": "category", "interests": "tags", "note": "text", "email": "email", "phone": "phone"}

# What each page must go on showing: stored names and figures, not the page's own wording.
PAGES = {
    "/users/": ["mara", "vic", "gone"],
    "/audit/?q=mara": ["Gold in town", "Spring test"],
    "/audit/?q=Partners": ["Partners"],
    "/imports/": ["shop.csv", "orders.csv", "members.csv", "people.csv"],
    "/imports/1/": ["shop.csv", "300"],
    "/d/shop/audiences/": ["Gold in town", "No consent", "mara"],
    "/d/shop/audiences/1/": ["Our best plan"],
    "/d/shop/audiences/1/versions/": ["bronze", "mara"],
    "/d/shop/audiences/1/experiments/": ["Spring test", "Mailed", "Control"],
    "/d/shop/never-export/": ["Unsubscribed", "Do not call", "No consent"],
    "/d/shop/lists/": ["Staff", "Gold in spring"],
    "/d/shop/exports/": ["Gold", "mara"],
    "/d/shop/erase/": ["admin"],
}
PAGES_OF_THE_HOME = {
    "/tokens/": ["nightly sync"],
    "/d/shop/feed/": ["plam", "not JSON at all"],
    "/imports/4/": ["lots"],
    "/shards/": ["shard-1", "shard-2"],
}


def import_files(product):
    draw = random.Random(1)
    people = ["id,plan,city,interests,spend,joined,note,email,phone,consent"] + [
        f"c{n:03},{draw.choice(['gold', 'silver', 'bronze', ''])},{draw.choice(['Oslo', 'Zürich', 'Leeds'])},"
        f"{'|'.join(draw.sample(['golf', 'ski', 'chess', 'tea'], draw.randrange(4)))},"
        f"{draw.randrange(30000) / 100},2025-{draw.randint(1, 12):02}-{draw.randint(1, 28):02},"
        f"{f'Note {n}' if n % 3 else ''},person{n}@example.{'com' if n % 8 else 'org'},"
        f"{f'020 7946 0{n:03}' if n % 2 == 0 else ''},{'yes' if n % 11 else 'no'}"
        for n in range(1, 301)
    ]
    orders = ["id,item,time,price"] + [
        f"c{draw.randint(1, 300):03},{draw.choice(['hat', 'tent', 'stove'])},"
        f"2026-{draw.randint(1, 3):02}-{draw.randint(1, 28):02}T{draw.randint(10, 23)}:30:00Z,"
        f"{draw.randint(-5, 60)}"
        for _ in range(600)
    ]
    members = ["email,tier", "ann@example.com,one", "Bo@example.com,two"]
    for name, lines in {"shop": people, "orders": orders, "members": members}.items():
        (WORK / f"{name}.csv").write_text("\n".join(lines) + "\n")
    kinds = [f"--kind={name}={kind}" for name, kind in KINDS.items()]
    product.output("import", "shop.csv", *kinds, "--country=GB", "--time-zone=Europe/London")
    events = "--events=orders:value=item,time=time,amount=price"
    product.output("import", "orders.csv", "--dataset=shop", "--id=id", events)
    product.output("import", "members.csv", "--id=email", "--id-kind=email", "--kind=tier=category")
    product.output("spec", "change", "consent", "--name=accepts marketing", "--dataset=shop", "--apply")


def upload_a_file(admin):
    """One of its rows is rejected."""
    admin.upload("/imports/new/", b"id,spend\nc010,77.5\nc011,lots\n", dataset="shop")
    admin.post("/imports/4/choose/")
    check = eventually(lambda: re.search(r'name="check" value="(\d+)"', admin.get("/imports/4/")[1]))
    admin.post("/imports/4/apply/", check=check[1])


def add_users(product, admin):
    for name, role in [("mara", "marketer"), ("vic", "viewer"), ("gone", "marketer")]:
        admin.post("/users/", username=name, role=role)
        product.run("password", name, "--ask", input=PASSWORD, check=True)
    admin.post("/users/4/access/", role="marketer")


def make_lists_and_audiences(api):
    unsubscribed = [f"person{n}@example.com" for n in (5, 6, 7, 90, 999)] + [DELETED, ERASED]
    api.call("PUT", "shop/lists/Unsubscribed", entries=unsubscribed, match_on="email")
    api.call(
        "PUT", "shop/lists/Do%20not%20call", entries=["+442079460012", "020 7946 0014"], match_on="phone"
    )
    api.call("PUT", "shop/lists/Staff", entries=["c001", "c002", "c003", "c004"])
    api.call("POST", "shop/lists/Staff/remove", entries=["c002"])
    api.call("POST", "shop/lists/Staff/add", entries=["c020", "c777"])
    api.call("PUT", "shop/lists/Partners", entries=["c009"])
    api.call("DELETE", "shop/lists/Partners")
    gold = {"name": "Gold", "description": "Our best plan"}
    api.call("POST", "shop/audiences", **gold, query="plan in (gold, bronze)")
    api.call("PUT", "shop/audiences/1", **gold, query="plan = gold", version=1)
    for name, query in {
        "Gold in town": 'audience "Gold" and (city = Oslo or orders = hat) and not list "Staff"',
        "No consent": "`accepts marketing` = no",
        "Old": 'audience "Gold in town" or spend > 250',
        "Named": "id in (c250, c251)",
    }.items():
        api.call("POST", "shop/audiences", name=name, query=query)
    api.call("POST", "shop/lists/Gold%20in%20spring/freeze", query='audience "Gold"')


def make_rules_and_a_split(admin, mara):
    for subject in ("list:Unsubscribed", "list:Do not call", "audience:No consent"):
        admin.post("/d/shop/never-export/", subject=subject)
    mara.post("/d/shop/audiences/4/archive/")
    groups = {"group0-name": "Mailed", "group0-percent": 70, "group1-name": "Control", "group1-percent": 30}
    mara.post(
        "/d/shop/audiences/1/experiments/", name="Spring test", seed=3, **groups, **{"group1-holdout": 1}
    )


def change_people(product, admin, api, feed):
    order = ["stove", "2026-04-01T08:00:00Z", 12.5]
    api.call("PATCH", "shop/profiles", profiles=[{"id": "c021", "city": None, "orders": [order]}])
    api.call("PUT", "shop/profiles", profiles=[{"id": "c150", "plan": "silver", "note": "=1+1, “quoted”"}])
    api.call("POST", "shop/delete-profiles", ids=["c200", "c299"])
    updates = [{"op": "update", "profile": {"id": "c300", name: "silver"}} for name in ("plan", "plam")]
    feed.rpush("meeseeks:feed:shop", *map(json.dumps, updates), "not JSON at all")
    eventually(lambda: "not JSON at all" in words_on(admin, "/d/shop/feed/"))
    admin.post("/d/shop/erase/", id="c250")
    eventually(lambda: not product.rows("SELECT 1 FROM jobs_job WHERE finished IS NULL"))


def record_people(product):
    with mc.connect(product.output("shards").split(), "shop") as db:
        [control] = [each.name for each in db.lists if "Control" in each.name]
        rules = 'list "Unsubscribed" or list "Do not call" or `accepts marketing` = no'
        queries = {"gold": "plan = gold", "held back": f'list "{control}"', "exportable": f"not ({rules})"}
        return {name: sorted(db.sample(query, 1000)) for name, query in queries.items()}


def use(product):
    product.up("--no-demo")
    admin = Visitor(product.port).sign_in(PASSWORD)
    feed = redis.Redis.from_url(product.output("feed-url").strip())
    import_files(product)
    upload_a_file(admin)
    add_users(product, admin)
    mara = Visitor(product.port)
    mara.get("/login/")
    mara.post("/login/", username="mara", password=PASSWORD)
    api = Api(product.port, product.output("token", "admin", "--name", "nightly sync"))
    maras = Api(product.port, product.output("token", "mara"))
    make_lists_and_audiences(maras)
    make_rules_and_a_split(admin, mara)
    change_people(product, admin, api, feed)
    maras.export('audience "Gold"', format="parquet", fields=["spend"])
    for_ads = maras.export('audience "Gold in town"', format="google")
    url = maras.export("plan = bronze", fields=["email", "spend", "orders"], k=8, seed=2)["files"][0]["url"]
    stored = {
        "token": api.token,
        "deleted": DELETED,
        "erased": ERASED,
        "export": {"url": url, "text": api.text(url)},
        "ad file": [for_ads["rows"], for_ads["held_back"]],
        "sample": api.call("POST", "shop/sample", query="plan = silver", k=10, seed=1)["ids"],
        "people": record_people(product),
        "answers": answers(api),
        "pages": PAGES,
        "pages of the home": PAGES_OF_THE_HOME,
    }
    product.output("backup", FOLDER / "backup.zip")
    return stored


def leave_a_message_waiting(product):
    """Also drops the workers' records, which name the machine."""
    for process in product.started[0].children():
        if "audience_site" in process.cmdline():
            process.suspend()
    feed = redis.Redis.from_url(product.output("feed-url").strip())
    time.sleep(6)  # for any wait on the list to end
    message = {"op": "update", "profile": {"id": "bo@example.com", "tier": "waiting"}}
    feed.rpush("meeseeks:feed:members", json.dumps(message))
    feed.delete(*feed.keys("rq:worker*"))
    feed.bgrewriteaof()
    eventually(lambda: not feed.info()["aof_rewrite_in_progress"])


def pack(home):
    with closing(sqlite3.connect(home / "site.sqlite3")) as database:
        database.execute("VACUUM")
    with tarfile.open(FOLDER / "home.tar.xz", "w:xz") as archive:
        for path in sorted(home.rglob("*")):
            if path.is_file() and path.name != "secret-key" and path.suffix not in (".log", ".lock"):
                archive.add(path, path.relative_to(home))


if __name__ == "__main__":
    WORK.mkdir()
    product = Installation(WORK, program=sys.argv[1], MEESEEKS_ADMIN_PASSWORD=PASSWORD)
    try:
        stored = use(product)
        leave_a_message_waiting(product)
    finally:
        product.stop()
    pack(product.home)
    (FOLDER / "expected.json").write_text(json.dumps(stored, indent=1, ensure_ascii=False) + "\n")
    shutil.rmtree(WORK)
