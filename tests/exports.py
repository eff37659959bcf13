"""A small history, and what was read of it."""

from nearwise.data.interaction_tables import read_interactions

BASKETS = [["tea", "mug", "jug"], ["jug", "tea"], ["mug", "pot", "tea"], ["pot"], ["mug", "jug"]]
PAIRS = [(user, item) for user, items in enumerate(BASKETS, 1) for item in items]


def pairs_of(source, feedback="likes", **columns):
    log = read_interactions(source, feedback, **columns)
    return [*zip(log.user_ids[log.users].tolist(), log.item_ids[log.items].tolist(), strict=True)]


def titles_of(catalog):
    return {item: catalog.title(item) for item in catalog.ids}
