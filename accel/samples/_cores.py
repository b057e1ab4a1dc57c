"""Working through a stream of items on several cores, in order and in bounded memory."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from typing import Any, TypeVar

from isa import Error

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# Much of a small model's pass is Python, which threads would take turns at. A fork has the model's
# machine code already, but is safe only on Linux.
_FORKS = sys.platform == "linux"

_work: Callable[[Any], Any]  # set only in a fork


def in_order(
    work: Callable[[_Item], _Result], items: Iterator[_Item], cores: int
) -> Iterator[tuple[_Item, _Result]]:
    """Each item with its result. An executor's own `map` would take all the items at once."""
    if cores <= 1:
        yield from ((item, work(item)) for item in items)
        return
    pool: Executor = (
        ProcessPoolExecutor(cores, multiprocessing.get_context("fork"), _adopt, (work,))
        if _FORKS
        else ThreadPoolExecutor(cores)
    )
    pending = deque[tuple[_Item, Future[_Result]]]()
    try:
        for item in items:
            # Python warns of forking beside threads. Ours only draw progress or wait for kernels.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                pending.append((item, pool.submit(_call if _FORKS else work, item)))
            if len(pending) > 2 * cores:
                oldest, future = pending.popleft()
                yield oldest, future.result()
        yield from ((item, future.result()) for item, future in pending)
    except BrokenExecutor:
        raise Error("a worker died, perhaps for lack of memory; try ACCEL_NUM_THREADS=1") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _adopt(work: Callable[[Any], Any]) -> None:
    """A fork keeps to one core, leaves Ctrl-C to its parent, and does not outlive it."""
    global _work
    _work = work
    os.environ["ACCEL_NUM_THREADS"] = "1"
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


def _call(item: Any) -> Any:
    return _work(item)
