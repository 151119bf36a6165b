"""Giving freed memory back to the system."""

import ctypes

_trim_heap = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: 0)  # only glibc has it


def return_freed() -> None:
    """Or glibc keeps it for the thread that freed it, perhaps for ever."""
    _trim_heap(0)
