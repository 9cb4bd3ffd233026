import numpy as np
import polars as pl
import pytest

import ratefit as rf

pytestmark = pytest.mark.filterwarnings("ignore::ratefit.RatefitWarning")


@pytest.fixture
def run(tmp_path, reported):
    def run(frame, kind, text):
        frame.write_csv(tmp_path / "d.csv")
        (tmp_path / "s.toml").write_text(f'version = 1\nkind = "{kind}"\ndata.file = "d.csv"\n{text}')
        return rf.run_study(tmp_path / "s.toml")

    return run


BOOK = pl.DataFrame({"t": range(12), "area": list("ABABABABABAZ"), "n": [1, 2, 0, 3, 1, 2, 2, 1, 1, 4, 0, 1]})
MODEL = '[models.m]\nformula = "n ~ area"\nfamily = "poisson"\n'


def test_held_out_rows_of_a_new_level_are_counted_out(run, reported):
    run(BOOK, "regression", f'split = {{ time = "t", test_from = 8 }}\n{MODEL}')
    assert reported[0]["test"]["t"].to_list() == [8, 9, 10]
    assert "leave out 1 held-out row with a level of area" in reported[0]["provenance"].cautions[0]


def test_a_period_as_a_factor_cannot_be_tested_on_later_periods(run):
    with pytest.raises(rf.RatefitError, match="Every held-out row"):
        run(BOOK, "regression", 'split.time = "t"\nmodels.m.formula = "n ~ factor(t > 3) + cut(t, c(-1, 5, 8, 20))"')


def test_a_plan_that_cannot_be_exported_has_its_report_and_no_stale_workbook(run, tmp_path):
    run(BOOK, "tariff", MODEL)
    result = run(BOOK.with_columns(n=pl.col("n") * (pl.col("area") != "Z")), "tariff", MODEL)
    assert sorted(file.name for file in tmp_path.glob("s-results/[!.]*")) == ["m.json", "plan.json", "report.html"]
    assert "Not written: tariff.xlsx, tariff.csv, tariff.sql" in result.cautions[-1]


def test_a_column_is_derived_after_the_conditions_that_do_not_use_it(run):
    text = 'data.where = ["n > 0", "big"]\ndata.derive = { size = "log(n)", big = "size > 0" }\n'
    result = run(BOOK, "regression", text + 'models.m.formula = "t ~ size"')
    kept = BOOK.filter(pl.col("n") > 1)
    assert result.models["m"].coef["size"] == pytest.approx(np.polyfit(np.log(kept["n"]), kept["t"], 1)[0])
    assert "size from [data.derive]" in result.cautions[0]


def test_a_raw_column_is_never_scored_for_a_derived_one(run):
    with pytest.raises(rf.RatefitError, match="already has a column 't'"):
        run(BOOK, "regression", f'data.derive.t = "t + 1"\n{MODEL}exposure = "t"')
    with pytest.raises(rf.RatefitError, match="already has a column 't'"):
        run(BOOK, "regression", f'data.read.names.1 = "raw"\ndata.derive.t = "raw + 1"\n{MODEL}exposure = "t"')
    result = run(BOOK.head(11), "regression", f'data.derive.years = "t + 1"\n{MODEL}exposure = "years"')
    assert "add to it: years = t + 1." in result.cautions[0]
    with pytest.raises(rf.RatefitError, match="years"):
        rf.load(result.report.with_name("m.json")).predict(BOOK.head(11))


def test_fused_bands_and_a_current_plan(run, reported, tmp_path):
    book = rf.datasets.motor(3_000)
    rf.rating_plan(rf.glm("claims ~ area", book, family="poisson", exposure="exposure")).save(tmp_path / "now.json")
    model = (
        'formula = "claims ~ fuse(driver_age) + area * fuel"\nfamily = "poisson"\nexposure = "exposure"\nrefit = true'
    )
    plan = 'current_plan = "now.json"\nbase = { area = "A", fuel = "petrol" }\nselected."area:fuel".E.diesel = 0.9'
    result = run(book, "tariff", f"split.train = 0.9\n[models.m]\n{model}\n[plan]\n{plan}")
    assert result.plan.tables["area:fuel"].filter(area="E", fuel="diesel")["relativity"].item() == pytest.approx(0.9)
    assert list(reported[0]["subject"].current.tables) == ["area"]


def test_progress_is_on_standard_error(run, capsys):
    run(BOOK, "regression", MODEL)
    out, err = capsys.readouterr()
    assert (out, "Fitting m...\n" in err) == ("", True)
