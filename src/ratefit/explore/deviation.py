"""How far observed values are from what a model predicts."""

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.data.frames import Data, as_table
from ratefit.data.table import Table
from ratefit.errors import RatefitError
from ratefit.formula.scope import Scope
from ratefit.model.model import Model, check_model
from ratefit.model.response import numbers


def deviations(model: Model, data: Data = None) -> pl.DataFrame:
    """`observed`, `predicted` and `deviation`, the first less the second, for each row; NaN where it has a gap.

    All three are on the scale of the formula's response: logarithms for log(y), and shares for cbind().

    Args:
        model: A fitted, loaded or stated model.
        data: Rows with the predictors and the response. By default, those that were fitted.
    """
    check_model(model, "deviations()")
    purpose = "deviations() without data" if data is None else "deviations()"
    table = model.require_fit_in_memory(purpose).sample.table if data is None else as_table(data, purpose)
    if data is not None:
        _load(model, table)
    predicted = model.predict(None if data is None else table)
    observed = _observed(model, table, np.isnan(predicted))
    return pl.DataFrame({"observed": observed, "predicted": predicted, "deviation": observed - predicted})


def _load(model: Model, table: Table) -> None:
    """The response with the predictors, so that a file is read once."""
    terms = model.predictor.coding.terms
    nodes = filter(None, [terms.response, *terms.variables, *terms.offsets])
    names = [model.predictor.exposure, *(name for node in nodes for name in node.columns)]
    table.columns(name for name in names if name in table.names)


def _observed(model: Model, table: Table, unpredicted: np.ndarray) -> Floats:
    coding = model.predictor.coding
    if (response := coding.terms.response) is None:
        raise RatefitError("The model's formula names no response to compare with. Write it before the ~.")
    nodes = response.args if response.calls("cbind") else (response,)
    scope = Scope(table, coding.learnt, frozen=True)
    values = scope.columns(nodes)
    gaps, _ = scope.gaps(values)
    for node in nodes:
        scope.check_defined(node, values[node], unpredicted if gaps is None else gaps | unpredicted)
    first, *others = (numbers(node, values).values for node in nodes)
    with np.errstate(invalid="ignore", divide="ignore"):
        return first / (first + others[0]) if others else first
