"""An export: a folder of JSON Lines, which `build` reads and an import restores exactly."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, TypeVar

import sqlalchemy as sa
from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from nearwise.core.errors import InputError
from nearwise.service.bodies import ItemId, Number, Strict, Text
from nearwise.service.database import engines, schema
from nearwise.service.items import admission, item_store
from nearwise.service.items.bodies import NamedDescription
from nearwise.service.people import event_store, reaction_store
from nearwise.service.transfer.importing import Delivery, Record
from nearwise.storage import receipts
from nearwise.storage.atomic import replacing

VERSION, MANIFEST = 1, "export.json"
EPOCH, MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
Line = TypeVar("Line", bound=BaseModel)


class _Event(Strict):
    person: Text
    item: ItemId
    event: Text
    time: AwareDatetime
    key: Text
    stored: AwareDatetime


class _Reaction(Strict):
    person: Text
    item: ItemId
    reward: Number
    time: AwareDatetime
    key: Text


class _Retired(Strict):
    item: ItemId


class _Erased(Strict):
    digest: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    time: AwareDatetime


def write(engine: sa.Engine, folder: Path) -> dict[str, int]:
    """Returns the rows in each file. No file is replaced until all are written."""
    folder.mkdir(mode=0o700, exist_ok=True)
    sizes = {}
    with engines.snapshot(engine) as connection, ExitStack() as finished:
        files = {folder / f"{name}.jsonl": lines for name, lines in _contents(connection).items()}
        paths = [*files, folder / MANIFEST]
        finished.enter_context(receipts.writing(paths, vouched=_is_export(paths)))
        manifest = finished.enter_context(replacing(folder / MANIFEST))
        manifest.write_text(json.dumps({"version": VERSION}) + "\n", encoding="utf-8")
        for path, lines in files.items():
            scratch, sizes[path.stem] = finished.enter_context(replacing(path)), 0
            with scratch.open("w", encoding="utf-8", newline="") as file:
                for line in lines:
                    file.write(json.dumps(line, ensure_ascii=False) + "\n")
                    sizes[path.stem] += 1
    return sizes


def read(folder: Path) -> Delivery:
    try:
        version = json.loads((folder / MANIFEST).read_bytes())["version"]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise InputError(f"{folder} is not an export: it has no readable {MANIFEST}") from None
    if version != VERSION:
        raise InputError(
            f"{folder} has version {version}, from a newer nearwise; upgrade to open it"
        )

    def records() -> Iterator[Record]:
        for one in _lines(folder / "reactions.jsonl", _Reaction):
            item, at = json.dumps(one.item), _microseconds(one.time)
            yield reaction_store.Stored(one.person, one.key, item, one.reward, at)
        for deed in _lines(folder / "events.jsonl", _Event):
            what = json.dumps(deed.item), deed.event.strip().lower()
            when = _microseconds(deed.time), _microseconds(deed.stored)
            yield event_store.Stored(deed.person, deed.key, *what, *when)

    described = _lines(folder / "items.jsonl", NamedDescription)
    items = {str(one.item): admission.change_of(one.item, one) for one in described}
    for one in _lines(folder / "retired.jsonl", _Retired):
        bare = item_store.Stored(one.item)
        items[str(one.item)] = items.get(str(one.item), bare)._replace(retired=True)
    erased = _lines(folder / "erased.jsonl", _Erased)
    return Delivery(
        [*items.values()], records, {one.digest: _microseconds(one.time) for one in erased}
    )


def _is_export(paths: list[Path]) -> bool:
    """Whether all of an export's files are there. The last is its manifest."""
    known = [{"version": version} for version in range(1, VERSION + 1)]
    try:
        return all(map(Path.is_file, paths)) and json.loads(paths[-1].read_bytes()) in known
    except ValueError:
        return False


def _contents(connection: sa.Connection) -> dict[str, Iterator[dict[str, Any]]]:
    """The lines of each file. Each begins to read only when it is asked."""
    items = item_store.everything(connection)
    return {
        "events": (
            {"person": row.person, "item": json.loads(row.item), "event": row.kind}
            | {"time": _iso(row.happened), "key": row.key, "stored": _iso(row.at)}
            for row in engines.all_rows(connection, schema.events)
        ),
        "reactions": (
            {"person": row.person, "item": json.loads(row.item), "reward": row.reward}
            | {"time": _iso(row.at), "key": row.key}
            for row in engines.all_rows(connection, schema.reactions)
        ),
        "items": (
            {"item": one.item} | ({"title": one.title} if one.title else {}) | dict(one.features)
            for one in item_store.described(items)
        ),
        "retired": (
            {"item": item} for item in sorted((one.item for one in items if one.retired), key=str)
        ),
        "erased": (
            {"digest": row.person, "time": _iso(row.at)}
            for row in engines.all_rows(connection, schema.erasures)
        ),
    }


def _lines(path: Path, shape: type[Line]) -> Iterator[Line]:
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    yield shape.model_validate_json(line)
            except ValidationError as error:
                first = error.errors()[0]
                place = ", ".join([str(path), f"line {number}", *map(repr, first["loc"][:1])])
                raise InputError(f"{place}: {first['msg']}") from None


def _iso(microseconds: int) -> str:
    return (EPOCH + microseconds * MICROSECOND).isoformat(timespec="microseconds")


def _microseconds(time: datetime) -> int:
    return (time - EPOCH) // MICROSECOND
