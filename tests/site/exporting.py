"""A small shop, shared by the tests of exports, lists and the API."""

import csv
import hashlib
import io

import polars as pl
import pytest

import meeseeks_core as mc
from audience_site.audiences import saving, suppression
from audience_site.audiences.lists import changes
from audience_site.audiences.models import Audience

SPEC = {"city": "category", "consent": "category", "spend": "number", "email": "email"}
OSLO = {f"u{n}" for n in range(40)}
OPTED_OUT = {f"u{n}" for n in range(10)}
NO_EMAIL = {f"u{n}" for n in range(35, 40)}


def person(n):
    email = None if f"u{n}" in NO_EMAIL else f"u{n}@example.com"
    city = "Oslo" if f"u{n}" in OSLO else "Rome"
    return {"id": f"u{n}", "city": city, "consent": "no" if n == 59 else "yes", "spend": n, "email": email}


@pytest.fixture
def shop(make_dataset):
    """Sixty people, 40 of them in Oslo. The first 10 of those are on a never-export list, by email."""
    dataset = make_dataset(SPEC, [person(n) for n in range(60)])
    emails = pl.Series([f"{id}@example.com" for id in OPTED_OUT])
    suppression.mark(None, dataset, changes.add(None, dataset, "Opted out", emails).list)
    return dataset


def save(dataset, name, text):
    return saving.save(Audience(dataset=dataset, name=name), mc.Query.parse(text), None)


def column(content):
    if not isinstance(content, bytes | str):
        content = b"".join(content.streaming_content)
    text = content.decode("utf-8-sig") if isinstance(content, bytes) else content
    return [row[0] for row in csv.reader(io.StringIO(text, newline=""))][1:]


def hashed(ids):
    return {hashlib.sha256(f"{id}@example.com".encode()).hexdigest() for id in ids}
