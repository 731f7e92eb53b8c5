"""Handling SIGINT and SIGTERM so that a command leaves only complete files."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType


@contextmanager
def defer_interrupts() -> Iterator[threading.Event]:
    """Yield an event that the first signal sets, and raise KeyboardInterrupt after the block.

    A second signal raises KeyboardInterrupt at once.
    """
    interrupted = threading.Event()

    def record_signal(*_: object) -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt
        interrupted.set()

    with _handle_signals(record_signal):
        yield interrupted
    if interrupted.is_set():
        raise KeyboardInterrupt


def raise_on_sigterm() -> AbstractContextManager[None]:
    """Make SIGTERM raise KeyboardInterrupt as SIGINT does, so that cleanup code runs."""
    return _handle_signals(signal.default_int_handler)


@contextmanager
def _handle_signals(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    is_main_thread = threading.current_thread() is threading.main_thread()
    previous_handlers = {
        signal_number: signal.signal(signal_number, handler)
        for signal_number in (signal.SIGINT, signal.SIGTERM)
        if is_main_thread and signal.getsignal(signal_number) is not signal.SIG_IGN
    }
    try:
        yield
    finally:
        for signal_number, previous_handler in previous_handlers.items():
            signal.signal(signal_number, previous_handler)
