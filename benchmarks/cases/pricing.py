"""Rating plans, and reserves."""

import numpy as np
import polars as pl
from registry import FRAMES, NO_PEER, fitted, polars, same, topic, untimed
from timing import prepared

import ratefit as rf

from .methods import by_hand, coefficients
from .models import USED, Lazy, glm, scorer

case = topic("pricing")
of_plan = topic("pricing", via=("polars",), sized=False, alone=NO_PEER)
chainladder = Lazy("chainladder")
RUNS = 10_000
untimed("gives a stored value, or arithmetic on a few", "base_rate expressions tables", "RatingPlan.")


@prepared
def plan(source):
    return rf.rating_plan(scorer(source))


@prepared
def severity(source):
    return rf.glm("amount ~ area + ns(value, 3)", source.data, family="gamma", exposure="claims")


@prepared
def claim_rows(source):
    claims = source.frame.with_row_index("id").filter(pl.col("claims") > 0)
    claims = claims.select("id", paid=pl.col("amount") / pl.col("claims") + 1).sample(
        fraction=1.3, with_replacement=True, seed=1
    )
    policies = source.frame.select("area", "age", "exposure").with_row_index("id")
    return (policies, claims) if source.via == "polars" else (policies.to_pandas(), claims.to_pandas())


def polars_attach(policies, claims):
    capped = pl.col("paid").clip(upper_bound=3000)
    totals = claims.group_by("id").agg(n=pl.len(), losses=capped.sum(), excess=(pl.col("paid") - capped).sum())
    joined = policies.join(totals, on="id", how="left", maintain_order="left", validate="1:1")
    return joined.with_columns(pl.col("n", "losses", "excess").fill_null(0))["losses"]


def pandas_attach(policies, claims):
    capped = claims["paid"].clip(upper=3000)
    totals = (
        claims.assign(n=1, losses=capped, excess=claims["paid"] - capped).groupby("id")[["n", "losses", "excess"]].sum()
    )
    return policies.join(totals, on="id", validate="1:1").fillna({"n": 0, "losses": 0, "excess": 0})["losses"]


def dislocation(frame):
    exposure, change = pl.col("exposure"), pl.col("predicted") / pl.col("current") - 1
    rows = frame.with_columns(old=pl.col("current") * exposure, new=pl.col("predicted") * exposure, change=change)
    totals, change = [pl.len(), pl.col("exposure", "old", "new").sum()], pl.col("change")
    moves = {"up": (exposure * (change > 0)).sum(), "down": (exposure * (change < 0)).sum()}
    moves |= {"least": change.min(), "most": change.max()}
    band = pl.lit(pl.Series([-0.25, -0.1, -0.05, -0.02, 0.02, 0.05, 0.1, 0.25])).search_sorted(change).alias("band")
    overall, bands = rows.select(*totals, **moves), rows.group_by(band).agg(totals)
    return rows.group_by("area").agg(*totals, **moves).sort("area")["new"], overall, bands


case(
    "attach_claims",
    lambda s: rf.attach_claims(*claim_rows(s), on="id", amount="paid", cap=3000).data["losses"],
    same("polars", lambda s: polars_attach(*claim_rows(s)), via=("polars",)),
    same("pandas", lambda s: pandas_attach(*claim_rows(s)), via=("pandas",)),
    via=FRAMES,
)
case("rating_plan, of two models", lambda s: rf.rating_plan(glm(s), severity(s)).tables, alone=NO_PEER, via=FRAMES)
case(
    "rating_plan, with a selection",
    lambda s: rf.rating_plan(glm(s), selected={"area": {"A0003": 1.1}}).tables,
    alone=NO_PEER,
    via=("polars",),
)
case(
    "RatingPlan.predict",
    lambda s: plan(s.through("polars")).predict(s.data),
    polars(lambda d, s: by_hand(coefficients(s), d.with_columns(exposure=1.0)), sourced=True),
    columns=USED.removesuffix(" exposure"),
)
case(
    "dislocation",
    lambda s: rf.dislocation("current", "predicted", s.data, exposure="exposure", by="area"),
    polars(lambda d: dislocation(d)[0]),
    columns="current predicted exposure area",
    answer=lambda moves: moves.segments["new"],
)
of_plan("RatingPlan.save", lambda s: plan(s).save(s.path("plan.json")))
of_plan("RatingPlan.to_csv", lambda s: plan(s).to_csv(s.path("plan.csv")))
of_plan("RatingPlan.to_excel", lambda s: plan(s).to_excel(s.path("plan.xlsx")))
of_plan("RatingPlan.to_sql", lambda s: plan(s).to_sql("policies"))


@prepared
def triangle(size, via="polars"):
    origin, delay = np.nonzero(np.add.outer(np.arange(size), np.arange(size)) < size)
    mean = 5000 * 1.03**origin * (delay + 1) * np.exp(-6 * delay / size)
    paid = np.random.default_rng(size).gamma(mean / 40, 40)
    frame = pl.DataFrame({"origin": 1990 + origin, "delay": delay, "valued": 1990 + origin + delay, "paid": paid})
    return frame if via == "polars" else frame.to_pandas()


def reserve(size, via="polars"):
    return rf.reserve(triangle(size, via), "origin", "delay", "paid", cumulative=False)


def chain_ladder(size, runs=None):
    layout = {"origin": "origin", "development": "valued", "columns": "paid", "cumulative": False}
    totals = chainladder.Triangle(triangle(size, "pandas"), **layout).incr_to_cum()
    if runs:
        totals = chainladder.BootstrapODPSample(n_sims=runs, random_state=1).fit_transform(totals)
    return np.quantile(np.nansum(chainladder.Chainladder().fit(totals).ibnr_.values, axis=2), 0.995)


reserving = topic("reserving", via=FRAMES, sized=False)
reserving("reserve, 30 origins", lambda s: reserve(30, s.via).total, fitted(lambda s: chain_ladder(30), "chainladder"))
for size, method in ((10, "residuals"), (30, "gamma")):
    reserving(
        f"reserve, {RUNS:,} runs of {size} origins",
        lambda s, size=size, method=method: reserve(size, s.via).simulate(RUNS, method=method).percentile(0.995),
        fitted(lambda s, size=size: chain_ladder(size, RUNS), "chainladder"),
        tolerance=0.05,
    )
