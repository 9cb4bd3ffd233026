"""Splitting rows, and measures of predictions. Only our `roc` includes the AUC's interval and the best threshold."""

import numpy as np
import polars as pl
from registry import FILES, FRAMES, polars, r, same, topic
from timing import prepared

import ratefit as rf

from .models import Lazy, column

case = topic("evaluation", via=FRAMES)
rows = topic("evaluation", via=FRAMES + FILES, table="policies", tolerance=0.01)
metrics, selection = Lazy("sklearn.metrics"), Lazy("sklearn.model_selection")


@prepared
def tied(source):
    return source["predicted"].round(2)


def roc(actual, score):
    return metrics.auc(*metrics.roc_curve(actual, score)[:2])


for label, score in {"distinct scores": lambda s: s["predicted"], "tied scores": tied}.items():
    case(
        f"roc, {label}",
        lambda s, score=score: rf.roc(s["claimed"], score(s)).auc,
        same("scikit-learn", lambda s, score=score: roc(s["claimed"], score(s))),
        r(
            f"roc(d$claimed, {'tied' if score is tied else 'd$predicted'}, levels = 0:1, direction = '<')$auc",
            "library(pROC); tied <- round(d$predicted, 2)",
            name="pROC",
        ),
    )
case(
    "confusion",
    lambda s: rf.confusion(s["claimed"], s["predicted"], 0.4),
    same("NumPy", lambda s: np.bincount(2 * s["claimed"].to_numpy() + (s["predicted"].to_numpy() > 0.4))),
    answer=lambda found: (found.tn, found.fp, found.fn, found.tp),
)


def ranked(source, over):
    names = {"claims", "predicted", "exposure", over}
    frame = pl.DataFrame({name: source[name].to_numpy() for name in names})
    return frame.sort(pl.col("predicted") / pl.col(over))


def lorenz(source):
    return ranked(source, "exposure").select(pl.col(name).cum_sum() / pl.sum(name) for name in ("exposure", "claims"))


def gini(curve):
    x, y = np.vstack([[0, 0], curve.to_numpy()]).T
    return 1 - 2 * np.trapezoid(y, x)


def bands(source, over="exposure"):
    exposure = pl.col("exposure")
    band = (10 * (exposure.cum_sum() - exposure / 2) / exposure.sum()).cast(pl.Int32).alias("band")
    return ranked(source, over).group_by(band).agg(pl.all().sum(), pl.len()).sort("band")["predicted"]


def rated(function, *more):
    return lambda s: function(s["claims"], s["predicted"], *(s[name] for name in more), exposure=s["exposure"])


banded = {"answer": column("predicted"), "tolerance": 0.02}  # a row on an edge may go either way
case("gini", rated(rf.gini), same("polars", lambda s: gini(lorenz(s))))
case("lorenz", rated(rf.lorenz), same("polars", lorenz, answer=gini), answer=gini)
case("lift", rated(rf.lift), same("polars", bands), **banded)
case("calibration", rated(rf.calibration), same("polars", bands), **banded)
case("double_lift", rated(rf.double_lift, "current"), same("polars", lambda s: bands(s, "current")), **banded)


def sizes(parts):
    return [len(part) for part in parts]


def masked(frame, train):
    return frame.filter(train), frame.filter(~train)


def at_random(frame):
    return masked(frame, pl.int_range(pl.len()).shuffle(1) < 0.75 * pl.len())


def stratified(frame):
    return masked(frame, (pl.int_range(pl.len()).shuffle(1) < 0.75 * pl.len()).over("region"))


def grouped(frame):
    return masked(frame, pl.col("policy").is_in(frame["policy"].unique().sample(fraction=0.75, seed=1).implode()))


def rebalanced(frame, size, replace):
    classes = frame.partition_by("fuel")
    count = size(sizes(classes))
    drawn = [part if len(part) == count else part.sample(count, with_replacement=replace, seed=1) for part in classes]
    return pl.concat(part.with_columns(weight=len(whole) / count) for part, whole in zip(drawn, classes))


rows(
    "split, at random",
    lambda s: rf.split(s.data),
    polars(at_random, answer=sizes),
    same("scikit-learn", lambda s: selection.train_test_split(s.data), answer=sizes, via=FRAMES),
    answer=sizes,
)
rows("split, stratified", lambda s: rf.split(s.data, stratify="region"), polars(stratified, answer=sizes), answer=sizes)
rows("split, by group", lambda s: rf.split(s.data, group="policy"), polars(grouped, answer=sizes), answer=sizes)
for method, size in {"down": min, "up": max}.items():
    rows(
        f"resample, {method}",
        lambda s, method=method: rf.resample(s.data, "fuel", method=method),
        polars(lambda d, size=size: rebalanced(d, size, size is max), answer=len),
        answer=len,
    )
rows(
    "resample, hybrid",
    lambda s: rf.resample(s.data, "fuel", method="hybrid", predictors=["age", "exposure", "region"]),
    alone="imbalanced-learn's SMOTENC searches all of a class, which is another job",
    via=FRAMES,
)
