from playwright.sync_api import expect

from audience_site.datasets.models import Dataset
from tests import databases


def test_an_admin_connects_a_database_and_later_rows_follow(page, check_accessibility):
    with databases.sqlite() as shop:
        shop.run("CREATE TABLE customers (id, city, changed)")
        shop.run("INSERT INTO customers VALUES ('u1', 'Oslo', '2026-01-01'), ('u2', 'Rome', '2026-01-02')")
        page.goto("/sources/")
        page.get_by_role("link", name="Add a source").click()
        page.get_by_label("Name", exact=True).fill("Customers")
        page.get_by_label("Address").fill(shop.url)
        page.get_by_label("Query").fill("SELECT * FROM clients")
        page.get_by_role("button", name="Test connection").click()
        expect(page.get_by_role("alert").filter(has_text="no such table: clients")).to_be_visible()
        page.get_by_label("Query").fill("SELECT * FROM customers")
        page.get_by_label("Column that shows what is new").fill("changed")
        page.get_by_role("button", name="Test connection").click()
        expect(page.get_by_role("cell", name="Rome")).to_be_visible()
        check_accessibility(page)
        page.get_by_role("button", name="Continue").click()

        expect(page.get_by_role("heading", name="The first rows")).to_be_visible()
        page.get_by_role("button", name="Continue").click()
        page.get_by_role("button", name="Import", exact=True).click()
        expect(page.get_by_role("heading", name="Imported: 2 people created")).to_be_visible()

        shop.run("INSERT INTO customers VALUES ('u3', 'Oslo', '2026-01-03')")
        page.goto("/d/Customers/audiences/")
        page.locator(".freshness").get_by_role("link", name="Customers").click()
        page.get_by_role("button", name="Run now").click()
        expect(page.get_by_role("row")).to_have_count(3)
        check_accessibility(page)
    assert Dataset.objects.get().open().count("city = Oslo") == 2

    page.goto("/d/Customers/tracking/")
    page.get_by_role("button", name="Make a key for a web page").click()
    message = {"writeKey": page.locator("#secret").inner_text(), "userId": "u1", "traits": {"plan": "gold"}}
    assert page.request.post("/v1/identify", data=message).ok
    page.goto("/d/Customers/tracking/")
    check_accessibility(page)
    page.get_by_role("button", name="Add plan").click()
    expect(page.get_by_text("“plan” is kept from now on.")).to_be_visible()
