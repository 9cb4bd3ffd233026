"""Each plot of 10 million rows against the same plot of 10,000, from the call to the saved PNG.

Models are fitted beforehand, and no run reuses the fitted values of another. Usage: plots.py [ROWS] [NAME ...]
"""

import io
import sys
from dataclasses import replace

import numpy as np
import polars as pl
from harness import best_of, limit

import ratefit as rf
from ratefit import plot


def portfolio(rows):
    rng = np.random.default_rng(1)
    area, age, exposure = rng.integers(6, size=rows), rng.integers(18, 85, rows), rng.uniform(0.1, 1, rows)
    value = rng.lognormal(9.5, 0.6, rows)
    expected = exposure * np.exp(-1.5 + 0.15 * area - 0.012 * age) * (value / 13_000) ** 0.3
    columns = {"age": age, "exposure": exposure, "value": value, "claims": rng.poisson(expected)}
    cost = value**0.5 * rng.lognormal(2, 0.7, rows)
    fuel = pl.Series(["diesel", "petrol", "electric"]).gather(rng.integers(3, size=rows))
    return pl.DataFrame(columns | {"area": pl.Series(list("ABCDEF")).gather(area), "fuel": fuel, "cost": cost})


def plots(rows):
    """By name, a function that draws each plot that reads rows."""
    data = portfolio(rows)
    glm = rf.glm("claims ~ area + age + log(value)", data, family="poisson", exposure="exposure")
    line = rf.lm("log(cost) ~ log(value)", data)
    claims, exposure, predicted = data["claims"], data["exposure"], glm.predict()
    current, claimed = (exposure * (0.1 + data["age"] / 1000)).to_numpy(), claims.to_numpy() > 0

    def fresh(model):
        return replace(model, fit=replace(model.fit))

    return {
        "histogram": lambda: plot.histogram(data, "cost", fit="lognormal", log=True),
        "histogram by": lambda: plot.histogram(data, "cost", by="area"),
        "box": lambda: plot.box(data, "cost"),
        "box by": lambda: plot.box(data, "cost", by="area", log=True),
        "qq": lambda: plot.qq(data, "cost"),
        "qq by": lambda: plot.qq(data, "cost", by="area", distribution="gamma"),
        "pp": lambda: plot.pp(data, "cost", distribution="gamma"),
        "pp by": lambda: plot.pp(data, "cost", by="area"),
        "ladder": lambda: plot.ladder(data, "cost"),
        "scatter": lambda: plot.scatter(data, "value", "cost"),
        "fitted_line": lambda: plot.fitted_line(fresh(line)),
        "scatter_matrix": lambda: plot.scatter_matrix(data, ["age", "exposure", "value", "cost"]),
        "correlation": lambda: plot.correlation(data, ["age", "exposure", "value", "cost"]),
        "correlation spearman": lambda: plot.correlation(data, ["age", "cost"], method="spearman"),
        "correlation cramers_v": lambda: plot.correlation(data, ["area", "fuel", "age"], method="cramers_v"),
        "diagnostics lm": lambda: plot.diagnostics(fresh(line)),
        "diagnostics glm": lambda: plot.diagnostics(fresh(glm)),
        "residuals": lambda: plot.residuals(fresh(glm)),
        "residuals number": lambda: plot.residuals(fresh(glm), "age"),
        "residuals factor": lambda: plot.residuals(fresh(glm), "area"),
        "residuals standardized": lambda: plot.residuals(fresh(glm), type="standardized"),
        "residuals quantile": lambda: plot.residuals(fresh(glm), type="quantile"),
        "residual_order": lambda: plot.residual_order(fresh(glm)),
        "residual_histogram": lambda: plot.residual_histogram(fresh(glm)),
        "residual_histogram quantile": lambda: plot.residual_histogram(fresh(glm), type="quantile"),
        "binned_residuals": lambda: plot.binned_residuals(fresh(glm)),
        "observed_fitted": lambda: plot.observed_fitted(fresh(glm), "area"),
        "observed_fitted two": lambda: plot.observed_fitted(fresh(glm), ["age", "area"]),
        "observed_fitted held out": lambda: plot.observed_fitted(glm, "area", data),
        "relativities factor": lambda: plot.relativities(glm, "area"),
        "relativities number": lambda: plot.relativities(glm, "value"),
        "one_way": lambda: plot.one_way(data, "area", claims="claims", exposure="exposure"),
        "roc": lambda: plot.roc(claimed, predicted),
        "lift": lambda: plot.lift(claims, predicted, exposure=exposure),
        "double_lift": lambda: plot.double_lift(claims, predicted, current, exposure=exposure),
        "lorenz": lambda: plot.lorenz(claims, predicted, exposure=exposure),
    }


def seconds(draw):
    return best_of(lambda: draw().savefig(io.BytesIO(), format="png"), runs=3)


if __name__ == "__main__":
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000
    small, large = plots(10_000), plots(rows)
    seconds(small["histogram"])  # the first plot imports matplotlib and SciPy
    for name in sys.argv[2:] or small:
        few, many = seconds(small[name]), seconds(large[name])
        limit(f"{name}: {few * 1e3:.0f} ms, {many * 1e3:.0f} ms", many / few, 5, "x")
