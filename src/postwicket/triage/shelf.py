"""Finds the passages of an inbox's knowledge that are nearest to a question."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from postwicket.mailroom.room import Mailroom
from postwicket.store import knowledge
from postwicket.store.conn import Conn
from postwicket.triage.reader import reader_for

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from postwicket.triage.passages import Passage

NEAREST = 3
_AT_ONCE = 16  # Texts embedded in one turn of a classifier's thread.
_MAX_OPEN = 2000  # Documents kept in memory.


class Match(NamedTuple):
    likeness: float
    passage: "Passage"


@dataclass(frozen=True, slots=True)
class _Open:
    version: int
    passages: "list[Passage]"  # One for each row of `vectors`.
    vectors: "NDArray[Any]"


_open: dict[str, _Open] = {}
_opening: dict[str, asyncio.Task[_Open | None]] = {}


def _keep(conn: Conn, made: knowledge.Vectors) -> None:
    if knowledge.documents.get(conn, id=made.document_id):
        knowledge.vectors.put(conn, made)


async def _read(room: Mailroom, document_id: str) -> _Open | None:
    import numpy as np

    from postwicket.triage.passages import split

    if not (document := await room.db.read(knowledge.documents.get, id=document_id)):
        return None
    found = await asyncio.to_thread(split, document.id, document.title, document.body)
    if not (cues := [cue for passage in found for cue in passage.cues]):
        return _Open(document.updated_at, [], np.empty(0))
    made_from = hashlib.sha256("\0".join([room.settings.encoder, *cues]).encode()).digest()
    stored = await room.db.read(knowledge.vectors.get, document_id=document_id)
    if not stored or stored.made_from != made_from:
        reader, parts = reader_for(room.settings.encoder), []
        for start in range(0, len(cues), _AT_ONCE):
            if (part := await reader.embed(cues[start : start + _AT_ONCE])) is None:
                return None
            parts.append(part.astype("<f2").tobytes())
        stored = knowledge.Vectors(document_id, made_from, b"".join(parts))
        await room.db.write(_keep, stored)
    vectors = np.frombuffer(stored.packed, "<f2").reshape(len(cues), -1).astype(np.float32)
    return _Open(document.updated_at, [p for p in found for _ in p.cues], vectors)


async def _opened(room: Mailroom, document_id: str, version: int) -> _Open | None:
    if (known := _open.get(document_id)) and known.version >= version:
        return known
    if document_id not in _opening:  # Mails that arrive together wait for one reading.
        _opening[document_id] = asyncio.create_task(_read(room, document_id))
        _opening[document_id].add_done_callback(lambda _: _opening.pop(document_id))
    if not (fresh := await asyncio.shield(_opening[document_id])):
        return None
    if len(_open) >= _MAX_OPEN and document_id not in _open:
        del _open[next(iter(_open))]
    _open[document_id] = fresh
    return await _opened(room, document_id, version)


async def nearest(room: Mailroom, inbox_id: str, questions: Sequence[str]) -> list[list[Match]]:
    """For each question its nearest passages, the best first: none without the encoder."""
    versions = await room.db.peek(knowledge.versions, inbox_id)
    asked = await reader_for(room.settings.encoder).embed(questions) if versions else None
    if asked is None:
        return [[] for _ in questions]
    opened = [await _opened(room, id, version) for id, version in versions.items()]
    return await asyncio.to_thread(_rank, asked, [one for one in opened if one and one.passages])


def _rank(asked: "NDArray[Any]", opened: list[_Open]) -> list[list[Match]]:
    import numpy as np

    if not opened:
        return [[] for _ in asked]
    passages = [passage for one in opened for passage in one.passages]
    ranked = []
    for scores in np.concatenate([one.vectors @ asked.T for one in opened]).T:
        best: dict[str, Match] = {}
        for row in np.argsort(-scores):
            best.setdefault(passages[row].text, Match(float(scores[row]), passages[row]))
            if len(best) == NEAREST:
                break
        ranked.append(list(best.values()))
    return ranked
