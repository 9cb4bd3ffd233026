"""Which coefficients of an elastic net's path matter most."""

import numpy as np

from ratefit.arrays import Floats
from ratefit.model.fit import Fit
from ratefit.model.model import Model


def largest_first(model: Model, step: int) -> list[str]:
    """The penalised coefficients, by their size at this step of the path, and then at the weakest strength.

    Size is |coefficient| times its column's standard deviation, or |coefficient| alone with no rows in memory.
    """
    assert model.penalised is not None and model.penalised.coefficients is not None
    coding = model.predictor.coding
    columns = [column for block in coding.blocks if block.term and not block.penalty for column in block.columns]
    sizes = np.abs(model.penalised.coefficients.to_numpy()[[-1, step]])
    if model.fit is not None:
        sizes *= _column_spreads(model.fit)
    return [coding.names[columns[k]] for k in np.lexsort(-sizes[:, columns])]


def _column_spreads(fit: Fit) -> Floats:
    problem, ones = fit.sample.problem(fit.family), np.ones(fit.sample.size)
    squares, means = problem.gram(ones).squares() / len(ones), problem.transposed(ones) / len(ones)
    return np.sqrt(np.maximum(squares - means**2, 0))
