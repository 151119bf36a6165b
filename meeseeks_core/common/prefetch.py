"""Making the next item while the caller uses this one, so that the two jobs have a core each."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def prefetch(items: Iterator[T]) -> Iterator[T]:
    """The same items, none of which may be `None`. An error is raised where its item would have come."""

    def make(coming: Future[T | None]) -> None:
        try:
            coming.set_result(next(items, None))
        except BaseException as error:
            coming.set_exception(error)

    item = next(items, None)
    while item is not None:
        coming: Future[T | None] = Future()
        # Not a pool, which refuses work from a thread that outlives the main one.
        maker = threading.Thread(target=make, args=[coming], name="meeseeks-ahead")
        maker.start()
        try:
            yield item
        finally:
            maker.join()
        item = coming.result()
