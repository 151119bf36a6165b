"""Times Meeseeks beside its peers, and writes `docs/performance.md`. Run `python -m benchmarks --help`."""
