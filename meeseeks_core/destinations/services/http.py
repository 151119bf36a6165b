"""Calling a service: at its rate, with timeouts, following no redirect, and trying again when it is busy."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar
from urllib.parse import urlencode

import orjson

from meeseeks_core.destinations.services.base import DeliveryFailed, Destination, TryAgain

if TYPE_CHECKING:
    import urllib3

T = TypeVar("T")

CONNECT_SECONDS = 10
ANSWER_SECONDS = 30
PAUSES = (1, 2, 4, 8)  # before each further attempt, unless the service names its own
LONGEST_PAUSE = 90  # a longer one ends the run, and frees its worker
_ANSWER_BYTES = 32 << 20


def retrying(attempt: Callable[[], T]) -> T:
    pauses = iter(PAUSES)
    while True:
        try:
            return attempt()
        except TryAgain as error:
            if (pause := next(pauses, None)) is None or error.wait > LONGEST_PAUSE:
                raise DeliveryFailed(str(error), error.wait) from None
            time.sleep(error.wait or pause)


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Mapping[str, str]
    json: dict[str, Any]  # empty if the body is anything else


class HttpDestination(Destination):
    rates: ClassVar[dict[int, int]]  # the most calls in so many seconds
    answer_seconds: ClassVar[int | None] = None  # if it is slower than most

    def call(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None = None,
        allowing: int | None = None,
    ) -> Answer:
        """Raises unless the status is 2xx, or the one that it is `allowing`."""
        self._keep_to_rates()
        answer = self._request(method, url, headers, body)
        if (wait := self.asks_to_wait(answer)) is not None:
            raise TryAgain(f"{self.label} is busy or failing (HTTP {answer.status}).", wait)
        if answer.status // 100 != 2 and answer.status != allowing:
            raise self.refusal(answer)
        return answer

    def send_form(self, method: str, url: str, headers: Mapping[str, str], **form: str) -> Answer:
        kind = {"Content-Type": "application/x-www-form-urlencoded"}
        return self.call(method, url, {**headers, **kind}, urlencode(form).encode())

    def asks_to_wait(self, answer: Answer) -> float | None:
        """For how many seconds, or 0 if it does not say. `None` if trying again would not help."""
        from urllib3.exceptions import InvalidHeader
        from urllib3.util import Retry

        if answer.status not in (408, 425, 429) and answer.status < 500:
            return None
        with suppress(InvalidHeader):
            return Retry().parse_retry_after(answer.headers.get("Retry-After", "0"))
        return 0

    def refusal(self, answer: Answer) -> DeliveryFailed:
        why = "Redirects are not followed." if answer.status // 100 == 3 else self.complaint(answer.json)
        return DeliveryFailed(f"{self.label} refused the call (HTTP {answer.status}). {why}".strip())

    def complaint(self, body: dict[str, Any]) -> str:
        """What the body of a refusal says."""
        return ""

    def expect(self, answer: Answer, key: str) -> Any:
        """A proxy's page can come with a 200 too, and acknowledges nothing."""
        if key not in answer.json:
            raise TryAgain(f"{self.label} gave an answer that could not be understood.")
        return answer.json[key]

    def _request(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None) -> Answer:
        from urllib3.exceptions import HTTPError

        try:
            response = self._pool.request(method, url, body, headers=headers, preload_content=False)
            content = response.read(_ANSWER_BYTES)
        except HTTPError as error:  # its own message has the address, which may hold a token
            raise TryAgain(f"{self.label} {_what_happened(error)}.") from None
        if len(content) == _ANSWER_BYTES:
            response.close()
        response.release_conn()
        return Answer(response.status, response.headers, _as_object(content))

    @cached_property
    def _pool(self) -> urllib3.PoolManager:
        import urllib3  # here, as most processes never call out

        timeout = urllib3.Timeout(connect=CONNECT_SECONDS, read=self.answer_seconds or ANSWER_SECONDS)
        return urllib3.PoolManager(timeout=timeout, retries=False)  # which also turns redirects off

    @cached_property
    def _calls(self) -> deque[float]:
        return deque(maxlen=max(self.rates.values()))

    def _keep_to_rates(self) -> None:
        for seconds, most in self.rates.items():
            if len(self._calls) >= most:
                time.sleep(max(self._calls[-most] + seconds - time.monotonic(), 0))
        self._calls.append(time.monotonic())


def _as_object(content: bytes) -> dict[str, Any]:
    with suppress(orjson.JSONDecodeError):
        return found if isinstance(found := orjson.loads(content), dict) else {}
    return {}


def _what_happened(error: Exception) -> str:
    from urllib3 import exceptions

    causes = {
        exceptions.NameResolutionError: "could not be found: check its host name",
        exceptions.NewConnectionError: "could not be reached",
        exceptions.TimeoutError: "did not answer in time",
        exceptions.SSLError: "has a certificate that cannot be trusted, or does not speak TLS",
        exceptions.LocationValueError: "has an address that cannot be read",
    }
    return next((words for kind, words in causes.items() if isinstance(error, kind)), "broke off the call")
