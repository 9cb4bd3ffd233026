"""A reserve: the estimate, its development pattern, its distribution, and how well the triangle fits."""

import polars as pl

from ratefit import plot
from ratefit.actuarial.reserving.reserves import Reserve
from ratefit.errors import counted
from ratefit.reporting import cells
from ratefit.reporting.cells import number, percent
from ratefit.reporting.document import Document

RUNS = 10_000
_LEVELS = (0.5, 0.75, 0.9, 0.95, 0.995)
_PERIODS_ACROSS, _MOST_CELLS = 10, 10_000
_FAR, _UNCERTAIN, _IMMATURE = 3, 0.25, 5


def write_reserve(page: Document, reserve: Reserve) -> None:
    page.chapter("The reserve")
    page.say(
        "This is the chain ladder, fitted as an over-dispersed Poisson model: each origin is taken to develop in "
        "the same proportions. Amounts are in the triangle's units and are not discounted."
    )
    _by_origin(page, reserve)
    _pattern(page, reserve)
    page.chapter("The range of outcomes")
    with page.attempt("The simulation"):
        _distribution(page, reserve)
    page.chapter("Checks of the fit")
    _residuals(page, reserve)
    page.chapter("The triangle")
    _triangle(page, reserve)


def _by_origin(page: Document, reserve: Reserve) -> None:
    page.section("By origin period")
    table, total, error = reserve.by_origin, reserve.total, reserve.prediction_error
    origins = cells.levels("Origin", table["origin"]).cells
    paid, ultimate, reserves = ([*table[name], float(table[name].sum())] for name in ("latest", "ultimate", "reserve"))
    errors = [*table["prediction_error"], error]
    shares = [e / r if r else None for e, r in zip(errors, reserves)]
    amounts = {"Paid to date": paid, "Reserve": reserves, "Ultimate": ultimate, "Prediction error": errors}
    page.table(
        "",
        [
            cells.words("Origin", [*origins, "Total"]),
            *(cells.amounts(heading, values) for heading, values in amounts.items()),
            cells.percents("Error / reserve", shares),
        ],
        "The prediction error is the likely size of the miss over the whole run-off, from chance and from estimation. "
        "The errors do not add up, since origins will not all miss the same way.",
        total=True,
    )
    page.headlines += [
        ("Reserve", number(total)),
        ("Prediction error", number(error)),
        ("Paid to date", number(paid[-1])),
    ]
    page.found(f"The reserve is {number(total)}, with a prediction error of {number(error)} ({percent(shares[-1])}).")
    if total > 0:
        most = int(table["reserve"].to_numpy().argmax())
        page.found(f"Origin {origins[most]} holds the most, at {percent(reserves[most] / total)} of the reserve.")
        if error > _UNCERTAIN * total:
            page.flag(f"The reserve is very uncertain: its prediction error is {percent(shares[-1])} of it.")
        if paid[-2] > 0 and ultimate[-2] > _IMMATURE * paid[-2]:
            page.flag(
                f"Origin {origins[-1]} has paid only {percent(paid[-2] / ultimate[-2])} of its ultimate, so its "
                "reserve rests on little. Compare it with an expected loss ratio."
            )


def _pattern(page: Document, reserve: Reserve) -> None:
    page.section("Development pattern")
    table = reserve.factors
    columns = [
        cells.levels("Development period", table["development"]),
        cells.ratios("Factor to the next", table["factor"], 4),
        cells.ratios("Factor to ultimate", table["to_ultimate"], 4),
        cells.percents("Share paid", 1 / table["to_ultimate"]),
    ]
    page.long_table("Development factors", columns, "The last period's factor is the tail.")
    last, tail = table["factor"][-2:]
    if tail > 1:
        page.flag(f"The tail factor of {tail:g} is an assumption, and the prediction error takes it as certain.")
    elif last > 1.001:
        page.flag(f"There is no tail factor, though payments still grew by {percent(last - 1)} in the last period.")


def _distribution(page: Document, reserve: Reserve) -> None:
    runs = reserve.simulate(RUNS, seed=page.seed, method="gamma")
    page.say(
        f"The method is a parametric bootstrap of {RUNS:,} simulations, from seed {page.seed}. Each draws the past "
        "payments from gamma distributions with the model's means and variances, applies the chain ladder to them, and "
        "draws the future payments likewise. The range allows for chance and for error in the estimates, but not for a "
        "change in inflation, law or claims handling."
    )
    page.figure("Simulated future payments", lambda: plot.reserve_distribution(runs))
    points = {"Mean": runs.mean} | {f"{100 * level:g}% point": runs.percentile(level) for level in _LEVELS}
    points["Mean beyond the 99.5% point"] = runs.tail_mean(_LEVELS[-1])
    margins = (value / reserve.total - 1 if reserve.total else None for value in points.values())
    columns = [cells.words("Outcome", points), cells.amounts("Future payments", points.values())]
    page.table("", [*columns, cells.percents("Against the reserve", margins, "+")])
    usual, extreme = number(points["75% point"]), number(points["99.5% point"])
    page.headlines.append(("99.5% point", extreme))
    page.found(
        f"In {RUNS:,} bootstrap simulations, future payments stay under {usual} three times in four, and pass "
        f"{extreme} once in 200."
    )


def _residuals(page: Document, reserve: Reserve) -> None:
    page.say(
        "A residual is a payment's distance from its fitted value, in standard deviations. They should scatter evenly "
        "about zero. The model has no term for calendar periods, so a trend there, such as a change in inflation, is "
        f"one that the reserve misses. The dispersion, a payment's variance over its mean, is "
        f"{number(reserve.dispersion)}."
    )
    page.figure("Residuals of the triangle's cells", lambda: plot.reserve_residuals(reserve))
    if far := reserve.cells.filter(pl.col("residual").abs() > _FAR).height:
        page.flag(
            f"In {counted(far, 'cell')} of the triangle, the payment is over {_FAR} standard deviations from its fit."
        )
    if negative := reserve.cells.filter(pl.col("actual") < 0).height:
        page.flag(
            f"The payment is negative in {counted(negative, 'cell')}. Check that recoveries belong in the triangle."
        )
    past = reserve.cells.filter(pl.col("actual").is_not_null())
    latest = past.group_by("calendar").agg(pl.col("actual", "fitted").sum()).sort("calendar").tail(5)
    columns = [cells.words("Calendar period, from 1", latest["calendar"]), cells.amounts("Paid", latest["actual"])]
    columns += [cells.amounts("Fitted", latest["fitted"])]
    page.table("The latest diagonals", [*columns, cells.percents("Paid / fitted", latest["actual"] / latest["fitted"])])


def _triangle(page: Document, reserve: Reserve) -> None:
    if reserve.cells.height > _MOST_CELLS:
        page.say(f"It has over {_MOST_CELLS:,} cells, too many to show.")
        return
    periods = cells.levels("", reserve.factors["development"]).cells
    origins, payments = (
        cells.levels("Origin", reserve.by_origin["origin"]),
        cells.amounts("", reserve.cells["actual"]).cells,
    )
    columns = [
        cells.Column(period, ["" if text == cells.NONE else text for text in payments[place :: len(periods)]])
        for place, period in enumerate(periods)
    ]
    across = _PERIODS_ACROSS if max(map(len, payments)) < 9 else 7
    for start in range(0, len(columns), across):
        part = columns[start : start + across]
        rows = sum(map(bool, part[0].cells))
        caption = f"Payments in each development period, {part[0].heading} to {part[-1].heading}"
        page.long_table(caption, [cells.Column(c.heading, c.cells[:rows], c.numeric) for c in (origins, *part)])
