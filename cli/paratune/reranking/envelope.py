"""The compiled inner loops of MERT. Segment s owns the candidates offsets[s] to offsets[s + 1]."""

import numpy as np
from numpy.typing import NDArray

from paratune.compiling import compiled

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]


@compiled
def upper_envelopes(
    intercepts: Floats, slopes: Floats, by_slope: Integers, offsets: Integers
) -> tuple[Integers, Floats, Integers, Integers]:
    """Along a direction each candidate's score is a line. Finds where each segment's best changes.

    Returns each segment's best candidate at minus infinity, then for every change its position,
    the candidate that loses the lead and the one that takes it.
    """
    first = np.empty(len(offsets) - 1, np.int64)
    positions, starts = np.empty(len(slopes)), np.empty(len(slopes))
    losers, winners = np.empty_like(by_slope), np.empty_like(by_slope)
    hull = np.empty_like(by_slope)
    changes = 0
    for segment in range(len(first)):
        size = 0
        for rank in range(offsets[segment], offsets[segment + 1]):
            line, start = by_slope[rank], -np.inf
            if size and slopes[line] == slopes[hull[size - 1]]:
                if intercepts[line] <= intercepts[hull[size - 1]]:
                    continue
                size -= 1
            while size:
                top = hull[size - 1]
                start = (intercepts[top] - intercepts[line]) / (slopes[line] - slopes[top])
                if size == 1 or start > starts[size - 1]:
                    break
                size -= 1
            hull[size], starts[size] = line, start
            size += 1
        first[segment] = hull[0]
        for index in range(1, size):
            positions[changes] = starts[index]
            losers[changes], winners[changes] = hull[index - 1], hull[index]
            changes += 1
    return first, positions[:changes], losers[:changes], winners[:changes]
