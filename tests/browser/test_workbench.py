"""Templates, computed fields, cards and the list of audiences, on a small demo."""

import pytest
from playwright.sync_api import expect

from audience_site.demo.loader import load_demo


@pytest.fixture
def demo():
    return load_demo(1_000)


def test_a_template_and_a_cell_of_the_grid_open_with_the_size_they_showed(page, demo, check_accessibility):
    size = page.locator("#audience-size .figure")
    page.goto("/d/demo/audiences/new/")
    card = page.get_by_role("link", name="Abandoned cart")
    shown = card.locator(".size").text_content().split()[0]
    card.click()
    expect(size).to_have_text(shown)
    expect(page.get_by_label("Name", exact=True)).to_have_value("Abandoned cart")

    page.goto("/d/demo/audiences/rfm/")
    check_accessibility(page)
    cell = page.get_by_title("3 to 4 times, 31 to 90 days ago")
    shown = cell.locator("b").text_content().split()[0]
    cell.click()
    expect(size).to_have_text(shown)


def test_a_computed_field_is_made_from_menus_and_its_card_pinned(
    open_page, marketer, demo, check_accessibility
):
    page = open_page(marketer)
    page.goto("/d/demo/audiences/computed/new/")
    page.get_by_label("Name").fill("App spend")
    page.get_by_label("Counting").select_option("channel")
    page.get_by_role("checkbox", name="app").check()
    expect(page.locator(".stats dd").first).to_have_text(
        str(demo.open().count("orders where (channel = app)"))
    )
    check_accessibility(page)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("cell", name="Total amount of orders where channel is app")).to_be_visible()

    page.goto(demo.audiences.get(name="Gadget lovers").get_absolute_url() + "insights/")
    page.get_by_role("button", name="Pin App spend").click()
    expect(page.locator(".chart-head h3").first).to_have_text("App spend")
    page.get_by_role("button", name="Hide App spend").click()
    expect(page.get_by_role("button", name="Show App spend")).to_be_focused()
    page.get_by_label("Break down by").select_option("channel")
    expect(page.get_by_role("rowheader", name="store")).to_be_visible()


def test_audiences_are_starred_tagged_and_archived_from_the_list(page, demo, check_accessibility):
    page.goto("/d/demo/audiences/")
    star = page.get_by_role("button", name="Favourite: Winter sports")
    star.click()
    expect(star).to_have_attribute("aria-pressed", "true")
    page.get_by_label("Search audiences").fill("skiing")
    expect(page.locator(".audiences tbody tr")).to_have_count(1)
    page.get_by_label("Choose all on this page").check()
    check_accessibility(page)
    page.get_by_label("Tag to add").fill("Q1")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Q1 1").click()
    page.get_by_label("Choose Winter sports").check()
    page.locator("#bulk").get_by_role("button", name="Archive").click()
    expect(page.get_by_text("Archived 1 audience.")).to_be_visible()
    assert demo.audiences.get(archived=True).tags == ["Interests", "Q1"]
