"""Takes an erased person out of destinations, and so out of the syncs' ledgers."""

import time

import meeseeks_core as mc
from audience_site.connections import running
from audience_site.connections.models import SyncRun
from audience_site.datasets.holders import RECORDS, holder, redact
from audience_site.datasets.models import Dataset

WAIT_SECONDS = 90  # for a run that is under way to begin its next round


@holder(RECORDS)
def note_in_ledgers(dataset: Dataset, person: mc.Traces) -> int:
    """Calls nobody: `tell` does, or else the clock."""
    for sync in dataset.syncs.all():
        if sync.ledger.exists:
            sync.ledger.note_erasure(person.keys)
    runs = redact(SyncRun.objects.filter(sync__dataset=dataset), ["problem", "rejected"], person)
    return len(runs) + len(redact(dataset.syncs.all(), ["name", "group"], person))


def tell(dataset: Dataset) -> list[str]:
    """Returns what can never be reached. What could not be reached just now is `Erasure.untold`."""
    syncs, deadline = list(dataset.syncs.all()), time.monotonic() + WAIT_SECONDS
    for sync in syncs:
        while sync.ledger.notes() and not running.pass_on_barred(sync) and time.monotonic() < deadline:
            time.sleep(0.2)
    lost = (each for each in syncs if each.has_lost_ledger)
    return [
        *(
            f'"{each.destination}": the sync "{each}" has lost its record. Remove them there.'
            for each in lost
        ),
        *(
            ["What a destination keeps outside its synced list, such as the person's profile there."]
            if syncs
            else []
        ),
    ]


def told(dataset: Dataset) -> list[str]:
    """A sentence, if there are syncs that are known to be rid of everyone who has been erased."""
    syncs = (each for each in dataset.syncs.all() if each.ledger.exists and not each.ledger.notes())
    names = ", ".join(f'"{each}"' for each in syncs)
    return (
        [f"These syncs have removed the person from their destinations, or never sent them: {names}."]
        if names
        else []
    )
