"""Bounded producer and consumer threads, for overlapping input and output with computation."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")


def iter_in_background(items: Generator[Item, None, None], queue_size: int) -> Iterator[Item]:
    """Advance `items` in one other thread, at most `queue_size` items ahead. None ends it."""
    with ThreadPoolExecutor(1) as executor:
        futures = deque(executor.submit(next, items, None) for _ in range(queue_size))
        try:
            while (item := futures.popleft().result()) is not None:
                futures.append(executor.submit(next, items, None))
                yield item
        finally:
            for future in futures:
                future.cancel()
            executor.submit(items.close)  # an SQLite connection must be closed by its own thread


@contextmanager
def consume_in_background(
    consumers: Iterable[Callable[[Item], None]], queue_size: int
) -> Iterator[Callable[[Item], None]]:
    """Yield a function that passes an item to each of `consumers`, in order, in one other thread.

    The function blocks while `queue_size` items wait. A consumer's exception is raised in the
    caller's thread, and no later item is consumed.
    """
    futures: deque[Future[None]] = deque()
    has_failed = False

    def consume_item(item: Item) -> None:
        nonlocal has_failed
        if not has_failed:
            has_failed = True
            for consumer in consumers:
                consumer(item)
            has_failed = False

    def submit_item(item: Item) -> None:
        futures.append(executor.submit(consume_item, item))
        if len(futures) > queue_size:
            futures.popleft().result()

    with ThreadPoolExecutor(1) as executor:
        yield submit_item
        for future in futures:
            future.result()
