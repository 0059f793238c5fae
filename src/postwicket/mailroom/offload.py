"""Keeps work on large input from stalling other requests."""

import asyncio
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Args = TypeVarTuple("Args")

INLINE_BYTES = 64 * 1024
THREAD_BYTES = 512 * 1024


async def by_size(size: int, work: Callable[[*Args], T], *args: *Args) -> T:
    """Small work runs here and medium work in a thread.

    Large work goes to a process, because a library's single call holds Python's lock until it
    returns. So `work` must be importable, and its arguments and result must pickle.
    """
    if size <= INLINE_BYTES:
        return work(*args)
    if size <= THREAD_BYTES:
        return await asyncio.to_thread(work, *args)
    from anyio import to_process

    return await to_process.run_sync(work, *args, cancellable=True)
