"""Each row's totals, from whichever a measure is given: arrays, names of columns, or a model."""

import numpy as np

from ratefit.arrays import Floats
from ratefit.data.frames import Data
from ratefit.data.partitioned import check_unchanged, outline
from ratefit.data.sources import as_source
from ratefit.errors import RatefitError, counted, warn
from ratefit.evaluate.compared import Compared, compared, predictions
from ratefit.evaluate.inputs import Totals, Values, as_numbers, checked_totals, refuse_partitions, totals
from ratefit.formula.columns import column, named_node
from ratefit.formula.findings import Tally, tallied
from ratefit.formula.streamed import parts_of
from ratefit.model.model import Model
from ratefit.model.sample import Sample
from ratefit.partitions.parts import Parts, Whole


def are_arrays(given: dict[str, Values], data: Data) -> bool:
    return data is None and not any(isinstance(value, Model | str) for value in given.values())


def outcomes(function: str, given: dict[str, Values], exposure: Values | None, data: Data) -> Parts[Totals]:
    """`given` has the function's first arguments by name. After a model, the last of them may be the data."""
    if isinstance(model := given["actual"], Model):
        *current, last = list(given.values())[1:]
        if exposure is not None or (last is not None and data is not None):
            raise RatefitError(f"{function}() of a model takes its data once, and uses the model's own exposure.")
        return _of_model(function, model, data if last is None else last, *current)
    if missing := [name for name, value in given.items() if value is None]:
        raise RatefitError(f"{function}() needs {missing[0]!r} too, unless it is given a model first.")
    if are_arrays(given, data):
        refuse_partitions(function, *given.values(), exposure)
        return Whole(totals(given, exposure))
    names = given if exposure is None else given | {"exposure": exposure}
    if data is None or not all(isinstance(name, str) for name in names.values()):
        raise RatefitError(f"{function}() takes one-dimensional arrays, or else names of columns with data=.")
    outline(source := as_source(data)).require(names.values())
    tables = parts_of(source, list(names.values()))
    parts = checked_totals(tables.map(lambda table: {role: table[name] for role, name in names.items()}))
    check_unchanged(source)
    return parts


def totals_of(part: Compared) -> Totals:
    sample, means = part
    response, exposure = sample.response, sample.exposures()
    weights = np.ones(sample.size) if response.total_weights is None else response.total_weights
    rows = {"actual": weights * response.y, "predicted": weights * means}
    rows["exposure"] = weights if exposure is None else exposure
    return rows if response.repeats is None else rows | {"n": response.repeats}


def _of_model(function: str, model: Model, data: Data, *others: Model | str) -> Parts[Totals]:
    source = None if data is None else as_source(data)
    if not others:
        return compared(model, source, f"{function}()").map(totals_of)
    (other,) = others
    if not isinstance(other, Model | str):
        raise RatefitError(f"{function}() of a model takes a second model, or the name of a column of predictions.")
    current = other if isinstance(other, str) else other.predictor
    names = outline(model.require_fit(f"{function}() without data=").sample.source if source is None else source)
    if isinstance(current, str):
        names.require(columns := [current])
    else:
        terms, response = current.coding.terms, model.predictor.coding.terms.response
        if terms.response and response and terms.response.text != response.text:
            raise RatefitError(f"{function}() compares models of one response. Put the predictions in a column.")
        nodes = [*terms.variables, *terms.offsets, *([named_node(names, current.exposure)] if current.exposure else [])]
        columns = [name for node in nodes for name in node.columns if name in names.names]

    def current_means(sample: Sample) -> Floats:
        if not isinstance(current, str):
            return predictions(current, sample)
        means = np.asarray(as_numbers(column(sample.table, current), current), float)
        means = means if sample.rows is None else means[sample.rows]
        return means if sample.response.scale is None else means / sample.response.scale

    def own(part: Compared) -> tuple[Totals, int, Tally]:
        means, tally = tallied(lambda: current_means(part[0]))
        rows = totals_of(part) | {"current": totals_of((part[0], means))["predicted"]}
        known = ~np.isnan(means)
        return {name: values[known] for name, values in rows.items()}, int((~known).sum()), tally

    parts = compared(model, source, f"{function}()", columns).map(own).kept()
    left, lost, tally = parts.total(lambda part: (len(part[0]["actual"]), *part[1:]))
    tally.give()
    if not left:
        raise RatefitError("No row has a current prediction, so there is nothing to compare.")
    if lost:
        warn(f"Left out {counted(lost)} with no current prediction.")
    return parts.map(lambda part: part[0])
