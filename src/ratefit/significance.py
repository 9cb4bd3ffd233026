"""The result of a statistical test, and the tail probabilities behind it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ratefit.display import Section, as_html, number, p_value_text


@dataclass(frozen=True, repr=False)
class Test:
    """The result of a statistical test: its `name`, `statistic`, degrees of freedom `df` and `p_value`.

    `df` is a pair for an F test, and None where the statistic has no degrees of freedom.
    """

    __test__ = False  # pytest would collect the class by its name

    name: str
    statistic: float
    df: float | tuple[float, float] | None
    p_value: float

    def __repr__(self) -> str:
        df = f", df = {self._degrees}" if self._degrees else ""
        return f"{self.name}: statistic = {self.statistic:.5g}{df}, p-value = {self.p_value:.4g}"

    def _repr_html_(self) -> str:
        cells = {"Statistic": number(self.statistic, 5), "df": self._degrees, "p-value": p_value_text(self.p_value)}
        cells = {heading: cell for heading, cell in cells.items() if cell}
        sections: list[Section] = [[["", *cells], [self.name, *cells.values()]]]
        # A subclass's text goes on from this class's, and the rest of it follows the table.
        rest = repr(self).removeprefix(Test.__repr__(self)).lstrip(", \n")
        return as_html([*sections, rest] if rest else sections)

    @property
    def _degrees(self) -> str:
        degrees = () if self.df is None else self.df if isinstance(self.df, tuple) else (self.df,)
        return " and ".join(f"{d:.10g}" for d in degrees)


def two_sided_p(statistic: Any, df: float = np.inf) -> Any:
    """From Student's t, or from the normal distribution where `df` is infinite."""
    from scipy import special

    return 2 * (special.ndtr(-np.abs(statistic)) if np.isinf(df) else special.stdtr(df, -np.abs(statistic)))


def critical_value(level: float, df: float = np.inf) -> float:
    """The half-width of a two-sided interval, in standard errors."""
    from scipy import special

    return float(special.ndtri((1 + level) / 2) if np.isinf(df) else special.stdtrit(df, (1 + level) / 2))


def chi_square_test(name: str, statistic: float, df: float) -> Test:
    from scipy import special

    return Test(name, float(statistic), df, float(special.chdtrc(df, max(statistic, 0))) if df > 0 else np.nan)


def f_test(name: str, statistic: float, df: float, df_residual: float) -> Test:
    from scipy import special

    p_value = special.fdtrc(df, df_residual, max(statistic, 0)) if df > 0 and df_residual > 0 else np.nan
    return Test(name, float(statistic), (df, df_residual), float(p_value))
