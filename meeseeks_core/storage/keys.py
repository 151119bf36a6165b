"""The names of our keys. A hash tag keeps the keys that one script uses in one cluster slot."""

# On every shard: id, roster, roster_version, commit. On the home also head:<dataset>, manifest:<dataset>.
SHARD = "meeseeks:{home}:shard"

PENDING = "meeseeks:{home}:pending"  # bundles being written, by when their registration lapses
RETIRED = "meeseeks:{home}:retired"  # bundles that left a manifest, by when
PINS = "meeseeks:{home}:pins"  # commits that long reads still use, by when the pin lapses
DOOMED = "meeseeks:{home}:doomed"  # bundles being deleted


def lease(name: str) -> str:
    return f"meeseeks:{{home}}:lease:{name}"


def next_in_line(name: str) -> str:
    return f"meeseeks:{{home}}:next:{name}"


def write(write_id: str) -> str:
    return f"meeseeks:{{home}}:write:{write_id}"


def blobs(token: str) -> str:
    return f"meeseeks:{{{token}}}"


def array(token: str, name: str) -> str:
    return f"meeseeks:{{{token}}}:{name}"
