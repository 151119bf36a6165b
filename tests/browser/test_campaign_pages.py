"""Results, priorities and history, as a marketer uses them."""

import pytest
from playwright.sync_api import expect

import meeseeks_core as mc
from audience_site.audiences import resolve, saving
from audience_site.demo.loader import load_demo


@pytest.fixture
def demo():
    return load_demo(3_000)


def test_from_a_split_to_its_results_and_history(page, demo, check_accessibility):
    audience = resolve.find(demo, "High spenders")
    page.goto(f"{audience.get_absolute_url()}experiments/")
    expect(page.locator("#power")).to_contain_text("could detect a lift")
    page.get_by_label("Percent in group 1", exact=True).fill("50")
    expect(page.locator("#power")).to_contain_text("add up to 60%")
    page.get_by_label("Percent in group 2").fill("50")
    page.get_by_label("Name of the split").fill("Spring")
    page.get_by_role("button", name="Save the split").click()
    expect(page.get_by_role("row", name="orders: past total")).to_be_visible()
    page.get_by_role("link", name="Results").click()
    expect(page.locator("#verdict")).to_contain_text("Too early to tell")
    page.get_by_label("Which events").fill("channel = app")
    page.get_by_role("button", name="Save the goal").click()
    expect(page.get_by_label("Which events")).to_have_value("channel = app")
    check_accessibility(page)

    page.goto(f"{audience.get_absolute_url()}history/")
    page.get_by_role("button", name="Track this audience").click()
    expect(page.get_by_text("Last recorded")).to_be_visible()
    saving.save(audience, mc.as_query("spend between 600 and 3000"), None)
    page.get_by_role("button", name="Record now").click()
    left = str(demo.open().count("spend > 3000"))
    expect(page.get_by_role("row", name="High spenders")).to_contain_text(left)
    check_accessibility(page)
    page.locator(".stats a").last.click()
    expect(page.locator("#audience-size .figure")).to_have_text(left)


def test_levels_move_by_mouse_and_by_keyboard(page, demo, check_accessibility):
    def expect_order(version, *names):
        expect(page.locator("[name=version]")).to_have_value(str(version))
        expect(page.locator(".ranking tbody th")).to_have_text(list(names))

    lapsed, ready, gadgets, winter = (
        "Lapsed high spenders",
        "Ready to upgrade",
        "Gadget lovers",
        "Winter sports",
    )
    page.goto("/d/demo/campaigns/")
    check_accessibility(page)
    page.get_by_role("link", name="This week").click()
    page.get_by_label(f"Move {gadgets}", exact=True).press("ArrowUp")
    expect_order(2, lapsed, gadgets, ready)
    page.keyboard.press("ArrowUp")
    expect_order(3, gadgets, lapsed, ready)
    page.get_by_label(f"Move {ready}", exact=True).drag_to(page.get_by_label(f"Move {gadgets}", exact=True))
    expect_order(4, ready, gadgets, lapsed)
    page.get_by_role("combobox", name="Audience to add").fill("wint")
    page.get_by_role("option", name=winter).click()
    page.get_by_role("button", name="Add", exact=True).click()
    expect_order(5, ready, gadgets, lapsed, winter)
    check_accessibility(page)
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_label(f"Remove {gadgets}").click()
    expect_order(6, ready, lapsed, winter)
