"""Child processes that are restarted when they die, and that never outlive their parent."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from audience_site.platform.home import try_lock
from meeseeks_core import MeeseeksError

# Each child leads a process group, with a shell in it that waits on a pipe from the parent. The pipe
# closes however the parent ends, SIGKILL included, and the shell then kills the group.
GUARD = "read -r _; kill -s KILL 0"
LAUNCH = 'exec 3<&0; sh -c "$0" <&3 >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'
LONGEST_PAUSE_SECONDS = 10


class StartFailed(MeeseeksError):
    """`meeseeks up` cannot go on."""


class Child:
    def __init__(self, name: str, command: Sequence[str], inherits: Sequence[int] = ()) -> None:
        self.name, self.command, self.inherits = name, command, inherits
        self.pause = 0.0
        self.start()

    def start(self) -> None:
        self.started = time.monotonic()
        self.process = subprocess.Popen(
            ["sh", "-c", LAUNCH, GUARD, *self.command],
            stdin=subprocess.PIPE,
            pass_fds=self.inherits,
            start_new_session=True,
        )

    @property
    def is_dead(self) -> bool:
        return self.process.poll() is not None

    def revive(self) -> bool:
        """Starts it again if it has died, waiting longer each time that it dies young."""
        age = time.monotonic() - self.started
        if not self.is_dead or age < self.pause:
            return False
        self.pause = (
            0 if age > 2 * LONGEST_PAUSE_SECONDS else min(2 * self.pause + 0.5, LONGEST_PAUSE_SECONDS)
        )
        self.kill()
        self.start()
        return True

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS says the second of a group of zombies
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()


def stop(children: Iterable[Child], patience: float) -> None:
    children = list(children)
    for child in children:
        child.process.terminate()
    wait_until(lambda: all(child.is_dead for child in children), patience)
    for child in children:
        child.kill()


def wait_until(condition: Callable[[], object], seconds: float = float("inf")) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def lock(path: Path, patience: float, refusal: str) -> IO[bytes]:
    """Held until every process that has the file open has ended."""
    file = path.open("ab")
    if not wait_until(lambda: try_lock(file), patience):
        file.close()
        raise StartFailed(refusal)
    return file
