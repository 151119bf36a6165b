"""The `meeseeks` program: the site's management commands, with their failures put in one line."""

import ctypes
import gc
import os
import signal
import sys
import warnings
from difflib import get_close_matches
from importlib.metadata import version

import django
from django.core import management
from django.core.exceptions import ImproperlyConfigured

# Django has a `check` of its own, which `manage.py check` still reaches.
MODULES = {"check": "check_data", "feed-url": "feed_url", "write-key": "write_key"}
# These give way to the site and the shards, so that long work does not slow anyone's counts.
BACKGROUND = {"backup", "clock", "demo", "feed", "import", "source", "worker"}
# Arrow's allocator and polars' would each keep, for every thread, the most that it has ever used.
ONE_HEAP = {"ARROW_DEFAULT_MEMORY_POOL": "system", "_RJEM_MALLOC_CONF": "narenas:1,muzzy_decay_ms:0"}
M_ARENA_MAX = -8  # from glibc's malloc.h


def main() -> None:
    set_up()
    name, *arguments = sys.argv[1:] or ["--help"]
    if name in ("help", "--help", "-h"):
        print(usage())
    elif name == "--version":
        print(version("meeseeks"))
    else:
        os.nice(10 if name in BACKGROUND else 0)
        load(name).run_from_argv(["meeseeks", name, *arguments])


def manage() -> None:
    set_up()
    management.execute_from_command_line(["feed_url" if word == "feed-url" else word for word in sys.argv])


def set_up() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "audience_site.settings"
    if "MALLOC_ARENA_MAX" not in os.environ:  # or with glibc each thread keeps what it frees
        getattr(ctypes.CDLL(None), "mallopt", lambda *_: 0)(M_ARENA_MAX, 1)
    if sys.argv[1:2] == ["web"]:
        os.environ.update(ONE_HEAP | dict(os.environ))
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    gc.disable()  # what is imported lives on, and collecting over it took a third of a command's time
    try:
        django.setup()
    except (ImproperlyConfigured, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    gc.freeze()
    gc.enable()


def commands() -> dict[str, str]:
    """Each of the product's commands, with the app that has it."""
    names = {module: name for name, module in MODULES.items()}
    found = management.get_commands().items()
    return {names.get(module, module): app for module, app in found if app.startswith("audience_site.")}


def load(name: str) -> management.BaseCommand:
    known = commands()
    if name not in known:
        hint = "".join(f' Did you mean "{nearest}"?' for nearest in get_close_matches(name, known, n=1))
        sys.exit(f'Error: There is no command "{name}".{hint} `meeseeks --help` lists them.')
    return management.load_command_class(known[name], MODULES.get(name, name))


def usage() -> str:
    lines = [f"  {name:<10} {load(name).help.splitlines()[0]}" for name in sorted(commands())]
    return "\n".join(["usage: meeseeks COMMAND [--help]", "", *lines])
