"""Canadian annuitants of 1988 to 1993 against the 1983 Individual Annuity Mortality Basic table.

    python examples/annuitant_mortality.py DATA OUT

DATA is a folder with two files, in it or in its subfolder `life`. `canlifins.parquet` is the data set of that name in
the R package CASdatasets (Frees, Carriere and Valdez). `iam_basic.csv` has the columns table, sex, age and qx, from
the Society of Actuaries' tables 823 and 824. The adjusted table and a plot are written to the folder OUT.
"""

import argparse
from pathlib import Path

import polars as pl

import ratefit as rf

AGES = (55, 95)  # few annuitants are outside these, and some of the youngest entry ages are plainly wrong


def annuitants(contracts):
    """A row for each of a contract's two lives. A survivor is watched for as long as the contract is."""
    return pl.concat(
        contracts.with_row_index("contract").select(
            "contract",
            sex=pl.lit(sex),
            entry_age=f"EntryAge{sex}",
            died=pl.col(f"IsDead{sex}") == 1,
            years=pl.when(pl.col(f"IsDead{sex}") == 1).then(f"DeathTime{sex}").otherwise("AnnuityExpiredM"),
        )
        for sex in "MF"
    )


def study(data, out):
    folder = data / "life" if (data / "life").is_dir() else data
    table = rf.read_table(folder / "iam_basic.csv", where='table == "1983 IAM Basic"', keys="sex", age_basis="nearest")
    exposed = rf.expose(
        annuitants(rf.read(folder / "canlifins.parquet")),
        policy=None,
        status="died",
        target=True,
        duration="years",
        unit="years",
        entry_age="entry_age",
        age_basis="nearest",
        period="policy_year",
        kind="central",
    )
    studied = exposed.filter(pl.col("age_nearest").is_between(*AGES))
    print(f"Ages {AGES[0]} to {AGES[1]} have {studied['actual'].sum():,} of the {exposed['actual'].sum():,} deaths.")

    cells = rf.expected(rf.group(studied, ["sex", "age_nearest"], ["central_exposure", "actual"]), table)
    print(rf.actual_vs_expected(cells, "actual", "expected", "sex"))
    by_age = rf.actual_vs_expected(cells, "actual", "expected", ["band(age_nearest, c(65, 70, 75, 80, 85))", "sex"])
    by_age = by_age.rename({by_age.columns[0]: "age"})
    with pl.Config(tbl_rows=20):
        print(by_age)

    model = rf.glm("actual ~ sex * I(age_nearest - 75)", cells, family="poisson", exposure="expected")
    print(model.summary())
    adjusted = rf.adjusted_table(table, model, ages=AGES)
    cells = rf.expected(cells, adjusted, name="adjusted")
    for sex in "MF":
        lives = cells.filter(sex=sex)
        print(
            f"\n{sex}, the 1983 table:", rf.graduation_tests(lives, "actual", "expected", "age_nearest", parameters=0)
        )
        print(f"\n{sex}, adjusted:", rf.graduation_tests(lives, "actual", "adjusted", "age_nearest", parameters=2))

    out.mkdir(parents=True, exist_ok=True)
    adjusted.write(out / "adjusted_table.csv")
    rf.plot.actual_vs_expected(by_age).savefig(out / "actual_vs_expected.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    study(arguments.data, arguments.out)
