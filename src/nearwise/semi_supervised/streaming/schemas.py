"""How eigenfunctions and their tables are stored, and checked before a kernel reads them."""

from nearwise.core.lanes import LANES
from nearwise.graph.additive import Additive
from nearwise.graph.balls import Balls
from nearwise.graph.eigenfunctions import EigenfunctionBasis
from nearwise.semi_supervised.base.saving import Schema
from nearwise.storage.archive import require, require_within


def _check_functions(value: EigenfunctionBasis, columns: int) -> None:
    require_within("coordinate", value.coordinate, 0, len(value.offset) - 1)
    functions, bins = value.heights.shape
    fits = value.coordinate.shape == (functions,) and value.rotation.shape[1] == len(value.offset)
    require(fits and bins > 1, "its eigenfunctions have the wrong shape")


def _check_tables(value: Additive, columns: int) -> None:
    _, coordinates, segments, pair = value.lines.shape
    shapes = value.centre.shape, value.rotation.shape, value.offset.shape, pair
    fits = shapes == ((columns,), (columns, coordinates), (coordinates,), 2)
    require(fits and segments and coordinates and not coordinates % LANES, "its tables are broken")
    claiming = len(value.balls.centres) - value.balls.trusted if value.balls else 0
    shape = (1, len(value.lines)) if value.elsewhere is None else value.elsewhere.shape
    require(shape == (1 + claiming, len(value.lines)), "its priors have the wrong shape")


def _check_balls(value: Balls, columns: int) -> None:
    fits = value.centres.shape == value.scales.shape == (len(value.centres), columns)
    require(fits and 0 < value.trusted <= len(value.centres), "its regions have the wrong shape")


FUNCTIONS = Schema(
    EigenfunctionBasis, "centre rotation offset coordinate heights values", {}, _check_functions
)
BALLS = Schema(Balls, "centres scales trusted", {}, _check_balls)
ADDITIVE = Schema(
    Additive, "centre rotation offset lines balls elsewhere", {"balls": BALLS}, _check_tables
)
