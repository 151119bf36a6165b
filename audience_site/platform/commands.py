"""The base of every `meeseeks` command."""

import os
import signal
import sys
from argparse import SUPPRESS
from contextlib import suppress
from typing import Any

import redis
from django.conf import settings
from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import DatabaseError

from audience_site.platform import disk, home
from meeseeks_core import BadInput, MeeseeksError

DJANGO_OPTIONS = {"version", "verbosity", "settings", "pythonpath", "traceback", "no_color", "force_color"}


class Command(BaseCommand):
    requires_system_checks = []  # they import every snapshot, which would double the time to start

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        for action in parser._actions:
            if action.dest in DJANGO_OPTIONS:
                action.help = SUPPRESS
        return parser

    def run_from_argv(self, argv: list[str]) -> None:
        options = vars(self.create_parser_for_shell(argv).parse_args(argv[2:]))
        try:
            self.execute(*options.pop("args", ()), **options)
            sys.stdout.flush()
        except CommandError as error:
            if options["traceback"]:
                raise
            sys.exit(f"Error: {error}")
        except BrokenPipeError:  # as in `meeseeks sample ... | head`
            os._exit(128 + signal.SIGPIPE)
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)

    def create_parser_for_shell(self, argv: list[str]) -> CommandParser:
        self._called_from_command_line = True
        return self.create_parser(argv[0], argv[1])

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            return super().execute(*args, **options)
        except BrokenPipeError:
            raise
        except (MeeseeksError, OSError, redis.RedisError, DatabaseError) as error:
            raise CommandError(describe(error)) from error

    def say(self, message: object) -> None:
        """Progress and messages go to standard error, so that standard output can be piped."""
        with suppress(OSError):  # it may be a file on a full disk
            self.stderr.write(str(message), style_func=str)


def describe(error: Exception) -> str:
    if disk.problem() and not isinstance(error, BadInput):
        return disk.explain(error)
    if isinstance(error, DatabaseError):
        return f"The site's database cannot be used ({error}). Has `meeseeks up` run on {settings.HOME}?"
    if str(home.socket_folder(settings.HOME)) in str(error) and not home.is_held(settings.HOME / "up.lock"):
        return f"Meeseeks is not running on {settings.HOME}. Start it with `meeseeks up`."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)
