"""A page's definition: how a request changes it, and what it must satisfy."""

import json
from typing import Any

from nearwise.core.errors import InputError
from nearwise.core.ids import Id, Ids
from nearwise.inference.rank_one import checked_examination
from nearwise.pages.state import check_enough
from nearwise.pages.variants.parts import Parts
from nearwise.service.database.keys import key_of
from nearwise.service.loaded import Loaded
from nearwise.service.pages.bodies import MOST_CELLS, MOST_SLOTS, PageDefinition
from nearwise.service.refusals import Conflict

Definition = dict[str, Any]
LASTING = {
    "control",
    "in_catalog",
    "goal",
    "window",
    "rules",
}  # these stay until a request names them
VARIANT_SLOTS = ["variant"]


def revised(name: str, old: Definition | None, given: PageDefinition) -> Definition:
    sent, new = given.model_fields_set, given.model_dump()
    if given.control is not None:
        new["control"] = given.control.model_dump(exclude_none=True)
    if given.rules is not None:
        new["rules"] = given.rules.model_dump(exclude_none=True) or None
    if given.parts is not None:
        if given.slots not in (None, VARIANT_SLOTS) or given.items or given.examination:
            raise InputError("a test of variants has parts, and no slots, items or examination")
        new["slots"] = VARIANT_SLOTS
    elif given.slots is None:
        if old is not None and sent & LASTING:
            new |= {field: old[field] for field in old if field == "slots" or field not in sent}
        elif given.control is not None and 0 < len(given.control.items or ()) <= MOST_SLOTS:
            new["slots"] = len(given.control.items or ())
        else:
            raise InputError("body.slots: Field required")
    for field in LASTING - sent:
        new[field] = (old or {}).get(field)
    if isinstance(new["slots"], int):
        new["slots"] = [*range(new["slots"])]
    if old is not None and set(old.get("parts", ())) != set(new["parts"] or ()):
        has = f"the parts {[*old['parts']]}" if "parts" in old else "slots, and no parts"
        raise Conflict(f"page {name!r} has {has}, which must stay")
    if old is not None and old["slots"] != new["slots"]:  # counts are by slot
        _check(new | {"control": None})
        raise Conflict(f"page {name!r} has the slots {old['slots']}, which must stay")
    _check(new)
    return {
        key: value
        for key, value in new.items()
        if value is not None or key not in {*LASTING, "parts"}
    }


def distinct(items: list[Id]) -> dict[str, Id]:
    """By key, so that 7 and "7" are one."""
    return {key_of(item): item for item in items}


def variant_key(variant: dict[str, Id]) -> str:
    """The item that stands for a variant."""
    return json.dumps(variant, ensure_ascii=False, sort_keys=True)


def uses_catalog(definition: Definition) -> bool:
    if "parts" in definition:
        return False
    return definition["items"] is None or definition.get("in_catalog") is not False


def title_on(definition: Definition, loaded: Loaded, item: Id) -> str | None:
    return loaded.title(item) if uses_catalog(definition) else None


def retired_on(definition: Definition, loaded: Loaded) -> frozenset[str]:
    return loaded.retired if uses_catalog(definition) else frozenset()


def _check(definition: Definition) -> None:
    slots, items, control = definition["slots"], definition["items"], definition["control"]
    is_test = definition["parts"] is not None
    if control is not None and set(control) != {"share", "variant" if is_test else "items"}:
        raise InputError(f"this control needs {'a variant' if is_test else 'items'}, and a share")
    if is_test:
        if definition.get("rules"):
            raise InputError("a test of variants has no items for rules to act on")
        parts = Parts(definition["parts"]).choices
        if control is not None and control["variant"].keys() != parts.keys():
            raise InputError(f"the control needs a choice for each of the parts {[*parts]}")
        return
    if len(set(map(str, slots))) < len(slots):
        raise InputError(f"the slots {slots} repeat a label")
    if len(items or ()) * len(slots) > MOST_CELLS:
        raise InputError(f"items × slots is past the limit of {MOST_CELLS:,}")
    if definition["examination"] is not None:
        checked_examination(definition["examination"], len(slots))
    if items is not None:
        check_enough(len(distinct([*Ids.of(items, "items").all])), len(slots))
    if control is not None:
        Ids.of(map(key_of, control["items"]), "the control's items")
        if len(control["items"]) < len(slots):
            raise InputError(f"the control needs an item for each of {len(slots)} slots")
