"""A triangle of payments, from its chain ladder reserve to the 99.5th percentile of the run-off.

    python examples/reserve.py DATA_FOLDER OUTPUT_FOLDER

The folder, or its subfolder `frees`, holds IndustryAuto.csv: cumulative US private auto liability payments, from the
data of Frees' Regression Modeling with Actuarial and Financial Applications.
"""

import argparse
from pathlib import Path

import ratefit as rf

LEVEL = 0.995


def main(folder: Path, output: Path) -> None:
    folder = folder / "frees" if (folder / "frees").is_dir() else folder
    reserve = rf.reserve(folder / "IndustryAuto.csv", "Incurral Year", "Development Year", "Claim", cumulative=True)
    print(reserve, reserve.factors, sep="\n\n", end="\n\n")

    runs = reserve.simulate(50_000, seed=1)
    by_origin, percentile = runs.by_origin(LEVEL), runs.percentile(LEVEL)
    print(runs, by_origin, sep="\n", end="\n\n")
    print(f"The {LEVEL:.1%} point is {percentile:,.0f}, which is {percentile - reserve.total:,.0f} over the reserve.")
    print(f"The mean beyond it is {runs.tail_mean(LEVEL):,.0f}.")

    output.mkdir(parents=True, exist_ok=True)
    by_origin.write_csv(output / "by_origin.csv")
    rf.plot.reserve_residuals(reserve).savefig(output / "residuals.png")
    rf.plot.reserve_distribution(runs, level=LEVEL).savefig(output / "distribution.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Take a triangle to its 99.5th percentile.")
    parser.add_argument("folder", type=Path, help="where the triangle is")
    parser.add_argument("output", type=Path, help="where the table and the plots go")
    arguments = parser.parse_args()
    main(arguments.folder, arguments.output)
