"""What every policy offers."""

from typing import Any, Protocol, runtime_checkable


@runtime_checkable
class Policy(Protocol):
    """Call `select`, play the arm, and pass what it earned to `update`."""

    def select(self) -> Any:
        """The arm to play next."""

    def update(self, arm: Any, reward: Any, /) -> None:
        """Learn from playing `arm`, which need not be the one selected."""
