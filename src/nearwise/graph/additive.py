"""Sums of piecewise linear functions of rotated coordinates, evaluated in one pass over the rows.

No BLAS is involved, so a row's result does not depend on the chunk that it came in.
"""

from typing import NamedTuple

import numpy as np

from nearwise.core.compiling import bare_kernel
from nearwise.core.lanes import LANES, load, multiply_add, splat, store
from nearwise.graph.balls import Balls, trust_in

TOGETHER = 4  # rows rotated at once, to keep the multipliers busy


class Additive(NamedTuple):
    """Coordinates are padded to a multiple of LANES."""

    centre: np.ndarray  # (columns,)
    rotation: np.ndarray  # (columns, coordinates)
    offset: np.ndarray  # (coordinates,)
    lines: np.ndarray  # (outputs, coordinates, segments, 2): intercept and slope
    balls: Balls | None = None  # away from these, the sums fade into `elsewhere`
    elsewhere: np.ndarray | None = None  # (1 + claiming balls, outputs): outside all, then in each

    @classmethod
    def of(
        cls,
        centre: np.ndarray,
        rotation: np.ndarray,
        offset: np.ndarray,
        tables: np.ndarray,
        constant: np.ndarray,
    ) -> "Additive":
        """`tables` is (coordinates, outputs, bins): the heights at places 0, 1, 2, …."""
        spare = -len(offset) % LANES if len(offset) else LANES
        tables = np.pad(tables, [(0, spare), (0, 0), (0, 0)]).swapaxes(0, 1)
        tables[:, 0] += constant[:, None]
        slopes = np.diff(tables, append=tables[..., -1:])
        lines = np.stack([tables - slopes * np.arange(tables.shape[2]), slopes], axis=-1)
        padded = np.pad(rotation, [(0, 0), (0, spare)]), np.pad(offset, (0, spare)), lines
        rotation, offset, lines = (np.ascontiguousarray(array, np.float32) for array in padded)
        return cls(centre, rotation, offset, lines)

    def at(self, rows: np.ndarray) -> tuple[np.ndarray, bool]:
        """(rows, outputs) for C-ordered floats, and whether every value in them was finite."""
        outputs, coordinates, segments, _ = self.lines.shape
        sums = np.empty((len(rows), outputs), np.float32)
        scratch = (
            np.zeros((TOGETHER, rows.shape[1]), np.float32),
            np.empty((TOGETHER, coordinates), np.float32),
            np.empty(coordinates, np.uint32),
        )
        model = self.centre.astype(rows.dtype), self.rotation, self.offset
        everywhere = np.zeros((1, rows.shape[1]), np.float32)
        balls = self.balls or Balls(everywhere, everywhere, 1)
        elsewhere = np.zeros((1, outputs), np.float32) if self.elsewhere is None else self.elsewhere
        lines = self.lines.reshape(outputs, -1)
        return sums, _evaluate(rows, *model, lines, segments, *balls, elsewhere, sums, *scratch)


@bare_kernel
def _evaluate(
    rows: np.ndarray,
    centre: np.ndarray,
    rotation: np.ndarray,
    offset: np.ndarray,
    lines: np.ndarray,
    segments: int,
    centres: np.ndarray,
    scales: np.ndarray,
    trusted: int,
    elsewhere: np.ndarray,
    sums: np.ndarray,
    centred: np.ndarray,
    places: np.ndarray,
    cells: np.ndarray,
) -> bool:
    last, finite = np.float32(segments - 1), True
    for first in range(0, len(rows), TOGETHER):
        count = min(TOGETHER, len(rows) - first)
        for at in range(count):
            row, copy = rows[first + at], centred[at]
            for j in range(len(row)):
                copy[j] = row[j] - centre[j]
        _rotate(centred, rotation, offset, places)
        for at in range(count):
            place = places[at]
            if not abs(place[0]) < np.inf:  # NaN and infinity reach every coordinate
                finite = False
                continue
            for j in range(len(place)):
                inside = place[j] if place[j] > 0 else np.float32(0)
                place[j] = inside if inside < last else last
                cells[j] = 2 * (np.int32(j) * np.int32(segments) + np.int32(place[j]))
            for output in range(len(lines)):
                line, total = lines[output], np.float32(0)
                for j in range(len(place)):
                    total += line[cells[j]] + line[cells[j] + np.uint32(1)] * place[j]
                sums[first + at, output] = total
            trust, ball = trust_in(centred[at], centres, scales, trusted)
            if trust < 1:
                for output in range(len(lines)):
                    total = sums[first + at, output]
                    sums[first + at, output] = trust * total + (1 - trust) * elsewhere[ball, output]
    return finite


@bare_kernel
def _rotate(rows: np.ndarray, rotation: np.ndarray, offset: np.ndarray, out: np.ndarray) -> None:
    width = len(offset)
    for start in range(0, width, LANES):
        a = b = c = d = load(offset, start)
        for j in range(len(rotation)):
            axis = load(rotation, j * width + start)
            a = multiply_add(splat(rows[0, j]), axis, a)
            b = multiply_add(splat(rows[1, j]), axis, b)
            c = multiply_add(splat(rows[2, j]), axis, c)
            d = multiply_add(splat(rows[3, j]), axis, d)
        store(out, start, a)
        store(out, width + start, b)
        store(out, 2 * width + start, c)
        store(out, 3 * width + start, d)
