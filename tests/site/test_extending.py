"""A new field kind or export format is a class and its line in a registry. The site then offers it."""

import csv
import io
import json
import re
from pathlib import Path
from typing import get_args

import polars as pl
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

import meeseeks_core as mc
from audience_site.api import tokens
from audience_site.audiences import operators
from audience_site.exports.models import Export
from audience_site.imports.models import Import
from meeseeks_core.fields.category import Category
from meeseeks_core.fields.email import Email
from meeseeks_core.fields.number import Number, read_numbers
from meeseeks_core.fields.tags import Tags
from tests.builder_form import Builder
from tests.site.exporting import OPTED_OUT, OSLO, save
from tests.site.exporting import shop as shop


class Stars(Number):
    name = "stars"
    description = "a rating, written as ***"
    ops = frozenset({">=", "<", "in", "set"})

    def read(self, cells, context):
        return read_numbers(cells.str.count_matches(r"\*") if cells.dtype == pl.String else cells)


class Labels(Tags):
    name = "labels"


class Handle(Email):
    name = "handle"
    telltale = "#"


class Lines(mc.Format):
    name, extension = "lines", "txt"
    label, description = "Bare lines", "Cells with a space between them."

    def write(self, frames, spec, file):
        for frame in frames:
            frame.write_csv(file, include_header=False, separator=" ")
        return 0


@pytest.fixture
def rated(monkeypatch, as_admin, make_dataset, run_jobs):
    """One field is added on the spec's page, and two by the import that fills all three."""
    for kind in (Stars(), Labels(), Handle()):
        monkeypatch.setitem(mc.KINDS, kind.name, kind)
    dataset = make_dataset({})
    assert "Stars: a rating, written as ***" in as_admin.get("/data/people/new-field/").text
    as_admin.post("/data/people/new-field/", {"name": "rating", "kind": "stars", "do": "apply"})
    run_jobs()
    file = SimpleUploadedFile(
        "rated.csv", b"id,rating,likes,nick\na,*,golf,#al\nb,***,ski,#bo\nc,*****,ski,#cy\n"
    )
    page = as_admin.post("/imports/new/", {"file": file, "dataset": "people"}, follow=True)
    assert "Stars, as stored" in page.text
    assert '<option value="labels">' in page.text
    url = Import.objects.get().get_absolute_url()
    kinds = {"heading": ["id", "rating", "likes", "nick"], "kind-2": "labels", "kind-3": "handle"}
    as_admin.post(f"{url}choose/", kinds)
    run_jobs()
    as_admin.post(f"{url}apply/", {"check": Import.objects.get().job_id})
    run_jobs()
    assert [each.kind for each in dataset.open().spec.fields] == ["stars", "labels", "handle"]
    return dataset


def exported(client, text, **form):
    client.post("/d/people/exports/create/", {"definition": json.dumps(mc.as_query(text).to_json()), **form})
    return client.get(f"{Export.objects.first().get_absolute_url()}files/0/")


def test_new_kinds_work_throughout_the_site(rated, as_admin):
    rating, likes, _ = (row[0] for row in as_admin.get("/data/people/").context["rows"])
    assert (rating.span, likes.values) == ("1 to 5", [("ski", 2), ("golf", 1)])

    builder = Builder(as_admin, rated).do(["add", "include", f"field:{rating.field.id}"])
    offered = re.findall(r">([^<>]+)</option>", builder.rows[0].controls[0].options)
    assert offered[:3] == ["is at least", "is less than", "is exactly"]
    builder.set("c1.test.number", "3").do(["add", "include", f"field:{likes.field.id}", "ski"])
    assert (builder.size, builder["sentence"]) == (
        2,
        "People whose rating is at least 3 and who have ski in likes.",
    )

    charts = as_admin.post("/d/people/insights/", {"query": json.dumps(mc.everyone().to_json())}).context[
        "charts"
    ]
    drawn = {chart.card.title: [bar.count for bar in chart.bars if bar.count] for chart in charts}
    assert drawn == {"rating": [1, 1, 1], "likes": [2, 1]}

    assert as_admin.get("/d/people/people/", {"id": "#BO"}).context["person"].id == "b"
    as_admin.post("/d/people/lists/new/", {"name": "Strangers", "pasted": "#xi\n#yo\n"})
    assert rated.open().lists[0].match_on == "nick"

    text = exported(as_admin, "rating >= 4", fields=["rating", "likes"]).getvalue().decode("utf-8-sig")
    [row] = csv.DictReader(io.StringIO(text))
    assert (row["id"], float(row["rating"]), row["likes"]) == ("c", 5, "ski")


@pytest.mark.parametrize("holds", ["text", "number", "date"])
def test_the_builder_has_words_for_whatever_tests_a_kind_takes(holds):
    for op in get_args(mc.Op):
        kind = type("Odd", (Category,), {"holds": holds, "ops": frozenset({op})})()
        assert {each.op for each in operators.menu_for(kind)} == {op}


def test_the_site_compares_no_field_with_the_name_of_a_kind():
    names = "|".join(mc.KINDS)
    comparison = re.compile(rf'(?<!id_)kind (==|!=|in|not in) \(?"({names})"')
    root = Path(__file__).parents[2]
    site = [*root.glob("audience_site/**/*.py"), *root.glob("templates/**/*.html")]
    assert [path.name for path in site if comparison.search(path.read_text())] == []


def test_a_new_format_works_in_the_site_the_api_and_the_command(
    shop, as_admin, admin, command, monkeypatch, tmp_path
):
    monkeypatch.setitem(mc.FORMATS, "lines", Lines())
    expected = {f"{id} Oslo" for id in OSLO - OPTED_OUT}
    assert (
        "Bare lines"
        in as_admin.get(f"/d/people/exports/new/?audience={save(shop, 'Oslo', 'city = Oslo').pk}").text
    )
    file = exported(as_admin, "city = Oslo", format="lines", fields="city")
    assert file["Content-Disposition"].endswith('.txt"')
    assert set(file.getvalue().decode().splitlines()) == expected

    headers = {"Authorization": f"Bearer {tokens.issue(None, admin, 'Test', 'admin')}"}
    order = {"query": "city = Oslo", "format": "lines", "fields": ["city"]}
    reply = as_admin.post("/api/datasets/people/exports", order, "application/json", headers=headers)
    file = as_admin.get(reply.json()["files"][0]["url"], headers=headers)
    assert set(file.getvalue().decode().splitlines()) == expected

    path = command("export", "city = Oslo", "--format", "lines", "--field", "city", "-o", tmp_path)
    assert set(Path(path.strip()).read_text().splitlines()) == expected
