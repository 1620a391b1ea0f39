"""The first fault ends the soak, whichever task finds it."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any


class Fault(Exception):
    """Something that weft must never do."""


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise Fault(otherwise)


_tasks: set[asyncio.Task[None]] = set()
_failures: asyncio.Queue[BaseException] = asyncio.Queue()


def _reap(task: asyncio.Task[None]) -> None:
    _tasks.remove(task)
    if not task.cancelled() and (failure := task.exception()):
        _failures.put_nowait(failure)


def spawn(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """Runs `work` in the background. What it raises comes out of `supervise`."""
    task = asyncio.create_task(work)
    _tasks.add(task)
    task.add_done_callback(_reap)
    return task


async def supervise(work: Coroutine[Any, Any, None]) -> None:
    """Runs `work` until it ends, it or any spawned task fails, or a signal comes."""
    for number in signal.SIGINT, signal.SIGTERM:
        asyncio.get_running_loop().add_signal_handler(
            number, _failures.put_nowait, SystemExit("soak: interrupted"))
    failure = asyncio.create_task(_failures.get())
    await asyncio.wait([spawn(work), failure], return_when=asyncio.FIRST_COMPLETED)
    if failure.done() or not _failures.empty():
        raise await failure
