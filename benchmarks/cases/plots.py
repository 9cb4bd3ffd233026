"""Each plot from the call to the saved PNG, beside the nearest picture from matplotlib. Pictures are not compared."""

import io

import numpy as np
import polars as pl
from registry import FRAMES, fitted, r, same, topic
from timing import prepared

import ratefit as rf
from ratefit import plot

from . import evaluation, inference, pricing
from .models import COUNTS, R_GLM, Lazy, glm, lm, net, pd, stats, theirs

register = topic("plots", tolerance=None)
matplotlib = Lazy("matplotlib.figure")
NUMBERS = ["age", "mileage", "value", "cost"]
NO_PICTURE = "no library draws this"
NO_ROWS = "draws a finished result, and reads no rows"


def save(figure):
    figure.savefig(io.BytesIO(), format="png")


def by_hand(draw, panels=(1, 1), kind=same):
    """With titles on the axes and a layout that fits them, as ours has."""

    def work(source):
        figure = matplotlib.Figure(layout="constrained")
        draw(figure.subplots(*panels), source)
        for axes in figure.axes:
            axes.set(xlabel="x", ylabel="y")
        save(figure)

    return same("matplotlib", work) if kind is same else fitted(work, "matplotlib")


def case(name, draw, *peers, via=("polars",), **options):
    alone = {} if peers else {"alone": NO_PICTURE}
    register(f"plot.{name}", lambda s: save(draw(s)), *peers, via=via, **alone | options)


def finished(name, make):
    """Drawn from a result that is worked out beforehand."""
    result = prepared(make)
    case(name, lambda s: getattr(plot, name)(result(s)), alone=NO_ROWS, sized=False)


def histogram(axes, values):
    edges = axes.hist(values, 40, density=True)[1]
    axes.plot(edges, stats.norm.pdf(edges, np.mean(values), np.std(values)))


def groups(source):
    return [part.to_numpy().ravel() for part in source.frame["area", "cost"].partition_by("area", include_key=False)]


def pp(axes, values):
    ordered = np.sort(values)
    axes.plot(stats.norm.cdf(ordered, ordered.mean(), ordered.std()), np.linspace(0, 1, len(ordered)))


def ladder(panels, y):
    for axes, values in zip(panels.flat, (y, np.sqrt(y), np.log(y), -1 / y)):
        histogram(axes, values)


def dots(axes, x, y):
    axes.plot(x, y, ".", markersize=2)


def scatter_matrix(panels, source):
    for (row, place), axes in np.ndenumerate(panels):
        x, y = source[NUMBERS[place]].to_numpy(), source[NUMBERS[row]].to_numpy()
        axes.hist(x, 20) if row == place else dots(axes, x, y)


def heat_map(axes, frame):
    axes.figure.colorbar(axes.imshow(matrix := frame.corr().to_numpy()))
    for (row, place), value in np.ndenumerate(matrix):
        axes.text(place, row, f"{value:.2f}")


def over_bars(axes, labels, exposure, *lines):
    axes.bar(labels, exposure)
    axes.twinx().plot(labels, np.transpose(lines), "o-")


def one_way(axes, source):
    sums = source.frame["area", "exposure", "claims"].group_by("area").sum().sort("area")
    over_bars(axes, sums["area"].to_list(), sums["exposure"], sums["claims"] / sums["exposure"])


def relativities(axes, source):
    values, exposure = inference.relativities(source)
    over_bars(axes, exposure.index, exposure, [1, *values])


def observed_fitted(axes, source):
    rates = inference.observed_fitted(source)
    over_bars(axes, rates.index, source.data.groupby("region")["exposure"].sum(), *rates.to_numpy().T)


def fitted_line(axes, source):
    grid = pd.DataFrame({"power": np.linspace(source["power"].min(), source["power"].max())})
    bands = theirs(source, "score ~ power").get_prediction(grid).summary_frame().drop(columns="mean_se")
    dots(axes, source["power"], source["score"])
    axes.plot(grid, bands)


def residuals(source):
    return theirs(source).resid_deviance.to_numpy()


def cost(source):
    return source["cost"].to_numpy()


case("histogram", lambda s: plot.histogram(s.data, "cost"), by_hand(lambda a, s: histogram(a, cost(s))), via=FRAMES)
case(
    "histogram, by a factor",
    lambda s: plot.histogram(s.data, "cost", by="area"),
    by_hand(lambda panels, s: [histogram(a, y) for a, y in zip(panels.flat, groups(s))], (2, 3)),
)
case("box", lambda s: plot.box(s.data, "cost", by="area"), by_hand(lambda a, s: a.boxplot(groups(s))))
case("qq", lambda s: plot.qq(s.data, "cost"), by_hand(lambda a, s: stats.probplot(cost(s), plot=a)))
case("qq, gamma by a factor", lambda s: plot.qq(s.data, "cost", by="area", distribution="gamma"))
case("pp", lambda s: plot.pp(s.data, "cost"), by_hand(lambda a, s: pp(a, cost(s))))
case("ladder", lambda s: plot.ladder(s.data, "cost"), by_hand(lambda panels, s: ladder(panels, cost(s)), (2, 2)))
case("scatter", lambda s: plot.scatter(s.data, "value", "cost"), by_hand(lambda a, s: dots(a, s["value"], cost(s))))
case("scatter_matrix", lambda s: plot.scatter_matrix(s.data, NUMBERS), by_hand(scatter_matrix, (4, 4)))
case("correlation", lambda s: plot.correlation(s.data, NUMBERS), by_hand(lambda a, s: heat_map(a, s.data[NUMBERS])))
case(
    "correlation, Spearman",
    lambda s: plot.correlation(s.data, NUMBERS, method="spearman"),
    by_hand(lambda a, s: heat_map(a, s.frame.select(pl.col(NUMBERS).rank()))),
)
case("one_way", lambda s: plot.one_way(s.data, "area", claims="claims", exposure="exposure"), by_hand(one_way))
case("fitted_line", lambda s: plot.fitted_line(lm(s, "score ~ power")), by_hand(fitted_line, kind=fitted))
case(
    "diagnostics",
    lambda s: plot.diagnostics(glm(s)),
    r("png('diagnostics.png', 900, 700); par(mfrow = c(2, 2)); tryCatch(plot(m), finally = dev.off())", R_GLM, "0"),
)
case(
    "residuals",
    lambda s: plot.residuals(glm(s)),
    by_hand(lambda a, s: dots(a, theirs(s).mu, residuals(s)), kind=fitted),
)
case("residuals, quantile by a factor", lambda s: plot.residuals(glm(s), "area", type="quantile"))
case(
    "residual_order",
    lambda s: plot.residual_order(glm(s)),
    by_hand(lambda a, s: dots(a, s.data.index, residuals(s)), kind=fitted),
)
case(
    "residual_histogram",
    lambda s: plot.residual_histogram(glm(s)),
    by_hand(lambda a, s: histogram(a, residuals(s)), kind=fitted),
)
case(
    "binned_residuals",
    lambda s: plot.binned_residuals(glm(s)),
    by_hand(lambda a, s: a.plot(inference.binned_residuals(theirs(s)), "o"), kind=fitted),
)
case("observed_fitted", lambda s: plot.observed_fitted(glm(s), "region"), by_hand(observed_fitted, kind=fitted))
case("relativities", lambda s: plot.relativities(glm(s), "area"), by_hand(relativities, kind=fitted))
case(
    "roc",
    lambda s: plot.roc(s["claimed"], s["predicted"]),
    by_hand(lambda a, s: a.plot(*evaluation.metrics.roc_curve(s["claimed"], s["predicted"])[:2])),
)
case("lorenz", evaluation.rated(plot.lorenz), by_hand(lambda a, s: a.plot(*evaluation.lorenz(s).to_numpy().T)))
case("lift", evaluation.rated(plot.lift), by_hand(lambda a, s: a.plot(evaluation.bands(s), "o-")))
case(
    "double_lift",
    evaluation.rated(plot.double_lift, "current"),
    by_hand(lambda a, s: a.plot(evaluation.bands(s, "current"), "o-")),
)

finished("actual_vs_expected", lambda s: rf.actual_vs_expected(s.data, "claims", "predicted", "area"))
finished("boxcox", lambda s: rf.boxcox("cost ~ area", s.data))
finished("calibration", evaluation.rated(rf.calibration))
finished("consistency", lambda s: rf.consistency(glm(s), "year", terms="area"))
finished("credibility", lambda s: rf.glm("claims ~ cred(region)", s.data, **COUNTS))
finished("cross_validation", net)
finished("path", net)
finished("density", lambda s: rf.fit_distribution(s["cost"], "gamma"))
finished("dislocation", lambda s: rf.dislocation("current", "predicted", s.data))
finished("reserve_distribution", lambda s: pricing.reserve(10).simulate(seed=1))
finished("reserve_residuals", lambda s: pricing.reserve(10))
finished("sample_means", lambda s: rf.simulate_mean(s["cost"], 25, seed=1))
finished("scree", lambda s: rf.pca(s.data, NUMBERS))
case("families", lambda s: plot.families(), alone=NO_ROWS, sized=False)
