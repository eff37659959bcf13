"""From rows of traffic to a catalogue that can take the place of the one in service."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nearwise.catalog import building
from nearwise.catalog.data import CatalogData, CatalogParts
from nearwise.data.interaction_tables import scale_of
from nearwise.data.interactions import LIKED, RATING, Feedback, Interactions, Range
from nearwise.models.feedback import USUAL_WEIGHTS
from nearwise.service.database.keys import id_of, key_of
from nearwise.service.refit.item_features import features_of
from nearwise.service.refit.serving import Serving
from nearwise.training.matrices import event_weights, of_one_feedback

UNIT = (0.0, 1.0)


class RefitConfig(NamedTuple):
    """What the user chose. The rest comes from the catalogue in service, or from the rows."""

    weights: Mapping[str, float] | None = None
    half_life: Any = None
    reward_range: Range | None = None


class Rebuilder:
    """It keeps the scale of rewards, and every item with its id, title and features."""

    def __init__(self, serving: Serving, rows: Interactions, config: RefitConfig) -> None:
        self._serving, self._half_life, base = serving, config.half_life, serving.base
        self.reward_range = config.reward_range or self._scale(rows)
        self.feedback = self._feedback(rows)
        # The usual kinds are calibrated anew. Only the base can tell what the others mean.
        before = base.origin.get("weights", {}) if base else {}
        unusual = [kind for kind in rows.kind_names if kind not in USUAL_WEIGHTS]
        given = {kind.strip().lower(): at for kind, at in (config.weights or {}).items()}
        self._weights = {kind: before[kind] for kind in unusual if before.get(kind)} | given

    def shows_interest(self, rows: Interactions, neutral: float = LIKED) -> np.ndarray:
        """For each row. An event of an unknown kind does."""
        weights = dict.fromkeys(rows.kind_names, 1.0) | USUAL_WEIGHTS | self._weights
        is_liked = replace(rows, reward_range=self.reward_range).unit_rewards >= neutral
        return np.where(rows.kinds == RATING, is_liked, event_weights(rows, weights) > 0)

    def can_learn_from(self, rows: Interactions) -> bool:
        if self.feedback == "events" or not len(rows):
            return bool(self.shows_interest(rows).any())
        return len(of_one_feedback(self._history(rows, 0), USUAL_WEIGHTS | self._weights)) > 0

    def build(self, rows: Interactions) -> CatalogData:
        served, original = self._serving.live.data, self._serving.original
        known = len(served.prior.mean) if served else 0
        is_cosine = original and original.cold_start and original.cold_start.encoder.cosine
        config = building.BuildConfig(
            rank=max(building.BuildConfig.rank, served.prior.factors.shape[1] if served else 0),
            metric="cosine" if is_cosine else "euclidean",
        )
        history, decay = self._history(rows, known), (self._weights, self._half_life)
        parts = building.build_from_history(history, self._features, "item", config, *decay)
        return CatalogData.of(self._named(parts, rows.item_ids, known))

    @cached_property
    def _features(self) -> Any:
        return features_of(self._serving.live.data, self._serving.original)

    def _scale(self, rows: Interactions) -> Range:
        """A catalogue that knows no ratings has 0 to 1, which is a mere default."""
        base, rewards = self._serving.base, rows.rewards[rows.kinds == RATING]
        usual, beyond = base.reward_range if base else UNIT, rewards != rewards.clip(*UNIT)
        if base is not None:  # a few may be left from an earlier catalogue
            is_news = usual == UNIT and 2 * beyond.sum() > len(rewards)
        else:
            is_news = beyond.any() or (not self._serving.live.data and len(np.unique(rewards)) > 1)
        return scale_of(rewards, "the refit") if is_news else usual

    def _feedback(self, rows: Interactions) -> Feedback:
        """A site that was given a scale stays with ratings. Otherwise most of the rows decide."""
        before, base, is_rated = self._serving.kind, self._serving.base, rows.kinds == RATING
        rewards, is_implicit = rows.rewards[is_rated], before in ("likes", "events")
        if base is not None and base.reward_range != UNIT and not is_implicit:
            return "ratings"
        if 2 * len(rewards) > len(rows):
            is_graded = not is_implicit and rewards.min() < rewards.max()
            if is_graded or self.reward_range != UNIT:
                return "ratings"
        is_undated = np.isnan(rows.times if is_rated.all() else rows.times[~is_rated])
        stays_likes = before == "likes" and {*rows.kind_names} <= {"like"} and not is_rated.any()
        return "likes" if len(rows) and (stays_likes or is_undated.mean() > 0.5) else "events"

    def _history(self, rows: Interactions, known: int) -> Interactions:
        """As a file of these rows would be read, but that each item's id is its code in `rows`.

        The first `known` items stay, even without a row.
        """
        users, user_codes = _in_order_of_ids(rows.user_ids, np.unique(rows.users))
        items, item_codes = _in_order_of_ids(
            rows.item_ids, np.union1d(np.arange(known), rows.items)
        )
        kinds = sorted(rows.kind_names[at] for at in np.unique(rows.kinds) if at != RATING)
        codes = [kinds.index(name) if name in kinds else RATING for name in rows.kind_names]
        times = rows.times
        if self.feedback == "events":  # which need times, so a few undated rows count as old
            times = np.nan_to_num(times, nan=np.fmin.reduce(times, initial=np.inf))
        return replace(
            rows,
            feedback=self.feedback,
            reward_range=self.reward_range,
            user_ids=rows.user_ids[users],
            item_ids=items,
            kind_names=kinds,
            users=user_codes[rows.users],
            items=item_codes[rows.items],
            kinds=np.array([*codes, RATING], np.int32)[rows.kinds],
            times=times,
        )

    def _named(self, parts: CatalogParts, item_ids: np.ndarray, known: int) -> CatalogParts:
        """Ids keep their type, even if others of another type have joined them."""
        live, positions = self._serving.live, np.where(parts.ids < known, parts.ids, -1)
        ids, titles, attributes = item_ids[parts.ids].tolist(), None, None
        if (served := live.data) is not None:
            ids = [*map(served.items.ids.resolve, ids)]
            titles = (
                served.items.titles and np.array([*served.items.titles, None])[positions].tolist()
            )
            attributes = served.attributes and served.attributes.take(positions)
        are_integers = all(isinstance(item, int) and abs(item) < 2**63 for item in ids)
        return parts._replace(
            ids=np.array(ids, np.int64 if are_integers else object),
            titles=titles or None,
            attributes=attributes,
            retired=[*live.retired],
        )


def _in_order_of_ids(ids: np.ndarray, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `used` codes, sorted as the reader sorts their ids, and each code's place among them."""
    keys: list[Any] = [*map(key_of, ids[used])]
    if all(isinstance(id_of(key), int) for key in keys):
        keys = [*map(int, keys)]
    ordered = used[sorted(range(len(used)), key=keys.__getitem__)].astype(np.int64)
    places = np.zeros(len(ids), np.int32)
    places[ordered] = np.arange(len(ordered))
    return ordered, places
