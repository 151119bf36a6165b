import os
from types import SimpleNamespace

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from audience_site.imports.tasks import expire_files
from audience_site.platform import home, limits
from audience_site.server import middleware


def test_pages_forbid_inline_script_framing_and_caching(client):
    response = client.get("/login/")
    assert "default-src 'self'" in response["Content-Security-Policy"]
    assert "unsafe" not in response["Content-Security-Policy"]
    assert response["X-Frame-Options"] == "DENY"
    assert "no-store" in response["Cache-Control"]


def test_a_large_request_is_refused_unread(client):
    response = client.post("/login/", CONTENT_LENGTH=str(limits.REQUEST_BYTES + 1))
    assert response.status_code == 413
    assert f"{limits.REQUEST_BYTES:,} bytes" in response.text


def test_only_those_who_may_upload_get_the_larger_limit(as_viewer, as_marketer, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_BYTES", 1000)
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 5000)

    def upload(client, size):
        return client.post("/password/", {"file": SimpleUploadedFile("a.csv", b"x" * size)}).status_code

    assert [upload(as_viewer, 2000), upload(as_marketer, 2000), upload(as_marketer, 6000)] == [413, 200, 413]


def test_a_form_with_too_many_values_is_refused(as_viewer, settings):
    settings.DATA_UPLOAD_MAX_NUMBER_FIELDS = 10
    assert as_viewer.post("/password/", {"value": ["x"] * 20}).status_code == 413


def test_a_caller_past_the_rate_waits_for_the_next_minute_and_others_do_not(
    client, viewer, settings, monkeypatch
):
    settings.REQUESTS_A_MINUTE = 2
    monkeypatch.setattr(middleware, "time", SimpleNamespace(time=lambda: 45))
    assert [client.get("/login/").status_code for _ in range(3)] == [200, 200, 429]
    assert client.get("/login/")["Retry-After"] == "15"
    assert client.get("/login/", REMOTE_ADDR="192.0.2.1").status_code == 200
    monkeypatch.setattr(middleware, "time", SimpleNamespace(time=lambda: 60))
    assert client.get("/login/").status_code == 200


def test_a_form_from_elsewhere_is_refused(admin):
    client = Client(enforce_csrf_checks=True)
    client.force_login(admin)
    response = client.post("/users/", {"username": "kim", "role": "admin"})
    assert response.status_code == 403
    assert "Reload the page" in response.text


def test_an_unknown_dataset_is_named_as_text_and_only_to_users(client, as_viewer):
    assert client.get("/d/<b>/audiences/").status_code == 302
    for headers in ({}, {"HX-Request": "true"}):
        response = as_viewer.get("/d/<b>/audiences/", headers=headers)
        assert response.status_code == 404
        assert "There is no dataset &quot;&lt;b&gt;&quot;" in response.text


def test_an_unknown_host_is_told_which_setting_it_needs(client):
    response = client.get("/login/", headers={"Host": "other.example"})
    assert response.status_code == 400
    assert "MEESEEKS_URL" in response.text


def test_an_upload_that_was_cut_off_does_not_linger():
    old, arriving = home.folder("incoming") / "old", home.folder("incoming") / "arriving"
    old.touch()
    arriving.touch()
    os.utime(old, (0, 0))
    expire_files()
    assert list(home.folder("incoming").iterdir()) == [arriving]


def test_a_folder_is_made_private_unless_it_is_everyones(tmp_path):
    tmp_path.chmod(0o755)
    assert home.private(tmp_path).stat().st_mode & 0o777 == 0o700
    tmp_path.chmod(0o1777)
    with pytest.raises(ImproperlyConfigured, match="a folder of its own"):
        home.private(tmp_path)
    assert tmp_path.stat().st_mode & 0o777 == 0o777
