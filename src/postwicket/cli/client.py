"""How commands reach the running server, or its store."""

import json
import os
import urllib.request
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.error import HTTPError
from urllib.parse import quote, urlencode

from platformdirs import user_data_path

from postwicket import datadir
from postwicket.errors import Error

if TYPE_CHECKING:
    from postwicket.mailroom.access import Actor
    from postwicket.mailroom.room import Mailroom

T = TypeVar("T")


class Client:
    """Acts with POSTWICKET_API_KEY, or as the owner if that is unset or `owner` is asked for."""

    def __init__(self, data: Path | None, *, owner: bool = False) -> None:
        folder = data.expanduser() if data else user_data_path("postwicket", appauthor=False)
        env = {name: value.strip() for name, value in os.environ.items()}
        local = (datadir.read(folder / datadir.URL) or "").split()  # Then the public one.
        self.url = (env.get("POSTWICKET_URL") or [*local, "http://127.0.0.1:3000"][0]).rstrip("/")
        given = env.get("POSTWICKET_API_KEY")
        owners = env.get("POSTWICKET_OWNER_KEY")
        # The key in the folder is for this folder's server, and is never sent to another.
        if not owners and self.url.replace("//localhost", "//127.0.0.1") in local:
            owners = datadir.read(folder / datadir.OWNER_KEY)
        if not (key := (owners or given) if owner else (given or owners)):
            message = f"No key in {folder}. Start a server, give --data, or set POSTWICKET_API_KEY."
            raise Error(401, "unauthorized", message)
        self.key = key

    def call(self, method: str, path: str, body: object = None, /, **query: object) -> Any:
        """Query values that are None are left out."""
        pairs = {
            k: json.dumps(v) if isinstance(v, bool) else v
            for k, v in query.items()
            if v is not None
        }
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        payload = None if body is None else json.dumps(body).encode()
        url = f"{self.url}{quote(path, safe='/@')}{'?' * bool(pairs)}{urlencode(pairs)}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(
                urllib.request.Request(url, payload, headers, method=method), timeout=180
            ) as answer:
                return json.loads(answer.read() or "null")
        except HTTPError as refusal:
            raise self._refusal(refusal) from None
        except (OSError, ValueError):
            message = f"No Postwicket answers at {self.url}. Start one, or set POSTWICKET_URL."
            raise Error(503, "unreachable", message) from None

    def _refusal(self, refusal: HTTPError) -> Error:
        try:
            error = json.load(refusal)["error"]
            return Error(refusal.code, error["code"], error["message"], **error.get("details", {}))
        except (ValueError, KeyError, TypeError):
            return Error(refusal.code, "unreachable", f"{self.url} answered {refusal.code}.")

    def every(self, path: str, /, **query: object) -> Iterator[Any]:
        cursor = None
        while True:
            page = self.call("GET", path, cursor=cursor, limit=100, **query)
            yield from page["data"]
            if not (cursor := page["next_cursor"]):
                return

    def inbox_id(self, name: str) -> str:
        name = name.strip().lower()
        if len(name) == 36 and name.count("-") == 4 and "@" not in name:
            return name
        if "@" not in name:
            name += "@" + self.call("GET", "/v1/account")["workspace"]["name"]
        if found := self.call("GET", "/v1/inboxes", address=name, include_temporary=True)["data"]:
            return str(found[0]["id"])
        raise Error(404, "not_found", f"No inbox is {name}. See `postwicket inboxes list`.")


def locally(data: Path | None, work: "Callable[[Mailroom, Actor], Awaitable[T]]") -> T:
    """Work on the store itself, as the owner, whether or not a server is running."""
    from postwicket import server, settings
    from postwicket.mailroom.keys import LOCAL_OWNER

    chosen = settings.load(data=data)
    if not (chosen.database_url or (chosen.data / datadir.DATABASE).exists()):
        raise Error(404, "not_found", f"There is no store in {chosen.data}. Give --data.")

    async def main() -> T:
        async with server.open_room(chosen) as room:
            return await work(room, LOCAL_OWNER)

    return server.run(main())


def nudge(data: Path | None) -> None:
    """After `locally`: a server on SQLite cannot hear another process's commit, so tell it."""
    try:
        Client(data, owner=True).call("POST", "/v1/wake")
    except Error:
        return  # None is running.
