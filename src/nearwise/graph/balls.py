"""Where rows have been seen, as a few balls: a test cheap enough for every row of a stream."""

from typing import NamedTuple

import numpy as np

from nearwise.core.compiling import bare_kernel

NEAR, FAR = 1.5, 3.0  # in radii: trust is whole up to the first, and gone at the second
TRACE = 1e-4  # of trust remains, so that a tie in the prior goes to the likelier class


class Balls(NamedTuple):
    """The first `trusted` balls vouch for rows in and near them, and the others disown theirs."""

    centres: np.ndarray  # (balls, columns), relative to the rows' own centre
    scales: np.ndarray  # (balls, columns), into radii
    trusted: int

    @classmethod
    def around(
        cls, trusted: list[np.ndarray], disowned: list[np.ndarray], scale: np.ndarray
    ) -> "Balls":
        """A ball for each group of centred rows, compared after multiplying them by `scale`."""
        groups = [*trusted, *disowned]
        centres = np.array([group.mean(axis=0) for group in groups])
        radii = np.array(
            [
                np.linalg.norm((group - centre) * scale, axis=1).max()
                for group, centre in zip(groups, centres, strict=True)
            ]
        )
        # A few rows, or copies of one, say little about how far their like may lie.
        radii = radii.clip(np.median(radii[radii > 0]) / 2 if radii.any() else 1)
        return cls(centres.astype("f4"), (scale / radii[:, None]).astype("f4"), len(trusted))


def fading(distances: np.ndarray) -> np.ndarray:
    """Trust from 1 to TRACE, for distances in radii."""
    return ((FAR - distances) / (FAR - NEAR)).clip(TRACE, 1)


@bare_kernel
def trust_in(row: np.ndarray, centres: np.ndarray, scales: np.ndarray, trusted: int) -> float:
    """`fading` for the closest trusted ball, or 0 for a row that only another ball holds."""
    least = FAR**2
    for ball in range(len(centres)):
        square = np.float32(0)
        for j in range(len(row)):
            gap = (row[j] - centres[ball, j]) * scales[ball, j]
            square += gap * gap
        if square <= 1.001:
            return 1.0 if ball < trusted else 0.0
        if ball < trusted and square < least:
            least = float(square)
    return min(max((FAR - least**0.5) / (FAR - NEAR), TRACE), 1.0)
