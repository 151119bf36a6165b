"""A marketer's day: build an audience, understand it, hold some back, and give the rest to ad platforms."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from playwright.sync_api import expect

from audience_site.audiences import suppression
from audience_site.audiences.lists import changes
from audience_site.exports import running
from tests.site.exporting import column, hashed

EVERYONE = range(600)
STAFF = {f"u{n}" for n in EVERYONE if n % 30 == 0}
OPTED_OUT = {f"u{n}" for n in EVERYONE if n % 7 == 0}
NO_CONSENT = {f"u{n}" for n in EVERYONE if n % 11 == 0}
NO_EMAIL = {f"u{n}" for n in EVERYONE if n % 13 == 0}
LAPSED = {f"u{n}" for n in EVERYONE if n >= 200 and n % 3 != 1}
DEFINITION = 'spend >= 200 and last(orders) more than 90 days ago and not (list "Staff" or list "Opted out")'


def customer(n):
    ordered = datetime.now(UTC) - timedelta(days=5 if n % 3 == 1 else 200)
    return {
        "id": f"u{n}",
        "city": "Oslo" if n % 4 else "Rome",
        "spend": n,
        "orders": [("hat", ordered)],
        "email": None if f"u{n}" in NO_EMAIL else f"U{n}@Example.com",
    }


@pytest.fixture(autouse=True)
def dataset(make_dataset):
    spec = {"city": "category", "spend": "number", "orders": "events", "email": "email"}
    dataset = make_dataset(spec, [customer(n) for n in EVERYONE])
    changes.add(None, dataset, "Opted out", pl.Series(list(OPTED_OUT)))
    changes.add(None, dataset, "No consent", pl.Series(list(NO_CONSENT)))
    return dataset


def downloaded(page, button):
    with page.expect_download() as download:
        button.click()
    return column(download.value.path().read_bytes())


def test_a_days_work(open_page, marketer, dataset, check_accessibility, monkeypatch):
    suppression.mark(None, dataset, changes.find(dataset, "No consent"))
    members = LAPSED - STAFF - OPTED_OUT
    page = open_page(marketer)

    page.goto("/d/people/lists/")
    check_accessibility(page)
    page.get_by_role("link", name="New list").click()
    page.get_by_label("Name").fill("Staff")
    page.get_by_label("Or paste them").fill("\n".join(STAFF))
    check_accessibility(page)
    page.get_by_role("button", name="Save the list").click()
    expect(page.locator("#list-people")).to_have_text(str(len(STAFF)))
    check_accessibility(page)

    page.goto("/d/people/audiences/new/")
    page.get_by_role("button", name="Edit as text").click()
    page.locator("#text").fill(DEFINITION)
    page.locator("#text-dialog").get_by_role("button", name="Apply").click()
    expect(page.locator("#audience-size")).to_have_text(f"{len(members)} people")
    expect(page.locator("#exportable")).to_contain_text(str(len(members - NO_CONSENT)))
    page.locator("#name").fill("Lapsed high spenders")
    page.get_by_role("button", name="Save", exact=True).click()

    page.get_by_role("link", name="Members").click()
    page.get_by_role("link", name="u200", exact=True).click()
    expect(page.locator("#verdict")).to_have_text("In Lapsed high spenders")
    page.locator("#verdict").get_by_role("link").click()

    page.get_by_role("link", name="Experiments").click()
    page.get_by_label("Name of the split").fill("Win-back")
    page.get_by_label("Seed").fill("4")
    page.get_by_role("button", name="Save the split").click()
    holdout = set(dataset.open().split(DEFINITION, {"Campaign": 90, "Holdout": 10}, seed=4)["Holdout"])
    expect(page.get_by_role("row", name="Holdout Held back")).to_contain_text(str(len(holdout)))
    check_accessibility(page)

    reached = members - NO_CONSENT - holdout - NO_EMAIL
    page.get_by_role("link", name="Export the groups").click()
    page.get_by_label("Google Customer Match").check()
    expect(page.locator("#export-held-back")).to_have_text(f"−{len(holdout - NO_CONSENT)}")
    expect(page.locator("#export-rows")).to_have_text(str(len(reached)))
    check_accessibility(page)
    assert sorted(downloaded(page, page.get_by_role("button", name="Export"))) == sorted(hashed(reached))
    check_accessibility(page)

    monkeypatch.setattr(running, "CELLS_AT_ONCE", 10)  # this one goes through a job
    page.get_by_role("link", name="Export it again").click()
    page.get_by_label("Meta custom audience").check()
    assert sorted(downloaded(page, page.get_by_role("button", name="Export"))) == sorted(hashed(reached))
    page.goto("/d/people/exports/")
    expect(page.get_by_role("row", name="Lapsed high spenders")).to_have_count(2)
    expect(page.get_by_text("Ready", exact=True)).to_have_count(2)
    check_accessibility(page)
    page.goto("/d/people/lists/freeze/")
    check_accessibility(page)


def test_the_sample_panel_takes_what_is_on_the_screen(page, dataset, check_accessibility):
    page.goto("/d/people/audiences/new/?q=spend<20")
    panel = page.locator("#sample")
    download = panel.get_by_role("button", name="Download")
    panel.get_by_label("People").fill("5")
    panel.get_by_label("Seed").fill("9")
    assert downloaded(page, download) == dataset.open().sample("spend < 20", 5, seed=9)

    page.route("**/count/", lambda route: None)  # the size never catches up with the next edit
    page.locator("#clauses input[value='20']").fill("3")
    assert sorted(downloaded(page, download)) == ["u0", "u1", "u2"]
    expect(panel).to_contain_text("You asked for 5, but only 3 are available.")
    page.unroute_all(behavior="ignoreErrors")

    panel.get_by_label("People").fill("0")
    download.click()
    expect(panel.get_by_role("alert")).to_contain_text("must be a whole number from 1")


def test_after_back_the_figures_are_for_the_choices_on_the_form(page):
    page.goto("/d/people/exports/new/?q=spend<20")
    page.get_by_label("A random sample").check()
    page.get_by_label("People", exact=True).fill("5")
    downloaded(page, page.get_by_role("button", name="Export"))
    page.go_back()
    expect(page.get_by_label("A random sample")).to_be_checked()
    expect(page.locator("#export-rows")).to_have_text("5")


def test_an_unsaved_audience_is_exported_with_chosen_columns(page):
    page.goto("/d/people/audiences/new/?q=spend=4")
    page.get_by_role("button", name="Export").click()
    page.get_by_label("city").check()
    page.get_by_role("checkbox", name="email", checked=True).uncheck()
    with page.expect_download() as download:
        page.get_by_role("button", name="Export").click()
    assert download.value.path().read_bytes() == b"\xef\xbb\xbfid,city\r\nu4,Rome\r\n"


def test_an_admin_marks_a_list_and_confirms_taking_someone_off(page, check_accessibility):
    page.goto("/d/people/never-export/")
    page.get_by_label("List or audience").fill("opted o")
    page.get_by_role("option", name="Opted out").click()
    page.get_by_role("button", name="Never export them").click()
    check_accessibility(page)
    assert set(downloaded(page, page.get_by_role("button", name="Meta"))) == hashed(OPTED_OUT - NO_EMAIL)

    page.goto("/d/people/never-export/")
    page.get_by_role("link", name="Opted out").click()
    page.get_by_label("Remove these").check()
    page.get_by_label("A file").set_input_files(
        {"name": "back.csv", "mimeType": "text/csv", "buffer": b"id\nu7\nu8\n"}
    )
    page.get_by_role("button", name="Apply").click()
    page.get_by_label("Yes, take 1 off").check()
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#list-people")).to_have_text(str(len(OPTED_OUT) - 1))


def test_a_token_from_the_page_works_and_the_documentation_is_offline(page, check_accessibility):
    page.goto("/tokens/")
    page.get_by_label("What is it for?").fill("Dashboard")
    page.get_by_role("button", name="Make a token").click()
    headers = {"Authorization": f"Bearer {page.locator('#secret').inner_text()}"}
    reply = page.request.post("/api/datasets/people/count", data={"query": "spend < 20"}, headers=headers)
    assert reply.json() == {"count": 20}
    check_accessibility(page)
    page.get_by_role("link", name="API documentation").click()
    page.get_by_text("Sample", exact=True).click()
    expect(page.get_by_text("K people at random, in random order.")).to_be_visible()
