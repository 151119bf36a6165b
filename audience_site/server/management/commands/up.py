import os
import signal
import sys
from typing import Any

from django.core.management import CommandParser

from audience_site.platform import commands
from audience_site.server.supervisor import Supervisor

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Command(commands.Command):
    help = "Start everything, and stop it all on Ctrl-C."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=int, default=8000, help="default: 8000")
        parser.add_argument(
            "--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)"
        )
        parser.add_argument("--no-demo", action="store_true", help="on the first start, make no demo dataset")

    def handle(self, *, host: str, port: int, no_demo: bool, **options: Any) -> None:
        os.umask(0o077)
        os.environ["OBJC_DISABLE_INITIALIZE_FORK_SAFETY"] = "YES"  # or macOS ends forked workers
        for ending in ENDINGS:
            if ending != signal.SIGHUP or signal.getsignal(ending) != signal.SIG_IGN:  # respects nohup
                signal.signal(ending, leave)
        Supervisor(self.say).run(host, port, demo=not no_demo)


def leave(*_: object) -> None:
    for ending in ENDINGS:
        signal.signal(ending, signal.SIG_IGN)
    sys.exit(0)
