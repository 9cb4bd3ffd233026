"""R's operators and elementwise functions. A gap in gives a gap out, except where R's logic settles it."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from ratefit.arrays import Floats, Mask
from ratefit.formula.call import Call
from ratefit.formula.levels import MAX_EXACT, sort_levels
from ratefit.formula.values import Curve, Factor, Numbers, Value, constant, date_or_number

MAX_SEQUENCE = 10_000

_ARITHMETIC: dict[str, Callable[[Floats, Floats], Floats]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
_COMPARISONS = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}


def unary(call: Call, operator: str, value: Value) -> Value:
    if isinstance(value, list) and operator == "-":
        return [-item for item in call.floats("c()", value)]
    x = call.numbers(value)
    if operator == "!":
        return _condition(x.values == 0, x)
    return Numbers(np.asarray(-x.values)) if operator == "-" else Numbers(x.values)


def binary(call: Call, operator: str, left: Value, right: Value) -> Value:
    if operator in _COMPARISONS:
        return _compare(call, operator, left, right)
    if operator == "%in%":
        return _is_in(call, left, right)
    if operator == ":":
        start, end = call.number("each end of a range", left), call.number("each end of a range", right)
        return _sequence(call, start, end, 1 if end >= start else -1)
    if operator in _ARITHMETIC and (isinstance(left, list) or isinstance(right, list)):
        return _item_by_item(call, operator, left, right)
    a, b = call.numbers(left), call.numbers(right)
    if operator in ("&", "|"):
        return _logic(operator == "|", a.values, b.values)
    stays_date = operator in ("+", "-") and (a.kind == "date") != (b.kind == "date")
    return Numbers(np.asarray(_ARITHMETIC[operator](a.values, b.values)), "date" if stays_date else "number")


def _item_by_item(call: Call, operator: str, left: Value, right: Value) -> Value:
    a, b = (np.array(call.floats("what goes with c()", side)) for side in (left, right))
    if len(a) != len(b) and 1 not in (len(a), len(b)):
        raise call.error(f"one side has {len(a)} values and the other {len(b)}.")
    return _ARITHMETIC[operator](a, b).tolist()


def _condition(holds: Mask, *inputs: Numbers) -> Numbers:
    values = np.asarray(holds, dtype=float)
    for gaps in (x.gaps() for x in inputs):
        if gaps is not None:
            values = np.where(gaps, np.nan, values)
    return Numbers(values, "condition")


def _logic(decisive: bool, a: Floats, b: Floats) -> Numbers:
    """One true side settles |, and one false side settles &, even if the other side is a gap."""
    settled = (np.abs(a) > 0) | (np.abs(b) > 0) if decisive else (a == 0) | (b == 0)
    return Numbers(np.where(settled, float(decisive), np.where(np.isnan(a + b), np.nan, 1.0 - decisive)), "condition")


def _compare(call: Call, operator: str, left: Value, right: Value) -> Numbers:
    if isinstance(left, list) or isinstance(right, list):
        raise call.error("to compare with several values, write x %in% c(...).")
    if any(isinstance(side, Numbers) and _is_stated(side) and np.isnan(side.values) for side in (left, right)):
        raise call.error("nothing compares with NA. To test for gaps, write is.na().")
    if any(isinstance(side, Numbers) and side.kind == "date" for side in (left, right)):
        left, right = _dated(call, left), _dated(call, right)
    if operator in ("==", "!=") and (isinstance(left, Factor | str) or isinstance(right, Factor | str)):
        same = _same_text(call, left, right)
        return Numbers(same if operator == "==" else 1 - same, "condition")
    a, b = call.numbers(left), call.numbers(right)
    if operator in ("==", "!="):
        _check_exact(call, [float(side.values) for side in (a, b) if _is_stated(side)])
    first, second = (other.stored(side.values) if _is_stated(side) else side.values for side, other in ((a, b), (b, a)))
    return _condition(_COMPARISONS[operator](first, second), a, b)


def _dated(call: Call, value: Value) -> Numbers:
    """2024-12-31 without quotes is the number 1981, so a number never stands for a date."""
    date = constant(call.day(value), "date") if isinstance(value, str) else call.numbers(value)
    if date.kind != "date":
        raise call.error('a date is compared with a number. Quote dates, as in "2024-12-31", or use as.numeric().')
    return date


def _check_exact(call: Call, numbers: list[float]) -> None:
    if any(MAX_EXACT <= abs(number) < np.inf for number in numbers):
        raise call.error('a number this long loses digits. Compare codes as text, as in factor(id) == "12345".')


def _is_stated(value: Value) -> bool:
    return isinstance(value, str) or (isinstance(value, Numbers) and not value.values.ndim)


def _same_text(call: Call, left: Value, right: Value) -> Floats:
    column, other = (right, left) if _is_stated(left) else (left, right)
    factor = call.factor(column)
    if _is_stated(other):
        labels = call.labels("the value", other)
        call.notice_absent(labels, factor)
        return factor.by_level([level in labels for level in factor.levels])
    second = call.factor(other)
    codes = second.recoded(factor.levels).codes
    return np.where((factor.codes < 0) | (second.codes < 0), np.nan, factor.codes == codes)


def _is_in(call: Call, left: Value, right: Value) -> Numbers:
    """As in R, a gap is in no set but one that lists NA."""
    items = call.constants("the right side of %in%", right)
    lists_gap = any(item != item for item in items)
    if isinstance(left, Numbers) and not any(isinstance(item, str) for item in items):
        numbers = [float(item) for item in items]
        _check_exact(call, numbers)
        return _condition(np.isin(left.values, left.stored(numbers)) | (np.isnan(left.values) & lists_gap))
    factor, labels = call.factor(left), call.labels("the right side of %in%", right)
    call.notice_absent(labels, factor)
    wanted = set(labels)
    return Numbers(factor.by_level([level in wanted for level in factor.levels], lists_gap), "condition")


def _sequence(call: Call, start: float, end: float, step: float) -> list[float | str]:
    steps = (end - start) / step if step else -1
    if not 0 <= steps < MAX_SEQUENCE:
        raise call.error(f"the step must lead from the start to the end, in under {MAX_SEQUENCE:,} values.")
    return [start + k * step for k in range(int(steps + 1e-10) + 1)]


def seq(call: Call, from_: Value, to: Value, by: Value | None = None, length_out: Value | None = None) -> Value:
    if length_out is not None:
        if by is not None:
            raise call.error("give by or length.out, not both.")
        count = call.whole("length.out", length_out, 1, MAX_SEQUENCE)
        return [*np.linspace(call.number("from", from_), call.number("to", to), count).tolist()]
    if by is None:
        return binary(call, ":", from_, to)
    return _sequence(call, call.number("from", from_), call.number("to", to), call.number("by", by))


def combine(call: Call, *items: Value) -> Value:
    values = [value for item in items for value in call.constants("each item", item)]
    if len(values) > MAX_SEQUENCE:
        raise call.error(f"there are {len(values):,} values, and the limit is {MAX_SEQUENCE:,}.")
    return values


def identity(call: Call, x: Value) -> Value:
    return x


def elementwise(function: Callable[[Floats], Floats]) -> Callable[[Call, Value], Value]:
    def apply(call: Call, x: Value) -> Value:
        if isinstance(x, list):
            return function(np.array(call.floats("c()", x))).tolist()
        return Numbers(np.asarray(function(call.numbers(x).values)))

    return apply


def log(call: Call, x: Value, base: Value | None = None) -> Value:
    divisor = 1 if base is None else np.log(call.number("base", base))
    return elementwise(np.log if base is None else lambda values: np.log(values) / divisor)(call, x)


def rounded(call: Call, x: Value, digits: Value | None = None) -> Value:
    """As R: the nearer of the two candidates in floating point, and the even one on a tie."""
    scale = 10.0 ** (0 if digits is None else call.whole("digits", digits, -15, 15))

    def nearest(values: Floats) -> Floats:
        size = np.abs(values)
        steps = np.floor(size * scale)
        below, above = steps / scale, np.ceil(size * scale) / scale
        down = (size - below < above - size) | ((size - below == above - size) & (steps % 2 == 0))
        return np.copysign(np.where(down, below, above), values)

    return elementwise(np.rint if scale == 1 else nearest)(call, x)


def boxcox(call: Call, x: Value, power: Value) -> Value:
    """(x^power - 1) / power, and log(x) at a power of zero."""
    exponent = call.number("power", power)
    return elementwise(lambda values: np.expm1(exponent * np.log(values)) / exponent if exponent else np.log(values))(
        call, x
    )


def extreme(pick: np.ufunc, pick_present: np.ufunc) -> Callable[..., Value]:
    def apply(call: Call, x: Value, *others: Value, na_rm: Value | None = None) -> Value:
        function = pick_present if call.flag("na.rm", na_rm, False) else pick
        sides = [call.numbers(value) for value in (x, *others)]
        return Numbers(np.asarray(reduce(function, (side.values for side in sides))), date_or_number(*sides))

    return apply


def is_na(call: Call, x: Value) -> Value:
    return _condition(x.codes < 0 if isinstance(x, Factor) else np.isnan(call.numbers(x).values))


def as_numeric(call: Call, x: Value) -> Value:
    if not isinstance(x, Factor):
        return Numbers(call.numbers(x).values)
    if x.declared:
        raise call.error("a factor has no one meaning as a number. Convert the column itself.")
    numbers = []
    for level in x.levels:
        try:
            numbers.append(float(level))
        except ValueError:
            raise call.error(f"{level!r} is not a number. Leave its rows out with where=.") from None
    return Numbers(x.by_level(numbers))


def as_integer(call: Call, x: Value) -> Value:
    return elementwise(np.trunc)(call, as_numeric(call, x))


def as_date(call: Call, x: Value) -> Value:
    if isinstance(x, list):
        return [float(call.numbers(as_date(call, label)).values) for label in call.labels("x", x)]
    if isinstance(x, Factor):
        days = x.by_level([call.day(level) for level in x.levels])
    elif isinstance(x, Numbers) and x.kind != "date":
        raise call.error('a number is not a date. Quote dates, as in "2024-12-31".')
    else:
        days = _dated(call, x).values
    return Numbers(np.asarray(np.floor(days)), "date")


def ifelse(call: Call, test: Value, yes: Value, no: Value) -> Value:
    condition = call.rows(test).values
    holds, unknown = condition != 0, np.isnan(condition)
    if not isinstance(yes, Factor | str) and not isinstance(no, Factor | str):
        a, b = call.numbers(yes), call.numbers(no)
        values = np.where(unknown, np.nan, np.where(holds, a.values, b.values))
        return Numbers(values, a.kind if a.kind == b.kind else date_or_number(a, b))
    first, second = _branch(call, yes), _branch(call, no)
    levels = sort_levels({*first.levels, *second.levels})
    codes = np.where(holds, first.recoded(levels).codes, second.recoded(levels).codes)
    codes[unknown] = -1
    return Factor(codes, tuple(levels), declared=False)


def _branch(call: Call, value: Value) -> Factor:
    if isinstance(value, Curve | list) or not _is_stated(value):
        return call.factor(value)
    if isinstance(value, Numbers) and np.isnan(value.values):
        return Factor(np.full(1, -1), ())
    return Factor(np.zeros(1, np.int8), tuple(call.labels("the value", value)))
