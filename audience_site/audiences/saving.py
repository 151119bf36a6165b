"""Every change to a saved audience, with its checks, its version and its line in the audit log."""

from collections.abc import Callable, Iterable

from django.db import transaction
from django.utils import timezone

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.audiences import resolve
from audience_site.audiences.models import PERMANENT_ID, Audience, DailySize, Version
from audience_site.audiences.rules import protects
from audience_site.datasets.models import Dataset
from audience_site.datasets.uses import RUNNING_USES, Use, all_uses, refuse_if_used
from audience_site.platform import limits
from audience_site.platform.errors import Forbidden
from audience_site.platform.names import first_unused, numbered
from audience_site.platform.registry import Registry

AFTER_SAVING = Registry[Callable[[Audience], None]]("holdings")  # may raise `BadInput`, which undoes an edit


class Conflict(mc.BadInput):
    """Someone else saved the audience while it was being edited."""

    def __init__(self, newer: Audience) -> None:
        author = newer.changed_by or "Someone"
        super().__init__(f'{author} saved version {newer.version} of "{newer}" while you were editing it.')
        self.newer = newer


@transaction.atomic
def save(audience: Audience, query: mc.Query, user: User | None, based_on: int | None = None) -> Audience:
    stored = _lock(audience, user)
    if stored and based_on is not None and based_on != stored.version:
        raise Conflict(stored)
    _check_name(audience)
    with audience.dataset.open().snapshot() as snapshot:
        catalog = resolve.AudienceCatalog(audience.dataset)
        size, today = snapshot.count(catalog.expand(query, stored)), snapshot.today
        audience.definition = catalog.with_ids(snapshot, query).to_json()
    if stored and _content(stored) == _content(audience):
        return stored
    _write(audience, stored, user, size)
    if stored:
        _check_users(audience)
        for check in AFTER_SAVING:
            check(audience)
    DailySize.objects.update_or_create(audience=audience, day=today, defaults={"size": size})
    audit.record(user, "saved audience", audience, dataset=audience.dataset.name, version=audience.version)
    return audience


def restore(version: Version, user: User, based_on: int) -> Audience:
    """Brings back the definition, as a new version. The name stays."""
    return save(version.audience, version.query, user, based_on)


@transaction.atomic
def save_copy(original: Audience, query: mc.Query, user: User, name: str, description: str) -> Audience:
    """With the original's splits, or the copy would be a way to reach a holdout unawares."""
    dataset = original.dataset
    is_taken = dataset.audiences.filter(folded_name=mc.fold(name)).exists()
    name = _unused_name(dataset, name) if is_taken else name
    copy = save(
        Audience(dataset=dataset, name=name, description=description, tags=original.tags), query, user
    )
    for split in original.splits.order_by("id"):
        copy.splits.create(user=user, name=split.name, seed=split.seed, shares=split.shares)
    return copy


def _unused_name(dataset: Dataset, name: str) -> str:
    names = (f"{name[: mc.limits.NAME_CHARACTERS - 20]} ({copy})" for copy in numbered("copy"))
    return first_unused(names, dataset.audiences.values_list("name", flat=True))


@transaction.atomic
def archive(audience: Audience, user: User | None, archived: bool = True) -> None:
    _lock(audience, user)
    audience.archived = archived
    audience.save(update_fields=["archived"])
    action = "archived audience" if archived else "unarchived audience"
    audit.record(user, action, audience, dataset=audience.dataset.name)


@transaction.atomic
def hand_over(audience: Audience, owner: User, user: User) -> None:
    _lock(audience, user)
    if not (owner.is_active and owner.is_marketer):
        raise mc.BadInput(f"{owner} cannot change audiences, so cannot own one.")
    audience.owner = owner
    audience.save(update_fields=["owner"])
    audit.record(user, "changed owner", audience, dataset=audience.dataset.name, owner=str(owner))


def retag(audience: Audience, tags: Iterable[str]) -> None:
    """Tags change nobody's membership, so they make no version, and any marketer may set them."""
    spelled = (" ".join(tag.replace("\0", "").split()) for tag in tags)
    unique: dict[str, str] = {}
    for tag in filter(None, spelled):
        limits.enforce(len(tag), limits.TAG_CHARACTERS, "characters in a tag")
        unique.setdefault(mc.fold(tag), tag)
    limits.enforce(len(unique), limits.TAGS, "tags on an audience")
    audience.tags = [unique[key] for key in sorted(unique)]
    audience.save(update_fields=["tags"])


@transaction.atomic
def delete(audience: Audience, user: User | None) -> None:
    _lock(audience, user)
    refuse_if_used(audience.dataset, audience)
    audit.record(user, "deleted audience", audience, dataset=audience.dataset.name)
    audience.delete()


def _lock(audience: Audience, user: User | None) -> Audience | None:
    """A dataset's audiences change one at a time: two edits that are each fine could together make a loop."""
    Dataset.objects.select_for_update().get(pk=audience.dataset.pk)
    if audience.pk is None:
        return None
    stored = Audience.objects.filter(pk=audience.pk).first()
    if stored is None:
        raise mc.UnknownAudience(audience.name)
    if user and (reason := barrier(stored, user)):
        raise Forbidden(reason)
    return stored


def barrier(audience: Audience, user: User) -> str:
    """Why this marketer may not change it, if they may not."""
    if user.is_admin:
        return ""
    if protects(audience):
        return f'"{audience}" decides who is never exported, so only an admin can change it.'
    if audience.owner not in (None, user) and (use := _running_on(audience)):
        return f'"{audience}" feeds {use}, so only its owner, {audience.owner}, or an admin can change it.'
    return ""


def _running_on(audience: Audience) -> Use | None:
    catalog = resolve.AudienceCatalog(audience.dataset)
    uses = (use for source in RUNNING_USES for use in source(audience.dataset))
    return next((use for use in uses if audience in catalog.reached_from(use.query)), None)


def _check_name(audience: Audience) -> None:
    audience.name = " ".join(audience.name.split())
    audience.description = audience.description.strip()
    audience.folded_name = mc.fold(audience.name)
    limits.enforce(len(audience.name), mc.limits.NAME_CHARACTERS, "characters in the name")
    limits.enforce(len(audience.description), limits.DESCRIPTION_CHARACTERS, "characters in the description")
    if not audience.name:
        raise mc.BadInput("Give the audience a name.")
    if "\0" in audience.name + audience.description:
        raise mc.BadInput("A name or a description cannot hold a null character.")
    if PERMANENT_ID.fullmatch(audience.name):
        raise mc.BadInput(f'"{audience.name}" reads as the number of an audience. Add a word to it.')
    namesakes = audience.dataset.audiences.filter(folded_name=audience.folded_name).exclude(pk=audience.pk)
    if namesake := namesakes.first():
        which = "an archived" if namesake.archived else "an"
        raise mc.BadInput(f'There is already {which} audience called "{audience.name}". Choose another name.')


def _content(audience: Audience) -> dict[str, object]:
    return {"name": audience.name, "description": audience.description, "definition": audience.definition}


def _write(audience: Audience, stored: Audience | None, user: User | None, size: int) -> None:
    audience.version = stored.version + 1 if stored else 1
    audience.changed, audience.changed_by = timezone.now(), user
    audience.owner = stored.owner if stored else audience.owner or user
    audience.tags = stored.tags if stored else audience.tags
    audience.save()
    audience.versions.create(
        number=audience.version, author=user, created=audience.changed, size=size, **_content(audience)
    )


def _check_users(audience: Audience) -> None:
    """An audience that grows must not push those built on it past a limit."""
    catalog = resolve.AudienceCatalog(audience.dataset)
    for use in all_uses(audience.dataset):
        try:
            catalog.expand(use.query)
        except mc.LimitExceeded as error:
            raise mc.LimitExceeded(f"That would make {use} too large. {error}") from None
