"""What every policy offers."""

from typing import Any, Protocol, runtime_checkable


@runtime_checkable
class Policy(Protocol):
    """Call `select`, play the arm, and pass what it earned to `update`.

    >>> isinstance(UCB1(arms=3), Policy)
    True
    """

    def select(self) -> Any:
        """The arm to play next."""

    def update(self, arm: Any, reward: Any, /) -> None:
        """Learn that `arm`, which need not be the one selected, earned `reward`."""
