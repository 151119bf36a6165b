"""What has happened since a backup, and a restore must not undo: opt-outs, and access that was taken away."""

from dataclasses import dataclass, field

import polars as pl

import meeseeks_core as mc
from audience_site.accounts.models import AuditEntry, User
from audience_site.audiences import rules
from audience_site.audiences.models import NeverExport
from audience_site.datasets.models import Dataset

LEFT_OUT = "Left out before the restore"


class Access:
    """The users as they are before the restore."""

    def __init__(self) -> None:
        self._users = list(User.objects.all())
        self._history = _history()

    def keep(self) -> list[str]:
        """In another home, a user of the same name is another account, so only a ban carries over."""
        is_same_home = bool(self._history & _history())
        for user in self._users:
            row = User.objects.filter(username=user.username)
            if is_same_home:
                row.update(password=user.password, role=user.role, is_active=user.is_active)
            elif not user.is_active:
                row.update(is_active=False)
        self._keep_an_admin()
        return ["Users keep their present passwords and roles, and stay disabled."] if is_same_home else []

    def _keep_an_admin(self) -> None:
        """Those of the backup may all have been disabled since, by admins whom it does not know."""
        if not User.objects.filter(role="admin", is_active=True).exists():
            for user in self._users:
                if user.is_admin and user.is_active:
                    defaults = {"password": user.password, "role": user.role, "is_active": True}
                    User.objects.update_or_create(username=user.username, defaults=defaults)


def _history() -> set[object]:
    """Things that only one home, or a restored copy of it, can have."""
    first = AuditEntry.objects.last()
    keys: set[object] = set(Dataset.objects.values_list("key", flat=True))
    return keys | ({(first.at.replace(microsecond=0), first.action, first.subject)} if first else set())


@dataclass
class OptOuts:
    """One dataset's. Its never-export lists keep their entries, and all who are left out now stay out."""

    loaded: mc.Loaded
    lists: list[str] = field(default_factory=list)  # the IDs of the restored lists that are rules
    everyone: str | None = None  # that of a list of all who are left out now
    is_whole: bool = True

    def carry_over(self) -> None:
        """While the present datasets and rules are in force."""
        try:
            dataset = Dataset.objects.named(self.loaded.replaces or "")
            kept = {each: self.loaded.keep_list(each) for each in rules.never_export_lists(dataset)}
            self.lists = [kept[each.list_id] for each in dataset.never_export.all() if each.list_id in kept]
            if (query := rules.suppressed(dataset)) is not None:
                self.everyone = self.loaded.add_list(LEFT_OUT, _ids(dataset.open(), query))
        except (mc.DataDamaged, mc.BadInput):  # the damage may be why the backup is wanted
            self.is_whole = False

    def mark(self) -> None:
        """Among the restored rows."""
        dataset, _ = Dataset.objects.get_or_create(key=self.loaded.id, defaults={"name": self.loaded.name})
        for list_id in filter(None, [*self.lists, self.everyone]):
            NeverExport.objects.get_or_create(dataset=dataset, list_id=list_id)

    def trim(self) -> list[str]:
        """Once the backup is in force, the new list needs only those whom no other rule leaves out."""
        dataset = Dataset.objects.named(self.loaded.name)
        if not self.is_whole:
            return [f'Not all the opt-outs of "{dataset}" could be read. Repeat those made since the backup.']
        if self.everyone is None:
            return []
        db, marked = dataset.open(), dataset.never_export
        others = [rules.covered_by(dataset, each.query) for each in marked.exclude(list_id=self.everyone)]
        needed = _ids(db, mc.And((mc.InList(self.everyone), *(~each for each in others))))
        if not len(needed):
            marked.filter(list_id=self.everyone).delete()
            db.drop_list(self.everyone)
            return []
        db.save_list(self.everyone, needed)
        name = next(each.name for each in db.lists if each.id == self.everyone)
        return [f'People in "{dataset}" who stay out of exports through the list "{name}": {len(needed):,}.']


def _ids(db: mc.Database, query: mc.Query) -> pl.Series:
    return pl.concat([pl.Series("id", dtype=pl.String), *(rows["id"] for rows in db.rows(query))])
