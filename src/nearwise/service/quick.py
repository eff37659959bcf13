"""Shortcuts for the busiest routes, where FastAPI's generality would cost more than the work."""

from collections.abc import Callable
from typing import Any, get_args, get_origin, get_type_hints

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from nearwise.service.bodies import Text
from nearwise.service.strict import Handler, StrictRoute

_NAME: TypeAdapter[str] = TypeAdapter(Text)


class QuickResponse(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return to_json(content)


class QuickRoute(StrictRoute):
    """For an endpoint that takes names in the path, the `request`, and perhaps a query as `wanted`.

    The same rules apply, but FastAPI would inspect the types again on every request.
    """

    def endpoint_handler(self) -> Handler:
        model = get_type_hints(self.endpoint).get("wanted")
        fields = {} if model is None else model.model_fields
        lists = {name for name, field in fields.items() if _is_list(field.annotation)}

        async def handle(request: Request) -> Response:
            arguments = {
                name: _checked(_NAME.validate_python, value, "path", name)
                for name, value in request.path_params.items()
            }
            if model is not None:
                query = request.query_params
                given = {key: query.getlist(key) if key in lists else query[key] for key in query}
                arguments["wanted"] = _checked(model.model_validate, given, "query")
            return await self.endpoint(**arguments, request=request)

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
