"""Who may ask, and how much they may send."""

import hmac
import ipaddress
from collections.abc import Collection
from functools import lru_cache
from urllib.parse import unquote_to_bytes

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nearwise.service.bodies import LARGEST_BODY

TOO_LARGE = f"the body is larger than the limit of {LARGEST_BODY:,} bytes"


@lru_cache(16)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _is_utf8(quoted: bytes) -> bool:
    try:
        unquote_to_bytes(quoted).decode()
    except UnicodeDecodeError:
        return False
    return True


class Guard:
    """With a token, only `open_paths` do without it. Without one, only this machine's own asks."""

    def __init__(self, app: ASGIApp, token: str | None, open_paths: Collection[str]) -> None:
        self._app, self._open_paths = app, open_paths
        self._token = token and token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := self._refusal(scope)):
            challenge = {"WWW-Authenticate": "Bearer"} if refusal[0] == 401 else None
            await JSONResponse({"detail": refusal[1]}, refusal[0], challenge)(scope, receive, send)
            return
        size = 0

        async def receive_within_limit() -> Message:  # a chunked body declares no length
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > LARGEST_BODY:
                raise HTTPException(413, TOO_LARGE)
            return message

        await self._app(scope, receive_within_limit, send)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers, is_open = dict(scope["headers"]), scope["path"] in self._open_paths
        if self._token:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if not (
                is_open or (scheme.lower() == b"bearer" and hmac.compare_digest(token, self._token))
            ):
                return 401, "send the header Authorization: Bearer TOKEN"
        else:
            # Another site can point its own name at this machine, or send a form here.
            host = headers.get(b"host", b"")
            name = host[1:].partition(b"]")[0] if host.startswith(b"[") else host.partition(b":")[0]
            if not is_loopback(name.decode("latin-1")):
                return 403, "without a token, the Host must be localhost or a loopback address"
            site = headers.get(b"sec-fetch-site", b"none")
            is_foreign = site not in (b"none", b"same-origin") and not is_open
            if is_foreign or headers.get(b"origin", b"http://" + host) != b"http://" + host:
                return 403, "without a token, requests from another site's page are refused"
        # Decoded leniently, m%FCller and m%F6ller would be one person.
        if not (_is_utf8(scope["raw_path"]) and _is_utf8(scope["query_string"])):
            return 400, "the address must be percent-encoded UTF-8, in which ü is %C3%BC"
        return (413, TOO_LARGE) if int(headers.get(b"content-length", 0)) > LARGEST_BODY else None
