"""What one run measured."""

import json
import os
import platform
import subprocess
from dataclasses import asdict, dataclass, field
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

from benchmarks.servers import REDIS

PACKAGES = ("chdb-core", "duckdb", "redis", "polars", "numpy", "django")
COUNT = "Count"
EVENTS = "Conditions on events"
IN_USE, NEW, UPDATED = OURS = ("Meeseeks", "Meeseeks, new process", "Meeseeks, after updates")


@dataclass
class Heat:
    """One kind of question: milliseconds by engine. One that ran out of time has the first few only."""

    answers: list[Any] = field(default_factory=list)
    first: dict[str, list[float]] = field(default_factory=dict)
    warm: dict[str, list[float]] = field(default_factory=dict)


@dataclass
class Results:
    profiles: int
    seed: int
    about: dict[str, str]
    heats: dict[str, dict[str, Heat]] = field(default_factory=dict)  # by task, then by kind
    figures: dict[str, float] = field(default_factory=dict)
    waits: dict[str, list[float]] = field(default_factory=dict)  # milliseconds, by what a user did
    trips: dict[str, float] = field(default_factory=dict)  # to a shard, for the same
    sections: list[str] = field(default_factory=list)  # that are finished

    def heat(self, task: str, kind: str) -> Heat:
        return self.heats.setdefault(task, {}).setdefault(kind, Heat())

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(self)) + "\n")

    @classmethod
    def load(cls, path: Path) -> "Results":
        saved = json.loads(path.read_text())
        heats = {
            task: {kind: Heat(**heat) for kind, heat in kinds.items()}
            for task, kinds in saved["heats"].items()
        }
        return cls(**saved | {"heats": heats})

    def peers_only(self) -> "Results":
        kept = Results(self.profiles, self.seed, circumstances())
        for task, kinds in self.heats.items():
            kept.heats[task] = {
                kind: Heat(heat.answers, of_peers(heat.first), of_peers(heat.warm))
                for kind, heat in kinds.items()
            }
        return kept


def of_peers(timings: dict[str, list[float]]) -> dict[str, list[float]]:
    return {name: ms for name, ms in timings.items() if name not in OURS}


def circumstances() -> dict[str, str]:
    def output(*command: str) -> str:
        return subprocess.run(
            command, capture_output=True, text=True, cwd=Path(__file__).parent
        ).stdout.strip()

    edited = output("git", "diff", "--name-only", "HEAD", "--", ":/*.py", ":/*.html")
    memory = psutil.virtual_memory().total / 2**30
    server = output(REDIS, "--version").split()
    versions = [f"Python {platform.python_version()}", f"{server[0]} server {server[2].removeprefix('v=')}"]
    return {
        "day": str(date.today()),
        "commit": output("git", "describe", "--always") + (", edited" if edited else ""),
        "machine": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GB",
        "versions": ", ".join(versions + [f"{name} {version(name)}" for name in PACKAGES]),
    }
