"""Run independent tasks on threads or on a Dask cluster, with results in a fixed order."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import cache
from itertools import starmap
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from zonate.errors import check_number

T = TypeVar("T")

_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_on_pool: ContextVar[bool] = ContextVar("on_pool", default=False)
_client: ContextVar[Any] = ContextVar("client", default=None)


@contextmanager
def resources(*, threads: int | None = None, client: Any = None) -> Iterator[None]:
    """Set where the Zonate calls inside a `with` block run.

    Parameters
    ----------
    threads
        The most threads used by Zonate, BLAS, Numba and PyTorch together. By default, one for
        each core that this process may use.
    client
        A `dask.distributed.Client`. Passes over the count matrix then run on its workers.
        Dask-backed data uses Dask's current client without being told.
    """
    if threads is not None:
        check_number("threads", threads, 1, whole=True)
        import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, bounded only once loaded)
    tokens = _threads.set(threads or _threads.get()), _client.set(client or _client.get())
    try:
        with library_threads(threads) if threads else nullcontext():
            yield
    finally:
        _threads.reset(tokens[0])
        _client.reset(tokens[1])


def thread_count() -> int:
    available = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(_threads.get() or available, available)


def cluster_client(matrix: Any = None) -> Any:
    """The client given to `resources`. A Dask array otherwise uses Dask's current one, if any."""
    if _client.get() is None and hasattr(matrix, "dask") and "distributed" in sys.modules:
        with suppress(ValueError):
            return sys.modules["distributed"].default_client()
    return _client.get()


@cache
def _controller(n_modules: int) -> ThreadpoolController:
    # Finding the loaded libraries takes milliseconds, so look again only after new imports.
    return ThreadpoolController()


def library_threads(n: int) -> AbstractContextManager[Any]:
    """Bound the BLAS and OpenMP libraries that are loaded now."""
    return _controller(len(sys.modules)).limit(limits=n)


def map_threads(func: Callable[..., T], tasks: Iterable[tuple[Any, ...]]) -> Iterator[T]:
    """`func(*task)` for each task, in order. `func` should release the GIL.

    BLAS gets one thread per task, so that results do not depend on the number of cores.
    """
    if _on_pool.get():
        yield from starmap(func, tasks)
        return
    n = thread_count()
    with library_threads(1), ThreadPoolExecutor(n, initializer=_join_pool) as pool:
        yield from _in_order(lambda task: pool.submit(func, *task), tasks, 2 * n)


def _join_pool() -> None:
    _threads.set(1)
    _on_pool.set(True)


def map_cluster(
    client: Any, func: Callable[..., T], tasks: Iterable[tuple[Any, ...]]
) -> Iterator[T]:
    """As `map_threads`, but on the Dask cluster if there is one. Tasks may hold Dask arrays."""
    if client is None:
        return map_threads(func, tasks)
    import dask

    # Tasks are sent whole, never scattered, so the scheduler can rerun those of a lost worker.
    def submit(task: tuple[Any, ...]) -> Any:
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            return client.compute(dask.delayed(func)(*task))

    return _in_order(submit, tasks, 2 * max(sum(client.nthreads().values()), 1))


def _in_order(submit: Callable[[Any], Any], tasks: Iterable[Any], window: int) -> Iterator[Any]:
    """Keep at most `window` tasks in flight, which bounds memory."""
    pending: deque[Any] = deque()
    try:
        for task in tasks:
            pending.append(submit(task))
            if len(pending) >= window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
