from playwright.sync_api import expect

from audience_site.api import tokens


def test_the_reference_makes_a_call_with_nothing_from_elsewhere(open_page, live_site, viewer, make_dataset):
    make_dataset({"plan": "category"}, [{"id": "a", "plan": "gold"}])
    page, addresses = open_page(None), []
    page.on("request", lambda request: addresses.append(request.url))
    page.goto("/api/docs")
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".modal-ux input").fill(tokens.issue(None, viewer, "Trial", "viewer"))
    page.keyboard.press("Enter")
    page.locator(".close-modal").click()
    page.get_by_text("Count", exact=True).click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_placeholder("dataset").fill("people")
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"count": 1')
    expect(page.locator(".opblock.is-open")).to_contain_text("x-role")
    assert all(address.startswith(live_site) for address in addresses)
