"""Parallel maps that keep the input order and limit the number of pending tasks."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import loky

T = TypeVar("T")
R = TypeVar("R")


@cache
def usable_cores() -> int:
    """Return the number of cores that this process may use, within any container's quota."""
    return int(loky.cpu_count())


def in_order(submit: Callable[[T], Future[R]], items: Iterable[T], limit: int) -> Generator[R]:
    """Submit each item, and yield the results in input order, with at most `limit` pending."""
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) >= limit:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def on_threads(function: Callable[[T], R], items: Iterable[T], threads: int) -> Generator[R]:
    """Like `map`, on a pool of threads."""
    with ThreadPoolExecutor(threads) as pool:
        yield from in_order(lambda item: pool.submit(function, item), items, 2 * threads)


def threads_each(count: int, threads: int) -> int:
    """Return the threads that each of `count` parallel tasks may use internally: at least 1."""
    return max(threads // max(count, 1), 1)


def sharing(function: Callable[[T, int], R], items: Sequence[T], threads: int) -> Generator[R]:
    """Like `on_threads`, but also pass `function` the number of threads that it may use."""
    each = threads_each(len(items), threads)
    return on_threads(lambda item: function(item, each), items, threads)
