"""No route passes over a field that it does not know, since a misspelt one would go unnoticed."""

from collections.abc import Callable, Coroutine, Iterator
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute

from nearwise.core.errors import InputError, did_you_mean

Handler = Callable[[Request], Coroutine[Any, Any, Response]]
EMPTY_BODIES = b"", b"{}", b"null"  # what clients send when they have nothing to say


class StrictRoute(APIRoute):
    """The class of every route. Within a body, `bodies.Strict` refuses the unknown fields."""

    def get_route_handler(self) -> Handler:
        answer, known = self.endpoint_handler(), {*self._query_names()}
        takes_body = self.body_field is not None or "requestBody" in (self.openapi_extra or {})

        async def handle(request: Request) -> Response:
            if request.scope["query_string"] and (unknown := request.query_params.keys() - known):
                name = min(unknown)
                hint = did_you_mean(name, sorted(known)) if known else "this route takes none"
                raise InputError(f"unknown query parameter {name!r}; {hint}")
            unasked = await request.body() if not takes_body and _has_body(request) else b""
            if unasked.strip() not in EMPTY_BODIES:
                raise InputError(f"{request.method} {self.path_format} takes no body")
            return await answer(request)

        return handle

    def endpoint_handler(self) -> Handler:
        """What answers a request that has passed."""
        return super().get_route_handler()

    def _query_names(self) -> Iterator[str]:
        for parameter in self.dependant.query_params:  # a single value, or a model of several
            yield from getattr(parameter.field_info.annotation, "model_fields", [parameter.alias])


def _has_body(request: Request) -> bool:
    """The headers tell this sooner than reading would."""
    names = (name for name, _ in request.scope["headers"])
    return not {b"content-length", b"transfer-encoding"}.isdisjoint(names)
