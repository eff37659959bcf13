"""Where rows have been seen, as a few balls: a test cheap enough for every row of a stream."""

from typing import NamedTuple

import numpy as np

from nearwise.core.compiling import bare_kernel

NEAR, FAR = 1.5, 3.0  # in radii: trust is whole up to the first, and gone at the second
TRACE = 1e-4  # of trust remains, so that a tie in the prior goes to the likelier class


class Balls(NamedTuple):
    """The first `trusted` balls vouch for rows in and near them, and the others claim theirs."""

    centres: np.ndarray  # (balls, columns), relative to the rows' own centre
    scales: np.ndarray  # (balls, columns), into radii
    trusted: int

    @classmethod
    def around(
        cls, trusted: list[np.ndarray], claiming: list[np.ndarray], scale: np.ndarray
    ) -> "Balls":
        """A ball for each group of centred rows, compared after multiplying them by `scale`."""
        groups = [*trusted, *claiming]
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

    def claiming(self, centre: np.ndarray) -> "Balls":
        """With one more ball, large enough for a group like the first ball's around any member."""
        centres = np.r_[self.centres, centre[None]].astype(np.float32)
        return Balls(centres, np.r_[self.scales, self.scales[:1] / NEAR], self.trusted)


def fading(distances: np.ndarray) -> np.ndarray:
    """Trust from 1 to TRACE, for distances in radii."""
    return ((FAR - distances) / (FAR - NEAR)).clip(TRACE, 1)


@bare_kernel
def trust_in(
    row: np.ndarray, centres: np.ndarray, scales: np.ndarray, trusted: int
) -> tuple[float, int]:
    """`fading` for the closest trusted ball, and 0. Or 0, and which other ball claims the row.

    Those are counted from 1.
    """
    least = FAR**2
    for ball in range(len(centres)):
        square = np.float32(0)
        for j in range(len(row)):
            gap = (row[j] - centres[ball, j]) * scales[ball, j]
            square += gap * gap
        if square <= 1.001:
            return (1.0, 0) if ball < trusted else (0.0, ball - trusted + 1)
        if ball < trusted and square < least:
            least = float(square)
    return min(max((FAR - least**0.5) / (FAR - NEAR), TRACE), 1.0), 0
