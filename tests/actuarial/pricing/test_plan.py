"""Plans are held to models fitted directly in the form that the plan shows."""

import datetime

import numpy as np
import polars as pl
import pytest

import ratefit as rf


def poisson(formula, data, **options):
    return rf.glm(formula, data, family="poisson", exposure="exposure", **options)


def gamma(formula, data):
    return rf.glm(formula, data, family="gamma", exposure="claims")


def cell(plan, table, *levels):
    frame = plan.tables[table]
    return frame.filter(pl.nth(k) == level for k, level in enumerate(levels)).row(0, named=True)


def rates(model, data):
    return model.predict(data.with_columns(exposure=1.0, claims=1))


@pytest.fixture(scope="module")
def thin(motor):
    """With a small area that has no claims."""
    quiet = (pl.col("claims") == 0) & (pl.col("policy_id") % 100 == 0)
    return motor.with_columns(area=pl.when(quiet).then(pl.lit("Z")).otherwise(pl.col("area").cast(pl.String)))


def test_tables_are_the_model_based_on_the_most_exposed_levels(motor):
    formula = "claims ~ area * fuel + region"
    plan = rf.rating_plan(poisson(formula, motor), level=0.9)
    tidy = poisson(formula, motor, base="largest").tidy(exponentiate=True, level=0.9)
    direct = {row["term"]: [row["estimate"], row["lower"], row["upper"]] for row in tidy.to_dicts()}
    assert list(plan.tables) == ["area", "fuel", "region", "area:fuel"]
    assert plan.base_rate == pytest.approx(direct["(Intercept)"][0], rel=1e-7)
    for table, levels, term in [("area", ["E"], "areaE"), ("area:fuel", ["A", "diesel"], "areaA:fueldiesel")]:
        row = cell(plan, table, *levels)
        assert [row["relativity"], row["lower"], row["upper"]] == pytest.approx(direct[term], rel=1e-6)
    exposure = motor.filter(area="A", fuel="diesel")["exposure"].sum()
    assert cell(plan, "fuel:area", "A", "diesel")["exposure"] == pytest.approx(exposure)
    assert cell(plan, "fuel", "petrol")["relativity"] == 1


def test_frequency_times_severity(frequency, severity, motor):
    plan = rf.rating_plan(frequency, severity, base={"fuel": "diesel", "driver_age": 40})
    policies = motor.filter(pl.col("driver_age").is_between(20, 70))
    np.testing.assert_allclose(plan.predict(policies), rates(frequency, policies) * rates(severity, policies), 1e-12)
    row, name = cell(plan, "fuel", "electric"), "fuelelectric"
    assert [row["frequency"], row["severity"]] == pytest.approx(np.exp([frequency.coef[name], severity.coef[name]]))
    spread = 1.959963984540054 * np.hypot(frequency.se[name], severity.se[name])
    assert row["upper"] == pytest.approx(row["relativity"] * np.exp(spread))
    young, old = plan.predict(motor[[0, 0]].with_columns(driver_age=pl.Series([25, 40])))
    assert cell(plan, "ns(driver_age, 3)", 25)["relativity"] == pytest.approx(young / old)
    assert plan.predict({name: column.base for name, column in plan.inputs.items()}) == pytest.approx(plan.base_rate)


def test_intervals_of_a_factor_with_many_levels(motor):
    data = motor.with_columns(
        zone=(pl.col("policy_id") % 110).cast(pl.String).str.zfill(3), claims=pl.col("claims") + 1
    )
    plan = rf.rating_plan(poisson("claims ~ zone + fuel", data), base={"zone": "050"})
    direct = poisson("claims ~ zone + fuel", data, base={"zone": "050"})
    row = cell(plan, "zone", "007")
    assert np.log(row["upper"] / row["relativity"]) == pytest.approx(1.959964 * direct.se["zone007"], rel=1e-6)
    chosen = rf.rating_plan(poisson("claims ~ zone + fuel", data), base={"zone": "050"}, selected={"zone": {"007": 2}})
    data = data.with_columns(fixed=(pl.col("zone") == "007") * np.log(2))
    refit = poisson('claims ~ group_levels(zone, `050` = "007") + fuel + offset(fixed)', data)
    np.testing.assert_allclose(chosen.predict(data), rates(refit, data), rtol=1e-6)


@pytest.mark.filterwarnings("ignore:Extrapolating")
def test_reconciliation_and_loadings(frequency, severity, motor):
    plain = rf.rating_plan(frequency, severity)
    modelled = frequency.predict() @ rates(severity, motor)
    totals = plain.reconciliation
    assert [totals.modelled, totals.actual] == pytest.approx([modelled, motor["amount"].sum()])
    assert totals.frequency_claims == totals.severity_claims == motor["claims"].sum()
    loaded = rf.rating_plan(frequency, severity, balance=True, excess=1e5, trend=0.05, trend_years=2)
    assert loaded.base_rate / plain.base_rate == pytest.approx((totals.actual + 1e5) / modelled * 1.05**2)
    assert list(loaded.steps) == ["indicated", "balance", "excess", "trend"]


def test_models_that_saw_different_claims_are_reported(frequency, motor):
    partial = gamma("amount ~ fuel", motor.filter(pl.col("policy_id") % 4 > 0))
    with pytest.warns(rf.RatefitWarning, match=rf"saw {motor['claims'].sum():,} claims, but .* are \+[23]\d"):
        assert rf.rating_plan(frequency, partial).cautions


def test_a_control_variable_is_held(motor):
    model = poisson("claims ~ area * factor(year) + vehicle_age", motor)
    plan = rf.rating_plan(model, hold={"year": 2022})
    assert list(plan.tables) == ["area", "vehicle_age"]
    np.testing.assert_allclose(plan.predict(motor.drop("year")), rates(model, motor.with_columns(year=2022)), 1e-12)
    assert plan.reconciliation.ratio == pytest.approx(1)


@pytest.mark.parametrize(
    ("formula", "selected", "rest", "fixed"),
    [
        (
            "area + fuel",
            {"area": {"E": 1.1}},
            'group_levels(area, C = "E") + fuel',
            (pl.col("area") == "E") * np.log(1.1),
        ),
        (
            "area + fuel",
            {"fuel": {"diesel": 1.5, "petrol": 1, "electric": 1}},
            "area",
            (pl.col("fuel") == "diesel") * np.log(1.5),
        ),
        ("area + vehicle_age", {"vehicle_age": {15: 0.5}}, "area", pl.col("vehicle_age") * np.log(0.5) / 10),
        (
            "fuel * vehicle_age",
            {"fuel": {"electric": 2}},
            'I(fuel == "diesel") + fuel:I(vehicle_age - 5)',
            (pl.col("fuel") == "electric") * np.log(2),
        ),
    ],
)
def test_the_rest_is_refitted_around_selections(motor, formula, selected, rest, fixed):
    base = {"vehicle_age": 5} if "vehicle_age" in formula else {"area": "C"}
    plan = rf.rating_plan(poisson(f"claims ~ {formula}", motor), base=base, selected=selected)
    data = motor.with_columns(fixed=fixed)
    np.testing.assert_allclose(
        plan.predict(motor), rates(poisson(f"claims ~ {rest} + offset(fixed)", data), data), 1e-6
    )


@pytest.mark.filterwarnings("ignore:Extrapolating")
def test_selections_keep_the_total_and_the_record(frequency, severity, motor):
    selected = {"fuel": {"electric": 1.0}, "region": {"west": 1.4}, "driver_age": {20: 2.0}}
    before, after = (rf.rating_plan(frequency, severity, selected=each) for each in (None, selected))
    assert (motor["exposure"] * (after.predict(motor) - before.predict(motor))).sum() == pytest.approx(0, abs=1e-4)
    for table, cells in selected.items():
        ((level, relativity),) = cells.items()
        row = cell(after, table, level)
        assert (row["relativity"], row["selected"]) == (relativity, relativity)
        assert row["indicated"] == pytest.approx(cell(before, table, level)["relativity"])
    base = {name: column.base for name, column in after.inputs.items()}
    assert after.predict(base | {"driver_age": 20, "region": "west"}) == pytest.approx(after.base_rate * 2.8)
    assert after.steps["indicated"] == before.base_rate
    assert cell(after, "area", "E")["relativity"] != pytest.approx(cell(after, "area", "E")["indicated"])


@pytest.mark.parametrize("costs", [None, "fuel", "area"])
def test_a_level_with_no_claims_bars_exports_until_given_a_value(thin, costs, tmp_path):
    with pytest.warns(rf.RatefitWarning, match="No finite estimate"):
        models = [poisson("claims ~ area + fuel", thin), *([gamma(f"amount ~ {costs}", thin)] if costs else [])]
    with pytest.warns(rf.RatefitWarning, match="No finite estimate for area at 'Z'"):
        plan = rf.rating_plan(*models)
    assert cell(plan, "area", "Z")["relativity"] is None
    for export in (plan.to_sql, plan.to_excel, plan.to_csv):
        with pytest.raises(rf.RatefitError, match="cannot be exported.* area at 'Z'"):
            export(str(tmp_path / "plan"))
    with pytest.warns(rf.RatefitWarning, match="No premium"):
        assert (np.isnan(plan.predict(thin)) == (thin["area"] == "Z").to_numpy()).all()
    mended = rf.rating_plan(*models, selected={"area": {"Z": 0.8}})
    assert mended.predict({"area": "Z", "fuel": "petrol"}) == pytest.approx(0.8 * mended.base_rate)
    assert cell(mended, "area", "Z")["indicated"] is None
    assert "'Z'" in mended.to_sql("policies")


def test_a_level_that_only_severity_rates_and_never_saw(thin):
    models = poisson("claims ~ fuel", thin), gamma("amount ~ area", thin)
    with pytest.warns(rf.RatefitWarning, match="area at 'Z'"):
        rf.rating_plan(*models)
    assert cell(rf.rating_plan(*models, selected={"area": {"Z": 0.9}}), "area", "Z")["relativity"] == 0.9


def test_every_way_of_stating_exposure_gives_one_plan(motor):
    cells = motor.with_columns(pl.col("exposure").round(1) + 0.1, years=pl.col("exposure").round(1) + 0.1)
    expected = rf.rating_plan(poisson("claims ~ area", cells))
    grouped = cells.group_by("area", "claims", "exposure").len()
    plans = [
        rf.rating_plan(rf.glm("claims ~ area + offset(log(exposure))", cells, family="poisson")),
        rf.rating_plan(rf.glm("claims ~ area + offset(log(years))", cells, family="poisson"), exposure="years"),
        rf.rating_plan(rf.glm("claims / years ~ area", cells, family="quasipoisson", weights="years")),
        rf.rating_plan(poisson("claims ~ area", grouped, repeats="len")),
    ]
    for plan in plans:
        assert plan.base_rate == pytest.approx(expected.base_rate)
        assert plan.reconciliation.actual == pytest.approx(motor["claims"].sum())
        np.testing.assert_allclose(plan.tables["area"]["exposure"], expected.tables["area"]["exposure"])
    with pytest.raises(rf.RatefitError, match="may be exposure"):
        rf.rating_plan(rf.glm("claims ~ area + offset(log(years))", cells, family="poisson"))


def test_saved_and_stated_models(frequency, motor, tmp_path):
    frequency.save(tmp_path / "model.json")
    loaded = rf.load(tmp_path / "model.json")
    np.testing.assert_allclose(rf.rating_plan(loaded).predict(motor), rates(frequency, motor))
    assert rf.rating_plan(loaded, data=motor).tables["area"].equals(rf.rating_plan(frequency).tables["area"])
    with pytest.raises(rf.RatefitError, match="needs its fitted data"):
        rf.rating_plan(loaded, selected={"area": {"E": 2}})
    coef = {"(Intercept)": 200, "fuel": {"diesel": 1, "petrol": 0.9}, "age": 1.01}
    tariff = rf.rating_plan(rf.given("~ fuel + age", coef, family="gamma", relativities=True))
    assert tariff.predict({"fuel": "petrol", "age": 2}) == pytest.approx(200 * 0.9 * 1.01**2)
    assert tariff.tables["fuel"]["lower"].is_null().all() and "petrol" in tariff.to_sql("policies")


def test_dates_are_shown_and_held_as_dates(book):
    model, day = rf.glm("claims ~ start + area", book, family="poisson"), datetime.date(2022, 4, 11)
    plan = rf.rating_plan(model, base={"start": day})
    assert cell(plan, "start", day)["relativity"] == 1
    assert rf.rating_plan(model, hold={"start": day}).base_rate == pytest.approx(plan.base_rate)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hold": {"yeer": 2023}}, "no model uses a column 'yeer'"),
        ({"hold": {"area": "Q"}}, "hold: area has the level 'Q'"),
        ({"base": {"area": "Q"}}, "area has no level 'Q'"),
        ({"base": {"driver_age": "old"}}, "takes a number"),
        ({"selected": {"aera": {"E": 1}}}, "Did you mean 'area'"),
        ({"selected": {"area": {"E": 0}}}, "positive number"),
        ({"selected": {"fuel": {"petrol": 1.2}}}, "is at the base"),
        ({"selected": {"area": 1.2}}, "by table and level"),
        ({"selected": {"year": {2021: 1.2, 2023: 1.3}}, "base": {"year": 2022}}, "cannot give"),
        ({"trend": 0.04}, "needs trend_years"),
        ({"trend": 4, "trend_years": 1}, "yearly rate"),
        ({"excess": "area"}, "column of amounts"),
        ({"exposure": "years"}, "must be the x"),
    ],
)
def test_bad_options(frequency, severity, options, message):
    with pytest.raises(rf.RatefitError, match=message):
        rf.rating_plan(frequency, severity, **options)


def test_bad_models(frequency, severity, motor):
    with pytest.raises(rf.RatefitError, match="identity link, so it is not multiplicative"):
        rf.rating_plan(frequency, rf.lm("amount ~ fuel", motor))
    with pytest.raises(rf.RatefitError, match="frequency model comes first"):
        rf.rating_plan(severity, frequency)
    with pytest.raises(rf.RatefitError, match="level 'Q'"):
        rf.rating_plan(frequency).predict({"area": "Q", "fuel": "petrol", "driver_age": 40})
