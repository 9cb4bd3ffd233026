"""What a fit's user must be told. Each caution is given as a warning, and stays in the summary."""

from collections.abc import Iterator

import numpy as np

from ratefit.arrays import Floats
from ratefit.errors import counted, listed
from ratefit.families.means import Means
from ratefit.formula.syntax import Node
from ratefit.formula.values import Factor
from ratefit.model.fit import AnyFit
from ratefit.model.options import Options
from ratefit.model.sample import Sample
from ratefit.solver.peaks import deviance_at_higher_peak, is_convex
from ratefit.solver.problem import Problem, part, weighted_sum
from ratefit.solver.shape import POWER_RANGE
from ratefit.solver.solve import Unbounded


def cautions(fit: AnyFit, options: Options) -> Iterator[str]:
    family = fit.family
    if fit.solution.unbounded is not None:
        yield _separation(fit, fit.solution.unbounded)
    if rows := _on_edge(fit):
        usual = "logit" if family.is_binomial else "log"
        yield (
            f"With the {family.link.name} link, the best means of {counted(rows)} lie on the edge of their range, "
            f'where standard errors and p-values do not hold. Try link="{usual}".'
        )
    elif (least := _higher_peak(fit, options)) is not None:
        yield (
            f"With the {family.link.name} link, the {family.name} likelihood has several peaks. This fit is at the one "
            f"that is reached from the mean response, with a deviance of {fit.deviance:.6g}; another has {least:.6g}, "
            "by giving up some rows. So the estimates are not settled. Look for outliers, or try "
            'family="gamma" or "quasipoisson" with the log link, which have one peak.'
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


def _higher_peak(fit: AnyFit, options: Options) -> float | None:
    is_plain = options.penalty is None and fit.effective_rank is None
    return deviance_at_higher_peak(fit.problem, fit.solution) if is_plain and not is_convex(fit.family) else None


def _on_edge(fit: AnyFit) -> int:
    """How many means are at 0, or for a chance at 1, where the link gets there with finite coefficients."""
    family, beta = fit.family, fit.solution.beta
    at_zero, at_one = (
        0 < family.power < 2 and 0 not in family.link.limits,
        family.is_binomial and 1 not in family.link.limits,
    )
    if not (at_zero or at_one):
        return 0
    problem = fit.problem
    low = 1e-9 * problem.parts.total(lambda rows: rows.y.sum()) / problem.size if at_zero else -np.inf

    def count(rows: Problem) -> int:
        with np.errstate(all="ignore"):
            mu = Means(family, rows.eta(beta)).mu
        return int(((mu < low) | (mu > (1 - 1e-9 if at_one else np.inf))).sum())

    return problem.parts.total(count)


def _is_exact(fit: AnyFit) -> bool:
    """Whether the residuals are no more than the rounding of the responses. A few rows show their size."""

    def sizes(rows: Problem) -> tuple[float, int]:
        few = slice(None, None, rows.size // 64 + 1)
        return weighted_sum(np.abs(rows.y[few]) ** (2 - rows.family.power), part(rows.weights, few)), len(rows.y[few])

    total, count = fit.problem.parts.total(sizes)
    # Newton's method stops with residuals of up to 1e-11, where least squares goes on to rounding.
    share = 1e-29 if fit.family.is_least_squares else 1e-20
    return bool(fit.dispersion <= share * total / count * fit.sample.size / fit.sample.nobs)


def _separation(fit: AnyFit, unbounded: Unbounded) -> str:
    sample = fit.sample
    involved = unbounded.open.involved & ~fit.solution.null.aliased
    names = [name for name, flagged in zip(sample.coding.names, involved) if flagged]
    levels, base_too = [], False
    family = fit.family

    def counts(own: Sample) -> dict[Node, Floats]:
        weights = (None, own.response.y, unbounded.rows(own.problem(family)).astype(float))
        factors = {node: value for node in own.coding.terms.variables if isinstance(value := own.values[node], Factor)}
        return {node: np.array([factor.counts(each) for each in weights]) for node, factor in factors.items()}

    for node, (rows, events, separated) in sample.parts.total(counts).items():
        variable, whole = sample.coding.variables[node], (rows > 0) & (separated == rows)
        base_too |= bool(whole[variable.base] and not whole.all())
        for outcome, chosen in (("no claims or events", events == 0), ("nothing but events", events == rows)):
            if found := [repr(variable.levels[code]) for code in np.flatnonzero(whole & chosen)]:
                levels.append(f"{node.text} has {outcome} at {listed(found)}")
    cause = "; ".join(levels) or f"the predictors fit {counted(unbounded.count)} perfectly (separation)"
    way_out = "Merge levels with group_levels() or band(), drop the term, or leave the rows out with where=."
    base = " The base level is among them, so no level can be measured against it; base= picks another." * base_too
    return f"No finite estimate for {listed(names)}: {cause}. {way_out}{base}"
