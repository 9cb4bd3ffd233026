"""A penalised fit as a model: its record, and ordinary bands and groups in place of each fuse()."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints
from ratefit.errors import RatefitError, listed
from ratefit.formula.coding import Block, Coding
from ratefit.formula.parser import parse_expression
from ratefit.formula.syntax import Node, name_text, printed
from ratefit.formula.terms import check_unpenalised
from ratefit.formula.values import Factor
from ratefit.model.fit import AnyFit
from ratefit.model.fitting import as_model
from ratefit.model.model import Model
from ratefit.model.options import Options
from ratefit.model.partitioned_sample import any_sample
from ratefit.model.penalising import Outcome, fit_penalised
from ratefit.model.penalties import TERM_COLUMNS, Penalised
from ratefit.model.sample import AnySample, Sample
from ratefit.model.term_penalties import fusing_order
from ratefit.solver.conditioning import NullSpace
from ratefit.solver.inverse import Inverse
from ratefit.solver.solve import Unbounded
from ratefit.threads import serial_blas


def penalised_model(sample: AnySample, options: Options) -> Model:
    _check(sample.coding, options)
    with serial_blas():
        outcome = fit_penalised(sample, options)
    fit, trail, coding = outcome.fit, outcome.trail, sample.coding
    record = Penalised(
        coding.terms.text,
        pl.DataFrame(_terms(outcome, options), TERM_COLUMNS, orient="row"),
        pl.concat(tables) if (tables := list(_credibility(outcome))) else None,
        trail.table if trail else None,
        pl.DataFrame(trail.coefficients, coding.names, orient="row") if trail else None,
    )
    if any(block.penalty == "fuse" for block in coding.blocks):
        fit = _banded(outcome, options)
    statistics = {"deviance": fit.deviance, "dispersion": fit.dispersion, "edf": fit.edf}
    model = as_model(fit, options, fit.dispersion, statistics)
    predictor = replace(model.predictor, covariance=None) if record.selects else model.predictor
    return replace(model, predictor=predictor, penalised=record)


def _check(coding: Coding, options: Options) -> None:
    if options.method not in ("lm", "glm"):
        check_unpenalised(coding.terms.terms, f"{options.method}()")
    for block in coding.blocks:
        if block.penalty == "fuse" and options.penalty is not None:
            raise RatefitError(f"{block.label} and penalty= cannot share a model. Find the bands first, then use them.")
        if block.penalty == "fuse" and not coding.terms.intercept:
            raise RatefitError(f"{block.label} needs a model with an intercept.")
    if options.penalty is not None and all(block.penalty or not block.term for block in coding.blocks):
        raise RatefitError("The formula has no term for the elastic net to act on. Leave out penalty=.")


def _terms(outcome: Outcome, options: Options) -> Iterator[tuple[object, ...]]:
    for part, strength, edf in outcome.shrunk:
        if part.block.penalty == "cred":
            yield part.label, "credibility", edf, strength, np.sqrt(outcome.fit.dispersion / strength)
        else:
            yield part.label, "smooth", edf, strength, None
    for block, _, edf in outcome.selected:
        yield block.label, "elastic net" if options.penalty else "fused", edf, outcome.strength, None


def _credibility(outcome: Outcome) -> Iterator[pl.DataFrame]:
    """Bühlmann's Z: the weight on a level's own experience, given the other terms."""
    fit = outcome.fit
    for part, strength, _ in outcome.shrunk:
        node, columns = part.block.term[0], part.quadratic.columns
        if len(part.block.term) == 1 and (levels := fit.sample.coding.variables[node].levels):
            table = {
                "term": part.label,
                "level": levels,
                "exposure": fit.sample.parts.total(partial(_exposure_by_level, node)).astype(float),
                "estimate": fit.solution.beta[columns],
                "std_error": None
                if outcome.selected
                else np.sqrt(fit.dispersion * fit.solution.inverse.variances()[columns]),
                "credibility": outcome.information[columns] / (outcome.information[columns] + strength),
            }
            yield pl.DataFrame(table).cast({"std_error": pl.Float64})


def _exposure_by_level(node: Node, sample: Sample) -> Floats:
    factor = sample.values[node]
    assert isinstance(factor, Factor)
    return factor.counts(sample.exposures())


def _banded(outcome: Outcome, options: Options) -> AnyFit:
    """The same means, from a formula that has no fuse(). A term with one band left drops out."""
    old, solution = outcome.fit.sample, outcome.fit.solution
    runs = {
        block.term[0]: np.split(fusing_order(block, old.coding, outcome.first), np.flatnonzero(steps) + 1)
        for block, steps, _ in outcome.selected
    }
    merged = {block.term[0]: _merged(block, old.coding, runs[block.term[0]]) for block, _, _ in outcome.selected}
    terms = [(merged[term[0]],) if term[0] in merged else term for term in old.coding.terms.terms]
    new_terms = old.coding.terms.with_terms(term for term in terms if None not in term)  # type: ignore[misc]
    shared = (*old.shared, *(node.subject for node in merged)) if old.account.with_gaps else old.shared
    new = any_sample(new_terms, old.source, replace(options, base=None), shared, announce=False)

    # Each new coefficient is an old one, or for a band, that of any one of the levels in it.
    variables = {**new.coding.variables, **old.coding.variables}
    sources: list[int] = []
    for block in old.coding.blocks:
        if block.penalty != "fuse":
            sources.extend(block.columns)
        elif (node := merged[block.term[0]]) is not None:
            part, coarse = block.parts[0], variables[node].levels
            band_of = _band_of(block, old.coding, runs[block.term[0]], node, coarse)
            base = int(band_of[part.variable.base])
            variables[node] = replace(variables[node], base=base)
            column_of = dict(zip(band_of[list(part.kept)].tolist(), block.columns))
            sources.extend(column_of[band] for band in range(len(coarse)) if band != base)
    new = new.with_coding(replace(new.coding, variables={n: variables[n] for n in new_terms.variables}))

    def taken(null: NullSpace) -> NullSpace:
        places = np.array([sources.index(column) for column in null.columns], np.intp)
        return NullSpace(null.empty[sources], places, null.vectors[sources])

    if (unbounded := solution.unbounded) is not None:
        separations = tuple(found.reindexed(lambda vector: vector[sources]) for found in unbounded.separations)
        unbounded = Unbounded(separations, unbounded.count, taken(unbounded.open), unbounded.direction[sources])
    solution = replace(
        solution,
        beta=solution.beta[sources],
        inverse=Inverse(solution.inverse.diagonal[sources], solution.inverse.root[sources]),
        null=taken(solution.null),
        change=None,
        unbounded=unbounded,
    )
    return replace(outcome.fit, sample=new, solution=solution)


def _band_of(block: Block, coding: Coding, runs: list[Ints], merged: Node, bands: tuple[str, ...]) -> Ints:
    """For each of the block's levels, the place among the `bands` of the run that it is in."""
    levels, groups = block.parts[0].variable.levels, iter(merged.tags[1:])
    band_of = np.empty(len(levels), np.intp)
    for place, run in enumerate(runs):
        if coding.learnt[block.label] in ("number", "date"):
            band_of[run] = place
        else:
            band_of[run] = bands.index(next(groups) if len(run) > 1 else levels[run[0]])
    return band_of


def _merged(block: Block, coding: Coding, runs: list[Ints]) -> Node | None:
    if len(runs) == 1:
        return None
    levels, kind = block.parts[0].variable.levels, coding.learnt[block.label]
    inner = block.term[0].subject.text
    if kind in ("number", "date"):
        starts = (levels[run[0]] if kind == "number" else _quoted(levels[run[0]]) for run in runs[1:])
        return parse_expression(f"band({inner}, c({', '.join(starts)}))")
    groups = []
    for members in ([levels[k] for k in sorted(run)] for run in runs if len(run) > 1):
        name = f"{members[0]} to {members[-1]}" if kind == "ordered" else listed(members, 4)
        while name in levels:
            name += "*"
        groups.append(f"{name_text(name)} = c({', '.join(map(_quoted, members))})")
    return parse_expression(f"group_levels({inner}, {', '.join(groups)})" if groups else f"factor({inner})")


def _quoted(text: str) -> str:
    return printed("string", text, (), ())
