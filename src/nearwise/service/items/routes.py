"""The catalogue and its items."""

import asyncio
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request

from nearwise.catalog.catalog import Catalog, data_of, ids_of
from nearwise.catalog.records import features_at
from nearwise.core.ids import Id
from nearwise.service.bodies import Item, Items
from nearwise.service.database.keys import id_of, key_of
from nearwise.service.items import admission, bodies, item_store
from nearwise.service.items.item_store import StoredItem
from nearwise.service.items.search import search, searchable
from nearwise.service.people.routes import ItemName
from nearwise.service.quick import QuickResponse
from nearwise.service.refusals import NotFound
from nearwise.service.state import Service, service_of
from nearwise.service.strict import StrictRoute

router = APIRouter(prefix="/v1", route_class=StrictRoute)
NO_CATALOG = {"items": 0, "retired": 0, "rank": 0, "reward_range": [0, 1], "source": "empty"}
SIMILAR, TOGETHER = "similar", "bought-together"


@router.get("/catalog")
async def describe_catalog(request: Request) -> dict[str, Any]:
    """What `nearwise info` prints. Until there is an item, its source is "empty"."""
    catalog = service_of(request).loaded.catalog
    return NO_CATALOG if catalog is None else catalog.info()


@router.get("/items")
def search_items(
    request: Request, wanted: Annotated[bodies.ItemSearch, Query()]
) -> bodies.FoundItems:
    """Items by title or id: those with most words of the search first, then the likeliest."""
    loaded = service_of(request).loaded
    items: Sequence[Id] = () if loaded.catalog is None else ids_of(loaded.catalog).all
    texts = loaded.searchable if wanted.search else []
    if wanted.retired:
        strays = sorted(key for key in loaded.retired if key not in loaded)
        items, texts = [*items, *map(id_of, strays)], [*texts, *map(searchable, strays)]
    among: Sequence[int] = range(len(items))
    if wanted.retired is not None:
        among = [at for at in among if (key_of(items[at]) in loaded.retired) == wanted.retired]
    found = search(texts, wanted.search, among, items)
    listed = [
        bodies.Listed(item=item, title=loaded.title(item), retired=key_of(item) in loaded.retired)
        for item in map(items.__getitem__, found[wanted.offset : wanted.offset + wanted.count])
    ]
    return bodies.FoundItems(items=listed, total=len(found))


@router.post("/items/bulk")
async def change_items(changes: bodies.Changes, request: Request) -> bodies.Changed:
    """Put `items` and retire `retire`: all of them or, if one is refused, none."""
    sent = [admission.requested(one.item, one) for one in changes.items]
    await _store(
        service_of(request), sent + [StoredItem(one, retired=True) for one in changes.retire]
    )
    return bodies.Changed(items=len(changes.items), retired=len(changes.retire))


@router.get("/items/{item:rest}/similar", response_model=Items)
async def get_similar(
    item: ItemName, wanted: Annotated[bodies.SimilarQuery, Query()], request: Request
) -> Any:
    """The items on offer that are most like this one."""
    return await _get_related(SIMILAR, item, wanted, request)


@router.post("/items/{item:rest}/similar")
async def post_similar(item: ItemName, wanted: bodies.SimilarRequest, request: Request) -> Items:
    """As GET does, for lists too long for an address."""
    return await _related(SIMILAR, service_of(request), item, wanted)


@router.get("/items/{item:rest}/bought-together", response_model=Items)
async def get_bought_together(
    item: ItemName, wanted: Annotated[bodies.SimilarQuery, Query()], request: Request
) -> Any:
    """The items on offer that share baskets with this one. Without a history, there are none."""
    return await _get_related(TOGETHER, item, wanted, request)


@router.post("/items/{item:rest}/bought-together")
async def post_bought_together(
    item: ItemName, wanted: bodies.SimilarRequest, request: Request
) -> Items:
    """As GET does, for lists too long for an address."""
    return await _related(TOGETHER, service_of(request), item, wanted)


@router.get("/items/{item:rest}")
async def get_item(item: ItemName, request: Request) -> bodies.Described:
    """Its title and features, from the catalogue and from what was put since."""
    service = service_of(request)
    await service.catch_up_items()
    return _described(service, item)


@router.put("/items/{item:rest}")
async def put_item(item: ItemName, sent: bodies.Description, request: Request) -> bodies.Described:
    """Add the item, or change the fields that are sent. `{}` brings back a retired item."""
    service, named = service_of(request), id_of(item)
    await _store(service, [admission.requested(named, sent)])
    return _described(service, item)


@router.delete("/items/{item:rest}")
async def retire_item(item: ItemName, request: Request) -> bodies.Described:
    """Take it out of picks and pages. Reactions to it still teach."""
    service = service_of(request)
    await _store(service, [StoredItem(id_of(item), retired=True)])
    return _described(service, item)


async def _store(service: Service, changes: list[StoredItem]) -> None:
    await asyncio.to_thread(admission.check, service.items.live, changes)
    await service.database.write(item_store.put, changes)
    await service.catch_up_items()


def _described(service: Service, key: str) -> bodies.Described:
    loaded, stored = service.loaded, service.items.live.stored.get(key)
    item, features = id_of(key), {}
    if loaded.catalog is not None and key in loaded:
        inner = data_of(loaded.catalog)
        item = inner.items.ids.resolve(key)
        features = features_at(inner.attributes, inner.items.ids.position(item))
    elif stored is None:
        raise NotFound(f"there is no item {key!r}")
    features |= (stored and stored.features) or {}
    return bodies.Described(
        item=item,
        title=loaded.title(item),
        retired=key in loaded.retired,
        features={name: value for name, value in features.items() if value is not None},
    )


async def _get_related(how: str, item: str, wanted: bodies.SimilarQuery, request: Request) -> Any:
    if request.scope["raw_path"].lower().endswith(f"%2f{how}".encode()):  # the id's own slash
        found = await get_item(f"{item}/{how}", request)
        return QuickResponse(found.model_dump())
    return await _related(how, service_of(request), item, wanted)


async def _related(
    how: str, service: Service, key: str, wanted: bodies.SimilarQuery | bodies.SimilarRequest
) -> Items:
    loaded = await service.knowing([key])
    if loaded.catalog is None or key not in loaded:
        raise NotFound(f"the catalogue has no item {key!r}")
    if how == TOGETHER and data_of(loaded.catalog).model.transitions is None:
        return Items(items=[])

    def find(catalog: Catalog) -> Items:
        item, *exclude = map(ids_of(catalog).resolve, [key, *(wanted.exclude or ())])
        related = catalog.similar if how == SIMILAR else catalog.bought_together
        rules = wanted.rule_keywords(catalog)
        found = related(item, wanted.count, exclude=exclude, unknown="ignore", **rules)
        return Items(items=[Item(item=one, title=catalog.title(one)) for one in found])

    return await asyncio.to_thread(find, loaded.catalog)
