"""Makes an installation ready to run. Each step is safe to repeat."""

from contextlib import suppress

import redis
from django.conf import settings
from django.core.management import call_command

import meeseeks_core as mc
from audience_site.accounts.models import User
from audience_site.accounts.passwords import draw_password
from audience_site.accounts.roles import ADMIN
from audience_site.platform.engine import jobs_redis
from audience_site.platform.models import Shard
from audience_site.server.private_redis import is_new_enough
from audience_site.server.processes import StartFailed

PRIVATE_SHARDS = ["shard-1", "shard-2"]


def prepare_database() -> None:
    call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    if Shard.objects.exists():
        return
    if settings.FIRST_SHARD_URLS:  # tried first, because the variable is not read again once they are kept
        with mc.Store(settings.FIRST_SHARD_URLS) as store:
            store.datasets()
    Shard.objects.bulk_create(Shard(location=each) for each in settings.FIRST_SHARD_URLS or PRIVATE_SHARDS)


def refuse_an_unfit_jobs_server() -> None:
    with suppress(redis.RedisError):  # it may come up later, and /healthz says so meanwhile
        if not is_new_enough(version := str(jobs_redis().info("server")["redis_version"])):
            raise StartFailed(f"The server in MEESEEKS_JOBS_URL runs Redis {version}. It needs 7.0 or later.")
        mc.probe_queue_server(settings.JOBS_URL)


def is_first_start() -> bool:
    return not User.objects.exists()


def prepare_admin() -> str:
    """Returns the words that say how to sign in."""
    if not is_first_start():
        return "Sign in as before. If the password is lost, run: meeseeks password admin"
    password = settings.FIRST_ADMIN_PASSWORD or draw_password()
    User.objects.create_user("admin", password, ADMIN)
    if settings.FIRST_ADMIN_PASSWORD:
        return "Sign in as admin, with the password in MEESEEKS_ADMIN_PASSWORD."
    return f"Sign in as admin, with the password {password}\nIt is shown only this once."
