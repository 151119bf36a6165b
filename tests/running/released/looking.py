"""Looks at an installation as its users do, so that the same questions can be put to any version."""

import csv
import html
import json
import re

from tests.running.installation import Visitor, eventually

PASSWORD = "only-for-this-fixture"
QUERIES = [
    "everyone",
    "plan = gold",
    "plan is not set",
    "city starts with O or city contains ü",
    "interests has all (golf, ski)",
    "interests has none (chess)",
    "spend between 20 and 150.5",
    "joined between 2025-03-01 and 2025-06-30",
    "note is set",
    'email contains "@example.org"',
    "email = person7@example.com",
    'phone = "020 7946 0012"',
    "phone is valid",
    "id in (c001, c002, c200, c299)",
    "orders = hat between 2026-01-01 and 2026-02-15",
    "orders is set at least 3 times",
    "orders is set total > 60",
    "last(orders) before 2026-02-01",
    "split(7) between 0 and 0.3",
    'list "Staff"',
    'list "Unsubscribed"',
    'list "Do not call"',
    'list "Gold in spring"',
    'audience "Gold in town" and not audience "No consent"',
]


class Api:
    def __init__(self, port, token):
        self.visitor, self.token = Visitor(port), token.strip()

    def text(self, url, method="GET", **body):
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        status, text = self.visitor.get(url, json.dumps(body).encode() if body else None, method, **headers)
        assert status < 300, (url, status, text)
        return text

    def call(self, method, path, **body):
        return json.loads(self.text(f"/api/datasets/{path}", method, **body) or "null")

    def count(self, query, dataset="shop"):
        return self.call("POST", f"{dataset}/count", query=query)["count"]

    def export(self, query, **options):
        path = f"shop/exports/{self.call('POST', 'shop/exports', query=query, **options)['id']}"
        eventually(lambda: self.call("GET", path)["status"] != "working")
        return self.call("GET", path)

    def exported(self, query):
        """The IDs in every file but a holdout's own."""
        files = [file for file in self.export(query)["files"] if file["group"] != "Control"]
        return {row[0] for file in files for row in csv.reader(self.text(file["url"]).splitlines()[1:])}


def answers(api):
    audiences = [
        api.call("GET", f"shop/audiences/{each['id']}") for each in api.call("GET", "shop/audiences")
    ]
    exports = api.call("GET", "shop/exports")
    return {
        "shop": api.call("GET", "shop"),
        "counts": {query: api.count(query) for query in QUERIES},
        "profiles": [
            api.call("GET", f"shop/profiles/{id}") for id in ("c001", "c010", "c021", "c150", "c300")
        ],
        "member": api.call("GET", "members/profiles/ANN@example.com"),
        "lists": {each["name"]: each for each in api.call("GET", "shop/lists")},
        "audiences": {
            each["name"]: only(each, "id description version archived size text splits") for each in audiences
        },
        "exports": [only(each, "id title format k seed size suppressed held_back rows") for each in exports],
    }


def only(record, keys):
    return {key: record[key] for key in keys.split()}


def words_on(visitor, path):
    status, page = visitor.get(path)
    assert status == 200, (path, status)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())
