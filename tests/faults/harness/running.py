"""A run: every kind of fault in turn."""

import sys
from itertools import cycle, islice

from tests.faults.harness.faults import FAULTS
from tests.faults.harness.world import World


def run(seed, faults):
    with World(seed) as world:
        for number, fault in enumerate(islice(cycle(FAULTS), faults), 1):
            try:
                world.strike(fault)
            except Exception as error:
                error.add_note(f"Fault {number} of seed {seed}")
                print(f"Seed {seed} failed: {error!r} {error.__notes__}", file=sys.stderr)
                raise
            if number % 25 == 0:
                print(f"Seed {seed}: {number} of {faults}", file=sys.stderr)
        return world.tally
