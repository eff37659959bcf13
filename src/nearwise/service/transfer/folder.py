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
from nearwise.service.database.keys import is_imported
from nearwise.service.items import admission, item_store
from nearwise.service.items.bodies import NamedDescription
from nearwise.service.people.interaction_store import Interaction
from nearwise.service.transfer.importing import ImportSource
from nearwise.storage import receipts
from nearwise.storage.atomic import replacing

VERSION, MANIFEST = 2, "export.json"
SINCE_VERSION_2 = "restored", "removed"  # files
EPOCH, MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
Line = TypeVar("Line", bound=BaseModel)


Digest = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]


class _InteractionLine(Strict):
    person: Text
    item: ItemId
    time: AwareDatetime | None = None
    key: Text
    stored: AwareDatetime | None = None  # a reaction leaves it out if it is its time
    session: Text | None = None

    def interaction(self, **columns: Any) -> Interaction:
        time = _microseconds(self.time) if self.time else None
        at = _microseconds(self.stored) if self.stored else time
        columns |= {"time": time, "session": self.session, "at": at, "is_dated": time is not None}
        return Interaction(self.person, self.key, json.dumps(self.item), **columns)


class _EventLine(_InteractionLine):
    event: Text
    value: Number | None = None


class _ReactionLine(_InteractionLine):
    reward: Number


class _ItemLine(Strict):
    item: ItemId


class _ErasedLine(Strict):
    digest: Digest
    time: AwareDatetime


class _RemovedLine(Strict):
    person: Digest
    item: Digest
    rated: bool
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


def read(folder: Path) -> ImportSource:
    try:
        version = json.loads((folder / MANIFEST).read_bytes())["version"]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise InputError(f"{folder} is not an export: it has no readable {MANIFEST}") from None
    if version not in range(1, VERSION + 1):
        raise InputError(
            f"{folder} has version {version}, from a newer nearwise; upgrade to open it"
        )

    def lines(name: str, shape: type[Line]) -> Iterator[Line]:
        is_absent = version == 1 and name in SINCE_VERSION_2
        return iter(()) if is_absent else _lines(folder / f"{name}.jsonl", shape)

    def records() -> Iterator[Interaction]:
        for line in lines("reactions", _ReactionLine):
            reaction = line.interaction(reward=line.reward)
            has_import_time = version == 1 and is_imported(line.key)
            yield reaction._replace(time=None, is_dated=False) if has_import_time else reaction
        for event in lines("events", _EventLine):
            yield event.interaction(kind=event.event.strip().lower(), value=event.value)

    described = lines("items", NamedDescription)
    items = {str(one.item): admission.change_of(one.item, one) for one in described}
    for name in "restored", "retired":
        for one in lines(name, _ItemLine):
            item = items.get(str(one.item), item_store.StoredItem(one.item))
            items[str(one.item)] = item._replace(retired=name == "retired")
    times: dict[tuple, datetime] = {(one.digest,): one.time for one in lines("erased", _ErasedLine)}
    times |= {(one.person, one.item, one.rated): one.time for one in lines("removed", _RemovedLine)}
    deletions = {name: _microseconds(time) for name, time in times.items()}
    return ImportSource([*items.values()], records, deletions, is_export=True)


def _is_export(paths: list[Path]) -> bool:
    """Whether just the files of an export of some version are there. The last is its manifest."""
    try:
        manifest = json.loads(paths[-1].read_bytes())
    except (OSError, ValueError):
        return False
    absent = SINCE_VERSION_2 if manifest == {"version": 1} else ()
    is_known = manifest in [{"version": version} for version in range(1, VERSION + 1)]
    return is_known and all(path.is_file() != (path.stem in absent) for path in paths)


def _contents(connection: sa.Connection) -> dict[str, Iterator[dict[str, Any]]]:
    """The lines of each file. Each begins to read only when it is asked."""
    items = item_store.everything(connection)
    by_id = sorted(items, key=lambda one: str(one.item))
    return {
        "events": _interaction_lines(connection, rated=False),
        "reactions": _interaction_lines(connection, rated=True),
        "items": (
            {"item": one.item} | ({"title": one.title} if one.title else {}) | dict(one.features)
            for one in item_store.described(items)
        ),
        "retired": ({"item": one.item} for one in by_id if one.retired),
        "restored": ({"item": one.item} for one in by_id if one.retired is False),
        "erased": (
            {"digest": row.person, "time": _iso(row.at)}
            for row in engines.all_rows(connection, schema.erasures)
        ),
        "removed": (
            {"person": row.person, "item": row.item, "rated": row.rated, "time": _iso(row.at)}
            for row in engines.all_rows(connection, schema.removals)
        ),
    }


def _interaction_lines(connection: sa.Connection, rated: bool) -> Iterator[dict[str, Any]]:
    for row in engines.all_rows(
        connection, schema.interactions, schema.interactions.c.rated == rated
    ):
        line = {"person": row.person, "item": json.loads(row.item), "event": row.kind}
        line |= {"reward": row.reward, "time": None if row.time is None else _iso(row.time)}
        line |= {"key": row.key, "stored": None if rated and row.at == row.time else _iso(row.at)}
        line |= {"value": row.value, "session": row.session}
        yield {name: field for name, field in line.items() if field is not None}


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
