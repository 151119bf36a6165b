import json

from playwright.sync_api import expect

import meeseeks_core as mc
from audience_site.imports.feed.feeds import open_feed
from tests.core.test_feed import add, drain, update


def test_the_figures_follow_the_feed(page, make_dataset, settings, check_accessibility):
    dataset = make_dataset({"plan": "category", "spend": "number"})
    messages = [update("u1", plan="gold"), update("u2", plam="gold"), update("u3", spend="much"), add("x", 1)]
    with open_feed(dataset) as feed, mc.Queues(settings.JOBS_URL) as queues:
        queues.push(feed.key, *map(json.dumps, messages))
        drain(feed)
        page.goto("/d/people/feed/")
        expect(page.get_by_text('Did you mean "plan"?')).to_be_visible()
        check_accessibility(page)

        page.once("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Retry all").click()
        expect(page.locator("#backlog")).to_have_text("3")
        drain(feed)
        expect(page.locator("#backlog")).to_have_text("0")


def test_the_letters_follow_their_counter_and_all_means_those_shown(page, make_dataset, settings):
    page.on("dialog", lambda dialog: dialog.accept())
    with open_feed(make_dataset({})) as feed, mc.Queues(settings.JOBS_URL) as queues:
        page.goto("/d/people/feed/")
        queues.push(feed.key, "first", "second", "third")
        drain(feed)
        page.get_by_role("listitem").filter(has_text="second").get_by_role("button", name="Discard").click()
        expect(page.get_by_text("Discarded 1 dead letter.")).to_be_visible()

        page.route("**/feed/status/*", lambda route: route.fulfill(status=204))
        queues.push(feed.key, "unseen")
        drain(feed)
        page.get_by_role("button", name="Discard all 2").click()
        expect(page.get_by_text("Discarded 2 dead letters.")).to_be_visible()
        assert [letter.message for letter in feed.dead_letters()] == ["unseen"]
