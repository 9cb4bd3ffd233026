"""The part of a model that predicts: its coding, family and coefficients. It holds no row of data."""

from dataclasses import dataclass

import numpy as np

from ratefit.arrays import Floats, Ints, Mask
from ratefit.data.table import Table
from ratefit.design.build import build_design
from ratefit.design.design import Design
from ratefit.errors import RatefitError, counted, listed, suggestion, warn
from ratefit.families.family import Family
from ratefit.families.means import Means
from ratefit.formula.coding import Coding
from ratefit.formula.columns import named_node
from ratefit.formula.findings import warn_of_extrapolation
from ratefit.formula.scope import Scope
from ratefit.formula.syntax import Node
from ratefit.formula.values import Column
from ratefit.formula.variables import beyond_range, conform
from ratefit.model.options import exposure_is_offset
from ratefit.model.response import Roles, not_negative
from ratefit.model.sample import Sample
from ratefit.solver.inverse import Inverse


@dataclass(frozen=True)
class Rows:
    """Rows to predict: those at `places` (None for all) of `height`. `scale` turns a rate into a total."""

    design: Design
    offset: Floats | None
    scale: Floats | None
    height: int
    places: Ints | None

    @classmethod
    def fitted(cls, sample: Sample) -> "Rows":
        return cls(sample.design, sample.response.offset, sample.response.scale, sample.table.height, sample.rows)

    def spread(self, values: Floats) -> Floats:
        if self.places is None:
            return values
        result = np.full((self.height, *values.shape[1:]), np.nan)
        result[self.places] = values
        return result

    def times(self, coefficients: Floats) -> Floats:
        return self.design.times(self.design.layout.to_working(coefficients))

    def along(self, probe: Floats) -> Mask:
        """The rows whose product with a null vector of the fitted rows is more than rounding."""
        if not probe.any():
            return np.zeros(len(self.design), bool)
        layout = self.design.layout
        return np.abs(self.times(probe)) > 1e-7 * (np.abs(probe) * (layout.extent + np.abs(layout.centres))).max()


@dataclass(frozen=True)
class Predictor:
    """`beta` is what predicts: zero where aliased, and far out where there is no finite estimate.

    `estimates` is what is reported, NaN or infinite in those places. `covariance` includes the dispersion. A row can
    be predicted if its product with `aliasing` is zero, and has a finite estimate if that with `separation` is.
    Where only some coefficients have a standard error, `partial` is a covariance, and a vector whose product with a
    row is zero if that covariance holds for it.
    """

    coding: Coding
    family: Family
    exposure: str | None
    beta: Floats
    estimates: Floats
    covariance: Inverse | None
    aliasing: Floats
    separation: Floats
    partial: tuple[Inverse, Floats] | None = None

    def rows(self, table: Table, *, offsets: bool = True, whole: bool = False) -> Rows:
        """Code new data. Without `offsets`, it need not have the columns for them or for exposure."""
        scope, terms = Scope(table, self.coding.learnt, frozen=True), self.coding.terms
        roles = self._roles(scope) if offsets else Roles()
        checked = [*terms.variables, *roles.nodes]
        values = scope.columns([*checked, *filter(None, [roles.log_exposure])])
        gaps, _ = scope.gaps({node: values[node] for node in checked})
        for node in checked:
            scope.check_defined(
                node, values[node], gaps, may_vanish=node in roles.offsets and 0 in self.family.link.limits
            )
        not_negative(scope, roles.exposure, values, gaps)
        places = None if gaps is None else np.flatnonzero(~gaps)
        if places is not None:
            values = {node: value.take(places) for node, value in values.items()}
        count = table.height if places is None else len(places)
        design = build_design(self.coding, self._conformed(values), count, centre=False, whole=whole)
        scale = None if exposure_is_offset(self.family) else not_negative(scope, roles.exposure, values, None)
        return Rows(design, roles.offset(values), scale, table.height, places)

    def _roles(self, scope: Scope) -> Roles:
        if self.exposure is not None:
            try:
                scope.names([named_node(scope.table, self.exposure)])
            except RatefitError:
                raise RatefitError(
                    f"The data has no column {self.exposure!r}. {suggestion(self.exposure, scope.table.names)} "
                    "Predictions are totals over each row's exposure; for rates, add that column with the value 1."
                ) from None
        return Roles.to_predict(scope, self.coding.terms, self.exposure, self.family)

    def _conformed(self, values: dict[Node, Column]) -> dict[Node, Column]:
        variables = {node: self.coding.variables[node] for node in self.coding.terms.variables}
        conformed = {node: conform(node, variable, values[node]) for node, variable in variables.items()}
        warn_of_extrapolation([beyond_range(node, variable, conformed[node]) for node, variable in variables.items()])
        return conformed

    def checked_rows(self, table: Table, *, numbered: bool = True) -> Rows:
        """New rows, all of which the fit can speak for. They are `numbered` if their places are those in the data."""
        rows = self.rows(table)
        if (unknown := rows.along(self.aliasing)).any():
            first = int(np.nanargmax(rows.spread(unknown.astype(float)))) + 1
            place = f" (the first is row {first:,}, counted from 1)" if numbered else ""
            aliased = [
                name for name, value in zip(self.coding.names, self.aliasing * np.isnan(self.estimates)) if value
            ]
            raise RatefitError(
                f"The model cannot predict {counted(unknown.sum())}{place}: the fitted data had "
                f"no such combination of values, which left {listed(aliased, 4)} aliased. Drop or merge those terms "
                "and refit, or filter the rows out."
            )
        if (unbounded := rows.along(self.separation)).any():
            warn(
                f"The predictions for {counted(unbounded.sum())} rest on coefficients that have no finite estimate, as "
                "for a level with no claims. They are limits, not estimates. Merge such levels with group_levels()."
            )
        return rows

    def eta(self, rows: Rows) -> Floats:
        eta = rows.times(self.beta)
        return eta if rows.offset is None else eta + rows.offset

    def means(self, rows: Rows) -> Means:
        with np.errstate(all="ignore"):
            return Means(self.family, self.eta(rows))

    def totals(self, rows: Rows, means: Means) -> Floats:
        if not means.in_range():
            warn(
                f"The {self.family.link.name} link takes some predictions outside the range of a {self.family.name} "
                "mean. The family's default link cannot."
            )
        return means.mu if rows.scale is None else means.mu * rows.scale

    def link_errors(self, rows: Rows) -> Floats:
        """The standard error of each η; NaN where it has no finite estimate."""
        assert self.covariance is not None
        covariance, unknown = self.partial or (self.covariance, self.separation)
        covariance = covariance.to_working(rows.design.layout)
        errors = np.sqrt(rows.design.squared_norms(covariance.root, covariance.diagonal))
        return np.where(rows.along(unknown), np.nan, errors) if unknown.any() else errors
