"""An import's options as flags, for the commands `import` and `source`."""

from argparse import ArgumentParser
from importlib import import_module

_command = import_module("audience_site.imports.management.commands.import")
options_from, with_flags = _command._options, _command._with_flags


def add_options(parser: ArgumentParser) -> None:
    for name in ("_add_people", "_add_columns", "_add_form"):
        getattr(_command, name)(parser)
