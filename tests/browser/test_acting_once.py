"""Double clicks, reloads, second tabs and slow pages."""

import time

import pytest
from django.http import HttpResponse
from playwright.sync_api import expect

import meeseeks_core as mc
from audience_site.accounts.models import AuditEntry, User
from audience_site.api.models import Token
from audience_site.audiences import saving
from audience_site.audiences.models import Audience
from audience_site.demo import views
from audience_site.demo.loader import load_demo_job
from audience_site.jobs.models import Job, path_of
from tests.site_fixtures import PASSWORD


@pytest.fixture
def audience(make_dataset, admin):
    dataset = make_dataset({"city": "category"}, [{"id": "a", "city": "Oslo"}])
    return saving.save(Audience(dataset=dataset, name="Oslo"), mc.Query.parse("city = Oslo"), admin)


def test_a_double_click_or_a_reload_adds_one_user_resets_once_and_makes_one_token(page):
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/users/")
    page.get_by_label("Username").fill("kim")
    page.get_by_role("button", name="Add user").dblclick(delay=20)
    expect(page.locator("#new-password")).to_be_visible()

    with page.expect_navigation():
        page.get_by_role("button", name="Reset password").click()
    password = page.locator("#new-password").inner_text()
    page.reload()
    expect(page.get_by_role("status")).to_contain_text("nothing was done a second time")
    assert User.objects.named("kim").check_password(password)

    page.goto("/tokens/")
    page.get_by_label("What is it for?").fill("Sync")
    page.evaluate(
        "form => [form.requestSubmit(), setTimeout(() => form.requestSubmit(), 5)]",
        page.locator("main form").element_handle(),
    )
    expect(page.locator("#secret")).to_be_visible()
    page.reload()
    expect(page.locator("#secret")).to_have_count(0)
    assert Token.objects.count() == 1
    assert [each.action for each in AuditEntry.objects.all()] == [
        "made API token",
        "reset password",
        "added user",
    ]


def test_signing_out_in_a_second_tab_leads_back_to_its_page(page):
    tabs = [page, page.context.new_page()]
    for tab in tabs:
        tab.goto("/tokens/")
    for tab in tabs:
        tab.get_by_label("Account: admin").click()
        tab.get_by_role("button", name="Sign out").click()
        expect(tab.get_by_role("heading")).to_have_text("Sign in to Meeseeks")
    tab.get_by_label("Username").fill("admin")
    tab.get_by_label("Password").fill(PASSWORD)
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("heading", level=1)).to_have_text("API tokens")


def test_a_finished_job_loads_a_slow_next_page_once(page, admin, monkeypatch):
    job = Job.objects.create(title="Making the demo", function=path_of(load_demo_job), user=admin)
    page.goto("/demo/")
    expect(page.get_by_role("progressbar")).to_be_visible()
    loads = []

    def slow_page(request, *arguments):
        loads.append(time.sleep(1.3))  # over two polls
        return HttpResponse("<!doctype html><link rel=icon href=data:,><h1>Next</h1>")

    monkeypatch.setattr(views, "render", slow_page)
    job.row().update(status="cancelled")
    expect(page.get_by_role("heading")).to_have_text("Next")
    assert len(loads) == 1


def test_pages_opened_earlier_undo_nothing_that_a_colleague_did(open_page, admin, marketer, audience):
    mine, theirs = open_page(admin), open_page(User.objects.create_user("other", None, "admin"))
    theirs.on("dialog", lambda dialog: dialog.accept())
    for page in (mine, theirs):
        page.goto("/users/")
    theirs.get_by_role("row", name="marketer Marketer").get_by_role("button", name="Disable").click()
    expect(theirs.get_by_role("status")).to_contain_text("disabled")
    mine.get_by_label("Role of marketer", exact=True).select_option("viewer")
    mine.get_by_label("Save the role of marketer").click()
    expect(mine.get_by_role("status")).to_have_text("marketer has the viewer role, and is disabled.")
    theirs.get_by_role("button", name="Enable").click()
    expect(theirs.get_by_role("status")).to_have_text("marketer has the viewer role, and is enabled.")

    db = audience.dataset.open()
    mine.goto(f"/data/people/fields/{db.spec.field('city').id}/")
    db.change_field("city", personal=True)
    mine.get_by_label("Name").fill("town")
    mine.get_by_role("button", name="Review the change").click()
    mine.get_by_role("button", name="Apply").click()
    expect(mine.get_by_role("link", name="town", exact=True)).to_be_visible()
    assert db.spec.field("town").personal
