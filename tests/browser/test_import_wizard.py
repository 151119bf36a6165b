import threading

from playwright.sync_api import expect

from audience_site.accounts import once
from audience_site.audiences import rules
from audience_site.datasets.models import Dataset
from tests.core.test_presets import SHOPIFY

CUSTOMERS = """Customers, March

Customer no;Name;Email;Postcode;Spend;Joined;Interests
C1;Ada Byron;ada@example.com;00420;1.234,50;01/02/2026;golf/ski
C2;Bo Lind;bo@example.com;10001;19,99;03/04/2026;ski
;Cy Young;cy@example.com;10002;5;05/06/2026;chess
"""
ORDERS = """Email,SKU,Date,Quantity,Price
ada@example.com,tea,2026-01-05,2,3.50
ada@example.com,cup,2026-01-06,1,10
bo@example.com,tea,2026-01-09,-1,3.50
"""


def upload(page, name, text, dataset=None):
    page.goto("/imports/new/")
    page.get_by_label("File").set_input_files({"name": name, "mimeType": "text/csv", "buffer": text.encode()})
    if dataset:
        page.get_by_label("Import into").select_option(dataset)
    page.get_by_role("button", name="Upload").click()


def choose(page, label, option):
    with page.expect_response("**/choose/"):
        page.get_by_label(label, exact=True).select_option(option)
    expect(page.locator(".htmx-request")).to_have_count(0)


def test_an_admin_imports_customers_and_then_their_orders(page, check_accessibility):
    upload(page, "customers.csv", "%PDF-1.7")
    expect(page.get_by_role("alert").filter(has_text="PDF document")).to_be_visible()
    upload(page, "customers.csv", CUSTOMERS)
    expect(page.get_by_text("Ignored the title above line 3.")).to_be_visible()
    check_accessibility(page)
    page.get_by_role("radio", name="The day").click()
    expect(page.get_by_role("cell", name="2026-02-01", exact=True)).to_be_visible()
    choose(page, "Kind of Interests", "tags")
    page.get_by_label("Separator inside Interests").fill("/")
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_role("heading", name="This will create 2 people")).to_be_visible()
    check_accessibility(page)
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_role("heading", name="Imported: 2 people created")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download it").click()
    assert "Cy Young" in download.value.path().read_text()

    upload(page, "orders.csv", ORDERS, "customers")
    choose(page, "Each row is", "events")
    proposed = {
        "That column holds their": "Email",
        "When": "Date",
        "What happened": "SKU",
        "Multiplied by": "Price",
    }
    for label, column in proposed.items():
        expect(page.get_by_label(label, exact=True)).to_have_value(column)
    expect(page.get_by_text("is negative in 1 of the first rows")).to_be_visible()
    choose(page, "Add a filter", "Quantity")
    choose(page, "Test of Quantity", ">")
    page.get_by_label("Value for Quantity").fill("0")
    page.get_by_label("Value for Quantity").blur()
    expect(page.get_by_text("Filtered out")).to_be_visible()
    check_accessibility(page)
    page.get_by_role("button", name="Continue").click()
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_role("heading", name="Imported: 1 person updated")).to_be_visible()
    page.goto("/imports/")
    check_accessibility(page)

    db = Dataset.objects.named("customers").open()
    assert list(db.ids("Interests = golf and Spend = 1234.5 and orders is set total = 17")) == ["C1"]
    assert db.count("orders is set") == 1


DROP = """(texts) => {
  const dataTransfer = new DataTransfer();
  for (const text of texts) dataTransfer.items.add(new File([text], "shop.csv"));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def test_shopify_orders_are_dropped_on_the_page_and_only_confirmed(page, check_accessibility):
    header, *rows = SHOPIFY.splitlines(keepends=True)
    page.goto("/imports/new/")
    page.evaluate(DROP, ["".join([header, *rows[:2]]), "".join([header, *rows[2:]])])
    page.get_by_role("button", name="Upload").click()
    expect(page.get_by_text("This looks like a Shopify order export")).to_be_visible()
    page.get_by_role("button", name="Continue").click()
    page.get_by_role("radio", name="Those for whom it is “no”").check()
    check_accessibility(page)
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_role("heading", name="Imported: 2 people created")).to_be_visible()
    dataset = Dataset.objects.named("shop")
    assert dataset.open().event_totals(None, "orders").total == 24
    assert list(dataset.open().ids(rules.suppressed(dataset))) == ["kai@example.com"]


def test_a_question_can_be_answered_before_there_is_a_preview(page):
    upload(page, "numbers.csv", "1,2\n3,4\n")
    page.get_by_role("radio").first.click()
    expect(page.get_by_role("heading", name="The first rows")).to_be_visible()


def test_continue_is_no_repeat_of_the_redraw_that_it_follows(page, monkeypatch):
    upload(page, "orders.csv", "id,city\nu1,Oslo\n")
    redrawing, continued, destination = threading.Event(), threading.Event(), once._destination

    def hold_the_redraw(response):
        if not (address := destination(response)):
            redrawing.set()
            continued.wait(20)
        return address

    expect(page.get_by_role("heading", name="The first rows")).to_be_visible()
    monkeypatch.setattr(once, "_destination", hold_the_redraw)
    page.get_by_label("Kind of city", exact=True).select_option("text")
    assert redrawing.wait(15)
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_role("heading", name="This will create 1 person")).to_be_visible()
    continued.set()
