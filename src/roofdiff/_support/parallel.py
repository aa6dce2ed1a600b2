"""Parallel maps that keep the input order and limit the number of pending tasks."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import loky

T = TypeVar("T")
R = TypeVar("R")

LIMIT_VARIABLE = "LOKY_MAX_CPU_COUNT"


@cache
def usable_cores() -> int:
    """Return the number of cores that this process may use, within any container's quota."""
    return int(loky.cpu_count())


@contextmanager
def core_limit(count: int) -> Iterator[None]:
    """Lower `usable_cores` to `count`, in this process and in those that it starts."""
    earlier = os.environ.get(LIMIT_VARIABLE)
    os.environ[LIMIT_VARIABLE] = str(count)
    usable_cores.cache_clear()
    try:
        yield
    finally:
        del os.environ[LIMIT_VARIABLE]
        os.environ.update({LIMIT_VARIABLE: earlier} if earlier else {})
        usable_cores.cache_clear()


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
