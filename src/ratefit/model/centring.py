"""Taking a constant off a response that is far from zero, since the robust solvers' tolerances go by its size."""

from dataclasses import dataclass
from math import prod

import numpy as np

from ratefit.arrays import Floats
from ratefit.formula.coding import Coding
from ratefit.solver.conditioning import NullSpace
from ratefit.solver.products import typical_size

# A response that is nearer to zero than this many times its spread loses no digit that matters.
_FAR = 1e3
_LAST_PLACES = 16


@dataclass(frozen=True)
class Centred:
    """`y` is the response less a constant, and adding `shift` to its coefficients puts that back.

    Differences below `grain` may be no more than the rounding of the response as it was given.
    """

    y: Floats
    shift: Floats | float = 0.0
    grain: float = 0.0


def centred(y: Floats, coding: Coding, null: NullSpace) -> Centred:
    some = np.sort(y[:: len(y) // 128 | 1])
    centre = float(some[len(some) // 2])
    if abs(centre) <= _FAR * typical_size(some - centre) or (ones := _constant(coding, null)) is None:
        return Centred(y)
    return Centred(y - centre, centre * ones, _LAST_PLACES * float(np.spacing(abs(centre))))


def _constant(coding: Coding, null: NullSpace) -> Floats | None:
    """Coefficients that fit 1 to every row: the intercept, or a term with a column for each of its cells."""
    for block in coding.blocks:
        cells = prod(len(coding.variables[part.node].levels) for part in block.parts)
        if len(block.columns) == cells and not np.isin(block.columns, null.columns).any():
            ones = np.zeros(coding.width)
            ones[block.columns] = 1
            return ones * ~null.empty
    return None
