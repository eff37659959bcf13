"""The routes put together, with those for operators and the web page."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import prometheus_client as prometheus
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse
from starlette.types import Receive, Scope, Send

from nearwise import __version__
from nearwise.core.errors import InputError
from nearwise.service import bodies, site_traffic
from nearwise.service.guard import Guard
from nearwise.service.items import routes as item_routes
from nearwise.service.monitoring import Monitor
from nearwise.service.operation import add_operation
from nearwise.service.pages import routes as page_routes
from nearwise.service.people import routes as people_routes
from nearwise.service.refit import routes as refit_routes
from nearwise.service.refusals import Refusal
from nearwise.service.state import Service
from nearwise.service.strict import StrictRoute

Task = Callable[[Service], Coroutine[Any, Any, None]]
WEB_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
WEB = {
    f"/{file.name}".removesuffix("index.html"): file
    for file in sorted(Path(__file__).with_name("web").iterdir())
    if file.suffix in WEB_TYPES
}
WEB_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # modules of two releases must not meet
}
OPEN_PATHS = {*WEB, "/healthz", "/readyz", "/openapi.json"}


def make_app(service: Service, *tasks: Task) -> FastAPI:
    """`tasks` run for as long as the app does."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        running = [asyncio.create_task(task(service)) for task in tasks]
        yield
        for one in running:
            one.cancel()
        await asyncio.gather(*running, return_exceptions=True)

    problem: dict[str, Any] = {
        "model": bodies.ErrorDetail,
        "description": "`detail` names the cause.",
    }
    unparsed: dict[str, Any] = {**problem, "content": {"text/plain": {}}}  # from Uvicorn itself
    app = _App(
        title="nearwise",
        version=__version__,
        lifespan=lifespan,
        docs_url=None,  # both viewers load scripts from elsewhere
        redoc_url=None,
        responses={400: unparsed, "4XX": problem, 503: problem},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service, registry = service, prometheus.CollectorRegistry()
    app.router.route_class = StrictRoute
    app.include_router(people_routes.router)
    app.include_router(page_routes.router)
    app.include_router(item_routes.router)
    app.include_router(refit_routes.router)
    app.include_router(site_traffic.router)
    add_operation(app, service, registry)
    app.router.redirect_slashes, app.router.default = False, _not_found
    for path, file in WEB.items():
        asset = Response(file.read_bytes(), 200, WEB_HEADERS, WEB_TYPES[file.suffix])
        app.add_route(path, asset, ["GET"])  # type: ignore[arg-type]
    for error in InputError, Refusal, RequestValidationError:
        app.add_exception_handler(error, _explain)
    app.add_middleware(Guard, service.settings.token, OPEN_PATHS)
    app.add_middleware(Monitor, registry, service.settings.access_log)
    return app


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Made when first asked for, since that takes longer than the rest of the app."""
        document = super().openapi()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}, {}]
        return document


async def _not_found(scope: Scope, receive: Receive, send: Send) -> None:
    """Starlette's own redirect names a scheme and a host, which are wrong behind a proxy."""
    path, query = scope["raw_path"].decode("latin-1"), scope["query_string"].decode("latin-1")
    bare = path.rstrip("/")
    if bare == path or not (bare.startswith("/v1/") or bare in (*OPEN_PATHS, "/metrics")):
        raise HTTPException(404)
    await RedirectResponse(bare + f"?{query}" * bool(query))(scope, receive, send)


async def _explain(_: Request, error: Exception) -> Response:
    detail, status = str(error), getattr(error, "status", 422)
    if isinstance(error, RequestValidationError):
        faults = error.errors()  # a misspelt field is named before the one that is then missing
        first = next((one for one in faults if one["type"] == "extra_forbidden"), faults[0])
        place = ".".join(str(part) for part in first["loc"] if "constrained" not in str(part))
        detail = f"{place}: {first['msg']}"
        if isinstance(first.get("input"), bytes):
            detail = "send JSON, with the header Content-Type: application/json"
    headers = {"Retry-After": "1"} if status == 503 else None
    # Escaped to ASCII, since it may quote text that is not valid Unicode.
    return Response(json.dumps({"detail": detail[:1_000]}), status, headers, "application/json")
