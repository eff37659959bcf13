"""Prometheus metrics, and logs as lines of JSON."""

import json
import logging
import time
from collections.abc import Iterable
from functools import cache
from http import HTTPMethod
from typing import Any

from prometheus_client import CollectorRegistry, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nearwise.service.bodies import timestamp

log = logging.getLogger("nearwise")
BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 10)


class Monitor:
    """Requests are known by their route's pattern, which keeps people's ids out."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry, access_log: bool) -> None:
        self._app, self._access_log = app, access_log
        labels = "method", "route", "status"
        seconds = Histogram(
            "nearwise_request_seconds", "Time to answer", labels, registry=registry, buckets=BUCKETS
        )
        self._seconds = cache(seconds.labels)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        began, status = time.perf_counter(), 500

        async def send_and_note(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, send_and_note)
        finally:
            seconds, route = time.perf_counter() - began, getattr(scope.get("route"), "path", "")
            method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
            self._seconds(method, route, status).observe(seconds)
            if self._access_log:
                fields = {"method": method, "route": route, "status": status, "seconds": seconds}
                log.info("request", extra={"fields": fields})


class JsonLines(logging.Formatter):
    """`secrets` are blanked even where another library's message quotes them."""

    def __init__(self, secrets: Iterable[Any]) -> None:
        super().__init__()
        self._secrets = [str(secret) for secret in secrets if secret]

    def format(self, record: logging.LogRecord) -> str:
        line = {"time": timestamp(int(record.created * 1e6)), "level": record.levelname.lower()}
        line["message"] = self.blanked(record.getMessage())
        if record.exc_info:
            line["traceback"] = self.blanked(self.formatException(record.exc_info))
        return json.dumps(line | getattr(record, "fields", {}))

    def blanked(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text
