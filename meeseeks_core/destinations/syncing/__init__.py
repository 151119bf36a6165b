"""Keeps a destination equal to an audience, by sending what differs from what it has acknowledged."""

from meeseeks_core.destinations.services import DESTINATIONS, find_destination
from meeseeks_core.destinations.services.base import DeliveryFailed, Destination
from meeseeks_core.destinations.services.settings import CHANNELS, Setting
from meeseeks_core.destinations.syncing.changes import Wanted, find_changes
from meeseeks_core.destinations.syncing.ledger import AlreadyRunning, Ledger
from meeseeks_core.destinations.syncing.running import Run, TooManyRemovals
from meeseeks_core.destinations.syncing.sending import Report

__all__ = [
    "CHANNELS",
    "DESTINATIONS",
    "AlreadyRunning",
    "DeliveryFailed",
    "Destination",
    "Ledger",
    "Report",
    "Run",
    "Setting",
    "TooManyRemovals",
    "Wanted",
    "find_changes",
    "find_destination",
]
