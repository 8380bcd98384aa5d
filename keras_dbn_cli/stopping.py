"""Making SIGTERM unwind as Ctrl-C does, and telling why a command stopped."""

import contextlib
import errno
import re
import signal
from collections.abc import Iterator
from typing import Any

# TensorFlow has one class of error for a full disk and for full memory.
_NO_MEMORY = re.compile(r"OOM when allocating|out of memory|failed to allocate|bad_alloc", re.I)


class Terminated(KeyboardInterrupt):
    """Raised by SIGTERM."""


@contextlib.contextmanager
def on_sigterm() -> Iterator[None]:
    """Raises `Terminated` in the block when the signal comes."""

    def stop(*_: Any) -> None:
        raise Terminated

    previous = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    return isinstance(error, MemoryError) or bool(_NO_MEMORY.search(str(error)))


def exit_status(stop: KeyboardInterrupt) -> int:
    return 128 + (signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT)
