"""Drives the builder as its script does, without a browser."""

import json
from html.parser import HTMLParser

from django.urls import reverse


class Builder(HTMLParser):
    """The form of a builder page or reply. Each step posts it, and takes on the reply's."""

    def __init__(self, client, dataset, query="", audience=None):
        super().__init__()
        self.client = client
        page = ("audiences:edit", [dataset, audience.pk]) if audience else ("audiences:new", [dataset])
        self.url = reverse(page[0], args=page[1])
        self.details = {"name": audience.name, "based_on": audience.version} if audience else {}
        self.take(client.get(self.url, {"q": query}))

    def take(self, response):
        self.response, self.fields = response, {}
        self.feed(response.text)
        return self

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        name = attributes.get("name", "")
        if tag == "select":
            self.select = name
        elif tag == "option" and "selected" in attributes and "." in self.select:
            self.fields[self.select] = [attributes["value"]]
        elif tag == "input" and (name == "tree" or "." in name):
            self.fields.setdefault(name, []).append(attributes["value"])

    def post(self, path, *edits, **fields):
        form = self.fields | self.details | fields | {"do": [json.dumps(edit) for edit in edits]}
        return self.client.post(self.url + path, form, headers={"HX-Request": "true"})

    def do(self, *edits):
        response = self.post("count/", *edits)
        assert response.status_code == 200, response.text
        return self.take(response)

    def set(self, name, *values):
        self.fields[name] = list(values)
        return self.do()

    def save(self, **fields):
        return self.post("save/", **fields)

    def __getitem__(self, name):
        return self.response.context[name]

    @property
    def size(self):
        return self["problem"] or self["tally"].size

    @property
    def rows(self):
        return [row for row in self["sheet"].include() + self["sheet"].exclude() if row.part != "end"]

    @property
    def figures(self):
        return [(row.matches, row.left) for row in self.rows]
