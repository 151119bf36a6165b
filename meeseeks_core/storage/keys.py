"""The names of our keys. A hash tag keeps the keys that one script uses in one cluster slot."""

import re

# On every shard: id, roster, roster_version, commit, uploads (how many it has taken).
# On the home also: head:<dataset>, manifest:<dataset>, uploads:<shard> (how many it is known to have taken).
SHARD = "meeseeks:{home}:shard"

PENDING = "meeseeks:{home}:pending"  # bundles being written, by when their registration lapses
RETIRED = "meeseeks:{home}:retired"  # bundles that left a manifest, by when
PINS = "meeseeks:{home}:pins"  # commits that long reads still use, by when the pin lapses
DOOMED = "meeseeks:{home}:doomed"  # bundles being deleted
RECEIPTS = "meeseeks:{home}:receipts"  # callers' notes of their commits, until they have dealt with them


def line(name: str) -> str:
    """A dataset's writers, in the order in which they came."""
    return f"meeseeks:{{home}}:line:{name}"


def claims(name: str) -> str:
    """When each writer's place lapses, and `since` when the first has had its turn."""
    return f"meeseeks:{{home}}:claims:{name}"


def erased(dataset_id: str) -> str:
    """The fingerprints of erased IDs and addresses, by when. It outlasts a restore, and the dataset."""
    return f"meeseeks:{{home}}:erased-1:{dataset_id}"


def write(write_id: str) -> str:
    return f"meeseeks:{{home}}:write:{write_id}"


def token_of(key: str) -> str | None:
    """The bundle that a key belongs to, if any."""
    found = re.match(r"meeseeks:\{([0-9a-f]{20})\}", key)
    return found[1] if found else None


def blobs(token: str) -> str:
    return f"meeseeks:{{{token}}}"


def array(token: str, name: str) -> str:
    return f"meeseeks:{{{token}}}:{name}"
