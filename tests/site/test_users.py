import re

import pytest
from django.core.management import CommandError
from django.test import Client

import meeseeks_core as mc
from audience_site.accounts import audit, privacy
from audience_site.accounts.models import AuditEntry, User
from audience_site.api import tokens
from tests.site_fixtures import PASSWORD


def shown_password(response):
    return re.search(r'id="new-password">([^<]+)', response.text)[1]


def actions():
    return list(AuditEntry.objects.values_list("user__username", "action", "subject"))


def test_an_added_user_signs_in_with_the_password_shown_once(as_admin):
    password = shown_password(as_admin.post("/users/", {"username": "kim", "role": "marketer"}))
    assert Client().login(username="kim", password=password)
    assert User.objects.named("kim").role == "marketer"
    assert password not in as_admin.get("/users/").text + as_admin.get("/audit/").text
    assert actions() == [("admin", "added user", "kim")]


@pytest.mark.parametrize(("name", "role"), [("ADMIN", "viewer"), ("<b>", "viewer"), ("kim", "owner")])
def test_a_taken_name_or_an_unknown_role_is_refused(as_admin, name, role):
    assert "error-text" in as_admin.post("/users/", {"username": name, "role": role}).text
    assert User.objects.count() == 1


def test_a_new_role_holds_at_once(as_admin, as_viewer, viewer):
    assert as_viewer.get("/users/").status_code == 403
    as_admin.post(f"/users/{viewer.pk}/access/", {"role": "admin"})
    assert as_viewer.get("/users/").status_code == 200
    assert actions() == [("admin", "changed role", "viewer")]


def test_a_disabled_user_is_signed_out_and_stays_out(as_admin, as_viewer, viewer):
    as_admin.post(f"/users/{viewer.pk}/access/", {"is_active": "false"})
    assert as_viewer.get("/password/").url.startswith("/login/")
    assert not Client().login(username="viewer", password=PASSWORD)


@pytest.mark.parametrize("change", [{"is_active": "false"}, {"role": "viewer"}])
def test_the_last_admin_stays(as_admin, admin, change):
    assert "only admin" in as_admin.post(f"/users/{admin.pk}/access/", change, follow=True).text
    assert User.objects.filter(role="admin", is_active=True).exists()


def test_a_reset_ends_the_old_password_and_its_sessions(as_admin, as_viewer, viewer):
    password = shown_password(as_admin.post(f"/users/{viewer.pk}/reset/"))
    assert as_viewer.get("/password/").url.startswith("/login/")
    assert not Client().login(username="viewer", password=PASSWORD)
    assert Client().login(username="viewer", password=password)


def test_enabling_a_user_brings_back_no_session(as_admin, as_viewer, as_marketer, viewer):
    for is_active in ("false", "true"):
        as_admin.post(f"/users/{viewer.pk}/access/", {"is_active": is_active})
    assert as_viewer.get("/password/").url.startswith("/login/")
    assert as_marketer.get("/password/").status_code == 200
    assert Client().login(username="viewer", password=PASSWORD)


def test_a_reset_revokes_the_users_tokens_and_no_others(as_admin, viewer, marketer, command):
    secrets = [tokens.issue(None, user, "sync", "viewer") for user in (viewer, marketer)]
    as_admin.post(f"/users/{viewer.pk}/reset/")
    assert list(map(tokens.holder, secrets)) == [None, marketer]
    assert ("admin", "revoked API token", "sync") in actions()
    command("password", "marketer")
    assert list(map(tokens.holder, secrets)) == [None, None]


def test_users_change_their_own_password(as_viewer):
    def change(old, new):
        return as_viewer.post("/password/", {"old_password": old, "new_password1": new, "new_password2": new})

    assert "incorrectly" in change("wrong", "a long new one").text
    assert "too common" in change(PASSWORD, "password").text
    assert change(PASSWORD, "a long new one").status_code == 302
    assert as_viewer.get("/password/").status_code == 200
    assert Client().login(username="viewer", password="a long new one")


def test_the_password_command_names_an_unknown_user(command, admin):
    with pytest.raises(CommandError, match='Did you mean "admin"'):
        command("password", "admn")


def test_the_audit_log_is_searched_and_paged_and_keeps_markup_as_text(as_admin, marketer):
    audit.record(marketer, "exported", "<script>x</script>", rows=12)
    for number in range(60):
        audit.record(None, "saved audience", f"Audience {number}")
    assert "&lt;script&gt;" not in as_admin.get("/audit/").text
    assert "&lt;script&gt;" in as_admin.get("/audit/?page=2").text
    found = as_admin.get("/audit/?q=marketer export")
    assert [entry.detail for entry in found.context["page"]] == [{"rows": 12}]


@pytest.mark.parametrize(
    "text",
    ["email contains a", "city = x or not (EMAIL is set)", "ID in (u1)", "split(1) between 0.5 and 0.500001"],
)
def test_only_viewers_are_kept_from_personal_fields(make_dataset, viewer, marketer, text):
    with make_dataset({"city": "category", "email": "email"}).open().snapshot() as view:
        assert [field.name for field in privacy.visible_fields(viewer, view.spec)] == ["city"]
        privacy.check_query(viewer, view.spec, mc.as_query("city = x"))
        for query in (mc.as_query(text), view.with_ids(text), mc.Off(mc.as_query(text))):
            privacy.check_query(marketer, view.spec, query)
            with pytest.raises(privacy.Forbidden):
                privacy.check_query(viewer, view.spec, query)
