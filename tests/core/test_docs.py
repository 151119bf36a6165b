"""The examples in the guides to the library, to queries and to the feed."""

import doctest
import re
from pathlib import Path

import pytest

import meeseeks_core as mc

DOCS = Path(__file__).parents[2] / "docs"
SPEC = dict.fromkeys(["gender", "age", "country", "plan", "zip", "Home town"], "category")
SPEC |= {"interests": "tags", "spend": "number", "joined": "date", "orders": "events", "keywords": "events"}
SPEC |= {
    "email": "email",
    "phone": "phone",
    "note": "text",
    "home": "location",
    "views": "events",
    "carts": "events",
}
SPEC["orders"] = {
    "kind": "events",
    "properties": {"category": "category", "channel": "category", "price": "number"},
}


def lines_of_blocks(page, language):
    blocks = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    return [line for block in blocks for line in block.splitlines()]


@pytest.mark.parametrize("page", ["library.md", "queries.md", "feed.md"])
def test_the_python_examples_give_what_is_shown(urls, page):
    given = {"urls": urls[:2], "url": urls[2]}
    results = doctest.testfile(str(DOCS / page), module_relative=False, globs=given, encoding="utf-8")
    assert results.attempted > 0
    assert results.failed == 0


def test_the_example_queries_run(connect):
    db = connect(SPEC)
    db.index({"id": "u1"})
    db.save_list("opted out", [])
    conditions = (
        (DOCS / "queries.md").read_text().partition("## Conditions")[2].partition("## What matches")[0]
    )
    in_tables = [
        text for row in re.findall(r"^\|.*", conditions, re.M) for text in re.findall("`(.*?)`", row)
    ]
    examples = in_tables + lines_of_blocks("queries.md", "query")
    assert len(examples) > 50
    for text in examples:
        query = mc.as_query(text)
        if not isinstance(query, mc.InAudience):
            assert db.count(query) + db.count(~query) == 1


def test_the_example_messages_apply(connect, urls):
    db = connect(SPEC)
    db.index_many([{"id": "u2"}, {"id": "u4"}])
    db.save_list("opted out", [])
    db.save_list("staff", ["u4"])
    with mc.Feed(db, urls[2]) as feed, mc.Queues(urls[2]) as queues:
        queues.push(feed.key, *lines_of_blocks("feed.md", "json"))
        feed.apply_batch()
        assert feed.dead_letters() == []
    queries = [None, "plan = gold and orders = hat total = 19.99", 'list "opted out"', "list staff"]
    assert db.count_many(queries) == [2, 1, 1, 0]
