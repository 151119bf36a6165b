"""Changes to a dataset's spec. Each is a draft to review, and is applied only if it harms nothing."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

from django.db.models import QuerySet

import meeseeks_core as mc
from audience_site.accounts.models import User
from audience_site.datasets import effects
from audience_site.datasets.models import Dataset
from audience_site.datasets.wording import ROLES, describe_setting
from audience_site.jobs.models import Job
from audience_site.jobs.receipts import audited
from audience_site.jobs.running import start
from audience_site.platform.templatetags.ui import people

CONVERTED_AT_ONCE = 50_000  # pages leave a preview of more values than this to a job
_ANSWERS = {
    "decimal": "Say how its numbers are written, in the draft or with --decimal.",
    "date_order": "Say how its dates are written, in the draft or with --date-order.",
}


class Refused(mc.BadInput):
    """The change would break an audience or a rule, or alter it unnoticed."""


@dataclass(frozen=True)
class Review:
    steps: list[str]
    uses: list[effects.Dependant] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    preview: mc.RetypePreview | None = None

    @property
    def losses(self) -> int:
        return self.preview.unconvertible if self.preview else 0

    @property
    def refusal(self) -> str:
        return effects.refusal(self.uses)


@dataclass(frozen=True)
class Change(ABC):
    name: str = ""  # of the field, or its permanent ID
    settings: dict[str, Any] = field(default_factory=dict)
    losses: int = 0  # how many unconvertible values the admin has agreed to lose

    action: ClassVar[str]

    @abstractmethod
    def review(self, dataset: Dataset, db: mc.Database) -> Review: ...

    @abstractmethod
    def write(self, dataset: Dataset, db: mc.Database, progress: mc.Progress) -> None: ...


class AddField(Change):
    action = "added field"

    def review(self, dataset: Dataset, db: mc.Database) -> Review:
        _check_fit(db.spec, _changed(mc.Field("", self.name, ""), self.settings))
        settings = [describe_setting(*each) for each in self.settings.items()]
        return Review([f'Add the field "{self.name}". Nobody has a value in it yet.', *settings])

    def write(self, dataset: Dataset, db: mc.Database, progress: mc.Progress) -> None:
        db.add_fields({self.name: self.settings})


class DropField(Change):
    action = "dropped field"

    def review(self, dataset: Dataset, db: mc.Database) -> Review:
        with db.snapshot() as snapshot:
            old = stored_field(snapshot.spec, self.name)
            holders = snapshot.count(mc.field(old.id).is_set())
            uses = effects.of_field(dataset, snapshot, old, None)
        warning = f"The values of {people(holders)} will be deleted for good."
        return Review([f'Delete the field "{old.name}".'], uses, [warning] if holders else [])

    def write(self, dataset: Dataset, db: mc.Database, progress: mc.Progress) -> None:
        db.drop_field(self.name)


class EditField(Change):
    action = "changed field"

    def is_slow_to_review(self, db: mc.Database) -> bool:
        old, changed = self._differences(db.spec)
        return (
            _converts(old, _changed(old, changed)) and db.count(mc.field(old.id).is_set()) > CONVERTED_AT_ONCE
        )

    def preview(self, db: mc.Database, progress: mc.Progress | None = None) -> mc.RetypePreview | None:
        old, changed = self._differences(db.spec)
        if not _converts(old, _changed(old, changed)):
            return None
        try:
            return db.preview_retype(old.id, **{"kind": old.kind} | changed, progress=progress)
        except mc.Question as question:
            raise mc.BadInput(f"{question.problem} {_ANSWERS[question.option]}") from None

    def review(self, dataset: Dataset, db: mc.Database, preview: mc.RetypePreview | None = None) -> Review:
        old, changed = self._differences(db.spec)
        new, preview = _changed(old, changed), preview or self.preview(db)
        with db.snapshot() as snapshot:
            uses = effects.of_field(
                dataset, snapshot, old, new, loses=bool(preview and preview.unconvertible)
            )
            warnings = effects.warnings(snapshot, old, new)
        return Review([describe_setting(*each) for each in changed.items()], uses, warnings, preview)

    def write(self, dataset: Dataset, db: mc.Database, progress: mc.Progress) -> None:
        old, changed = self._differences(db.spec)

        def watch(done: int, total: int) -> None:
            """A rebuild takes long enough for someone to save an audience that it would alter."""
            progress(done, total)
            with db.snapshot() as snapshot:
                _refuse(effects.of_field(dataset, snapshot, old, _changed(old, changed), bool(self.losses)))

        db.change_field(old.id, drop_unconvertible=bool(self.losses), progress=watch, **changed)

    def _differences(self, spec: mc.Spec) -> tuple[mc.Field, dict[str, Any]]:
        old = stored_field(spec, self.name)
        changed = _differing(self.settings, settings_of(old))
        _check_fit(spec, _changed(old, changed))
        return old, changed


class EditSettings(Change):
    action = "changed dataset settings"

    def review(self, dataset: Dataset, db: mc.Database) -> Review:
        with db.snapshot() as snapshot:
            changed = _differing(self.settings, vars(snapshot.spec))
            uses = effects.of_settings(dataset, snapshot, set(changed))
        return Review([describe_setting(*each) for each in changed.items()], uses)

    def write(self, dataset: Dataset, db: mc.Database, progress: mc.Progress) -> None:
        changed = {name: value or "" for name, value in _differing(self.settings, vars(db.spec)).items()}
        db.change_settings(**changed, progress=progress)


CHANGES: dict[str, type[Change]] = {
    each.action: each for each in (AddField, DropField, EditField, EditSettings)
}


def stored_field(spec: mc.Spec, name: str) -> mc.Field:
    found = spec.field(name)
    if found not in spec.fields:
        raise mc.BadInput("The ID is not a field that can be changed.")
    return found


def settings_of(field: mc.Field) -> dict[str, Any]:
    return vars(field) | {"properties": {each.name: each.kind for each in field.properties}}


def _changed(field: mc.Field, settings: dict[str, Any]) -> mc.Field:
    merged = settings_of(field) | settings
    merged["properties"] = tuple(mc.Property(*each) for each in merged["properties"].items())
    return mc.Field(**merged)


def _converts(old: mc.Field, new: mc.Field) -> bool:
    pairs = ((each, new.find_property(each.name)) for each in old.properties)
    return new.kind != old.kind or any(after and after.kind != before.kind for before, after in pairs)


def _check_fit(spec: mc.Spec, new: mc.Field) -> None:
    if (namesake := spec.find(new.name)) and namesake.id != new.id:
        raise mc.BadInput(f'There is already a field called "{namesake.name}".')
    if new.role is None:
        return
    role = ROLES[new.role].lower()
    if rival := next((each for each in spec.fields if each.role == new.role and each.id != new.id), None):
        raise mc.BadInput(f'"{rival.name}" is already the {role} in ad files. Take that role from it first.')
    kinds = [kind.name for kind in mc.KINDS.values() if new.role in kind.roles]
    if new.kind not in kinds:
        raise mc.BadInput(f"The {role} in ad files must be of the kind {' or '.join(kinds)}.")


def _differing(settings: dict[str, Any], present: dict[str, Any]) -> dict[str, Any]:
    changed = {name: value for name, value in settings.items() if present[name] != value}
    if not changed:
        raise mc.BadInput("That changes nothing.")
    return changed


def _refuse(uses: list[effects.Dependant]) -> None:
    if reason := effects.refusal(uses):
        raise Refused(reason)


def apply(dataset: Dataset, change: Change, user: User | None, progress: mc.Progress) -> None:
    """Reviews it again: the data and the audiences may have moved on since the admin looked."""
    db = dataset.open()
    review = change.review(dataset, db)
    _refuse(review.uses)
    if review.losses > change.losses:
        raise Refused(f"The values of {people(review.losses)} would not convert. Review the change again.")
    known = db.spec.find(change.name)
    subject = known.name if known else change.name or dataset.name
    with audited(user, change.action, subject, dataset=dataset.name, change=" ".join(review.steps)):
        replace(change, losses=review.losses).write(dataset, db, progress)


def start_applying(dataset: Dataset, change: Change, user: User) -> Job:
    title = f"The change to {dataset}"[:200]
    return start(apply_job, title, user, key=dataset.key, action=change.action, **asdict(change))


def apply_job(job: Job, key: str, action: str, **draft: Any) -> None:
    apply(_dataset(key), CHANGES[action](**draft), job.user, partial(job.progress, note="Rebuilding"))


def latest_job(dataset: Dataset) -> Job | None:
    return Job.objects.of(apply_job).filter(arguments__key=dataset.key).first()


def start_previewing(dataset: Dataset, change: EditField, user: User) -> Job:
    return start(preview_job, "Trying the change on every value", user, key=dataset.key, **asdict(change))


def preview_job(job: Job, key: str, **draft: Any) -> dict[str, Any] | None:
    preview = EditField(**draft).preview(_dataset(key).open(), partial(job.progress, note="Converting"))
    return asdict(preview) if preview else None


def previews(dataset: Dataset) -> QuerySet[Job]:
    """Their results quote people's values."""
    return Job.objects.of(preview_job).filter(arguments__key=dataset.key)


def _dataset(key: str) -> Dataset:
    dataset = Dataset.objects.filter(key=key).first()
    if dataset is None:
        raise mc.BadInput("The dataset has been deleted.")
    return dataset
