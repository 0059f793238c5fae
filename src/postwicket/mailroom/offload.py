"""Keeps work on large input from stalling other requests."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, TypeVarTuple

T = TypeVar("T")
Args = TypeVarTuple("Args")

INLINE_BYTES = 64 * 1024
THREAD_BYTES = 512 * 1024
CROWD = 4
MAX_BATCH = 6


async def by_size(size: int, work: Callable[[*Args], T], *args: *Args) -> T:
    """Small work runs here and medium work in a thread.

    Large work goes to a process, because a library's single call holds Python's lock until it
    returns. So `work` must be importable, and its arguments and result must pickle.
    """
    if size <= INLINE_BYTES:
        return work(*args)
    if size <= THREAD_BYTES:
        return await asyncio.to_thread(work, *args)
    return await in_process(work, *args)


async def in_process(work: Callable[[*Args], T], *args: *Args) -> T:
    """Cancelling this ends the process."""
    from anyio import to_process

    try:
        return await to_process.run_sync(work, *args, cancellable=True)
    except Exception as error:
        error.__traceback__ = None  # Its frames are in a cycle, which would keep the input alive.
        raise


def _each(calls: list[tuple[Callable[..., Any], tuple[Any, ...]]]) -> list[Any]:
    return [work(*args) for work, args in calls]


class Overflow:
    """Like `by_size`, but while many callers are at it, their work goes to a process in batches.

    That puts a second core to use, and leaves Python's lock to the store's writer.
    """

    def __init__(self, _: object) -> None:
        self._callers = 0
        self._waiting: list[tuple[asyncio.Future[Any], Callable[..., Any], tuple[Any, ...]]] = []
        self._sending: asyncio.Task[None] | None = None
        self._warm = False

    @contextmanager
    def caller(self) -> Iterator[None]:
        """Held for the whole of a caller's job, since that is what tells a crowd."""
        self._callers += 1
        try:
            yield
        finally:
            self._callers -= 1

    async def run(self, size: int, work: Callable[[*Args], T], *args: *Args) -> T:
        if size <= THREAD_BYTES and self._callers >= CROWD and (self._warm or not self._sending):
            answer: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()
            self._waiting.append((answer, work, args))
            self._sending = self._sending or asyncio.create_task(self._send())
            # A process takes a second to start. Until it has, its answer is not waited for.
            if self._warm and (result := await answer) is not None:
                return result
        return await by_size(size, work, *args)

    async def _send(self) -> None:
        while batch := self._waiting[:MAX_BATCH]:
            del self._waiting[:MAX_BATCH]
            try:
                results, self._warm = await in_process(_each, [call[1:] for call in batch]), True
            except Exception:  # Each caller then does its own, and meets its own failure.
                results, self._warm = [None] * len(batch), False
            for (answer, *_), result in zip(batch, results, strict=True):
                if not answer.cancelled():
                    answer.set_result(result)
        self._sending = None

    async def close(self) -> None:
        if self._sending:
            await self._sending
