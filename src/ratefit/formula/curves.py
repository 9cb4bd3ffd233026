"""The functions that learn numbers from the data: splines, polynomials, scaling and summaries."""

from collections.abc import Callable

import numpy as np

from ratefit.formula.bases import Basis, Orthogonal, Powers, Spline
from ratefit.formula.call import Call
from ratefit.formula.distinct import distinct, tally
from ratefit.formula.observed import Observed
from ratefit.formula.values import Curve, Numbers, Value, constant, date_or_number

MAX_DEGREE = 25
MAX_KNOTS = 500
# Up to this many distinct values, a curve is kept as codes into a table.
_MAX_GRID = 2048

_Learner = Callable[[Observed], Basis]


def curve(call: Call, x: Value, learner: _Learner) -> Curve:
    numbers = call.rows(x)
    values = np.ascontiguousarray(numbers.values)
    grid = codes = None
    if len(values) > _MAX_GRID and len(np.unique(values[:: len(values) // _MAX_GRID])) < 0.6 * _MAX_GRID:
        found, rows = distinct(values)
        if len(rows) <= _MAX_GRID:
            grid, codes = values[rows], found

    def learn() -> Basis:
        if grid is None or codes is None:
            return learner(call.observed(numbers))
        return learner(call.observed(Numbers(grid), tally(codes, len(grid), call.repeats)))

    basis = call.learn(learn)
    if not isinstance(basis, Basis):
        raise call.error("the model holds no basis for it.")
    return Curve(numbers, basis, grid, codes)


def poly(call: Call, x: Value, degree: Value | None = None, raw: Value | None = None) -> Value:
    power = 1 if degree is None else call.whole("degree", degree, 1, MAX_DEGREE)
    plain = call.flag("raw", raw, False)
    if plain:
        call.learnt.setdefault(call.node.text, Powers(power))

    def learner(observed: Observed) -> Basis:
        if (count := len(observed.distinct(power + 1))) <= power:
            raise call.error(f"the degree must be below the number of distinct values, which is {count}.")
        basis = Orthogonal.learn(*observed.condensed(power), power)
        if not all(1e-150 < norm < 1e150 for norm in basis.norms):
            raise call.error("the values are too large or too small to square. Change their units.")
        return basis

    return curve(call, x, learner)


def bs(
    call: Call,
    x: Value,
    df: Value | None = None,
    knots: Value | None = None,
    degree: Value | None = None,
    intercept: Value | None = None,
    boundary_knots: Value | None = None,
) -> Value:
    power = 3 if degree is None else call.whole("degree", degree, 1, MAX_DEGREE)
    bare = Spline((), (0, 1), power, call.flag("intercept", intercept, False), natural=False)
    return _spline(call, x, bare, df, knots, boundary_knots)


def ns(
    call: Call,
    x: Value,
    df: Value | None = None,
    knots: Value | None = None,
    intercept: Value | None = None,
    boundary_knots: Value | None = None,
) -> Value:
    bare = Spline((), (0, 1), 3, call.flag("intercept", intercept, False), natural=True)
    return _spline(call, x, bare, df, knots, boundary_knots)


def _spline(call: Call, x: Value, bare: Spline, df: Value | None, knots: Value | None, ends: Value | None) -> Curve:
    """`bare` has no knots; each degree of freedom beyond its width adds one, at a quantile."""

    def learner(observed: Observed) -> Basis:
        stated = None if ends is None else sorted(call.floats("Boundary.knots", ends, call.rows(x)))
        boundary = list(observed.range) if stated is None else stated
        if len(boundary) != 2 or not 0 < boundary[1] - boundary[0] < np.inf:
            raise call.error("a spline needs a range between two different, finite values.")
        low, high = map(float, boundary)
        if knots is not None:
            inner = sorted(call.floats("knots", knots, call.rows(x)))
            if len(inner) > MAX_KNOTS or not all(low <= knot <= high for knot in inner):
                raise call.error(f"knots must be at most {MAX_KNOTS}, and lie within the range {low:g} to {high:g}.")
        else:
            count = 0 if df is None else call.whole("df", df, bare.width, MAX_KNOTS) - bare.width
            inside = observed if ends is None else observed.within(low, high)
            if not inside.count:
                raise call.error("no value lies within Boundary.knots.")
            inner = inside.quantiles(np.linspace(0, 1, count + 2)[1:-1]).tolist()
        return Spline(tuple(inner), (low, high), bare.degree, bare.intercept, bare.natural)

    return curve(call, x, learner)


def scale(call: Call, x: Value, center: Value | None = None, scale: Value | None = None) -> Value:
    numbers = call.rows(x)

    def stated(name: str, value: Value | None, otherwise: float) -> float | None:
        """None where it is to be learnt."""
        if value is None or (isinstance(value, Numbers) and value.kind == "condition"):
            return None if call.flag(name, value, True) else otherwise
        return call.number(name, value)

    def learn() -> list[float]:
        observed = call.observed(numbers)
        middle, spread = stated("center", center, 0), stated("scale", scale, 1)
        middle = observed.mean() if middle is None else middle
        spread = observed.spread(middle) if spread is None else spread
        if np.isinf(spread):
            raise call.error("the values are too large to square. Change their units.")
        if not abs(spread) > 0:
            raise call.error("the values do not vary, so they cannot be scaled.")
        return [middle, spread]

    middle, spread = call.learn(learn)
    return Numbers((numbers.values - middle) / spread)


def summary(statistic: Callable[[Observed], float], *, spread: bool = False) -> Callable[..., Value]:
    """A function of a whole column, frozen at the fit. Gaps are skipped. Dates give a date, but for a `spread`."""

    def apply(call: Call, x: Value, *others: Value, na_rm: Value | None = None) -> Value:
        if others:
            raise call.error("this summarises one whole column. To cap each row, use pmin() or pmax().")
        found = call.learn(lambda: float(statistic(call.observed(call.rows(x)))))
        return constant(found, "number" if spread else date_or_number(call.numbers(x)))

    return apply


def quantile(call: Call, x: Value, probs: Value | None = None, na_rm: Value | None = None) -> Value:
    shares = [0, 0.25, 0.5, 0.75, 1] if probs is None else call.floats("probs", probs)
    if not all(0 <= share <= 1 for share in shares):
        raise call.error("probs must lie between 0 and 1.")

    found = call.learn(lambda: call.observed(call.rows(x)).quantiles(shares).tolist())
    return constant(found[0], date_or_number(call.numbers(x))) if len(found) == 1 else found


def value_range(call: Call, x: Value, na_rm: Value | None = None) -> Value:
    return quantile(call, x, [0.0, 1.0])
