"""Lets a command use the built-in servers while `meeseeks up` is not running."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.conf import settings

from audience_site.platform.home import try_lock
from audience_site.platform.models import Shard
from audience_site.server.processes import lock
from audience_site.server.supervisor import Supervisor


@contextmanager
def servers_running(say: Callable[[str], None]) -> Iterator[None]:
    with (settings.HOME / "up.lock").open("ab") as up:
        if not any(shard.is_private for shard in Shard.objects.all()) or not try_lock(up):
            yield
            return
        supervisor = Supervisor(say)
        supervisor.family = lock(settings.HOME / "children.lock", 30, "Meeseeks is still stopping.")
        try:
            supervisor.start_servers()
            yield
        finally:
            supervisor.stop()
