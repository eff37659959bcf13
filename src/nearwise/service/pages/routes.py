"""Named pages: defining, serving, clicks, estimates, lift and the log."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from pydantic import ValidationError

from nearwise.service.bodies import LONGEST_LIST, Name
from nearwise.service.pages import bodies, control, reading, serving
from nearwise.service.pages.storage import page_store
from nearwise.service.quick import QuickResponse, QuickRoute
from nearwise.service.refusals import Conflict
from nearwise.service.state import service_of
from nearwise.service.strict import EMPTY_BODIES, StrictRoute

router = APIRouter(prefix="/v1/pages", route_class=StrictRoute)
_DEFINITION: dict[str, Any] = {
    "response_model": bodies.PageDefinition,
    "response_model_exclude_unset": True,
}
_VISIT = {"content": {"application/json": {"schema": bodies.Visit.model_json_schema()}}}


@router.get("")
async def list_pages(request: Request) -> bodies.PageNames:
    names = await service_of(request).database.read(page_store.revisions)
    return bodies.PageNames(pages=sorted(names))


@router.put("/{page}", **_DEFINITION)
async def define_page(page: Name, given: bodies.PageDefinition, request: Request) -> Any:
    """Create a page, or change anything but its slots. What it has learned stays."""
    return await serving.define(service_of(request), page, given)


@router.get("/{page}", **_DEFINITION)
async def get_page(page: Name, request: Request) -> Any:
    return (await service_of(request).database.read(page_store.find, page)).definition


@router.delete("/{page}", status_code=204)
async def delete_page(page: Name, request: Request) -> None:
    """Delete a page with its counts and its log."""
    service = service_of(request)
    await service.database.write(page_store.remove, page)
    service.pages.forget(page)


async def serve_page(page: Name, request: Request) -> Any:
    """Items for the slots. They are logged, and count as not clicked unless you report clicks."""
    visit = _visit(await request.body())
    return QuickResponse(await serving.serve(service_of(request), page, visit))


router.add_api_route(
    "/{page}/served",
    serve_page,
    methods=["POST"],
    response_model=bodies.Served,
    openapi_extra={"requestBody": _VISIT},
    route_class_override=QuickRoute,
)


@router.post("/{page}/served/{id}/clicks", status_code=204)
async def report_clicks(
    page: Name, id: Annotated[str, Path(max_length=64)], clicks: bodies.Clicks, request: Request
) -> None:
    """Reports add up, and repeats count once. They count for as long as the log is kept."""
    await serving.report(service_of(request), page, id, clicks.slots, clicks.values)


@router.post("/{page}/served/{id}/conversions", status_code=204)
async def report_conversion(
    page: Name, id: Annotated[str, Path(max_length=64)], sent: bodies.Conversion, request: Request
) -> None:
    """A sale, a sign-up or a refund. Without a key, the same value in the same slot is a repeat."""
    slots = None if sent.slot is None else [sent.slot]
    await serving.report(service_of(request), page, id, slots, [sent.value], sent.key)


@router.get("/{page}/estimates", response_model=bodies.PageEstimates)
async def estimate_page(
    page: Name, request: Request, count: Annotated[int, Query(ge=0, le=LONGEST_LIST)] = 50
) -> Any:
    """The slots and the `count` surest items with 95% intervals, and the click rate over time."""
    return await reading.estimates(service_of(request), page, count)


@router.get("/{page}/visitors", response_model=bodies.PageVisitors)
async def page_visitors(page: Name, request: Request) -> Any:
    """What the commonest contexts and people were usually shown in the latest visits."""
    return await reading.visitors(service_of(request), page)


@router.get("/{page}/lift", response_model=bodies.PageLift)
async def page_lift(page: Name, request: Request) -> Any:
    """The learned page against the control. The 95% interval holds however often you look."""
    stored = await service_of(request).database.look_up(page_store.find, page)
    if not stored.trial:
        raise Conflict(f"page {page!r} has no control group; give it one with PUT")
    return control.describe_lift(stored)


@router.get(
    "/{page}/log", response_class=StreamingResponse, responses={200: {"content": {"text/csv": {}}}}
)
async def export_log(page: Name, request: Request, compared: bool = False) -> Any:
    """A row per impression, as `nearwise evaluate --log` reads it.

    With `compared`, only those that were served under the latest control group.
    """
    database = service_of(request).database
    stored = await database.read(page_store.find, page)
    return StreamingResponse(reading.log_text(database, stored, compared), media_type="text/csv")


def _visit(body: bytes) -> bodies.Visit:
    if body.strip() in EMPTY_BODIES:
        return serving.ANYONE
    try:
        return bodies.Visit.model_validate_json(body)
    except ValidationError as error:
        faults = error.errors(include_input=False)
        located = [fault | {"loc": ("body", *fault["loc"])} for fault in faults]
        raise RequestValidationError(located) from None
