import hashlib
import re

import matplotlib
import numpy as np
import polars as pl
import pytest

import ratefit as rf
from ratefit.reporting import cells

POISSON = {"family": "poisson", "exposure": "exposure"}
TRIANGLE = {
    "year": [2021, 2022, 2023, 2024],
    "12": [1000, 1200, 1100, 1400],
    "24": [2000, 2300, 2300, None],
    "36": [2400, 2760, None, None],
    "48": [2520, None, None, None],
}


def test_a_tariff_shows_its_plan_its_test_and_who_moves(tariff_page, book):
    (page, tariff), test = tariff_page, book[1]
    assert not page.failures
    assert f"Base rate {tariff.plan.base_rate:,.2f}" in page.summary
    assert "total premium changes by +10.0%: it rises for 100.0%" in page.summary
    predicted = tariff.plan.predict(test) / 1.1 * test["exposure"].to_numpy()
    assert f"Held-out actual / predicted {test['amount'].sum() / predicted.sum():.1%}" in page.summary
    assert f"Held-out Gini index {rf.gini(test['amount'], predicted, exposure=test['exposure']):.3f}" in page.summary
    area = tariff.plan.tables["area"].row(0, named=True)
    assert page.row(area["area"])[2:5] == [f"{area[name]:.3f}" for name in ("frequency", "severity", "relativity")]
    assert page.row("diesel")[4] == "+10.0%"
    assert "has not stated" not in page.attention


def test_every_link_leads_somewhere_and_no_id_repeats(tariff_page):
    source = tariff_page[0].source
    ids = re.findall(r' id="([^"]*)"', source)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'(?:href="|url\()#([^")]*)', source)) <= set(ids)


def test_the_data_is_reconciled_and_the_selection_shown(write, book, tmp_path):
    train = book[0].with_columns(area=pl.when(pl.int_range(pl.len()) >= 500).then("area"))
    train.write_parquet(file := tmp_path / "policies.parquet")
    with pytest.warns(rf.RatefitWarning, match="gaps"):
        start = rf.glm("claims ~ area", train, **POISSON)
    model = rf.step(start, "~ . + factor(year)", criterion="bic", keep="area")
    steps = [
        rf.DataStep("As read", train.height + 40, {"paid": 900.5}),
        rf.DataStep("Fleets", train.height, {"paid": 700}),
    ]
    page = write(model, consistency="year", provenance=rf.Provenance([rf.InputFile.of(file)], steps, "seed = 1"))
    assert not page.failures
    assert page.row("Fleets") == ["Fleets", "−40", "−200.5"]
    assert page.row("With a gap (area: 500)")[1] == "−500"
    assert page.row("Fitted")[1::2] == [f"{train.height - 500:,}", f"{train['claims'][500:].sum():,}"]
    assert ["policies.parquet", hashlib.sha256(file.read_bytes()).hexdigest()] in page.rows
    assert "Selection tried and rejected factor(year)" in page.summary
    assert "Consistency across year" in page.text
    assert "left out for gaps" in page.attention and "No rows were held out" in page.attention
    assert "does not reconcile" not in page.attention and str(tmp_path) not in page.source


def test_faults_in_a_model_reach_the_summary(write):
    random = np.random.default_rng(2)
    x = random.uniform(-2, 2, 300)
    data = pl.DataFrame({"x": x, "twin": x + random.normal(0, 0.05, 300), "y": np.exp(x) + random.normal(0, 0.3, 300)})
    provenance = rf.Provenance(steps=[rf.DataStep("As read", 301)])
    page = write(rf.lm("y ~ x + twin", data), test=data, consistency="x > 0", provenance=provenance)
    for fault in ("residuals bend", "hard to tell apart", "the very rows fitted", "does not reconcile"):
        assert fault in page.attention
    assert "The test of consistency could not be made" in page.attention
    assert len(page.failures) == 1 and "identity link" in page.failures[0]


def test_several_models_are_compared(write, book):
    train, test = book
    small = rf.glm("claims > 0 ~ 1", train, family="binomial")
    large = small.update(". ~ area")
    page = write({"Flat": small, "By area": large}, test=test)
    assert not page.failures
    assert page.row("By area")[-3] == f"{large.aic:,.1f}"
    assert "the best fit for its size is By area" in page.summary
    assert f"(AUC) {rf.roc(test['claims'] > 0, large.predict(test)).auc:.3f}" in page.text
    assert "Double lift" in page.text


@pytest.mark.parametrize("kind", ["rlm", "rq", "loaded", "smooth", "net"])
def test_other_kinds_of_model_get_the_sections_that_apply(write, book, tmp_path, kind):
    claims = book[0].filter(claims=1)
    rf.lm("log(amount) ~ area", claims).save(tmp_path / "m.json")
    model = {
        "rlm": lambda: rf.rlm("log(amount) ~ area", claims),
        "rq": lambda: rf.rq("log(amount) ~ log(vehicle_value)", claims),
        "loaded": lambda: rf.load(tmp_path / "m.json"),
        "smooth": lambda: rf.glm("claims ~ s(driver_age)", book[0], **POISSON),
        "net": lambda: rf.glm("claims ~ area", book[0], penalty=rf.ElasticNet(folds=3), **POISSON),
    }[kind]()
    page = write(model)
    assert not page.failures and "Factor by factor" in page.text
    assert "What each term adds" not in page.text and "On held-out rows" not in page.text
    assert ("Penalties" in page.text) == (kind in ("smooth", "net"))
    assert ("without its data" in page.attention) == (kind == "loaded")


def test_advice_names_no_code_and_a_shared_concern_is_said_once(write):
    random = np.random.default_rng(6)
    x = random.uniform(1, 5, 400)
    data = pl.DataFrame({"x": x, "y": np.exp(x * random.normal(size=400)), "n": random.negative_binomial(1, 0.1, 400)})
    line = rf.lm("log(y) ~ x", data)
    page = write({"a": line, "b": line.update(". ~ log(x)"), "c": rf.glm("n ~ x", data, family="poisson")})
    assert "robust standard errors" in page.text and "the quasipoisson family" in page.text
    assert not re.search(r"\w\(\)|\w=[\".]", page.text)
    assert page.attention.count("The data's spread") == 1 and "a, b and c . The data's spread" in page.attention
    assert "The model “a”" in page.text


def test_credibility_is_of_the_levels_seen_and_a_removed_term_is_named(write, book):
    model = rf.glm("claims ~ cred(area) + year", book[0], penalty=rf.ElasticNet(strength=1), **POISSON)
    page, seen = write(model), model.penalised.credibility.filter(pl.col("level").is_in(list("ABCDE")))
    assert f"runs from {seen['credibility'].min():.1%} to" in page.text
    assert "The penalty left no effect of year" in page.summary
    assert page.row("area: B")[1] == cells.estimates("", [model.coef["cred(area)B"]]).cells[0]


def test_an_experience_study(write):
    random = np.random.default_rng(3)
    data = pl.DataFrame({"age": np.tile(np.arange(60, 90), 2), "sex": np.repeat(["F", "M"], 30), "expected": 50.0})
    data = data.with_columns(actual=random.poisson(np.repeat([30, 45], 30)), pension=1000.0)
    model = rf.glm("actual ~ sex", data, family="poisson", exposure="expected")
    page = write(rf.Experience(data, by=["sex"], age="age", model=model, table_name="T90"))
    assert not page.failures
    assert f"claims were {data['actual'].sum() / 3000:.1%} of what T90 expects" in page.summary
    assert page.row("F")[1:3] == [f"{data['actual'][:30].sum():,}", "1,500"]
    by_age = data.group_by("age").agg(pl.col("actual").sum())["actual"].to_numpy()
    assert page.row("Chi-square")[2] == f"{((by_age - 100) ** 2 / 100).sum():.2f}"
    assert "fewer claims than T90" in page.attention and "The table fails" in page.attention


def test_a_reserve_and_the_same_page_twice(write):
    reserve = rf.reserve(TRIANGLE, "year", cumulative=True)
    page = write(reserve)
    total = 2760 * 0.05 + 2300 * (1.2 * 1.05 - 1) + 1400 * (2 * 1.2 * 1.05 - 1)
    assert not page.failures and f"The reserve is {total:,.0f}," in page.summary
    assert "no tail factor" in page.attention
    assert ["2022", "1,200", "1,100", "460", ""] in page.rows
    with matplotlib.rc_context({"font.size": 30, "svg.fonttype": "path"}):
        assert write(reserve).source == page.source
    assert write(reserve, seed=2).row("99.5% point") != page.row("99.5% point")


def test_hostile_text_stays_text(hostile_page, hostile):
    assert not hostile_page.failures
    assert not re.search(r"<(script|img|i>|b>\$)", hostile_page.source)
    figure = hostile_page.words(re.search(r"<svg.*?</svg>", hostile_page.source, re.DOTALL)[0])
    for level in hostile[0]:
        assert level in figure and hostile_page.row(level)


def test_two_thousand_levels_are_cut_to_the_largest(write):
    random = np.random.default_rng(4)
    zones = np.concatenate([np.repeat(np.arange(2_000), 5), np.repeat(np.arange(1_000, 1_025), 20)])
    data = pl.DataFrame({"zone": [f"Z{zone}" for zone in zones], "y": random.gamma(2, size=len(zones))})
    page = write(
        rf.glm("y ~ zone", data, family="gamma"),
        test=data.head(50).with_columns(zone=pl.col("zone").replace("Z0", "new")),
    )
    assert not page.failures and len(page.source) < 600_000
    in_the_open = re.sub(r"<details>.*?</details>", "", page.source, flags=re.DOTALL)
    assert set(re.findall(r">Z(\d+)<", in_the_open)) == {str(zone) for zone in range(1_000, 1_025)}
    assert page.row("Z1999") and "Left out 5 rows at levels of zone" in page.attention


def test_no_row_is_shown_unless_asked(write):
    random = np.random.default_rng(5)
    data = pl.DataFrame({"job": ["clerk", "nurse"] * 50, "y": random.normal(100, 5, 100).round()})
    data[7, "y"] = 987_654
    data = pl.concat([data, pl.DataFrame({"job": ["judge"], "y": [123_456.0]})])
    model = rf.lm("y ~ job", data)
    closed, opened = write(model), write(model, show_rows=True)
    for value in ("987,654", "123,456"):
        assert value not in closed.text and value in opened.text
    assert ">judge<" not in closed.source and "1 level of fewer than 5 rows" in closed.text
    assert "row by row" not in closed.text and "row by row" in opened.text
    assert "Estimates depend heavily on 2 rows" in closed.attention


def test_an_input_is_never_overwritten_and_a_failure_leaves_the_old_page(tmp_path, monkeypatch):
    (old := tmp_path / "old.html").write_text("kept")
    (data := tmp_path / "data.csv").write_text("x,y\n1,2\n2,3\n3,5\n4,4\n")
    model = rf.lm("y ~ x", data)
    with pytest.raises(rf.RatefitError, match="one of the inputs"):
        rf.report(model, data)
    with pytest.raises(rf.RatefitError, match="one of the inputs"):
        rf.report(model, old, provenance=rf.Provenance([rf.InputFile.of(old)]))

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("ratefit.reporting.page.write_models", interrupt)
    with pytest.raises(KeyboardInterrupt):
        rf.report(model, old)
    assert old.read_text("utf-8") == "kept" and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subject": []}, "takes a model"),
        ({"subject": ["m"]}, "takes a fitted model"),
        ({"subject": rf.Experience({"actual": [1]})}, "no column 'expected'"),
        ({"subject": rf.Experience({"actual": [1], "expected": [1]}), "test": {"x": [1]}}, "has none"),
        ({"path": "model.json"}, "End its name in .html"),
        ({"path": "absent/report.html"}, "Cannot write"),
        ({"test": {"y": [1]}}, "lack 'x'"),
        ({"consistency": "year"}, "no column 'year'"),
        ({"purpose": ["a"]}, "takes text"),
        ({"show_rows": "no"}, "True or False"),
    ],
)
def test_bad_input_is_named(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    model = rf.lm("y ~ x", {"x": [1, 2, 3, 4], "y": [2, 3, 5, 4]})
    with pytest.raises(rf.RatefitError, match=message):
        rf.report(**{"subject": model, "path": "report.html", **options})
    assert not list(tmp_path.iterdir())


def test_numbers_have_sensible_digits():
    shown = [cells.number(value) for value in (1234567.8, 0.123456, -12.0, 2.5e-9, float("nan"), -float("inf"))]
    assert shown == ["1,234,568", "0.1235", "−12", "2.500e−09", "–", "−∞"]
    assert cells.amounts("", [12.345, 0.5, None, -0.001]).cells == ["12.35", "0.50", "–", "0.00"]


def test_a_level_with_one_claim_does_not_show_its_amount(write):
    data = {"job": ["clerk"] * 10 + ["judge"] * 10, "actual": [1] * 5 + [0] * 14 + [1], "expected": [0.2] * 20}
    study = rf.Experience(data | {"pension": [100.0] * 19 + [900.0]}, by="job", amount="pension")
    page = write(study)
    assert [page.row(job)[-1] for job in ("clerk", "judge")] == ["250.0%", "–"]
    assert write(study, show_rows=True).row("judge")[-1] == "250.0%"


def test_an_interaction_gets_a_figure(write, book):
    page = write(rf.glm("claims ~ fuel * driver_age", book[0], **POISSON))
    assert not page.failures and "Interaction fuel:driver_age" in page.text


def test_a_curve_for_each_level_is_drawn_as_an_interaction(write, book):
    page = write(rf.glm("claims ~ s(driver_age, by = fuel)", book[0], **POISSON))
    assert not page.failures
    assert "It has an effect for each level of fuel" in page.text and "Interaction fuel:s(driver_age)" in page.text


def test_a_level_is_stated_in_words_whatever_its_name(write):
    plans = ["Annual", "In full", "Monthly"] * 30
    random = np.random.default_rng(2)
    y = random.normal(size=90) + 5 * (np.array(plans) == "In full")
    page = write(rf.lm("y ~ plan + x", {"plan": plans, "x": random.normal(size=90), "y": y}))
    assert "Where plan is In full rather than Annual, the mean of y is" in page.text
    assert "In full, against" not in page.text
