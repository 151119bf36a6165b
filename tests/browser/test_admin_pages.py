from playwright.sync_api import expect

from tests.site_fixtures import PASSWORD


def sign_in(page, name, password):
    page.goto("/login/")
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()


def test_an_admin_adds_a_user_who_signs_in_and_is_then_disabled(open_page, admin, check_accessibility):
    page, theirs = open_page(None), open_page(None)
    sign_in(page, "admin", "wrong")
    expect(page.get_by_role("alert")).to_contain_text("do not match")
    check_accessibility(page)
    sign_in(page, "admin", PASSWORD)

    page.goto("/users/")
    page.get_by_label("Username").fill("kim")
    page.get_by_role("button", name="Add user").click()
    sign_in(theirs, "kim", page.locator("#new-password").inner_text())
    check_accessibility(page)
    theirs.goto("/password/")
    check_accessibility(theirs)

    theirs.expected_errors.append("403")
    theirs.goto("/users/")
    expect(theirs.get_by_role("alert")).to_contain_text("needs the admin role")
    check_accessibility(theirs)

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Disable").click()
    expect(page.get_by_role("button", name="Enable")).to_be_visible()
    theirs.reload()
    expect(theirs.get_by_role("button", name="Sign in")).to_be_visible()

    page.goto("/audit/")
    expect(page.locator("tbody tr")).to_contain_text(["Disabled user", "Added user"])
    check_accessibility(page)


def test_an_admin_tests_a_shard_and_adds_it(page, urls, make_dataset, check_accessibility):
    make_dataset({"city": "category"}, [{"id": "a"}])
    page.goto("/shards/")
    page.get_by_label("Redis URL").fill(urls[2])
    page.get_by_role("button", name="Test connection").click()
    expect(page.locator("#verdict")).to_contain_text("answers")
    page.get_by_role("button", name="Add shard").click()
    expect(page.get_by_text("Healthy")).to_have_count(3)
    check_accessibility(page)


def test_an_admin_makes_a_backup_and_deletes_it(page, make_dataset, check_accessibility):
    make_dataset({"city": "category"}, [{"id": "a"}])
    page.goto("/backups/")
    page.get_by_role("button", name="Back up now").click()
    expect(page.get_by_role("button", name="Back up now")).to_be_visible()
    expect(page.get_by_role("region", name="Status")).to_contain_text("just now")
    check_accessibility(page)
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_role("region", name="Status")).to_contain_text("None yet")
