import signal
from contextlib import suppress
from threading import Event
from typing import Any

from audience_site import commands
from audience_site.feed.feeds import consume_all


class Command(commands.Command):
    help = "Apply the feeds of all datasets until stopped. `meeseeks up` runs this."

    def handle(self, **options: Any) -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            consume_all(Event())
