"""Start-up is most of a command's time, so each must leave alone what it does not need."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import ratefit as rf

FORMULA = "claims~area+fuel+age"
FIT = f"fit book.parquet {FORMULA} --family poisson --exposure years"
NEVER = {"numba", "pydantic", "rich", "jinja2", "matplotlib", "pandas", "sqlglot", "tqdm"} | {
    f"ratefit.{name}" for name in ("actuarial", "datasets", "evaluate", "inference", "plot", "reporting", "study")
}
# SciPy, which a fit needs, brings charset_normalizer with it.
ONLY_TO_FIT = {"scipy", "threadpoolctl", "charset_normalizer", "ratefit.model.fitting"}
LISTING = """import atexit, sys, ratefit.cli
atexit.register(lambda: print(*sys.modules))
ratefit.cli.main()"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng, rows = tmp_path_factory.mktemp("imports"), np.random.default_rng(1), 100_000
    factors = {"area": rng.choice(list("ABCDEFG"), rows), "fuel": rng.choice(["diesel", "petrol"], rows)}
    numbers = {"age": rng.integers(18, 80, rows), "years": rng.uniform(0.1, 1, rows), "claims": rng.poisson(0.2, rows)}
    book = pl.DataFrame(factors | numbers)
    book.write_csv(folder / "book.csv")
    book.write_parquet(folder / "book.parquet")
    rf.glm(FORMULA, book, family="poisson", exposure="years").save(folder / "model.json")
    return folder


@pytest.mark.parametrize(
    ("line", "unneeded"),
    [
        ("describe book.csv", ONLY_TO_FIT | {"ratefit.families", "ratefit.solver"}),
        ("predict model.json book.csv -o priced.parquet", ONLY_TO_FIT | {"ratefit.explore"}),
        (FIT, {"scipy.stats", "scipy.optimize", "scipy.interpolate", "ratefit.explore"}),
    ],
)
def test_a_command_imports_nothing_heavy_that_it_does_not_need(folder, line, unneeded):
    shown = subprocess.check_output([sys.executable, "-c", LISTING, *line.split()], cwd=folder, text=True)
    modules = set(shown.splitlines()[-1].split())
    assert "polars" in modules
    assert modules & (NEVER | unneeded) == set()


def test_without_numba_the_commands_give_the_librarys_numbers(ratefit, folder, monkeypatch):
    monkeypatch.chdir(folder)
    model, found = rf.load("model.json"), ratefit(f"{FIT} --json").json
    assert found["coef"] == pytest.approx(model.coef, abs=1e-10)
    assert found["deviance"] == pytest.approx(model.deviance, rel=1e-12)
    ratefit("predict model.json book.parquet -o same.parquet")
    np.testing.assert_allclose(pl.read_parquet("same.parquet")["prediction"], model.predict("book.parquet"), rtol=1e-13)
