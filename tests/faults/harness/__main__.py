"""python -m tests.faults.harness --faults 1000"""

import argparse
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tests.faults.harness.connections import Connections
from tests.faults.harness.product import Product
from tests.faults.harness.running import run
from tests.faults.harness.worker import hurry, processes
from tests.faults.harness.world import World

COLUMNS = {
    "finished": "Work finished",
    "error": "Named error",
    "OutcomeUnknown": "Outcome unknown",
    "killed": "Work stopped",
}


def print_report(world, tally):
    """As docs/faults.md shows it."""
    print(f"| Fault | Struck | {' | '.join(COLUMNS.values())} |\n|---|--:|--:|--:|--:|--:|")
    rows = {
        name[0].upper() + name[1:]: [tally["fault", name, each] for each in COLUMNS] for name in world.faults
    }
    rows["**All**"] = list(map(sum, zip(*rows.values(), strict=True)))
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(f'{cell:,}' for cell in (sum(cells), *cells))} |")
    struck = [count for key, count in tally.items() if key[0] == "work"]
    print(
        f"\n{tally['at the swap']:,} of the faults struck at the swap, and each of the {len(struck)} kinds "
        f"of work was struck between {min(struck)} and {max(struck)} times. "
        f"The readers got {tally['answers']:,} right answers and {tally['read errors']:,} named errors."
    )


def main():
    parser = argparse.ArgumentParser(description="Strikes work with faults, and stops at a wrong answer.")
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--jobs", type=int, default=1, help="how many sets of servers, each with the next seed"
    )
    parser.add_argument("--product", action="store_true", help="kill the processes of `meeseeks up` instead")
    parser.add_argument("--connections", action="store_true", help="kill sources and syncs instead")
    options = parser.parse_args()
    began, seeds = time.monotonic(), range(options.seed, options.seed + options.jobs)
    shares = [len(range(place, options.faults, options.jobs)) for place in range(options.jobs)]
    world = Connections if options.connections else Product if options.product else World
    with ProcessPoolExecutor(options.jobs, processes, hurry, (setattr, world.slack)) as pool:
        tally = sum(pool.map(partial(run, world), seeds, shares), Counter())
    if options.connections:
        Connections.report(tally)
    else:
        print_report(world, tally)
    print(f"\nSeconds: {time.monotonic() - began:,.0f}")


if __name__ == "__main__":
    main()
