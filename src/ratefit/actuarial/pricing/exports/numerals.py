"""R's arithmetic in the small language. What R would make NaN or infinite is a gap, and never an error."""

import math
from collections.abc import Sequence

from ratefit.actuarial.pricing.exports.form import GAP, Form, choice, differs, form, number

# Stands for infinity where it only has to be compared, as in pmax(log(0), 0).
INFINITY = 1e300


def finite(x: Form) -> Form:
    return form("<", form("abs", x), INFINITY)


def _sign(x: Form, size: float) -> Form:
    return choice(form("<", 0, x), size, choice(form("<", x, 0), -size))


def divide(a: Form, b: Form, *, saturate: bool = False) -> Form:
    return a / b if b.constant else choice(differs(b, 0), a / b, _sign(a, INFINITY) if saturate else GAP)


def log(x: Form, base: float = math.e, *, saturate: bool = False) -> Form:
    at_zero = choice(form("=", x, 0), -INFINITY if base > 1 else INFINITY) if saturate else GAP
    return choice(form("<", 0, x), form("ln", x) / math.log(base), at_zero)


def sqrt(x: Form) -> Form:
    return choice(form("<=", 0, x), form("sqrt", x))


def power(a: Form, b: Form) -> Form:
    raised = form("power", a, b)
    if b.constant is not None and b.constant.is_integer():
        return raised if b.constant > 0 else choice(differs(a, 0), raised) if b.constant else number(1)
    if b.constant is not None:
        return choice(form("<=" if b.constant > 0 else "<", 0, a), raised)
    whole = form("and", differs(a, 0), form("=", b, form("floor", b)))
    at_zero = choice(form("and", form("=", a, 0), form("<", 0, b)), 0)
    # As in R, anything to the power 0 is 1, and so is 1 to any power, even a gap.
    is_one = form("coalesce", choice(form("or", form("=", b, 0), form("=", a, 1)), 1, 0), 0)
    return choice(form("=", is_one, 1), 1, choice(form("or", form("<", 0, a), whole), raised, at_zero))


def boxcox(x: Form, exponent: float) -> Form:
    if not exponent:
        return log(x)
    return choice(form("<=" if exponent > 0 else "<", 0, x), (form("power", x, exponent) - 1) / exponent)


def ceiling(x: Form) -> Form:
    return number(0) - form("floor", number(0) - x)


def truncated(x: Form) -> Form:
    return choice(form("<", x, 0), ceiling(x), form("floor", x))


def rounded(x: Form, digits: int) -> Form:
    """The nearer of the two candidates in floating point, and the even one on a tie."""
    size, scale = form("abs", x), 10.0**digits
    count = form("floor", size * scale)
    below, above = count / scale, (count + 1) / scale
    tie = form("and", form("=", size - below, above - size), form("=", count, form("floor", count / 2) * 2))
    nearest = choice(form("or", form("<", size - below, above - size), tie), below, above)
    return nearest * choice(form("<", x, 0), -1, 1)


def quotient(a: Form, b: Form) -> Form:
    """a %/% b. As 0.1 is stored a little high, 1 %/% 0.1 is 9, though 1 / 0.1 rounds to 10."""
    count = form("floor", divide(a, b))
    if not b.constant or b.constant.is_integer():
        return count
    high = b.constant * (2**27 + 1) - (b.constant * (2**27 + 1) - b.constant)
    left = (a - count * high) - count * (b.constant - high)
    return count - choice(form("<", left * math.copysign(1, b.constant), 0), 1, 0)


def extreme(sides: Sequence[Form], *, least: bool, skip_gaps: bool) -> Form:
    if len(sides) == 1:
        return sides[0]
    a, b = (extreme(half, least=least, skip_gaps=skip_gaps) for half in (sides[::2], sides[1::2]))
    picked = choice(form("<", a, b), a, b) if least else choice(form("<", a, b), b, a)
    return form("coalesce", picked, form("coalesce", a, b)) if skip_gaps else picked
