"""A run: every kind of fault in turn."""

import sys
from itertools import cycle, islice


def run(kind_of_world, seed, faults):
    with kind_of_world(seed) as world:
        for number, fault in enumerate(islice(cycle(world.faults), faults), 1):
            try:
                world.strike(fault)
            except Exception as error:
                error.add_note(f"Fault {number} of seed {seed}")
                print(f"Seed {seed} failed: {error!r} {error.__notes__}", file=sys.stderr)
                raise
            if number % 25 == 0:
                print(f"Seed {seed}: {number} of {faults}", file=sys.stderr)
        return world.tally
