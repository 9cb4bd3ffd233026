"""Whether two models can be compared, and whether one lies within the other."""

import numpy as np

from ratefit.arrays import Floats
from ratefit.errors import RatefitError
from ratefit.inference.refits import regress
from ratefit.model.fit import Fit
from ratefit.model.model import Model
from ratefit.solver.conditioning import unrelated


def _same(a: Floats | None, b: Floats | None) -> bool:
    first, second = (1.0 if values is None else values for values in (a, b))
    return a is b or bool(np.allclose(first, second, rtol=1e-12, atol=0))


def check_same_data(first: Fit, second: Fit) -> None:
    a, b = first.sample, second.sample
    names = f"{a.coding.terms.text!r} and {b.coding.terms.text!r}"
    elsewhere = a.rows is not None and b.rows is not None and a.table.height == b.table.height
    if a.size != b.size or (elsewhere and not np.array_equal(a.rows, b.rows)):  # type: ignore[arg-type]
        counts = [
            f"{s.size:,} rows" + (f" (left out: {'; '.join(r)})" if (r := s.account.reasons()) else "") for s in (a, b)
        ]
        raise RatefitError(
            f"The models {names} were fitted to different rows: {counts[0]} and {counts[1]}. Fit both to the same "
            "rows, with where= or by dropping the gaps first."
        )
    if not _same(a.response.y, b.response.y):
        differ = "responses" if a.coding.terms.response != b.coding.terms.response else "rows or values of the response"
        raise RatefitError(f"The models {names} were fitted to different {differ}, so they cannot be compared.")
    if not _same(a.response.weights, b.response.weights) or not _same(a.response.repeats, b.response.repeats):
        raise RatefitError(f"The models {names} have different weights, so they cannot be compared.")


def why_not_nested(small: Model, large: Model) -> str | None:
    """None if the larger model can give every set of means that the smaller can."""
    inner, outer = small.fitted("A comparison"), large.fitted("A comparison")
    estimated = small.options.estimates_shape and large.options.estimates_shape
    if (small.family, small.link) != (large.family, large.link) or not (estimated or inner.family == outer.family):
        return "not nested: the families, links, theta or power differ"
    # One arbitrary combination of the smaller model's columns lies among the larger's only if they all do.
    design = inner.sample.design
    extent = design.layout.extent
    target = design.times(unrelated(len(extent)) / np.where(extent > 0, extent, 1) * ~inner.solution.null.aliased)
    for sign, offset in ((1, inner.sample.response.offset), (-1, outer.sample.response.offset)):
        target = target if offset is None else target + sign * offset
    explained, total, _ = regress(outer.sample.design, target, None)
    if total - explained <= 1e-14 * total:
        return None
    absent = [term for term in small.terms if term not in large.terms]
    cause = f"{', '.join(absent)} in the smaller" if absent else "the smaller's offset, intercept or values"
    return f"not nested: the larger model cannot stand in for {cause}"
