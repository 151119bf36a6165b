"""Times Meeseeks beside its peers, checks that they agree, and writes docs/performance.md."""

import argparse
import secrets
import signal
from pathlib import Path

import platformdirs

from benchmarks import results
from benchmarks.race import Disagreement
from benchmarks.report import page
from benchmarks.results import REAL, Result
from benchmarks.run import Run
from benchmarks.say import say
from benchmarks.sections import SECTIONS, SIZES, sections_at


def sizes(text: str) -> list[str]:
    chosen = [size if size == REAL else str(int(size)) for size in text.split(",")]
    if any(size != REAL and int(size) < 2000 for size in chosen):
        raise argparse.ArgumentTypeError("the smallest size is 2000")
    return chosen


def sections(text: str) -> list[str]:
    if unknown := set(text.split(",")) - set(SECTIONS):
        raise argparse.ArgumentTypeError(f"no section is called {', '.join(unknown)}")
    return text.split(",")


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--profiles", type=sizes, default=SIZES, metavar="N,N", help=f"default: {','.join(SIZES)}")
    add("--only", type=sections, default=list(SECTIONS), metavar="A,B", help=f"default: {','.join(SECTIONS)}")
    add("--queries", type=int, default=25, metavar="N", help="random queries of each of the 8 kinds (25)")
    add("--budget", type=float, default=2, metavar="S", help="seconds for a slower peer on each kind (2)")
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
        help="where benchmarks/results/ and docs/ are written (the repository)",
    )
    modes = parser.add_mutually_exclusive_group().add_argument
    modes(
        "--tune", action="store_true", help="time only Meeseeks, against the peers' saved run; save nothing"
    )
    modes("--serve", action="store_true", help="start the loaded shards and print their URLs, for a profiler")
    modes("--render", action="store_true", help="measure nothing; write the page from the saved results")
    return parser.parse_args()


def measure(section: str, run: Run, options: argparse.Namespace) -> None:
    size = run.size
    say(f"{size}: {section}")
    folder = options.root / "benchmarks" / "results"
    if options.tune:
        run.recall([result for result in results.saved(folder) if result.size == size], section)
    result = Result(size, section, run.seed, results.circumstances())
    SECTIONS[section](run, result)
    print(page.summary(result), flush=True)
    if not options.tune:
        result.save(folder)
        render(options.root)


def render(root: Path) -> None:
    page.write(results.saved(root / "benchmarks" / "results"), root / "docs")


def main() -> None:
    options = arguments()
    if options.render:
        return render(options.root)
    for size in options.profiles:
        run = Run(
            size,
            options.work.resolve() / size,
            options.seed,
            options.queries,
            options.budget * 1000,
            options.tune,
        )
        if options.serve:
            with run.shards() as urls:
                input("\n".join([*urls, "Press Enter to stop."]))
        else:
            for section in [name for name in options.only if name in sections_at(size)]:
                measure(section, run, options)
    return None


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped too
    try:
        main()
    except Disagreement as error:
        raise SystemExit(f"The answers differ. {error}") from None
