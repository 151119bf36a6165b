"""Finds every URL of the site, and visits each as each role."""

import html
import re

import pytest
from django.test import Client
from django.urls import URLResolver, get_resolver

from audience_site.accounts.models import User
from audience_site.accounts.roles import Role, allows
from audience_site.audiences.models import Audience
from audience_site.demo.loader import load_demo
from tests.site_fixtures import signed_in

PUBLIC = {"accounts:login", "server:health", "server:metrics", "sources:receive"}
PUBLIC_IN_API = {"api/openapi.json"}
FOR_VIEWERS = {
    "accounts": "logout password",
    "api_tokens": "index revoke",
    "audiences": "list new count search span detail insights versions favour gallery",
    "datasets": "home",
    "insights": "panel compare arrange activity rfm",
}
ADMIN_APPS = (
    "accounts:",
    "backups:",
    "datasets:",
    "demo:",
    "destinations:",
    "feed:",
    "imports:",
    "privacy:",
    "shards:",
    "sources:",
)
ADMIN_PAGES = ("exports:lift", "exports:exclusion")


def routes(resolver=None, prefix="", namespace=""):
    """Each URL's route, full name and view."""
    for entry in (resolver or get_resolver()).url_patterns:
        route = prefix + str(entry.pattern)
        if isinstance(entry, URLResolver):
            yield from routes(entry, route, f"{entry.namespace}:" if entry.namespace else namespace)
        else:
            yield route, f"{namespace}{entry.name}", entry.callback


PAGES = [each for each in routes() if not each[0].startswith("api/")]
API = [each for each in routes() if each[0].startswith("api/")]


def address(route, dataset, number=987654):
    route = re.sub(r"<(\w+:)?dataset>", dataset.name, route)
    return "/" + re.sub(r"<[^>]+>", str(number), route)


def test_each_page_asks_for_the_role_that_it_should():
    needs = {name: getattr(view, "required_role", None) for _, name, view in PAGES}
    assert {name for name, role in needs.items() if role is None} == PUBLIC
    open_to_viewers = {f"{app}:{name}" for app, names in FOR_VIEWERS.items() for name in names.split()}
    assert {name for name, role in needs.items() if role == Role.VIEWER} == open_to_viewers
    for_marketers = [name for name, role in needs.items() if role == Role.MARKETER]
    assert [name for name in for_marketers if name.startswith(ADMIN_APPS + ADMIN_PAGES)] == []


def test_strangers_reach_nothing(make_dataset, client, as_admin):
    dataset = make_dataset({"city": "category"})
    for route, name, _ in PAGES:
        if name not in PUBLIC:
            for response in (client.get(address(route, dataset)), client.post(address(route, dataset))):
                assert response.get("Location", "").startswith("/login/?next="), route
    for route in {route for route, _, _ in API} - PUBLIC_IN_API - {"api/", "api/docs"}:
        methods = ("GET", "POST", "PUT", "PATCH", "DELETE")
        for caller in (client, as_admin):  # a session is no token
            statuses = {caller.generic(method, address(route, dataset)).status_code for method in methods}
            assert statuses - {405} == {401}, route


@pytest.mark.parametrize("role", Role.values)
def test_each_role_gets_what_is_its_own_and_nothing_else(admin, role):
    demo, user = load_demo(profiles=500), User.objects.create_user("walker", None, role)
    check_every_link(demo, user)
    check_every_route(demo, user)


def check_every_route(demo, user):
    """An empty request, about things that exist or do not, is never a crash."""
    client = signed_in(user)
    guarded = [(route, view.required_role) for route, name, view in PAGES if name not in PUBLIC]
    visits = [("get", Audience.objects.first().pk), ("post", 987654), ("post", Audience.objects.first().pk)]
    for method, number in visits:
        for route, needed in guarded:
            response = getattr(client, method)(address(route, demo, number))
            if route.startswith("logout"):
                client.force_login(user)
            assert not response.get("Location", "").startswith("/login/?next="), route
            if allows(user.role, needed):
                assert response.status_code < 500, route
                assert b"An admin can give it to you" not in getattr(response, "content", b""), route
            else:
                assert response.status_code == 403, route


def crawl(client: Client):
    """Follows links from the first page, taking two of each shape."""
    waiting, shapes, seen = ["/"], [], {"/"}
    while waiting:
        url = waiting.pop(0)
        response = client.get(url, follow=True)
        yield url, response
        text = response.text if response["Content-Type"].startswith("text/html") else ""
        for link in map(html.unescape, re.findall(r'(?:<a [^>]*?href|hx-get)="([/?][^"#]*)', text)):
            link = url.partition("?")[0] + link if link.startswith("?") else link
            shape = re.sub(r"=[^&]*|/[^/]*\d[^/]*", "", link)
            if link not in seen and shapes.count(shape) < 2:
                seen.add(link)
                shapes.append(shape)
                waiting.append(link)


def check_every_link(demo, user):
    """Each works, and only viewers meet no person."""
    pages = dict(crawl(signed_in(user)))
    assert len(pages) > 10
    assert {url: page.status_code for url, page in pages.items() if page.status_code != 200} == {}

    people = next(demo.open().rows(None, ["email"]))
    traces = re.compile("|".join(map(re.escape, [*people["id"], *people["email"].drop_nulls()])))
    showing_people = [url for url, page in pages.items() if not page.streaming and traces.search(page.text)]
    assert bool(showing_people) == (user.role != Role.VIEWER), showing_people
