"""What one term does to the mean: a factor's relativities, or a number's curve."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints
from ratefit.data.frames import as_series, as_table
from ratefit.data.partitioned import outline
from ratefit.design.build import build_design
from ratefit.design.design import even_slices
from ratefit.errors import RatefitError, check_share, suggestion
from ratefit.formula.coding import Coding
from ratefit.formula.levels import level_label
from ratefit.formula.parser import parse_expression
from ratefit.formula.scope import Scope
from ratefit.formula.syntax import Node, column_node
from ratefit.formula.values import Column, Curve, Factor, Kind, Numbers, from_series, to_series
from ratefit.formula.variables import conform
from ratefit.inference.contrasts import contrasts
from ratefit.model.model import Model, check_model
from ratefit.model.predictor import Rows
from ratefit.model.sample import AnySample, Sample
from ratefit.partitions.parts import starts
from ratefit.significance import critical_value
from ratefit.threads import thread_map

# The links under which exp(effect) is a ratio, and of what.
RATIOS = {"log": "relativity", "logit": "odds ratio", "cloglog": "hazard ratio"}
NO_ESTIMATE, ALIASED = "no finite estimate", "aliased"

_POINTS = 101
_CHUNK = 1 << 17
_MOST_CELLS = 100_000
_HEADINGS = ("relativity", "effect", "lower", "upper", "exposure", "note", "held")

# From some fitted rows to one predictor's values in them.
_Reader = Callable[[Sample], Numbers | Factor]


@dataclass(frozen=True)
class _Axis:
    """The `points` that one predictor runs through, the `values` that its variables take there, and its `rows`."""

    name: str
    points: Numbers | Factor
    values: dict[Node, Column]
    rows: _Reader

    def __len__(self) -> int:
        return len(self.points.levels if isinstance(self.points, Factor) else self.points.values)

    def nearest(self, rows: Numbers | Factor, chunk: slice) -> Ints:
        """The point that each of these fitted rows counts towards."""
        if isinstance(rows, Factor):
            return rows.codes[chunk]
        assert isinstance(self.points, Numbers)
        points, numbers = self.points.values, rows.values[chunk]
        steps = np.diff(points)
        if len(steps) and np.allclose(steps, steps[0], atol=0):
            return ((numbers - points[0]) / steps[0] + 0.5).clip(0, len(steps)).astype(np.intp)
        return np.searchsorted(points[:-1] + steps / 2, numbers, "right")


def relativities(model: Model, term: str, *, at: object = None, level: float = 0.95) -> pl.DataFrame:
    """A row for each level of a factor, or each point of a number's curve, against the base.

    `term` is a term's label, a column, or an interaction of two, which is given with its main effects. The columns are
    the term's own, then `relativity` (for a link that is not log, logit or cloglog: `effect`, a difference on the link
    scale), Wald limits `lower` and `upper`, `exposure`, `note` and `held`. `note` is "base", "no finite estimate" or
    "aliased". `held` says where any other predictor that interacts with this one is fixed.

    A number's base is its point of median exposure; `at` gives the points. That of a cred() factor is "(unseen)", an
    average level. A smooth by a factor has a curve for each level. After fuse() or an elastic net there are no limits.
    """
    check_model(model, "relativities()")
    check_share("level", level)
    axes = _axes(model, term, at)
    shape = [len(axis) for axis in axes]
    if np.prod(shape) > _MOST_CELLS:
        raise RatefitError(f"{term} has over {_MOST_CELLS:,} combinations. Ask for one of its predictors.")
    places = np.indices(shape).reshape(len(axes), -1)
    exposure = _exposure(model, axes)
    base = int(np.ravel_multi_index([_base(model, axis, exposure, k) for k, axis in enumerate(axes)], shape))
    varied = {node: value.take(place) for axis, place in zip(axes, places) for node, value in axis.values.items()}
    rows, held = _rows(model, varied, places.shape[1])
    found = contrasts(model, rows, np.full(rows.height, base))
    effect, errors = found.change, found.error
    notes = [ALIASED if a else NO_ESTIMATE if u else None for a, u in zip(found.aliased, found.unbounded)]
    notes[base] = "base"
    margin = critical_value(level, model.df_residual if model.options.method == "lm" else np.inf) * errors
    results = {"effect": effect, "lower": effect - margin, "upper": effect + margin}
    if model.link in RATIOS:
        with np.errstate(over="ignore"):
            results = dict(zip(("relativity", "lower", "upper"), map(np.exp, results.values())))
    results["exposure"] = np.full(len(effect), np.nan) if exposure is None else exposure.ravel()
    keys = [to_series(axis.points.take(place), axis.name) for axis, place in zip(axes, places)]
    return pl.DataFrame(
        [
            *(key.alias(f"{key.name}_level") if key.name in _HEADINGS else key for key in keys),
            *(pl.Series(name, values, nan_to_null=True) for name, values in results.items()),
            pl.Series("note", notes, pl.String),
            pl.Series("held", [held] * len(effect), pl.String),
        ]
    )


def _axes(model: Model, term: str, at: object) -> list[_Axis]:
    """A number comes before a factor."""
    nodes = sorted(_named(model, term), key=lambda node: bool(model.predictor.coding.variables[node].levels))
    axes = [_axis(model, node, None if position else at) for position, node in enumerate(nodes)]
    if len(axes) > 2 or (len(axes) == 2 and not isinstance(axes[1].points, Factor)):
        raise RatefitError(f"{term} has no simple table: two factors, or a number and a factor, do. Name one of them.")
    if at is not None and isinstance(axes[0].points, Factor):
        raise RatefitError(f"at= gives the points of a number, and {axes[0].name} is a factor. Leave it out.")
    return axes[:1] if len(axes) == 2 and nodes[1] in axes[0].values else axes


def _named(model: Model, text: str) -> tuple[Node, ...]:
    coding, squeezed = model.predictor.coding, "".join(str(text).split())
    terms = coding.terms
    for term in (*terms.terms, *((node,) for node in terms.variables)):
        labels = [":".join(node.text for node in order) for order in (term, term[::-1])]
        if any("".join(label.split()) == squeezed for label in (*labels, *map(coding.shortened, labels))):
            return _with_by(coding, term)
    columns = _penalised_columns(model, str(text)) or [text]
    using = [node for node in terms.variables if node.columns == columns]
    if using:
        return _with_by(coding, (min(using, key=lambda node: bool(coding.variables[node].levels)),))
    if any(parse_expression(label).columns == columns for label in fused_away(model)):
        raise RatefitError(f"fuse() found no steps in {columns[0]}, so it has no effect and has left the model.")
    hint = suggestion(text, [*map(coding.shortened, terms.labels)]) if terms.labels else "It has none at all."
    raise RatefitError(f"The model has no term {text!r}. {hint}")


def _penalised_columns(model: Model, text: str) -> list[str]:
    """What s() or fuse() reads, where the model does not keep the term as it was written."""
    if model.penalised is None or not text.lstrip().startswith(("s(", "fuse(")):
        return []
    node = parse_expression(text)
    return node.subject.columns if node.kind == "call" and {"", "x"} & set(node.tags) else []


def _with_by(coding: Coding, term: tuple[Node, ...]) -> tuple[Node, ...]:
    """A smooth that the model has only by one factor comes with that factor."""
    holders = [other for other in coding.terms.terms if term[0] in other]
    if len(term) > 1 or not term[0].calls("s") or len(holders) != 1:
        return term
    others = [node for node in holders[0] if node != term[0]]
    return holders[0] if len(others) == 1 and coding.variables[others[0]].levels else term


def fused_away(model: Model) -> list[str]:
    """The fuse() terms that came out as one band."""
    return [] if model.penalised is None else model.penalised.terms.filter(penalty="fused", edf=0)["term"].to_list()


def base_level(coding: Coding, node: Node) -> int:
    """A cred() factor has no base of its own. Its last level, which stands for unseen ones, has no effect."""
    variable = coding.variables[node]
    return len(variable.levels) - 1 if node.calls("cred") else variable.base


def _axis(model: Model, node: Node, at: object) -> _Axis:
    coding, sample = model.predictor.coding, model.any_fit.sample if model.any_fit else None
    name, variable = node.value if node.kind == "name" else coding.shortened(node.text), coding.variables[node]

    def own(part: Sample) -> Numbers | Factor:
        value = part.values[node]
        return value.x if isinstance(value, Curve) else value

    if variable.levels:
        levels = Factor(np.arange(len(variable.levels)), variable.levels)
        return _Axis(name, levels, {node: levels}, own)
    source, span = _source(model, node)
    if source is None:  # such as I(a / b), which is varied as a whole
        if variable.width > 1:
            raise RatefitError(f"{name} is a curve in an expression. Make that a column, and refit.")
        points = _points(name, sample, own, variable.range, at)
        return _Axis(name, points, {node: points}, own)
    rows = own if column_node(source) == node else _column_reader(sample, source)
    points = _points(source, sample, rows, span, at)
    # All the variables made from the column move together, as age and I(age^2) must.
    nodes = [other for other in coding.terms.variables if other.columns == [source]]
    values = Scope(as_table({source: to_series(points)}), coding.learnt, frozen=True).columns(nodes)
    if any(value.gaps() is not None for value in values.values()):
        raise RatefitError(f"{name} has no value at some points of {source}. Choose others with at=.")
    return _Axis(source, points, {n: conform(n, coding.variables[n], value) for n, value in values.items()}, rows)


def _column_reader(sample: AnySample | None, name: str) -> _Reader:
    def read(part: Sample) -> Numbers | Factor:
        return from_series(part.column(name))

    if isinstance(sample, Sample):
        values = read(sample)
        return lambda _: values
    return read


def _source(model: Model, node: Node) -> tuple[str | None, tuple[float, float] | None]:
    """The one column of numbers behind a variable, and its range if the model stores that."""
    if len(node.columns) != 1:
        return None, None
    (name,), coding = node.columns, model.predictor.coding
    if model.any_fit:
        dtype = outline(model.any_fit.sample.source)[name].dtype
        return name if dtype.is_numeric() or dtype.is_temporal() else None, None
    for other, variable in coding.variables.items():
        if column_node(name) == (other.args[0] if variable.width > 1 else other):
            return name, variable.range
    return name, None


def _points(
    name: str, sample: AnySample | None, rows: _Reader, span: tuple[float, float] | None, at: object
) -> Numbers:
    """Every whole number in the range if the values are few and whole, and else even steps."""
    if at is not None:
        given = from_series(as_series(list(at) if isinstance(at, range) else at, "at"))
        if isinstance(given, Factor) or not len(given.values) or not np.isfinite(given.values).all():
            raise RatefitError(f"at= takes values of {name}, with no gaps.")
        return Numbers(np.unique(given.values), given.kind)
    whole = True
    kind: Kind = "number"
    if sample is not None:
        span, whole, kind = _fitted_span(sample, rows)
    if span is None or not np.isfinite(span).all():
        raise RatefitError(f"The model does not hold the range of {name}. Give the points with at=.")
    whole = whole and span[1] - span[0] <= 120 and _are_whole(np.array(span))
    whole = whole and (sample is not None or span[1] - span[0] >= 10)
    points = np.arange(span[0], span[1] + 1) if whole else np.unique(np.linspace(*span, _POINTS))
    return Numbers(points.astype(float), kind)


def _are_whole(values: Floats) -> bool:
    return bool((np.floor(values) == values).all())


def _fitted_span(sample: AnySample, rows: _Reader) -> tuple[tuple[float, float], bool, Kind]:
    """The range, whether some thousands of evenly spaced rows hold whole numbers, and their kind."""
    stride = sample.size // 5_000 | 1

    def seen(part: Sample, start: int) -> tuple[tuple[float, float], bool, Kind] | None:
        if not part.size:
            return None
        numbers = rows(part)
        assert isinstance(numbers, Numbers)
        return numbers.range, _are_whole(numbers.values[-start % stride :: stride]), numbers.kind

    found = sample.parts.paired(starts(sample.sizes), seen).each(lambda own: own)
    ends, whole, kinds = zip(*filter(None, found))
    return (float(np.min(ends)), float(np.max(ends))), all(whole), kinds[0]


def _exposure(model: Model, axes: list[_Axis]) -> Floats | None:
    """Exposure times prior weights in each cell."""
    if model.any_fit is None:
        return None
    shape = [len(axis) for axis in axes]

    def by_cell(part: Sample) -> Floats:
        rows = [axis.rows(part) for axis in axes]

        def add(chunk: slice) -> Floats:
            cells = axes[0].nearest(rows[0], chunk).astype(np.intp)
            cells = cells * shape[1] + axes[1].nearest(rows[1], chunk) if len(axes) == 2 else cells
            return np.bincount(cells, part.exposures(chunk), np.prod(shape)).astype(float)

        chunks = even_slices(0, part.size, part.size // _CHUNK + 1)
        return sum(thread_map(add, chunks, part.size), np.zeros(np.prod(shape)))

    return model.any_fit.sample.parts.total(by_cell).reshape(shape)


def _base(model: Model, axis: _Axis, exposure: Floats | None, position: int) -> int:
    if isinstance(axis.points, Factor):
        return base_level(model.predictor.coding, next(iter(axis.values)))
    if exposure is None:
        return (len(axis) - 1) // 2
    running = np.moveaxis(exposure, position, 0).reshape(len(axis), -1).sum(axis=1).cumsum()
    return int(running.searchsorted(running[-1] / 2))


def _rows(model: Model, varied: dict[Node, Column], count: int) -> tuple[Rows, str | None]:
    """Rows in which only `varied` changes, and words for where the predictors that it interacts with are held."""
    coding, values, held = model.predictor.coding, dict(varied), []
    partners = {node for term in coding.terms.terms if not varied.keys().isdisjoint(term) for node in term}
    for node in coding.terms.variables:
        if node in values:
            continue
        variable = coding.variables[node]
        if node in partners:
            axis = _axis(model, node, None)
            first = np.full(count, _base(model, axis, _exposure(model, [axis]), 0))
            values |= {other: value.take(first) for other, value in axis.values.items() if other not in varied}
            point = to_series(axis.points.take(first[:1]))[0]
            held.append(f"{axis.name} = {f'{point:g}' if isinstance(point, float) else level_label(point)}")
        elif variable.levels:
            values[node] = Factor(np.full(count, variable.base), variable.levels)
        else:  # any constant cancels against the base
            x, basis = Numbers(np.full(count, (variable.range or (0.0,))[0])), coding.learnt.get(node.text)
            values[node] = Curve(x, basis) if callable(basis) else x
    return Rows(build_design(coding, values, count, centre=False), None, None, count, None), ", ".join(held) or None
