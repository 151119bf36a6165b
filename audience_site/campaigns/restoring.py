"""A restore cannot take back what has been sent, so holdouts, the cap and the sends stay as they are."""

from django.utils import timezone

import meeseeks_core as mc
from audience_site.audiences.models import Split
from audience_site.campaigns import experiments
from audience_site.campaigns.models import Cap, Experiment
from audience_site.datasets.models import Dataset


class Campaigns:
    """One dataset's, as they are before the restore."""

    def __init__(self, loaded: mc.Loaded) -> None:
        dataset, self._loaded = Dataset.objects.filter(key=loaded.id).first(), loaded
        self._running = sorted(experiments.running(dataset), key=lambda x: x.created) if dataset else []
        self._caps = list(Cap.objects.filter(dataset=dataset))
        self._is_whole = True

    def keep(self) -> list[str]:
        """Among the restored rows. A split whose audience is gone has nothing left to keep people out of."""
        if not (dataset := Dataset.objects.filter(key=self._loaded.id).first()):
            return []
        for cap in self._caps:
            Cap.objects.update_or_create({"sends": cap.sends, "days": cap.days}, dataset=dataset)
        self._keep_log(mc.SENDS, mc.SENDS)
        audiences = {None, *dataset.audiences.values_list("pk", flat=True)}
        kept = [self._keep(dataset, each) for each in self._running if each.audience_id in audiences]
        said = [f'The experiment "{each}" in "{dataset}" goes on, with its holdout.' for each in kept]
        lost = f'Not all the sends and experiments\' entries in "{dataset}" could be read.'
        return said if self._is_whole else [*said, lost]

    def _keep(self, dataset: Dataset, present: Experiment) -> Experiment:
        same = {name: getattr(present, name) for name in ("audience_id", "seed", "shares")}
        restored = (each for each in experiments.running(dataset) if same.items() <= vars(each).items())
        experiment = next(restored, None) or _started_again(dataset, present, same)
        self._keep_log(present.log, experiment.log)
        return experiment

    def _keep_log(self, log: str, restored_as: str) -> None:
        try:
            self._loaded.keep_log(log, restored_as)
        except mc.DataDamaged:  # which may be why the backup is wanted
            self._is_whole = False


def _started_again(dataset: Dataset, present: Experiment, same: dict[str, object]) -> Experiment:
    """Without its goal, which may name what the backup lacks."""
    values = same | {"name": present.name, "created": present.created}
    if present.audience_id:
        experiment = experiments.of(Split.objects.create(**values))
    else:
        experiments.global_holdouts(dataset).update(ended=timezone.now())
        experiment = dataset.experiments.create(**values, log=present.log)
    experiment.set(balance=present.balance)
    return experiment
