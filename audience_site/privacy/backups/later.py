"""What has happened since a backup, and a restore must not undo: opt-outs, and access that was taken away."""

from dataclasses import dataclass, field

import polars as pl

import meeseeks_core as mc
from audience_site.accounts.models import AuditEntry, User
from audience_site.audiences import consent, resolve, rules, suppression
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


@dataclass(frozen=True)
class AudienceRule:
    name: str
    channel: str
    alternatives: list[mc.Query]  # expanded, with permanent IDs


@dataclass
class OptOuts:
    """One dataset's. Its never-export lists keep their entries, and all who are left out now stay out."""

    loaded: mc.Loaded
    lists: dict[str, str] = field(default_factory=dict)  # the channels of the restored lists that are rules
    everyone: dict[str, str] = field(default_factory=dict)  # and of new lists of all who are left out now
    audiences: list[AudienceRule] = field(default_factory=list)
    is_whole: bool = True

    def carry_over(self) -> None:
        """While the present datasets and rules are in force."""
        try:
            dataset = Dataset.objects.named(self.loaded.replaces or "")
            self.audiences = _audience_rules(dataset)
            kept = {each: self.loaded.keep_list(each) for each in rules.never_export_lists(dataset)}
            marked = list(dataset.never_export.all())
            self.lists = {kept[each.list_id]: each.channel for each in marked if each.list_id in kept}
            for channel in sorted({each.channel for each in marked}):
                own = mc.Or(tuple(each.query for each in marked if each.channel == channel))
                if (query := rules.covered_by(dataset, own).active()) is not None:
                    name = f"{LEFT_OUT} ({channel})" if channel else LEFT_OUT
                    self.everyone[self.loaded.add_list(name, _ids(dataset.open(), query))] = channel
        except (mc.DataDamaged, mc.BadInput):  # the damage may be why the backup is wanted
            self.is_whole = False

    def mark(self) -> None:
        """Among the restored rows."""
        dataset, _ = Dataset.objects.get_or_create(key=self.loaded.id, defaults={"name": self.loaded.name})
        for list_id, channel in (self.lists | self.everyone).items():
            suppression.impose(dataset, channel, list_id=list_id)

    def trim(self) -> list[str]:
        """Once the backup is in force, a new list needs only those whom no other rule leaves out."""
        dataset = Dataset.objects.named(self.loaded.name)
        lost = [sentence for each in self.audiences for sentence in _make_again(dataset, each)]
        if not self.is_whole:
            return [
                *lost,
                f'Not all the opt-outs of "{dataset}" could be read. Repeat those made since the backup.',
            ]
        return lost + [sentence for each in self.everyone.items() for sentence in _trim(dataset, *each)]


def _audience_rules(dataset: Dataset) -> list[AudienceRule]:
    return [
        AudienceRule(
            rule.audience.name,
            rule.channel,
            _alternatives(resolve.expand(dataset, rule.audience.reference).active()),
        )
        for rule in dataset.never_export.select_related("audience")
        if rule.audience
    ]


def _make_again(dataset: Dataset, rule: AudienceRule) -> list[str]:
    """What the restored rules lack of it, or those who refuse from now on would go out."""
    restored = (each for each in _audience_rules(dataset) if each.channel in ("", rule.channel))
    in_force = {clause for each in restored for clause in each.alternatives}
    lacking = [each for each in rule.alternatives if each not in in_force]
    with dataset.open().snapshot() as snapshot:
        usable = [each for each in lacking if consent.can_be_rule(snapshot, each)]
    said = []
    if usable:
        query = usable[0] if len(usable) == 1 else mc.Or(tuple(usable))
        made = consent.add_rule(None, dataset, query, rule.name, rule.channel)
        said.append(f'The rule "{rule.name}" in "{dataset}" goes on, as "{made}".')
    if usable != lacking:
        said.append(f'Part of the rule "{rule.name}" could not be kept in "{dataset}". Make it again.')
    return said


def _alternatives(query: mc.Query | None) -> list[mc.Query]:
    if isinstance(query, mc.Or):
        return [each for clause in query.clauses for each in _alternatives(clause)]
    return [] if query is None else [query]


def _trim(dataset: Dataset, list_id: str, channel: str) -> list[str]:
    db, marked = dataset.open(), dataset.never_export
    others = marked.filter(channel__in=["", channel]).exclude(list_id=list_id)
    needed = _ids(
        db, mc.And((mc.InList(list_id), *(~rules.covered_by(dataset, each.query) for each in others)))
    )
    if not len(needed):
        marked.filter(list_id=list_id).delete()
        db.drop_list(list_id)
        return []
    db.save_list(list_id, needed)
    name = next(each.name for each in db.lists if each.id == list_id)
    return [f'People in "{dataset}" who stay out of exports through the list "{name}": {len(needed):,}.']


def _ids(db: mc.Database, query: mc.Query) -> pl.Series:
    return pl.concat([pl.Series("id", dtype=pl.String), *(rows["id"] for rows in db.rows(query))])
