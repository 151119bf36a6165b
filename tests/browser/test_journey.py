import csv
import io
import re

from playwright.sync_api import expect

PEOPLE = [
    {"id": f"{n:04}", "city": ["Oslo", "Rome", "Bonn"][n % 3], "plan": ["gold", "free"][n % 2], "spend": n}
    for n in range(1, 301)
]


def upload(page):
    file = io.StringIO()
    writer = csv.DictWriter(file, PEOPLE[0])
    writer.writeheader()
    writer.writerows(PEOPLE)
    page.goto("/")
    page.get_by_role("link", name="Import your file").click()
    content = {"name": "shop.csv", "mimeType": "text/csv", "buffer": file.getvalue().encode()}
    page.get_by_label("File").set_input_files(content)
    for button in ("Upload", "Continue", "Import"):
        page.get_by_role("button", name=button, exact=True).click()
    expect(page.get_by_role("heading", name="Imported: 300 people created")).to_be_visible()


def add_condition(page, group, *choices):
    page.locator(f"#{group}-add").click()
    for choice in choices:
        page.get_by_role("listbox").get_by_text(choice, exact=True).click()
    page.keyboard.press("Escape")


def expect_size(page, size):
    page.wait_for_load_state()
    expect(page.locator("#audience-size")).to_have_text(re.compile(rf"^{size} people"))


def download_sample(page, k):
    page.locator("#sample").get_by_label("People").fill(str(k))
    page.locator("#sample").get_by_label("Seed").fill("7")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    header, *ids = download.value.path().read_text("utf-8-sig").split()
    assert header == "id"
    return ids


def test_from_an_uploaded_file_to_a_downloaded_sample(page):
    upload(page)
    page.get_by_role("link", name="Audiences", exact=True).click()
    page.get_by_role("link", name="New audience").click()
    expect_size(page, 300)

    add_condition(page, "include", "city", "Oslo", "Rome")
    expect_size(page, 200)
    page.locator("#include-foot").get_by_role("button", name="Add Group").click()
    add_condition(page, "c2", "plan", "gold")
    expect_size(page, 100)
    add_condition(page, "c2", "spend")
    page.locator("#c4-test-value").fill("251")
    expect_size(page, 116)
    add_condition(page, "exclude", "spend")
    page.locator("#c5-test").select_option(label="is at most")
    page.locator("#c5-test-value").fill("30")
    expect_size(page, 106)

    page.get_by_label("Name", exact=True).fill("Best in two cities")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="Edit").click()
    members = {
        person["id"]
        for person in PEOPLE
        if person["city"] != "Bonn"
        and (person["plan"] == "gold" or person["spend"] >= 251)
        and person["spend"] > 30
    }
    expect_size(page, len(members))
    few, everyone = download_sample(page, 10), download_sample(page, 1000)
    assert sorted(everyone) == sorted(members) != everyone
    assert few == everyone[:10]
    expect(page.locator("#sample-outcome .notice")).to_contain_text("106")
