"""Stands between the web server's connections and the site, so that a slow client holds up nobody else."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from audience_site.platform import limits

SITE_THREADS = 8  # each keeps a connection to the database
STALL_SECONDS = 300  # a client that sends or takes nothing for this long is dropped
SMALL_BODY_BYTES = 1 << 20


class Gateway:
    """A connection's own thread does the waiting. The site runs on a few others, and only to make replies."""

    def __init__(self, site: WSGIApplication) -> None:
        self._site = site
        self._threads = ThreadPoolExecutor(SITE_THREADS, "site")

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        environ["gunicorn.socket"].settimeout(STALL_SECONDS)
        if 0 < int(environ.get("CONTENT_LENGTH") or 0) <= SMALL_BODY_BYTES:
            environ["wsgi.input"] = BytesIO(environ["wsgi.input"].read())
        return self._threads.submit(self._respond, environ, start_response).result()

    def _respond(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if "HTTP_TRANSFER_ENCODING" in environ:
            _measure_body(environ)
        return self._site(environ, start_response)


def _measure_body(environ: WSGIEnvironment) -> None:
    """Django takes a body with no length for empty. One byte too many is enough to have it refused."""
    body = environ["wsgi.input"].read(limits.REQUEST_BYTES + 1)
    environ["wsgi.input"], environ["CONTENT_LENGTH"] = BytesIO(body), str(len(body))
