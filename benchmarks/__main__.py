"""Times Meeseeks beside its peers, checks that they agree, and writes docs/performance.md."""

import argparse
import secrets
import signal
from pathlib import Path

import platformdirs

from benchmarks.race import Disagreement
from benchmarks.report import page
from benchmarks.results import Results, circumstances
from benchmarks.run import Run
from benchmarks.say import say
from benchmarks.sections import SECTIONS


def profiles(text: str) -> int:
    if int(text) < 2000:
        raise argparse.ArgumentTypeError("the smallest size is 2000")
    return int(text)


def sections(text: str) -> list[str]:
    if unknown := set(text.split(",")) - set(SECTIONS):
        raise argparse.ArgumentTypeError(f"no section is called {', '.join(unknown)}")
    return [name for name in SECTIONS if name in text.split(",")]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--profiles", type=profiles, default=10_000_000, metavar="N", help="default: ten million")
    add("--only", type=sections, metavar="A,B", help=f"some of {','.join(SECTIONS)}; writes no page")
    add("--queries", type=int, default=25, metavar="N", help="random queries of each of the 8 kinds (25)")
    add("--budget", type=float, default=0.3, metavar="S", help="seconds for a slow peer on each kind (0.3)")
    add("--seed", type=int, default=secrets.randbelow(10**6), help="default: a fresh one")
    add(
        "--work",
        type=Path,
        default=platformdirs.user_cache_path("meeseeks-bench"),
        metavar="FOLDER",
        help="keeps the generated files and loaded engines for the next run (%(default)s)",
    )
    add(
        "--root",
        type=Path,
        default=Path(__file__).parents[1],
        metavar="FOLDER",
        help="where benchmarks/results.json and docs/ are written (the repository)",
    )
    modes = parser.add_mutually_exclusive_group().add_argument
    modes("--tune", action="store_true", help="reuse the last run's seed and peers' timings; writes no page")
    modes(
        "--resume", action="store_true", help="go on with the last run, from the section that it stopped in"
    )
    modes("--serve", action="store_true", help="start the loaded shards and print their URLs, for a profiler")
    modes("--render", action="store_true", help="measure nothing; write the page from the last run")
    return parser.parse_args()


def main() -> None:
    options = arguments()
    folder = options.work.resolve() / str(options.profiles)
    last = folder / "results.json"
    if (options.tune or options.render or options.resume) and not last.exists():
        raise SystemExit(f"Nothing has been measured at {options.profiles:,} profiles in {options.work}.")
    if options.render:
        return page.write(Results.load(last), options.root)
    results = Results(options.profiles, options.seed, circumstances())
    if options.tune or options.resume:
        results = Results.load(last) if options.resume else Results.load(last).peers_only()
    run = Run(folder, results, options.queries, options.budget * 1000, options.tune)
    if options.serve:
        with run.shards() as urls:
            input("\n".join([*urls, "Press Enter to stop."]))
        return None
    for section in [name for name in options.only or SECTIONS if name not in results.sections]:
        say(section)
        SECTIONS[section](run)
        run.clear_scratch()
        results.sections.append(section)
        if not options.tune:
            results.save(last)
    print(page.summary(results))
    return None if options.only or options.tune else page.write(results, options.root)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped too
    try:
        main()
    except Disagreement as error:
        raise SystemExit(f"The answers differ. {error}") from None
