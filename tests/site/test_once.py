"""A form that is sent again, without the browser's help."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connections

import meeseeks_core as mc
from audience_site.accounts import once
from audience_site.accounts.models import Submission, User
from audience_site.audiences import saving
from audience_site.audiences.models import Audience
from tests.site_fixtures import signed_in


def token_of_a_page(client):
    return {
        "csrfmiddlewaretoken": re.search(r'csrfmiddlewaretoken" value="(\w+)', client.get("/users/").text)[1]
    }


@pytest.fixture
def duplicate(make_dataset):
    audience = saving.save(Audience(dataset=make_dataset({}), name="All"), mc.Everyone(), None)
    return audience.get_absolute_url() + "duplicate/"


def test_the_same_form_sent_many_times_at_once_acts_once(as_admin, admin, duplicate, monkeypatch):
    monkeypatch.setattr(once, "WAIT_SECONDS", 30)
    form = token_of_a_page(as_admin)

    def send(client):
        try:
            return client.post(duplicate, form).url
        finally:
            connections.close_all()

    with ThreadPoolExecutor(4) as pool:
        [address] = set(pool.map(send, [signed_in(admin) for _ in range(4)]))
    assert as_admin.post(duplicate, form, headers={"HX-Request": "true"})["HX-Redirect"] == address
    assert Audience.objects.count() == 2
    as_admin.post(duplicate, token_of_a_page(as_admin))
    assert Audience.objects.count() == 3


def test_a_repeat_does_not_wait_for_long(as_admin, duplicate, monkeypatch):
    monkeypatch.setattr(once, "WAIT_SECONDS", 0.1)
    as_admin.post(duplicate, form := token_of_a_page(as_admin))
    Submission.objects.update(led_to="")
    assert as_admin.post(duplicate, form).status_code == 409
    assert Audience.objects.count() == 2


def test_a_refused_form_can_be_sent_again_and_nothing_of_it_is_kept(as_admin):
    form = token_of_a_page(as_admin) | {"username": "kim", "role": "viewer"}
    taken = User.objects.create_user("kim")
    assert "already a user" in as_admin.post("/users/", form).text
    taken.delete()
    assert "new-password" in as_admin.post("/users/", form).text
    assert as_admin.post("/users/", form).url == "/users/"
    assert "new-password" in as_admin.post("/users/", form | {"username": "lee"}).text
    assert [(len(each.digest), each.led_to) for each in Submission.objects.all()] == [(64, "/users/")] * 2


def test_a_role_chosen_on_an_old_page_does_not_replace_a_newer_one(as_admin, viewer):
    sent = as_admin.post(f"/users/{viewer.pk}/access/", {"role": "admin", "was": "marketer"}, follow=True)
    assert "Someone gave viewer the viewer role" in sent.text
    assert User.objects.named("viewer").role == "viewer"


def test_visiting_the_address_of_a_form_says_so(as_admin):
    response = as_admin.get("/logout/")
    assert (response.status_code, "only takes a form" in response.text) == (405, True)
