"""Every way out takes `stratify` and `one_per`, after people have been left out."""

from collections import Counter

import pytest

from audience_site.exports.models import Export
from tests.site.exporting import OPTED_OUT, column
from tests.site.exporting import shop as shop


@pytest.fixture
def homes(shop):
    """Pairs of people, and ten of the pairs have one who opted out."""
    db = shop.open()
    db.add_fields({"home": "text"})
    db.update_many({"id": f"u{n}", "home": f"h{n % 30}"} for n in range(60))
    return shop


def test_a_household_is_reached_through_whoever_may_go_out(homes, command, tmp_path):
    command("export", "everyone", "--one-per", "home", "--seed", 4, "-o", tmp_path / "out.csv")
    ids = column((tmp_path / "out.csv").read_bytes())
    assert sorted(int(id[1:]) % 30 for id in ids) == list(range(30))
    assert not OPTED_OUT & set(ids)
    assert column(command("sample", "everyone", "-k", 99, "--one-per", "home", "--seed", 4)) == ids


def test_the_export_form_stratifies_and_says_so(homes, as_marketer):
    data = {"who": "sample", "k": 10, "stratify": "city"}
    data["definition"] = as_marketer.get("/d/people/exports/new/").context["definition"]
    page = as_marketer.get(as_marketer.post("/d/people/exports/create/", data)["HX-Redirect"])
    assert "10 at random, in proportion by city" in page.text
    ids = column(as_marketer.get(f"{Export.objects.get().get_absolute_url()}files/0/"))
    assert Counter(int(id[1:]) < 40 for id in ids) == {True: 6, False: 4}


def test_the_api_takes_both_and_says_what_it_cannot_do(homes, client, command, marketer):
    headers = {"Authorization": f"Bearer {command('token', 'marketer').strip()}"}

    def post(route, **body):
        return client.post(f"/api/datasets/people/{route}", body, "application/json", headers=headers)

    assert len(post("sample", query="everyone", k=99, one_per="home", stratify="city").json()["ids"]) == 30
    assert post("exports", query="everyone", one_per="home").json()["rows"] == 30
    assert "Only a sample" in post("exports", query="everyone", stratify="city").text
