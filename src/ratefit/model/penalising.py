"""Fitting a model that has penalised terms or an elastic net."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Mask
from ratefit.caching import cached_property
from ratefit.errors import RatefitError, listed
from ratefit.families.family import Family
from ratefit.families.means import Means
from ratefit.formula.coding import Block
from ratefit.model.fit import AnyFit, without_separated
from ratefit.model.fitting import fit_shape
from ratefit.model.folds import in_any_folds
from ratefit.model.options import Options
from ratefit.model.penalties import ElasticNet
from ratefit.model.sample import AnySample, Sample
from ratefit.model.term_penalties import Shrunk, fusion, net, shrunk_parts
from ratefit.solver.descent import Anchor, Descent
from ratefit.solver.inverse import screen
from ratefit.solver.newton import failure, inverse_or_failure
from ratefit.solver.path import follow, strengths_for, validate
from ratefit.solver.penalty import Selection, Shrinkage
from ratefit.solver.problem import AnyProblem, Point
from ratefit.solver.reml import balanced, choose_strengths, effective_counts
from ratefit.solver.solve import solve

_TOLERANCE = 1e-7
# Of the dispersion. A step is taken at about this strength if its square over its variance is greater.
_MILD = 0.5
_MOST_SHAPE_ROUNDS = 30


@dataclass(frozen=True)
class Trail:
    """The strengths tried, the coefficients at each, and which was chosen."""

    table: pl.DataFrame
    coefficients: Floats
    strength: float


@dataclass(frozen=True)
class Outcome:
    """`shrunk` has each s() and cred() part with its strength and edf; `selected`, each selected block with its
    values and edf. `first` is the fit that fuse() started from, and `information` the diagonal of X'WX.
    """

    fit: AnyFit
    shrunk: list[tuple[Shrunk, float, float]]
    selected: list[tuple[Block, Floats, float]]
    first: Floats
    information: Floats
    strength: float
    trail: Trail | None


def fit_penalised(sample: AnySample, options: Options) -> Outcome:
    """The quadratics' strengths, and theta or the power, are found first, with no elastic net."""
    unnetted = replace(options, penalty=None)
    if not sample.coding.is_penalised:
        family = fit_shape(sample, unnetted).family if options.estimates_shape else options.make_family()
        return _Setting(sample, family, options.penalty).outcome(Shrinkage((), np.zeros(0)), np.zeros(0))
    setting = _Setting(sample, options.make_family(), None)
    for _ in range(_MOST_SHAPE_ROUNDS):
        descent = setting.shrink()
        first = descent.settle(0, 1e-4)[0]
        old, new = setting.family, setting.shape_at(first, unnetted) if options.estimates_shape else setting.family
        if abs(new.power - old.power) < 1e-4 and np.isclose(new.quadratic, old.quadratic, rtol=1e-3, atol=1e-8):
            if options.penalty is not None:
                return _Setting(sample, old, options.penalty).outcome(descent.shrinkage, first)
            return setting.outcome(descent.shrinkage, first, descent)
        setting = _Setting(sample, new, None)
    raise failure(setting.problem, "while estimating theta or the power, which can be stated instead")


class _Setting:
    """The unpenalised columns are fitted first, which finds any that are aliased or have no finite estimate."""

    def __init__(self, sample: AnySample, family: Family, penalty: ElasticNet | None) -> None:
        self.sample, self.family, self.penalty, self.coding = sample, family, penalty, sample.coding
        self.parts = list(shrunk_parts(self.coding))
        self.selected = [b for b in self.coding.blocks if b.penalty == "fuse" or (penalty and b.term and not b.penalty)]
        self.plain: Mask = np.ones(self.coding.width, bool)
        for block in [*self.selected, *(part.block for part in self.parts)]:
            self.plain[block.columns] = False
        plain = self.plain
        bare = sample.problem(family).mapped(lambda part: part.with_design(part.design.for_columns(plain)))
        self.bare = solve(bare, active=plain)
        self.active, self.far, self.kept = ~self.bare.null.aliased, np.zeros(self.coding.width), sample
        if (unbounded := self.bare.unbounded) is not None:
            if unbounded.count == sample.size:
                raise RatefitError("The unpenalised terms fit every row perfectly (separation). Take some out.")
            self.active &= ~unbounded.open.aliased
            self.far, self.kept = unbounded.open.through(self.bare.beta), without_separated(sample, family, unbounded)
        self.problem = self._problem(self.kept)
        self.origin = self._at_origin(self.problem)

    def _problem(self, sample: AnySample) -> AnyProblem:
        return sample.problem(self.family).rebased(self.bare.change)

    def _at_origin(self, problem: AnyProblem) -> Point:
        return problem.evaluate(problem.layout.to_working(self.bare.beta - self.far) * self.active, "expected")

    def shrink(self) -> Descent:
        """With quadratics alone, at the strengths of greatest restricted likelihood."""
        start = balanced(tuple(part.quadratic for part in self.parts), self.origin)
        assert self.origin.gram is not None
        if len(screen(start.added_to(self.origin.gram), self.active, 1e11).suspects):
            curves = dict.fromkeys(part.block.label for part in self.parts if part.block.penalty == "s")
            raise RatefitError(
                f"The straight part of {listed(curves)} cannot be told from the other terms. A smooth already holds a "
                "straight line, so take out any other term in the same variable; and each level that it is by needs "
                "two different values."
            )
        return choose_strengths(self.problem, self.active, self.origin, start, self.kept.nobs)

    def shape_at(self, beta: Floats, options: Options) -> Family:
        """The family of greatest likelihood, for means in proportion to these."""
        family, coefficients = self.family, self.problem.layout.to_model(beta)

        def with_means(part: Sample) -> Sample:
            return replace(part, response=replace(part.response, offset=part.problem(family).eta(coefficients)))

        terms = replace(self.coding.terms, terms=(), intercept=True)
        return fit_shape(self.kept.mapped(with_means).with_terms(terms), options).family

    @cached_property
    def _nets(self) -> list[Selection]:
        assert self.penalty is not None
        return net(self.penalty, self.selected, self.problem)

    def _is_adaptive(self, guide: Floats) -> bool:
        """Whether there are steps to weight fuse() by. Without any, it is a plain lasso."""
        return not self.penalty and any(guide[block.columns].any() for block in self.selected)

    def _selections(self, first: Floats, *, adaptive: bool = True) -> list[Selection]:
        """One for each selected block, and then one for each monotone curve."""
        own = self._nets if self.penalty else [fusion(b, self.coding, first, adaptive) for b in self.selected]
        return own + [Selection.singly(p.quadratic.columns, sign=p.direction) for p in self.parts if p.direction]

    def _guide(
        self, problem: AnyProblem, origin: Point, shrinkage: Shrinkage, first: Floats, anchor: Anchor | None = None
    ) -> Floats:
        """The fit whose steps set the weights of fuse(). The `first` smears each step out; a mild lasso gathers it."""
        if self.penalty or not self.selected:
            return first
        descent = Descent(problem, self.active, origin, shrinkage, Selection.joined(self._selections(first)), anchor)
        return descent.settle(_MILD * self._dispersion_at(first), 0.01)[0]

    def _dispersion_at(self, beta: Floats) -> float:
        if not self.family.estimates_dispersion:
            return 1.0
        return self.problem.sum_of(beta, Means.pearson) / self.kept.nobs

    def outcome(self, pilot: Shrinkage, first: Floats, descent: Descent | None = None) -> Outcome:
        """`pilot` has a strength for each of the parts, and `first` is the fit at those, as is any `descent`."""
        lasting = np.array([part.block.penalty != "fuse" for part in self.parts], bool)
        shrinkage = Shrinkage(tuple(compress(pilot.parts, lasting)), pilot.strengths[lasting])
        guide = self._guide(self.problem, self.origin, shrinkage, first)
        adaptive = self._is_adaptive(guide)
        selections = self._selections(guide, adaptive=adaptive)
        if selections or descent is None:
            descent = Descent(self.problem, self.active, self.origin, shrinkage, Selection.joined(selections))
        trail, strength = None, (self.penalty and self.penalty.strength) or 0.0
        if self.selected and not strength:
            trail = self._cross_validated(descent, pilot, first, adaptive)
            strength = trail.strength
        beta, values = descent.settle(strength, _TOLERANCE)
        ends = np.cumsum([selection.starts[-1] for selection in selections], dtype=int)
        own, shares = (np.split(v, ends) for v in (values, descent.stepper.degrees_of_freedom(values, strength)))
        selected = [(block, own[k], float(shares[k].sum())) for k, block in enumerate(self.selected)]

        # A monotone curve's flat steps are not free, and the selected columns are counted above.
        free = self.active & (self.plain | (beta != 0))
        for part in self.parts:
            free[part.quadratic.columns] |= not part.direction
        for block in self.selected:
            free[block.columns] = False
        point = self.problem.evaluate(beta, "expected")
        assert point.gram is not None
        gram = shrinkage.added_to(point.gram)
        inverse = inverse_or_failure(self.problem, gram, free)
        counts = effective_counts(shrinkage, inverse, free)
        if selections and not self.selected:  # a band must not pinch where the curve is held flat
            inverse = inverse_or_failure(self.problem, gram, self.active)
        edf = (self.plain & ~self.bare.null.aliased).sum() + counts.sum() + sum(count for _, _, count in selected)
        layout = self.problem.layout
        solution = replace(
            self.bare,
            beta=layout.to_model(beta) + self.far,
            inverse=inverse.to_model(layout),
            deviance=point.deviance,
            pearson=point.pearson,
            iterations=descent.passes,
        )
        shrunk = list(zip(compress(self.parts, lasting), shrinkage.strengths.tolist(), counts.tolist()))
        fit = AnyFit.of(self.sample, self.family, solution, float(edf))
        return Outcome(fit, shrunk, selected, guide, point.gram.squares(), strength, trail)

    def _cross_validated(self, descent: Descent, pilot: Shrinkage, first: Floats, adaptive: bool) -> Trail:
        """A strength means the same in every fold only if all of them are `adaptive`, or none."""
        choices = self.penalty or ElasticNet()
        sample, folds = in_any_folds(self.kept, choices.folds, choices.seed, choices.group)
        assert self.origin.gram is not None
        # A thin level may have no row, or no claim, outside some fold. A faint pull keeps it finite there.
        anchor = (
            self.origin.beta,
            1e-6 * self.origin.gram.squares() * ~np.isin(np.arange(len(self.plain)), descent.selection.columns),
        )

        def start(training: AnyProblem) -> Descent:
            origin, selection = self._at_origin(training), descent.selection
            if adaptive:  # where to look for steps must not be learnt from the held-out rows
                point = training.evaluate(first, "expected")
                own = Descent(training, self.active, point, pilot, anchor=anchor).settle(0, 0.05)[0]
                own = self._guide(training, origin, descent.shrinkage, own, anchor)
                selection = Selection.joined(self._selections(own))
            return Descent(training, self.active, origin, descent.shrinkage, selection, anchor)

        if adaptive:  # down to where a step of no significance at all would be taken
            strengths = strengths_for(descent, 1e-2, 0.2 * self._dispersion_at(first))
        else:
            strengths = strengths_for(descent, 1e-4 if self.penalty and self.kept.nobs > self.coding.width else 1e-2)
        validation = validate(self.problem if sample is self.kept else self._problem(sample), folds, start, strengths)
        fits = follow(descent, strengths[: len(validation.deviance)])
        betas, counts = zip(
            *(
                (beta, descent.stepper.degrees_of_freedom(values, at).sum())
                for at, (beta, values) in zip(strengths, fits)
            )
        )
        tried = len(betas)
        chosen = min(validation.choice(choices.rule), tried - 1)
        table = {
            "strength": strengths[:tried],
            "edf": counts,
            "held_out": validation.deviance[:tried],
            "std_error": validation.error[:tried],
            "chosen": np.arange(tried) == chosen,
        }
        coefficients = self.problem.layout.to_model(np.array(betas).T).T
        return Trail(pl.DataFrame(table), coefficients, float(strengths[chosen]))
