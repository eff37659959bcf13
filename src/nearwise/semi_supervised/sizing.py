"""Whether an estimator's graph would fit in memory, asked before any rows are loaded."""

from nearwise.semi_supervised._on_graph import OnGraph


def check_memory(model: OnGraph, shape: tuple[int, int], classes: int) -> None:
    """The door for the command line. As a method, it would be a public name for good."""
    model._check_memory(shape, classes, loaded=False)  # noqa: SLF001
