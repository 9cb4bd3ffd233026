"""Tables that summarise several columns."""

import numpy as np
import polars as pl
from registry import pandas, polars, r, topic

import ratefit as rf

from .models import LINEAR, USED, Lazy, column, statistic, stats

case = topic("explore")
decomposition = Lazy("sklearn.decomposition")
NUMBERS = ["age", "mileage", "value", "power", "amount"]
LISTED, R_NUMBERS = " ".join(NUMBERS), f"d[c({', '.join(map(repr, NUMBERS))})]"
TOTALS = ["exposure", "claims", "amount"]


def summaries(names):
    for name in names:
        c = pl.col(name)
        parts = c.median(), c.count(), c.null_count(), c.mean(), c.std(), c.min(), c.max(), c.skew(), c.kurtosis()
        quartiles = c.quantile(0.25, "linear"), c.quantile(0.75, "linear")
        yield from (part.alias(f"{name} {number}") for number, part in enumerate(parts + quartiles))


def medians(table):
    return table.select("^.* 0$").to_numpy().ravel()


# pandas' describe is timed as it comes, although it leaves out the skewness and kurtosis that ours computes.
for label, names in {"five columns": NUMBERS, "one column": ["value"]}.items():
    case(
        f"describe, {label}",
        lambda s, names=names: rf.describe(s.data, names),
        polars(lambda d, names=names: d.select(summaries(names)), answer=medians),
        pandas(lambda d: d.describe().loc["50%"]),
        columns=" ".join(names),
        answer=column("median"),
    )
case(
    "describe, by region",
    lambda s: rf.describe(s.data, NUMBERS, by="region"),
    polars(lambda d: d.group_by("region").agg(summaries(NUMBERS)).sort("region"), answer=medians),
    pandas(lambda d: d.groupby("region").describe(), answer=lambda t: t.xs("50%", axis=1, level=1).to_numpy().ravel()),
    columns=f"region {LISTED}",
    answer=column("median"),
)


def pandas_one_way(frame, by):
    groups = frame.groupby(by)
    sums = groups[TOTALS].sum()
    sums["n"] = groups.size()
    sums["frequency"] = sums["claims"] / sums["exposure"]
    sums["severity"] = sums["amount"] / sums["claims"]
    sums["loss_cost"] = sums["amount"] / sums["exposure"]
    return sums["loss_cost"]


def polars_one_way(frame, by):
    exposure, claims, amount = map(pl.col, TOTALS)
    sums = frame.group_by(by).agg(pl.len(), pl.col(TOTALS).sum()).sort(by)
    return sums.with_columns(frequency=claims / exposure, severity=amount / claims, cost=amount / exposure)["cost"]


for by in ("region", "age", "postcode"):
    case(
        f"one_way, by {by}",
        lambda s, by=by: rf.one_way(s.data, by, exposure="exposure", claims="claims", amount="amount"),
        polars(lambda d, by=by: polars_one_way(d, by)),
        pandas(lambda d, by=by: pandas_one_way(d, by)),
        columns=" ".join([by, *TOTALS]),
        answer=column("loss_cost"),
        every_interface=by == "region",
    )


def polars_crosstab(frame, value):
    cells = frame.group_by("region", "area").agg(value.alias("value"))
    return cells.pivot("area", index="region", sort_columns=True).sort("region").drop("region").fill_null(0)


def cramers_v(frame):
    return stats.contingency.association(polars_crosstab(frame, pl.len()).to_numpy())


case(
    "crosstab",
    lambda s: rf.crosstab(s.data, "region", "area", sum="exposure"),
    polars(lambda d: polars_crosstab(d, pl.col("exposure").sum())),
    pandas(lambda d: d.groupby(["region", "area"])["exposure"].sum().unstack(fill_value=0)),
    r("xtabs(exposure ~ region + area, d)"),
    columns="region area exposure",
    answer=lambda table: table.drop("region").fill_null(0),
)
case(
    "independence_test",
    lambda s: rf.independence_test(s.data, "region", "area"),
    polars(lambda d: stats.chi2_contingency(polars_crosstab(d, pl.len()).to_numpy()), "scipy", answer=statistic),
    r("chisq.test(table(d$region, d$area))", answer="result$statistic"),
    columns="region area",
    answer=statistic,
)
matrix = {"columns": LISTED, "answer": lambda table: table.drop("variable")}
case(
    "correlation, Pearson",
    lambda s: rf.correlation(s.data, NUMBERS),
    polars(lambda d: d.corr()),
    pandas(lambda d: d.corr()),
    r(f"cor({R_NUMBERS})"),
    **matrix,
)
case(
    "correlation, Spearman",
    lambda s: rf.correlation(s.data, NUMBERS, method="spearman"),
    polars(lambda d: d.select(pl.all().rank()).corr()),
    pandas(lambda d: d.corr("spearman")),
    **matrix,
)
case(
    "correlation, with gaps",
    lambda s: rf.correlation(s.data, NUMBERS[:3]),
    pandas(lambda d: d.corr()),
    r("cor(d[c('age', 'mileage', 'value')], use = 'pairwise')"),
    **matrix | {"columns": "age mileage value", "table": "gaps"},
)
case(
    "correlation, Cramér's V",
    lambda s: rf.correlation(s.data, ["region", "area"], method="cramers_v"),
    polars(cramers_v, "scipy"),
    columns="region area",
    answer=lambda table: table["area"][0],
)


def welch(frame):
    groups = frame.group_by("claimed").agg(m=pl.mean("score"), s=pl.std("score"), n=pl.len()).sort("claimed")
    return stats.ttest_ind_from_stats(*groups.row(0)[1:], *groups.row(1)[1:], equal_var=False)


case(
    "t_test",
    lambda s: rf.t_test("score ~ claimed", s.data),
    polars(welch, "scipy", answer=statistic),
    r("t.test(d$score[d$claimed == 0], d$score[d$claimed == 1])", answer="result$statistic"),
    columns="score claimed",
    answer=statistic,
)
case(
    "boxcox",
    lambda s: rf.boxcox(LINEAR.replace("score", "cost"), s.data),
    r(
        f"MASS::boxcox({LINEAR.replace('score', 'cost')}, data = d, plotit = FALSE, interp = TRUE)",
        "",
        "with(result, x[which.max(y)] + 1)",
    ),
    columns=f"{USED} cost",
    answer=lambda found: found.power + 1,
    tolerance=0.02,  # MASS looks on a grid
)


def principal_components(frame):
    x = frame.to_numpy()
    return decomposition.PCA().fit((x - x.mean(0)) / x.std(0, ddof=1)).explained_variance_ ** 0.5


case(
    "pca",
    lambda s: rf.pca(s.data, NUMBERS),
    polars(lambda d: np.linalg.eigh(d.corr().to_numpy())[0][::-1] ** 0.5, "NumPy"),
    polars(principal_components, "scikit-learn"),
    r(f"prcomp({R_NUMBERS}, scale. = TRUE, retx = FALSE)", answer="result$sdev"),
    columns=LISTED,
    answer=lambda found: found.sd,
)
case(
    "factor_analysis",
    lambda s: rf.factor_analysis(s.data, ["value", "power", "score", "mileage"], factors=1),
    r("factanal(d[c('value', 'power', 'score', 'mileage')], 1)", answer="result$uniquenesses"),
    columns="value power score mileage",
    answer=lambda found: found.uniquenesses,
    tolerance=1e-3,
)
