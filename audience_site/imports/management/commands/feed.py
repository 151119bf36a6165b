import signal
from contextlib import suppress
from threading import Event
from typing import Any

from audience_site.imports.feed.feeds import consume_all
from audience_site.platform import commands


class Command(commands.Command):
    help = "Apply the feeds of all datasets until stopped. `meeseeks up` runs this."

    def handle(self, **options: Any) -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            consume_all(Event())
