"""Each web process loads large datasets ahead of their first edit, search and insights."""

import logging
import threading
import time

from django import db

import meeseeks_core as mc
from audience_site.insights import cards, charts
from audience_site.platform import limits
from audience_site.platform.engine import store

PAUSE_SECONDS = 2

log = logging.getLogger(__name__)


def keep_warm() -> None:
    threading.Thread(target=_keep_warm, name="warming", daemon=True).start()


def warm() -> None:
    for name in store().warm():
        with store().open(name).snapshot() as snapshot:
            for card in charts.of_first_fields(cards.cards_of(snapshot.spec.fields), limits.CHARTED_FIELDS):
                if card.shape == "histogram" and not card.is_hidden:  # every audience's has the same bins
                    snapshot.histogram(None, card.field.name, bins=charts.BINS)


def _keep_warm() -> None:
    while True:
        try:
            warm()
        except (mc.MeeseeksError, db.Error) as error:  # whoever asks for that data is told
            log.debug("Could not warm: %s", error)
            db.connection.close()
        time.sleep(PAUSE_SECONDS)
