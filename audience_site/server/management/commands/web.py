import gc
import multiprocessing
from importlib import import_module
from typing import Any

from django.conf import settings
from django.core.management import CommandParser
from gunicorn.app.base import BaseApplication
from gunicorn.http import message

import meeseeks_core as mc
from audience_site.platform import commands, limits
from audience_site.server import warming
from audience_site.server.gateway import Gateway

OPTIONS = {
    # Most of these only wait for clients: `Gateway` lets a few work at once.
    "worker_class": "gthread",
    "threads": 256,
    "timeout": 120,
    "graceful_timeout": 3,
    "preload_app": True,
    "post_fork": lambda server, worker: warming.keep_warm(),
    "limit_request_line": limits.ADDRESS_BYTES,
    "loglevel": "warning",
    "control_socket_disable": True,
}


class Command(commands.Command):
    help = "Without `up`: serve the site."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--bind", default="127.0.0.1:8000", help="default: 127.0.0.1:8000")

    def handle(self, *, bind: str, **options: Any) -> None:
        # A link to the builder carries a whole query, but gunicorn's option alone stops at 8 KB.
        message.MAX_REQUEST_LINE = limits.ADDRESS_BYTES
        Gunicorn(OPTIONS | {"bind": bind, "workers": settings.WEB_PROCESSES}).run()


def _load_kernels() -> None:
    """If they must be compiled, a child does it: the compiler would leave 150 MB in every web process."""
    child = multiprocessing.get_context("fork").Process(target=mc.load_kernels)
    child.start()
    child.join()
    mc.load_kernels()


class Gunicorn(BaseApplication):  # type: ignore[misc]
    def __init__(self, options: dict[str, object]) -> None:
        self.options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> object:
        import_module(settings.ROOT_URLCONF)  # or each process's first request would wait for it
        _load_kernels()
        application = import_module("audience_site.wsgi").application
        gc.freeze()  # or some requests would wait while the collector walks every loaded module
        return Gateway(application)
