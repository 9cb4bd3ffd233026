"""What a fit's user must be told. Each caution is given as a warning, and stays in the summary."""

from collections.abc import Iterator

import numpy as np

from ratefit.errors import counted, listed
from ratefit.formula.values import Factor
from ratefit.model.fit import Fit
from ratefit.model.options import Options
from ratefit.solver.problem import part
from ratefit.solver.shape import POWER_RANGE
from ratefit.solver.solve import Unbounded


def cautions(fit: Fit, options: Options) -> Iterator[str]:
    family = fit.family
    if fit.solution.unbounded is not None:
        yield _separation(fit, fit.solution.unbounded)
    if rows := _on_edge(fit):
        usual = "logit" if family.is_binomial else "log"
        yield (
            f"With the {family.link.name} link, the best means of {counted(rows)} lie on the edge of their range, "
            f'where standard errors and p-values do not hold. Try link="{usual}".'
        )
    if options.estimates_shape and family.name == "negative_binomial" and np.isinf(family.theta):
        yield "The counts vary no more than Poisson counts do, so theta is infinite and this is the Poisson fit."
    if options.estimates_shape and family.name == "tweedie":
        for edge, other in zip(POWER_RANGE, ("quasipoisson", "gamma")):
            if abs(family.power - edge) < 1e-3:
                yield f'The Tweedie power ran to its limit of {edge}. State power=, or use family="{other}".'
    if family.estimates_dispersion and fit.sample.nobs <= fit.edf:
        yield "The model has as many coefficients as rows, so it fits exactly and has no standard errors."
    elif family.estimates_dispersion and fit.solution.unbounded is None and _is_exact(fit):
        yield (
            "The model fits the response exactly, so its standard errors and p-values are rounding noise. Check that "
            "the response varies, and that no term is computed from it."
        )


def _on_edge(fit: Fit) -> int:
    """How many means are at 0, or for a chance at 1, where the link gets there with finite coefficients."""
    family, y, count = fit.family, fit.sample.response.y, 0
    if 0 < family.power < 2 and 0 not in family.link.limits:
        count += int((fit.means.mu < 1e-9 * y.mean()).sum())
    if family.is_binomial and 1 not in family.link.limits:
        count += int((fit.means.mu > 1 - 1e-9).sum())
    return count


def _is_exact(fit: Fit) -> bool:
    """Whether the residuals are no more than the rounding of the responses. A few rows show their size."""
    response, family = fit.sample.response, fit.family
    rows = slice(None, None, len(response.y) // 64 + 1)
    weights = part(response.weights, rows)
    size = np.abs(response.y[rows]) ** (2 - family.power) * (1 if weights is None else weights)
    return bool(fit.dispersion <= 1e-29 * size.mean())


def _separation(fit: Fit, unbounded: Unbounded) -> str:
    sample = fit.sample
    involved = unbounded.open.involved & ~fit.solution.null.aliased
    names = [name for name, flagged in zip(sample.coding.names, involved) if flagged]
    levels, base_too = [], False
    for node in sample.coding.terms.variables:
        if isinstance(factor := sample.values[node], Factor):
            rows, events = factor.counts(), factor.counts(sample.response.y)
            whole = (rows > 0) & (factor.counts(unbounded.rows.astype(float)) == rows)
            base_too |= bool(whole[sample.coding.variables[node].base] and not whole.all())
            for outcome, chosen in (("no claims or events", events == 0), ("nothing but events", events == rows)):
                if found := [repr(factor.levels[code]) for code in np.flatnonzero(whole & chosen)]:
                    levels.append(f"{node.text} has {outcome} at {listed(found)}")
    cause = "; ".join(levels) or f"the predictors fit {counted(unbounded.rows.sum())} perfectly (separation)"
    way_out = "Merge levels with group_levels() or band(), drop the term, or leave the rows out with where=."
    base = " The base level is among them, so no level can be measured against it; base= picks another." * base_too
    return f"No finite estimate for {listed(names)}: {cause}. {way_out}{base}"
