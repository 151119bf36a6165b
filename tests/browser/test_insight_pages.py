"""Insights, members, people, comparing and the Data pages, on a small demo."""

import re

import pytest
from playwright.sync_api import expect

from audience_site.demo.loader import load_demo


@pytest.fixture
def demo():
    return load_demo(3_000)


def expect_size(page, count):
    expect(page.locator("#audience-size .figure")).to_have_text(f"{count:,}")


def test_a_bar_beside_the_builder_adds_its_clause(page, demo):
    db = demo.open()
    page.goto("/d/demo/audiences/new/?q=plan = gold")
    page.locator("#insights .values").get_by_role("button", name="25-34").click()
    expect_size(page, db.count("plan = gold and age = 25-34"))
    expect(page.locator("#insights .values").get_by_role("button", name="25-34")).to_contain_text("100%")

    column = page.locator("#insights .chart-box", has_text="Spend").locator(".column").first
    clause = column.get_attribute("data-add-clause")
    column.press("Enter")
    expect_size(page, db.count(f"plan = gold and age = 25-34 and {clause}"))
    expect(page.locator("#insights :focus")).to_contain_text("100%")


def test_insights_never_hold_up_the_size_and_a_failure_replaces_them(page, demo):
    db, held = demo.open(), []
    page.expected_errors.append("503")
    page.goto("/d/demo/audiences/new/?q=plan = gold")
    bar = page.locator("#insights .values").get_by_role("button", name="25-34")
    bar.wait_for()
    page.route("**/insights/", lambda route: held.append(route))
    with page.expect_request("**/insights/"):
        bar.click()
    expect_size(page, db.count("plan = gold and age = 25-34"))

    # A newer edit's insights wait their turn, so the last word is always theirs.
    page.locator("#insights .values").get_by_role("button", name="female").click()
    expect_size(page, db.count("plan = gold and age = 25-34 and gender = female"))
    page.wait_for_timeout(400)
    assert len(held) == 1
    with page.expect_request("**/insights/") as newer:
        held[0].continue_()
    assert "female" in newer.value.post_data
    expect(bar).to_contain_text("100%")

    held[1].fulfill(status=503, body='<p role="alert">A shard is down.</p>')
    expect(page.locator("#insights-trouble")).to_contain_text("A shard is down.")
    expect(bar).to_have_count(0)
    page.unroute("**/insights/")
    page.locator("#insights-trouble").get_by_role("button", name="Reload the insights").click()
    expect(bar).to_contain_text("100%")
    expect(page.locator("#insights-trouble")).to_be_hidden()


def test_from_an_audience_to_why_one_member_is_in_it(open_page, marketer, demo, check_accessibility):
    page = open_page(marketer)
    page.goto(demo.audiences.get(name="Lapsed high spenders").get_absolute_url())
    page.get_by_role("link", name="Insights").click()
    expect(page.get_by_role("heading", name="Spend", exact=True)).to_be_visible()
    check_accessibility(page)

    page.get_by_role("link", name="Members").click()
    page.get_by_role("button", name="Choose columns").click()
    page.get_by_label("orders").check()
    page.get_by_role("button", name="Show").click()
    expect(page.get_by_role("columnheader", name="Orders")).to_be_visible()
    check_accessibility(page)

    page.locator(".members td a").first.click()
    expect(page.locator("#verdict")).to_have_text("In Lapsed high spenders")
    check_accessibility(page)
    page.get_by_label("Audience to explain").fill("iphone")
    page.get_by_role("option", name="Young iPhone shoppers").click()
    page.get_by_role("button", name="Explain").click()
    expect(page.locator("#verdict")).to_have_text("Not in Young iPhone shoppers")


def test_a_viewer_compares_and_opens_a_region_of_the_picture(open_page, viewer, demo, check_accessibility):
    page = open_page(viewer)
    page.goto("/d/demo/compare/")
    for letter, name in zip("ABC", ["High spenders", "Gadget lovers", "Winter sports"], strict=True):
        page.get_by_label(f"Audience {letter}").fill(name[:6].lower())
        page.keyboard.press("Enter")
    page.get_by_role("button", name="Compare").click()
    figure = page.locator(".venn text:not(.name)").nth(3)  # A and B
    shown, box = figure.text_content(), figure.bounding_box()
    check_accessibility(page)
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(page.locator("#audience-size .figure")).to_have_text(shown)
    expect(page.locator("#sentence")).to_contain_text(
        re.compile("High spenders.*Gadget lovers.*Winter sports")
    )


def test_an_admin_reviews_and_applies_a_retype(page, demo, check_accessibility):
    page.goto("/")
    expect(page.get_by_role("link", name="Explore the demo")).to_be_visible()
    page.get_by_role("link", name="Data", exact=True).click()
    page.get_by_role("link", name="Fields of demo").click()
    check_accessibility(page)
    page.get_by_role("link", name="postcode", exact=True).click()
    expect(page.get_by_label("Days to keep events")).to_be_hidden()
    page.get_by_label("Kind").select_option("number")
    page.get_by_label("In ad files").select_option("")
    check_accessibility(page)
    page.get_by_role("button", name="Review the change").click()
    expect(page.get_by_role("columnheader", name="Would not convert")).to_be_visible()
    check_accessibility(page)

    page.get_by_role("button", name="Back to the draft").click()
    expect(page.get_by_label("Personal")).to_be_checked()
    page.get_by_role("button", name="Review the change").click()
    page.get_by_label("Clear the values that do not convert").check()
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_text("The change is applied.")).to_be_visible()
    postcode = demo.open().spec.field("postcode")
    assert (postcode.kind, postcode.personal, postcode.role) == ("number", True, None)


def test_the_small_pages_are_accessible(page, make_dataset, check_accessibility):
    make_dataset({"plan": "category"}, [{"id": "a", "plan": "gold"}], name="demo")
    for url in ("/", "/data/", "/data/demo/delete/", "/d/demo/people/", "/d/demo/compare/"):
        page.goto(url)
        check_accessibility(page)
