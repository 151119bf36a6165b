"""The demo's lookalike. A worker learns it, so the first start does not wait."""

from importlib.util import find_spec

import meeseeks_core as mc
from audience_site.campaigns.lookalikes import training
from audience_site.campaigns.lookalikes.models import Lookalike
from audience_site.datasets.models import Dataset
from audience_site.jobs import schedules

SEED = "Ready to upgrade"
FEWEST_PROFILES = 20_000  # or its seed would be small


def learn(dataset: Dataset, profiles: int) -> None:
    """After each load, since that replaces everyone's scores."""
    if profiles < FEWEST_PROFILES or not find_spec("sklearn"):
        return
    lookalikes = Lookalike.objects.filter(audience__dataset=dataset)
    if not lookalikes.exists() and (seed := dataset.audiences.filter(folded_name=mc.fold(SEED)).first()):
        training.keep(None, seed)
    for each in lookalikes:
        schedules.start_now(each.key)
