"""What one section measured at one size, kept as JSON so that the page can be made from several runs."""

import json
import os
import platform
import subprocess
from dataclasses import asdict, dataclass, field
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypedDict

import psutil

from benchmarks.servers import REDIS

REAL = "real"
PACKAGES = ("chdb-core", "duckdb", "redis", "pyroaring", "polars", "numpy", "django", "gunicorn")


class Heat(TypedDict):
    """One kind of question. An engine that ran out of time has the first few timings only."""

    answers: list[Any]
    ms: dict[str, list[float]]


def peers_in(heat: Heat) -> list[str]:
    return [name for name in heat["ms"] if not name.startswith("Meeseeks")]


class Call(TypedDict):
    name: str
    first: float
    repeated: float | None
    need: float


@dataclass
class Result:
    size: str  # a number of profiles, or REAL
    section: str
    seed: int
    about: dict[str, str]
    heats: dict[str, dict[str, Heat]] = field(default_factory=dict)  # by task, then by kind
    figures: dict[str, float] = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{self.size}-{self.section}.json").write_text(json.dumps(asdict(self)) + "\n")


def saved(folder: Path) -> list[Result]:
    """The smallest size first, and the real data before them all."""
    results = [Result(**json.loads(path.read_text())) for path in sorted(folder.glob("*.json"))]
    return sorted(results, key=lambda result: 0 if result.size == REAL else int(result.size))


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
