"""The engine's periods, shortened so that a test can outwait them."""

from meeseeks_core.maintenance import erasure
from meeseeks_core.storage import catalog, collection, heartbeat, lease

LEASE = 0.6
GRACE = 0.2
HOLD = 0.6
BEAT = 0.05
PRODUCT_SLACK = 3  # its background processes run at a low priority


def shorten(assign=setattr, slack=1):
    """`slack` is for tests in which no write may lose its turn on a busy machine."""
    assign(lease, "LEASE_SECONDS", LEASE * slack)
    assign(collection, "HOLD_SECONDS", HOLD * slack)
    assign(collection, "GRACE_SECONDS", GRACE)
    assign(collection, "INTERVAL", BEAT)
    assign(heartbeat, "INTERVAL", BEAT)
    assign(catalog, "RESEND_SECONDS", 0.4 * slack)
    assign(erasure, "PATIENCE_SECONDS", 1)
