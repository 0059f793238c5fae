"""Time, as whole microseconds since 1970 in UTC."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import overload

Clock = Callable[[], int]

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST, _LAST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


def system_clock() -> int:
    return time.time_ns() // 1000


def to_datetime(at: int) -> datetime:
    return _EPOCH + timedelta(microseconds=at)


def from_datetime(moment: datetime) -> int:
    """A time with no zone is taken as UTC."""
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return (min(max(aware, _FIRST), _LAST) - _EPOCH) // timedelta(microseconds=1)


@lru_cache(maxsize=4096)
def _iso_second(second: int) -> str:
    return to_datetime(second * SECOND).isoformat()[:19]


@overload
def iso(at: int) -> str: ...
@overload
def iso(at: int | None) -> str | None: ...
def iso(at: int | None) -> str | None:
    """`2027-01-02T10:01:00.000000Z`: exactly the stored value, since clients page by it."""
    return None if at is None else f"{_iso_second(at // SECOND)}.{at % SECOND:06d}Z"
