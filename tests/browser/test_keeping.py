import pytest
from playwright.sync_api import expect

from tests.faults import timings


@pytest.fixture
def people(make_dataset, monkeypatch, page):
    timings.shorten(monkeypatch.setattr, slack=10)
    page.on("dialog", lambda dialog: dialog.accept())
    return make_dataset({"city": "category"}, [{"id": f"u{n}", "city": "Oslo"} for n in range(5)])


def test_an_admin_erases_a_person(page, people, check_accessibility):
    people.open().save_list("Opted out", ["u1"])
    page.goto("/d/people/erase/")
    page.get_by_label("Their ID").fill("u9")
    page.get_by_role("button", name="Find").click()
    expect(page.get_by_text("Check the spelling")).to_be_visible()
    page.get_by_label("Their ID").fill("u1")
    page.get_by_role("button", name="Find").click()
    expect(page.get_by_text("Oslo")).to_be_visible()
    check_accessibility(page)
    page.get_by_role("button", name="Erase this person").click()
    expect(page.get_by_text("gone from the shards")).to_be_visible(timeout=30_000)
    assert people.open().count() == 4
    check_accessibility(page)


def test_an_admin_is_refused_a_wrong_address_and_removes_a_shard(page, people, urls, check_accessibility):
    page.goto("/shards/")
    page.get_by_role("button", name="Change address").first.click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("New address").fill(urls[2])
    dialog.get_by_role("button", name="Change").click()
    expect(dialog).to_contain_text("is blank")
    check_accessibility(page)
    dialog.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Remove").click()
    expect(page.get_by_text("It can be shut down")).to_be_visible(timeout=30_000)
    expect(page.get_by_text("Healthy")).to_have_count(1)
