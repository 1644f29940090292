"""An interval stays near its difference where two systems agree on nearly every segment."""

import numpy as np
import pytest

from paratune.evaluation.statistics.intervals import difference


@pytest.mark.parametrize("differing", [1, 2, 3, 4])
def test_a_resample_without_a_difference_does_not_make_the_interval_endless(differing):
    second = np.column_stack([np.full(40, 50.0), np.ones(40)])
    first = second + [[10, 0] if n < differing else [0, 0] for n in range(40)]
    found = difference(lambda sums: sums[..., 0] / sums[..., 1], first, second, np.arange(40))
    assert found.interval[0] < found.value < found.interval[1] < 10
