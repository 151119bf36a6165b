import re
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

import meeseeks_core as mc
from audience_site.audiences import saving
from audience_site.audiences.models import Audience
from tests.site_fixtures import PASSWORD

PEOPLE = [
    {"id": "a", "city": "Oslo", "plan": "gold", "spend": 9, "orders": [("hat", datetime.now(UTC), 30)]},
    {"id": "b", "city": "Oslo", "plan": "free", "spend": 10},
    {"id": "c", "city": "Rome", "plan": "gold", "spend": 100},
    {"id": "d", "city": "Bonn"},
]
COUNTS = "**/count/"


@pytest.fixture(autouse=True)
def dataset(make_dataset):
    return make_dataset(
        {"city": "category", "plan": "category", "spend": "number", "orders": "events"}, PEOPLE
    )


def open_builder(page, text=""):
    page.goto(f"/d/people/audiences/new/?q={quote(text)}")


def expect_size(page, size):
    expect(page.locator("body")).not_to_have_class(re.compile("counting"))
    expect(page.locator("#audience-size")).to_have_text(re.compile(rf"^{size} pe"))


def expect_text(page, text):
    expect(page.locator("#clauses")).to_have_attribute("data-text", text)


def tab_to(page, selector, key="Tab"):
    for _ in range(60):
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
        page.keyboard.press(key)
    raise AssertionError(f"The keyboard never reaches {selector}")


def search_and_choose(page, text):
    expect(page.locator("#picker-search")).to_be_focused()
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def test_building_and_saving_by_keyboard_alone(page):
    open_builder(page)
    tab_to(page, "#include-add")
    page.keyboard.press("Enter")
    search_and_choose(page, "city")
    expect(page.get_by_role("option", name="Oslo")).to_contain_text("2")
    search_and_choose(page, "os")
    expect_size(page, 2)
    search_and_choose(page, "rom")
    expect_size(page, 3)
    page.keyboard.press("Escape")

    tab_to(page, "#include-add")
    page.keyboard.press("Enter")
    search_and_choose(page, "spend")
    expect(page.locator("#c2-test-value")).to_be_focused()
    expect(page.locator("#c2 .span")).to_have_text("range 9 to 100")
    expect(page.locator("#save")).to_be_disabled()
    page.keyboard.type("100")
    expect_size(page, 1)
    page.keyboard.press("Alt+ArrowDown")
    expect_text(page, "city in (Oslo, Rome) and not spend >= 100")
    expect(page.locator("#c2-grip")).to_be_focused()

    tab_to(page, "#c2-menu")
    for key in ("Enter", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect_size(page, 3)
    tab_to(page, "#name", "Shift+Tab")
    page.keyboard.type("Two cities\n")
    expect(page.get_by_role("status").first).to_have_text('Saved "Two cities".')
    expect_size(page, 3)


def test_a_late_reply_never_wins_and_no_edit_is_lost(page):
    open_builder(page, "city = Oslo")
    held = []
    page.route(COUNTS, lambda route: held.append((route, route.fetch())), times=1)
    page.locator("#c1-test-value").click()
    page.get_by_role("option", name="Rome").click()
    while not held:
        page.wait_for_timeout(10)
    expect(page.locator("#size")).to_have_css("opacity", "0.4")
    page.get_by_role("option", name="Oslo").click()
    expect_size(page, 1)
    route, response = held[0]
    assert ">3<" in response.text()
    route.fulfill(response=response)
    page.wait_for_timeout(200)
    expect_size(page, 1)
    expect_text(page, "city = Rome")
    expect(page.locator("#picker-search")).to_be_focused()


def test_undo_redo_reload_and_leaving(page):
    open_builder(page, "city = Oslo and spend > 5")
    page.locator("#c2-test-value").fill("777")
    page.keyboard.press("Control+z")
    expect(page.locator("#c2-test-value")).to_have_value("5")
    page.locator("#c2-test-value").fill("9")
    expect_size(page, 1)
    page.locator("#c1").get_by_label("Remove clause").click()
    expect_text(page, "spend > 9")
    page.keyboard.press("Control+z")
    expect_text(page, "city = Oslo and spend > 9")
    page.get_by_label("Undo").click()
    expect(page.locator("#c2-test-value")).to_have_value("5")
    expect(page.locator("#unsaved")).to_be_hidden()
    page.get_by_label("Redo").click()
    expect_size(page, 1)

    page.get_by_label("Name", exact=True).fill("Half done")
    page.locator("#exclude").get_by_role("button", name="Add Group").click()
    expect(page.locator(".unfinished")).to_have_count(1)
    questions = []
    page.once("dialog", lambda dialog: (questions.append(dialog.type), dialog.accept()))
    page.reload()
    expect_text(page, "city = Oslo and spend > 9")
    expect(page.locator("#exclude .unfinished")).to_have_count(1)
    expect(page.get_by_label("Name", exact=True)).to_have_value("Half done")
    assert questions == ["beforeunload"]


def test_a_draft_outlasts_being_signed_out(page):
    open_builder(page, "city = Oslo and plan = gold")
    expect(page.locator("[data-add-clause]").first).to_be_visible()
    page.context.clear_cookies(name="sessionid")
    page.locator("#c2").get_by_label("Remove clause").click()
    page.locator("[name=username]").fill("admin")
    page.locator("[name=password]").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect_text(page, "city = Oslo")


def test_a_failure_shows_its_reason_and_a_retry_keeps_the_edit(page):
    page.expected_errors.append("503")
    open_builder(page, "city = Oslo and plan = gold")
    down = {"status": 503, "body": "<p role=alert>Shard 2 does not answer.</p>"}
    page.route(COUNTS, lambda route: route.fulfill(**down), times=1)
    page.locator("#c2").get_by_label("Remove clause").click()
    expect(page.locator("#audience-size")).to_have_text("Shard 2 does not answer.")
    expect(page.locator("#c1 .left")).to_be_hidden()
    page.get_by_role("button", name="Try again").click()
    expect_size(page, 2)


def test_dragging_pasting_and_editing_as_text(page):
    page.expected_errors.append("422")
    open_builder(page, "plan = gold and (city = Oslo or city = Rome) and spend > 50")
    page.locator("#c5-grip").drag_to(page.locator("#c2-foot"))
    expect_text(page, "plan = gold and (city = Oslo or city = Rome or spend > 50)")

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("text => navigator.clipboard.writeText(text)", 'free\r\n"a ""b"""\r\n\r\n')
    page.locator("#c1-test-value").click()
    page.keyboard.press("Control+v")
    expect(page.locator("#c1 .chip")).to_have_text(["gold", "free", 'a "b"'])

    page.locator("#c2-menu").click()
    page.get_by_role("menuitem", name="Switch off").click()
    page.get_by_role("button", name="Edit as text").click()
    expect(page.locator("#text-warning")).to_contain_text("drops 1 switched-off clause")
    page.locator("#text").fill("citi = Bonn")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#text-problem")).to_contain_text('Did you mean "city"?')
    page.locator("#text").fill("city = Bonn")
    page.get_by_role("button", name="Apply").click()
    expect_text(page, "city = Bonn")
    expect_size(page, 1)


def test_a_bar_of_the_insights_becomes_a_clause(page):
    open_builder(page, "city = Oslo")
    page.locator("[data-add-clause='plan = free']").first.click()
    expect_text(page, "city = Oslo and plan = free")


def test_a_clash_with_another_editor_offers_a_copy(page, dataset, marketer):
    page.expected_errors.append("409")
    audience = saving.save(Audience(dataset=dataset, name="Cities"), mc.Query.parse("spend > 1"), marketer)
    page.goto(audience.get_absolute_url() + "edit/")
    page.locator("#c1-test-value").fill("50")
    saving.save(audience, mc.Query.parse("city = Bonn"), marketer)
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#save-problem")).to_contain_text("marketer saved version 2")
    page.get_by_role("button", name="Save mine as a copy").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Cities (copy)")
    expect(page.locator(".reading")).to_contain_text("spend is more than 50")


def test_accessibility(page, dataset, admin, check_accessibility):
    text = "city = Oslo and (spend > 1000 or orders = cap within 3 days) and not (plan = x or id = y)"
    audience = saving.save(Audience(dataset=dataset, name="Cities"), mc.Query.parse("city = Rome"), admin)
    saving.save(audience, mc.Query.parse(text), admin)
    for path in ("../", "", "versions/", "edit/"):
        page.goto(audience.get_absolute_url() + path, wait_until="networkidle")
        check_accessibility(page)
    page.locator("#c5-menu").click()
    check_accessibility(page)
    page.get_by_role("menuitem", name="Switch off").click()
    page.locator("#exclude-add").click()
    search_and_choose(page, "plan")
    expect(page.get_by_role("option", name="gold")).to_be_visible()
    with page.expect_response(lambda reply: "insights/" in reply.url and "gold" in reply.request.post_data):
        page.get_by_role("option", name="gold").click()
    expect(page.locator(".htmx-request, .counting")).to_have_count(0)
    check_accessibility(page)


def test_a_builder_opened_from_a_long_link_sends_no_long_header(page):
    open_builder(page, f"city in (Oslo, {', '.join(f'town{n}' for n in range(1000))}) and spend >= 1")
    with page.expect_request(COUNTS) as sent:
        page.get_by_label("Value", exact=True).fill("10")
    assert max(map(len, sent.value.all_headers().values())) < 8000
    expect_size(page, 1)


def test_ctrl_s_saves_what_the_text_dialog_holds_or_nothing(page):
    page.expected_errors.append("422")
    open_builder(page, "city = Oslo")
    page.get_by_label("Name", exact=True).fill("Cities")
    page.get_by_role("button", name="Edit as text").click()
    page.locator("#text").fill("citi = Bonn")
    page.keyboard.press("Control+s")
    expect(page.locator("#text-problem")).to_contain_text('Did you mean "city"?')
    assert not Audience.objects.exists()
    page.locator("#text").fill("city = Bonn")
    page.keyboard.press("Control+s")
    expect(page.locator(".reading")).to_contain_text("city is Bonn")


def test_enter_takes_what_was_typed_for_a_part_of_a_value(page):
    open_builder(page, "city = Bonn")
    # The picker opens before the server has answered the change of operator.
    page.locator("#c1-test").evaluate(
        "menu => menu.addEventListener('change', () => document.getElementById('c1-test-value').click())"
    )
    page.locator("#c1-test").select_option(label="starts with")
    search_and_choose(page, "o")
    expect(page.locator("#c1 .chip")).to_have_text(["Bonn", "o"])
    expect_size(page, 3)


def test_a_double_click_removes_one_clause_and_saves_one_copy(page):
    open_builder(page, "city = Oslo and plan = gold and plan is set")
    page.locator("#c1").get_by_label("Remove clause").click()
    expect_text(page, "plan = gold and plan is set")
    page.mouse.down(click_count=2)  # the next clause's button is now under the pointer
    page.mouse.up(click_count=2)
    page.get_by_label("Name", exact=True).fill("Gold")
    page.get_by_role("button", name="Save", exact=True).dblclick()
    expect(page.locator(".reading .clause")).to_have_count(2)
    page.get_by_label("More for Gold").click()
    page.get_by_role("button", name="Duplicate").dblclick()
    expect(page.get_by_label("Name", exact=True)).to_have_value("Gold (copy)")
    assert Audience.objects.count() == 2


@pytest.mark.parametrize("reloads", [False, True])
def test_a_draft_outlives_its_audience(page, dataset, marketer, reloads):
    page.expected_errors += ["404", "409"]
    page.on("dialog", lambda dialog: dialog.accept())
    audience = saving.save(Audience(dataset=dataset, name="Spenders"), mc.Query.parse("spend > 1"), marketer)
    page.goto(audience.get_absolute_url() + "edit/")
    saving.delete(audience, marketer)
    page.locator("#c1-test-value").fill("50")
    expect_size(page, 1)
    if reloads:
        page.reload()
        expect_text(page, "spend > 50")
    page.get_by_role("button", name="Save", exact=True).click()
    if not reloads:
        page.get_by_role("button", name="Save mine as a new audience").click()
    expect(page.locator(".reading")).to_contain_text("spend is more than 50")
    assert Audience.objects.get().name == "Spenders"


@pytest.fixture
def shop(make_dataset):
    def ago(hours, value, aisle="Garden"):
        return {
            "value": value,
            "time": datetime.now(UTC) - timedelta(hours=hours),
            "amount": 20,
            "aisle": aisle,
        }

    events = {"kind": "events", "properties": {"aisle": "category"}}
    people = [
        {"id": "left it", "carts": [ago(5, "hose")]},
        {"id": "bought before", "carts": [ago(5, "hose")], "orders": [ago(9, "rake")]},
        {"id": "bought after", "carts": [ago(5, "hose")], "orders": [ago(4, "hose")]},
        {"id": "left a toy", "carts": [ago(5, "kite", "Toys")]},
        {"id": "long ago", "carts": [ago(90, "hose")]},
    ]
    return make_dataset({"carts": events, "orders": events}, people, name="shop")


def test_an_abandoned_cart_audience_is_built_without_typing_a_query(page, shop, check_accessibility):
    page.goto("/d/shop/audiences/new/")
    page.locator("#include").get_by_role("button", name="Add Sequence").click()
    page.get_by_role("option", name="carts").click()
    carts, orders = (page.get_by_role("group", name=name) for name in ("carts", "orders"))
    carts.get_by_label("When").select_option(label="in the last")
    carts.get_by_label("How long").fill("48")
    carts.get_by_label("Unit").select_option("hours")
    expect_size(page, 4)
    carts.get_by_role("button", name="Add where").click()
    page.get_by_role("option", name="aisle").click()
    expect(page.get_by_role("option", name="Garden")).to_contain_text("4")
    page.get_by_role("option", name="Garden").click()
    page.get_by_role("button", name="Done").click()
    expect_size(page, 3)
    page.get_by_role("button", name="Add Step").click()
    page.get_by_role("option", name="orders").click()
    expect_size(page, 1)
    orders.get_by_label("Whether it follows").select_option(label="then no")
    expect(page.locator(".funnel")).to_have_text(["100%", "66.7%"])
    page.keyboard.press("Control+z")
    expect_size(page, 1)
    page.keyboard.press("Control+y")
    expect_size(page, 2)
    check_accessibility(page)

    page.get_by_label("Name", exact=True).fill("Abandoned carts")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".reading footer")).to_have_text(
        "People who have a cart (where aisle is Garden) in the last 48 hours followed by no order."
    )
    assert set(shop.open().ids(Audience.objects.get().query)) == {"left it", "bought before"}


def test_a_sample_is_cleared_when_the_draft_changes(page):
    open_builder(page, "spend > 1")
    page.get_by_role("button", name="Download").click()
    expect(page.locator("#sample-outcome")).to_contain_text("picked with the seed")
    page.locator("#c1-test-value").fill("50")
    expect(page.locator("#sample-outcome")).to_contain_text("IDs picked at random")


def test_long_names_fit_a_phone(page, dataset, admin):
    long = "W" * 150
    dataset.open().add_fields({long: {"kind": "events", "properties": {long: "category"}}})
    text = f"commonest({long} where ({long} = {long}), {long}) = {long} and sequence ({long}) then ({long})"
    audience = saving.save(Audience(dataset=dataset, name=long), mc.Query.parse(text), admin)
    page.set_viewport_size({"width": 360, "height": 700})
    for path in ("../", "", "insights/", "versions/", "edit/"):
        page.goto(audience.get_absolute_url() + path, wait_until="networkidle")
        for part in ("html", ".topbar nav"):
            assert page.locator(part).evaluate("each => each.scrollWidth <= each.clientWidth"), (path, part)


def test_a_rank_is_chosen_from_menus_and_outlasts_a_reload(page):
    page.on("dialog", lambda dialog: dialog.accept())
    open_builder(page, "city = Oslo and spend > 1")
    page.locator("#c2-test").select_option(label="is in the top")
    page.get_by_label("How many").fill("10")
    expect(page.locator(".cutoff")).to_have_text("top 10%: 100 or more")
    page.get_by_label("Among whom").select_option(label="among those left above")
    expect(page.locator(".cutoff")).to_have_text("top 10%: 10 or more")
    page.get_by_label("Among whom").select_option(label="among only some…")
    page.locator(".among").get_by_role("button", name="Add Condition").click()
    search_and_choose(page, "free")
    expect_text(page, "city = Oslo and top 10% by spend among (plan = free)")
    page.reload()
    expect_text(page, "city = Oslo and top 10% by spend among (plan = free)")
    expect_size(page, 1)


def test_a_place_is_pasted_as_a_map_gives_it(page, dataset):
    dataset.open().add_fields({"shop": "location"})
    open_builder(page, "shop within 5 km of (1, 2)")
    page.get_by_label("Latitude", exact=True).fill("-17.5, 179.25")
    expect_text(page, "shop within 5 km of (-17.5, 179.25)")
