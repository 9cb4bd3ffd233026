"""Separation by the straight part of a smooth, which no penalty holds back."""

from dataclasses import replace

import numpy as np

from ratefit.arrays import Mask
from ratefit.design.layout import Change
from ratefit.errors import RatefitError
from ratefit.solver.penalty import Quadratic
from ratefit.solver.problem import AnyProblem, Problem
from ratefit.solver.solve import solve


def check_lines(problem: AnyProblem, active: Mask, parts: tuple[Quadratic, ...]) -> None:
    """Fit what the quadratics leave free. Unless that has a finite estimate, no strength gives one."""
    curves = [part.columns for part in parts if part.rank < len(part.columns)]
    if not curves or not problem.family.link.limits:
        return
    # A smooth's coefficients are its steps, so equal ones make a line. It takes the place of the first column.
    lines = np.column_stack([np.isin(np.arange(len(active)), columns) for columns in curves]).astype(float)
    change, free = Change(np.array([columns[0] for columns in curves]), lines), active.copy()
    free[np.concatenate([part.columns for part in parts])] = False
    free[change.columns] = True

    def straightened(part: Problem) -> Problem:
        design = part.design.rebased(change)
        return part.with_design(replace(design, layout=replace(design.layout, change=None)).for_columns(free))

    unbounded = solve(problem.with_parts(problem.parts.map(straightened).kept()), active=free).unbounded
    if unbounded is not None:
        raise RatefitError(
            f"The straight part of a smooth, with the unpenalised terms, fits {unbounded.count:,} of the rows "
            "perfectly (separation), so the curve has no finite estimate. Take out a term, put a thin factor in "
            "cred(), or write the variable without s()."
        )
