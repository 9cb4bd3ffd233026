"""Each study of version 1 gives what the same steps give when they are taken one by one."""

import html
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ratefit as rf

pytestmark = pytest.mark.filterwarnings("ignore::ratefit.RatefitWarning")
EXAMPLES = Path(__file__).parents[2] / "examples"


def names(result):
    return sorted(file.name for file in result.files)


def test_regression(folder, reported):
    result = rf.run_study(folder / "regression.toml")
    rows = rf.read(folder / "policies.csv").with_columns(size=pl.col("amount") / pl.col("claims"))
    rows = rows.filter(pl.col("claims") > 0, pl.col("size") > 100)
    train, test = rf.split(rows, 0.7, seed=3, group="policy_id")
    start = rf.lm("log(size) ~ log(vehicle_value)", train, weights="claims")
    scope = ["fuel", "area", "vehicle_age"]
    linear = rf.step(start, scope, keep=start, criterion="p_value", enter=0.8, remove=0.9)
    gamma = {"family": "gamma", "exposure": "claims"}
    smooth = rf.glm("amount ~ s(driver_age) + cred(region)", train, **gamma)
    penalty = rf.ElasticNet(0.03, whole_terms=True)
    lasso = rf.refit(rf.glm("amount ~ log(vehicle_value) + area + vehicle_age", train, penalty=penalty, **gamma))
    for name, model in {"linear": linear, "smooth": smooth, "lasso": lasso}.items():
        assert rf.load(folder / "results" / f"{name}.json").predict(test) == pytest.approx(model.predict(test))
    assert "fueldiesel" in result.models["linear"].coef
    assert reported[0]["test"].frame().equals(test)
    assert [step.rows for step in reported[0]["provenance"].steps][2:] == [rows.height, train.height]


def test_tariff(folder, reported):
    result = rf.run_study(folder / "tariff.toml")
    claims = rf.read(folder / "claims.csv")
    book = rf.attach_claims(folder / "policies.csv", claims, on=["policy_id", "year"], amount="paid", cap=8000).data
    train = book.filter(pl.col("year") < 2023)
    full = rf.glm("claim_count ~ area + driver_age + fuel + vehicle_age", train, family="poisson", exposure="exposure")
    plan = rf.rating_plan(
        rf.step(full, direction="backward", criterion="bic", keep=["area", "driver_age"]),
        rf.glm("losses ~ fuel + year", train, family="gamma", exposure="claim_count"),
        base={"area": "A", "driver_age": 40},
        hold={"year": 2022},
        selected={"area": {"E": 1.4}, "driver_age": {20: 1.5}},
        balance=True,
        excess="excess",
        trend=0.04,
        trend_years=2,
    )
    assert rf.load(folder / "results/plan.json").predict(book) == pytest.approx(plan.predict(book))
    exports = ["tariff.csv", "tariff.sql", "tariff.xlsx"]
    assert names(result) == ["frequency.json", "plan.json", "report.html", "severity.json", *exports]
    assert '"pricing"."policies"' in (folder / "results/tariff.sql").read_text("utf-8")
    losses = [step.totals["losses"] for step in reported[0]["provenance"].steps]
    assert losses == pytest.approx([claims["paid"].sum()] * 3 + [book["losses"].sum(), train["losses"].sum()])


def test_experience(folder, reported):
    result = rf.run_study(folder / "experience.toml")
    lives = rf.read(folder / "census.csv").filter(smoker="no")
    days = (lives["left"].fill_null(lives["issued"].dt.offset_by("1460d")) - lives["issued"]).dt.total_days() + 1
    ratio = (lives["status"] == "death").sum() / (days.sum() / 365.25 * -np.log(0.95))
    assert np.exp(result.models["multiple"].coef["(Intercept)"]) == pytest.approx(ratio, rel=1e-3)
    assert reported[0]["subject"].age == "age_nearest"
    assert [file.role for file in reported[0]["provenance"].files] == ["data", "standard table"]


def test_reserve(folder, reported):
    factors = np.cumprod([1.05, 190 / 180, 380 / 330, 530 / 330])
    assert rf.run_study(folder / "reserve.toml").reserve.total == pytest.approx((factors - 1) @ [190, 200, 200, 130])


@pytest.mark.parametrize("kind", ["regression", "tariff", "experience", "reserve"])
def test_each_gets_its_page(folder, kind):
    page = rf.run_study(folder / f"{kind}.toml").report.read_text(encoding="utf-8")
    assert f'kind = "{kind}"' in html.unescape(page)
    assert "<svg" in page
    assert "<b>& $x$" not in page
    assert str(folder) not in page


def test_the_same_study_gives_the_same_files(folder, reported):
    def contents():
        files = rf.run_study(folder / "tariff.toml").files
        return {file.name: file.read_bytes() for file in files if file.suffix in (".json", ".sql", ".csv")}

    assert contents() == contents()


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.toml")))
def test_examples_run_without_a_caution(name, tmp_path, reported):
    with warnings.catch_warnings():
        warnings.simplefilter("error", rf.RatefitWarning)
        assert rf.run_study(EXAMPLES / name, output=tmp_path).report.exists()
