"""Influence diagrams of decisions and Bernoulli nodes, enumerated into tables."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from nearwise.core import checks
from nearwise.core.errors import InputError, did_you_mean

MOST_ENTRIES = 20_000_000  # actions × joint outcomes × nodes


@dataclass(frozen=True)
class Decision:
    """The policy chooses a value from 0 to `choices` − 1.

    Nodes list it among their parents by its `name`.

    >>> Decision("item", choices=10).choices
    10
    """

    name: str
    choices: int


@dataclass(frozen=True)
class Node:
    """A 0 or 1 that is latent unless `observed`.

    With a `rule`, it is that function of its parents' values. Otherwise it has an unknown chance
    for each combination of them, with a Beta `prior`. Nodes that name one `table` share chances.

    Its `name` is unique in the diagram, and `parents` are the names of the nodes that it depends
    on.

    >>> click = Node("click", ["attracted", "examined"], observed=True, rule=min)
    """

    name: str
    parents: Sequence[str] = ()
    _: KW_ONLY
    observed: bool = False
    rule: Callable[..., Any] | None = None
    table: str | None = None
    prior: tuple[float, float] = (1, 1)


class Diagram:
    """Nodes, and a reward: the sum of the nodes named in `reward`, or `payoff` of their values.

    An action is a tuple with a value for each decision; `distinct` forbids repeats within one.
    An observation is a tuple with a value for each observed node. Both follow the order given.

    `nodes` holds the decisions too.

    >>> nodes = [Decision("arm", 2), Node("click", ["arm"], observed=True)]
    >>> len(Diagram(nodes, reward=["click"]).actions)
    2
    """

    def __init__(
        self,
        nodes: Sequence[Decision | Node],
        reward: Sequence[str],
        *,
        payoff: Callable[..., float] | None = None,
        distinct: bool = False,
    ) -> None:
        decisions = [node for node in nodes if isinstance(node, Decision)]
        ordered = _parents_first(nodes, reward)
        self._observed = [node.name for node in nodes if isinstance(node, Node) and node.observed]
        if not decisions or not self._observed:
            raise InputError("a diagram needs at least one decision and one observed node")
        random = [node for node in ordered if node.rule is None]
        self._sizes = {node.name: 2 for node in ordered}
        self._sizes |= {one.name: checks.whole(one.name, one.choices) for one in decisions}
        choices = [one.choices for one in decisions]
        self._check_size(math.prod(choices), len(random), len(ordered))
        every = itertools.product(*map(range, choices))
        self.actions = [one for one in every if not distinct or len(set(one)) == len(one)]
        if not self.actions:
            raise InputError("no action has distinct decisions: there are too few choices")

        # Everything below is tabulated over (actions, joint outcomes of the random nodes).
        self._shape = len(self.actions), 2 ** len(random)
        columns = np.array(self.actions).T[:, :, None]
        self._values = {one.name: column for one, column in zip(decisions, columns, strict=True)}
        self._tables: dict[str, tuple[int, tuple[int, ...]]] = {}
        self._priors = np.empty((0, 2))
        self._factors = np.empty((*self._shape, len(random)), np.int32)  # flat places in the priors
        for node in ordered:
            if node.rule is None:
                bit = random.index(node)
                self._values[node.name] = np.arange(self._shape[1]) >> bit & 1
                self._factors[..., bit] = 2 * self._chance_of(node) + 1 - self._values[node.name]
            else:
                self._values[node.name] = self._tabulate(node.rule, node.parents, bool).astype(
                    np.int8
                )
        self._rewards = self._tabulate(payoff or (lambda *values: sum(values)), reward, float)
        self._observations = self._combination(self._observed)

    @classmethod
    def rank_one(cls, rows: int, columns: int) -> "Diagram":
        """One item in one slot: a click needs attraction and examination.

        There are so many `rows`, or items, and `columns`, or slots.
        """
        nodes = Decision("row", rows), Decision("column", columns)
        causes = Node("attracted", ["row"]), Node("examined", ["column"])
        click = Node("click", ["attracted", "examined"], observed=True, rule=min)
        return cls([*nodes, *causes, click], ["click"])

    @classmethod
    def position_based(cls, items: int, slots: int) -> "Diagram":
        """A page in which each slot is examined with its own chance.

        There are so many `items` and `slots`.
        """
        examined = [Node(f"examined {at}") for at in range(slots)]
        return cls._page(items, examined)

    @classmethod
    def cascade(cls, items: int, slots: int) -> "Diagram":
        """A page that is read from the top until the first click.

        There are so many `items` and `slots`.
        """
        examined = [
            Node(
                f"examined {at}",
                [f"click {above}" for above in range(at)],
                rule=lambda *above: not any(above),
            )
            for at in range(slots)
        ]
        return cls._page(items, examined)

    @classmethod
    def _page(cls, items: int, examined: list[Node]) -> "Diagram":
        nodes: list[Decision | Node] = [*examined]
        for at in range(len(examined)):
            nodes += [
                Decision(f"item {at}", items),
                Node(f"attracted {at}", [f"item {at}"], table="attraction"),
                Node(f"click {at}", [f"attracted {at}", f"examined {at}"], observed=True, rule=min),
            ]
        return cls(nodes, [f"click {at}" for at in range(len(examined))], distinct=True)

    def _check_size(self, actions: int, random: int, nodes: int) -> None:
        if actions * 2**random * nodes > MOST_ENTRIES:
            raise InputError(
                f"too large to enumerate: {actions:,} actions × 2^{random} outcomes "
                f"× {nodes} nodes is past the limit of {MOST_ENTRIES:,}"
            )

    def _combination(self, names: Sequence[str]) -> np.ndarray:
        """These nodes' joint value as one number."""
        index = np.zeros(self._shape, np.int64)
        for name in names:
            index = index * self._sizes[name] + self._values[name]
        return index

    def _tabulate(self, rule: Callable[..., Any], names: Sequence[str], kind: type) -> np.ndarray:
        sizes = [self._sizes[name] for name in names]
        met, where = np.unique(self._combination(names), return_inverse=True)
        results = [rule(*map(int, np.unravel_index(index, sizes))) for index in met]
        return np.array(results, kind)[where].reshape(self._shape)

    def _chance_of(self, node: Node) -> np.ndarray:
        """Which unknown chance governs the node. A table is made when it is first named."""
        name, shape = node.table or node.name, tuple(self._sizes[one] for one in node.parents)
        if name not in self._tables:
            prior = [checks.positive(f"the prior of {node.name!r}", one) for one in node.prior]
            self._check_size(math.prod(shape), 0, 1)
            self._tables[name] = len(self._priors), shape
            self._priors = np.r_[self._priors, np.tile(prior, (math.prod(shape), 1))]
        if self._tables[name][1] != shape:
            raise InputError(f"{node.name!r} shares table {name!r}, but its parents differ in size")
        return self._tables[name][0] + self._combination(node.parents)


def _parents_first(nodes: Sequence[Decision | Node], reward: Sequence[str]) -> list[Node]:
    names = [node.name for node in nodes]
    chances = {node.name: node for node in nodes if isinstance(node, Node)}
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"two nodes are called {name!r}")
    for name in itertools.chain(reward, *(node.parents for node in chances.values())):
        if name not in names:
            raise InputError(f"no node is called {name!r}; {did_you_mean(name, names)}")
    try:
        order = list(
            TopologicalSorter({name: node.parents for name, node in chances.items()}).static_order()
        )
    except CycleError as error:
        raise InputError(f"the diagram has a cycle: {' → '.join(error.args[1])}") from None
    return [chances[name] for name in order if name in chances]
