"""A model's predictions, for new rows or for its own."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.data.frames import Data, as_table
from ratefit.data.partitioned import PartitionedTable
from ratefit.data.sources import as_source
from ratefit.design.build import build_design
from ratefit.errors import RatefitError, check_share
from ratefit.model.covariance import own_covariance
from ratefit.model.intervals import confidence_limits, new_weights, prediction_limits
from ratefit.model.partitioned_prediction import check_rows_held, gathered, without_rows
from ratefit.model.predictor import Predictor, Rows
from ratefit.model.sample import Sample
from ratefit.significance import critical_value

if TYPE_CHECKING:
    from ratefit.model.model import Model

MAX_MATRIX_CELLS = 10**9


def _own_rows(model: "Model", method: str) -> Rows:
    check_rows_held(model, f"{method}() without new rows")
    return Rows.fitted(model.require_fit_in_memory(f"{method}() without new rows").sample)


def idle_eta(predictor: Predictor, idle: Sample) -> Floats:
    """For the rows of zero weight; NaN where the fitted rows say nothing of them."""
    rows = Rows.fitted(idle)
    return np.where(rows.along(predictor.aliasing), np.nan, predictor.eta(rows))


def predict(model: "Model", new: Data, scale: str) -> Floats:
    if new is not None and isinstance(new := as_source(new), PartitionedTable):
        bare = without_rows(model)
        frame = gathered(new, lambda part: pl.DataFrame({"fit": predict(bare, part, scale)}), "predict()")
        return frame["fit"].to_numpy(writable=True)
    predictor = model.predictor
    rows = _own_rows(model, "predict") if new is None else predictor.checked_rows(as_table(new))
    result = rows.spread(predictor.eta(rows) if scale == "link" else predictor.totals(rows, predictor.means(rows)))
    if new is None and model.fit is not None:
        sample = model.fit.sample
        if sample.idle is not None:
            values, exposure = idle_eta(predictor, sample.idle), sample.idle.response.scale
            if scale == "response":
                values = predictor.family.link.mean(values) * (1 if exposure is None else exposure)
            result[sample.idle.rows] = values
        if sample.unexposed is not None and scale == "response":
            result[sample.unexposed] = 0
    return result


def interval(model: "Model", new: Data, kind: str, level: float) -> pl.DataFrame:
    check_share("level", level)
    own_covariance(model, "An interval")
    if kind == "prediction" and model.options.method not in ("lm", "glm"):
        raise RatefitError(f"{model.options.method}() assumes no distribution, so it has no prediction interval.")
    if new is not None and isinstance(new := as_source(new), PartitionedTable):
        bare = without_rows(model)
        return gathered(new, lambda part: interval(bare, part, kind, level), "predict_interval()")
    predictor, table = model.predictor, None if new is None else as_table(new)
    rows = _own_rows(model, "predict_interval") if table is None else predictor.checked_rows(table)
    means, link_errors = predictor.means(rows), predictor.link_errors(rows)
    with np.errstate(all="ignore"):
        errors = link_errors * np.abs(means.slope())
        if kind == "confidence":
            critical = critical_value(level, np.inf if model.options.method == "glm" else model.df_residual)
            limits = confidence_limits(means, critical * link_errors)
        else:
            own = model.require_fit_in_memory("An interval").sample.response.weights if table is None else None
            weights = own if table is None else new_weights(predictor, model.options, table, rows)
            limits = prediction_limits(means, errors, model.dispersion, weights, critical_value(level, model.df_test))
        if rows.scale is not None:
            errors, *limits = (np.where(rows.scale == 0, 0, v * rows.scale) for v in (errors, *limits))  # type: ignore[assignment]
    columns = zip(("fit", "std_error", "lower", "upper"), (predictor.totals(rows, means), errors, *limits))
    return pl.DataFrame({name: rows.spread(values) for name, values in columns})


def contributions(model: "Model", new: Data) -> pl.DataFrame:
    if new is not None and isinstance(new := as_source(new), PartitionedTable):
        bare = without_rows(model)
        return gathered(new, lambda part: contributions(bare, part), "contributions()")
    predictor = model.predictor
    rows = _own_rows(model, "contributions") if new is None else predictor.checked_rows(as_table(new))
    columns = {}
    for block in predictor.coding.blocks:
        beta = np.zeros(len(predictor.beta))
        beta[block.columns] = predictor.beta[block.columns]
        columns[block.label] = rows.spread(rows.times(beta))
    if rows.offset is not None:
        columns["offset" if "offset" not in columns else "(Offset)"] = rows.spread(rows.offset)
    return pl.DataFrame(columns)


def model_matrix(model: "Model", new: Data) -> pl.DataFrame:
    coding = model.predictor.coding
    sample = model.require_fit_in_memory("model_matrix() without new rows").sample if new is None else None
    table = sample.table if sample else as_table(new, "model_matrix()")
    if table.height * coding.width > MAX_MATRIX_CELLS:
        raise RatefitError(
            f"A model matrix of {table.height:,} rows by {coding.width:,} columns is over the limit of "
            f"{MAX_MATRIX_CELLS:,} cells. Pass fewer rows."
        )
    if sample is None:
        rows = model.predictor.rows(table, offsets=False, whole=True)
    else:
        rows = Rows(
            build_design(coding, sample.values, sample.size, centre=False, whole=True),
            None,
            None,
            table.height,
            sample.rows,
        )
    return pl.DataFrame({name: rows.spread(values) for name, values in zip(coding.names, rows.design.dense)})
