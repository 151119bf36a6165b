from playwright.sync_api import expect

from audience_site.audiences.models import Audience
from audience_site.jobs.models import Schedule
from tests.site.exporting import save


def test_a_marketer_finds_more_like_an_audience(make_dataset, open_page, marketer, check_accessibility):
    spec = {f"unused {n}": "category" for n in range(12)} | {
        "plan": "category",
        "card": "category",
        "age": "number",
    }
    gold = {n for n in range(600) if n % 60 > 40 and n % 7 < 3}
    people = [
        {"id": f"u{n}", "age": n % 60} | dict.fromkeys(("plan", "card"), "gold" if n in gold else "none")
        for n in range(600)
    ]
    dataset = make_dataset(spec, people)
    page = open_page(marketer)
    page.goto(save(dataset, "Gold", "plan = gold").get_absolute_url())
    page.get_by_role("link", name="Lookalikes").click()
    page.get_by_role("button", name="Find more like these").click()
    expect(page.get_by_text("card gives the answer away")).to_be_visible(timeout=90_000)
    expect(page.get_by_text("too small to learn much from")).to_be_visible()

    assert page.locator(".ignored").evaluate("fields => fields.scrollHeight == fields.clientHeight")
    page.get_by_label("card").check()
    page.get_by_label("Refresh").select_option("Every day at 05:00")
    page.get_by_role("button", name="Save and learn again").click()
    expect(page.get_by_role("row", name="age higher")).to_be_visible(timeout=90_000)
    assert Schedule.objects.get().cron == "0 5 * * *"
    page.get_by_role("slider").fill("10")
    expect(page.locator("#reach-size")).to_have_text("52")
    check_accessibility(page)
    page.get_by_role("button", name="Save as an audience").click()
    expect(page.get_by_role("heading", name="Like Gold, top 10%")).to_be_visible()

    page.goto(f"/d/people/exports/new/?audience={Audience.objects.latest('pk').pk}")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export").click()
    found = {int(line.split(",")[0][1:]) for line in download.value.path().read_text().split()[1:]}
    assert len(found) == 52
    assert not found & gold
    assert all(n % 60 > 40 for n in found)
