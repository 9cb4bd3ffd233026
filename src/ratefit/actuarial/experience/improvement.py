"""Mortality improvement: q in a year is q in the year before, times one less the rate of improvement."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ratefit.actuarial.experience.lookup import cell_codes, filled, key_codes, look_up, refuse_cells
from ratefit.arrays import Floats, Ints
from ratefit.errors import RatefitError

# Beyond this, a rate was surely written in per cent.
MOST_IMPROVEMENT = 0.25


@dataclass(frozen=True, eq=False)
class ImprovementScale:
    """What `read_improvement` returns. `rates` has the `keys`, `age`, `year` (null if it serves all) and `rate`."""

    rates: pl.DataFrame
    keys: tuple[str, ...]

    def __post_init__(self) -> None:
        if not self.rates.height or 0 < self.rates["year"].null_count() < self.rates.height:
            raise RatefitError("The scale must have rates, either all by calendar year or none of them.")
        large = (self.rates["rate"].abs() > MOST_IMPROVEMENT).to_numpy()
        fault = f"The rate of improvement is beyond {MOST_IMPROVEMENT:.0%} a year at"
        refuse_cells(large, self.rates.drop("rate").to_dict(), fault, "Give per=100 for rates in per cent.")

    def factors(self, keys: dict[str, pl.Series], ages: Ints, base_year: int, years: Floats) -> Floats:
        """q in each row's year over q in the base year."""
        ours, theirs = key_codes(self.rates, keys, "The improvement scale")
        lines, wanted = cell_codes(ours, [filled(self.rates["age"])]), cell_codes(theirs, [ages])
        steps = np.log1p(-self.rates["rate"].to_numpy())
        if self.rates["year"].has_nulls():
            logs = look_up(lines, steps, wanted) * (years - base_year)
        else:
            logs = self._summed(lines, steps, wanted, base_year, years)
        way_out = "Extend the scale to those ages and to each year from the base year, or leave those rows out."
        refuse_cells(np.isnan(logs), keys | {"age": ages}, "The improvement scale lacks rates for", way_out)
        return np.exp(logs)

    def _summed(self, lines: Ints, steps: Floats, wanted: Ints, base_year: int, years: Floats) -> Floats:
        """The steps from the base year to each row's year. Those of the scale's last year go on after it."""
        listed_years, distinct = filled(self.rates["year"]), np.unique(lines)
        first, last = min(base_year, int(years.min())), max(base_year, int(np.ceil(years.max())))
        span = np.minimum(np.arange(first + 1, last + 1), listed_years.max())
        cells = cell_codes(distinct[:, None], [span[None, :]])
        grid = look_up(cell_codes(lines, [listed_years]), steps, cells.ravel()).reshape(cells.shape)
        earlier, later = grid[:, : base_year - first], grid[:, base_year - first :]
        back = -np.cumsum(earlier[:, ::-1], axis=1)[:, ::-1]
        logs = np.hstack([back, np.zeros((len(distinct), 1)), np.cumsum(later, axis=1)])
        line = np.minimum(np.searchsorted(distinct, wanted), len(distinct) - 1)
        below, above = (logs[line, rounded(years).astype(np.intp) - first] for rounded in (np.floor, np.ceil))
        return np.where(distinct[line] == wanted, below + (years % 1) * (above - below), np.nan)
