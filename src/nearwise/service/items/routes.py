"""The catalogue and its items."""

from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request

from nearwise.catalog.catalog import ids_of
from nearwise.service import bodies
from nearwise.service.state import service_of

router = APIRouter(prefix="/v1")


@router.get("/catalog")
async def describe_catalog(request: Request) -> dict[str, Any]:
    """What `nearwise info` prints."""
    return service_of(request).loaded.catalog.info()


@router.get("/items")
def search_items(
    request: Request,
    search: Annotated[str, Query(max_length=bodies.LONGEST_ID)] = "",
    count: Annotated[int, Query(ge=0, le=bodies.MOST_PICKS)] = 10,
) -> bodies.Items:
    """Items whose titles hold every word of the search, in any case, likeliest first."""
    loaded, words = service_of(request).loaded, search.casefold().split()
    found = (at for at, text in enumerate(loaded.searchable) if all(map(text.__contains__, words)))
    items = map(ids_of(loaded.catalog).at, islice(found, count))
    return bodies.Items(
        items=[bodies.Item(item=item, title=loaded.catalog.title(item)) for item in items]
    )
