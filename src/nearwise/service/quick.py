"""Shortcuts for the busiest routes, where FastAPI's generality would cost more than the work."""

from collections.abc import Callable, Coroutine
from typing import Any, get_args, get_origin, get_type_hints

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from nearwise.service.bodies import Text

_NAME: TypeAdapter[str] = TypeAdapter(Text)


class QuickResponse(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return to_json(content)


class QuickGet(APIRoute):
    """For endpoint(person, wanted, request), where `wanted` is a model of the query.

    The same rules apply, but FastAPI would inspect the model's types again on every request.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        model = get_type_hints(self.endpoint)["wanted"]
        lists = {name for name, field in model.model_fields.items() if _is_list(field.annotation)}

        async def handle(request: Request) -> Response:
            query = request.query_params
            given = {name: query.getlist(name) if name in lists else query[name] for name in query}
            person = _checked(
                _NAME.validate_python, request.path_params["person"], "path", "person"
            )
            return await self.endpoint(
                person, _checked(model.model_validate, given, "query"), request
            )

        return handle


def _is_list(annotation: Any) -> bool:
    """Also for `list[...] | None`."""
    return any(get_origin(option) is list for option in (annotation, *get_args(annotation)))


def _checked(validate: Callable[[Any], Any], value: Any, *place: str) -> Any:
    try:
        return validate(value)
    except ValidationError as error:
        faults = [fault | {"loc": (*place, *fault["loc"])} for fault in error.errors()]
        raise RequestValidationError(faults) from None
