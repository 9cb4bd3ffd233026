"""The two tables that the plots by factor draw."""

import numpy as np
import polars as pl
import pytest

import ratefit as rf
from ratefit.evaluate.by_factor import observed_fitted
from ratefit.inference.effects import relativities

Z = 1.959963984540054


def by_hand(data, predicted, by, response, weight=1):
    rows = data.with_columns(predicted=predicted).filter(pl.col("predicted").is_not_nan())
    exposure = (pl.col("exposure") * weight).sum()
    rates = {"observed": (pl.col(response) * weight).sum() / exposure}
    rates["fitted"] = (pl.col("predicted") * weight).sum() / exposure
    return rows.group_by(by).agg(n=pl.len(), exposure=exposure, **rates).sort(by, nulls_last=True)[:, -4:].to_numpy()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("claims ~ x", {"family": "poisson", "exposure": "exposure"}),
        ("claims ~ x + offset(log(exposure))", {"family": "poisson"}),
        ("cost ~ x", {"family": "gamma", "exposure": "exposure", "weights": "age"}),
    ],
)
def test_rates_per_unit_of_exposure_in_and_out_of_sample(short, formula, options):
    train, test = short[:400], short[400:]
    model, weight = rf.glm(formula, train, **options), pl.col("age") if "weights" in options else 1
    for data, given in ((train, None), (test, test)):
        expected = by_hand(data, model.predict(data), ["area", "sex"], formula.split()[0], weight)
        assert observed_fitted(model, ["area", "sex"], given)[:, 2:].to_numpy() == pytest.approx(expected)


def test_held_out_rows_may_have_one_level_gaps_and_rows_outside_where(short):
    model = rf.glm("claims ~ area + x", short, family="poisson", exposure="exposure", where="age > 30", base="largest")
    new = short.filter(area="B").with_columns(
        x=pl.when(pl.col("age") < 70).then("x"), sex=pl.when(pl.col("x") > 0).then("sex")
    )
    with pytest.warns(rf.RatefitWarning, match="gap in a predictor"):
        table = observed_fitted(model, "sex", new)
    kept = new.filter(pl.col("age").is_between(31, 69))
    assert table["sex"].to_list() == ["f", "m", None]
    assert table[:, 1:].to_numpy() == pytest.approx(by_hand(kept, model.predict(kept), "sex", "claims"))


def test_numbers_are_banded_as_their_labels_say(long, long_frequency):
    table = observed_fitted(long_frequency, "cost", bands=8)
    edges = [float(label.split("-<")[0].rstrip("+")) for label in table["cost"][1:]]
    assert table["n"].to_list() == np.histogram(long["cost"], [0, *edges, np.inf])[0].tolist()
    assert table["n"].to_numpy() == pytest.approx(long.height / 8, rel=0.2)
    assert observed_fitted(long_frequency, "age", bands=70)["age"].to_list() == list(map(str, range(18, 80)))
    assert observed_fitted(long_frequency, "exposure").columns[0] == "exposure_level"


@pytest.mark.parametrize("levels", [4, 150])
def test_a_factor_has_its_coefficients(long, levels):
    data = long[:20_000].with_columns(zone=(pl.int_range(pl.len()) % levels + 100))
    model = rf.glm("claims ~ factor(zone) + ns(x, 3)", data, family="poisson", exposure="exposure", base={"zone": 102})
    table, tidy = relativities(model, "zone"), model.tidy(intervals=True, exponentiate=True)[1:levels]
    others = table.filter(pl.col("note").is_null())
    assert others[:, 1:4].to_numpy() == pytest.approx(tidy.select("estimate", "lower", "upper").to_numpy())
    assert table.row(2) == ("102", 1, 1, 1, pytest.approx(data.filter(zone=102)["exposure"].sum()), "base", None)


@pytest.mark.parametrize(
    ("right", "term"),
    [
        ("ns(age, 3) + area", "age"),
        ("age + I(age^2) + bs(x, 4)", "I(age^2)"),
        ("log(age) * sex", "sex:log(age)"),
        ("area * sex - 1", "area:sex"),
        ("area * poly(age, 2)", "age"),
    ],
)
def test_contrasts_are_those_of_the_dense_matrix(short, right, term):
    model = rf.glm(f"claims ~ {right}", short, family="poisson")
    table = relativities(model, term)
    fixed = {name: pl.lit(v) for name, v in {"area": "A", "x": 0.0}.items() if name not in table.columns}
    matrix = model.model_matrix(table.with_columns(**fixed)).to_numpy()
    matrix = matrix - matrix[table["note"].to_list().index("base")]
    effect, error = matrix @ list(model.coef.values()), np.sqrt((matrix @ model.vcov() * matrix).sum(axis=1))
    assert table["relativity"].to_numpy() == pytest.approx(np.exp(effect))
    assert table["upper"].to_numpy() == pytest.approx(np.exp(effect + Z * error))
    assert table["exposure"].sum() == 600
    assert table["held"][0] == ("area = A" if "poly" in right else None)


def test_least_squares_gives_differences_and_a_saved_model_no_exposure(short, tmp_path):
    model = rf.lm("cost ~ sex + ns(age, 2)", short)
    assert relativities(model, "sex").row(1)[1:4] == pytest.approx((model.coef["sexm"], *rf.confint(model).row(1)[1:]))
    model.save(tmp_path / "m.json")
    loaded, fitted = relativities(rf.load(tmp_path / "m.json"), "age"), relativities(model, "age")
    assert np.diff(loaded["effect"]) == pytest.approx(np.diff(fitted["effect"]))
    assert loaded["exposure"].is_null().all()
    assert relativities(model, "age", at=[20, 40, 60])["exposure"][0] == (short["age"] < 30).sum()


def test_levels_without_an_estimate_are_marked(short):
    data = short.with_columns(claims=pl.col("claims") * (pl.col("area") != "C"), last=pl.col("area") == "D")
    with pytest.warns(rf.RatefitWarning):
        table = relativities(rf.glm("claims ~ last + area", data, family="poisson"), "area")
    assert table["note"].to_list() == ["base", None, "no finite estimate", "aliased"]
    assert table[2:, 1:4].rows() == [(0, None, None), (None, None, None)]


def test_refusals(frequency):
    with pytest.raises(rf.RatefitError, match="Did you mean 'area'"):
        relativities(frequency, "arae")
    with pytest.raises(rf.RatefitError, match="is a factor"):
        relativities(frequency, "area", at=[1])
    with pytest.raises(rf.RatefitError, match="one factor or two"):
        observed_fitted(frequency, ["area", "sex", "age"])
