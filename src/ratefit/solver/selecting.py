"""Newton's step where some coefficients may be held at zero: the least of a quadratic plus a `Selection`."""

from itertools import pairwise

import numpy as np

from ratefit.arrays import Floats, Mask
from ratefit.design.gram import Gram
from ratefit.solver.inverse import Inverse
from ratefit.solver.penalty import Selection

_MOST_ROUNDS = 500


class Stepper:
    """For one curvature. The coefficients that `inverse` covers are eliminated, leaving a small problem in values."""

    def __init__(self, gram: Gram, inverse: Inverse, selection: Selection) -> None:
        self.inverse, self.selection = inverse, selection
        self.cross = selection.pulled_back(gram.rows(selection.columns))
        self.slopes = inverse.times(self.cross.T)
        own = selection.pulled_back(self.cross[:, selection.columns].T)
        self.matrix = np.ascontiguousarray(own - self.cross @ self.slopes)
        bounds = self.matrix.diagonal()[selection.starts[:-1]]
        # A column that the others explain in full has only rounding left, and stays at zero.
        self.bounds = np.where(bounds > 1e-11 * own.diagonal()[selection.starts[:-1]], bounds, 0)
        for group, (start, stop) in enumerate(pairwise(selection.starts.tolist())):
            if stop - start > 1:
                self.bounds[group] = np.linalg.eigvalsh(self.matrix[start:stop, start:stop])[-1]

    def pull(self, gradient: Floats) -> Floats:
        """The gradient by the values, once the other coefficients are at their best."""
        return self.selection.pulled_back(gradient[self.selection.columns]) - gradient @ self.slopes

    def step(
        self, gradient: Floats, values: Floats, guess: Floats, strength: float, least_gain: float
    ) -> tuple[Floats, Floats]:
        """The change in all coefficients, and the new values, which are sought from `guess`."""
        step = self.inverse.times(gradient)
        if not len(values):
            return step, values
        new = self._least(self.pull(gradient) - self.matrix @ (guess - values), guess.copy(), strength, least_gain)
        step -= self.slopes @ (new - values)
        step[self.selection.columns] = self.selection.coefficients(new - values)
        return step, new

    def _least(self, pull: Floats, values: Floats, strength: float, least_gain: float) -> Floats:
        """Coordinate descent finds which values are zero, and Newton's method, which needs fewer steps, the rest."""
        from ratefit.solver.sweeps import coordinate_descent

        selection = self.selection
        table = np.column_stack(
            [self.bounds, strength * selection.weights, strength * selection.ridges, selection.signs]
        )
        for _ in range(_MOST_ROUNDS):
            sweeps = 10 + np.count_nonzero(values) // 4
            if coordinate_descent(self.matrix, pull, values, selection.starts, table, sweeps, least_gain):
                break
            change = self._newton(pull, values, strength)
            # The quadratic's fall is exact, so a step that rounding has spoilt is never taken.
            bent = self.matrix @ change
            if change @ (2 * pull - bent) > strength * (selection.cost(values + change) - selection.cost(values)):
                values += change
                pull -= bent
        return values

    def _newton(self, pull: Floats, values: Floats, strength: float) -> Floats:
        """On the values that are not zero, as far as the first single one that reaches zero."""
        places, slope, curvature = self.selection.derivatives(values)
        change = np.zeros(len(values))
        change[places] = np.linalg.solve(self._penalised(places, strength * curvature), pull[places] - strength * slope)
        selection = self.selection
        kinked: Mask = np.repeat(
            (selection.sizes == 1) & ((selection.weights > 0) | (selection.signs != 0)), selection.sizes
        )
        crossing = np.flatnonzero(kinked & (values * (values + change) < 0))
        if len(crossing):
            first = crossing[np.argmin(-values[crossing] / change[crossing])]
            change *= -values[first] / change[first]
            change[first] = -values[first]
        return change

    def _penalised(self, places: np.ndarray, curvature: Floats) -> Floats:
        matrix = self.matrix[places[:, None], places] + curvature
        matrix[np.diag_indices_from(matrix)] *= 1 + 1e-12  # columns may be dependent
        return matrix

    def degrees_of_freedom(self, values: Floats, strength: float) -> Floats:
        """Each value's share of the effective number of coefficients: 1 for a lasso's that is not zero."""
        places, _, curvature = self.selection.derivatives(values)
        shares = np.zeros(len(values))
        shares[places] = 1
        if curvature.any():
            shares[places] -= np.linalg.solve(
                self._penalised(places, strength * curvature), strength * curvature
            ).diagonal()
        return shares
