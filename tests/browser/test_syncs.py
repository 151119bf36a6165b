from playwright.sync_api import expect

from tests.site.exporting import NO_EMAIL, OPTED_OUT, OSLO, save
from tests.site.exporting import shop as shop
from tests.stand_ins import KEY, Klaviyo


def test_an_admin_connects_a_mail_tool_and_a_marketer_keeps_an_audience_in_it(
    page, open_page, marketer, shop, check_accessibility
):
    audience = save(shop, "Oslo", "city = Oslo")
    with Klaviyo() as klaviyo:
        page.goto("/destinations/")
        page.get_by_role("link", name="Klaviyo").click()
        expect(page.get_by_text("No real account has been tried")).to_be_visible()
        page.get_by_label("API address").fill(klaviyo.url)
        for key, outcome in (("wrong", "Incorrect authentication"), (KEY, "the connection works")):
            page.get_by_label("Private API key").fill(key)
            page.get_by_role("button", name="Save and test connection").click()
            expect(page.get_by_text(outcome)).to_be_visible()
        check_accessibility(page)

        page = open_page(marketer)
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(audience.get_absolute_url())
        page.get_by_label("This audience").get_by_role("link", name="Syncs").click()
        page.get_by_role("link", name="Klaviyo").click()
        page.get_by_label("List ID").fill(klaviyo.target)
        page.get_by_label("When it runs").select_option("other")
        page.get_by_label("Schedule").fill("30 7 * * 1-5")
        check_accessibility(page)
        page.get_by_role("button", name="See what would be sent").click()
        expect(page.locator("#would-send")).to_have_text("25")
        page.go_back()
        page.get_by_label("When it runs").select_option(label="Every hour")
        page.get_by_role("button", name="See what would be sent").click()
        expect(page.locator("#would-send")).to_have_text("25")
        assert shop.syncs.get().cron == "0 * * * *"
        check_accessibility(page)
        assert klaviyo.members == set()
        page.get_by_role("button", name="Start syncing").dblclick()
        expect(page.locator("h1")).to_contain_text("Synced")
        assert klaviyo.members == {f"{id}@example.com" for id in OSLO - OPTED_OUT - NO_EMAIL}

        shop.open().update_many([{"id": f"u{n}", "city": "Rome"} for n in range(10, 30)])
        page.get_by_role("button", name="Run now").click()
        expect(page.locator("h1")).to_contain_text("Needs a decision")
        page.get_by_role("button", name="Run anyway").click()
        expect(page.locator("h1")).to_contain_text("Synced")
        assert len(klaviyo.members) == 5

        page.get_by_label("More").click()
        page.get_by_role("button", name="Remove its people").click()
        expect(page.get_by_text("No syncs yet")).to_be_visible()
        assert klaviyo.members == set()
