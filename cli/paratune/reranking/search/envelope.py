"""The compiled inner loops of MERT. Segment s owns the candidates offsets[s] to offsets[s + 1]."""

import numpy as np

from paratune.arrays import Floats, Integers
from paratune.compiling import compiled


@compiled
def upper_envelopes(
    intercepts: Floats, slopes: Floats, by_slope: Integers, offsets: Integers
) -> tuple[Integers, Floats, Integers, Integers]:
    """Finds where each segment's best candidate changes as one weight grows.

    Each candidate's score is a line in that weight.
    Returns each segment's best candidate at minus infinity, then for every change its position,
    the candidate that loses the lead and the one that takes it.
    """
    first = np.empty(len(offsets) - 1, by_slope.dtype)
    positions, starts = np.empty(len(slopes)), np.empty(len(slopes))
    losers, winners = np.empty_like(by_slope), np.empty_like(by_slope)
    hull, contenders = np.empty_like(by_slope), np.empty_like(by_slope)
    changes = 0
    for segment in range(len(first)):
        size = 0
        lines = by_slope[offsets[segment] : offsets[segment + 1]]
        for line in _contenders(intercepts, lines, contenders):
            start = -np.inf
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


@compiled
def _contenders(intercepts: Floats, lines: Integers, room: Integers) -> Integers:
    """Leaves out the many lines that start below both a flatter and a steeper one.

    The loops avoid `if`, because the processor would mispredict those branches.
    """
    count, highest, peak = 0, -np.inf, 0
    for rank in range(len(lines)):
        is_record = intercepts[lines[rank]] > highest
        room[count], highest = lines[rank], max(highest, intercepts[lines[rank]])
        count, peak = count + is_record, max(peak, rank * is_record)
    end, highest = len(lines) - 1, -np.inf
    for rank in range(len(lines) - 1, peak, -1):
        is_record = intercepts[lines[rank]] >= highest
        room[end], highest = lines[rank], max(highest, intercepts[lines[rank]])
        end -= is_record
    for index in range(end + 1, len(lines)):
        room[count] = room[index]
        count += 1
    return room[:count]


@compiled
def running_totals(
    statistics: Floats, first: Integers, losers: Integers, winners: Integers, order: Integers
) -> Floats:
    """Sums the picks' statistics before and after each change, as (columns, intervals).

    The changes happen in `order`. Their effects are gathered beforehand, segment by segment,
    since that reads the large table of statistics from start to end.
    """
    columns = statistics.shape[1]
    effects, running = np.empty((len(order), columns)), np.zeros(columns)
    for change in range(len(order)):
        for column in range(columns):
            gained, lost = statistics[winners[change], column], statistics[losers[change], column]
            effects[change, column] = gained - lost
    for candidate in first:
        for column in range(columns):
            running[column] += statistics[candidate, column]
    totals = np.empty((columns, len(order) + 1))
    totals[:, 0] = running
    for interval, change in enumerate(order, 1):
        for column in range(columns):
            running[column] += effects[change, column]
            totals[column, interval] = running[column]
    return totals


@compiled
def add_scaled(scores: Floats, weights: Floats, slopes: Floats) -> None:
    """Adds each feature's slopes times its weight to the scores, without a temporary array."""
    for feature, weight in enumerate(weights):
        for candidate in range(len(scores)):
            scores[candidate] += weight * slopes[feature, candidate]
