"""Adding, changing and removing sources, for pages, the API and the command."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.connections.sources.models import Source
from audience_site.connections.sources.running import Reached, open_origin, run_source
from audience_site.datasets.models import Dataset
from audience_site.jobs import alerts, schedules
from audience_site.jobs.models import Schedule
from audience_site.platform.credentials import seal
from audience_site.platform.engine import store
from meeseeks_core import sources


def described(name: str, url: str, query: str, cursor: str, cron: str, list_name: str = "") -> Source:
    """Checked, and not yet saved."""
    name = " ".join(name.split())
    if not (0 < len(name) <= 100 and name.isprintable()):
        raise mc.BadInput("A source needs a name of up to 100 characters.")
    if Source.objects.ready().filter(name__iexact=name).exists():
        raise mc.BadInput(f'There is already a source "{name}". Choose another name.')
    source = Source(name=name, list_name=list_name.strip())
    _point(source, url, query, cursor, cron)
    return source


def add(user: User | None, source: Source, dataset: str, options: dict[str, Any]) -> Source:
    """Makes the dataset if it is new."""
    source.options = with_defaults(source, options)
    _check_options(source)
    if dataset not in store().datasets():
        store().open(dataset).declare({}, *map(options.get, ("id_kind", "time_zone", "country")))
    source.dataset = Dataset.objects.named(store().open(dataset).name)
    with transaction.atomic():
        forget_draft(source.name)
        start(user, source)
    return source


def with_defaults(source: Source, options: dict[str, Any]) -> dict[str, Any]:
    return sources.Options.of({**open_origin(source).defaults, **options}).to_json()


def forget_draft(name: str) -> None:
    """One that was left in the wizard gives up its name."""
    for left in Source.objects.filter(name__iexact=name):
        if left.draft:
            left.draft.discard()


def start(user: User | None, source: Source) -> None:
    source.draft = None
    source.save()
    _schedule(source)
    audit.record(user, "added source", source, dataset=str(source.dataset), address=source.address)


def change(
    user: User | None,
    source: Source,
    url: str,
    query: str,
    cursor: str,
    cron: str,
    options: Mapping[str, Any] = {},
) -> None:
    """With no `url` it keeps its own. A new address, query or cursor makes it read everything again."""
    if (schedule := schedules.find(source.key)) and schedule.is_busy:
        raise mc.BadInput("It is running. Change it when that has ended.")
    before = source.address, source.query, source.cursor
    _point(source, url or source.url, query, cursor, cron)
    source.options = with_defaults(source, source.options | dict(options))
    _check_options(source)
    if (source.address, source.query, source.cursor) != before:
        source.reached, source.pending = (
            asdict(replace(Reached(**source.reached), position={}, columns=[])),
            {},
        )
    if schedule and schedule.cron != source.cron:
        source.checked = timezone.now()  # it is not late for times that it did not have
    source.save()
    _schedule(source)
    audit.record(user, "changed source", source, dataset=str(source.dataset), address=source.address)


def remove(user: User | None, source: Source) -> None:
    """What it has imported stays."""
    if follower := Schedule.objects.filter(after=source.key).first():
        raise mc.BadInput(f"{follower} runs after this source. Change or remove that first.")
    schedules.clear(source.key)
    alerts.clear(f"{source.key}:late")
    audit.record(user, "removed source", source, dataset=str(source.dataset))
    source.delete()


def answer(user: User, source: Source, choice: str) -> None:
    """To the question that stopped its last run. It holds for later runs too."""
    schedule = schedules.find(source.key)
    asked = (schedule and schedule.job and schedule.job.result) or {}
    for value, _ in asked.get("choices", ()):
        if str(value) == choice:
            change(user, source, "", source.query, source.cursor, source.cron, {asked["option"]: value})


def replaces(options: Mapping[str, Any]) -> bool:
    """Whether an import with these removes what it does not bring."""
    return bool(options.get("replace")) or options.get("replace_events") not in (None, "none", "alike")


def _check_options(source: Source) -> None:
    if replaces(source.options) and (source.cursor or source.list_name):
        raise mc.BadInput("Only a source with no cursor can replace, and never a list.")


def _point(source: Source, url: str, query: str, cursor: str, cron: str) -> None:
    if "\0" in query + cursor + source.list_name or len(cursor) > 200 or len(source.list_name) > 200:
        raise mc.BadInput("The query, the cursor or the list's name is too long, or has a null character.")
    address = sources.open_origin(url, query, cursor).address
    _refuse_our_own(address)
    source.query, source.cursor, source.cron = query.strip(), cursor.strip(), schedules.checked(cron)
    source.has_credentials = bool(address.user or address.password or address.settings)
    source.address = str(address) if source.has_credentials else url.strip()
    source.credentials = seal({"url": url}) if source.has_credentials else ""


def _refuse_our_own(address: sources.Address) -> None:
    """They hold the hashes of passwords, and the key to every credential."""
    if address.scheme in ("file", "sqlite"):
        pattern = str(Path("/", address.place.lstrip("/")).resolve())
        own = (settings.HOME / name for name in ("site.sqlite3", "secret-key"))
        if any(path.match(pattern) for path in own):
            raise mc.BadInput("That address takes in Meeseeks's own files. Choose another.")


def _schedule(source: Source) -> None:
    assert source.dataset
    schedules.keep(
        source.key,
        run_source,
        f"The source “{source}”",
        {"source_id": source.pk},
        dataset=source.dataset.key,
        url=source.get_absolute_url(),
        cron=source.cron,
    )
