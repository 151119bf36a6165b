"""python -m tests.faults.harness --faults 1000"""

import argparse
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.faults.harness.running import run
from tests.faults.harness.worker import hurry, processes

RESULTS = ["finished", "killed", "OutcomeUnknown"]


def print_report(tally):
    print("| Fault | Struck | Work finished | Named error | Outcome unknown | Worker killed |")
    print("|---|--:|--:|--:|--:|--:|")
    results = {}
    for key, count in tally.items():
        if key[0] == "fault":
            for name in (key[1].capitalize(), "**All**"):
                results.setdefault(name, Counter())[key[2] if key[2] in RESULTS else "error"] += count
    for name, counts in sorted(results.items(), key=lambda each: each[0].startswith("*")):
        cells = [
            counts.total(),
            *(counts[each] for each in ("finished", "error", "OutcomeUnknown", "killed")),
        ]
        print(f"| {name} | {' | '.join(f'{cell:,}' for cell in cells)} |")
    print("\nWork struck:", ", ".join(f"{key[1]} {n}" for key, n in tally.items() if key[0] == "work"))
    for name in ("at the swap", "answers", "read errors"):
        print(f"{name.capitalize()}: {tally[name]:,}")


def main():
    parser = argparse.ArgumentParser(description="Strikes work with faults, and stops at a wrong answer.")
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--jobs", type=int, default=1, help="how many sets of servers, each with the next seed"
    )
    options = parser.parse_args()
    began, seeds = time.monotonic(), range(options.seed, options.seed + options.jobs)
    shares = [len(range(place, options.faults, options.jobs)) for place in range(options.jobs)]
    with ProcessPoolExecutor(options.jobs, processes, hurry) as pool:
        tally = sum(pool.map(run, seeds, shares), Counter())
    print_report(tally)
    print(f"Seconds: {time.monotonic() - began:,.0f}")


if __name__ == "__main__":
    main()
