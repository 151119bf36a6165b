"""The lists, audiences and computed field that the demo comes with."""

from contextlib import suppress

from django.utils import timezone

import meeseeks_core as mc
from audience_site.audiences import consent, saving, suppression
from audience_site.audiences.models import Audience
from audience_site.datasets.models import Dataset
from audience_site.demo import campaigns

# Each list's people: a condition, and the share of those who meet it.
LISTS = {
    "Staff": ("city in (London, Chicago, Berlin) and age != 65+", 0.012),
    "Opted out": ("everyone", 0.035),
    "Webinar signups": ("interests in (Photography, Travel) and plan != free", 0.08),
}

AUDIENCES = (
    (
        "Young iPhone shoppers",
        "Men aged 18-24 who saw an iPhone 6S or 6S Plus in the last two weeks.",
        'gender = male and age = 18-24 and keywords in ("iPhone 6S", "iPhone 6S Plus") within 14 days',
    ),
    ("High spenders", "Have spent 1,000 or more.", "spend >= 1000"),
    (
        "Lapsed high spenders",
        "Worth winning back: no order for three months.",
        'audience "High spenders" and last(orders) more than 90 days ago '
        'and not (list Staff or list "Opted out")',
    ),
    (
        "Ready to upgrade",
        "Buy often, but are on a lower plan.",
        "plan in (free, silver) and orders is set within 180 days at least 3 times "
        "and `accepts marketing` = yes",
    ),
    (
        "Winter sports",
        "Ski, or have been looking at the gear.",
        '(interests = Skiing or keywords in ("ski jacket", "ski goggles", snowboard) within 30 days) '
        "and country != AU",
    ),
    ("Gadget lovers", "Interested in gadgets or gaming.", "interests in (Gadgets, Gaming)"),
)

COMPUTED = {"average order": "average(orders)"}

TAGS = {
    "Interests": ("Young iPhone shoppers", "Winter sports", "Gadget lovers"),
    "Lifecycle": ("High spenders", "Lapsed high spenders", "Ready to upgrade"),
}


def furnish(dataset: Dataset) -> None:
    """A list is left as it is if it, or a field that chose its people, has been renamed or deleted."""
    db, is_new = dataset.open(), not dataset.audiences.exists()
    present = {each.name for each in db.lists}
    for seed, (name, (condition, share)) in enumerate(LISTS.items(), start=101):
        if is_new or name in present:
            with suppress(mc.UnknownField):
                db.add_to_list(name, db.ids(mc.as_query(condition) & mc.InSplit(seed, 0, share)))
    if is_new:
        dataset.currency = "USD"
        dataset.save(update_fields=["currency"])
        consent.add_rule(None, dataset, mc.as_query("`accepts marketing` = no"), "No marketing consent")
        _save_audiences(dataset)
        with db.snapshot() as snapshot:
            opted_out = next(each for each in snapshot.lists if each.name == "Opted out")
        suppression.mark(None, dataset, opted_out, confirmed=True)
        campaigns.add(dataset)
        # The page of audiences opens on the latest change.
        dataset.audiences.filter(name=AUDIENCES[0][0]).update(changed=timezone.now())
    campaigns.plant_effect(dataset)


def _save_audiences(dataset: Dataset) -> None:
    saved = [
        saving.save(Audience(dataset=dataset, name=name, description=description), mc.as_query(text), None)
        for name, description, text in AUDIENCES
    ]
    for audience in saved:
        saving.retag(audience, [tag for tag, names in TAGS.items() if audience.name in names])
