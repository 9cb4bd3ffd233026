"""The compiled inner loop of the lasso."""

from typing import Any

import numpy as np

from ratefit.compiling import kernel


@kernel
def coordinate_descent(
    matrix: Any, gradient: Any, values: Any, starts: Any, table: Any, sweeps: int, least: float
) -> bool:
    """Lower a quadratic plus penalties, a group of `values` at a time, keeping its negative `gradient` up to date.

    `table` has a row for each group: a bound on its curvature, the weights of its length and of half its square, and
    the sign that it must have, or 0. True once a sweep gains less than `least`.
    """
    target = np.empty(len(values))
    for _ in range(sweeps):
        gain = 0.0
        for g in range(len(table)):
            curvature, weight, ridge, sign = table[g]
            if curvature <= 0:
                continue
            squares = 0.0
            for j in range(starts[g], starts[g + 1]):
                target[j] = gradient[j] + curvature * values[j]
                squares += target[j] * target[j]
            kept = 0.0 if squares <= weight * weight or target[starts[g]] * sign < 0 else 1 - weight / np.sqrt(squares)
            for j in range(starts[g], starts[g + 1]):
                new = kept * target[j] / (curvature + ridge)
                change = new - values[j]
                if change != 0:
                    values[j] = new
                    gain += curvature * change * change
                    for k in range(len(values)):
                        gradient[k] -= change * matrix[j, k]
        if gain <= least:
            return True
    return False
