import logging

import redis
from django.conf import settings
from django.db import DatabaseError
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from audience_site.accounts.roles import public
from audience_site.platform import disk
from audience_site.platform.engine import jobs_redis, store
from audience_site.server.metrics import SiteCollector
from meeseeks_core import StorageError, probe_queue_server

log = logging.getLogger(__name__)


@public
@require_safe
def health(request: HttpRequest) -> HttpResponse:
    """Anyone may ask, so the reason for a failure goes only to the log."""
    if problem := first_problem():
        log.warning("Not healthy: %s", disk.explain(problem))
        return HttpResponse("unavailable\n", status=503, content_type="text/plain")
    return HttpResponse("ok\n", content_type="text/plain")


def first_problem() -> str | None:
    try:
        store().datasets()
        jobs_redis().ping()
        probe_queue_server(settings.JOBS_URL)
        return next((each.problem for each in store().shards() if each.problem and not each.drained), None)
    except (StorageError, DatabaseError, redis.RedisError) as error:
        return str(error)


@public
@require_safe
def prometheus(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        raise Http404
    if not constant_time_compare(
        request.headers.get("Authorization", ""), f"Bearer {settings.METRICS_TOKEN}"
    ):
        return HttpResponse(status=401, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(generate_latest(SiteCollector()), content_type=CONTENT_TYPE_LATEST)
