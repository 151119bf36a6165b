"""Takes a person out of experiments, and the names of priority groups. The engine sees to their logs."""

import meeseeks_core as mc
from audience_site.datasets.holders import RECORDS, holder, redact
from audience_site.datasets.models import Dataset


@holder(RECORDS)
def redact_names(dataset: Dataset, person: mc.Traces) -> int:
    experiments = redact(dataset.experiments.all(), ["name", "balance", "goal"], person)
    return len(experiments) + len(redact(dataset.priorities.all(), ["name"], person))
