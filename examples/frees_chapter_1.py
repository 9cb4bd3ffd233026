"""The seven exercises of chapter 1 of Frees, Regression Modeling with Actuarial and Financial Applications (2010).

    python examples/frees_chapter_1.py DATA PICTURES

DATA is the folder of the book's CSV files. The figures are printed, and the pictures are saved in PICTURES.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import polars as pl

import ratefit as rf

STATISTICS = ["variable", "n", "missing", "mean", "median", "sd", "min", "max", "skewness"]


def save(figure, path):
    figure.savefig(path, dpi=120)
    plt.close(figure)


def summarise(data, columns, by=None):
    table = rf.describe(data, columns, by=by).select([by, *STATISTICS] if by else STATISTICS)
    print(table)
    return table


def shape(data, column, path):
    """Save a histogram and a qq plot side by side, and put into words what they show."""
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
    rf.plot.histogram(data, column, ax=left)
    rf.plot.qq(data, column, ax=right)
    save(figure, path)
    row = rf.describe(data, column).row(0, named=True)
    skewness, side = row["skewness"], "right" if row["skewness"] > 0 else "left"
    form = "roughly symmetric" if abs(skewness) < 0.5 else f"{'strongly ' * (abs(skewness) > 1)}skewed to the {side}"
    test = rf.normality_test(values(data, column))
    verdict = "rejects" if test.p_value < 0.05 else "does not reject"
    print(f"{column} is {form} (skewness {skewness:.2f}); a test {verdict} normality (p = {test.p_value:.2g}).")
    return skewness


def values(data, column):
    return data[column].drop_nulls()


def before_and_after_log(data, column, stem):
    """The shape of a column and of its logarithm, which only the positive values have."""
    before = shape(data, column, f"{stem}.png")
    positive = data.filter(pl.col(column) > 0).with_columns(pl.col(column).log().alias(f"LN{column}"))
    if dropped := len(values(data, column)) - positive.height:
        print(f"{dropped} values are zero or negative, and have no logarithm.")
    after = shape(positive, f"LN{column}", f"{stem}_log.png")
    print(f"By skewness, the logarithm is {'more' if abs(after) < abs(before) else 'less'} symmetric than {column}.")
    return positive


def typical(data, column):
    row = summarise(data, column).row(0, named=True)
    print(
        f"The mean is {row['mean']:,.2f} and the median {row['median']:,.2f}. "
        f"The standard deviation is {row['sd'] / row['mean']:.2f} times the mean."
    )


def health_expenditures(folder, pictures):
    people = rf.read(folder / "HealthExpend.csv")
    print("Part 1: those with inpatient expenditure")
    inpatients = people.filter(pl.col("EXPENDIP") > 0)
    typical(inpatients, "EXPENDIP")
    save(rf.plot.box(inpatients, "EXPENDIP"), pictures / "1_inpatient_box.png")
    before_and_after_log(inpatients, "EXPENDIP", pictures / "1_inpatient")
    shape(
        inpatients.with_columns(SQRTEXPENDIP=pl.col("EXPENDIP").sqrt()),
        "SQRTEXPENDIP",
        pictures / "1_inpatient_sqrt.png",
    )
    print("Part 2: those with outpatient expenditure")
    outpatients = people.filter(pl.col("EXPENDOP") > 0)
    typical(outpatients, "EXPENDOP")
    before_and_after_log(outpatients, "EXPENDOP", pictures / "1_outpatient")


def nursing_homes(folder, pictures):
    reports = rf.read(folder / "WiscNursingHome.csv")
    for part, year in enumerate((2000, 2001), 1):
        print(f"Part {part}: cost report year {year}")
        homes = reports.filter(pl.col("CRYEAR") == year)
        summarise(homes, ["TPY", "NUMBED", "SQRFOOT"])
        before_and_after_log(homes, "TPY", pictures / f"2_patient_years_{year}")


def automobile_claims(folder, pictures):
    claims = rf.read(folder / "AutoClaims.csv")
    typical(claims, "PAID")
    before_and_after_log(claims, "PAID", pictures / "3_paid")


def hospital_costs(folder, pictures):
    logged = before_and_after_log(rf.read(folder / "HospitalCosts.csv"), "TOTCHG", pictures / "4_charges")
    save(rf.plot.scatter(logged, "TOTCHG", "LNTOTCHG"), pictures / "4_log_against_charges.png")


def injury_claims(folder, pictures):
    claims = rf.read(folder / "AutoBI.csv")
    typical(claims, "LOSS")
    shape(claims, "LOSS", pictures / "5_loss.png")
    medians = dict(summarise(claims, "LOSS", by="ATTORNEY").select("ATTORNEY", "median").rows())
    print(f"The median loss with an attorney (1) is {medians[1] / medians[2]:.2f} times that without (2).")
    print(rf.t_test("log(LOSS) ~ ATTORNEY", claims, where="LOSS > 0"))
    save(rf.plot.box(claims, "LOSS", by="ATTORNEY"), pictures / "5_loss_box.png")
    save(rf.plot.box(claims, "LOSS", by="ATTORNEY", log=True, where="LOSS > 0"), pictures / "5_loss_box_log.png")
    for code, label in ((1, "with"), (2, "without")):
        print(f"Claims {label} an attorney")
        before_and_after_log(claims.filter(pl.col("ATTORNEY") == code), "LOSS", pictures / f"5_loss_{label}_attorney")


def company_expenses(folder, pictures):
    before_and_after_log(rf.read(folder / "NAICExpense.csv"), "EXPENSES", pictures / "6_expenses")


def life_expectancies(folder, pictures):
    countries = rf.read(folder / "UNLifeExpectancy.csv")
    summarise(countries.drop("REGION"), None)
    before_and_after_log(countries, "LIFEEXP", pictures / "7_life_expectancy")


EXERCISES = {
    "Health expenditures": health_expenditures,
    "Nursing homes": nursing_homes,
    "Automobile claims": automobile_claims,
    "Hospital costs": hospital_costs,
    "Injury claims": injury_claims,
    "Company expenses": company_expenses,
    "Life expectancies": life_expectancies,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of the book's CSV files")
    parser.add_argument("pictures", type=Path, help="a folder for the pictures")
    arguments = parser.parse_args()
    arguments.pictures.mkdir(parents=True, exist_ok=True)
    style = {"tbl_formatting": "ASCII_MARKDOWN", "tbl_hide_column_data_types": True, "tbl_hide_dataframe_shape": True}
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=140, float_precision=2, **style):
        for number, (title, exercise) in enumerate(EXERCISES.items(), 1):
            print(f"\n1.{number} {title}")
            try:
                exercise(arguments.data, arguments.pictures)
            except rf.RatefitError as error:
                parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
