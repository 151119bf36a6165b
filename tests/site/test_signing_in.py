from datetime import timedelta

from django.db.models import F

from audience_site.accounts.models import FailedSignIn
from audience_site.platform import limits
from tests.site_fixtures import PASSWORD


def sign_in(client, username="admin", password=PASSWORD, path="/login/", **headers):
    return client.post(path, {"username": username, "password": password}, **headers)


def test_a_stranger_is_sent_to_sign_in_and_then_back(client, admin):
    form = client.get("/users/").url
    assert form == "/login/?next=/users/"
    assert sign_in(client, path=form).url == "/users/"


def test_signing_in_never_leads_to_another_site(client, admin):
    assert sign_in(client, path="/login/?next=https://example.com/").url == "/"


def test_an_expired_session_sends_the_whole_page_to_sign_in(client):
    headers = {"HX-Request": "true", "HX-Current-URL": "http://testserver/shards/"}
    assert client.get("/jobs/1/", headers=headers)["HX-Redirect"] == "/login/?next=/shards/"


def test_a_wrong_password_is_refused_and_not_shown(client, admin):
    response = sign_in(client, password="hunter22")
    assert "do not match" in response.text
    assert "hunter22" not in response.text


def test_too_many_failures_pause_that_name_for_a_while(client, admin, viewer):
    for _ in range(limits.FAILED_SIGN_INS):
        assert sign_in(client, password="wrong").status_code == 200
    response = sign_in(client)
    assert response.status_code == 429
    assert "Too many failed sign-ins" in response.text
    assert sign_in(client, "viewer").status_code == 302

    client.logout()
    FailedSignIn.objects.update(at=F("at") - timedelta(minutes=limits.SIGN_IN_PAUSE_MINUTES))
    assert sign_in(client).status_code == 302


def test_too_many_failures_pause_that_address(client, admin, monkeypatch):
    monkeypatch.setattr(limits, "FAILED_SIGN_INS_FROM_AN_ADDRESS", 3)
    for number in range(3):
        sign_in(client, f"guess{number}")
    assert sign_in(client, HTTP_X_FORWARDED_FOR="192.0.2.9").status_code == 429
    assert sign_in(client, REMOTE_ADDR="192.0.2.1").status_code == 302


def test_the_password_command_lets_a_paused_user_back_in(client, admin, command):
    for _ in range(limits.FAILED_SIGN_INS):
        sign_in(client, password="wrong")
    password = command("password", "admin").strip()
    assert sign_in(client).status_code == 200
    assert sign_in(client, password=password).status_code == 302
